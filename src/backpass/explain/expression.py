"""Mathematics as a tree, which says what a formula is and nothing of how a format writes it.

A formula is built once, from quantities. The same tree then gives its symbols, its shapes (`shapes_of`) and
the formula with the numbers put in (`numbers_of`).
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

MAX_SHOWN = 10  # rows, terms or units: ten classes still show whole
HEAD = 3  # how many come before the gap when there are more


def shown(count: int, most: int = MAX_SHOWN) -> list[int | None]:
    """Which of `count` items to show, with None for the gap."""
    return list(range(count)) if count <= most else [*range(max(1, min(HEAD, most - 2))), None, count - 1]


class Place(NamedTuple):
    """A part of the network. Rows and columns count from 0, and None means all of them."""

    part: Literal["unit", "bias unit", "weight", "bias"]
    layer: int
    row: int | None = None
    column: int | None = None


type Operand = Expr | float


class Expr:
    """`*` is element-wise and `@` is the matrix product, as in NumPy."""

    def __add__(self, other: Operand) -> Expr:
        return op("+", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return op("-", self, other)

    def __mul__(self, other: Operand) -> Expr:
        return op("*", self, other)

    def __matmul__(self, other: Operand) -> Expr:
        return op("@", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return op("/", self, other)

    def __pow__(self, other: Operand) -> Expr:
        return op("**", self, other)

    def __neg__(self) -> Expr:
        return op("negative", self)


@dataclass(frozen=True)
class Symbol(Expr):
    name: str  # Latin letters, or the name of a Greek one
    upper: str = ""
    lower: str = ""
    transposed: bool = False


@dataclass(frozen=True)
class Constant(Expr):
    """A number that is part of a formula or a setting, and so is never rounded."""

    value: float


@dataclass(frozen=True, eq=False)
class Value(Expr):
    """A number or a matrix from the pass."""

    value: Any
    places: tuple[Place, ...] = ()


@dataclass(frozen=True, eq=False)
class Quantity(Expr):
    """A symbol and the number or matrix that it stands for."""

    symbol: Expr
    value: Any
    places: tuple[Place, ...] = ()
    exact: bool = False  # a setting, such as the learning rate


@dataclass(frozen=True)
class Shape(Expr):
    sizes: tuple[int | str, ...]


@dataclass(frozen=True)
class Blank(Expr):
    """Room for an answer of this shape."""

    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Gap(Expr):
    """The terms of a sum that are left out."""


@dataclass(frozen=True)
class Op(Expr):
    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Call(Expr):
    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Sum(Expr):
    """`term` summed over `index`. With numbers put in it is spelt out as `terms`, if it has them."""

    index: str
    term: Expr
    terms: tuple[Expr, ...] = ()
    implied: bool = False  # index notation writes no sign for it


def op(name: str, *operands: Operand) -> Op:
    return Op(name, tuple(x if isinstance(x, Expr) else Constant(x) for x in operands))


def call(name: str, *operands: Expr) -> Call:
    return Call(name, operands)


def partial(of: Expr, by: Expr) -> Expr:
    return op("partial", of) / op("partial", by)


def transposed(matrix: Expr) -> Expr:
    assert isinstance(matrix, Quantity) and isinstance(matrix.symbol, Symbol)
    return replace(matrix, symbol=replace(matrix.symbol, transposed=True), value=matrix.value.T)


def nodes(expression: Expr) -> Iterator[Expr]:
    """The expression and everything in it."""
    yield expression
    match expression:
        case Op(_, inner) | Call(_, inner):
            pass
        case Sum(_, term, terms):
            inner = (term, *terms)
        case _:
            return
    for part in inner:
        yield from nodes(part)


def is_matrix(expression: Expr) -> bool:
    return any(
        isinstance(node, Shape) or (isinstance(node, Quantity | Value) and np.ndim(node.value) == 2)
        for node in nodes(expression)
    )


def numbers_of(expression: Expr) -> Expr:
    """The formula with the numbers put in."""
    match expression:
        case Quantity(_, value, places, exact):
            return Constant(value) if exact else Value(value, places)
        case Sum(terms=terms) if terms:
            return reduce(Expr.__add__, map(numbers_of, terms))
    return _rebuilt(expression, numbers_of)


def shapes_of(expression: Expr) -> Expr:
    """The formula with each matrix's shape in its place."""
    if isinstance(expression, Quantity) and is_matrix(expression):
        return Shape(expression.value.shape)
    return _rebuilt(expression, shapes_of)


def _rebuilt(expression: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expression, Op | Call):
        return replace(expression, operands=tuple(map(change, expression.operands)))
    return replace(expression, term=change(expression.term)) if isinstance(expression, Sum) else expression


_SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"},
    **{ast.Gt: ">", ast.Lt: "<", ast.GtE: ">=", ast.LtE: "<=", ast.Eq: "=", ast.NotEq: "!="},
}


def parse(formula: str, names: Mapping[str, Expr], total: Callable[[str], Expr] | None = None) -> Expr:
    """The printed formula of an activation or a loss. `total` reads the term inside a `sum(...)`."""

    def read(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(int(number) | float(number)):
                return Constant(number)
            case ast.Name(name):
                return names.get(name, Symbol(name))
            case ast.UnaryOp(ast.USub(), operand):
                return -read(operand)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
                return op(_SIGNS[type(sign)], read(left), read(right))
            case ast.IfExp(condition, value, otherwise):
                rest = read(otherwise)
                cases = rest.operands if isinstance(rest, Op) and rest.name == "cases" else (rest,)
                return op("cases", read(value), read(condition), *cases)
            case ast.Call(ast.Name("sum"), [term]) if total:
                return total(ast.unparse(term))
            case ast.Call(ast.Name(name), operands):
                return call(name, *map(read, operands))
        raise ValueError(f"{ast.unparse(node)!r} in {formula!r} is not arithmetic, a call or a choice")

    return read(ast.parse(formula, mode="eval").body)
