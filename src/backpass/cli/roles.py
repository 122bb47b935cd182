"""A training file's columns, sorted into features, target, weights, groups and times."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.cli.reading import tell
from backpass.engine.examples import row_weights
from backpass.errors import InputError, require
from backpass.models.choices import weighted_by_class
from backpass.models.table_fit import Rows
from backpass.models.table_rows import (
    classes_in,
    column_named,
    is_present,
    likely_task,
    ordering,
    targets_in,
    without,
)
from backpass.models.targets import Task
from backpass.tables.columns import Categories, Column, Table

MOST_SINGLE_SHARE = 0.5  # of the rows, in classes of their own


@dataclass(frozen=True, eq=False)
class Roles:
    target: Column
    task: Task
    classes: np.ndarray | None
    weight: str | None
    balanced: bool

    @classmethod
    def of(cls, table: Table, target: str, task: Any, weight: str | None, balanced: bool) -> "Roles":
        column = column_named(table, target)
        values = table.values[column.name]
        rows = int(is_present(values).sum())
        require(rows, f"the target {column.name!r} is empty in every row")
        require(
            column.kind not in ("date", "time"),
            f"the target {column.name!r} holds {column.kind}s: give it as numbers",
        )
        if task is None:
            task = likely_task(values)
            if (
                task == "classification"
                and not isinstance(values, Categories)
                and len(classes_in(column, values)) > 2
            ):
                tell(
                    f"the few whole numbers in {column.name!r} are taken as classes: "
                    "pass --task regression if they are amounts"
                )
        classes = classes_in(column, values) if task == "classification" else None
        if classes is not None and len(classes) > max(20, MOST_SINGLE_SHARE * rows):
            raise InputError(
                f"the target {column.name!r} has {len(classes):,} different values in {rows:,} rows: "
                "too many to be classes"
            )
        require(classes is not None or not balanced, "--balanced is for classification")
        return cls(column, task, classes, weight and column_named(table, weight).name, balanced)

    def rows(self, table: Table, group: str | None = None, split_by: str | None = None) -> Rows:
        """Those that have a target."""
        values, weights = table.values[self.target.name], np.ones(table.rows)
        present = is_present(values)
        if not present.all():
            tell(f"left out {table.rows - present.sum():,} row(s) with no value for {self.target.name!r}")
        rows = Rows(table, targets_in(self.target, values, self.classes), weights).where(present)
        table = rows.X
        if self.weight in table.values:
            given = table.values[self.weight]
            require(not isinstance(given, Categories), f"the weights in {self.weight!r} must be numbers")
            rows = replace(rows, weights=row_weights(given, table.rows, f"the column {self.weight!r}"))
        if self.classes is not None:
            require(rows.Y.min() >= 0, "the validation file has a class that the training file lacks")
            weights = weighted_by_class(
                rows.weights, rows.Y, self.classes, "balanced" if self.balanced else None
            )
            rows = replace(rows, weights=weights)
        groups, group = ordering(table, group, "groups", table.rows)
        times, _ = ordering(table, split_by, "split_by", table.rows)
        return replace(
            rows, X=without(table, [self.target.name, self.weight, group]), groups=groups, times=times
        )
