"""From the cells of a target to its task, its classes and Y."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from backpass.errors import require
from backpass.tables.chunk import Tell
from backpass.tables.columns import Categories, Values, is_present
from backpass.tables.kinds.categories import Category
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.labels import TRUTHS, level_codes, level_key
from backpass.tables.schema import Column, Table
from backpass.tabular.mpi import Ranks
from backpass.tabular.target import MAX_CLASSES, Task

MAX_NUMBERED_CLASSES = 20  # whole numbers with more distinct values than this are quantities,
ROWS_PER_CLASS = 5  # and so are those that repeat less than this
MAX_COUNTED = 400_000  # levels of a column, beyond twice which the rarest are forgotten
MAX_SINGLE_SHARE = 0.5  # of the rows, in classes of their own


class Labels(NamedTuple):
    """How a table's rows get their Y."""

    columns: tuple[Column, ...]
    task: Task
    classes: Any  # an array, or None for a regression

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def title(self) -> str:
        return " or ".join(repr(name.strip()) for name in self.names)

    def are_in(self, table: Table) -> np.ndarray:
        """Which rows have every target."""
        return np.all([is_present(table.values[name]) for name in self.names], axis=0)

    def Y(self, table: Table) -> np.ndarray:
        """As `Target` describes it. A class that is not among `classes` is -1."""
        parts: list[Any] = [table.values[name] for name in self.names]
        if self.task != "classification":
            Y = np.column_stack(parts).astype(np.float64)
            is_sound = self.task == "regression" or np.isin(np.nan_to_num(Y), (-1, 0, 1)).all()
            require(is_sound, "to classify several targets, each must hold 0 and 1, or yes and no")
            return Y if self.task == "regression" else 1.0 * (Y > 0)
        [values], cased = parts, self.columns[0].cased
        if not isinstance(values, Categories):
            precision = self.classes.dtype if self.classes.dtype.kind == "f" else float
            distinct, codes = np.unique(values.astype(precision), return_inverse=True)
            values = Categories(codes, distinct.tolist())
        known = level_codes(self.classes.tolist(), cased)
        return values.per_row(np.array([known.get(level_key(x, cased), -1) for x in values.levels], int), -1)


def count_values(values: Values) -> Counter[Any]:
    """The rows that hold each value, or each of so many numbers that they are too many to be classes."""
    if isinstance(values, Categories):
        return Counter(dict(zip(values.levels, values.counts().tolist(), strict=True)))
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return Counter(dict(zip(distinct[: MAX_CLASSES + 1].tolist(), counts.tolist(), strict=False)))


def count_levels(tables: Iterable[Table], names: Sequence[str], ranks: Ranks) -> dict[str, Counter[Any]]:
    """As `count_values`, for each column on all the ranks. None counts the rows that have no value."""
    found = {name: Counter[Any]() for name in names}
    for table in tables:
        for name, rows in found.items():
            rows.update(count_values(table.values[name]))
            rows[None] += table.rows - int(np.count_nonzero(is_present(table.values[name])))
            if len(rows) > 2 * MAX_COUNTED:
                found[name] = Counter(dict(rows.most_common(MAX_COUNTED)))
    return {name: sum(ranks.gather(rows), Counter()) for name, rows in found.items()}


def likely_task(targets: Table) -> Task:
    counts = [count_values(values) for values in targets.values.values()]
    if len(counts) > 1:
        are_truths = all(any(set(map(level_key, rows)) <= set(pair) for pair in TRUTHS) for rows in counts)
        return "multilabel" if are_truths else "regression"
    [rows], few = counts, min(MAX_NUMBERED_CLASSES, counts[0].total() / ROWS_PER_CLASS)
    if targets.columns[0].kind == "category" or len(rows) == 2:
        return "classification"
    return "classification" if len(rows) <= few and all(x.is_integer() for x in rows) else "regression"


def check_classes(rows: Counter[Any], labels: Labels, is_guess: bool, tell: Tell) -> None:
    are_numbers, name, most = labels.columns[0].kind == "number", labels.title, float(MAX_CLASSES)
    require(rows, f"the target {name} is empty in every row")
    if is_guess or (are_numbers and not all(value.is_integer() for value in rows)):
        most = min(most, max(MAX_NUMBERED_CLASSES, MAX_SINGLE_SHARE * rows.total()))
    count = f"over {MAX_CLASSES:,}" if len(rows) > MAX_CLASSES else f"{len(rows):,}"
    require(len(rows) <= most, f"the target {name} has {count} different values: too many to be classes")
    if is_guess and are_numbers and len(rows) > 2:
        tell(f"the few whole numbers in {name} are taken as classes: for amounts, pass --task regression")


def classes_of(rows: Counter[Any], column: Column, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The classes, sorted and in the type that the cells have, and the rows of each."""
    labels, counts, source = list(rows), np.array(list(rows.values())), cells.source
    if isinstance(column.form, Category):
        text = column.form.merged(Categories.of(labels), counts)
        labels, counts = text.levels, np.bincount(text.codes, counts)
    if cells.typed is not None and cells.typed.dtype.kind in "biufM" and not source.is_sheet:
        dtype = cells.typed.dtype
        classes = np.array([x == "True" for x in labels] if dtype.kind == "b" else labels).astype(dtype)
    else:
        if not source.is_file:  # with any blanks, so that predictions equal the labels that Python was given
            by_rows = (cells.text.levels[code] for code in cells.text.counts().argsort())
            spelling = {level_key(level, cased=True): level for level in by_rows}
            labels = [spelling.get(label, label) for label in labels]
        classes = np.array(labels, object if column.kind == "category" else float)
    is_whole = classes.dtype.kind == "f" and not (classes % 1).any() and abs(classes).max() <= 2**53
    if is_whole and source.is_file:
        classes = classes.astype(np.int64)
    order = np.argsort(classes, kind="stable")
    return classes[order], counts[order]
