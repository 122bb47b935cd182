"""A training file's columns, sorted into features, target, weights, groups and times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.engine.examples import row_weights
from backpass.errors import InputError, require
from backpass.tables.columns import Categories, Column, Table, Values
from backpass.tables.sources import spellings
from backpass.tables.streams import Gather, Sample, Stream
from backpass.tabular.dataset import (
    classes_in,
    column_named,
    is_present,
    likely_task,
    ordering,
    targets_in,
    without,
)
from backpass.tabular.rows import Everything, Rows, chunks
from backpass.tabular.target import MAX_CLASSES, Task

MAX_SINGLE_SHARE = 0.5  # of the rows, in classes of their own


@dataclass(frozen=True, eq=False)
class Roles:
    target: Column
    task: Task
    classes: np.ndarray | None
    weight: str | None
    group: str | None
    split_by: str | None

    @classmethod
    def of(
        cls,
        table: Table,
        sample: Sample | None,
        names: tuple[str, str | None, str | None, str | None],
        task: Any,
        tell: Callable[[str], None],
    ) -> "Roles":
        """`names` are those of the target, weights, groups and times. `table` may be `sample`'s."""
        column = column_named(table, names[0])
        values = every_value = table.values[column.name]
        rows = int(is_present(values).sum())
        require(rows, f"the target {column.name!r} is empty in every row")
        require(
            column.kind not in ("date", "time"),
            f"the target {column.name!r} holds {column.kind}s: give it as numbers",
        )
        if sample and sample.target_counts:
            every_value, rows = _distinct(sample), sum(sample.target_counts.values())
        is_guess, task = task is None, task or likely_task(every_value, rows)
        classes = classes_in(column, every_value) if task == "classification" else None
        if classes is not None:
            overflowed = sample is not None and sample.target_counts is None
            if overflowed or len(classes) > max(20, MAX_SINGLE_SHARE * rows):
                count = f"over {MAX_CLASSES:,}" if overflowed else f"{len(classes):,}"
                raise InputError(
                    f"the target {column.name!r} has {count} different values in "
                    f"{sample.rows if sample else rows:,} rows: too many to be classes"
                )
            if is_guess and not isinstance(values, Categories) and len(classes) > 2:
                tell(
                    f"the few whole numbers in {column.name!r} are taken as classes: "
                    "pass --task regression if they are amounts"
                )
        return cls(column, task, classes, *(name and column_named(table, name).name for name in names[1:]))

    def rows(self, table: Table, places: np.ndarray | None = None) -> Rows:
        """Those that have a target."""
        values = table.values[self.target.name]
        Y = targets_in(self.target, values, self.classes)
        rows = Rows(table, Y, np.ones(table.rows), places=places).where(is_present(values))
        table = rows.X
        if self.weight in table.values:
            given = table.values[self.weight]
            require(not isinstance(given, Categories), f"the weights in {self.weight!r} must be numbers")
            if np.any(given) or places is None:  # a chunk may weigh nothing
                given = row_weights(given, table.rows, f"the column {self.weight!r}")
            rows = replace(rows, weights=given)
        if self.classes is not None:
            require((rows.Y >= 0).all(), "the validation file has a class that the training file lacks")
        return replace(
            rows,
            X=without(table, [self.target.name, self.weight, self.group]),
            groups=ordering(table, self.group, "groups", table.rows)[0],
            times=ordering(table, self.split_by, "split_by", table.rows)[0],
        )

    def tell_of_unlabelled(self, rows: int, tell: Callable[[str], None]) -> None:
        if rows:
            tell(f"left out {rows:,} row(s) with no value for {self.target.name!r}")

    def everything(
        self, stream: Stream, sample: Sample, gather: Gather, tell: Callable[[str], None]
    ) -> Everything:
        def counted() -> Iterator[Rows]:
            labelled = 0
            for rows in chunks(stream, sample, (self.weight, self.group, self.split_by), self.rows):
                labelled += len(rows.Y)
                yield rows
            self.tell_of_unlabelled(sample.rows - sum(gather(labelled)), tell)

        if self.classes is None or not sample.target_counts:
            return Everything(counted(), None)
        codes = targets_in(self.target, _distinct(sample), self.classes)
        return Everything(counted(), np.bincount(codes, list(sample.target_counts.values())))


def _distinct(sample: Sample) -> Values:
    """The target's values in all the input, each once."""
    values = list(sample.target_counts or ())
    return spellings(values) if isinstance(values[0], str) else np.array(values, float)
