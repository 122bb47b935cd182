"""Reading a table from a file: delimited text, Parquet or a workbook, compressed or not.

The contents say what a file is, so its name does not matter and standard input works like a file.
"""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backpass.errors import InputError, require
from backpass.tables.assembly import assemble
from backpass.tables.columns import Column, Table
from backpass.tables.frames import frame_source
from backpass.tables.grids import text_source
from backpass.tables.options import DEFAULTS, FREE_EXPANSION_BYTES, MOST_EXPANSION, ReadOptions
from backpass.tables.sources import Source

__all__ = ["ReadOptions", "read_table"]

_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeError)
_WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_NOT_A_TABLE = re.compile(r'\s*(\[\s*)?\{\s*"|\s*<(!doctype|html|\?xml)|%PDF-', re.IGNORECASE)
_FORMATS = "CSV, TSV, text separated by spaces, Parquet or xlsx"


def read_table(
    path: str | os.PathLike[str], options: ReadOptions = DEFAULTS, *, known: Sequence[Column] | None = None
) -> Table:
    """The typed table in a file, or on standard input for `-`, with a row for each data row, in order.

    With `known`, the table holds those columns, typed as stored, and the file's others are ignored.
    """
    piped = os.fspath(path) == "-"
    try:
        data = sys.stdin.buffer.read() if piped else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        source = _source(data, options, known)
        require(source.rows, "the file has a header and no data rows")
        return assemble(source, options, known)
    except InputError as error:
        raise InputError(f"{'standard input' if piped else path}: {error}") from None


def _source(data: bytes, options: ReadOptions, known: Sequence[Column] | None) -> Source:
    try:
        data, is_workbook = _unpacked(data)
    except _DAMAGE as error:
        raise InputError(f"the compressed file is damaged or cut short ({error}): fetch it again") from None
    if is_workbook:
        from backpass.tables.sheets import sheet_source

        return sheet_source(data, options, known)
    require(options.sheet is None, "--sheet is for workbooks, and this file is not one")
    if data.startswith(b"PAR1") and b"\0" in data:
        return _parquet_source(data)
    return text_source(_utf8(data, options.encoding), options, known)


def _most_bytes(packed: bytes) -> int:
    return max(FREE_EXPANSION_BYTES, MOST_EXPANSION * len(packed))


def _unpacked(data: bytes) -> tuple[bytes, bool]:
    """The contents without their compression, and whether they are a workbook."""
    most = _most_bytes(data)
    too_large = (
        f"the file expands to more than {MOST_EXPANSION} times its size: unpack it first if that is right"
    )
    for signature, module in _COMPRESSED.items():
        if re.match(signature, data):
            with module.open(io.BytesIO(data)) as stream:
                unpacked = io.BytesIO()
                while block := stream.read(2**22):
                    unpacked.write(block)
                    require(unpacked.tell() <= most, too_large)
            data = unpacked.getvalue()
            break
    if not data.startswith(b"PK\3\4"):
        return data, data.startswith(_OLD_WORKBOOK)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        require(sum(entry.file_size for entry in archive.infolist()) <= most, too_large)
        names = [
            name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
        ]
        if any(name in _WORKBOOK_PARTS for name in names):
            from backpass.tables.sheets import check_extents

            check_extents(archive)
            return data, True
        require(len(names) == 1, f"the archive holds {len(names)} files: unpack the one with the table")
        return archive.read(names[0]), False


def _utf8(data: bytes, encoding: str | None) -> bytes:
    from bs4.dammit import UnicodeDammit

    require(data, "the file is empty")
    named = [encoding] if encoding else []
    decoded = UnicodeDammit(data, known_definite_encodings=named, user_encodings=["utf-8", "cp1252"])
    require(
        not encoding
        or decoded.tried_encodings[0][0] == decoded.original_encoding == decoded.find_codec(encoding),
        f"the file cannot be read in the encoding {encoding!r}: check that name",
    )
    text = decoded.unicode_markup or ""
    start = text[:4096]
    is_binary = len(re.findall(r"[\0-\x08]", start)) > 0.01 * len(start) + 4
    require(not is_binary and not _NOT_A_TABLE.match(start), f"this is not a table: give {_FORMATS}")
    unchanged = decoded.original_encoding == "utf-8" and not decoded.contains_replacement_characters
    return decoded.markup if unchanged else text.encode(errors="replace")


def _parquet_source(data: bytes) -> Source:
    import polars as pl

    try:
        scan = pl.scan_parquet(data)
        cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        require(cells <= _most_bytes(data), f"the file expands to more than {MOST_EXPANSION} times its size")
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"the Parquet file is damaged or cut short ({str(error).splitlines()[0]})") from None
    return replace(frame_source(frame), is_file=True)
