"""Numbers as people write them: 1,234.5 and 1.234,5, (12) for -12, $5 and 5 kg."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from backpass.tables.columns import DecimalMark

CURRENCIES = "$€£¥₹₩₽₺₪"
UNITS = frozenset(
    "mm cm m km ft mi mg g kg t lb lbs oz ml l s ms sec min h hr hrs kb mb gb tb w kw kwh hp bhp cc "  # noqa: SIM905
    "mph km/h m/s hz khz mhz ghz pa kpa hpa m2 m3 sqft ppm % °c °f °".split()
)
_MINUS_AND_APOSTROPHE = str.maketrans("\u2212\u2013\u2019", "--'")
_BEFORE = rf"(?:[A-Z]{{0,2}}[{CURRENCIES}]|USD|EUR|GBP|CHF|JPY|INR)"
_DECORATED = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_BEFORE})? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?\.?)(?P<power>[eE][-+]?[0-9]+)?(?P<trailing_sign>-?)"
    rf"(?P<gap> ?)(?P<after>[%°{CURRENCIES}][CF]?|[^\W\d_][^\W_]{{0,11}}(?:/[^\W_]{{1,4}})?)?"
)
# The second form of a group is India's: 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SHOWS = {
    mark: re.compile(
        rf"^ *[-+]?(?:(?:0|[0-9]{{4,}}|[0-9]{{1,3}}(?:[{other} \xa0][0-9]{{3}})+)[{mark}][0-9]+"
        rf"|[0-9]+[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})) *$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Numerals:
    """Spellings read under each decimal mark, with NaN where one is not a number."""

    under: dict[DecimalMark, np.ndarray]
    units: list[str] | None = None  # None where no spelling has one


def read_numerals(texts: Sequence[str]) -> Numerals:
    """Read stripped spellings under both marks, or under the point alone where all are plainly written."""
    if "_" not in "".join(texts):  # Python reads 2020_01 as a number
        try:
            plain = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            pass
        else:
            if not _could_be_thousands(texts):
                return Numerals({".": plain})
    points, commas, units = zip(*map(_read_one, texts), strict=True)
    return Numerals({".": np.array(points), ",": np.array(commas)}, list(units) if any(units) else None)


def _could_be_thousands(texts: Sequence[str]) -> bool:
    dotted = (text for text in texts if "." in text)
    first = next(dotted, "")
    return bool(_EITHER_WAY.fullmatch(first)) and all(map(_EITHER_WAY.fullmatch, dotted))


def _read_one(text: str) -> tuple[float, float, str]:
    """The value under a decimal point, the value under a decimal comma, and the unit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS_AND_APOSTROPHE)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return np.inf, np.inf, ""
    bracketed = text.startswith("(") and text.endswith(")")
    parts = _DECORATED.fullmatch(text[1:-1] if bracketed else text)
    if parts is None:
        return np.nan, np.nan, ""
    sign = "-" * bracketed + parts["sign"] + parts["late_sign"] + parts["trailing_sign"]
    after = parts["after"] or ""
    is_code = after and not parts["gap"] and after.lower() not in UNITS and after not in CURRENCIES
    if len(sign) > 1 or is_code:
        return np.nan, np.nan, ""
    digits, power = parts["digits"], parts["power"] or ""
    bare = digits.replace(" ", "").replace("'", "")
    point = bare.replace(",", "") if _DIGITS["."].fullmatch(digits) else None
    comma = bare.replace(".", "").replace(",", ".") if _DIGITS[","].fullmatch(digits) else None
    return (
        float(sign + point + power) if point else np.nan,
        float(sign + comma + power) if comma and comma.count(".") < 2 else np.nan,
        (parts["before"] or "") + after,
    )


def is_number(text: str) -> bool:
    """Whether a stripped cell is a number, bare or with a familiar unit."""
    point, comma, unit = _read_one(text)
    return (point == point or comma == comma) and (not unit or is_familiar(unit))


def is_familiar(unit: str) -> bool:
    return unit.lower() in UNITS or unit.endswith(tuple(CURRENCIES))


def shown_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The decimal mark that these cells show beyond doubt, if they show just one."""
    lines = "\n".join(cells)
    point, comma = (mark in lines and bool(_SHOWS[mark].search(lines)) for mark in ".,")
    return None if point == comma else "." if point else ","
