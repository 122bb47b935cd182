"""Chunks of what can be sliced by rows: a Parquet file, a polars frame or an array."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.tables import chunks
from backpass.tables.chunks import BYTES_PER_CELL, Chunk, Share
from backpass.tables.columns import Column
from backpass.tables.frames import frame_source
from backpass.tables.sources import Source, as_written


@dataclass(frozen=True)
class FrameForm:
    schema: str
    is_file: bool
    named: bool
    unit: str = "row"

    def source(self, batches: list[Any]) -> Source:
        if isinstance(batches[0], np.ndarray):
            return frame_source((np.ma if np.ma.isMA(batches[0]) else np).concatenate(batches))
        import polars as pl

        return replace(frame_source(pl.concat(batches)), is_file=self.is_file, named=self.named)


@dataclass
class FramePart:
    label: str
    frame: Any
    size: int = 0  # of its file, which shows whether the cells are long text

    @property
    def cells(self) -> int:
        return max(
            self.frame.shape[0] * self.frame.shape[1], self.size // BYTES_PER_CELL * bool(self.frame.shape[0])
        )

    def whole(self, known: Sequence[Column] | None) -> Source:
        return replace(frame_source(self.frame[:]), is_file=bool(self.label))

    def chunks(self, share: Share, known: Sequence[Column] | None) -> Iterator[Chunk]:
        height, (rank, ranks) = self.frame.shape[0], share
        # As many chunks for each rank, and all of one size, so that the shares are even.
        count = ranks * max(1, -(-self.cells // (chunks.CHUNK_CELLS * ranks)))
        for number in range(rank, count, ranks):
            start, stop = height * number // count, height * (number + 1) // count
            yield self._chunk(number, start, _detached(self.frame[start:stop]))

    def _chunk(self, number: int, start: int, rows: Any) -> Chunk:
        source = replace(
            frame_source(rows), is_file=bool(self.label), where=lambda row: f"row {start + row + 1}"
        )
        form = FrameForm(str(getattr(rows, "schema", "")), source.is_file, source.named)
        row_cells = self.cells // max(1, self.frame.shape[0])
        return Chunk(number, source, row_cells, form, lambda: (rows, start + 1 + np.arange(len(rows))))


def only_chunk(source: Source) -> Chunk:
    """All of a source that can only be read whole, as a workbook is."""

    def rows() -> tuple[Any, np.ndarray]:
        import polars as pl

        columns = (as_written(source, position) for position in range(len(source.names)))
        frame = pl.DataFrame(
            pl.Series(name, column.tolist(), pl.String)
            if isinstance(column, np.ndarray)
            else column.alias(name)
            for name, column in zip(source.names, columns, strict=True)
        )
        return frame, np.array([int(source.where(row).split()[-1]) for row in range(source.rows)], np.int64)

    schema = [
        (name, source.original and source.original(place).dtype) for place, name in enumerate(source.names)
    ]
    form = FrameForm(str(schema), True, source.named, "row" if source.original else "line")
    return Chunk(0, source, len(source.names), form, rows)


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
