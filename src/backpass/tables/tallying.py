"""Counting a target's values over a whole input, before its kind is known."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from backpass.tables.columns import Categories, Column, Values, level_key
from backpass.tables.converting import Converter
from backpass.tables.kinds.missing import without_markers
from backpass.tables.options import ReadOptions
from backpass.tables.sources import Source, spellings

MAX_VALUES = 10_000
MAX_SPELLINGS = 50_000  # several can be one value


@dataclass
class Tally:
    rows: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)  # where each spelling is, should it be a stray
    overflowed: bool = False

    def add(self, cells: Categories, where: Callable[[int], str]) -> None:
        self.overflowed = max(len(cells.levels), len(self.rows)) > MAX_SPELLINGS
        if self.overflowed:
            self.rows, self.first = Counter(), {}
            return
        codes, firsts, counts = np.unique(cells.codes, return_index=True, return_counts=True)
        for code, row, count in zip(codes.tolist(), firsts.tolist(), counts.tolist(), strict=True):
            if code >= 0:
                self.rows[level := cells.levels[code]] += count
                if level not in self.first:
                    self.first[level] = where(row)


def typed_counts(
    tallies: Sequence[Tally], column: Column, sampled: Values, like: Source, options: ReadOptions
) -> dict[Any, int] | None:
    """The rows for each value of `column`, or None for too many values. `like` is a chunk or a sample."""
    if any(tally.overflowed for tally in tallies):
        return None
    rows = sum((tally.rows for tally in tallies), Counter[str]())
    first = {level: where for tally in reversed(tallies) for level, where in tally.first.items()}
    written = spellings([level for level, _ in rows.most_common()])
    keys: list[Any]
    if isinstance(sampled, Categories):
        cells = without_markers(written, column)
        spelling = {level_key(level, column.cased): level for level in sampled.levels}
        labels = [
            spelling.setdefault(level_key(level, column.cased), level_key(level, cased=True))
            for level in cells.levels
        ]
        keys = [labels[code] if code >= 0 else None for code in cells.codes]
    else:
        source = replace(
            like,
            names=[column.name],
            cells=lambda _: written,
            text=lambda _: written,
            where=lambda row: first[written.levels[row]],
            finite=False,
        )
        values = np.asarray(Converter(source, 0, column, options, stored=True).convert(), sampled.dtype)
        keys = [None if value != value else value for value in values.tolist()]
    counts: Counter[Any] = Counter()
    for key, level in zip(keys, written.levels, strict=True):
        if key is not None:
            counts[key] += rows[level]
    return dict(sorted(counts.items())) if len(counts) <= MAX_VALUES else None
