"""Which cells mean that a value is missing."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, repeat

import numpy as np

from backpass.tables.columns import Categories, Column, level_key
from backpass.tables.sources import per_row

# Letter case counts here: Na is sodium, and Nan is a name.
ANYWHERE = frozenset(
    ("", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "<NA>", "NaT", "\\N")
) | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# These can name a category, but not a number, a date or a time.
AMONG_NUMBERS = ANYWHERE | {
    spelling
    for word in (
        "none",
        "nil",
        "missing",
        "na",
        "nan",
        "-nan",
        "n/a",
        "n.a.",
        "-",
        "--",
        "---",
        ".",
        "..",
        "\u2014",
    )
    for spelling in (word, word.upper(), word.capitalize())
}
BLANKS = " \t\r\n\f\v\0\x85\xa0\u200b\u2028\u2029\u202f\u3000\ufeff"


@lru_cache(maxsize=64)
def _markers(measured: bool, missing: tuple[str, ...], not_missing: tuple[str, ...]) -> frozenset[str]:
    return (AMONG_NUMBERS if measured else ANYWHERE).difference(not_missing).union(missing)


def without_markers(cells: Categories, column: Column) -> Categories:
    """The cells stripped of blanks, with each marker for a missing value made missing."""
    markers = _markers(column.kind in ("number", "date", "time"), column.missing, column.not_missing)
    levels = list(map(str.strip, cells.levels, repeat(BLANKS)))
    if not column.missing and markers.isdisjoint(levels):
        return Categories(cells.codes, levels)
    kept = [level not in markers for level in levels]
    if column.missing:
        keys = {level_key(marker, column.cased) for marker in column.missing}
        kept = [
            keep and level_key(level, column.cased) not in keys
            for keep, level in zip(kept, levels, strict=True)
        ]
    new_codes = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
    return Categories(per_row(cells, new_codes, -1), list(compress(levels, kept)))


def numeric_markers(markers: Sequence[str]) -> list[float]:
    """The markers that are numbers, which also match other spellings of the same number."""
    numbers = []
    for marker in markers:
        try:
            numbers.append(float(level_key(marker)))
        except ValueError:
            continue
    return numbers


def stand_in(values: np.ndarray) -> float | None:
    """A repeated negative value far below the rest, such as -200 or -999, if there is one."""
    lowest = float(np.fmin.reduce(values, initial=0))
    nines = lowest <= -99 and set(f"{-lowest:g}") <= set("9.")
    if lowest >= 0 or (np.count_nonzero(values == lowest) < 2 and not nines):
        return None
    rest = np.unique(values[values > lowest])
    if len(rest) < 2:
        return lowest if nines and len(rest) else None
    gap, only_negative = rest[0] - lowest, rest[0] >= 0
    if nines and only_negative:
        return lowest
    low, high = np.quantile(rest, [0.05, 0.95])
    # -1 beside 0, 1, 2 is one more step of the same scale.
    apart = gap > 3 * np.median(np.diff(rest))
    return lowest if apart and (gap > high - low or (only_negative and lowest <= -9)) else None
