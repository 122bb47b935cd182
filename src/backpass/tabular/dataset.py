"""The one door to training: from a source of rows, and the roles of its columns, to a `Dataset`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from backpass.errors import InputError, require
from backpass.tables.chunk import Chunk, Tell, naming
from backpass.tables.kinds.categories import category_form
from backpass.tables.kinds.cells import Cells
from backpass.tables.matching import find
from backpass.tables.options import ReadOptions
from backpass.tables.sample import Sample
from backpass.tables.schema import Column, Schema, Table
from backpass.tabular import classes as labelling
from backpass.tabular.mpi import Ranks
from backpass.tabular.roles import Opened, Roles
from backpass.tabular.rows import Rows
from backpass.tabular.target import MAX_CLASSES, Target, Task

MAX_SINGLE_SHARE = 0.5  # of the rows, in classes of their own


@dataclass(frozen=True, eq=False)
class Labels:
    """How a table's rows get their Y."""

    columns: tuple[Column, ...]
    task: Task
    classes: np.ndarray | None

    @classmethod
    def of(cls, target: Target) -> "Labels":
        return cls(target.columns, target.task, target.classes)

    def rows(self, opened: Opened, table: Table, places: np.ndarray | None = None) -> Rows:
        """Those that have a target. `places` say where they lie, unless the table is all of the input."""
        Y = labelling.targets_in(table, self.columns, self.task, self.classes)
        labelled = labelling.have_targets(table, self.columns)
        rows = Rows(table, Y, np.empty(table.rows), places=places).where(labelled)
        if not len(rows.Y):
            return rows
        table, names = rows.X, [column.name for column in self.columns]
        beside = [name for name in table.values if name in opened.stream.attached]
        X = table.without([*names, *beside, opened.weights, opened.groups])
        return replace(
            rows,
            X=X if opened.sparse is None else Rows(opened.sparse, Y, Y).where(labelled).X,
            weights=opened.weights_in(table, is_whole=places is None),
            groups=opened.groups_in(table),
            times=opened.times_in(table),
        )

    @property
    def name(self) -> str:
        return " or ".join(repr(column.name.strip()) for column in self.columns)

    def tell_of_unlabelled(self, rows: int, tell: Tell) -> None:
        if rows:
            tell(f"left out {rows:,} row(s) with no value for {self.name}")


@dataclass(frozen=True, eq=False)
class Dataset:
    """What there is to learn."""

    schema: Schema | None  # of the features; None for a sparse matrix
    names: list[str] | None  # of X's columns, but for the targets and the weights
    labels: Labels
    is_flat: bool  # whether there is one target, and not a table of one
    rows: Rows  # all of them, or a sample if there are `chunks`
    chunks: Iterator[Rows] | None  # of this rank's share, the sampled rows among them
    class_rows: np.ndarray | None  # how many each class has in all the input
    validation: Rows | None = None


def read_dataset(
    data: Any,
    roles: Roles,
    task: Task | None,
    options: ReadOptions,
    seed: int,
    ranks: Ranks,
    tell: Tell,
    cleanup: ExitStack,
) -> Dataset:
    """`data` is what `open_stream` takes, or a sparse matrix. A task of None is guessed from the targets.

    Classification of several targets is multilabel. The input stays open until `cleanup` closes.
    """
    opened = Opened.of(data, roles, options, tell, cleanup, share=(ranks.rank, ranks.size))
    stream = opened.stream
    sample = stream.sample(seed, ranks.gather)
    chunk = sample.joined(options.drop)
    with naming(stream.label):
        opened = opened.spelt_as_in(chunk.source)
    is_guess, is_streamed = task is None, sample.places is not None
    schema, task = _schema(opened, sample, chunk, task)
    columns = tuple(next(c for c in schema.columns if c.name == name) for name in opened.targets)
    targets = schema.only(opened.targets)
    stream.refuse_stand_ins(sample, targets, task != "regression")
    table = stream.table(sample, schema)
    labels, class_rows = (
        Labels(columns, task, np.arange(len(columns)) if task == "multilabel" else None),
        None,
    )
    require(labelling.have_targets(table, columns).any(), f"the target {labels.name} is empty in every row")
    if task == "classification":
        tables = stream.tables(targets, is_training=True) if is_streamed else [table]
        counts = labelling.count_values(part.values[columns[0].name] for part in tables)
        counts = sum(ranks.gather(counts), Counter())
        _check_classes(counts, labels, is_guess, sample.rows, tell)
        cells = Cells.of(chunk, find(chunk.source, opened.targets)[0], columns[0].markers)
        classes, class_rows = labelling.classes_of(counts, columns[0], cells)
        labels = replace(labels, classes=classes)
    rows = labels.rows(opened, table, sample.places)
    if not is_streamed:
        labels.tell_of_unlabelled(table.rows - len(rows.Y), tell)
    chunks = _chunks(opened, schema, labels, sample.rows, ranks) if is_streamed else None
    if opened.sparse is not None:
        return Dataset(None, None, labels, opened.is_flat, rows, chunks, class_rows)
    kept = {column.name for column in schema.columns} | {
        chunk.source.names[p] for p in find(chunk.source, options.drop)
    }
    others = {*opened.targets, opened.weights, *stream.attached}
    names = [name for name in chunk.source.names if name in kept - others]
    return Dataset(
        _of_features(schema, opened, rows.X), names, labels, opened.is_flat, rows, chunks, class_rows
    )


def _schema(opened: Opened, sample: Sample, chunk: Chunk, task: Task | None) -> tuple[Schema, Task]:
    """The schema of all the columns, with the targets' forms fitted to the task."""
    stream, targets = opened.stream, opened.targets
    task = "multilabel" if task == "classification" and len(targets) > 1 else task
    numeric = [*stream.options.numeric, *filter(None, [opened.weights])]
    stream.options = replace(
        stream.options, targets=targets, numeric=numeric + targets * (task in ("regression", "multilabel"))
    )
    schema = stream.guess(sample)
    for name in filter(None, (opened.weights, opened.groups, opened.split_by)):
        require(schema.only([name]).columns, f"the column {name!r} has a role, so it cannot be dropped")
    for column in (found := schema.only(targets)).columns:
        is_time = column.kind in ("date", "time")
        require(not is_time, f"the target {column.name.strip()!r} holds {column.kind}s: give it as numbers")
    if task is None and (task := labelling.likely_task(stream.table(sample, found))) != "classification":
        return _schema(opened, sample, chunk, task) if len(targets) > 1 else (schema, task)
    if task == "classification" and (column := found.columns[0]).kind == "number":
        # Python's text stays text. So does a file's, where spelling tells classes apart: 3.1 and 3.10.
        cells = Cells.of(chunk, find(chunk.source, targets)[0], column.markers)
        if cells.typed is None and len(cells.text.levels) <= MAX_CLASSES:
            form = category_form(cells, False, lambda note: None)
            if form.cased or not chunk.source.is_file:
                schema = schema.plus([structs.replace(column, form=form)])
    return schema, task


def _check_classes(counts: Counter[Any], labels: Labels, is_guess: bool, rows: int, tell: Tell) -> None:
    are_numbers = labels.columns[0].kind == "number"
    is_doubtful = is_guess or (are_numbers and not all(value.is_integer() for value in counts))
    if len(counts) > (
        min(MAX_CLASSES, max(20, MAX_SINGLE_SHARE * counts.total())) if is_doubtful else MAX_CLASSES
    ):
        count = f"over {MAX_CLASSES:,}" if len(counts) > MAX_CLASSES else f"{len(counts):,}"
        raise InputError(
            f"the target {labels.name} has {count} different values in {rows:,} rows: too many to be classes"
        )
    if is_guess and are_numbers and len(counts) > 2:
        tell(
            f"the few whole numbers in {labels.name} are taken as classes: "
            "pass --task regression if they are amounts"
        )


def _of_features(schema: Schema, opened: Opened, features: Table) -> Schema:
    """A later table without a header may lack the targets, or those and the weights."""
    roles = [
        schema.only(names).columns for names in (opened.targets, [*opened.targets, opened.weights or ""])
    ]
    omissible = (tuple(c.position for c in columns if c.position is not None) for columns in roles)
    return structs.replace(
        schema, columns=features.columns, omissible=tuple(filter(None, dict.fromkeys(omissible)))
    )


def _chunks(opened: Opened, schema: Schema, labels: Labels, total: int, ranks: Ranks) -> Iterator[Rows]:
    used = [c.name for c in schema.columns if not c.unused or c.name in (opened.groups, opened.split_by)]
    first = labelled = 0
    for table in opened.stream.tables(schema.only(used), is_training=True):
        rows = labels.rows(opened, table, np.arange(first, first := first + table.rows))
        labelled += len(rows.Y)
        yield rows
    labels.tell_of_unlabelled(total - sum(ranks.gather(labelled)), opened.stream.tell)
