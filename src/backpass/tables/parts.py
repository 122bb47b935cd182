"""The parts of an input: the files that a pattern names, a query or an array."""

import glob
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from backpass.errors import InputError, require
from backpass.tables import chunks
from backpass.tables.chunks import BYTES_PER_CELL, Chunk, Part, Share
from backpass.tables.columns import Column
from backpass.tables.decoding import utf8_blocks
from backpass.tables.files.packing import is_parquet, is_workbook, unpacked
from backpass.tables.files.records import SEPARATORS
from backpass.tables.frame_chunks import FramePart, only_chunk
from backpass.tables.options import MAX_EXPANSION, ReadOptions
from backpass.tables.scratch import View, scratch_file
from backpass.tables.sources import Source
from backpass.tables.text_chunks import text_chunks
from backpass.tables.whole_file import NO_SHEETS, file_source

PIPED_BYTES = 16 * 2**20  # held in memory; more goes to a scratch file
SURVEYED_BYTES = 2**22  # several of bzip2's blocks, to show how far a file expands
COUNTED_BYTES = 2**19
_HIDDEN = (".", "_")  # such as the _SUCCESS and .crc files that Spark leaves beside its parts


def paths_of(given: str | os.PathLike[str]) -> list[str]:
    """The file of that name, or else the files that are in that folder or match that pattern, sorted."""
    name = os.fspath(given)
    is_folder = name not in ("", "-") and os.path.isdir(name)  # noqa: PTH112
    if not is_folder and (os.path.lexists(name) or glob.escape(name) == name):
        return [name]
    pattern = Path(glob.escape(name)) / "*" if is_folder else Path(name)
    found = [
        path
        for path in sorted(glob.glob(str(pattern), recursive=True))  # noqa: PTH207
        if Path(path).is_file()
        and (pattern.name.startswith(_HIDDEN) or not Path(path).name.startswith(_HIDDEN))
    ]
    require(found, f"{name}: {'the folder holds no files' if is_folder else 'no file matches this pattern'}")
    return found


def parts_of(data: Any, options: ReadOptions, cleanup: ExitStack) -> list[Part]:
    if isinstance(data, np.ndarray):
        require(data.ndim == 2, f"expected an array of rows x columns, and got the shape {data.shape}")
        return [FramePart("", data)]
    if is_query(data):
        return [FramePart("", _result(data, cleanup))]
    names = [data] if isinstance(data, str | os.PathLike) else data
    require(
        isinstance(names, list | tuple) and names and all(isinstance(n, str | os.PathLike) for n in names),
        "expected a path, a pattern, a list of paths, a polars LazyFrame or a 2-D array",
    )
    return [FilePart(path, options, cleanup) for name in names for path in paths_of(name)]


def is_query(data: object) -> bool:
    return "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame)


def _result(query: Any, cleanup: ExitStack) -> Any:
    """One run's rows, as a second run may give others, or the same in another order."""
    from backpass.tables.files.parquet import Parquet, sink

    rows = chunks.CHUNK_CELLS // max(1, len(query.collect_schema())) + 1
    if (first := query.head(rows).collect(engine="streaming")).height < rows:
        return first
    del first
    write = partial(sink, query, compression="lz4", statistics=False, row_group_size=rows // 4 + 1)
    return Parquet(scratch_file(cleanup, write), None)


class FilePart:
    """A file in any format. What can be read only once, as a pipe can, is copied first."""

    def __init__(self, path: str, options: ReadOptions, cleanup: ExitStack) -> None:
        self.label, self._options = "standard input" if path == "-" else path, options
        self._file: Path | IO[bytes] | bytes = Path(path)
        self._hints: list[Sequence[Column] | None] = []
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
        if isinstance(self._file, Path):
            return self._file.open("rb")
        return (
            io.BytesIO(self._file) if isinstance(self._file, bytes) else io.BufferedReader(View(self._file))
        )

    @cached_property
    def _survey(self) -> tuple[Callable[..., Iterator[Chunk]], int]:
        """The way to read chunks, and about how many cells there are."""
        with self._open() as file:
            is_plain_parquet = file.read(4) == b"PAR1"
            start, blocks = b"", unpacked(file)
            for block in blocks:
                if len(start := start + block) >= SURVEYED_BYTES:
                    break
            size = len(start) * self.size / max(1, file.tell())
            if size > MAX_EXPANSION * self.size / 2:  # unpacking alone is the quick way to a refusal
                size = len(start) + sum(map(len, blocks))
        if is_workbook(start) or (is_parquet(start) and not is_plain_parquet):
            return self._one_chunk, 0
        require(self._options.sheet is None, NO_SHEETS)
        if is_parquet(start):
            from backpass.tables.files.parquet import Parquet

            part = FramePart(self.label, Parquet(self._file, self.size), self.size)
            return part.chunks, part.cells
        start = start[:COUNTED_BYTES]
        marks = (*SEPARATORS, self._options.separator or " ")
        cells = max(start.count(mark.encode()) for mark in marks) + start.count(b"\n")
        return self._text_chunks, int(size * max(cells / max(1, len(start)), 1 / BYTES_PER_CELL))

    @property
    def cells(self) -> int:
        return self._survey[1]

    def whole(self, known: Sequence[Column] | None) -> Source:
        with self._open() as file:
            return file_source(file, self._options, known)

    def chunks(self, share: Share, known: Sequence[Column] | None) -> Iterator[Chunk]:
        self._hints = self._hints or [known]  # every pass must find the same rows
        return self._survey[0](share, known)

    def _one_chunk(self, share: Share, known: Sequence[Column] | None) -> Iterator[Chunk]:
        if share[0] == 0:
            yield only_chunk(self.whole(self._hints[0]))

    def _text_chunks(self, share: Share, known: Sequence[Column] | None) -> Iterator[Chunk]:
        with self._open() as file:
            blocks = utf8_blocks(unpacked(file), self._options.encoding)
            yield from text_chunks(blocks, self._options, share, self._hints[0], known)


def _copy(pipe: IO[bytes], cleanup: ExitStack) -> IO[bytes] | bytes:
    start = pipe.read(PIPED_BYTES)
    if len(start) < PIPED_BYTES:
        return start

    def write(file: IO[bytes]) -> None:
        file.write(start)
        shutil.copyfileobj(pipe, file)

    return scratch_file(cleanup, write)
