"""Noticing the columns of new rows that are unlike what training had."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from backpass.tables.chunk import Tell, shown
from backpass.tabular.encoding import Encoding, Levels, Scaling
from backpass.wording import cell

MIN_EMPTY_ROWS = 3  # fewer may lack a value by chance, whatever training had
UNLIKELY = 0.01  # the chance, by training's shares, below which a column is named
MAX_NOTES = 5


@dataclass(frozen=True, eq=False)
class Limits:
    """What is usual in each column of the matrix: a known level, or training's range made 3 times as wide."""

    encoding: Encoding
    low: np.ndarray
    high: np.ndarray
    watched: dict[int, Scaling | Levels]  # by the column of the matrix

    @classmethod
    def of(cls, encoding: Encoding) -> "Limits":
        ends = np.full((2, len(encoding.origins)), [[-np.inf], [np.inf]], np.float32)
        watched: dict[int, Scaling | Levels] = {
            i: n for i, n in enumerate(encoding.numbers) if n.part == "value"
        }
        for place, n in enumerate(encoding.numbers):
            if n.range:
                low, high = n.range
                with np.errstate(all="ignore"):
                    ends[:, place] = np.arcsinh(
                        (np.array([2 * low - high, 2 * high - low]) - n.centre) / n.spread
                    )
        codes = [place for place, (_, kind) in enumerate(encoding.origins) if kind == "code"]
        ends[0, codes] = 0
        return cls(encoding, ends[0], ends[1], watched | dict(zip(codes, encoding.categories, strict=True)))


class Drift:
    """Counts over all the chunks of an input."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._rows = limits, 0
        self._unusual: np.ndarray | None = None
        self._empty: Iterable[Scaling | Levels] = (
            limits.watched.values()
        )  # in all the rows that have been looked at
        self._tests: list[Callable[[str], bool]] = []  # of the rows that have not

    def add(self, matrix: np.ndarray, is_empty: Callable[[str], bool]) -> None:
        """`is_empty` says whether a column is missing in all of these rows."""
        if (unusual := (matrix < self._limits.low) | (matrix > self._limits.high)).any():
            self._unusual = unusual.sum(axis=0) + (0 if self._unusual is None else self._unusual)
        self._rows += len(matrix)
        self._tests.append(is_empty)
        if self._rows >= MIN_EMPTY_ROWS:
            self._look()

    def _look(self) -> None:
        self._empty = [one for one in self._empty if all(is_empty(one.column) for is_empty in self._tests)]
        self._tests = []

    def tell(self, tell: Tell) -> None:
        if self._unusual is None and (self._rows < MIN_EMPTY_ROWS or not self._empty):
            return
        self._look()
        rows, empty, notes = self._rows, {one.column: one for one in self._empty}, {}
        for name, one in empty.items():
            if rows >= MIN_EMPTY_ROWS and one.missing**rows < UNLIKELY:
                notes[name] = "is missing in every row"
        for place in () if self._unusual is None else np.flatnonzero(2 * self._unusual > rows).tolist():
            one, count = self._limits.watched[place], int(self._unusual[place])  # type: ignore[index]
            if one.column in empty:
                continue
            if isinstance(one, Scaling):
                notes[one.column] = f"lies far outside {self._range(one)} in {count:,} of {rows:,} row(s)"
            elif 2 * count > rows * (1 + one.others) and one.others**count < UNLIKELY:
                notes[one.column] = f"has no level that the model knows in {count:,} of {rows:,} row(s)"
        for name, note in list(notes.items())[:MAX_NOTES]:
            tell(f"column {shown(name)} is unlike its training: it {note}")
        if len(notes) > MAX_NOTES:
            tell(f"{len(notes) - MAX_NOTES:,} more column(s) are unlike their training")

    def _range(self, scaling: Scaling) -> str:
        [column] = self._limits.encoding.schema.only([scaling.column]).columns
        try:
            return " to ".join(cell(column.kind, end) for end in scaling.range or ())
        except OverflowError:  # a date beyond the year 9999
            return "its range"
