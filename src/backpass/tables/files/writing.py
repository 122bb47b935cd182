"""Writing a table of results as CSV, Parquet or JSON Lines."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from backpass.errors import InputError
from backpass.files import replacing
from backpass.tables.files.parquet import write_frames

FORMATS = {"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}
FORMATS |= {".jsonl": "jsonl", ".ndjson": "jsonl"}
ROWS_PER_BLOCK = 250_000
_FORMULA = r"^(\s*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r])"
# A number, or a sign by itself as in a class named +, computes nothing.
_HARMLESS = r"^ *[-+](([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%?)? *$"


def output_format(path: str | os.PathLike[str] | None) -> str:
    """The format that a path asks for. Call it before long work, to refuse a wrong name early."""
    suffix = Path(os.fspath(path or "").lower().removesuffix(".gz")).suffix
    if suffix not in FORMATS:
        raise InputError(
            f"{path}: cannot write a {suffix} file: end the name in .csv, .tsv, .parquet or .jsonl"
        )
    return FORMATS[suffix]


def write_table(chunks: Iterable[Mapping[str, Any]], path: str | os.PathLike[str] | None = None) -> None:
    """Write chunks of columns, whole or not at all. Without a path, or for `-`, CSV goes to stdout."""
    form = output_format(path)
    frames = (pl.DataFrame([_series(name, values) for name, values in chunk.items()]) for chunk in chunks)
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        _write(frames, form, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    zipped = os.fspath(path).lower().endswith(".gz")
    with (
        replacing(path) as raw,
        gzip.GzipFile("", "wb", 6, raw, mtime=0) if zipped else nullcontext(raw) as stream,
    ):
        _write(frames, form, stream)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "O":
        values = values.tolist()
    series = pl.Series(values, strict=False).alias(name)
    if series.dtype == pl.Null:  # text, in a chunk that has none
        return series.cast(pl.String)
    return series.fill_nan(None) if series.dtype.is_float() else series


def _write(frames: Iterator[pl.DataFrame], form: str, stream: IO[bytes] | gzip.GzipFile) -> None:
    """Python does the writing, so that a full disk or a closed pipe is an ordinary OSError."""
    if form == "parquet":
        write_frames(frames, stream)
        return
    separator = "\t" if form == "tsv" else ","
    for number, frame in enumerate(frames):
        if form != "jsonl":
            if not number:
                header = pl.DataFrame([_inert(pl.Series(str(i), [x])) for i, x in enumerate(frame.columns)])
                stream.write(header.write_csv(include_header=False, separator=separator).encode())
            frame = pl.DataFrame([_inert(series) for series in frame])
        for block in frame.iter_slices(ROWS_PER_BLOCK):
            buffer = io.BytesIO()
            if form == "jsonl":
                block.write_ndjson(buffer)
            else:
                block.write_csv(buffer, include_header=False, separator=separator)
            stream.write(buffer.getbuffer())


def _inert(series: pl.Series) -> pl.Series:
    """The column as CSV can hold it, with an apostrophe before text that a spreadsheet would run."""
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration, pl.Object):
        series = pl.Series(series.name, [None if x is None else str(x) for x in series.to_list()], pl.String)
    if series.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return series
    text = series.cast(pl.String)
    runs = text.str.contains(_FORMULA)
    if not runs.any():
        return text
    return ("'" + text).zip_with(runs & ~text.str.contains(_HARMLESS), text).alias(series.name)
