"""How often `check` names a bug, misnames it or accuses right work. Usage: survey.py [CASES [LABEL ...]]."""

import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parents[1])] * (__name__ == "__main__")

from checking.by_hand import HAND_BUGS, ROUNDINGS, exercise, worked  # noqa: E402
from checking.students import LAYER_BUGS, LOSS_PRIME, ONLY_HIDDEN, THETA_BUGS, Student  # noqa: E402

from backpass.checking import check, check_answers  # noqa: E402
from backpass.checking.answers import answers_of  # noqa: E402
from backpass.explain.spec import spec_of  # noqa: E402

HIDDEN = ["sigmoid", "sigmoid", "tanh", "relu", "leaky_relu", "softplus"]
OUTPUTS = [("sigmoid", "cross_entropy")] * 3 + [
    ("softmax", "cross_entropy"),
    ("sigmoid", "squared_error"),
    ("identity", "squared_error"),
    ("identity", "huber"),
    ("tanh", "absolute_error"),
    ("exp", "poisson"),
]
# The bugs of a group rewrite the same line, so that one hides or undoes another.
RIVALS = [
    {"no_mean", "mean_twice"},
    {"prime_of_a", "z_times_one_minus_z", "no_prime"},
    {"output_prime", "no_output_prime"},
    {"no_penalty", "penalty_without_m", "half_penalty"},
    {"no_penalty", "penalise_bias"},
    {"axis_0", "penalise_bias"},
    {"axis_0", "db_of_z"},
    {"drop_last_column", "drop_last_delta", "no_transpose", "update_first"},
]


def possible(bug, activations, loss):
    """Whether the bug changes anything on such a network."""
    hidden, output = activations[0], activations[-1]
    return {
        "prime_of_a": "relu" not in hidden,
        "z_times_one_minus_z": hidden in ("sigmoid", "tanh"),
        "output_prime": loss == "cross_entropy",
        "no_output_prime": loss == "cross_entropy" or (loss in LOSS_PRIME and output != "identity"),
    }.get(bug, True)


def function_case(count, seed):
    """A random student with `count` bugs: the report, the names that it should give, and the student."""
    rng = np.random.default_rng([count, seed])
    output, loss = OUTPUTS[rng.integers(len(OUTPUTS))]
    activations = [str(rng.choice(HIDDEN))] * int(rng.integers(1, 4)) + [output]
    form, names = [("layer_form", LAYER_BUGS), ("theta_form", THETA_BUGS)][rng.integers(2)]
    while True:
        chosen = set(map(str, rng.choice([bug for bug in names if possible(bug, activations, loss)], count)))
        if len(chosen) == count and all(len(chosen & rivals) < 2 for rivals in RIVALS):
            break
    bugs = {
        bug: None if rng.random() < 0.5 else [int(rng.integers(len(activations) - (bug in ONLY_HIDDEN))) + 1]
        for bug in sorted(chosen)
    }
    student = Student(activations, loss, bugs, [np.float64, np.float32][rng.integers(2)])
    report = check(getattr(student, form), activations, loss, seed=seed)
    return report, {names[bug] for bug in bugs}, (form, vars(student))


def hand_case(kind, seed):
    """A sheet that is "right", has a "bug" or has a "typo". Half of the first two give only the gradients."""
    rng = np.random.default_rng([len(kind), seed])
    document, rounding = exercise(rng), str(rng.choice(list(ROUNDINGS)))
    bug = str(rng.choice(list(HAND_BUGS))) if kind == "bug" else None
    typo = (str(rng.choice(list(worked(document)))), rng.uniform(0.02, 0.1)) if kind == "typo" else None
    sheet = worked(document, ROUNDINGS[rounding], bug, typo)
    if not typo and bug not in ("ascent", "log10") and rng.random() < 0.5:
        sheet = {key: value for key, value in sheet.items() if key.startswith(("dW", "db"))}
    spec = spec_of(document)
    report = check_answers(spec, answers_of(sheet, spec))
    return report, {HAND_BUGS[bug]} if bug else typo[0] if typo else set(), (rounding, bug, typo, len(sheet))


def outcome(report, expected):
    """`expected` is the set of names, or the place of a typo, which has none."""
    if report.ok or not expected:
        return "passed" if report.ok else "accused"
    if isinstance(expected, str):
        return (
            "misnamed" if report.mistakes else "located" if report.first_wrong == expected else "mislocated"
        )
    if set(report.mistakes) - expected:
        return "misnamed"
    return "named" if set(report.mistakes) == expected else "half named" if report.mistakes else "unnamed"


SURVEYS = {f"function-{count}": partial(function_case, count) for count in range(3)}
SURVEYS |= {f"hand-{kind}": partial(hand_case, kind) for kind in ("right", "bug", "typo")}


def main(cases=200, *labels):
    for label in labels or SURVEYS:
        tally, times = Counter(), []
        for seed in range(int(cases)):
            start = time.process_time()
            report, expected, details = SURVEYS[label](seed)
            times.append(time.process_time() - start)
            tally[result := outcome(report, expected)] += 1
            if result not in (("named", "located") if expected else ("passed",)):
                print(seed, result, report.mistakes, details, file=sys.stderr)
        print(
            f"{label}: {dict(tally)}; median {np.median(times):.3f} s, slowest {max(times):.2f} s", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
