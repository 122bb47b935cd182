"""Mistakes in what travels through the network: activations forward, the cost, and errors back."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from backpass.checking.mistakes.mistake import Mistake, Where, on_theta, times
from backpass.checking.replay import Edit, Step
from backpass.maths.activations import ACTIVATIONS, Activation, Identity, ReLU, Sigmoid, Softmax, Tanh
from backpass.maths.architecture import Architecture
from backpass.maths.losses import CrossEntropy, RegressionLoss, SquaredError
from backpass.maths.optimizers import descend
from backpass.maths.propagation import Propagation


def in_forward(architecture: Architecture) -> Iterator[Mistake]:
    """Mistakes in Z and A, and right code for other activations."""
    yield Mistake(
        "bias_missing", "The forward pass leaves out the bias.", "Z", {"Z": lambda s: s.right - s.t.b[s.l]}
    )
    yield Mistake(
        "transpose_added",
        "The forward pass multiplies by the transpose of the weights.",
        "Z",
        {"Z": lambda s: s.t.W[s.l].T @ s.t.A[s.l - 1] + s.t.b[s.l]},
    )
    yield Mistake(
        "bias_unit_last",
        "The bias unit is put at the end, but the bias is the first column of Theta.",
        "Z",
        on_theta(lambda Theta: np.roll(Theta, 1, axis=1), "W", "b")
        | on_theta(lambda D: np.roll(D, -1, axis=1), "out_dW", "out_db"),
        everywhere=True,
    )
    yield Mistake(
        "bias_unit_activated",
        "The bias unit is added before the activation, so it is g(1) and not 1.",
        "Z",
        times(lambda s: s.p.g(s.l - 1).value(np.float64(1)), "b", "total_db"),
        "later",
        everywhere=True,
    )
    yield Mistake(
        "exponent_sign",
        "The sigmoid has e^z in place of e^-z.",
        "A",
        {"A": lambda s: s.g.value(-s.Z) if isinstance(s.g, Sigmoid) else s.right},
        everywhere=True,
    )
    if isinstance(architecture.output, Softmax):
        for over, edit in (
            ("the examples", lambda s: s.g.value(s.Z.T).T),
            ("the whole matrix", lambda s: s.g.value(s.Z.ravel()).reshape(s.Z.shape)),
        ):
            what = f"Softmax is normalised over {over}, not over each example's units."
            yield Mistake("softmax_wrong_axis", what, "A", {"A": edit}, "output")
    hidden = [kind() for kind in ACTIVATIONS.values() if not kind.output_only]
    outputs = [Sigmoid(), Identity(), *[Softmax()] * isinstance(architecture.loss, CrossEntropy)]
    places: tuple[tuple[Where, list[Activation]], ...] = ("hidden", hidden), ("output", outputs)
    for where, others in places:
        for g in others:
            what = f"The {where} units use {g.name}, which is not the activation being checked."
            yield Mistake("other_activation", what, "A", where=where, everywhere=True, activation=g)


def in_cost() -> Iterator[Mistake]:
    """Mistakes in J, which only a calculation by hand shows."""

    def mistake(name: str, what: str, edit: Edit) -> Mistake:
        return Mistake(name, what, "J", {"J": edit}, "cost")

    def losses_times(factor: Callable[[Step], float]) -> Edit:
        return lambda s: (s.right - s.t.penalty) * factor(s) + s.t.penalty

    yield mistake("log_base_10", "The cost takes logarithms to base 10, not e.", losses_times(_log10_of_e))
    yield mistake("mean_missing", "The cost is not divided by m.", losses_times(lambda s: s.p.k(s.t)))
    yield mistake("sign_flipped", "The cost has lost its minus sign.", losses_times(lambda s: -1))
    yield mistake("penalty_missing", "The cost leaves out the penalty.", lambda s: s.right - s.t.penalty)
    yield mistake(
        "bias_penalised",
        "The cost penalises the biases too.",
        lambda s: s.right + s.p.penalty(replace(s.t, W=s.t.b)),
    )


def _log10_of_e(s: Step) -> float:
    return 1 / np.log(10) if isinstance(s.p.architecture.loss, CrossEntropy) else 1.0


def in_slope() -> Iterator[Mistake]:
    """Mistakes in g'(Z)."""

    def mistake(name: str, what: str, edit: Edit, where: Where = "any") -> Mistake:
        return Mistake(name, what, "slope", {"slope": edit}, where)

    def slope_of(g: Activation, from_a: bool) -> Edit:
        return lambda s: s.right if g == s.g else g.slope(s.Z, s.A if from_a else g.value(s.Z))

    yield mistake(
        "activation_twice",
        "The derivative is given a, not z, so the activation is applied twice inside it.",
        lambda s: s.g.slope(s.A, s.g.value(s.A)),
    )
    yield mistake(
        "slope_from_z",
        "The derivative has z where it needs a, as in z (1 - z) for a (1 - a).",
        lambda s: s.g.slope(s.Z, s.Z),
    )
    yield mistake(
        "slope_missing", "The activation's derivative is left out.", lambda s: np.ones_like(s.Z), "hidden"
    )
    yield mistake("slope_is_activation", "The activation itself stands in for its derivative.", lambda s: s.A)
    yield mistake(
        "slope_wrong_layer",
        "The derivative is taken in the next layer, not in this one.",
        lambda s: np.broadcast_to(Propagation.slope(s.p, s.t, s.l + 1), s.Z.shape),
        "hidden",
    )
    yield mistake(
        "slope_of_dA",
        "The derivative is taken at dA, not at Z.",
        lambda s: s.g.slope(s.t.dA[s.l], s.g.value(s.t.dA[s.l])),
        "hidden",
    )
    for g, from_a in (Sigmoid(), True), (Sigmoid(), False), (Tanh(), True), (Tanh(), False), (ReLU(), False):
        what = f"The derivative is that of {g.name}, but the forward pass uses another activation."
        yield mistake("wrong_slope", what, slope_of(g, from_a), "hidden")


def in_output(architecture: Architecture) -> Iterator[Mistake]:
    """Mistakes in the last layer's dZ."""

    def mistake(name: str, what: str, edit: Edit) -> Mistake:
        return Mistake(name, what, "output_dZ", {"dZ": edit}, "output")

    def slope(s: Step) -> np.ndarray:
        return Propagation.slope(s.p, s.t, s.l)

    dropped = "The output activation's derivative is left out, so dA stands in for dZ."
    if isinstance(architecture.loss, RegressionLoss):
        yield mistake("output_slope_dropped", dropped, lambda s: s.t.dA[s.l])
    else:
        yield mistake(
            "output_slope_added",
            "The output error is multiplied by the activation's derivative, as squared error needs. "
            "With this loss that factor has already cancelled.",
            lambda s: s.right * slope(s),
        )
        yield mistake(
            "output_slope_dropped",
            dropped,
            lambda s: -s.t.Y / s.A if isinstance(s.g, Softmax) else s.right / slope(s),
        )
    yield mistake(
        "sign_flipped", "The output error has its sign flipped, as in Y - A for A - Y.", lambda s: -s.right
    )
    if isinstance(architecture.loss, SquaredError):
        what = "The loss is taken as (a - y)^2, but here it is half of that, so its derivative has no 2."
        yield mistake("half_missing", what, lambda s: 2 * s.right)


def going_back() -> Iterator[Mistake]:
    """Mistakes in sending the error back through the weights."""

    def through(W: Edit) -> dict[str, Edit]:
        """dA[l] with other weights, which `W` works out in layer l + 1."""
        return {"dA": lambda s: W(s._replace(l=s.l + 1)).T @ s.t.dZ[s.l + 1]}

    def last_entry_dropped(bias_slope: Edit) -> dict[str, Edit]:
        return {
            "dZ": lambda s: np.vstack([s.t.b[s.l + 1].T @ s.t.dZ[s.l + 1] * bias_slope(s), s.right[:-1]]),
        }

    def after_own_update(s: Step) -> np.ndarray:
        """In a loop, example i goes back through W - rate dZ_i A_i^T."""
        return s.right - s.p.rate * s.A * np.sum(s.t.dZ[s.l + 1] ** 2, axis=0)

    what = "The error goes back through weights that are already updated. Work out every gradient first."
    for edits in (
        through(lambda s: descend(s.t.W[s.l], s.t.dW[s.l], s.p.rate)),
        through(lambda s: descend(s.t.W[s.l], s.t.dW[s.l] - s.p.penalty_dW(s.t, s.l), s.p.rate)),
        {"dA": after_own_update},
    ):
        yield Mistake("updated_weights", what, "dA", edits, "hidden", needs_rate=True)
    for name, what, weights in (
        ("transpose_missing", "the weights without their transpose", lambda s: s.t.W[s.l].T),
        ("wrong_layer_weights", "this layer's weights, not the next layer's", lambda s: s.t.W[s.l - 1]),
        (
            "wrong_bias_column",
            "Theta without its last column, but the bias is the first",
            lambda s: np.hstack([s.t.b[s.l], s.t.W[s.l][:, :-1]]),
        ),
    ):
        yield Mistake(name, f"The error goes back through {what}.", "dA", through(weights), "hidden")
    one = np.float64(1)  # the bias unit, which is put on top of either a or z
    for slope in (lambda s: s.g.slope(one, one)), (lambda s: s.g.slope(one, s.g.value(one))):
        what = "The last entry of delta is removed, but the bias unit's entry is the first."
        yield Mistake("wrong_bias_column", what, "dA", last_entry_dropped(slope), "hidden")
    yield Mistake(
        "dA_passed_back",
        "dA is sent back through the weights, where dZ should be.",
        "dA",
        {"dA": lambda s: s.t.W[s.l + 1].T @ s.t.dA.get(s.l + 1, s.t.dZ[s.l + 1])},
        "hidden",
    )
