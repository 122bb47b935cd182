"""Mistakes in turning each layer's error into its gradient, handing that back, and updating."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from backpass.checking.mistakes.mistake import Mistake, on_theta, times
from backpass.checking.replay import Edit, Step
from backpass.maths.architecture import Architecture
from backpass.maths.optimizers import descend
from backpass.maths.propagation import Propagation


def in_sums() -> Iterator[Mistake]:
    """Mistakes in summing over the examples."""

    def resummed(counts: Callable[[int], np.ndarray]) -> dict[str, Edit]:
        """The sums over the examples, with example i counted counts(m)[i] times."""

        def edit(line: str) -> Edit:
            def total(s: Step) -> np.ndarray:
                counted = replace(s.t, dZ={s.l: s.dZ * counts(s.dZ.shape[1])})
                return getattr(Propagation, line)(s.p, counted, s.l)

            return total

        return {line: edit(line) for line in ("total_dW", "total_db")}

    yield Mistake(
        "last_example_only",
        "Each example overwrites the sum (= for +=), so only the last one is kept.",
        "gradient",
        resummed(lambda m: np.arange(m) == m - 1),
    )
    yield Mistake(
        "accumulator_not_cleared",
        "An example's gradient is added to those before it, and that running total is added up again.",
        "gradient",
        resummed(lambda m: m - np.arange(m)),
    )
    for which, counts in ("first", lambda m: np.arange(m) > 0), ("last", lambda m: np.arange(m) < m - 1):
        what = f"The loop over the examples misses the {which} one."
        yield Mistake("example_skipped", what, "gradient", resummed(counts), everywhere=True)
    for name, what, edit in (
        ("db_from_z", "sums Z, not dZ", lambda s: s.Z.sum(axis=1, keepdims=True)),
        ("db_wrong_axis", "sums over the units, not over the examples", lambda s: s.dZ.sum(axis=0)[:, None]),
        ("db_wrong_axis", "sums over the units as well as the examples", lambda s: s.dZ.sum(keepdims=True)),
        ("db_wrong_axis", "adds up every unit's error", lambda s: np.full_like(s.right, s.dZ.sum())),
        ("db_not_summed", "is not summed over the examples", lambda s: s.dZ),
    ):
        yield Mistake(name, f"The bias gradient {what}.", "db", {"total_db": edit})
    yield Mistake(
        "transpose_missing",
        "The weight gradient multiplies by the layer's input without its transpose.",
        "dW",
        {"total_dW": lambda s: s.dZ @ s.t.A[s.l - 1]},
    )
    what = "The weight gradient is transposed: its two factors are in the wrong order."
    yield Mistake("gradient_transposed", what, "dW", {"total_dW": lambda s: s.right.T})
    for name, used, edit in (
        ("dW_wrong_input", "this layer's output, not its input", lambda s: s.dZ @ s.A.T),
        (
            "dW_wrong_input",
            "the previous layer's Z, not its A",
            lambda s: s.dZ @ s.t.Z.get(s.l - 1, s.t.A[0]).T,
        ),
    ):
        yield Mistake(name, f"The weight gradient uses {used}.", "dW", {"total_dW": edit})


def in_penalty() -> Iterator[Mistake]:
    """Mistakes in the gradient of the L2 penalty."""

    def on_bias(s: Step) -> np.ndarray:
        return s.p.penalty_dW(replace(s.t, W=s.t.b), s.l)

    def spared(penalty: np.ndarray, index: tuple[int | slice, ...]) -> np.ndarray:
        penalty = penalty.copy()
        penalty[index] = 0
        return penalty

    what = "The penalty is left out of the gradient."
    yield Mistake("penalty_missing", what, "dW", times(lambda s: 0, "penalty_dW"))
    for wrote, factor in (
        ("l2", lambda s: s.t.m),
        ("2 l2", lambda s: 2 * s.t.m),
        ("l2 / 2", lambda s: s.t.m / 2),
        ("2 l2 / m", lambda s: 2),
        ("l2 / (2m)", lambda s: 0.5),
        ("l2 / m^2", lambda s: 1 / s.t.m),
        ("-l2 / m", lambda s: -1),
    ):
        what = f"The penalty's factor is {wrote}, not l2 / m."
        yield Mistake("penalty_misscaled", what, "dW", times(factor, "penalty_dW"))
    for wrote, edit in (
        ("the squared weights", lambda s: s.right * s.t.W[s.l]),
        ("the sum of the weights", lambda s: np.full_like(s.right, s.right.sum())),
    ):
        what = f"The penalty's gradient has {wrote} in place of each weight."
        yield Mistake("penalty_wrong_form", what, "dW", {"penalty_dW": edit})
    yield Mistake(
        "bias_penalised",
        "The biases are penalised. Only the weights should be.",
        "gradient",
        {"db": lambda s: s.right + on_bias(s)},
        mixes=True,
    )
    yield Mistake(
        "bias_penalised",
        "The penalty spares the first row of Theta, but the bias is the first column.",
        "gradient",
        {"penalty_dW": lambda s: spared(s.right, np.s_[0, :]), "db": lambda s: s.right + on_bias(s)},
        mixes=True,
    )
    yield Mistake(
        "wrong_bias_column",
        "The penalty spares the last column of Theta, but the bias is the first.",
        "gradient",
        {
            "dW": lambda s: s.right - spared(s.p.penalty_dW(s.t, s.l), np.s_[:, :-1]),
            "db": lambda s: s.right + on_bias(s),
        },
        mixes=True,
    )
    yield Mistake(
        "penalty_skips_column",
        "The penalty spares the first column of W, which holds weights: the bias is kept apart, in b.",
        "dW",
        {"penalty_dW": lambda s: spared(s.right, np.s_[:, 0])},
    )


def in_scale(architecture: Architecture) -> Iterator[Mistake]:
    """Right gradients times a wrong factor."""

    sums, whole = ("total_dW", "total_db"), ("total_dW", "total_db", "penalty_dW")
    parts = (
        ("The sum over the examples", "gradient", sums),
        ("The weight gradient's sum", "dW", sums[:1]),
        ("The bias gradient's sum", "db", sums[1:]),
        ("The whole gradient, with its penalty,", "gradient", whole),
    )
    for part, formula, lines in parts:
        what = f"{part} is not divided by m, the number of examples."
        yield Mistake("mean_missing", what, formula, times(lambda s: s.p.k(s.t), *lines))
    for part, formula, lines in parts:
        what = f"{part} is divided by m once too often."
        yield Mistake("mean_twice", what, formula, times(lambda s: 1 / s.t.m, *lines))
    what = "The error is divided by m again as it goes back a layer."
    yield Mistake("mean_twice", what, "dA", times(lambda s: 1 / s.t.m, "dA"), "hidden")
    for part, formula, lines in parts:
        yield Mistake("sign_flipped", f"{part} has its sign flipped.", formula, times(lambda s: -1, *lines))
    inputs, *_, outputs = architecture.sizes
    for counted, factor, count in (
        ("inputs", lambda s: s.t.m / inputs, inputs),
        ("outputs", lambda s: s.t.m / outputs, outputs),
    ):
        if count > 1:  # dividing by 1 is `mean_missing`
            what = f"m counts the {counted}, not the examples. Examples are columns: m = X.shape[1]."
            yield Mistake("wrong_m", what, "gradient", times(factor, *whole), everywhere=True)
    what = "The mean is taken over the outputs as well as the examples."
    yield Mistake("mean_over_outputs", what, "gradient", times(lambda s: 1 / outputs, *sums), everywhere=True)


def in_layout() -> Iterator[Mistake]:
    """Right numbers in the wrong places."""

    def reordered(unroll: Literal["C", "F"], roll: Literal["C", "F"]) -> Callable[[np.ndarray], np.ndarray]:
        return lambda matrix: matrix.ravel(unroll).reshape(matrix.shape, order=roll)

    def alone(change: Callable[[np.ndarray], np.ndarray], line: str) -> dict[str, Edit]:
        return {line: lambda s: change(s.right)}

    for first, second, change in (
        ("columns", "rows", reordered("F", "C")),
        ("rows", "columns", reordered("C", "F")),
    ):
        for matrix, edits, everywhere in (
            ("gradient", alone(change, "out_dW"), False),
            ("gradient", on_theta(change, "out_dW", "out_db"), False),
            ("weight matrix", alone(change, "W"), True),
            ("weight matrix", on_theta(change, "W", "b"), True),
        ):
            what = f"The {matrix} is unrolled by {first} and put back by {second}."
            yield Mistake("unroll_order", what, "unroll", edits, everywhere=everywhere, mixes=True)
    what = "The gradient is transposed: it must have the shape of the weights."
    for edits in alone(np.transpose, "out_dW"), on_theta(np.transpose, "out_dW", "out_db"):
        yield Mistake("gradient_transposed", what, "dW", edits, mixes=True)
    yield Mistake(
        "layers_reversed",
        "The gradients are listed from the last layer to the first.",
        "order",
        {"out_dW": lambda s: s.t.dW[s.t.L + 1 - s.l], "out_db": lambda s: s.t.db[s.t.L + 1 - s.l]},
        everywhere=True,
    )


def in_update() -> Iterator[Mistake]:
    """Mistakes in the step of gradient descent, which only a calculation by hand shows."""

    def stepping(rate: Callable[[Step], float], *kinds: str) -> dict[str, Edit]:
        def edit(kind: str) -> Edit:
            return lambda s: descend(getattr(s.t, kind)[s.l], getattr(s.t, f"d{kind}")[s.l], rate(s))

        return {f"{kind}_new": edit(kind) for kind in kinds}

    for name, what, edits in (
        ("sign_flipped", "The update adds the gradient.", stepping(lambda s: -s.p.rate, "W", "b")),
        ("rate_missing", "The update leaves out the learning rate.", stepping(lambda s: 1, "W", "b")),
        ("bias_not_updated", "The biases are not updated.", stepping(lambda s: 0, "b")),
    ):
        yield Mistake(name, what, "update", edits)
