"""Data frames and arrays as typed tables. No frame library is imported to recognise its own frames."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from backpass.errors import InputError, require
from backpass.tables.assembly import assemble
from backpass.tables.columns import Categories, Column, Table
from backpass.tables.options import DEFAULTS, ReadOptions
from backpass.tables.sources import Cells, Source, column_names, shown, spellings

FEW_ROWS = 64  # up to here a Python loop beats the set-up of a library's call
_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


def from_frame(
    data: Any,
    *,
    known: Sequence[Column] | None = None,
    categorical: Iterable[str] = (),
    options: ReadOptions = DEFAULTS,
) -> Table:
    """Type a pandas, polars or Arrow frame, a dict of columns, a 2-D array or a list of rows.

    The guesses are those for a file, and `options` overrides them in the same way. With `known`, the
    columns are typed as stored.

    >>> [column.kind for column in from_frame({"age": [31, None], "city": ["Oslo", "Lima"]}).columns]
    ['number', 'category']
    """
    if names := (categorical,) if isinstance(categorical, str) else tuple(categorical):
        options = replace(options, categorical=(*options.categorical, *names))
    return assemble(frame_source(data), options, known)


def _is(data: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def frame_source(data: Any) -> Source:
    if _is(data, "pandas", "DataFrame"):
        labels = data.columns.tolist()
        # Building a Series for each column costs more than all the rest of a one-row prediction.
        arrays = getattr(data, "_iter_column_arrays", None)
        columns = list(arrays()) if arrays else [series.array for _, series in data.items()]
        return _source(None if labels == list(range(len(labels))) else labels, columns, len(data))
    if _is(data, "polars", "DataFrame"):
        return _source(data.columns, data.get_columns(), data.height)
    if _is(data, "polars", "LazyFrame"):
        return frame_source(data.collect())
    if _is(data, "pyarrow", "Table") or _is(data, "pyarrow", "RecordBatch"):
        return _source(data.column_names, data.columns, data.num_rows)
    if isinstance(data, Mapping):
        return _mapping_source(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _mapping_source({name: [row.get(name) for row in data] for name in names})
    return _array_source(np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data))


def _mapping_source(data: Mapping[Any, Any]) -> Source:
    lengths = {}
    for name, column in data.items():
        is_column = (
            hasattr(column, "__len__") and not isinstance(column, str) and getattr(column, "ndim", 1) == 1
        )
        require(
            is_column, f"column {shown(str(name))} must be a list or a 1-D array, with one value for each row"
        )
        lengths[len(column)] = shown(str(name))
    if len(lengths) > 1:
        listed = ", ".join(f"{name} has {length}" for length, name in lengths.items())
        raise InputError(f"the columns differ in length: {listed}")
    return _source(list(data), list(data.values()), next(iter(lengths), 0))


def _array_source(array: np.ndarray) -> Source:
    if array.dtype.names and array.ndim == 1:
        return _mapping_source({name: array[name] for name in array.dtype.names})
    require(
        array.ndim == 2,
        f"expected a table with rows of equal length, and got the shape {array.shape}. "
        "Reshape your data: reshape(-1, 1) makes one column, and reshape(1, -1) one row",
    )
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan if array.dtype.kind in "fiu" else None, array.data)  # type: ignore[arg-type]
    array = np.asarray(array)
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 2:
        array = array.astype(np.float32)  # exact, and one pass in place of a strided one for each column
    source = _source(None, list(array.T), len(array))
    # One pass in memory order: a column of a wide array has each value in a cache line of its own.
    finite = array.dtype.kind == "f" and not any(
        np.isinf(array[start : start + 1024]).any() for start in range(0, len(array), 1024)
    )
    return replace(source, finite=finite or array.dtype.kind in "iu")


def _source(labels: list[Any] | None, columns: Sequence[Any], rows: int) -> Source:
    require(len(columns), "the table has no columns")
    names = column_names([""] * len(columns) if labels is None else list(map(str, labels)))
    fetched: dict[int, Cells] = {}

    def fetch(position: int) -> Cells:
        if position not in fetched:
            fetched[position] = _cells(columns[position])
        return fetched[position]

    def cells(position: int) -> Cells:
        found = fetch(position)
        if (
            isinstance(found, Categories)
            or found.dtype.kind in "Mm"
            or found.dtype in (np.float32, np.float64)
        ):
            return found
        if found.dtype.kind == "c":
            raise InputError(
                f"Complex data not supported: column {shown(names[position])} holds complex numbers"
            )
        return found.astype(np.float64)

    return Source(
        names,
        labels is not None,
        rows,
        cells,
        text=lambda position: as_text(fetch(position)),
        original=columns.__getitem__,
        is_declared=lambda position: _is_categorical(columns[position]),
    )


def _is_categorical(column: Any) -> bool:
    if isinstance(column, np.ndarray):
        return False
    dtype = getattr(column, "dtype", None) if hasattr(column, "dtype") else getattr(column, "type", None)
    return type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


def as_text(cells: Cells) -> Categories:
    """Numbers, dates or times as labels."""
    if isinstance(cells, Categories):
        return cells
    present = cells == cells
    distinct, places = np.unique(cells[present], return_inverse=True)
    codes = np.full(len(cells), -1, np.int32)
    codes[present] = places
    if cells.dtype.kind == "M":
        labels = [label.replace("T", " ") for label in np.datetime_as_string(distinct, "auto").tolist()]
    elif cells.dtype.kind == "m":
        labels = [str(span).zfill(8) for span in distinct.astype("m8[us]").tolist()]
    else:
        labels = [str(value).removesuffix(".0") for value in distinct]
    return Categories(codes, labels)


def _cells(column: Any) -> Cells:
    """A column of any library as text, or as a NumPy array of numbers, dates or times."""
    if isinstance(column, np.ndarray):
        return _numpy_cells(column)
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _pandas_cells(getattr(column, "array", column))
    if library in ("polars", "pyarrow"):
        import polars as pl

        return polars_cells(column if library == "polars" else pl.Series(column))
    return _object_cells(list(column))


def _numpy_cells(array: np.ndarray) -> Cells:
    if array.dtype.kind in "fiuMc":
        return array
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind == "b":
        return _used(Categories(array.astype(np.int32), ["False", "True"]))
    return _object_cells(array.tolist())


def _used(cells: Categories) -> Categories:
    """Without the levels that no row holds."""
    held = np.bincount(cells.codes + 1, minlength=len(cells.levels) + 1)[1:] > 0
    if held.all():
        return cells
    new_codes = np.append(np.cumsum(held) - 1, -1).astype(np.int32)
    return Categories(new_codes[cells.codes], [cells.levels[code] for code in np.flatnonzero(held)])


def _pandas_cells(array: Any) -> Cells:
    kind = array.dtype.kind
    if kind in "fiu":
        if kind != "f" and not array.isna().any():
            return array.to_numpy(np.uint64 if kind == "u" else np.int64)  # a long code keeps all its digits
        return array.to_numpy(np.float64, na_value=np.nan)
    if kind in "Mm" and hasattr(array.dtype, "pyarrow_dtype"):
        return _cells(array.__arrow_array__())
    if kind in "Mm":
        return _numpy_cells(array.to_numpy(f"{kind}8[us]", na_value=np.array("NaT", f"{kind}8[us]")[()]))
    if len(array) <= FEW_ROWS:
        return _object_cells(list(array))
    try:
        codes, distinct = array.factorize()
    except (TypeError, NotImplementedError):  # lists in cells have no hash
        return _object_cells(list(array))
    return Categories(codes.astype(np.int32), list(map(_label, distinct.tolist())))


def polars_cells(series: Any) -> Cells:
    import polars as pl

    dtype = series.dtype.base_type()
    if dtype.is_numeric():
        return (series.cast(pl.Float64) if dtype.is_decimal() or dtype == pl.Int128 else series).to_numpy()
    if dtype == pl.Time:
        return series.cast(pl.Duration("ns")).to_numpy()
    if dtype.is_temporal():
        return _numpy_cells(series.to_numpy())
    if len(series) <= FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        return _object_cells(series.to_list())
    if dtype == pl.Boolean:
        return _used(Categories(series.cast(pl.Int32).fill_null(-1).to_numpy(), ["False", "True"]))
    if dtype == pl.String:
        if not series.has_nulls() and all(
            part.n_unique() == len(part) for part in (series.head(FEW_ROWS), series)
        ):
            return Categories(np.arange(len(series), dtype=np.int32), series.to_list())
        series = series.cast(pl.Categorical(pl.Categories.random()))
    # The physical codes depend on the timing of polars' threads, and the order of first appearance does not.
    distinct = series.unique(maintain_order=True).drop_nulls()
    physical = distinct.to_physical().to_numpy()
    null = int(physical.max(initial=0)) + 1
    new_codes = np.full(null + 1, -1, np.int32)
    new_codes[physical] = np.arange(len(physical))
    codes = series.to_physical().cast(pl.UInt32).fill_null(null).to_numpy()
    return Categories(new_codes[codes], distinct.to_list())


def _object_cells(items: list[Any]) -> Cells:
    types = set(map(type, items))
    if types <= {str, type(None)}:
        return spellings(items)
    held = {kind for kind in types if kind.__name__ not in _NULL_TYPES}
    if all(issubclass(kind, Real | Decimal) and kind is not bool for kind in held):
        exact = types == {int} and min(items) >= -(2**63) and max(items) < 2**63
        numbers = items if held == types else [item if type(item) in held else np.nan for item in items]
        try:
            return np.array(numbers, np.int64 if exact else np.float64)
        except OverflowError:
            pass  # as text it is refused as infinite, with its row
    return spellings([_label(item) if type(item) in held else None for item in items])


def _label(item: object) -> str:
    """NaN and NaT are spelt as markers for a missing value."""
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
