"""One column's cells to the values of a kind that is already decided."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from backpass.errors import InputError
from backpass.tables.columns import Categories, Column, DateOrder, DecimalMark, Values, level_key
from backpass.tables.kinds import calendar as dates
from backpass.tables.kinds.missing import numeric_markers, without_markers
from backpass.tables.kinds.numerals import CURRENCIES, Numerals, read_numerals
from backpass.tables.levels import merged
from backpass.tables.matching import match
from backpass.tables.options import ReadOptions
from backpass.tables.sources import Findings, Source, counts, first_of, per_row, shown

MAX_WITNESSES = 8  # date columns asked for the order of day and month


@dataclass(frozen=True)
class Converter:
    """Converts the source's column at `position` to `column`'s kind, or names the cell that does not fit."""

    source: Source
    position: int
    column: Column
    options: ReadOptions
    stored: bool  # whether the column was decided on another table

    def convert(self) -> Values:
        kind = self.column.kind
        if kind in ("category", "text", "id"):
            return self.categories(without_markers(self.source.text(self.position), self.column))
        cells = self.source.cells(self.position)
        if not isinstance(cells, Categories):
            return self.typed(cells)
        cells = without_markers(cells, self.column)
        if not cells.levels:
            return np.full(len(cells), np.nan)
        if kind == "number":
            return self.numbers(cells, read_numerals(cells.levels))[0]
        if kind == "date":
            return self.dates(cells, dates.read_dates(cells.levels))[0]
        return self.times(cells, dates.read_times(cells.levels))

    def _settled(self, field: str) -> Any:
        """What the whole input shows, where the source is one chunk of it."""
        return self.source.settled and self.source.settled(self.column, self._findings_in).get(field)

    def _findings_in(self, sample: Source) -> Findings:
        [position] = match(sample, [self.column])
        assert position is not None
        cells = without_markers(sample.text(position), self.column)
        if not cells.levels:
            return {}
        converter = replace(self, source=sample, position=position)
        if self.column.kind == "date":
            return converter.dates(cells, dates.read_dates(cells.levels))[1]
        return converter.numbers(cells, read_numerals(cells.levels))[1]

    def categories(self, cells: Categories) -> Categories:
        if self.column.kind != "category":
            # There can be millions of spellings, and only stripping makes two of them one.
            unchanged = cells.levels == self.source.text(self.position).levels
            if unchanged or len(set(cells.levels)) == len(cells.levels):
                return cells
        return merged(cells, self.column.cased)

    def typed(self, cells: np.ndarray) -> np.ndarray:
        """Values from cells that are already numbers, dates or times."""
        kind, held = self.column.kind, cells.dtype.kind
        if held == "f" and self.column.missing and (markers := numeric_markers(self.column.missing)):
            cells = np.where(np.isin(cells, np.array(markers, cells.dtype)), np.nan, cells)
        if (kind, held) == ("number", "f"):
            if not self.source.finite and np.count_nonzero(infinite := np.isinf(cells)):
                row = int(infinite.argmax())
                cause = f"is infinite: correct it, or {self.source.advice(('missing', str(cells[row])))}"
                raise self.source.fault(self.position, row, str(cells[row]), cause)
            return cells
        if (kind, held) in (("date", "M"), ("time", "m")):
            values = dates.seconds(cells)
            if kind == "date" and self.column.missing:
                values[np.isin(values, dates.read_dates(self.column.missing)["ymd"])] = np.nan
            return values
        values = (
            dates.dates_from_numbers(cells) if (kind, held) == ("date", "f") else np.full(len(cells), np.nan)
        )
        if (unread := np.isnan(values) & ~np.isnan(cells)).any():
            row = int(unread.argmax())
            raise self.source.fault(
                self.position, row, str(cells[row]), f"is not a {kind}, as the model expects"
            )
        return values

    def numbers(self, cells: Categories, read: Numerals) -> tuple[np.ndarray, Findings]:
        mark = self._decimal_mark(cells, read)
        values = read.under[mark]
        if self.stored and np.isnan(values).any():
            truths = [{"1": 1.0, "0": 0.0}.get(level_key(level), np.nan) for level in cells.levels]
            values = np.where(np.isnan(values), truths, values)
        self._refuse_strays(cells, values)
        unit = self._unit(cells, read.units) if read.units else ""
        written = "".join(cells.levels)
        grouped = ("," if mark == "." else ".") in written
        findings = {"decimal": mark if grouped or mark in written else None, "grouped": grouped, "unit": unit}
        return self.typed(per_row(cells, values, np.nan)), findings

    def _decimal_mark(self, cells: Categories, read: Numerals) -> DecimalMark:
        """The mark under which the most cells are numbers."""
        if "," not in read.under:
            return "."
        if self.options.decimal:
            return self.options.decimal
        point, comma = read.under["."], read.under[","]
        if lead := counts(cells) @ (np.isnan(comma).astype(int) - np.isnan(point)):
            return "." if lead > 0 else ","
        if not (differs := (point > comma) | (point < comma)).any():
            return "."
        if settled := self._settled("decimal"):
            return settled
        row, text = first_of(cells, differs)
        written: DecimalMark = "," if "," in text else "."
        # 950 beside 1.250 suggests thousands: whoever writes 1.250 for a fraction also writes 950.000.
        whole = bool((np.abs(point[~differs]) >= 100).any())
        if mark := self._mark_from_context(
            written, whole and (np.fmax(point, comma)[differs] % 10 == 0).any()
        ):
            return mark
        ways = self.source.advice(("decimal", "."), ("decimal", ","))
        raise self.source.fault(
            self.position, row, text, f"can be read as a fraction or as thousands: {ways}"
        )

    def _mark_from_context(self, written: DecimalMark, like_thousands: bool) -> DecimalMark | None:
        """For a column in which all is like 1,234: what the rest of the table, or the model, says."""
        shown_mark, separator, stored = self.source.decimal, self.source.separator, self.column.decimal
        points_are_usual = separator in (",", None)
        if shown_mark and shown_mark != written and not (points_are_usual and written == "."):
            return shown_mark
        if stored == written:
            return written
        if points_are_usual and shown_mark != ",":
            return "."
        if self.column.grouped and not shown_mark:
            return stored
        if like_thousands or shown_mark not in (None, written):
            return None
        if shown_mark or (stored and separator == ";"):
            return written
        return "." if written == "." and not (self.stored and separator == ";") else None

    def _unit(self, cells: Categories, units: list[str]) -> str:
        names, places = np.unique(units, return_inverse=True)
        unit = str(names[np.where(names == "", -1, np.bincount(places, counts(cells))).argmax()])
        if self.stored and (self.column.unit or not (unit in CURRENCIES or f"({unit})" in self.column.name)):
            unit = self.column.unit
        if (other := np.array([found.lower() not in ("", unit.lower()) for found in units])).any():
            others = "the model's numbers" if self.stored else "the other numbers"
            cause = f"has a unit, and {others} have {shown(unit) if unit else 'none'}: {self._ways_out()}"
            raise self.source.fault(self.position, *first_of(cells, other), cause)
        if not self.stored and 2 * counts(cells)[names[places] == ""].sum() > counts(cells).sum():
            self._refuse_strays(cells, np.where(names[places] == "", 0, np.nan))  # 5 k among bare numbers
        return unit

    def dates(self, cells: Categories, read: dict[DateOrder, np.ndarray]) -> tuple[np.ndarray, Findings]:
        if self.stored and all(np.isnan(values).all() for values in read.values()):
            numbers = read_numerals(cells.levels).under
            values = dates.dates_from_numbers(np.fmin.reduce(list(numbers.values())))
            read = dict.fromkeys(read, values)
        order = self.options.date_order
        if not order and not all(np.array_equal(read["dmy"], other, True) for other in read.values()):
            order = self._settled("date_order")
        orders = [order] if order else _best_orders(cells, read)
        self._refuse_strays(cells, read[orders[0]])
        if any((read[order] != read[orders[0]]).any() for order in orders):
            orders = [self._date_order(cells, read, orders)]
        values = per_row(cells, read[orders[0]], np.nan)
        return values, {"date_order": orders[0] if len(orders) == 1 else None}

    def _date_order(
        self, cells: Categories, read: dict[DateOrder, np.ndarray], orders: list[DateOrder]
    ) -> DateOrder:
        """The order that the table's other dates show, or else the stored one."""
        texts = (self.source.cells(position) for position in range(len(self.source.names)))
        dated = (
            without_markers(other, self.column)
            for other in texts
            if isinstance(other, Categories)
            and any(dates.is_date_or_time(text.strip()) for text in other.levels[:5])
        )
        shown_orders = (
            _best_orders(other, dates.read_dates(other.levels)) for other in islice(dated, MAX_WITNESSES)
        )
        elsewhere = {best[0] for best in shown_orders if len(best) == 1}
        for order in (elsewhere.pop() if len(elsewhere) == 1 else None, self.column.date_order):
            if order in orders:
                return order
        differs = np.ptp([read[order] for order in orders], axis=0) > 0
        ways = self.source.advice(*(("date-order", order) for order in orders))
        cause = f"is a date in more than one order of day, month and year: {ways}"
        raise self.source.fault(self.position, *first_of(cells, differs), cause)

    def times(self, cells: Categories, read: np.ndarray) -> np.ndarray:
        self._refuse_strays(cells, read)
        return per_row(cells, read, np.nan)

    def _refuse_strays(self, cells: Categories, values: np.ndarray) -> None:
        if (unread := np.isnan(values)).any():
            raise self._stray(cells, unread)

    def _stray(self, cells: Categories, unread: np.ndarray) -> InputError:
        row, text = first_of(cells, unread)
        more = int(counts(cells)[unread].sum()) - 1
        cause = f"is not a {self.column.kind}" + f" (nor are {more:,} more)" * (more > 0)
        ways = self._ways_out(("missing", text))
        if row == 0 and self.source.is_file and not self.source.named:
            ways += ", or --header if this line names the columns"
        return self.source.fault(self.position, row, text, f"{cause}: {ways}")

    def _ways_out(self, *options: tuple[str, str]) -> str:
        if not self.stored:
            options += (("categorical", self.column.name),)
        return f"correct it, or {self.source.advice(*options)}" if options else "correct it"


def _best_orders(cells: Categories, read: dict[DateOrder, np.ndarray]) -> list[DateOrder]:
    """The orders under which the most rows are dates."""
    rows = counts(cells)
    unread = {order: rows[np.isnan(values)].sum() for order, values in read.items()}
    best = [order for order in read if unread[order] == min(unread.values())]
    # 16/12/06 could begin with its year, but that is believed only if the dates then lie closer together.
    if "ymd" in best and len(best) > 1 and not unread["ymd"] and cells.levels:
        spans = {order: np.ptp(read[order]) for order in best}
        if spans["ymd"] >= spans[best[0]] and (read["ymd"] != read[best[0]]).any():
            best.remove("ymd")
    return best
