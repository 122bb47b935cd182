"""Which cells mean that a value is missing."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from backpass.tables.columns import Categories
from backpass.tables.kinds.labels import level_key

# Letter case counts here: Na is sodium, and Nan is a name.
ANYWHERE = frozenset(
    ("", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "<NA>", "NaT", "\\N")
) | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
# These can name a category, but not a number, a date or a time.
_WORDS = ("none", "nil", "missing", "na", "nan", "-nan", "n/a", "n.a.", "-", "--", "---", ".", "..", "\u2014")
AMONG_NUMBERS = ANYWHERE | {
    spelling for word in _WORDS for spelling in (word, word.upper(), word.capitalize())
}
NINES_GAP = 2  # times the size of the other values. A price of 999 has others near it
BLANKS = " \t\r\n\f\v\0\x85\xa0\u200b\u2028\u2029\u202f\u3000\ufeff"


class Markers(NamedTuple):
    """What the user has said of the markers for a missing value."""

    missing: tuple[str, ...] = ()  # beyond the usual ones
    not_missing: tuple[str, ...] = ()  # real values that look like such markers


@lru_cache(maxsize=64)
def spellings(markers: Markers, usual: frozenset[str]) -> frozenset[str]:
    return usual.difference(markers.not_missing).union(markers.missing)


def without_markers(
    text: Categories, markers: Markers, usual: frozenset[str], cased: bool = False
) -> Categories:
    """The cells stripped of blanks, with each marker for a missing value made missing."""
    spelt = spellings(markers, usual)
    text = Categories(text.codes, list(map(str.strip, text.levels, repeat(BLANKS))))
    if not markers.missing and spelt.isdisjoint(text.levels):
        return text
    keys = {level_key(marker, cased) for marker in markers.missing}
    return text.keeping([x not in spelt and not (keys and level_key(x, cased) in keys) for x in text.levels])


def numeric_markers(markers: Sequence[str]) -> list[float]:
    """The markers that are numbers, which also match other spellings of the same number."""
    numbers = []
    for marker in markers:
        try:
            numbers.append(float(level_key(marker)))
        except ValueError:
            continue
    return numbers


def is_nines(value: float) -> bool:
    return abs(value) >= 99 and set(f"{abs(value):.15g}") <= set("9.")


def stand_in(values: np.ndarray) -> float | None:
    """A value far from the rest that looks like a code: all nines, or negative and repeated as -200 is."""
    highest = float(np.fmax.reduce(values, initial=0))
    rest = values[values < highest] if is_nines(highest) else values[:0]
    if len(rest) and highest - rest.max() > NINES_GAP * max(np.ptp(rest), abs(rest.max())):
        return highest
    lowest = float(np.fmin.reduce(values, initial=0))
    nines = is_nines(lowest)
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
