"""The columns of a table that are not features: its target, weights, groups and times."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from backpass.errors import InputError, require, unknown
from backpass.tables.columns import Categories, Column, Table, Values, level_key
from backpass.tables.frames import as_text, from_frame
from backpass.tables.matching import name_key
from backpass.tables.sources import per_row
from backpass.tabular.target import Task

MAX_NUMBERED_CLASSES = 20  # whole numbers with more distinct values than this are quantities,
ROWS_PER_CLASS = 5  # and so are those that repeat less than this


def column_named(table: Table, name: str) -> Column:
    alike = [column for column in table.columns if name_key(column.name) == name_key(name)]
    if not alike:
        raise unknown("column", name, table.values)
    return next((column for column in alike if column.name == name), alike[0])


def without(table: Table, names: Iterable[str | None]) -> Table:
    gone = set(names)
    columns = tuple(column for column in table.columns if column.name not in gone)
    return replace(
        table, columns=columns, values={column.name: table.values[column.name] for column in columns}
    )


def ordering(table: Any, given: Any, purpose: str, rows: int) -> tuple[np.ndarray | None, str | None]:
    """For "groups" or "split_by", given as a column's name or as values: a number a row, and that name."""
    if given is None:
        return None, None
    if isinstance(given, str):
        require(
            isinstance(table, Table), f"a sparse X has no named columns: give {purpose} a value for each row"
        )
        name = column_named(table, given).name
    else:
        table, name = from_frame({purpose: given}), None
        require(table.rows == rows, f"{purpose} has {table.rows} values, but there are {rows} rows")
    values = table.values[name or purpose]
    if purpose == "groups":
        return _group_keys(column_named(table, name or purpose), values), name
    what = f"the column {name!r}" if name else purpose
    if isinstance(values, Categories):
        raise InputError(f"{what} must hold dates or numbers to split by, and it holds text")
    require(
        not np.isnan(values).any(),
        f"{what} is missing in {np.isnan(values).sum():,} row(s), which cannot be placed in time",
    )
    return values, name


def _group_keys(column: Column, values: Values) -> np.ndarray:
    """A number for each row that is the same for its group in any table. A row of none is a group alone."""
    if isinstance(values, Categories) or column.kind == "id":
        cells = as_text(values)
        spelt = (level_key(level, column.cased).encode(errors="replace") for level in cells.levels)
        digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in spelt)
        keys = per_row(cells, np.frombuffer(digests, "<i8"), 0)
    else:
        keys = (values.astype(np.float64) + 0.0).view(np.int64)  # adding 0 makes -0 into 0
    return np.where(is_present(values), keys, -1 - np.arange(len(keys)))


def form_of(X: Any, flat: bool) -> dict[str, Any]:
    """What an estimator reports of the features that it was given, and whether y was one-dimensional."""
    is_table = isinstance(X, Table)
    names = [column.name for column in X.columns] if is_table and X.columns[0].named else None
    return {"features": len(X.columns) if is_table else X.shape[1], "names": names, "flat": flat}


def is_present(values: Values) -> np.ndarray:
    return values.codes >= 0 if isinstance(values, Categories) else ~np.isnan(values)


def likely_task(values: Values, rows: int) -> Task:
    """From the values that a target takes in so many rows."""
    if isinstance(values, Categories):
        return "classification"
    distinct = np.unique(values[~np.isnan(values)])
    few = len(distinct) <= min(MAX_NUMBERED_CLASSES, rows / ROWS_PER_CLASS)
    return "classification" if len(distinct) == 2 or (few and not (distinct % 1).any()) else "regression"


def classes_in(column: Column, values: Values) -> np.ndarray:
    """Sorted, and in an order that does not depend on how they are spelt."""
    if isinstance(values, Categories):
        held = [values.levels[code] for code in np.unique(values.codes[values.codes >= 0])]
        return np.array(sorted(held, key=lambda level: level_key(level, column.cased)), object)
    distinct = np.unique(values[~np.isnan(values)])
    return (
        distinct
        if (distinct % 1).any() or np.abs(distinct).max(initial=0) > 2**53
        else distinct.astype(np.int64)
    )


def targets_in(column: Column, values: Values, classes: np.ndarray | None) -> np.ndarray:
    """Y as `Target` describes it. A class that is not among `classes` is -1."""
    if classes is None:
        if isinstance(values, Categories) or column.kind != "number":
            raise InputError(
                f"the target {column.name!r} must hold numbers for regression, and its kind is {column.kind}"
            )
        return values.astype(np.float64)[:, None]
    if not isinstance(values, Categories):
        distinct, codes = np.unique(values, return_inverse=True)
        values = Categories(codes, distinct.tolist())
    known = {level_key(label, column.cased): code for code, label in enumerate(classes.tolist())}
    return np.array([*(known.get(level_key(level, column.cased), -1) for level in values.levels), -1])[
        values.codes
    ]
