"""The one definition of a pass, run with some of its lines replaced.

A line is a method of `Propagation`, or one of the few around it: "W" and "b" (the parameters as they are
read), "out_dW" and "out_db" (the gradients as they are handed back), and "W_new" and "b_new".
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from backpass.checking.quantities import Quantity, Values
from backpass.explain.spec import Spec
from backpass.maths.activations import Activation, Softmax
from backpass.maths.losses import CrossEntropy
from backpass.maths.propagation import ByLayer, Propagation, Trace, updated

TINY = 1e-16  # keeps a rounded A inside the domain of its logarithms


class Step(NamedTuple):
    """What an edit sees: the pass, its trace so far, the layer, and what the line gives without the edit."""

    p: Replay
    t: Trace
    l: int
    right: Any

    @property
    def g(self) -> Activation:
        return self.p.g(self.l)

    @property
    def Z(self) -> np.ndarray:
        return self.t.Z[self.l]

    @property
    def A(self) -> np.ndarray:
        return self.t.A[self.l]

    @property
    def dZ(self) -> np.ndarray:
        return self.t.dZ[self.l]


type Edit = Callable[[Step], Any]
type Edits = Mapping[tuple[str, int], Iterable[Edit]]  # by line and layer; the cost is in layer 0


def _edited(line: str) -> Any:
    definition = getattr(Propagation, line)
    return lambda p, t, l: p.edit(line, t, l, definition(p, t, l))


@dataclass(frozen=True)
class Replay(Propagation):
    """`Propagation` with `edits` applied in turn to each line's result, and some activations `swapped`."""

    edits: Edits = field(default_factory=dict)
    swapped: Mapping[int, Activation] = field(default_factory=dict)
    rate: float = 0.0  # the learning rate, for an update made too early

    Z, A, dA, dZ = map(_edited, ("Z", "A", "dA", "dZ"))
    total_dW, total_db, penalty_dW, dW, db = map(_edited, ("total_dW", "total_db", "penalty_dW", "dW", "db"))

    def edit(self, line: str, t: Trace, l: int, value: Any) -> Any:
        for edit in self.edits.get((line, l), ()):
            value = edit(Step(self, t, l, value))
        return value

    def g(self, l: int) -> Activation:
        return self.swapped.get(l) or super().g(l)

    def J(self, t: Trace) -> float:
        """A person takes logarithms of their own A[L], where the definition works from Z[L]."""
        if ("A", t.L) in self.edits and isinstance(self.architecture.loss, CrossEntropy):
            A, Y = np.clip(t.A[t.L], TINY, 1 - TINY), t.Y
            t.losses = -Y * np.log(A) - (0 if isinstance(self.g(t.L), Softmax) else (1 - Y) * np.log1p(-A))
        return self.edit("J", t, 0, super().J(t))

    def slope(self, t: Trace, l: int) -> np.ndarray:
        """Likewise, a person takes the slope from their own A[l]."""
        return self.edit("slope", t, l, self.g(l).slope(t.Z[l], t.A[l]))

    def output_dZ(self, t: Trace) -> np.ndarray:
        """Learners often reach dZ[L] as dA[L] * g'(Z[L]), so that an edit to either factor shows in it."""
        if t.L in t.dA:
            t.dA[t.L] = self.edit("dA", t, t.L, t.dA[t.L])
            return self.dZ(t, t.L)
        dZ = super().output_dZ(t)
        if ("slope", t.L) in self.edits:
            dZ = dZ / Propagation.slope(self, t, t.L) * self.slope(t, t.L)
        return self.edit("dZ", t, t.L, dZ)

    def forward(self, t: Trace) -> None:
        t.W, t.b = self.each("W", t, t.W), self.each("b", t, t.b)
        super().forward(t)

    def each(self, line: str, t: Trace, values: ByLayer) -> ByLayer:
        return {l: self.edit(line, t, l, value) for l, value in values.items()}


def replay(
    spec: Spec,
    wanted: Iterable[Quantity],
    edits: Edits | None = None,
    swapped: Mapping[int, Activation] | None = None,
    rate: float = 0.0,
) -> Values:
    """The wanted numbers of the spec's pass under these edits. With none, they are the true ones."""
    p = Replay(spec.architecture, spec.l2, spec.reduction, edits or {}, swapped or {}, rate)
    with np.errstate(all="ignore"):  # a mistake may well overflow
        t = p.run(spec.W, spec.b, spec.X, spec.Y)
        t.dW, t.db = p.each("out_dW", t, t.dW), p.each("out_db", t, t.db)
        return {quantity: np.asarray(_value(p, t, quantity, spec)) for quantity in wanted}


def _value(p: Replay, t: Trace, quantity: Quantity, spec: Spec) -> Any:
    kind, l = quantity
    if kind in ("J", "Y"):
        return getattr(t, kind)
    if kind in ("total_dW", "total_db"):
        return getattr(p, kind)(t, l)
    if not kind.endswith("_new"):
        return getattr(t, kind)[l]
    W, b = (dict(enumerate(layers, 1)) for layers in updated(t, spec.learning_rate or 0.0))
    new = {"W_new": p.each("W_new", t, W), "b_new": p.each("b_new", t, b)}
    if kind in new:
        return new[kind][l]
    # An edit that puts in a person's own figures belongs to the first pass, so the second has none.
    second = replace(p, edits={}).run([*new["W_new"].values()], [*new["b_new"].values()], spec.X, spec.Y)
    return p.edit("J_new", t, 0, second.J)
