"""Where the page draws each unit and weight, and which of them a step lights up."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from backpass.explain.expression import Place, Value, shown
from backpass.explain.render.numerals import numerals
from backpass.explain.steps import Equation, Step
from backpass.maths.architecture import Architecture

RADIUS = 17
ROW = 58
TOP, BOTTOM, SIDE = 56, 34, 46  # room for the layers' names above, their sizes below, and numbers beside
WIDTH = 400  # of a network with few layers; more layers keep NARROWEST between them
NARROWEST = 66
MAX_DECIMALS = 4  # that fit under a unit


class Unit(NamedTuple):
    place: Place
    x: float
    y: float


class Edge(NamedTuple):
    place: Place
    start: Unit
    end: Unit


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    columns: list[float]
    units: list[Unit]
    gaps: list[tuple[float, float]]
    edges: list[Edge]

    @classmethod
    def of(cls, architecture: Architecture, also: Collection[Place] = ()) -> Drawing:
        """Wide layers are elided as their matrices are, but keep the units that `also` singles out."""
        sizes, L = architecture.sizes, len(architecture.activations)
        slots = [_slots(size, {p.row for p in also if p[:2] == ("unit", l)}) for l, size in enumerate(sizes)]
        tallest = max(len(column) + (l < L) for l, column in enumerate(slots))
        spacing = max((WIDTH - 2 * SIDE) / L, NARROWEST)
        columns = [SIDE + l * spacing for l in range(L + 1)]
        layers: list[list[Unit]] = []
        gaps = []
        for l, (x, column) in enumerate(zip(columns, slots, strict=True)):
            places = [Place("bias unit", l)] * (l < L) + [
                None if s is None else Place("unit", l, s) for s in column
            ]
            heights = [TOP + ROW * (n + (tallest - len(places) + 1) / 2) for n in range(len(places))]
            layers.append([Unit(place, x, y) for place, y in zip(places, heights, strict=True) if place])
            gaps += [(x, y) for place, y in zip(places, heights, strict=True) if not place]
        edges = [
            Edge(Place("weight" if a.place.part == "unit" else "bias", l, b.place.row, a.place.row), a, b)
            for l in range(1, L + 1)
            for a, b in product(layers[l - 1], layers[l])
            if b.place.part == "unit"
        ]
        units = [unit for layer in layers for unit in layer]
        return cls(columns[-1] + SIDE, TOP + ROW * tallest + BOTTOM, columns, units, gaps, edges)

    def lit(self, places: Collection[Place]) -> list[int]:
        """The positions, among the edges and then the units, of those in any of these places."""
        drawn = [edge.place for edge in self.edges] + [unit.place for unit in self.units]
        return [
            n
            for n, (part, l, row, column) in enumerate(drawn)
            if any((part, l, i, j) in places for i in (row, None) for j in (column, None))
        ]

    def numbers(self, step: Step, digits: int) -> dict[int, str]:
        """What the step finds for each unit, by position, where that is one number."""
        found = dict(_by_unit(step))
        return {
            n: numerals([found[unit.place]], min(digits, MAX_DECIMALS))[0]
            for n, unit in enumerate(self.units, len(self.edges))
            if unit.place in found
        }


def _slots(size: int, also: set[int | None]) -> list[int | None]:
    kept = sorted({s for s in (*shown(size), *also) if s is not None})
    return [slot for s in kept for slot in ([s] if s == 0 or s - 1 in kept else [None, s])]


def _by_unit(step: Step) -> Iterator[tuple[Place, float]]:
    for block in step.blocks:
        if isinstance(block, Equation) and block.formulas and isinstance(result := block.result, Value):
            for place in (place for place in result.places if place.part == "unit"):
                if place.row is not None:
                    yield place, result.value
                elif np.shape(result.value)[1:] == (1,):
                    column = result.value[Place("bias unit", place.layer) in result.places :, 0]
                    yield from ((place._replace(row=s), x) for s, x in enumerate(column))
