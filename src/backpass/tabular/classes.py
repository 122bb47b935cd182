"""From the cells of a target to its task, its classes and Y."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from backpass.errors import InputError
from backpass.tables.columns import Categories, Values, is_present
from backpass.tables.kinds.categories import Category
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.labels import level_codes, level_key
from backpass.tables.kinds.numbers import Number
from backpass.tables.schema import Column, Table
from backpass.tabular.target import MAX_CLASSES, Task

MAX_NUMBERED_CLASSES = 20  # whole numbers with more distinct values than this are quantities,
ROWS_PER_CLASS = 5  # and so are those that repeat less than this


def count_values(parts: Iterable[Values]) -> Counter[Any]:
    """The rows that hold each value. It stops once they are too many to be classes."""
    rows: Counter[Any] = Counter()
    for values in parts:
        if isinstance(values, Categories):
            distinct, counts = values.levels, values.counts()
        else:
            found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            distinct = found[: MAX_CLASSES + 1].tolist()
        rows.update(dict(zip(distinct, counts.tolist(), strict=False)))
        if len(rows) > MAX_CLASSES:
            break
    return rows


def likely_task(table: Table) -> Task:
    """From a table of the targets."""
    counts = [count_values([values]) for values in table.values.values()]
    if len(counts) > 1:
        keys = [list(map(level_key, rows)) for rows in counts]
        return (
            "multilabel"
            if all(level_codes(k, False).keys() >= {"yes", *k} or set(k) <= {"0", "1"} for k in keys)
            else "regression"
        )
    [rows], few = counts, min(MAX_NUMBERED_CLASSES, counts[0].total() / ROWS_PER_CLASS)
    if table.columns[0].kind == "category" or len(rows) == 2:
        return "classification"
    return "classification" if len(rows) <= few and all(x.is_integer() for x in rows) else "regression"


def classes_of(rows: Counter[Any], column: Column, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The classes, sorted and in the type that the cells have, and the rows of each."""
    labels, counts = list(rows), np.array(list(rows.values()))
    if isinstance(column.form, Category):
        text = column.form.merged(Categories.of(labels), counts)
        labels, counts = text.levels, np.bincount(text.codes, counts)
    if cells.typed is not None and cells.typed.dtype.kind in "biuf" and not cells.source.is_sheet:
        is_boolean = cells.typed.dtype.kind == "b"
        classes = np.array([level_key(x) == "1" for x in labels] if is_boolean else labels).astype(
            cells.typed.dtype
        )
    elif isinstance(column.form, Number):
        classes = np.array(labels)
    else:
        classes = np.array(labels if cells.source.is_file else _as_spelt(labels, cells), object)
    is_whole = classes.dtype.kind == "f" and not (classes % 1).any() and np.abs(classes).max() <= 2**53
    classes = classes.astype(np.int64) if is_whole and cells.source.is_file else classes
    order = np.argsort(classes, kind="stable")
    return classes[order], counts[order]


def _as_spelt(labels: Sequence[str], cells: Cells) -> list[str]:
    """With any blanks that they had, so that predictions equal the labels that Python was given."""
    written = cells.text
    spelling = {
        level_key(written.levels[code], True): written.levels[code] for code in written.counts().argsort()
    }
    return [spelling.get(label, label) for label in labels]


def targets_in(table: Table, columns: Sequence[Column], task: Task, classes: np.ndarray | None) -> np.ndarray:
    """Y as `Target` describes it. A class that is not among `classes` is -1."""
    parts: list[Any] = [table.values[column.name] for column in columns]
    if task != "classification":
        Y = np.column_stack(parts).astype(np.float64)
        if task == "multilabel" and (odd := ~np.isin(Y, (-1, 0, 1)) & ~np.isnan(Y)).any():
            raise InputError(
                f"several targets must be labels of 0 and 1 to classify, and one is {Y[odd][0]:g}"
            )
        return 1.0 * (Y > 0) if task == "multilabel" else Y
    assert classes is not None
    [values], cased = parts, columns[0].cased
    if not isinstance(values, Categories):
        distinct, codes = np.unique(
            values.astype(classes.dtype if classes.dtype.kind == "f" else float), return_inverse=True
        )
        values = Categories(codes, distinct.tolist())
    known = level_codes(classes.tolist(), cased)
    return values.per_row(
        np.array([known.get(level_key(level, cased), -1) for level in values.levels], int), -1
    )


def have_targets(table: Table, columns: Sequence[Column]) -> np.ndarray:
    return np.all([is_present(table.values[column.name]) for column in columns], axis=0)
