"""The parts of an input: the files that a pattern names, a query or an array."""

import glob
import io
import mmap
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from backpass.errors import InputError, require
from backpass.tables import chunk as chunking
from backpass.tables.chunk import BYTES_PER_CELL, Chunk, Places, Share, Tell
from backpass.tables.conversion import chunk_of
from backpass.tables.files.decoding import utf8
from backpass.tables.files.delimited import text_chunks
from backpass.tables.files.packing import is_parquet, is_workbook, unpacked
from backpass.tables.files.records import SEPARATORS
from backpass.tables.files.scratch import View, scratch_file
from backpass.tables.libraries import is_a
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Schema

PIPED_BYTES = 16 * 2**20  # held in memory; more goes to a scratch file
SURVEYED_BYTES = 2**21  # of the file as it lies: far more than a decompressor reads ahead
COUNTED_BYTES = 2**19
_HIDDEN = (".", "_")  # such as the _SUCCESS and .crc files that Spark leaves beside its parts


Numbered = Iterator[tuple[int, Chunk]]  # each with its number in its part, whoever reads it


class Files(tuple[str | os.PathLike[str], ...]):
    """Paths, patterns and folders, or - for standard input."""


def paths_of(given: str | os.PathLike[str]) -> list[str]:
    """The file of that name, or else the files that are in that folder or match that pattern, sorted."""
    name = os.fspath(given)
    is_folder = name not in ("", "-") and os.path.isdir(name)  # noqa: PTH112
    if not is_folder and (os.path.lexists(name) or glob.escape(name) == name):
        return [name]
    pattern = Path(glob.escape(name)) / "*" if is_folder else Path(name)
    hidden = () if pattern.name.startswith(_HIDDEN) else _HIDDEN
    matches = sorted(glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    found = [path for path in matches if Path(path).is_file() and not Path(path).name.startswith(hidden)]
    require(found, f"{name}: {'the folder holds no files' if is_folder else 'no file matches this pattern'}")
    return found


def is_streamed(data: Any) -> bool:
    """Whether it is a query or a memory map, which may not fit in memory."""
    is_mapped = isinstance(data, np.memmap) and data.ndim == 2 and data.size > 0
    return is_mapped or is_a(data, "polars", "LazyFrame")


def parts_of(data: Any, options: ReadOptions, expected: Schema | None, cleanup: ExitStack) -> list[Part]:
    if isinstance(data, Files):
        return [FilePart(path, options, expected, cleanup) for name in data for path in paths_of(name)]
    if is_a(data, "polars", "LazyFrame"):
        return [SlicedPart(_result(data, cleanup))]
    if is_streamed(data):
        return [SlicedPart(data)]
    return [HeldPart(data if isinstance(data, Chunk) else chunk_of(data))]


def _result(query: Any, cleanup: ExitStack) -> Any:
    """One run's rows, as a second run may give others, or the same in another order."""
    from backpass.tables.files.parquet import Parquet, sink

    rows = chunking.CHUNK_CELLS // max(1, len(query.collect_schema())) + 1
    if (first := query.head(rows).collect(engine="streaming")).height < rows:
        return first
    del first
    write = partial(sink, query, compression="lz4", statistics=False, row_group_size=rows // 4 + 1)
    return Parquet(scratch_file(cleanup, write), None)


@dataclass(frozen=True)
class HeldPart:
    """What is in memory already, and so is never large."""

    chunk: Chunk
    label, size, cells = "", 0, 0

    @property
    def rows(self) -> int:
        return self.chunk.rows

    def chunks(self, share: Share, tell: Tell) -> Numbered:
        if share[0] == 0:
            yield 0, self.chunk


@dataclass(frozen=True)
class SlicedPart:
    """What can be sliced by rows: a Parquet file, a query's result or a memory map."""

    frame: Any
    label: str = ""
    size: int = 0  # of its file, which shows whether the cells are long text

    @property
    def rows(self) -> int:
        return self.frame.shape[0]

    @property
    def cells(self) -> int:
        return max(self.rows * self.frame.shape[1], self.size // BYTES_PER_CELL * bool(self.rows))

    def chunks(self, share: Share, tell: Tell) -> Numbered:
        height, (rank, ranks) = self.rows, share
        # As many chunks for each rank, and all of one size, so that the shares are even.
        count = ranks * max(1, -(-self.cells // (chunking.CHUNK_CELLS * ranks)))
        for number in range(rank, count, ranks):
            yield number, self._chunk(height * number // count, height * (number + 1) // count)

    def _chunk(self, start: int, stop: int) -> Chunk:
        chunk = chunk_of(_detached(self.frame[start:stop]))
        return replace(
            chunk,
            source=chunk.source._replace(is_file=bool(self.label)),
            places=(Places(self.label, "row", range(start + 1, stop + 1)),),
            row_cells=self.cells // max(1, self.rows),
        )


def _detached(rows: Any) -> Any:
    """Rows of a memory map as a copy, with the pages that they came from handed back."""
    owner, mode = rows, None
    while isinstance(owner, np.ndarray):
        owner, mode = owner.base, getattr(owner, "mode", mode)
    if not isinstance(owner, mmap.mmap):
        return rows
    rows = rows.copy()
    # A copy-on-write map would lose its changes, and a map of unknown mode may be one.
    if mode not in (None, "c") and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
    return rows


class FilePart:
    """A file, whose contents say what format it has. What can be read only once, as a pipe can, is copied."""

    def __init__(self, path: str, options: ReadOptions, expected: Schema | None, cleanup: ExitStack) -> None:
        self.label, self._options = "standard input" if path == "-" else path, options
        self._file: Path | IO[bytes] | bytes = Path(path)
        self._expected = expected
        try:
            with ExitStack() as opened:
                file = sys.stdin.buffer if path == "-" else opened.enter_context(Path(path).open("rb"))
                self.is_piped = path == "-" or not Path(path).is_file()
                if self.is_piped:
                    self._file = _copy(file, cleanup)
            with self._open() as file:
                self.size = file.seek(0, io.SEEK_END)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def _open(self) -> IO[bytes]:
        if isinstance(file := self._file, Path):
            return file.open("rb")
        return io.BytesIO(file) if isinstance(file, bytes) else io.BufferedReader(View(file))

    @cached_property
    def _survey(self) -> tuple[str, int]:
        """Its format, and about how many cells it has if it is text."""
        with self._open() as file:
            start, size = b"", 0
            for block in unpacked(file):  # which refuses a file that expands too far before any is parsed
                start, size = start + block[: COUNTED_BYTES - len(start)], size + len(block)
                if file.tell() >= SURVEYED_BYTES:
                    break
            size = size * self.size // max(1, file.tell())
        if is_workbook(start):
            return "workbook", 0
        require(self._options.sheet is None, "--sheet is for workbooks, and this file is not one")
        if is_parquet(start):
            return "parquet", 0
        marks = (*SEPARATORS, self._options.separator or " ")
        cells = max(start.count(mark.encode()) for mark in marks) + start.count(b"\n")
        return "text", int(size * max(cells / max(1, len(start)), 1 / BYTES_PER_CELL))

    @cached_property
    def _parquet(self) -> SlicedPart:
        from backpass.tables.files.parquet import Parquet

        with self._open() as file:
            contents = self._file if file.read(4) == b"PAR1" else b"".join(unpacked(file))
        return SlicedPart(Parquet(contents, self.size), self.label, self.size)

    @property
    def cells(self) -> int:
        """An estimate."""
        return self._parquet.cells if self._survey[0] == "parquet" else self._survey[1]

    def chunks(self, share: Share, tell: Tell) -> Numbered:
        if self._survey[0] == "parquet":
            yield from self._parquet.chunks(share, tell)
            return
        with self._open() as file:
            if self._survey[0] == "text":
                blocks = utf8(unpacked(file), self._options.encoding)
                yield from text_chunks(blocks, self.label, self._options, self._expected, share, tell)
            elif share[0] == 0:
                from backpass.tables.files.sheets import sheet_chunk

                contents = b"".join(unpacked(file))
                yield 0, sheet_chunk(contents, self.label, self._options, self._expected, tell)


Part = HeldPart | SlicedPart | FilePart


def _copy(pipe: IO[bytes], cleanup: ExitStack) -> IO[bytes] | bytes:
    start = pipe.read(PIPED_BYTES)
    if len(start) < PIPED_BYTES:
        return start

    def write(file: IO[bytes]) -> None:
        file.write(start)
        shutil.copyfileobj(pipe, file)

    return scratch_file(cleanup, write)
