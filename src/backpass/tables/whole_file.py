"""A whole file as a source: delimited text, Parquet or a workbook, compressed or not.

The contents say what a file is, so its name does not matter and standard input works like a file.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from backpass.errors import require
from backpass.tables.columns import Column
from backpass.tables.decoding import utf8
from backpass.tables.files.packing import is_parquet, is_workbook, unpacked
from backpass.tables.files.records import check_lines
from backpass.tables.frames import frame_source
from backpass.tables.grids import text_source
from backpass.tables.options import ReadOptions
from backpass.tables.sources import Source

NO_SHEETS = "--sheet is for workbooks, and this file is not one"


def file_source(file: IO[bytes], options: ReadOptions, known: Sequence[Column] | None) -> Source:
    data = b"".join(unpacked(file))
    if is_workbook(data):
        from backpass.tables.files.sheets import sheet_source

        return sheet_source(data, options, known)
    require(options.sheet is None, NO_SHEETS)
    if is_parquet(data):
        from backpass.tables.files.parquet import Parquet

        return replace(frame_source(Parquet(data, len(data))[:]), is_file=True)
    check_lines(data)
    return text_source(utf8(data, options.encoding), options, known)
