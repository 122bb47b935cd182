"""Reading and writing Parquet, some rows at a time."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from polars.io.plugins import register_io_source

from backpass.errors import InputError
from backpass.tables.chunk import check_width
from backpass.tables.files.packing import check_expansion
from backpass.tables.files.scratch import scratch_file


class Parquet:
    def __init__(self, file: Path | IO[bytes] | bytes, size: int | None) -> None:
        """`size` is in bytes, or None for a file of our own, which may expand as it likes."""
        self._file = file
        with _as_damage():
            scan = self._scan()
            self.shape = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_width(self.shape[1])
        if size is not None:
            check_expansion(self.shape[0] * self.shape[1], size, "")

    def _scan(self) -> pl.LazyFrame:
        if not isinstance(self._file, Path | bytes):
            self._file.seek(0)
        return pl.scan_parquet(self._file, glob=False, hive_partitioning=False)

    def __getitem__(self, rows: slice) -> pl.DataFrame:
        start, stop, _ = rows.indices(self.shape[0])
        with _as_damage():
            return self._scan().slice(start, stop - start).collect()


def sink(query: pl.LazyFrame, stream: Any, **settings: Any) -> None:
    """Write a query's rows as Parquet. A full disk is an OSError, which polars would report as damage."""
    faults: list[OSError] = []

    class Writer(io.RawIOBase):
        def write(self, data: Any) -> int:
            try:
                return stream.write(data)
            except OSError as error:
                faults.append(error)
                raise

    try:
        query.sink_parquet(cast(IO[bytes], Writer()), **settings)
    finally:
        if faults:
            raise faults[0]


def write_frames(frames: Iterator[pl.DataFrame], stream: Any) -> None:
    """Write one or more frames as one file. polars cannot append, so they wait in a scratch file."""
    first = next(frames)
    if (second := next(frames, None)) is None:
        sink(first.lazy(), stream)
        return
    sizes, empty = [], []

    def spool(file: IO[bytes]) -> None:
        for frame in chain([first, second], frames):
            sizes.append(file.write(frame.write_ipc_stream(None, compression="lz4").getbuffer()))
            empty.append(frame.clear())

    with ExitStack() as cleanup:
        file = scratch_file(cleanup, spool)
        schema = pl.concat(empty, how="vertical_relaxed").schema  # parts may differ in a kept column's type

        def spooled(*_: object) -> Iterator[pl.DataFrame]:
            file.seek(0)
            return (pl.read_ipc_stream(file.read(size)).cast(schema) for size in sizes)

        sink(register_io_source(spooled, schema=schema), stream)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"the Parquet file is damaged or cut short ({cause})") from None
