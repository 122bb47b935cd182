"""Judging a learner's function on one architecture."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backpass.checking.diagnosis import described, diagnosed
from backpass.checking.learner import Learner, Outcome, Unusable
from backpass.checking.probes import examples_for, penalised, probe
from backpass.checking.quantities import Quantity, Values
from backpass.checking.report import Finding, Report, listed
from backpass.checking.search import Evidence, explanations
from backpass.explain.spec import Spec
from backpass.maths.architecture import Architecture

# Both are shares of a layer's largest gradient.
TOLERANCE = 2e-4  # covers float32, and an epsilon of up to 1e-6 that guards a division
EXACT = 1e-10  # covers float64 alone, and shows a mistake as small as an early update at a tiny rate
LEAST_EXAMPLES = 7


class Trial(NamedTuple):
    """A report, with the reason if the function raised or returned the wrong shapes on this architecture."""

    architecture: Architecture
    report: Report
    failure: str = ""


def runs_on(learner: Learner, architecture: Architecture, seed: int) -> bool:
    """Whether the function returns a gradient for each layer of such a network."""
    try:
        learner(probe(architecture, LEAST_EXAMPLES, np.random.default_rng(seed)))
    except Unusable:
        return False
    return True


def trial(
    learner: Learner, architecture: Architecture, seed: int, m: int | None = None, pairs: bool = True
) -> Trial:
    """Call the function without a penalty, with one, and on other numbers. `m` fixes the examples."""
    rng = np.random.default_rng(seed)
    plain = probe(architecture, m or examples_for(architecture, LEAST_EXAMPLES), rng)
    other = probe(architecture, m or examples_for(architecture, plain.X.shape[1] + 2), rng)
    specs = [plain, penalised(plain, rng), penalised(other, rng)] if learner.takes_l2 else [plain, other]
    checked = described(architecture) + (", with and without l2" if learner.takes_l2 else ", without l2")
    try:
        first, second = learner(plain), learner(plain)
        if remembers := not _agree(first.gradients, second.gradients):
            specs = specs[:-1]  # the same examples throughout, so that what is kept can be taken away
            outcomes = _increments(learner, specs, first, second)
        else:
            outcomes = [second, *map(learner, specs[1:])]
    except Unusable as error:
        summary = "\n".join(["The function could not be checked. " + error.args[0], *error.args[1:]])
        return Trial(architecture, Report("unusable", checked, summary), error.args[0])
    report = _judged(specs, outcomes, checked, learner.theta, pairs)
    if remembers:
        report = _with_memory(report, len(plain.W))
    report = replace(report, notes=list(dict.fromkeys(note for each in outcomes for note in each.notes)))
    if changed := list(dict.fromkeys(name for each in outcomes for name in each.changed)):
        sentence = (
            f"The function changes its argument{'s' * (len(changed) > 1)} {listed(changed)}, which the "
            "caller still needs. Work on a copy: -=, a slice on the left of = and .insert all write in place."
        )
        summary = f"{'The gradients are right.' if report.ok else report.summary}\n{sentence}"
        report = replace(report, verdict="unusable" if report.ok else report.verdict, summary=summary)
    failure = next((sentence for each in outcomes for sentence in each.misshapen.values()), "")
    if failure and not report.findings:
        report = replace(report, verdict="unusable")
    return Trial(architecture, report, failure)


def _allowance(share: float, quantity: Quantity, values: Values) -> float:
    return share * max(np.abs(values[Quantity(kind, quantity.l)]).max(initial=0) for kind in ("dW", "db"))


def _agree(these: Values, those: Values) -> bool:
    return all(
        these[q].shape == those[q].shape
        and np.allclose(these[q], those[q], 0, np.nan_to_num(_allowance(TOLERANCE, q, those)), equal_nan=True)
        for q in these
    )


def _judged(specs: list[Spec], outcomes: list[Outcome], checked: str, theta: bool, pairs: bool) -> Report:
    for share in TOLERANCE, EXACT:
        evidence = [
            Evidence(spec, outcome.gradients, partial(_allowance, share))
            for spec, outcome in zip(specs, outcomes, strict=True)
        ]
        wrong = [(q.turn, i, q) for i, case in enumerate(evidence) for q in case.wrong(case.truth)]
        found = explanations(evidence, pairs and share == TOLERANCE) if wrong else []
        # A difference as small as rounding counts only if a known mistake gives exactly that difference.
        if found or (wrong and share == TOLERANCE):
            _, i, first = min(wrong)
            shape = next(iter(outcomes[i].misshapen.values()), "")
            return diagnosed(evidence[i], first, found, checked, theta, shape)
    return Report("right", checked, "Right: every gradient agrees with backpropagation.")


def _increments(learner: Learner, specs: list[Spec], first: Outcome, second: Outcome) -> list[Outcome]:
    """What each call adds, if the function adds to what it returned before (or to that, over m)."""
    calls = [first, second, *map(learner, specs)]
    for kept in 1, 1 / specs[0].X.shape[1]:
        if any(call.misshapen for call in calls):
            break
        added = [
            after._replace(gradients={q: v - kept * before.gradients[q] for q, v in after.gradients.items()})
            for before, after in pairwise(calls)
        ]
        if _agree(added[0].gradients, added[1].gradients):
            return added[1:]
    raise Unusable(
        "It gives different results for the same arguments.",
        "Take out anything random, such as dropout or fresh weights, and anything kept between calls.",
    )


def _with_memory(report: Report, L: int) -> Report:
    """The report on what each call adds, turned into one on what the calls return."""
    finding = Finding(
        "accumulator_not_cleared",
        [],
        "The sums live on between calls, in a global or a default argument, so each call adds to the last.",
        ["Start each sum from zeros inside the function, on every call."],
    )
    summary = "Wrong from the second call on: the same arguments give a different gradient each time."
    if not report.ok:
        summary += f"\nWhat each call adds is also off. {report.summary}"
    first = Quantity("dW", L).name
    return Report("named", report.checked, summary, first, findings=[finding, *report.findings])
