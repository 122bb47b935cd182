"""One column of a chunk, with each way of parsing it done at most once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from backpass.tables.chunk import Chunk, Misfit, Way
from backpass.tables.columns import Categories, Values
from backpass.tables.kinds.missing import AMONG_NUMBERS, Markers, spellings, without_markers
from backpass.tables.libraries import FEW_ROWS, is_polars_text, native, spelt, zone_of

PROBED_ROWS = 1000
MIN_PROOFS = 3  # spellings that fit only another form, where that form would change what others mean


class Cells:
    """Text is parsed once for each spelling, not once for each row."""

    def __init__(self, chunk: Chunk, position: int, markers: Markers) -> None:
        self.source, self.position, self.markers = chunk.source, position, markers
        self.column, self.neighbours = chunk.columns[position], chunk.columns
        self._parsed: dict[Any, Any] = {}
        # polars' own text, which it can parse much faster than its spellings can be listed
        self.in_bulk = len(self.column) > FEW_ROWS and is_polars_text(self.column)
        self._native: Values | None = None if self.in_bulk else native(self.column)
        self.typed = self._native if isinstance(self._native, np.ndarray) else None

    @classmethod
    def of(cls, chunk: Chunk, position: int, markers: Markers) -> Cells:
        if (position, markers) not in chunk.parsed:
            chunk.parsed[position, markers] = cls(chunk, position, markers)
        return chunk.parsed[position, markers]

    def once[T](self, parse: Callable[..., T], *settings: Any) -> T:
        """`parse(self, *settings)`."""
        if (parse, settings) not in self._parsed:
            self._parsed[parse, settings] = parse(self, *settings)
        return self._parsed[parse, settings]

    @property
    def name(self) -> str:
        return self.source.names[self.position].strip()

    @property
    def zone(self) -> str:
        return dict(self.source.offsets).get(self.position) or zone_of(self.column)

    @property
    def text(self) -> Categories:
        """As written."""
        return self.once(_text)

    @property
    def measures(self) -> Categories:
        """The text that could be a number, a date or a time."""
        return self.once(_measures)

    @property
    def probe(self) -> Categories:
        """As `measures`, for rows from all through the column: enough to tell what it is not."""
        return self.once(_probe) if len(self.column) > PROBED_ROWS else self.measures

    def all_read(self, parsed: Any) -> bool:
        """Whether polars made a value of each cell that is not a marker for a missing one."""
        if parsed.null_count() == self.column.null_count():
            return True
        unread = self.column.filter(parsed.is_null()).drop_nulls().unique().str.strip_chars()
        return unread.is_in(list(spellings(self.markers, AMONG_NUMBERS))).all()


def _text(cells: Cells) -> Categories:
    return spelt(native(cells.column) if cells._native is None else cells._native)


def _measures(cells: Cells) -> Categories:
    return without_markers(cells.text, cells.markers, AMONG_NUMBERS)


def _probe(cells: Cells) -> Categories:
    rows = np.linspace(0, len(cells.column) - 1, PROBED_ROWS).astype(int)
    text = Categories.of(cells.column[rows].to_list()) if cells.in_bulk else cells.text[rows]
    probe = without_markers(text, cells.markers, AMONG_NUMBERS)
    return probe if probe.levels else cells.measures


def refuse_unread(text: Categories, values: np.ndarray, kind: str, *ways: Way) -> None:
    """`values` has a NaN for each spelling that is not of the kind."""
    if (unread := np.isnan(values)).any():
        row, spelling = text.first(unread)
        more = int(text.counts()[unread].sum()) - 1
        cause = f"is not a {kind}" + f" (nor are {more:,} more)" * (more > 0)
        raise Misfit(row, spelling, cause, ("missing", spelling), *ways)


def is_another_form(proofs: int | np.integer, turned: int | np.integer, spellings: int) -> bool:
    """Whether a column whose spellings all fit another form is plainly in that form, and not mistyped.

    `proofs` of them do not fit the stored form, and `turned` fit it with another meaning.
    """
    if turned:
        return bool(proofs >= MIN_PROOFS and 2 * proofs >= turned)
    return bool(proofs >= min(2, spellings))


FEW = 12  # a scale such as 1, 2, 3, 4+ has at most this many steps
NEARLY_ALL = 0.9


def is_mostly(rows: np.ndarray, readable: np.ndarray) -> bool:
    """Whether the spellings that cannot be read are strays, not a sign of another kind."""
    share = rows[readable].sum() / rows.sum()
    strays = np.count_nonzero(~readable)
    return bool(share >= NEARLY_ALL or (strays <= 3 and (share > 0.5 or readable.sum() > 2 * FEW)))
