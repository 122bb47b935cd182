"""Where an expression needs brackets and where its lines break. A format supplies only the marks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from backpass.explain.expression import (
    Blank,
    Call,
    Constant,
    Expr,
    Gap,
    Op,
    Quantity,
    Shape,
    Sum,
    Symbol,
    Value,
    is_matrix,
    nodes,
)
from backpass.explain.render.numerals import BLANK, cells, numerals
from backpass.explain.steps import Equation

RELATION, SUM, PRODUCT, POWER, ATOM = range(5)  # how tightly each binds
RELATIONS = ("=", ":=", "->", "<", ">", "<=", ">=", "!=")


class Measured(Protocol):
    """A piece: a run of marks inside which no line may break."""

    @property
    def width(self) -> float:
        """In digits."""


class Line[Piece: Measured](NamedTuple):
    """The part of an equation to the right of its left side. One that continues a side has no relation."""

    relation: str
    pieces: list[Piece]


@dataclass(frozen=True)
class Printer[Piece: Measured](ABC):
    digits: int
    width: float
    stacks_fractions: ClassVar[bool]

    @abstractmethod
    def sign(self, name: str) -> Piece:
        """An operator, a relation or a mark of punctuation, with the space around it."""

    @abstractmethod
    def words(self, text: str) -> Piece: ...

    @abstractmethod
    def symbol(self, symbol: Symbol) -> Piece: ...

    @abstractmethod
    def numeral(self, text: str) -> Piece: ...

    @abstractmethod
    def matrix(self, rows: list[list[str]]) -> Piece: ...

    @abstractmethod
    def join(self, *pieces: Piece) -> Piece: ...

    @abstractmethod
    def fence(self, marks: str, inside: list[Piece]) -> list[Piece]: ...

    @abstractmethod
    def script(self, base: Piece, mark: str, script: Piece) -> Piece:
        """A superscript for the mark ^, and a subscript for _."""

    @abstractmethod
    def stack(self, kind: str, top: Piece, bottom: Piece) -> Piece:
        """A fraction for the kind /, and otherwise a name over its shape."""

    @abstractmethod
    def cases(self, values: list[list[Piece]], conditions: list[Piece]) -> list[Piece]: ...

    def whole(self, expression: Expr) -> Piece:
        return self.join(*self.pieces(expression))

    def pieces(self, e: Expr, within: int = RELATION, first: bool = True) -> list[Piece]:
        """`e` as an operand of something that binds as tightly as `within`, and that it may not begin."""
        if isinstance(e, Quantity):
            return self.pieces(e.symbol, within, first)
        is_signed = _is_negative(e) and (not first or within > PRODUCT)
        if is_signed or self._binding(e) < within:
            return self.fence("()", self._bare(e, first=True))
        return self._bare(e, first)

    def _binding(self, e: Expr) -> int:
        match e:
            case Op(name) if name in RELATIONS or name == "cases":
                return RELATION
            case Op("+" | "-") | Shape():
                return SUM
            case Op("/"):
                return PRODUCT if self.stacks_fractions else SUM
            case Op(name, operands) if _is_square_of_matrix(name, operands):
                return PRODUCT
            case Op("*" | "@" | "negative") | Sum():
                return PRODUCT
            case Op("**") | Call("exp"):
                return POWER
            case Symbol(upper=upper, lower=lower) if upper or lower:
                return POWER
            case Value(value) if np.ndim(value) == 0 and "e" in numerals([value], self.digits)[0]:
                return POWER
        return ATOM

    def _bare(self, e: Expr, first: bool) -> list[Piece]:
        match e:
            case Symbol():
                return [self.symbol(e)]
            case Constant(value):
                return [self.numeral(f"{value:z.12g}")]
            case Value(value) if np.ndim(value):
                return [self.matrix(cells(value, value.shape, self.digits))]
            case Value(value):
                return [self.numeral(numerals([value], self.digits)[0])]
            case Blank(()):
                return [self.numeral(BLANK * (self.digits + 3))]
            case Blank(sizes):
                return [self.matrix(cells(None, sizes, self.digits))]
            case Shape(sizes):
                rows, columns = (
                    self.symbol(Symbol(n)) if isinstance(n, str) else self.numeral(str(n)) for n in sizes
                )
                return [self.join(rows, self.sign("by"), columns)]
            case Gap():
                return [self.sign("...")]
            case Sum(implied=True):
                return self.pieces(e.term, PRODUCT, first)
            case Sum(index, term):
                sign = self.script(self.sign("sum"), "_", self.symbol(Symbol(index)))
                return self._after(self.join(sign, self.sign(" ")), self.pieces(term, PRODUCT, first=False))
            case Call(name, operands):
                return self._call(name, operands)
            case Op(name, operands):
                return self._operation(name, operands, first)
        raise TypeError(f"cannot print {e!r}")

    def _call(self, name: str, operands: Sequence[Expr]) -> list[Piece]:
        if name == "abs":
            return self.fence("||", self.pieces(operands[0]))
        if name == "exp" and not is_matrix(operands[0]):
            return [self.script(self.symbol(Symbol("e")), "^", self.whole(operands[0]))]
        bare = name.rstrip("'")
        head = self.symbol(Symbol(bare)) if len(bare) == 1 else self.words(bare)
        head = self.join(head, self.sign("'")) if bare != name else head
        return self._after(head, self.fence("()", self._listed(operands, ",")))

    def _operation(self, name: str, operands: Sequence[Expr], first: bool) -> list[Piece]:
        left, right = operands[0], operands[-1]
        match name:
            case "+" | "-":
                term = self._term(right, SUM if name == "+" else PRODUCT, first=False)
                return self._term(left, SUM, first) + self._after(self.sign(name), term)
            case "*" | "@":
                return self._product(name, left, right, first)
            case "/":
                return self._fraction(left, right, first)
            case "**" if _is_square_of_matrix(name, operands):
                return self._product("*", left, left, first)
            case "**":
                return [self.script(self.join(*self.pieces(left, ATOM)), "^", self.whole(right))]
            case "negative":
                within = PRODUCT if self.stacks_fractions or not _is(left, "/") else SUM
                return self._after(self.sign(name), self.pieces(left, within, first=False))
            case "partial":
                return self._after(self.sign(name), self.pieces(left))
            case "entry":
                return [self.script(self.whole(left), "_", self.whole(right))]
            case "stack" | "indicator":
                return self.fence("[]", self._listed(operands, ";"))
            case "over":
                return [self.stack(name, self.whole(left), self.whole(right))]
            case "cases":
                values = [self.pieces(value) for value in (*operands[:-1:2], right)]
                return self.cases(values, [self.whole(condition) for condition in operands[1::2]])
        return self.pieces(left) + self._after(self.sign(name), self.pieces(right))

    def _term(self, e: Expr, within: int, first: bool) -> list[Piece]:
        return self.pieces(e, PRODUCT if isinstance(e, Shape) else SUM if _is(e, "/") else within, first)

    def _product(self, name: str, left: Expr, right: Expr, first: bool) -> list[Piece]:
        is_elementwise = name == "*" and is_matrix(left) and is_matrix(right)
        has_numbers = any(isinstance(node, Value) for side in (left, right) for node in nodes(side))
        runs_on = (isinstance(left, Constant) and _is(right, "-")) or (_is(left, "/") and _is(right, "/"))
        needs_dot = has_numbers or isinstance(right, Constant) or runs_on
        sign = self.sign("*" if is_elementwise else "dot" if needs_dot else " ")
        # Brackets that the order of operations does not need, but a reader does.
        is_closed = (is_elementwise and _is(left, "@")) or isinstance(left, Sum)
        before = self.pieces(left, POWER if is_closed else PRODUCT, first)
        after = self._after(sign, self.pieces(right, PRODUCT, first=False))
        is_coefficient = is_matrix(right) and not is_matrix(left)
        is_short = before[-1].width + after[0].width < self.width * (0.7 if is_coefficient else 0.3)
        return [*before[:-1], self.join(before[-1], after[0]), *after[1:]] if is_short else before + after

    def _fraction(self, top: Expr, bottom: Expr, first: bool) -> list[Piece]:
        if self.stacks_fractions:
            stacked = self.stack("/", self.whole(top), self.whole(bottom))
            if stacked.width < self.width * 2 / 3:
                return [stacked]
        is_short = all(self._binding(side) >= POWER or isinstance(side, Quantity) for side in (top, bottom))
        below = self._after(self.sign("/" if is_short else " / "), self.pieces(bottom, POWER, first=False))
        above = self.pieces(top, PRODUCT, first)
        return [self.join(*above, *below)] if is_short else above + below

    def _listed(self, operands: Sequence[Expr], separator: str) -> list[Piece]:
        pieces = self.pieces(operands[0])
        for operand in operands[1:]:
            pieces = [*pieces[:-1], self.join(pieces[-1], self.sign(separator)), *self.pieces(operand)]
        return pieces

    def _after(self, head: Piece, pieces: list[Piece]) -> list[Piece]:
        return [self.join(head, pieces[0]), *pieces[1:]]

    def left_of(self, equation: Equation) -> Piece:
        lead = [self.words(equation.lead), self.sign("gap")] if equation.lead else []
        return self.join(*lead, self.whole(equation.left))

    def sides(self, equation: Equation) -> list[list[Line[Piece]]]:
        """The sides after the left one, in groups that each start a line."""
        numbers = [self.pieces(side) for side in (*equation.working, equation.result) if side]
        if len(numbers) > 1 and self.join(*numbers[-2]) == self.join(*numbers[-1]):
            del numbers[-1]
        symbols = [self.pieces(formula) for formula in equation.formulas]
        groups = [symbols, numbers] if equation.shapes else [symbols + numbers]
        relations = iter([equation.relation, *"=" * (len(symbols) + len(numbers))])
        return [[Line(next(relations), side) for side in group] for group in groups if group]

    def lines(self, equation: Equation) -> list[Line[Piece]]:
        """The equation broken to the width: between sides if that is enough, and else within them."""
        room = self.width - self.left_of(equation).width - self.sign(":=").width
        lines: list[Line[Piece]] = []
        for group in self.sides(equation):
            for position, (relation, pieces) in enumerate(group):
                joined = [*lines[-1].pieces, self.sign(relation), *pieces] if position else []
                if joined and sum(piece.width for piece in joined) <= room:
                    lines[-1] = Line(lines[-1].relation, joined)
                else:
                    lines += [Line("" if n else relation, row) for n, row in enumerate(fill(pieces, room))]
        return lines


def fill[Piece: Measured](pieces: Iterable[Piece], room: float, gap: float = 0) -> list[list[Piece]]:
    """The pieces in rows, each as full as the room allows."""
    rows: list[list[Piece]] = []
    for piece in pieces:
        if rows and sum(other.width + gap for other in rows[-1]) + piece.width <= room:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return rows


def _is(e: Expr, name: str) -> bool:
    e = e.symbol if isinstance(e, Quantity) else e
    return isinstance(e, Op) and e.name == name


def _is_square_of_matrix(name: str, operands: Sequence[Expr]) -> bool:
    """It is element-wise, and so is written as a product: a raised 2 would read as the matrix product."""
    return name == "**" and operands[1] == Constant(2) and is_matrix(operands[0])


def _is_negative(e: Expr) -> bool:
    return _is(e, "negative") or (isinstance(e, Constant | Value) and np.ndim(e.value) == 0 and e.value < 0)
