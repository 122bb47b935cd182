"""The round in index notation: two summary tables, then the same steps entry by entry."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from backpass.explain import formulas
from backpass.explain.expression import Expr, Shape, Symbol, op
from backpass.explain.notations import PARAMETERS, Index, letter
from backpass.explain.steps import Block, Equation, Paragraph, Prose, Section, Table, say, step
from backpass.explain.walks.layer import LayerWalk
from backpass.maths.propagation import Trace

HEADS = ("layer", "name", "variable", "size", "element", "matrix formula", "element formula")
FORWARD = {"A": "activation", "Z": "sum", "W": "weight", "b": "bias"}


@dataclass(frozen=True)
class IndexWalk(LayerWalk):
    def as_far_as_the_cost(self) -> Iterator[Section]:
        q = self.q
        layers = range(1, q.L + 1)
        forward = [self.row("A", 0), *(self.row(kind, l) for l in layers for kind in FORWARD)]
        backward = [self.row(f"d{kind}", l) for l in reversed(layers) for kind in FORWARD]
        about_d = say("A leading d marks a derivative: of one example's loss for A and Z, else of the cost.")
        tables = (
            step("data", "Forward propagation", self.about_indices(), Table(HEADS, tuple(forward))),
            step("summary", "Backpropagation", about_d, Table(HEADS, tuple(backward))),
        )
        yield Section("Summary", tables)
        yield from super().as_far_as_the_cost()

    def about_indices(self) -> Paragraph:
        q = self.q
        prose: list[str | Expr] = [
            Symbol("i"),
            " runs over the ",
            op("=", q.count, q.m),
            f" example{'s' * (q.m > 1)}",
        ]
        for l in range(q.L + 1):
            size = op("=", Symbol(letter(l).upper()), q.size(l))
            prose += [
                ", ",
                Symbol(letter(l)),
                " over the ",
                size,
                f" unit{'s' * (q.size(l) > 1)} of {q.layer(l)}",
            ]
        return say(*prose, ". An index that is absent from the left side is summed over.")

    def row(self, kind: str, l: int) -> Prose:
        q, indices = self.q, formulas.general_indices(kind, l)
        size = Shape(tuple(index.upper() if index else 1 for index in indices))
        name = FORWARD[kind.removeprefix("d")] if l else "input"
        rules: Prose
        if l and kind in formulas.OF and (kind != "dA" or formulas.has_dA(q, l)):
            rules = formulas.OF[kind](q, l), formulas.OF[kind](q, l, *indices)
        else:
            rules = ("not needed" if kind == "dA" else "given",) * 2
        return str(l), name, q.symbol(kind, l), size, q.symbol(kind, l, *indices), *rules

    def equation(self, kind: str, l: int) -> Equation:
        indices = formulas.general_indices(kind, l)
        formula = formulas.OF[kind](self.q, l, *indices)
        return replace(super().equation(kind, l), left=self.q(kind, l, *indices), formulas=(formula,))

    def worked(self, kind: str, l: int, with_instance: bool = False) -> list[Block | None]:
        return super().worked(kind, l, with_instance or kind == "dZ" or kind in PARAMETERS)

    def descended(self, kind: str, l: int, new: Trace, row: Index = None, column: Index = None) -> Equation:
        numbers = super().descended(kind, l, new, row, column)
        if row is not None:
            return numbers
        general = super().descended(kind, l, new, *formulas.general_indices(kind, l))
        return replace(numbers, left=general.left, formulas=general.formulas)
