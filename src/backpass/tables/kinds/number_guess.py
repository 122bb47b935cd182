"""Whether a column holds numbers, and in what form."""

import re
from collections import Counter
from itertools import compress

import numpy as np
from msgspec.structs import replace

from backpass.tables.chunk import Misfit, Tell, shown
from backpass.tables.columns import Categories
from backpass.tables.kinds.cells import FEW, PROBED_ROWS, Cells, is_mostly
from backpass.tables.kinds.identifiers import names_a_measure
from backpass.tables.kinds.numbers import Number, bare_numbers, evidence, numerals
from backpass.tables.kinds.numerals import OTHER_MARK, Numerals, read_numerals, shown_mark
from backpass.tables.kinds.units import is_abbreviation, is_familiar, measure, split_currency
from backpass.tables.options import DecimalMark, ReadOptions

MAX_UNITS = 4  # in one column; more are words, as in 12 Oak and 7 Elm
MIN_UNIT_ROWS = 3  # of an unfamiliar unit beside the commonest; fewer are slips
EXACT = 2**53  # a float holds every whole number up to here
_CODE = re.compile(r"[A-Za-z][-\w./]*\d[-\w./]*|\d+-?[A-Za-z]+\d*")
_CLOCK = re.compile(r"([01]\d|2[0-4])[0-5]\d")


def guess_numbers(cells: Cells, options: ReadOptions, tell: Tell) -> Number | None:
    """The form of a column that is mostly numbers, and not codes."""
    if cells.typed is not None:
        is_number = cells.typed.dtype.kind not in "bM" and not _are_long_codes(cells, ".")
        return number_form(cells, options) if is_number else None
    probe = cells.probe.levels[:: len(cells.probe.levels) // 200 + 1]
    if not probe or _readable(probe).mean() <= (0.3 if len(cells.column) > PROBED_ROWS else 0):
        return None
    usual = options.decimal or cells.source.decimal or "."
    text = evidence(cells, usual)
    read = _read(cells, text, usual)
    if np.isnan(read.values).any():
        other = _read(cells, text, OTHER_MARK[usual])
        either = zip(*(x.units or [""] * len(text.levels) for x in (read, other)), strict=True)
        read = Numerals(np.fmin(read.values, other.values), [a or b for a, b in either])
    form, rows, readable = _with_units(text, read), text.counts(), ~np.isnan(read.values)
    if read.units:
        readable &= ~np.isnan([form.conversion(unit, "")[0] for unit in read.units])
    if not _are_numbers(text, readable, form):
        if not readable.all() and 2 * rows[readable].sum() > rows.sum():
            word = shown(text.levels[int(readable.argmin())])
            tell(f"column {shown(cells.name)} is read as labels: it has {word} among numbers")
        return None
    if _are_padded_codes(cells) or _are_long_codes(cells, usual):
        return None
    return number_form(cells, options)


def number_form(cells: Cells, options: ReadOptions) -> Number:
    """The form that reads most of a column as numbers, whatever it looks like."""
    if cells.typed is not None:
        values = bare_numbers(cells, ".")
        assert values is not None
        values = values[:: len(values) // PROBED_ROWS + 1]
        units = ("s",) * (cells.typed.dtype.kind == "m")
        form = Number("." if (np.floor(values) < values).any() else None, units=units)
    else:
        text = evidence(cells, options.decimal or cells.source.decimal or ".")
        joined = "".join(text.levels)
        mark = options.decimal or (_decimal_mark(cells, text) if "." in joined or "," in joined else None)
        values, units_read = read = _read(cells, text, mark or ".")
        is_grouped = bool(mark and OTHER_MARK[mark] in joined)
        form = replace(_with_units(text, read), decimal=mark, grouped=is_grouped)
        if units_read and not form.units:
            values = values[[not unit for unit in units_read]]
    sizes = np.unique(np.abs(values[np.isfinite(values) & (values != 0)])).tolist() or [0.0]
    return replace(form, typical=sizes[len(sizes) // 2], largest=sizes[-1])


def _read(cells: Cells, text: Categories, mark: DecimalMark) -> Numerals:
    is_probe = text is cells.probe and cells.in_bulk
    return read_numerals(text.levels, mark) if is_probe else cells.once(numerals, mark)


def _readable(levels: list[str]) -> np.ndarray:
    readable = ~np.isnan(read_numerals(levels, ".").values)
    return readable if readable.all() else readable | ~np.isnan(read_numerals(levels, ",").values)


def _with_units(text: Categories, read: Numerals) -> Number:
    rows: Counter[str] = Counter()
    for unit, count, value in zip(read.units, text.counts().tolist(), read.values.tolist(), strict=False):
        if value == value and (unit or value):  # a bare 0 goes with any unit
            rows[unit] += count
    abbreviated = any(map(is_abbreviation, rows)) or {"K", ""} <= rows.keys()
    spelling, base_rows = dict[str, str](), Counter[str]()
    for unit, count in rows.most_common():
        if base := measure(unit, abbreviated)[1]:
            spelling.setdefault(base, base if split_currency(base)[0] else unit)
            base_rows[base] += count
    are_usual = 2 * base_rows.total() > rows.total()
    units = [
        spelling[base]
        for rank, (base, count) in enumerate(base_rows.most_common())
        if split_currency(base)[0]
        or (are_usual and (not rank or count >= MIN_UNIT_ROWS or is_familiar(base)))
    ]
    return Number(units=tuple(units), abbreviated=abbreviated)


def _are_numbers(text: Categories, readable: np.ndarray, form: Number) -> bool:
    rows = text.counts()
    if not all(map(is_familiar, form.units)) and (len(form.units) > MAX_UNITS or len(rows) <= FEW):
        return False  # 36 months and 60 months are labels
    if readable.all():
        return True
    words = list(compress(text.levels, ~readable))
    is_scale = readable.sum() <= FEW and rows[~readable].sum() >= max(3, 2 * len(words))
    are_codes = len(words) > FEW and sum(bool(_CODE.fullmatch(word)) for word in words) > 0.8 * len(words)
    return is_mostly(rows, readable) and not is_scale and not are_codes


def _are_padded_codes(cells: Cells) -> bool:
    """As 02134 is. 07 is a month, and 0930 a time."""
    levels = cells.probe.levels
    padded = {len(level) for level in levels if level.startswith("0") and len(level) > 2}
    if not padded or not all(map(str.isdecimal, levels)) or names_a_measure(cells.name):
        return False
    return min(map(len, levels)) >= min(padded) and not all(map(_CLOCK.fullmatch, levels))


def _are_long_codes(cells: Cells, mark: DecimalMark) -> bool:
    """Whole numbers that repeat, and have more digits than a float holds."""
    if cells.typed is None:
        is_long = all(map(str.isdecimal, cells.probe.levels)) and max(map(len, cells.probe.levels)) > 15
        is_long = is_long and bool(read_numerals(cells.probe.levels, mark).values.max() >= EXACT)
    else:
        is_long = cells.typed.dtype.str[1:] in ("i8", "u8") and bool(np.any(abs(cells.typed) >= EXACT))
    return is_long and 2 * len(cells.text.levels) <= len(cells.column)


def _decimal_mark(cells: Cells, text: Categories) -> DecimalMark:
    """The mark under which the most cells are numbers."""
    if (mark := shown_mark(text.levels)) and not np.isnan(_read(cells, text, mark).values).any():
        return mark
    point, comma = (_read(cells, text, mark).values for mark in OTHER_MARK)
    if lead := text.counts() @ (np.isnan(comma).astype(int) - np.isnan(point)):
        return "." if lead > 0 else ","
    if not (differs := (point > comma) | (point < comma)).any():
        return "."
    # All is like 1,234, so the rest of the table must say.
    written: DecimalMark = "," if "," in text.first(differs)[1] else "."
    elsewhere, points_are_usual = cells.source.decimal, cells.source.separator in (",", None)
    if elsewhere and elsewhere != written and not (points_are_usual and written == "."):
        return elsewhere
    if points_are_usual and elsewhere != ",":
        return "."
    # 950 beside 1.250 suggests thousands: whoever writes 1.250 for a fraction also writes 950.000.
    ends_in_zero = np.fmax(point, comma)[differs] % 10 == 0
    like_thousands = ends_in_zero.any() and (np.abs(point[~differs]) >= 100).any()
    if not like_thousands and (elsewhere or ".") == written:
        return written
    doubtful = np.isin(cells.measures.levels, list(compress(text.levels, differs)))
    cause = "can be read as a fraction or as thousands"
    raise Misfit(*cells.measures.first(doubtful), cause, ("decimal", "."), ("decimal", ","))
