"""A worksheet as a source."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace

import fastexcel

from backpass.errors import InputError, require, unknown
from backpass.tables.columns import Column
from backpass.tables.files.layout import Record, find_layout
from backpass.tables.files.records import head
from backpass.tables.grids import grid_source
from backpass.tables.kinds.numerals import shown_mark
from backpass.tables.options import MAX_SHEET_CELLS, ReadOptions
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
                    width * int(extent[2]) <= MAX_SHEET_CELLS,
                    f"a sheet spans more than {MAX_SHEET_CELLS:,} cells: "
                    "delete its stray cells, or save it as CSV",
                )


def sheet_source(data: bytes, options: ReadOptions, known: Sequence[Column] | None) -> Source:
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        wanted = names if options.sheet is None else [_chosen(options.sheet, names)]
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in wanted)
        sheet = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))
        require(sheet.height * sheet.width, "the sheet is empty")
        floats = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
        grid = _grid(sheet, floats)
    except fastexcel.FastExcelError as error:
        raise InputError(f"the workbook cannot be read: {str(error).splitlines()[0]}") from None
    grid = grid[options.skip or 0 :]
    layout = find_layout(head(grid), options, known)
    # A number cell always has a point here, so a comma can only come from a number typed as text.
    decimal = shown_mark(cell for row in layout.sample for cell in row.cells if "," in cell) or "."
    source = grid_source(grid, layout, None, decimal)
    if len(wanted) == 1:
        return source
    choice = f"of {len(names)} sheets the largest, {shown(sheet.name)}, is read (--sheet picks another)"
    return replace(source, notes=(choice, *source.notes))


def _chosen(sheet: str, names: list[str]) -> str:
    by_label = {str(number): name for number, name in enumerate(names, 1)} | {
        name.casefold(): name for name in names
    }
    if sheet.casefold() not in by_label:
        raise unknown("sheet", sheet, names)
    return by_label[sheet.casefold()]


def _grid(sheet: fastexcel.ExcelSheet, floats: fastexcel.ExcelSheet) -> list[Record]:
    """The cells as text. fastexcel's text rounds a number, so numbers come from `floats`."""
    columns = [
        list(map(_cell, texts.to_list(), numbers.to_list()))
        for texts, numbers in zip(sheet.to_polars(), floats.to_polars(), strict=True)
    ]
    return [Record(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1)]


def _cell(text: str | None, number: float | None) -> str:
    if text is None:
        return ""
    if number is None or not text[-1:].isdigit() or ":" in text:
        return _DAY_ZERO.sub("", text).removesuffix(" 00:00:00")
    # Text such as 007 keeps its spelling.
    return text if float(text) == number else repr(number)
