"""Deciding the kind of a column from all of its cells."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from backpass.tables.columns import Categories, Column, Kind, Values
from backpass.tables.converting import Converter
from backpass.tables.kinds import calendar as dates
from backpass.tables.kinds.identifiers import kind_of_words, why_numbers_identify
from backpass.tables.kinds.missing import without_markers
from backpass.tables.kinds.numerals import Numerals, is_familiar, read_numerals
from backpass.tables.levels import clashes, spelling_matters
from backpass.tables.sources import counts, shown, spellings

PROBE = 200  # spellings enough to tell what a column is not
FEW = 12  # a scale such as 1, 2, 3, 4+ has at most this many steps
NEARLY_ALL = 0.9
_CODE = re.compile(r"[A-Za-z][-\w./]*\d[-\w./]*|\d+-?[A-Za-z]+\d*")
_KIND_HELD: dict[str, Kind] = {"f": "number", "M": "date", "m": "time"}
# Beside these, NA is North America or Namibia.
_PLACES = frozenset(("EU", "EMEA", "APAC", "LATAM", "ZA"))

Guess = tuple[Column, Values]


def guess(converter: Converter, feature: bool, notes: list[str]) -> Guess:
    """The column and its values. `converter` holds a column of numbers with what the user has said.

    With `feature`, the column is never an identifier or text.
    """
    cells = converter.source.cells(converter.position)
    if isinstance(cells, Categories):
        found = _measurements(converter, cells, notes)
        column, values = found or guess_words(converter, feature, notes)
    else:
        converter = _as(converter, _KIND_HELD[cells.dtype.kind])
        column, values = converter.column, converter.typed(cells)
        if column.kind == "number" and np.count_nonzero(values[:PROBE] % 1 > 0):
            column = replace(column, decimal=converter.source.decimal or ".")
    if feature or isinstance(values, Categories):
        return column, values
    if np.isnan(values[:1]).all() and np.isnan(values).all():
        return _empty(column, len(values))
    if column.kind == "number" and (
        reason := why_numbers_identify(column.name, values, converter.source.row_numbers)
    ):
        return replace(column, kind="id", reason=reason), values
    return column, values


def guess_numbers(converter: Converter) -> Guess:
    """The column as numbers, whatever it looks like."""
    cells = converter.source.cells(converter.position)
    if isinstance(cells, Categories) and (cells := without_markers(cells, converter.column)).levels:
        values, findings = converter.numbers(cells, read_numerals(cells.levels))
        return replace(converter.column, **findings), values
    return converter.column, converter.convert()


def guess_words(converter: Converter, feature: bool, notes: list[str]) -> Guess:
    """The column as a category or, unless it must be a `feature`, as an identifier or text."""
    column = replace(converter.column, kind="category")
    written = converter.source.text(converter.position)
    if len(written.levels) < 300 and "NA" in written.levels and not _PLACES.isdisjoint(written.levels):
        column = replace(column, not_missing=(*column.not_missing, "NA"))
    cells = without_markers(written, column)
    if not feature:
        if not cells.levels:
            return _empty(column, len(cells))
        kind, reason = kind_of_words(column.name, cells)
        column = replace(column, kind=kind, reason=reason, cased=column.cased or kind != "category")
    if not column.cased and (groups := clashes(cells.levels)):
        column = replace(column, cased=spelling_matters(groups))
        example = " and ".join(map(shown, sorted(groups[0])[:2]))
        outcome = "different categories" if column.cased else "one category"
        outcome += " (--keep-case keeps them apart)" * (converter.source.is_file and not column.cased)
        notes.append(f"column {shown(column.name)}: {example} are read as {outcome}")
    return column, replace(converter, column=column).categories(cells)


def _as(converter: Converter, kind: Kind) -> Converter:
    if kind == converter.column.kind:
        return converter
    return replace(converter, column=replace(converter.column, kind=kind))


def _empty(column: Column, rows: int) -> Guess:
    return replace(column, kind="text", reason="it has no values"), Categories(
        np.full(rows, -1, np.int32), []
    )


def _measurements(converter: Converter, cells: Categories, notes: list[str]) -> Guess | None:
    """The column as numbers, dates or times, if that is what most of it holds."""
    probe = without_markers(
        spellings(cells.levels[:: len(cells.levels) // PROBE + 1]), converter.column
    ).levels
    # A look at a few spellings saves parsing every one in a column of words.
    fewest = 0.3 * len(probe) if len(cells.levels) > PROBE else 0
    may_be_numbers = bool(probe) and _is_read(read_numerals(probe).under.values()).sum() > fewest
    may_be_dates = sum(map(dates.is_date_or_time, probe)) > fewest
    if not may_be_numbers and not may_be_dates:
        return None
    cells = without_markers(cells, converter.column)
    rows = counts(cells)
    if may_be_numbers:
        numerals = read_numerals(cells.levels)
        readable = _is_read(numerals.under.values())
        if _are_numbers(cells, rows, numerals, readable):
            values, findings = converter.numbers(cells, numerals)
            return replace(converter.column, **findings), values
        if not readable.all() and 2 * rows[readable].sum() > rows.sum():
            word = shown(cells.levels[int(readable.argmin())])
            notes.append(
                f"column {shown(converter.column.name)} is read as labels: it has {word} among numbers"
            )
    if not may_be_dates:
        return None
    days = dates.read_dates(cells.levels)
    is_date = _is_read(days.values())
    if not is_date.all():
        times = dates.read_times(cells.levels)
        is_time = ~np.isnan(times)
        if rows[is_time].sum() > rows[is_date].sum() and _mostly(rows, is_time):
            converter = _as(converter, "time")
            return converter.column, converter.times(cells, times)
        # 2011-12 is a season where 2012-13 stands beside it.
        if not _mostly(rows, is_date) or all(re.fullmatch(r"\d{4}-\d\d", level) for level in cells.levels):
            return None
    converter = _as(converter, "date")
    values, findings = converter.dates(cells, days)
    return replace(converter.column, **findings), values


def _is_read(readings: Iterable[np.ndarray]) -> np.ndarray:
    """Which spellings have a value under any of the readings."""
    return ~np.isnan(np.fmin.reduce(list(readings)))


def _mostly(rows: np.ndarray, readable: np.ndarray) -> bool:
    """Whether the cells that cannot be read are strays, not a sign of another kind."""
    share = rows[readable].sum() / rows.sum()
    strays = np.count_nonzero(~readable)
    return bool(share >= NEARLY_ALL or (strays <= 3 and (share > 0.5 or readable.sum() > 2 * FEW)))


def _are_numbers(cells: Categories, rows: np.ndarray, numerals: Numerals, readable: np.ndarray) -> bool:
    if numerals.units:
        has_unit = np.array(numerals.units) != ""
        if 2 * rows[has_unit].sum() > rows.sum():
            units = {unit.lower() for unit in numerals.units if unit}
            # 36 months and 60 months are labels, and so are 12 Oak and 7 Elm.
            if not all(map(is_familiar, units)) and (len(units) > 1 or len(rows) <= FEW):
                return False
            if len(units) > 1 and len(rows) <= FEW:
                return False
        else:
            readable = readable & ~has_unit
    if readable.all():
        return True
    words = list(compress(cells.levels, ~readable))
    is_scale = readable.sum() <= FEW and rows[~readable].sum() >= max(3, 2 * len(words))
    are_codes = len(words) > FEW and sum(bool(_CODE.fullmatch(word)) for word in words) > 0.8 * len(words)
    return _mostly(rows, readable) and not is_scale and not are_codes
