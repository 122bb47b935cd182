"""A file's contents without their compression, a block at a time."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any

from backpass.errors import InputError, require
from backpass.tables.options import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_SHEET_CELLS

BLOCK_BYTES = 2**22
_COMPRESSED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh[1-9]1AY": bz2,
    rb"\xfd7zXZ": lzma,
    rb"\(\xb5/\xfd": zstd,
}
_UNPACKING = zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile
_DAMAGE = OSError, EOFError, RuntimeError, ValueError, *_UNPACKING
_WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,8})"')
_ZIP, _OLD_WORKBOOK = b"PK\3\4", b"\xd0\xcf\x11\xe0"


def is_workbook(contents: bytes) -> bool:
    return contents.startswith((_ZIP, _OLD_WORKBOOK))


def is_parquet(contents: bytes) -> bool:
    return contents.startswith(b"PAR1") and b"\0" in contents


def check_expansion(size: int, packed_size: int, advice: str = ": unpack it first if that is right") -> None:
    require(
        size <= max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_size),
        f"the file expands to more than {MAX_EXPANSION} times its size{advice}",
    )


def unpacked(file: IO[bytes]) -> Iterator[bytes]:
    """The table's bytes. A workbook stays the archive that it is."""
    with _as_damage():
        stream, size = _contents(file), 0
        while block := stream.read(BLOCK_BYTES):
            size += len(block)
            check_expansion(size, file.tell())
            yield block


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"the compressed file is damaged or cut short ({error}): fetch it again") from None


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


def _contents(file: IO[bytes]) -> IO[bytes]:
    packed_size, stream = file.seek(0, io.SEEK_END), file
    start = _start(file)
    for signature, module in _COMPRESSED.items():
        if re.match(signature, start):
            stream = module.open(file)
    if _start(stream).startswith(_ZIP):
        archive = zipfile.ZipFile(stream)
        check_expansion(sum(entry.file_size for entry in archive.infolist()), packed_size)
        names = [x for x in archive.namelist() if not x.endswith("/") and not x.startswith("__MACOSX")]
        if not any(name in _WORKBOOK_PARTS for name in names):
            require(len(names) == 1, f"the archive holds {len(names)} files: unpack the one with the table")
            member = archive.open(names[0])
            require(not is_workbook(_start(member)), "the archive holds a workbook or an archive: unpack it")
            return member
        _check_extents(archive)
        stream.seek(0)
    return stream


def _check_extents(archive: zipfile.ZipFile) -> None:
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
