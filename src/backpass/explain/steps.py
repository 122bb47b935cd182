"""What an explanation is made of, in any notation and for any format: sections of steps of blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Literal

import numpy as np

from backpass.explain.expression import (
    Blank,
    Expr,
    Place,
    Quantity,
    Value,
    is_matrix,
    nodes,
    numbers_of,
    op,
    shapes_of,
)

type Prose = tuple[str | Expr, ...]
type Detail = Literal["full", "blank", "symbolic"]


@dataclass(frozen=True)
class Paragraph:
    prose: Prose
    is_answer: bool = False


@dataclass(frozen=True)
class Equation:
    """left = each formula = the working = the result, with the shapes beside it."""

    left: Expr
    formulas: tuple[Expr, ...] = ()
    working: tuple[Expr, ...] = ()
    result: Expr | None = None
    shapes: Expr | None = None
    relation: str = "="
    lead: str = ""  # a word before it, such as "where"


@dataclass(frozen=True)
class Given:
    """Quantities side by side, each with its shape."""

    quantities: tuple[Quantity, ...]
    with_numbers: bool = True
    is_answer: bool = False

    @property
    def items(self) -> Iterator[Expr]:
        for quantity in self.quantities:
            name = op("over", quantity, shapes_of(quantity)) if is_matrix(quantity) else quantity
            yield op("=", name, numbers_of(quantity)) if self.with_numbers else name


@dataclass(frozen=True)
class Table:
    heads: tuple[str, ...]
    rows: tuple[Prose, ...]

    @property
    def grouped(self) -> Iterator[tuple[Prose, bool]]:
        """Each row, and whether it is the last of those that share its first cell."""
        return ((row, row[:1] != following[:1]) for row, following in pairwise((*self.rows, ())))


@dataclass(frozen=True)
class Derivation:
    """Why a step's formula holds."""

    blocks: tuple[Paragraph | Equation, ...]


type Block = Paragraph | Equation | Given | Table | Derivation


@dataclass(frozen=True)
class Step:
    key: str  # the same for the matching step of another notation
    title: str
    blocks: tuple[Block, ...]
    uses: frozenset[Place]
    finds: frozenset[Place]
    number: int = 0


@dataclass(frozen=True)
class Section:
    title: str
    steps: tuple[Step, ...]
    flow: Literal["", "forward", "backward"] = ""


@dataclass(frozen=True)
class Worksheet:
    title: str
    summary: str
    sections: tuple[Section, ...]


def say(*prose: str | Expr) -> Paragraph:
    return Paragraph(prose)


def computed(left: Expr, *formulas: Expr, relation: str = "=") -> Equation:
    """How a quantity is found: its formulas, the last of them with the numbers put in, and its value."""
    shapes = op("->", shapes_of(formulas[-1]), shapes_of(left)) if is_matrix(left) else None
    return Equation(left, formulas, (numbers_of(formulas[-1]),), numbers_of(left), shapes, relation)


def instance(left: Expr, formula: Expr, relation: str = "=") -> Equation:
    """One entry of a matrix, worked out."""
    return replace(computed(left, formula, relation=relation), formulas=(), lead="e.g.")


def step(key: str, title: str, *blocks: Block | None) -> Step:
    """A step of the blocks that are not None. Its formulas say which parts of the network it touches."""
    equations = [block for block in blocks if isinstance(block, Equation)]
    given = [quantity for block in blocks if isinstance(block, Given) for quantity in block.quantities]
    uses = _places([*given, *(x for e in equations for x in (*e.formulas, *e.working))])
    finds = _places(equation.result for equation in equations)
    uses |= {Place("bias unit", place.layer - 1) for place in uses | finds if place.part == "bias"}
    return Step(key, title, tuple(filter(None, blocks)), uses, finds)


def _places(expressions: Iterable[Expr | None]) -> frozenset[Place]:
    found = (node for expression in expressions if expression for node in nodes(expression))
    return frozenset(place for node in found if isinstance(node, Quantity | Value) for place in node.places)


def finished(sections: Iterable[Section], detail: Detail) -> tuple[Section, ...]:
    """The sections with their steps numbered, and without the numbers that `detail` holds back."""
    numbers = count(1)

    def finish(step: Step) -> Step:
        blocks = step.blocks if detail == "full" else (_held_back(block, detail) for block in step.blocks)
        return replace(step, blocks=tuple(filter(None, blocks)), number=next(numbers))

    return tuple(replace(section, steps=tuple(map(finish, section.steps))) for section in sections)


def _held_back(block: Block, detail: Detail) -> Block | None:
    match block:
        case Paragraph(is_answer=True) | Given(is_answer=True) | Equation(formulas=()):
            return None
        case Equation(result=Value(value)):
            return replace(block, working=(), result=Blank(np.shape(value)) if detail == "blank" else None)
        case Given(quantities) if detail == "symbolic":
            matrices = tuple(q for q in quantities if is_matrix(q))
            return Given(matrices, with_numbers=False) if matrices else None
    return block
