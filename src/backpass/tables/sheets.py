"""A worksheet as a source."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace

import fastexcel

from backpass.errors import InputError, require, unknown
from backpass.tables.columns import Column
from backpass.tables.grids import grid_source
from backpass.tables.layout import Record, find_layout
from backpass.tables.options import MOST_SHEET_CELLS, ReadOptions
from backpass.tables.records import head
from backpass.tables.sources import Source, shown

_DAY_ZERO = re.compile(r"^1899-12-3[01] ")  # a time of day is stored as a moment of this day
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,8})"')


def check_extents(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full grid, so one cell in the far corner would exhaust memory."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as stream:
                extent = _EXTENT.search(stream.read(4096))
            if extent:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(extent[1])))
                require(
                    width * int(extent[2]) <= MOST_SHEET_CELLS,
                    f"a sheet spans more than {MOST_SHEET_CELLS:,} cells: "
                    "delete its stray cells, or save it as CSV",
                )


def sheet_source(data: bytes, options: ReadOptions, known: Sequence[Column] | None) -> Source:
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        for name in names if options.sheet is None else [_chosen(options.sheet, names)]:
            if grid := _grid(book, name, hidden_too=options.sheet is not None):
                break
        else:
            raise InputError("the sheet is empty")
    except fastexcel.FastExcelError as error:
        raise InputError(f"the workbook cannot be read: {str(error).splitlines()[0]}") from None
    grid = grid[options.skip or 0 :]
    source = grid_source(grid, find_layout(head(grid), options, known), None, ".")
    if len(names) == 1 or options.sheet is not None:
        return source
    return replace(
        source, notes=(f"of {len(names)} sheets, {shown(name)} is read (--sheet picks one)", *source.notes)
    )


def _chosen(sheet: str, names: list[str]) -> str:
    by_label = {str(number): name for number, name in enumerate(names, 1)} | {
        name.casefold(): name for name in names
    }
    if sheet.casefold() not in by_label:
        raise unknown("sheet", sheet, names)
    return by_label[sheet.casefold()]


def _grid(book: fastexcel.ExcelReader, name: str, hidden_too: bool) -> list[Record]:
    """The cells as text. fastexcel's text rounds a number, so numbers are loaded again as floats."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.height or not sheet.width or (sheet.visible != "visible" and not hidden_too):
        return []
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = [
        list(map(_cell, texts.to_list(), numbers.to_list()))
        for texts, numbers in zip(sheet.to_polars(), floats, strict=True)
    ]
    return [Record(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1)]


def _cell(text: str | None, number: float | None) -> str:
    if text is None:
        return ""
    if number is None or not text[-1:].isdigit() or ":" in text:
        return _DAY_ZERO.sub("", text).removesuffix(" 00:00:00")
    # Text such as 007 keeps its spelling.
    return text if float(text) == number else repr(number)
