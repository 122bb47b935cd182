"""A column of numbers: its form, and the reading of each cell by that form."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from backpass.errors import InputError
from backpass.tables.chunk import Misfit, shown
from backpass.tables.columns import Categories
from backpass.tables.kinds.calendar import read_times, seconds
from backpass.tables.kinds.cells import MIN_PROOFS, Cells, is_another_form, refuse_unread
from backpass.tables.kinds.labels import TRUTHS, level_key
from backpass.tables.kinds.missing import numeric_markers
from backpass.tables.kinds.numerals import OTHER_MARK, Numerals, read_numerals, shown_mark
from backpass.tables.kinds.units import measure, split_currency
from backpass.tables.options import DecimalMark, ReadOptions

LARGEST_FRACTION = 1.5  # of a column whose shares are written as 0.85, not as 85%
_USUAL_MARK = {";": ",", ",": "."}  # beside each separator
_TRUTHS = {key: value for pair in TRUTHS for key, value in zip(pair, (1.0, 0.0), strict=True)}


class Number(Struct, frozen=True, tag="number", tag_field="kind", forbid_unknown_fields=True):
    """How a column's numbers are written."""

    kind: ClassVar = "number"
    decimal: DecimalMark | None = None  # None where no cell showed one
    grouped: bool = False  # whether the numbers had thousands marks
    units: tuple[str, ...] = ()  # such as kg or %. Of several, none converts to another
    abbreviated: bool = False  # whether 19M and 201k are numbers
    typical: float = 0.0  # size, and
    largest: float = 0.0  # the largest, which tell 85 per cent from 0.85
    fractions: bool = False  # whether a bare 0.85 stands for 85%

    def conversion(self, unit: str, name: str) -> tuple[float, int]:
        """The factor on a number that is written with a unit, or NaN, and which of `units` it then has."""
        if not unit:
            return 100.0 if self.fractions else 1.0, -1
        size, base = measure(unit, self.abbreviated)
        for place, own in enumerate(self.units):
            own_size, own_base = measure(own, self.abbreviated)
            if base == own_base:
                return size / own_size, place
        if not base or (not self.units and split_currency(base) == (base, "")):
            return size, -1
        if not self.units and unit == "%" and 0 < self.largest <= LARGEST_FRACTION:
            return 0.01, -1
        is_named = f"({unit})" in name or (unit == "%" and ("%" in name or "percent" in name.lower()))
        return 1.0 if is_named and not self.units else np.nan, -1

    def read(self, cells: Cells) -> np.ndarray:
        values = bare_numbers(cells, self.decimal or ".")
        if values is None:
            values = self._written(cells)
        elif self.fractions or (cells.typed is not None and cells.typed.dtype.kind == "m" and self.units):
            values = _unmarked(values, cells) * self.conversion("" if self.fractions else "s", cells.name)[0]
        else:
            values = _unmarked(values, cells)
        if np.count_nonzero(infinite := np.isinf(values)):
            text = str(values[row := int(infinite.argmax())])
            raise Misfit(row, text, "is infinite", ("missing", text))
        return values

    def read_units(self, cells: Cells) -> Categories:
        """Which of several units each cell has."""
        if cells.typed is not None or not (found := cells.once(numerals, self.decimal or ".").units):
            return Categories(np.full(len(cells.column), -1, np.int32), list(self.units))
        places = self._conversions(found, cells.name)[1].astype(np.int32)
        return Categories(cells.measures.per_row(places, -1), list(self.units))

    def _conversions(self, found: Sequence[str], name: str) -> np.ndarray:
        units = Categories.of(found)
        return np.array([self.conversion(unit, name) for unit in units.levels])[units.codes].T

    def _written(self, cells: Cells) -> np.ndarray:
        text, mark = cells.measures, self.decimal or "."
        values, units = cells.once(numerals, mark)
        unread = np.flatnonzero(np.isnan(values))
        values = _unmarked(values, cells)
        if units or self.fractions:
            factors = self._conversions(units or [""], cells.name)[0]
            if np.isnan(factors).any():
                others = " or ".join(map(shown, self.units)) or "none"
                raise Misfit(*text.first(np.isnan(factors)), f"has a unit, and the column's is {others}")
            values = values * factors
        if len(unread):
            known = np.zeros(len(values))
            values, known[unread] = values.copy(), [self._word(text.levels[code]) for code in unread]
            other = OTHER_MARK[mark]
            is_marked = not np.isnan(cells.once(numerals, other).values[np.isnan(known)]).all()
            refuse_unread(text, known, "number", *[("decimal", other)] * is_marked)
            values[unread] = known[unread]
        return text.per_row(values, np.nan)

    def _word(self, text: str) -> float:
        """The value of a truth among 0 and 1, of 36:00 among durations, or of a dash that is not missing."""
        if text == "-":
            return 0.0
        if self.units == ("s",):
            return read_times([text])[0]
        key = level_key(text)
        return _TRUTHS.get(key, np.nan) if self.largest <= 1 or text.lower() in ("true", "false") else np.nan

    def adapted(self, cells: Cells, options: ReadOptions) -> Number | None:
        """The form that these cells are plainly in. None where no other rows could make that another."""
        if cells.typed is not None and self.units != ("%",):
            return None
        form = None if cells.typed is not None or options.decimal else self._marked(cells)
        return (form or self)._as_fractions(cells) or form

    def _marked(self, cells: Cells) -> Number | None:
        own = self.decimal or "."
        other, text = OTHER_MARK[own], evidence(cells, own)
        joined = "".join(text.levels)
        if other not in joined and (own not in joined or shown_mark(text.levels) == own):
            return None
        ours, theirs = (read_numerals(text.levels, mark).values for mark in (own, other))
        proofs, turned = np.isnan(ours), np.flatnonzero(ours == ours)[(ours != theirs)[ours == ours]]
        if np.isnan(theirs).any() or not (proofs.any() or len(turned)):
            return None
        # These are written just as the stored numbers were, so the rest of the table has no say in them.
        firm = sum(self.grouped or own in text.levels[code] for code in turned) if self.decimal else 0
        source = cells.source
        is_backed = (source.decimal or _USUAL_MARK.get(source.separator or "")) == other
        is_unopposed = not firm and (is_backed or (proofs.any() and not self.decimal))
        is_plain = is_unopposed or is_another_form(proofs.sum(), firm, len(ours))
        return replace(self, decimal=other) if is_plain else self

    def _as_fractions(self, cells: Cells) -> Number | None:
        """A sheet shows 85% and holds 0.85."""
        mark = self.decimal or "."
        if self.units != ("%",) or (cells.typed is None and "%" in "".join(evidence(cells, mark).levels)):
            return None
        values = self.read(cells)
        sizes = np.unique(np.abs(values[(values != 0) & (values == values)]))
        if not len(sizes) or sizes[-1] > 2 * self.largest / 100:
            return None
        is_small = 10 * np.median(sizes) < self.typical
        if is_small and (cells.source.is_sheet or len(sizes) >= MIN_PROOFS):
            return replace(self, fractions=True)
        if is_small and (sizes % 1).any():
            row = int((values % 1 > 0).argmax())
            raise Misfit(row, f"{values[row]:g}", "could be a fraction or per cent, as it lacks the %")
        return self

    def difference(self, stored: Number) -> str:
        """How this adapted form is read, for a note."""
        if self.fractions:
            return "as fractions, where training had per cent"
        return f"with a decimal {'comma' if self.decimal == ',' else 'point'}" * bool(stored.decimal)


def numerals(cells: Cells, mark: DecimalMark) -> Numerals:
    return read_numerals(cells.measures.levels, mark)


def evidence(cells: Cells, mark: DecimalMark) -> Categories:
    """The spellings by which to judge a column: all, unless polars has found every one a plain number."""
    return cells.probe if cells.in_bulk and cells.once(_cast, mark) is not None else cells.measures


def bare_numbers(cells: Cells, mark: DecimalMark) -> np.ndarray | None:
    """Each row's float, if the column's type or polars can give them all."""
    if (typed := cells.typed) is None:
        return cells.once(_cast, mark) if cells.in_bulk else None
    return typed if typed.dtype.char in "fd" else cells.once(_floats)


def _floats(cells: Cells) -> np.ndarray:
    typed = cells.typed
    assert typed is not None
    if typed.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {shown(cells.name)} holds complex numbers")
    if typed.dtype.kind == "M":
        refuse_unread(cells.text, np.full(len(cells.text.levels), np.nan), "number")
    if typed.dtype.kind in "Mm":
        return seconds(typed)
    floats = typed.astype(np.float32 if typed.dtype.itemsize <= 2 else np.float64)  # either is exact
    return np.ma.filled(floats, np.nan) if hasattr(floats, "mask") else floats


def _cast(cells: Cells, mark: DecimalMark) -> np.ndarray | None:
    first = cells.probe.levels[:20]
    if not first or not all(text.lstrip("+-").replace(mark, "")[:1].isdecimal() for text in first):
        return None
    text = cells.column if mark == "." else cells.column.str.replace_many([".", ","], ["x", "."])
    is_read = cells.all_read(parsed := _as_floats(text))
    if is_read or cells.all_read(parsed := _as_floats(text.str.strip_chars())):
        return parsed.to_numpy()
    return None


def _as_floats(text: Any) -> Any:
    """Null where polars finds no number. Only a query takes a Series's pieces side by side."""
    if text.n_chunks() == 1:
        return text.cast(float, strict=False)
    return text.to_frame().lazy().cast(float, strict=False).collect(engine="streaming").to_series()


def _unmarked(values: np.ndarray, cells: Cells) -> np.ndarray:
    if cells.markers.missing and (markers := numeric_markers(cells.markers.missing)):
        return np.where(np.isin(values, np.array(markers, values.dtype)), np.nan, values)
    return values
