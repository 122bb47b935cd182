"""Reading a large text file with polars, with the result that the csv module would give."""

from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from backpass.errors import InputError
from backpass.tables.columns import Categories, DecimalMark
from backpass.tables.dates import ISO
from backpass.tables.frames import as_text, polars_cells
from backpass.tables.layout import MOST_FOOTER_ROWS, Layout, footer_start
from backpass.tables.missing import ANYWHERE
from backpass.tables.numerals import read_numerals
from backpass.tables.options import MOST_CELL_CHARACTERS, ReadOptions
from backpass.tables.records import lines_of, records
from backpass.tables.sources import Cells

_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M"}


@dataclass
class Bulk:
    """Rows of one width, parsed as floats where the first rows show plain numbers."""

    data: bytes
    layout: Layout
    decimal: DecimalMark | None
    separator: str = ","
    quotes: bool = True
    start: int = 0  # lines above the rows
    frame: pl.DataFrame = field(init=False)
    _texts: dict[int, Categories] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rows = [row.cells for row in self.layout.sample if len(row.cells) == self.layout.width]
        self._samples = [list(set(cells) - ANYWHERE) for cells in zip(*rows, strict=True)] or [
            []
        ] * self.layout.width
        self._numeric = [self._is_numeric(sample) for sample in self._samples]
        marked = any(
            cell and cell in ANYWHERE
            for row in rows
            for cell, numeric in zip(row, self._numeric, strict=True)
            if numeric
        )
        if self.decimal != "," and not marked:
            try:
                self.frame = self._read([pl.Float64 if numeric else pl.String for numeric in self._numeric])
            except pl.exceptions.ComputeError:
                pass  # a later cell is not a plain number
            else:
                return
        self.frame = self._read([pl.String] * self.layout.width)

    def _is_numeric(self, sample: list[str]) -> bool:
        """Whether the cells are plain numbers that leave no doubt about their decimal mark."""
        if self.decimal == ",":
            if "." in "".join(sample):
                return False
            sample = [cell.replace(",", ".") for cell in sample]
        if not sample or not sample[0].lstrip("+-.")[:1].isdigit():
            return False
        under = read_numerals(sample).under
        return "," not in under or (self.decimal is not None and not np.isnan(under["."]).any())

    def _read(self, types: list[type[pl.DataType]], columns: list[int] | None = None) -> pl.DataFrame:
        return pl.read_csv(
            self.data,
            has_header=False,
            skip_lines=self.start,
            separator=self.separator,
            quote_char='"' if self.quotes else None,
            schema={f"column_{position}": dtype for position, dtype in enumerate(types)},
            columns=columns,
        )

    @property
    def rows(self) -> int:
        return self.frame.height

    def text(self, position: int) -> Categories:
        if position not in self._texts:
            series = self.frame.to_series(position)
            if series.dtype != pl.String:
                series = self._read([pl.String] * self.layout.width, [position]).to_series()
            self._texts[position] = as_text(polars_cells(series))
        return self._texts[position]

    def cells(self, position: int) -> Cells:
        series, sample = self.frame.to_series(position), self._samples[position]
        if series.dtype != pl.String:
            return series.to_numpy()
        is_iso = bool(sample) and all(map(ISO.fullmatch, sample))
        if not self._numeric[position] and not is_iso:
            return self.text(position)
        stripped = series.str.strip_chars()
        if is_iso:
            form = _ISO_FORMATS.get(len(sample[0]), "%Y-%m-%d{}%H:%M:%S%.f").format(sample[0][10:11])
            parsed = stripped.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            if not stripped.filter(parsed.is_not_null()).str.contains(r"^[1-9]\d{3}-").all():
                return self.text(position)
        elif self.decimal == ",":
            parsed = stripped.str.replace_many([".", ","], ["x", "."]).cast(pl.Float64, strict=False)
        else:
            parsed = stripped.cast(pl.Float64, strict=False)
        unread = stripped.filter(parsed.is_null()).drop_nulls().unique()
        return parsed.to_numpy() if unread.is_in(list(ANYWHERE)).all() else self.text(position)

    def longest_cell(self) -> int:
        lengths = self.frame.select(pl.col(pl.String).str.len_bytes().max())
        return max((length or 0 for length in lengths.row(0)), default=0) if lengths.width else 0


def read_tidy(data: bytes, layout: Layout, options: ReadOptions, decimal: DecimalMark | None) -> Bulk | None:
    """The file's rows as they stand, or None if any of them needs the csv module's care."""
    separator, first = options.separator or ",", layout.sample[0]
    above = "".join(islice(lines_of(data), first.line - 1)).encode()
    if separator == " " or layout.width == 1 or above.count(b"\n") != first.line - 1:
        return None
    quoted = options.quotes and data.find(b'"', len(above)) >= 0
    if quoted and data.find(f'{separator} "'.encode(), len(above)) >= 0:
        return None
    end = _end_of_rows(data, separator)
    if _has_footer(data, end, layout, options):
        return None
    try:
        bulk = Bulk(
            data if len(data) - end < 2 else data[:end], layout, decimal, separator, quoted, first.line - 1
        )
    except pl.exceptions.PolarsError:
        return None
    is_tidy = _is_even(bulk, len(above)) and bulk.longest_cell() <= MOST_CELL_CHARACTERS
    return bulk if is_tidy else None


def _end_of_rows(data: bytes, separator: str) -> int:
    """Where the last line that holds anything ends."""
    tail = data[-(2**20) :]
    last = len(data) - len(tail) + len(tail.rstrip(b" \t\r\n" + separator.encode()))
    return data.find(b"\n", last) + 1 or len(data)


def _has_footer(data: bytes, end: int, layout: Layout, options: ReadOptions) -> bool:
    start = end
    for _ in range(MOST_FOOTER_ROWS):
        start = max(data.rfind(b"\n", 0, start), 0)
    try:
        last = [
            record for record in records(data[start:end], replace(options, skip=None)) if any(record.cells)
        ]
    except InputError:
        return True
    return footer_start(last, layout) < len(last)


def _is_even(bulk: Bulk, start: int) -> bool:
    """Whether no row is short or empty. polars refuses a long row, but fills a short one with nulls."""
    frame = bulk.frame
    blank = [
        pl.col(name).is_null() | (pl.col(name).str.strip_chars() == "")
        if dtype == pl.String
        else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    ]
    always_filled = any(series.dtype != pl.String and not series.null_count() for series in frame)
    if not always_filled and frame.select(pl.all_horizontal(blank).any()).item():
        return False
    if not frame.to_series(-1).null_count():
        return True
    marks = bulk.data.count(bulk.separator.encode(), start)
    if bulk.quotes:
        inside = frame.select(pl.col(pl.String).str.count_matches(bulk.separator, literal=True).sum())
        marks -= sum(inside.row(0)) if inside.width else 0
    return marks == frame.height * (frame.width - 1)
