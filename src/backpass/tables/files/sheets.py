"""A worksheet as a chunk."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from backpass.errors import InputError, require, unknown
from backpass.tables.chunk import Chunk, Tell, shown
from backpass.tables.columns import Categories, Values
from backpass.tables.files.grid import Grid, source_of
from backpass.tables.files.layout import Record, find_layout
from backpass.tables.files.records import head
from backpass.tables.kinds.numerals import shown_mark
from backpass.tables.libraries import label, native
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Schema


class _Number(str):
    """The text of a cell that holds a number. Text such as 007 keeps its own spelling."""


def sheet_chunk(data: bytes, file: str, options: ReadOptions, known: Schema | None, tell: Tell) -> Chunk:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {one.name: one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet}
        wanted = list(sheets) if options.sheet is None else [_chosen(options.sheet, list(sheets))]
        sheet = max(
            (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted),
            key=lambda one: (sheets[one.name].visible == SheetVisibleEnum.Visible, one.height * one.width),
            default=None,
        )
    except CalamineError as error:
        raise InputError(f"the workbook cannot be read: {str(error).splitlines()[0]}") from None
    require(sheet and sheet.start and sheet.height, "the sheet is empty")
    assert sheet and sheet.start
    if len(wanted) > 1:
        tell(f"of {len(wanted)} sheets the largest, {shown(sheet.name)}, is read (--sheet picks another)")
    rows = enumerate(sheet.to_python(), sheet.start[0] + 1)
    records = [Record(line, list(map(_text, cells))) for line, cells in rows if line > (options.skip or 0)]
    layout = find_layout(head(records), options, known, tell)
    # A number cell always has a point here, so a comma can only come from a number typed as text.
    decimal = shown_mark(cell for row in layout.sample for cell in row.cells if "," in cell) or "."
    source = source_of(layout, None)._replace(is_sheet=True, decimal=decimal)
    chunk = Grid(file, layout, source, known, tell).chunk(records)
    return replace(chunk, columns=list(map(_typed, chunk.columns)))


def _chosen(sheet: str, names: list[str]) -> str:
    by_label = {str(number): name for number, name in enumerate(names, 1)}
    by_label |= {name.casefold(): name for name in names}
    if sheet.casefold() not in by_label:
        raise unknown("sheet", sheet, names)
    return by_label[sheet.casefold()]


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return _Number(label(cell)) if isinstance(cell, int | float) else label(cell)


def _typed(text: Categories) -> Values:
    """As numbers, if the column holds nothing else."""
    if not any(text.levels) or not all(isinstance(level, _Number) for level in text.levels if level):
        return text
    numbers = [None if not x else int(x) if x.lstrip("-").isdecimal() else float(x) for x in text.levels]
    return native(np.array(numbers, object))[text.codes]
