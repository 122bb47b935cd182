"""The corrected formula that goes with a mistake, in the learner's notation."""

from collections.abc import Sequence

from backpass.explain.spec import Spec
from backpass.maths.activations import Activation
from backpass.maths.losses import RegressionLoss

# Each is a pair: layer notation, then Theta notation.
FORMULAS = {
    "Z": (["Z[l] = W[l] A[l-1] + b[l]"], ["z(l+1) = Theta(l) [1; a(l)]"]),
    "A": (["A[l] = g(Z[l])"], ["a(l+1) = g(z(l+1))"]),
    "J": (
        ["J = (sum of the examples' losses){mean} + l2 / (2m) * sum of W^2"],
        ["J = (sum of the examples' losses){mean} + l2 / (2m) * sum of Theta^2 without column 0"],
    ),
    "matched_dZ": (["dZ[L] = A[L] - Y"], ["delta(L) = a(L) - y"]),
    "regression_dZ": (["dZ[L] = dA[L] * g'(Z[L])"], ["delta(L) = d loss / d a(L) * g'(z(L))"]),
    "slope": (["dZ[l] = dA[l] * g'(Z[l])"], ["delta(l) = (Theta(l)^T delta(l+1))[1:] * g'(z(l))"]),
    "dA": (["dA[l] = W[l+1]^T dZ[l+1]"], ["delta(l) = (Theta(l)^T delta(l+1))[1:] * g'(z(l))"]),
    "dW": (
        ["dW[l] = (dZ[l] A[l-1]^T){mean} + (l2 / m) W[l]"],
        ["D(l) = (sum over examples of delta(l+1) [1; a(l)]^T){mean} + (l2 / m) [0 | Theta(l)[:, 1:]]"],
    ),
    "db": (
        ["db[l] = (sum of dZ[l] over examples){mean}"],
        ["D(l)[:, 0] = (sum over examples of delta(l+1)){mean}"],
    ),
    "update": (
        ["W[l] := W[l] - rate * dW[l]", "b[l] := b[l] - rate * db[l]"],
        ["Theta(l) := Theta(l) - rate * D(l)"],
    ),
    "unroll": (["M.ravel(order).reshape(M.shape, order=order), with the same order twice"],) * 2,
    "order": (
        ["dW = [dW1, ..., dWL] and db = [db1, ..., dbL]"],
        ["[D(1), D(2), ...], in the order of Theta"],
    ),
}
FORMULAS["gradient"] = (FORMULAS["dW"][0] + FORMULAS["db"][0], FORMULAS["dW"][1])


def corrected(key: str, spec: Spec, layers: Sequence[int], theta: bool) -> list[str]:
    """The lines of the formula `key` as they should be in those layers of the spec's network."""
    loss = spec.architecture.loss
    notes = []
    if key in ("A", "slope"):
        notes = [_definition(g) for g in dict.fromkeys(map(spec.propagation.g, layers))]
    if key == "output_dZ":
        key = "regression_dZ" if isinstance(loss, RegressionLoss) else "matched_dZ"
    mean = " / m" if spec.reduction == "mean" else ""
    return [line.format(mean=mean) for line in FORMULAS[key][theta]] + notes


def _definition(g: Activation) -> str:
    """An activation's docstring opens with its formula, so that a new one needs no entry here."""
    opening = (type(g).__doc__ or "").partition("\n")[0].partition(". ")[0].rstrip(".")
    return f"{g.name}: {opening}" if opening.startswith("g(z)") else f"g is {g.name}"
