"""A uniform sample of rows in one pass: each row draws a random key, and the smallest keys are kept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from backpass.tables.chunk import Chunk, merged
from backpass.tables.matching import aligned
from backpass.tables.options import Name

SAMPLE_ROWS = 200_000
SAMPLE_CELLS = 6_000_000
MIN_SAMPLE_ROWS = 5_000

Key = tuple[int, int]  # of a chunk: its part's number, and its own


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of an input in its order: all of them, or else some that are drawn evenly."""

    chunks: list[Chunk]
    rows: int  # in the whole input
    numbers: np.ndarray | None = None  # of each drawn row in the whole input, from 0
    places: np.ndarray | None = None  # of each drawn row in this share, or -1 if it is in another
    _joined: list[Chunk] = field(default_factory=list)

    def joined(self, dropped: Sequence[Name]) -> Chunk:
        """The rows as one chunk, to guess from."""
        if not self._joined:
            self._joined.append(aligned(self.chunks, dropped))
        return self._joined[0]


def runs(chunks: Iterable[Chunk]) -> list[Chunk]:
    """The same rows, with neighbours merged where they are read alike."""

    def likeness(chunk: Chunk) -> tuple[object, ...]:
        return chunk.source, *(str(getattr(column, "dtype", "String")) for column in chunk.columns)

    listed = list(chunks)
    return listed if len(listed) < 2 else [merged(list(run)) for _, run in groupby(listed, likeness)]


class _Picked(NamedTuple):
    """The rows that are kept of one chunk."""

    key: Key
    chunk: Chunk
    offsets: np.ndarray  # within the whole chunk
    draws: np.ndarray

    def below(self, limit: float) -> _Picked:
        kept = np.flatnonzero(self.draws <= limit)
        return _Picked(self.key, self.chunk.take(kept), self.offsets[kept], self.draws[kept])


@dataclass
class Reservoir:
    """One share's candidates. Those of all shares together hold the sample of the whole."""

    seed: int
    size: int = field(default_factory=lambda: SAMPLE_ROWS)
    heights: dict[Key, int] = field(default_factory=dict)  # of every chunk seen
    picked: list[_Picked] = field(default_factory=list)
    limit: float = 1.0

    def add(self, key: Key, chunk: Chunk) -> None:
        row_cells = max(len(chunk.columns), chunk.row_cells)
        self.size = min(self.size, max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // row_cells))
        self.heights[key] = chunk.rows
        draws = np.random.default_rng([self.seed, *key]).random(chunk.rows)
        self.picked.append(_Picked(key, chunk, np.arange(chunk.rows), draws).below(self.limit))
        if sum(len(picked.draws) for picked in self.picked) > 1.2 * self.size:
            self.thin()

    def thin(self) -> None:
        draws = np.concatenate([np.empty(0), *(picked.draws for picked in self.picked)])
        if len(draws) > self.size:
            self.limit = float(np.partition(draws, self.size - 1)[self.size - 1])
            for place, picked in enumerate(self.picked):  # one by one, so that two copies are never held
                self.picked[place] = picked.below(self.limit)
        self.picked = [picked for picked in self.picked if len(picked.draws)]


def pooled(reservoirs: Sequence[Reservoir], own: Reservoir) -> Sample:
    """The sample of all shares, with the places of its rows in that of `own`."""
    pool = Reservoir(own.seed, min(reservoir.size for reservoir in reservoirs))
    pool.picked = sorted((picked for one in reservoirs for picked in one.picked), key=lambda p: p.key)
    pool.thin()
    heights = {key: rows for one in reservoirs for key, rows in one.heights.items()}
    numbers, places = (_places(pool.picked, among) for among in (heights, own.heights))
    return Sample(runs(picked.chunk for picked in pool.picked), sum(heights.values()), numbers, places)


def _places(picked: Sequence[_Picked], heights: dict[Key, int]) -> np.ndarray:
    order = sorted(heights)
    starts = dict(zip(order, np.cumsum([0, *map(heights.__getitem__, order)]).tolist(), strict=False))
    places = (starts[p.key] + p.offsets if p.key in starts else 0 * p.offsets - 1 for p in picked)
    return np.concatenate([np.empty(0, int), *places])
