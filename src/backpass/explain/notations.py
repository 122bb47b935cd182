"""What each notation calls the quantities of a pass, and those quantities under those names.

Layers are l = 0..L, as in propagation.py. An index is a position counted from 0, a letter, or None for the
whole matrix; it is printed counted from 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from backpass.explain.expression import Expr, Gap, Op, Place, Quantity, Sum, Symbol, call, partial, shown
from backpass.explain.spec import Spec
from backpass.maths.activations import Activation
from backpass.maths.propagation import Trace

type Index = int | str | None
LETTERS = "rstuvpqnh"  # for the units of layers 0, 1, 2, ...; the other letters are taken
PARAMETERS = {"W": "weight", "dW": "weight", "b": "bias", "db": "bias"}
LOSS = Symbol("L")


def letter(l: int) -> str:
    """The index that runs over layer l's units."""
    laps, position = divmod(l, len(LETTERS))
    return LETTERS[position] + (str(laps) if laps else "")


@dataclass(frozen=True)
class LayerNotation:
    """Ng's deep-learning course: W[l], and W[l]_{s,r} for one entry."""

    first_layer = 0
    examples = "m"
    implies_sums = False

    def symbol(self, kind: str, l: int | str, row: str, column: str) -> Expr:
        return Symbol(kind, "" if kind == "Y" else f"[{l}]", ",".join(filter(None, [row, column])))


@dataclass(frozen=True)
class IndexNotation(LayerNotation):
    """Rows above and columns below: W^{s[l]}_r."""

    examples = "I"
    implies_sums = True

    def symbol(self, kind: str, l: int | str, row: str, column: str) -> Expr:
        return Symbol(kind, row if kind == "Y" else f"{row}[{l}]", column)


@dataclass(frozen=True)
class ThetaNotation(LayerNotation):
    """Ng's machine-learning course: the input is layer 1, and the biases are column 0 of Theta."""

    first_layer = 1

    def symbol(self, kind: str, l: int | str, row: str, column: str) -> Expr:
        lower = ",".join(filter(None, [row, "0" if PARAMETERS.get(kind) == "bias" else column]))
        if kind in PARAMETERS:
            return Symbol("D" if kind.startswith("d") else "Theta", f"({l})", lower)
        if kind == "dA":
            return partial(LOSS, self.symbol("A", l, row, column))
        if kind == "Y" or (kind, l) == ("A", 0):
            return Symbol("y" if kind == "Y" else "x", "", lower)
        return Symbol("delta" if kind == "dZ" else kind.lower(), f"({int(l) + 1})", lower)


NOTATIONS = {"theta": ThetaNotation(), "layer": LayerNotation(), "index": IndexNotation()}


@dataclass(frozen=True)
class Quantities:
    """The numbers of a trace under a notation's names. `q("W", 1)` is a matrix; `q("W", 1, 0, 2)` an entry.

    The kinds are the fields of `Trace`. An entry with a letter for an index has no value.
    """

    notation: LayerNotation
    spec: Spec
    trace: Trace = field(repr=False)

    def __call__(self, kind: str, l: int, row: Index = None, column: Index = None) -> Expr:
        if isinstance(row, str) or isinstance(column, str):
            return self.symbol(kind, l, row, column)
        matrix = self.trace.Y if kind == "Y" else getattr(self.trace, kind)[l]
        if kind not in PARAMETERS:
            place = Place("unit", l, row)
        else:
            place = Place("weight", l, row, column) if kind.endswith("W") else Place("bias", l, row)
        value = matrix if row is None else matrix[row, column or 0]
        return Quantity(self.symbol(kind, l, row, column), value, (place,))

    def symbol(self, kind: str, l: int, row: Index = None, column: Index = None) -> Expr:
        if kind == "slope":
            return call("g'", self.symbol("Z", l, row, column))
        if kind not in PARAMETERS and not self.counts_examples:
            column = None
        above, below = ("" if i is None else i if isinstance(i, str) else str(i + 1) for i in (row, column))
        return self.notation.symbol(kind, l, above, below)

    def whole(self, kind: str, l: int) -> Quantity:
        matrix = self(kind, l)
        assert isinstance(matrix, Quantity)
        return matrix

    @property
    def L(self) -> int:
        return self.trace.L

    @property
    def m(self) -> int:
        return self.trace.Y.shape[1]

    @property
    def counts_examples(self) -> bool:
        """Whether an entry says which example it belongs to."""
        return self.m > 1 or self.notation.implies_sums

    @property
    def count(self) -> Quantity:
        return Quantity(Symbol(self.notation.examples), self.m, exact=True)

    @property
    def l2(self) -> Quantity:
        return Quantity(Symbol("lambda"), self.spec.l2, exact=True)

    @property
    def rate(self) -> Quantity:
        return Quantity(Symbol("alpha"), self.spec.learning_rate, exact=True)

    def g(self, l: int) -> Activation:
        return self.spec.architecture.activations[l - 1]

    def size(self, l: int) -> int:
        return self.spec.architecture.sizes[l]

    def layer(self, l: int) -> str:
        return f"layer {l + self.notation.first_layer}"

    def loss(self, i: int | str) -> Expr:
        """The loss of example i."""
        if isinstance(i, str):
            return Symbol("L", lower=i) if self.counts_examples else LOSS
        symbol = Symbol("L", lower=str(i + 1)) if self.m > 1 else LOSS
        return Quantity(symbol, np.sum(self.trace.losses[:, i]), (Place("unit", self.L),))

    def over_units(
        self, l: int, term: Callable[[int | str], Expr], index: str = "", also: int | None = None
    ) -> Expr:
        """The sum of a term over layer l's units. The unit `also` shows even in a sum that is elided."""
        return self._sum(index or letter(l), self.size(l), term, also)

    def over_examples(self, term: Callable[[int | str], Expr]) -> Expr:
        return self._sum("i", self.m, term, None)

    def _sum(self, index: str, count: int, term: Callable[[int | str], Expr], also: int | None) -> Expr:
        which = shown(count)
        if also is not None and also not in which:
            before, after = [None] * (also - 1 not in which), [None] * (also + 1 not in which)
            which[-2:-1] = [*before, also, *after]
        general = term(index)
        is_contraction = isinstance(general, Op) and all(isinstance(x, Symbol) for x in general.operands)
        terms = tuple(Gap() if i is None else term(i) for i in which)
        return Sum(index, general, terms, implied=self.notation.implies_sums and is_contraction)
