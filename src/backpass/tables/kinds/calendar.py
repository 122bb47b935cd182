"""Dates and times of day as people write them, in seconds. Nothing here chooses between day and month."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np

from backpass.tables.columns import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
DAY = 86_400
FIRST_OF_LAST_CENTURY = 69  # a year of two digits is read as POSIX reads it
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119: years and small counts fall outside
_MONTHS = {
    spelling: number
    for number, name in enumerate(
        "january february march april may june july august september october november december".split(),  # noqa: SIM905
        start=1,
    )
    for spelling in (name, name[:3], name[:4])
}
_FLAGS = re.ASCII | re.IGNORECASE
_ZONE = r"(?: ?(?:Z|UTC|GMT))?(?: ?([-+])(\d\d)(?::?(\d\d))?)?"
_CLOCK = re.compile(
    rf"(\d{{1,3}})(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?|\.([0-5]\d)\.([0-5]\d))"
    rf"(?: ?([ap])\.?m\.?)?{_ZONE}",
    _FLAGS,
)
_CLOCK_START = re.compile(r"(?:T|,? +(?:at )?)(?=\d\d?(?::\d\d|\.\d\d\.\d\d))", _FLAGS)
_COMPACT = re.compile(r"(\d{8})T(\d\d)(\d\d)(\d\d.*)", _FLAGS)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? ", _FLAGS)
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|-(\d\d))", _FLAGS)
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)", _FLAGS)
_NAMED_MONTH = [
    re.compile(form, _FLAGS)
    for form in (
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]{3,9})\.?,?[-/ ]?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.?[-/ ](?P<d>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})[-/ ](?P<m>[a-z]{3,9})[-/ ](?P<d>\d\d?)",
        r"(?P<m>[a-z]{3,9})\.?[-/ ](?P<y>\d{4})(?P<d>)",
    )
]
ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII)
_NO_DATE = (np.nan, np.nan, np.nan)


def read_dates(texts: Sequence[str]) -> dict[DateOrder, np.ndarray]:
    """Seconds since 1970 UTC under each order, with NaN where a spelling is no date in that order."""
    if all(map(ISO.fullmatch, texts)):
        with suppress(ValueError):  # the slow path finds the day that does not exist
            return dict.fromkeys(ORDERS, seconds(np.array(texts, "datetime64[us]")))
    read = np.array([_moment(text) for text in texts]).reshape(-1, len(ORDERS))
    return dict(zip(ORDERS, read.T, strict=True))


def read_times(texts: Sequence[str]) -> np.ndarray:
    """Seconds since midnight, with NaN where a spelling is no time."""
    return np.array([_clock(text)[0] for text in texts], np.float64)


def is_date_or_time(text: str) -> bool:
    return any(value == value for value in (*_moment(text), _clock(text)[0]))


def seconds(values: np.ndarray) -> np.ndarray:
    """NumPy's dates or durations as float64 seconds, with NaN for NaT."""
    ticks = values.astype(f"{values.dtype.kind}8[us]", copy=False)
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def dates_from_numbers(values: np.ndarray) -> np.ndarray:
    """Dates that were saved as 20240131 or as a spreadsheet's count of days, with NaN for other numbers."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([_numbered_day(value) for value in distinct.tolist()], np.float64)[places]


def _numbered_day(value: float) -> float:
    if _SERIAL_DAYS[0] <= value <= _SERIAL_DAYS[1]:
        return round((value + _SPREADSHEET_EPOCH - _EPOCH) * DAY)
    if 1e7 <= value < 1e8 and value.is_integer():
        return _midnight(int(value) // 10_000, int(value) // 100 % 100, int(value) % 100)
    return np.nan


def _moment(text: str) -> tuple[float, float, float]:
    if not 6 <= len(text) <= 64:
        return _NO_DATE
    if not text.isascii():
        text = " ".join(text.split())
    if compact := _COMPACT.fullmatch(text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:8]} {compact[2]}:{compact[3]}:{compact[4]}"
    day, *clock = _CLOCK_START.split(text, maxsplit=1)
    time, zone = _clock(clock[0]) if clock else (0, 0)
    dmy, mdy, ymd = _day(day)
    return dmy + time - zone, mdy + time - zone, ymd + time - zone


@lru_cache(maxsize=2**14)
def _day(text: str) -> tuple[float, float, float]:
    text = _WEEKDAY.sub("", text)
    if parts := _YEAR_FIRST.fullmatch(text):
        day = _midnight(int(parts[1]), int(parts[3] or parts[5]), int(parts[4] or 1))
        return day, day, day
    if parts := _YEAR_LAST.fullmatch(text):
        first, mark, second, last = parts.groups()
        if mark == "." and len(text) < 8:  # 1.2.10 is a version
            return _NO_DATE
        could_be_year = len(first) == len(last) == 2
        return (
            _midnight(_year(last), int(second), int(first)),
            _midnight(_year(last), int(first), int(second)),
            _midnight(_year(first), int(second), int(last)) if could_be_year else np.nan,
        )
    for form in _NAMED_MONTH:
        if parts := form.fullmatch(text):
            day = _midnight(_year(parts["y"]), _MONTHS.get(parts["m"].lower(), 0), int(parts["d"] or 1))
            return day, day, day
    return _NO_DATE


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (1900 if year >= FIRST_OF_LAST_CENTURY else 2000)


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return float((date(year, month, day).toordinal() - _EPOCH) * DAY)
    except ValueError:
        return np.nan


def _clock(text: str) -> tuple[float, float]:
    """Seconds since midnight, and the zone's lead over UTC."""
    parts = _CLOCK.fullmatch(text if text.isascii() else " ".join(text.split()))
    if parts is None:
        return np.nan, 0
    hours, minutes, second, dotted_minutes, dotted_second, half, sign, zone_hours, zone_minutes = (
        parts.groups()
    )
    hour = int(hours)
    if hour > (12 if half else 24 if dotted_minutes else 999):
        return np.nan, 0
    if half:
        hour = hour % 12 + 12 * (half in "pP")
    time = 3600 * hour + 60 * int(minutes or dotted_minutes)
    zone = 3600 * int(zone_hours or 0) + 60 * int(zone_minutes or 0)
    return time + float((second or dotted_second or "0").replace(",", ".")), -zone if sign == "-" else zone
