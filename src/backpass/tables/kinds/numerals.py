"""Numbers as people write them: 1,234.5 and 1.234,5, (12) for -12, $5 and 5 kg."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from backpass.tables.kinds.calendar import duration
from backpass.tables.kinds.units import CURRENCIES, CURRENCY, MULTIPLIERS, UNITS, is_abbreviation, is_familiar
from backpass.tables.options import DecimalMark

OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
_MINUS_AND_APOSTROPHE = str.maketrans("\u2212\u2013\u2019", "--'")
_BRACKETED = re.compile(rf"({CURRENCY}? ?)\( ?(.*?) ?\)( ?[%{CURRENCIES}]?)")
_NO_MONEY = re.compile(rf"({CURRENCY}) ?-|- ?({CURRENCY})")  # how accounts write 0
_DECORATED = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{CURRENCY})? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?\.?)(?P<power>[eE][-+]?[0-9]+)?(?P<trailing_sign>-?)"
    rf"(?P<gap> ?)(?P<after>[%°][CF]?|[^\W\d_][^\W_]{{0,11}}(?:/[^\W_]{{1,4}})?)? ?(?P<last>[{CURRENCIES}])?"
)
# The second form of a group is India's: 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in OTHER_MARK.items()
}
_SHOWS = {
    mark: re.compile(
        rf"^ *[-+]?(?:(?:0|[0-9]{{4,}}|[0-9]{{1,3}}(?:[{other} \xa0][0-9]{{3}})+)[{mark}][0-9]+"
        rf"|[0-9]+[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})) *$",
        re.MULTILINE,
    )
    for mark, other in OTHER_MARK.items()
}


class Numerals(NamedTuple):
    values: np.ndarray  # NaN where a spelling is no number
    units: Sequence[str] = ()  # empty where all are plainly written


def read_numerals(texts: Sequence[str], mark: DecimalMark) -> Numerals:
    """Read stripped spellings."""
    joined = "".join(texts)
    if "_" not in joined and OTHER_MARK[mark] not in joined:  # Python reads 2020_01 as a number
        with suppress(ValueError):
            plain = texts if mark == "." else (text.replace(",", ".") for text in texts)
            return Numerals(np.fromiter(map(float, plain), np.float64, len(texts)))
    values, units = zip(*(_read_one(text, mark) for text in texts), strict=True)
    return Numerals(np.array(values), units if any(units) else ())


def _read_one(text: str, mark: DecimalMark) -> tuple[float, str]:
    """The value and the unit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS_AND_APOSTROPHE)
    text = " ".join(text.split())
    if bracketed := _BRACKETED.fullmatch(text):
        text = "".join(bracketed.groups())
    if not (parts := _DECORATED.fullmatch(text)):
        if nothing := _NO_MONEY.fullmatch(text):
            return 0.0, nothing[1] or nothing[2]
        if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
            return -np.inf if text[0] == "-" else np.inf, ""
        return (seconds := duration(text)), "s" * (seconds == seconds)
    sign = "-" * bool(bracketed) + parts["sign"] + parts["late_sign"] + parts["trailing_sign"]
    digits, after = parts["digits"], parts["after"] or ""
    is_code = after and not parts["gap"] and after.lower() not in UNITS and after.lower() not in MULTIPLIERS
    if len(sign) > 1 or is_code or not _DIGITS[mark].fullmatch(digits):
        return np.nan, ""
    bare = digits.replace(" ", "").replace("'", "").replace(OTHER_MARK[mark], "").replace(",", ".")
    return float(sign + bare + (parts["power"] or "")), (parts["before"] or parts["last"] or "") + after


def is_number(text: str) -> bool:
    """Whether a stripped cell is a number under either mark, bare or with a familiar unit."""
    read = (_read_one(text, mark) for mark in OTHER_MARK)
    return any(x == x and (not unit or is_familiar(unit) or is_abbreviation(unit)) for x, unit in read)


def shown_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The decimal mark that these cells show beyond doubt, if they show just one."""
    lines = "\n".join(cells)
    point, comma = (mark in lines and bool(_SHOWS[mark].search(lines)) for mark in OTHER_MARK)
    return None if point == comma else "." if point else ","
