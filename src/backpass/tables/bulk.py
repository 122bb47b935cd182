"""Reading a large text file with polars, with the result that the csv module would give."""

import codecs
import re
from dataclasses import dataclass, field, replace
from itertools import islice

import polars as pl

from backpass.errors import InputError
from backpass.tables.columns import Categories, DecimalMark
from backpass.tables.files.layout import MAX_FOOTER_ROWS, Layout, footer_start, is_blank
from backpass.tables.files.records import Block, lines_of, plain_quotes, records
from backpass.tables.frames import as_text, polars_cells
from backpass.tables.kinds.calendar import ISO
from backpass.tables.kinds.missing import ANYWHERE
from backpass.tables.kinds.numerals import read_numerals
from backpass.tables.options import MAX_CELL_CHARACTERS, ReadOptions
from backpass.tables.sources import Cells

_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S"}
# At the start of its input, polars takes these for zlib's header or for a byte-order mark.
_MISTAKEN = (b"x^", b"x\x01", b"x\xda", codecs.BOM_UTF8)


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
        if self.data.startswith(_MISTAKEN):
            self.data, self.start = b"\n" + self.data, self.start + 1
        rows = [row.cells for row in self.layout.sample if len(row.cells) == self.layout.width]
        self._samples = [list(set(cells) - ANYWHERE) for cells in zip(*rows, strict=True)] or [
            []
        ] * self.layout.width
        self._numeric = [self._is_numeric(sample) for sample in self._samples]
        self._is_iso = [bool(sample) and all(map(ISO.fullmatch, sample)) for sample in self._samples]
        types: list[pl.DataType] = [
            pl.String()
            if numeric or is_iso or 2 * len(sample) > len(rows)
            else pl.Categorical(pl.Categories.random())
            for sample, numeric, is_iso in zip(self._samples, self._numeric, self._is_iso, strict=True)
        ]
        floats = [
            numeric and self.decimal != "," and not any(row[place] and row[place] in ANYWHERE for row in rows)
            for place, numeric in enumerate(self._numeric)
        ]
        try:
            self.frame = self._read(
                [pl.Float64() if plain else dtype for plain, dtype in zip(floats, types, strict=True)]
            )
        except pl.exceptions.ComputeError:  # a later cell is not a plain number
            self.frame = self._read(types)

    def _is_numeric(self, sample: list[str]) -> bool:
        """Whether the cells are plain numbers that leave no doubt about their decimal mark."""
        if self.decimal == ",":
            if "." in "".join(sample):
                return False
            sample = [cell.replace(",", ".") for cell in sample]
        if not sample or not sample[0].lstrip("+-.")[:1].isdigit():
            return False
        if "," not in read_numerals(sample).under:
            return True
        return self.decimal is not None and all(re.fullmatch(r"-?[0-9]+\.[0-9]{3}", cell) for cell in sample)

    def _read(self, types: list[pl.DataType], columns: list[int] | None = None) -> pl.DataFrame:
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
            if series.dtype == pl.Float64:
                series = self._read([pl.String()] * self.layout.width, [position]).to_series()
            self._texts[position] = as_text(polars_cells(series))
        return self._texts[position]

    def cells(self, position: int) -> Cells:
        series = self.frame.to_series(position)
        if series.dtype == pl.Float64:
            return series.to_numpy()
        if self._is_iso[position]:
            first = self._samples[position][0]
            form = _ISO_FORMATS.get(len(first), "%Y-%m-%d{}%H:%M:%S%.f").format(first[10:11])
            parsed = series.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            # polars takes 24-01-31 for the year 24, and passes over blanks inside a time.
            if (parsed.is_not_null() & ~series.str.contains(f"^(?:{ISO.pattern})$")).any():
                return self.text(position)
        elif self._numeric[position]:
            plain = series.str.strip_chars()
            if self.decimal == ",":
                plain = plain.str.replace_many([".", ","], ["x", "."])
            parsed = plain.cast(pl.Float64, strict=False)
        else:
            return self.text(position)
        unread = series.filter(parsed.is_null()).drop_nulls().unique().str.strip_chars()
        return parsed.to_numpy() if unread.is_in(list(ANYWHERE)).all() else self.text(position)

    def longest_cell(self) -> int:
        texts = (
            series.unique() if series.dtype.base_type() == pl.Categorical else series for series in self.frame
        )
        lengths = (
            series.cast(pl.String).str.len_bytes().max() for series in texts if series.dtype != pl.Float64
        )
        return max((length for length in lengths if isinstance(length, int)), default=0)


def read_tidy(block: Block, layout: Layout, options: ReadOptions, decimal: DecimalMark | None) -> Bulk | None:
    """The file's rows as they stand, or None if any of them needs the csv module's care."""
    data, separator = block.data, options.separator or ","
    start = max(0, layout.sample[0].line - block.line)
    above = "".join(islice(lines_of(data), start)).encode()
    if separator == " " or layout.width == 1 or above.count(b"\n") != start:
        return None
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):  # polars ends no line at a lone CR
        return None
    quoted = options.quotes and data.find(b'"', len(above)) >= 0
    if quoted:
        quotes = plain_quotes(memoryview(data)[len(above) :], separator)
        if quotes is None or len(quotes) % 2:  # polars reads these in its own way, or panics
            return None
    end = _end_of_rows(data, separator)
    if block.is_last and _has_footer(data, end, layout, options):
        return None
    try:
        bulk = Bulk(data if len(data) - end < 2 else data[:end], layout, decimal, separator, quoted, start)
    except pl.exceptions.PolarsError:
        return None
    is_tidy = _is_even(bulk, len(above)) and bulk.longest_cell() <= MAX_CELL_CHARACTERS
    return bulk if is_tidy else None


def _end_of_rows(data: bytes, separator: str) -> int:
    """Where the last line that holds anything ends."""
    tail = data[-(2**20) :]
    last = len(data) - len(tail) + len(tail.rstrip(b" \t\r\n" + separator.encode()))
    return data.find(b"\n", last) + 1 or len(data)


def _has_footer(data: bytes, end: int, layout: Layout, options: ReadOptions) -> bool:
    start = end
    for _ in range(MAX_FOOTER_ROWS):
        start = max(data.rfind(b"\n", 0, start), 0)
    try:
        last = [
            record
            for record in records(Block(data[start:end]), replace(options, skip=None))
            if not is_blank(record.cells)
        ]
    except InputError:
        return True
    return footer_start(last, layout) < len(last)


def _is_even(bulk: Bulk, start: int) -> bool:
    """Whether no row is short or empty. polars refuses a long row, but fills a short one with nulls."""
    frame, text = bulk.frame, pl.exclude(pl.Float64).cast(pl.String)
    floats = [series for series in frame if series.dtype == pl.Float64]
    if all(series.has_nulls() for series in floats):
        blank = text.str.strip_chars().fill_null("") == ""
        if frame.select(pl.all_horizontal(pl.col(pl.Float64).is_null(), blank).any()).item():
            return False
    if not frame.to_series(-1).has_nulls():
        return True
    marks = bulk.data.count(bulk.separator.encode(), start)
    if bulk.quotes and len(floats) < frame.width:
        marks -= sum(frame.select(text.str.count_matches(bulk.separator, literal=True).sum()).row(0))
    return marks == frame.height * (frame.width - 1)
