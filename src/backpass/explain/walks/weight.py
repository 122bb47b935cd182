"""One weight's gradient, followed back from the cost with one sum per layer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from backpass.errors import InputError, require
from backpass.explain import formulas
from backpass.explain.expression import Place, shown
from backpass.explain.steps import Block, Section, Step, computed, say, step
from backpass.explain.walks.derivations import through_sum
from backpass.explain.walks.layer import LayerWalk

_NAME = re.compile(r"d?(W|b|Theta)(\d{1,9})\[(\d{1,9})(?:,(\d{1,9}))?\]", re.IGNORECASE)


@dataclass(frozen=True)
class Weight:
    """An entry of W or b. The row and the column count from 0, and a bias has no column."""

    layer: int
    row: int
    column: int | None

    @classmethod
    def named(cls, name: str, sizes: tuple[int, ...]) -> Weight:
        """From W1[2,3], b1[2] or Theta1[2,0], which count from 1. Column 0 of Theta is the bias."""
        match = _NAME.fullmatch("".join(str(name).split()))
        if not match or (match[1].lower() == "b") != (match[4] is None):
            raise InputError(f"{name!r} does not name a weight: write it like W1[2,3], b1[2] or Theta1[2,0]")
        l, row, column = int(match[2]), int(match[3]), int(match[4] or 0)
        require(1 <= l < len(sizes), f"there is no {name}: the layers of weights are 1 to {len(sizes) - 1}")
        first = int(match[1].lower() == "w")
        columns = f" and columns {first} to {sizes[l - 1]}" if match[4] else ""
        require(
            1 <= row <= sizes[l] and first <= column <= sizes[l - 1],
            f"there is no {name}: {match[1]}{l} has rows 1 to {sizes[l]}{columns}",
        )
        return cls(l, row - 1, column - 1 if column else None)

    @property
    def kind(self) -> str:
        return "b" if self.column is None else "W"

    @property
    def units(self) -> tuple[Place, Place]:
        """The two that it joins."""
        source = Place("bias unit" if self.column is None else "unit", self.layer - 1, self.column)
        return source, Place("unit", self.layer, self.row)


def follow(walk: LayerWalk, weight: Weight) -> Iterator[Section]:
    """The forward pass, and then only as much of the backward pass as this weight needs."""
    yield from walk.as_far_as_the_cost()
    q, kind, at = walk.q, weight.kind, (weight.row, weight.column)
    errors = (_errors(walk, weight, l) for l in range(q.L, weight.layer - 1, -1))
    gradient = computed(q(f"d{kind}", weight.layer, *at), formulas.OF[f"d{kind}"](q, weight.layer, *at))
    others = say("The other examples' errors are found in the same way.") if q.m > 1 else None
    steps = (_route(walk, weight), *errors, step("gradient", "The gradient", others, gradient))
    yield Section("One weight's gradient", steps, "backward")
    if walk.next:
        update = walk.descended(kind, weight.layer, walk.next, *at)
        yield Section("Update", (step("update", "Update the weight", update),))


def _route(walk: LayerWalk, weight: Weight) -> Step:
    q, l = walk.q, weight.layer
    route = step(
        "route",
        "The route from the cost",
        say(
            q(weight.kind, l, weight.row, weight.column),
            f" reaches the loss through unit {weight.row + 1} of {q.layer(l)}",
            ", and then through every unit of each later layer" * (l < q.L),
            ". Its gradient needs that unit's error.",
        ),
        through_sum(q, weight.kind, l, weight.row, weight.column),
    )
    onward = [Place("weight", j, None, weight.row if j == l + 1 else None) for j in range(l + 1, q.L + 1)]
    units = [Place("unit", j) for j in range(l + 1, q.L + 1)]
    own = Place("bias" if weight.column is None else "weight", l, weight.row, weight.column)
    return replace(route, uses=route.uses.union(onward, units), finds=frozenset([own]))


def _errors(walk: LayerWalk, weight: Weight, l: int) -> Step:
    q = walk.q
    units = [weight.row] if l == weight.layer else shown(q.size(l))
    blocks: list[Block | None] = [walk.about_error()] if l == q.L else []
    for s in units:
        if s is None:
            blocks.append(say(f"The other units are alike, down to unit {q.size(l)}."))
        elif formulas.has_dA(q, l):
            slope = formulas.slope_in_a(q.g(l), q("A", l, s, 0)) or q("slope", l, s, 0)
            blocks.append(computed(q("dZ", l, s, 0), formulas.dA(q, l, s, 0) * slope))
        else:
            blocks.append(computed(q("dZ", l, s, 0), formulas.dZ(q, l, s, 0)))
    if formulas.has_dA(q, l):
        blocks += [formulas.definition(q, "dA", l), formulas.definition(q, "slope", l, name="g")]
    blocks.append(walk.why(l, "dA", "dZ") if l < q.L else walk.why(l, "dZ"))
    return step(f"dZ{l}", f"Error of {q.layer(l)}{', for example 1' * (q.m > 1)}", *blocks)
