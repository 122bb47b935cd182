"""A column of NumPy, pandas, polars or plain Python, as an array or as text.

polars is used only on what is already its own. It takes longer to import than a small file takes to read, and
a process that has used it can hang after a fork.
"""

import json
import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from backpass.tables.columns import Categories, Values, concatenated, is_present

FEW_ROWS = 64  # up to here a Python loop beats the set-up of a library's call
EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or thousands
_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_PERIOD_UNITS = {"M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}


def is_a(data: object, module: str, name: str) -> bool:
    """Whether it is of a library's class. A library that is not yet imported cannot have made it."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_polars_text(column: Any) -> bool:
    return is_a(column, "polars", "Series") and column.dtype == sys.modules["polars"].String


def is_declared_category(column: Any) -> bool:
    return type(getattr(column, "dtype", None)).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def zone_of(column: Any) -> str:
    """The name of its time zone, or nothing."""
    dtype = getattr(column, "dtype", None)
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    return str(getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None) or "")


def native(column: Any) -> Values:
    """Text, or an array of numbers, booleans, durations or UTC dates.

    Whole numbers and booleans with gaps are masked, so that a long code keeps all its digits.
    """
    if isinstance(column, Categories):
        return column
    if isinstance(column, np.ndarray):
        return _of_numpy(column)
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _of_pandas(getattr(column, "array", column))
    if library in ("polars", "pyarrow"):
        import polars as pl

        return _of_polars(column if library == "polars" else pl.Series(column))
    return _of_objects(list(column))


def _of_numpy(array: np.ndarray) -> Values:
    kind = array.dtype.kind
    if kind in "fMm" and hasattr(array, "mask"):
        return np.where(np.ma.getmaskarray(array), np.array(None).astype(array.dtype), np.asarray(array))
    return array if kind in "biufcMm" else _of_objects(array.tolist())


def _masked(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    return np.ma.array(values, mask=gaps) if gaps.any() else values


def _of_pandas(array: Any) -> Values:
    dtype, kind = array.dtype, array.dtype.kind
    if hasattr(array, "to_dense"):
        return _of_numpy(array.to_dense())
    if kind == "f":
        return array.to_numpy(np.float32 if dtype.itemsize == 4 else np.float64, na_value=np.nan)
    if kind in "biu":
        filled = array.to_numpy(f"{kind}{dtype.itemsize}", na_value=False if kind == "b" else 0)
        return _masked(filled, array.isna())
    if kind in "Mm" and hasattr(dtype, "pyarrow_dtype"):
        return native(array.__arrow_array__())
    if kind in "Mm":
        return array.to_numpy(f"{kind}8[us]", na_value=np.array("NaT", f"{kind}8[us]")[()])
    if hasattr(array, "to_timestamp"):  # a period is read as its start
        return _of_pandas(array.to_timestamp())
    if len(array) <= FEW_ROWS:
        return _of_objects(list(array))
    try:
        codes, distinct = array.factorize()
    except TypeError, NotImplementedError:  # lists in cells have no hash
        return _of_objects(list(array))
    values = _of_objects([*distinct.tolist(), None])
    if isinstance(values, Categories):
        return Categories(values.codes[codes], values.levels)
    return values[codes] if (codes < 0).any() else np.asarray(values)[codes]


def _of_polars(series: Any) -> Values:
    import polars as pl

    dtype = series.dtype.base_type()
    if dtype.__name__ == "Extension":
        storage, is_period = series.ext.storage(), series.dtype.ext_name() == "pandas.period"
        starts = _period_starts(storage, series.dtype.ext_metadata()) if is_period else None
        return _of_polars(storage) if starts is None else starts
    if dtype.is_decimal() or dtype == pl.Int128:
        return _of_objects(series.to_list()) if len(series) <= FEW_ROWS else series.cast(float).to_numpy()
    if (dtype.is_integer() or dtype == pl.Boolean) and series.has_nulls():
        return _masked(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Duration):
        return series.to_numpy()
    if len(series) <= FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return _of_objects(series.to_list())
    text = series.dt.to_string("%T%.f") if dtype == pl.Time else series.cast(pl.String)
    levels = text.unique(maintain_order=True).drop_nulls()
    if len(levels) == len(text):
        return Categories(np.arange(len(text), dtype=np.int32), levels.to_list())
    codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Categories(codes.to_numpy(), levels.to_list())


def _period_starts(ordinals: Any, metadata: str) -> np.ndarray | None:
    """Parquet holds a pandas period as a count of such periods since 1970, and names the end of each."""
    unit, _, end = json.loads(metadata)["freq"].lstrip("0123456789").partition("-")
    count = ordinals.fill_null(0).to_numpy()
    if unit in ("Y", "A", "Q"):
        starts = (count * (3 if unit == "Q" else 12) + _MONTHS.index(end) - 11).astype("M8[M]")
    elif unit == "W":
        starts = (count * 7 + _WEEKDAYS.index(end) - 10).astype("M8[D]")
    elif unit in _PERIOD_UNITS:
        starts = count.astype(f"M8[{_PERIOD_UNITS[unit]}]")
    else:
        return None
    return np.where(ordinals.is_null().to_numpy(), np.array("NaT", starts.dtype), starts)


def _of_objects(items: list[Any]) -> Values:
    types = set(map(type, items))
    if types <= {str, type(None)}:
        return Categories.of(items)
    held = {kind for kind in types if kind.__name__ not in _NULL_TYPES}
    gaps = [type(item) not in held or (isinstance(item, float | Decimal) and item != item) for item in items]
    held = {type(item) for item, is_gap in zip(items, gaps, strict=True) if not is_gap}
    for kinds, dtype in (bool | np.bool_, "?"), (Integral, "i8"), (Real | Decimal, "f8"):
        if held and all(issubclass(kind, kinds) for kind in held):
            filled = [0 if is_gap else item for item, is_gap in zip(items, gaps, strict=True)]
            try:
                return _of_numpy(_masked(np.array(filled, dtype), np.array(gaps)))
            except OverflowError:
                break  # as text, it keeps its digits
    return Categories.of([None if is_gap else label(item) for item, is_gap in zip(items, gaps, strict=True)])


def label(item: object) -> str:
    """One value as text that reads in only one way."""
    if isinstance(item, str):
        return item
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, timedelta):
        return f"{item.days} days {(datetime.min + item % timedelta(1)).time()}"
    text = str(item).removesuffix(" 00:00:00").removesuffix(".0")
    return text + "0" * bool(EITHER_WAY.fullmatch(text))


def spelt(values: Values) -> Categories:
    """Any column as text."""
    if isinstance(values, Categories):
        return values
    present = is_present(values)
    distinct, places = np.unique(np.asarray(values)[present], return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[present] = places
    if values.dtype.kind == "M":
        return Categories(codes, [x.replace("T", " ") for x in np.datetime_as_string(distinct, "auto")])
    if values.dtype.kind == "m":
        return Categories(codes, list(map(label, distinct.astype("m8[us]").tolist())))
    return Categories(codes, [str(value).removesuffix(".0") for value in distinct])


def stacked(columns: Sequence[Any]) -> Any:
    """Columns one below the other: in their own type if they share one, and otherwise as text."""
    if any(is_a(column, "polars", "Series") for column in columns):
        import polars as pl

        as_series = [
            pl.Series(x.as_objects().tolist(), dtype=pl.String) if isinstance(x, Categories) else x
            for x in columns
        ]
        if len({str(series.dtype) for series in as_series}) == 1:
            return pl.concat([series.alias("") for series in as_series])
    parts = list(map(native, columns))
    kinds = {"text" if isinstance(part, Categories) else part.dtype.kind for part in parts}
    return concatenated(parts if len(kinds) == 1 or kinds <= set("iuf") else list(map(spelt, parts)))
