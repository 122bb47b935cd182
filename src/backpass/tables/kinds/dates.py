"""A column of dates or of times: its form, and the reading of each cell by that form."""

import re
from contextlib import suppress
from typing import ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from backpass.tables.chunk import Misfit
from backpass.tables.columns import Categories
from backpass.tables.kinds import calendar
from backpass.tables.kinds.calendar import FIRST_YEAR, ISO, ORDERS, Moments
from backpass.tables.kinds.cells import PROBED_ROWS, Cells, is_another_form, is_mostly, refuse_unread
from backpass.tables.kinds.numerals import read_numerals
from backpass.tables.libraries import is_polars_text, native
from backpass.tables.options import DateOrder, ReadOptions

SEVERAL = "several"  # in place of a zone, where no one zone is known to give a column's offsets
LAST_YEAR = 2049  # that two digits mean in training
YEAR = 31_556_952
_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S"}
_DAY_AND_MONTH = re.compile(r"^ *(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)\b", re.MULTILINE)
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Time(Struct, frozen=True, tag="time", tag_field="kind", forbid_unknown_fields=True):
    """Times of day, as seconds since midnight."""

    kind: ClassVar = "time"

    def read(self, cells: Cells) -> np.ndarray:
        if cells.typed is not None and cells.typed.dtype.kind == "m":
            return calendar.seconds(cells.typed)
        refuse_unread(cells.measures, values := cells.once(_times), "time")
        return cells.measures.per_row(values, np.nan)


class Date(Struct, frozen=True, tag="date", tag_field="kind", forbid_unknown_fields=True):
    """Dates, as seconds since 1970: by UTC in a column with a zone, and otherwise by the clock as written."""

    kind: ClassVar = "date"
    order: DateOrder | None = None  # None where no cell showed one
    first_year: int = FIRST_YEAR  # of the hundred that two digits can mean
    zone: str = ""  # in which a time that has none is read

    def read(self, cells: Cells) -> np.ndarray:
        values, offsets = self._written(cells) if (known := cells.once(_unmistakable)) is None else known
        if cells.markers.missing:
            markers = calendar.read_moments(cells.markers.missing)
            days = markers.midnights("ymd", self.first_year)[markers.days.codes]
            values = np.where(np.isin(values, days + markers.clock), np.nan, values)
        if not self.zone:
            return values
        if (bare := np.isnan(offsets) & ~np.isnan(values)).any():
            if not (zone := calendar.zone_named(self.zone)):
                row = int(bare.argmax())
                text = cells.text.levels[cells.text.codes[row]]
                raise Misfit(row, text, "has no time zone, and the model's times had their offsets")
            offsets = np.where(bare, calendar.zone_offsets(values, zone, are_utc=False), offsets)
        return values - offsets

    def _written(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Each row's time by the clock, and its offset."""
        text = cells.measures
        if not text.levels:
            return (np.full(len(text), np.nan),) * 2
        moments = cells.once(_moments)
        orders = [self.order] if self.order else ORDERS[:2]
        readings = np.array([moments.midnights(order, self.first_year) for order in orders])
        days, codes = np.fmin.reduce(readings), moments.days.codes
        values = days[codes] + moments.clock
        if len(unread := np.flatnonzero(np.isnan(values))):
            numbers = read_numerals([text.levels[code].replace(",", ".") for code in unread], ".")
            values[unread] = calendar.dates_from_numbers(numbers.values if not numbers.units else 0 * unread)
            others = [order for order in _best_orders(moments) if order != self.order]
            is_turned = (moments.are_dates() & np.isnan(values)).any()
            refuse_unread(text, values, "date", *[("date-order", order) for order in others if is_turned])
        if (differs := (np.fmax.reduce(readings) > days)[codes]).any():
            cause = "is a date in more than one order of day, month and year"
            raise Misfit(*text.first(differs), cause, *(("date-order", order) for order in orders))
        return text.per_row(values, np.nan), text.per_row(moments.offsets, np.nan)

    def adapted(self, cells: Cells, options: ReadOptions) -> Date | None:
        """The form that these cells are plainly in. None where no other rows could make that another."""
        if options.date_order or cells.once(_unmistakable) is not None or not cells.measures.levels:
            return None
        moments = cells.once(_moments)
        if not self.order:
            is_doubtful = not np.array_equal(moments.midnights("dmy"), moments.midnights("mdy"), True)
            return replace(self, order=_order(cells)) if is_doubtful else None
        ours, found = moments.midnights(self.order, self.first_year), None
        for other in ORDERS[:2]:
            theirs = moments.midnights(other, self.first_year)
            if not np.isnan(theirs).any() and (theirs != ours).any():
                proofs = np.count_nonzero(np.isnan(ours))
                if is_another_form(proofs, np.count_nonzero(theirs != ours) - proofs, len(ours)):
                    is_sure = other in (best := _best_orders(moments)[:2]) and best != list(ORDERS[:2])
                    return replace(self, order=other if is_sure else None)
                found = self
        return found

    def difference(self, stored: Date) -> str:
        """How this adapted form is read, for a note."""
        return _ORDER_WORDS.get(self.order or "", "")

    def ignores_zone(self, cells: Cells) -> bool:
        if self.zone or (cells.typed is None and cells.once(_unmistakable) is not None):
            return False
        if cells.typed is not None or not cells.measures.levels:
            return bool(cells.zone)
        return not np.isnan(cells.once(_moments).offsets).all()


def guess_dates(cells: Cells, options: ReadOptions) -> Date | Time | None:
    """The form of a column that is mostly dates or times."""
    if cells.typed is None:
        probe = cells.probe.levels[:: len(cells.probe.levels) // 200 + 1]
        if sum(map(calendar.is_date_or_time, probe)) <= 0.3 * len(probe) * (len(cells.column) > PROBED_ROWS):
            return None
    if (known := cells.once(_unmistakable)) is not None:
        years = np.unique(known[0][:: len(known[0]) // PROBED_ROWS + 1] // YEAR + 1970)
        zone = cells.zone and (cells.zone if calendar.zone_named(cells.zone) else SEVERAL)
        return Date(options.date_order, _first_year(years, []), zone)
    if cells.typed is not None:
        return None
    text, moments = cells.measures, cells.once(_moments)
    rows, is_date = text.counts(), moments.are_dates()
    if not is_date.all():
        is_time = ~np.isnan(cells.once(_times))
        if rows[is_time].sum() > rows[is_date].sum() and is_mostly(rows, is_time):
            return Time()
        # 2011-12 is a season where 2012-13 stands beside it.
        if not is_mostly(rows, is_date) or all(re.fullmatch(r"\d{4}-\d\d", level) for level in text.levels):
            return None
    order = options.date_order or _order(cells)
    digits = moments.years(order or "dmy")
    long, short = ([int(year) for year in digits if (len(year) > 2) == is_long] for is_long in (True, False))
    return Date(order, _first_year(np.array(long), short), _zone(moments.offsets[is_date]))


def _moments(cells: Cells) -> Moments:
    return calendar.read_moments(cells.measures.levels)


def _times(cells: Cells) -> np.ndarray:
    return calendar.read_times(cells.measures.levels)


def _unmistakable(cells: Cells) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's time by the clock and its offset, if the cells are typed as dates or are all ISO 8601."""
    values = None
    if cells.typed is not None:
        values = calendar.seconds(cells.typed) if cells.typed.dtype.kind == "M" else None
    elif cells.probe.levels and all(map(ISO.fullmatch, cells.probe.levels)):
        values = _read_iso(cells)
    if values is None or not cells.zone:
        return None if values is None else (values, np.full(len(values), np.nan))
    zone = calendar.zone_named(cells.zone)
    offsets = calendar.zone_offsets(values, zone, are_utc=True) if zone else np.zeros(len(values))
    return values + offsets, offsets


def _read_iso(cells: Cells) -> np.ndarray | None:
    if cells.in_bulk and len(first := cells.probe.levels[0]) > len("2024-01-31"):  # days alone are few
        form = _ISO_FORMATS.get(len(first), "%Y-%m-%d{}%H:%M:%S%.f").format(first[10])
        parsed = cells.column.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        # polars takes 24-01-31 for the year 24, and passes over blanks inside a time.
        is_loose = parsed.is_not_null() & ~cells.column.str.contains(f"^(?:{ISO.pattern})$")
        if cells.all_read(parsed) and not is_loose.any():
            return calendar.seconds(parsed.to_numpy())
    if all(map(ISO.fullmatch, (text := cells.measures).levels)):
        with suppress(ValueError):  # the slow way names the day that does not exist
            return text.per_row(calendar.seconds(np.array(text.levels, "M8[us]")), np.nan)
    return None


def _best_orders(moments: Moments) -> list[DateOrder]:
    """The orders under which the most days are dates."""
    read = {order: moments.midnights(order) for order in ORDERS}
    unread = {order: np.count_nonzero(np.isnan(days)) for order, days in read.items()}
    best = [order for order in ORDERS if unread[order] == min(unread.values())]
    if "ymd" not in best or len(best) == 1:
        return best
    # 16/12/06 could begin with its year, but that is believed only if the dates then lie closer together.
    first, last = (read[order][~np.isnan(read[order])] for order in (best[0], "ymd"))
    return best if len(last) and np.ptp(last) < np.ptp(first) else best[:-1]


def _order(cells: Cells) -> DateOrder | None:
    """The order that a column shows, or else that the table's other dates show. None if no day needs one."""
    moments = cells.once(_moments)
    best = _best_orders(moments)
    if len(best) == 1:
        return best[0]
    readings = [moments.midnights(order) for order in best]
    if all(np.array_equal(readings[0], days, True) for days in readings):
        return None
    if (elsewhere := _order_elsewhere(cells)) in best:
        return elsewhere
    if "ymd" not in best:
        return None
    differs = (np.fmax.reduce(readings) > np.fmin.reduce(readings))[moments.days.codes]
    cause = "is a date in more than one order of day, month and year"
    raise Misfit(*cells.measures.first(differs), cause, *(("date-order", order) for order in best))


def _order_elsewhere(cells: Cells) -> DateOrder | None:
    others = (x for x in cells.neighbours if x is not cells.column)
    texts = (native(x[:: len(x) // 10**5 + 1] if is_polars_text(x) else x) for x in others)
    lines = "\n".join(level for text in texts if isinstance(text, Categories) for level in text.levels)
    pairs = [(int(first), int(second)) for first, _, second in set(_DAY_AND_MONTH.findall(lines))]
    day_first, month_first = (any(12 < pair[a] <= 31 and pair[1 - a] <= 12 for pair in pairs) for a in (0, 1))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def _first_year(long: np.ndarray, short: list[int]) -> int:
    """The hundred years that keep a column together, from its years of four digits or else of two."""
    if len(long := long[(long >= 1900) & (long < 2100)]):
        low, high = int(long.min()), int(long.max())
    elif short:
        years = np.sort(short)
        gaps = np.diff(years, append=years[0] + 100)
        high = LAST_YEAR - (LAST_YEAR - int(years[gaps.argmax()])) % 100
        low = high - (100 - int(gaps.max()))
    else:
        return FIRST_YEAR
    return (low + high + 1) // 2 - 50


def _zone(offsets: np.ndarray) -> str:
    written = np.unique(offsets[~np.isnan(offsets)]).astype(int).tolist()
    if len(written) == 1:
        return f"{'-' if written[0] < 0 else '+'}{abs(written[0]) // 3600:02}:{abs(written[0]) // 60 % 60:02}"
    return "" if not written else "UTC" if np.isnan(offsets).any() else SEVERAL
