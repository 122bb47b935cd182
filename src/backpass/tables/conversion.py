"""A data frame, an array or plain Python data as a chunk."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backpass.errors import InputError, require
from backpass.tables.chunk import Chunk, Places, Source, column_names, shown
from backpass.tables.libraries import is_a, zone_of

# polars otherwise panics at a zone such as +05:30. `_of_polars` takes such a zone off at once.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def chunk_of(data: Any) -> Chunk:
    if is_a(data, "pandas", "DataFrame"):
        # Building a Series for each column costs more than all the rest of a one-row prediction.
        arrays = getattr(data, "_iter_column_arrays", None)
        columns = list(arrays()) if arrays else [series.array for _, series in data.items()]
        return _chunk(data.columns.tolist(), columns, len(data))
    if is_a(data, "polars", "DataFrame"):
        return _of_polars(data)
    if isinstance(data, Mapping):
        return _of_mapping(data)
    if isinstance(data, list | tuple):
        if not data or not all(isinstance(row, Mapping) for row in data):
            return _of_array(np.array(data, object))
        names = dict.fromkeys(name for row in data for name in row)
        return _of_mapping({name: [row.get(name) for row in data] for name in names})
    if not isinstance(data, np.ndarray):
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
            return _of_polars(frame.lazy().collect().to_polars())
    return _of_array(np.asanyarray(data))


def _of_polars(frame: Any) -> Chunk:
    import polars as pl

    columns, offsets = frame.get_columns(), []
    for position, series in enumerate(columns):
        if (zone := zone_of(series)).startswith(("+", "-")):
            columns[position] = series.to_physical().cast(pl.Datetime(series.dtype.time_unit, "UTC"))
            offsets.append((position, zone))
    return _chunk(frame.columns, columns, frame.height, offsets=tuple(offsets))


def _of_mapping(data: Mapping[Any, Any]) -> Chunk:
    lengths = {}
    for name, x in data.items():
        if isinstance(x, str) or not hasattr(x, "__len__") or getattr(x, "ndim", 1) != 1:
            raise InputError(f"column {shown(str(name))} must be a list or a 1-D array: a value for each row")
        lengths[len(x)] = name
    if len(lengths) > 1:
        listed = ", ".join(f"{shown(str(name))} has {length}" for length, name in lengths.items())
        raise InputError(f"the columns differ in length: {listed}")
    return _chunk(list(data), list(data.values()), next(iter(lengths), 0))


def _of_array(array: np.ndarray) -> Chunk:
    if array.dtype.names and array.ndim == 1:
        return _of_mapping({name: array[name] for name in array.dtype.names})
    require(
        array.ndim == 2,
        f"expected a table with rows of equal length, and got the shape {array.shape}. "
        "Reshape your data: reshape(-1, 1) makes one column, and reshape(1, -1) one row",
    )
    if not hasattr(array, "mask"):
        array = np.asarray(array)
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 2:
        array = np.asfortranarray(array) if type(array) is np.ndarray else array  # small, so cheap to turn
    return _chunk([""] * array.shape[1], list(array.T), len(array), named=False)


def _chunk(labels: Sequence[Any], columns: Sequence[Any], rows: int, **traits: Any) -> Chunk:
    if not columns:
        raise InputError(f"X has 0 feature(s) (shape={(rows, 0)}) while a minimum of 1 is required.")
    source = Source(column_names(list(map(str, labels))), **traits)
    return Chunk(source, columns, (Places("", "row", range(1, rows + 1)),))
