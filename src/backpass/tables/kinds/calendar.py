"""Dates and times of day as people write them, in seconds. Nothing here chooses between day and month."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backpass.tables.columns import Categories
from backpass.tables.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
DAY = 86_400
FIRST_YEAR = 1950  # of the hundred that two digits can mean, where nothing says otherwise
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119: years and small counts fall outside
_YEARS = range(1900, 2101)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_FLAGS = re.ASCII | re.IGNORECASE
_ZONE = r"(?: ?(Z|UTC|GMT))?(?: ?([-+])(\d\d)(?::?([0-5]\d))?)?"
_CLOCK = re.compile(
    rf"(\d{{1,3}})(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?|\.([0-5]\d)\.([0-5]\d))"
    rf"(?: ?([ap])\.?m\.?)?{_ZONE}",
    _FLAGS,
)
_CLOCK_START = re.compile(r"(?:T|,? +(?:at )?)(?=\d\d?(?::\d\d|\.\d\d\.\d\d))", _FLAGS)
_COMPACT = re.compile(r"(\d{8})T(\d\d)(\d\d)(\d\d.*)", _FLAGS)
_DURATION = re.compile(r"(-?\d{1,6}) days?,? \+?(.*)", _FLAGS)
_QUARTER = re.compile(r"(?P<y>\d{4})[- ]?Q(?P<q>[1-4])|Q(?P<late_q>[1-4])[- /](?P<late_y>\d{4})", _FLAGS)
_SPAN = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", _FLAGS)  # as pandas writes a week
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

Day = tuple[str, int, int]  # the year's digits, the month and the day
_NO_DAY: Day = ("", 0, 0)


class Moments(NamedTuple):
    """Spellings split into a day and a time. A day is listed once, as many moments share it."""

    days: Categories
    clock: np.ndarray  # seconds since midnight, or NaN
    offsets: np.ndarray  # the zone's lead over UTC, or NaN where none is written

    def midnights(self, order: DateOrder, first_year: int = FIRST_YEAR) -> np.ndarray:
        """Of each of `days.levels`, in seconds since 1970, or NaN where it is no day in that order."""
        place = ORDERS.index(order)
        return np.array([_midnight(*_day(text)[place], first_year) for text in self.days.levels])

    def years(self, order: DateOrder) -> set[str]:
        """As they are written."""
        return {_day(text)[ORDERS.index(order)][0] for text in self.days.levels} - {""}

    def are_dates(self) -> np.ndarray:
        """Which spellings are dates in some order."""
        days = np.fmin.reduce([self.midnights(order) for order in ORDERS])
        return ~np.isnan(days[self.days.codes] + self.clock)


def read_moments(texts: Sequence[str]) -> Moments:
    days, clocks = (Categories.of(parts) for parts in zip(*map(_split, texts), strict=True))
    times = np.array([_clock(text) if text else (0, np.nan) for text in clocks.levels], float)
    return Moments(days, *times[clocks.codes].T)


def read_times(texts: Sequence[str]) -> np.ndarray:
    """Seconds since midnight, with NaN where a spelling is no time."""
    return np.array([duration(text) if "day" in text else _clock(text)[0] for text in texts], np.float64)


def duration(text: str) -> float:
    """The seconds in such as "1 days 06:00:00", or NaN."""
    parts = _DURATION.fullmatch(text)
    return int(parts[1]) * DAY + _clock(parts[2])[0] if parts else np.nan


def is_date_or_time(text: str) -> bool:
    day, clock = _split(text)
    is_day = any(_midnight(*parts, FIRST_YEAR) > -np.inf for parts in _day(day))
    return _clock(clock or "0:00" if is_day else text)[0] >= 0


def zone_named(name: str) -> tzinfo | None:
    """The zone of a name such as Asia/Tokyo or +05:30, if it is known."""
    if (offset := _clock(f"0:00 {name}")[1]) == offset:
        return timezone(timedelta(seconds=offset)) if abs(offset) < DAY else None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except LookupError, OSError, ValueError:
        return None


def zone_offsets(moments: np.ndarray, zone: tzinfo, are_utc: bool) -> np.ndarray:
    """The zone's lead over UTC at each moment, which is by UTC or by the zone's own clocks."""
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(moments), fixed.total_seconds())
    # Clocks change on the quarter hour, and Python's years run from 1 to 9999.
    quarters, places = np.unique(np.nan_to_num(moments).clip(-6e10, 2.5e11) // 900, return_inverse=True)
    start = datetime(1970, 1, 1, tzinfo=UTC if are_utc else zone)
    leads = ((start + timedelta(seconds=900 * n)).astimezone(zone).utcoffset() for n in quarters.tolist())
    return np.array([lead.total_seconds() if lead else 0.0 for lead in leads])[places]


def seconds(values: np.ndarray) -> np.ndarray:
    """NumPy's dates or durations as float64 seconds, with NaN for NaT."""
    ticks = values.astype(f"{values.dtype.kind}8[us]", copy=False)
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def dates_from_numbers(values: np.ndarray) -> np.ndarray:
    """Dates that were saved as 20240131, 2024 or a spreadsheet's count of days. Other numbers are NaN."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([_numbered_day(value) for value in distinct.tolist()], np.float64)[places]


def _numbered_day(value: float) -> float:
    if _SERIAL_DAYS[0] <= value <= _SERIAL_DAYS[1]:
        return round((value + _SPREADSHEET_EPOCH - _EPOCH) * DAY)
    if value.is_integer() and int(value) in _YEARS:
        return _midnight(str(int(value)), 1, 1, FIRST_YEAR)
    if 1e7 <= value < 1e8 and value.is_integer():
        return _midnight(str(int(value) // 10_000), int(value) // 100 % 100, int(value) % 100, FIRST_YEAR)
    return np.nan


def _split(text: str) -> tuple[str, str]:
    """The day and the time, either of which may be empty."""
    if not 6 <= len(text) <= 64:
        return "", ""
    if not text.isascii():
        text = " ".join(text.split())
    if compact := _COMPACT.fullmatch(text):
        return f"{text[:4]}-{text[4:6]}-{text[6:8]}", f"{compact[2]}:{compact[3]}:{compact[4]}"
    day, clock, *_ = *_CLOCK_START.split(text, maxsplit=1), ""
    return day, clock


@lru_cache(maxsize=2**16)
def _day(text: str) -> tuple[Day, ...]:
    """Under each of `ORDERS`."""
    text = span[1] if (span := _SPAN.fullmatch(text)) else _WEEKDAY.sub("", text)
    if parts := _YEAR_FIRST.fullmatch(text):
        return ((parts[1], int(parts[3] or parts[5]), int(parts[4] or 1)),) * 3
    if (parts := _YEAR_LAST.fullmatch(text)) and (parts[2] != "." or len(text) >= 8):  # 1.2.10 is a version
        first, _, second, last = parts.groups()
        year_first = (first, int(second), int(last)) if len(first) == len(last) == 2 else _NO_DAY
        return (last, int(second), int(first)), (last, int(first), int(second)), year_first
    if parts := _QUARTER.fullmatch(text):
        return ((parts["y"] or parts["late_y"], 3 * int(parts["q"] or parts["late_q"]) - 2, 1),) * 3
    for form in _NAMED_MONTH:
        if parts := form.fullmatch(text):
            return ((parts["y"], _MONTHS.get(parts["m"].lower(), 0), int(parts["d"] or 1)),) * 3
    return (_NO_DAY,) * 3


def _midnight(digits: str, month: int, day: int, first_year: int) -> float:
    try:
        year = int(digits) if len(digits) > 2 else first_year + (int(digits) - first_year) % 100
        return float((date(year, month, day).toordinal() - _EPOCH) * DAY)
    except ValueError:
        return np.nan


def _clock(text: str) -> tuple[float, float]:
    """Seconds since midnight, and the zone's lead over UTC. Either is NaN where it is not there."""
    parts = _CLOCK.fullmatch(text if text.isascii() else " ".join(text.split()))
    if parts is None:
        return np.nan, np.nan
    hours, minutes, second, dotted_minutes, dotted_second, half, utc, sign, *lead = parts.groups()
    hour = int(hours)
    if hour > (12 if half else 24 if dotted_minutes else 999):
        return np.nan, np.nan
    if half:
        hour = hour % 12 + 12 * (half in "pP")
    time = 3600 * hour + 60 * int(minutes or dotted_minutes)
    zone = 3600 * int(lead[0] or 0) + 60 * int(lead[1] or 0) if utc or sign else np.nan
    return time + float((second or dotted_second or "0").replace(",", ".")), -zone if sign == "-" else zone
