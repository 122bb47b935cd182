"""A uniform sample of rows in one pass: each row draws a random key, and the smallest keys are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from backpass.tables.chunks import Chunk, Form
from backpass.tables.joining import joined
from backpass.tables.sources import Source

SAMPLE_ROWS = 200_000
SAMPLE_CELLS = 6_000_000
MIN_SAMPLE_ROWS = 5_000


class _Picked(NamedTuple):
    """The rows that are kept of one chunk."""

    chunk: tuple[int, int]  # its part's number, and its own
    form: Form
    rows: Any
    lines: np.ndarray
    offsets: np.ndarray  # within the chunk
    keys: np.ndarray

    def below(self, limit: float) -> "_Picked":
        kept = np.flatnonzero(self.keys <= limit)
        return _Picked(self.chunk, self.form, self.rows[kept], *(array[kept] for array in self[3:]))


@dataclass
class Reservoir:
    """One share's candidates. Those of all shares together hold the sample of the whole."""

    seed: int
    size: int = field(default_factory=lambda: SAMPLE_ROWS)
    heights: dict[tuple[int, int], int] = field(default_factory=dict)  # of every chunk seen
    picked: list[_Picked] = field(default_factory=list)
    limit: float = 1.0
    keeps_all: bool = False

    def add(self, part: int, chunk: Chunk, rows: Any, lines: np.ndarray) -> None:
        self.size = min(self.size, max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // chunk.row_cells))
        self.heights[part, chunk.number] = height = len(lines)
        keys = np.random.default_rng([self.seed, part, chunk.number]).random(height)
        new = _Picked((part, chunk.number), chunk.form, rows, lines, np.arange(height), keys)
        self.picked.append(new.below(self.limit))
        if not self.keeps_all and sum(len(picked.keys) for picked in self.picked) > 1.2 * self.size:
            self.thin()

    def thin(self) -> None:
        keys = np.concatenate([np.empty(0), *(picked.keys for picked in self.picked)])
        if not self.keeps_all and len(keys) > self.size:
            self.limit = float(np.partition(keys, self.size - 1)[self.size - 1])
            for place, picked in enumerate(self.picked):  # one by one, so that two copies are never held
                self.picked[place] = picked.below(self.limit)
        self.picked = [picked for picked in self.picked if len(picked.keys)]


def pooled(
    reservoirs: Sequence[Reservoir], own: Reservoir, labels: Sequence[str]
) -> tuple[Source, np.ndarray]:
    """The sample in the input's order, and each row's number in the share of `own`, or -1."""
    pool = Reservoir(own.seed, min(reservoir.size for reservoir in reservoirs), keeps_all=own.keeps_all)
    pool.picked = sorted((picked for one in reservoirs for picked in one.picked), key=lambda p: p.chunk)
    pool.thin()
    starts = _starts({chunk: rows for one in reservoirs for chunk, rows in one.heights.items()})
    own_starts = _starts(own.heights)
    row_numbers = np.concatenate([starts[picked.chunk] + picked.offsets for picked in pool.picked])
    places = np.concatenate(
        [
            own_starts[picked.chunk] + picked.offsets
            if picked.chunk in own_starts
            else 0 * picked.offsets - 1
            for picked in pool.picked
        ]
    )
    lines = np.concatenate([picked.lines for picked in pool.picked])
    parts = np.concatenate([np.full(len(picked.keys), picked.chunk[0]) for picked in pool.picked])
    units = {picked.chunk[0]: picked.form.unit for picked in pool.picked}

    def where(row: int) -> str:
        return f"{units[parts[row]]} {lines[row]}" + f" of {labels[parts[row]]}" * (len(labels) > 1)

    runs = [list(run) for _, run in groupby(pool.picked, lambda picked: picked.form)]
    source = joined(
        [labels[run[0].chunk[0]] for run in runs],
        [run[0].form.source([picked.rows for picked in run]) for run in runs],
    )
    return replace(source, where=where, row_numbers=row_numbers), places


def _starts(heights: dict[tuple[int, int], int]) -> dict[tuple[int, int], int]:
    order = sorted(heights)
    return dict(zip(order, np.cumsum([0, *map(heights.__getitem__, order)]).tolist(), strict=False))
