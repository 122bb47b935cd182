"""The one door to training: from a source of rows, and the roles of its columns, to a `Dataset`."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from backpass.errors import require
from backpass.tables.chunk import Tell, naming
from backpass.tables.columns import Categories
from backpass.tables.kinds.categories import category_form
from backpass.tables.kinds.cells import Cells
from backpass.tables.kinds.missing import Markers
from backpass.tables.matching import named, positions_of
from backpass.tables.options import ReadOptions
from backpass.tables.sample import Sample
from backpass.tables.schema import Column, Schema, Table
from backpass.tabular.classes import Labels, check_classes, classes_of, count_levels, likely_task
from backpass.tabular.labelled import Labelled
from backpass.tabular.mpi import ALONE, Ranks
from backpass.tabular.roles import Roles, is_flat
from backpass.tabular.rows import Rows
from backpass.tabular.target import MAX_CLASSES, Task

RARE_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Dataset:
    """What there is to learn."""

    schema: Schema | None  # of the features; None for a sparse matrix
    names: list[str]  # of X's columns, but for the targets and the weights
    labels: Labels
    is_flat: bool  # whether there is one target, and not a table of them
    rows: Rows  # all of them, or a sample if there are `chunks`
    chunks: Callable[[], Iterator[Rows]] | None  # a pass over this rank's share, with its sampled rows
    class_rows: np.ndarray | None  # how many each class has in all the input
    level_rows: dict[str, Counter[str | None]]  # likewise each level, where a sample cannot show them
    validation: Rows | None = None

    def with_validation(
        self, X: Any, roles: Roles, weights: Any, options: ReadOptions, tell: Tell
    ) -> Dataset:
        """`weights` are training's. If they name a column that X has too, that weighs its rows."""
        features = self.schema and self.schema.only([c.name for c in self.schema.columns if not c.unused])
        with ExitStack() as cleanup:
            held = Labelled(X, roles, options, tell, cleanup, features)
            if roles.weights is None and isinstance(weights, str):
                if positions_of(held.stream.first_source.names, [weights]) == [None]:
                    tell(f"the validation rows have no column {weights!r}, so they all count the same")
                else:
                    held.roles = held.roles._replace(weights=weights)
            rows = Rows.joined(list(held.expect(self.labels, _ends(self.labels, self.rows)).chunks()))
        is_known = self.labels.task != "classification" or (rows.Y >= 0).all()
        require(is_known, "the validation rows have a class that the training rows lack")
        return replace(self, validation=rows)


def read_dataset(
    X: Any,
    given: Roles,
    task: Task | None,
    options: ReadOptions,
    seed: int,
    tell: Tell,
    cleanup: ExitStack,
    ranks: Ranks = ALONE,
) -> Dataset:
    """A task of None is guessed from the targets. The input stays open until `cleanup` closes."""
    labelled = Labelled(X, given, options, tell, cleanup, ranks=ranks)
    stream = labelled.stream
    sample = stream.sample(seed, ranks.gather)
    source, is_streamed = sample.joined(options.drop).source, sample.places is not None
    with naming(stream.label):
        targets, *others = labelled.roles
        roles = Roles(named(source, targets), *(name and named(source, [name])[0] for name in others))
        dropped = named(source, options.drop)
    require(len(set(roles.targets)) == len(roles.targets), "a target is named twice")
    require(set(dropped).isdisjoint(roles[1:]), "a column of weights, groups or times cannot be dropped")
    labelled.roles = roles
    labelled.schema, labels = _guess(labelled, sample, task)
    schema, class_rows = labelled.schema, None
    stream.refuse_stand_ins(sample, schema.only(roles.targets), are_classes=labels.task != "regression")
    table = stream.table(sample, schema)
    counted = [c.name for c in schema.columns if is_streamed and _has_rare_levels(c, table)]
    counted = list(dict.fromkeys(counted + (roles.targets if labels.task == "classification" else [])))
    parts = stream.tables(schema.only(counted), is_training=True) if is_streamed and counted else [table]
    level_rows = count_levels(parts, counted, ranks)
    if labels.task == "classification":
        counts = level_rows.pop(roles.targets[0])
        del counts[None]
        check_classes(counts, labels, task is None, tell)
        classes, class_rows = classes_of(counts, labels.columns[0], _target_cells(labelled, sample))
        is_numpy_text = "y " in stream.attached and np.asarray(given.targets).dtype.kind == "U"
        labels = labels._replace(classes=classes.astype(str) if is_numpy_text else classes)
    labelled.labels = labels
    rows = labelled.rows(table, sample.places)
    if not is_streamed or not len(rows.Y):
        labelled.tell_of_unlabelled(len(rows.Y), table.rows)
    labelled.ends = _ends(labels, rows)
    outside = {*roles.targets, roles.weights, *stream.attached}
    features = structs.replace(schema.without({*outside, roles.groups}), omissible=_omissible(schema, roles))
    inside = {*dropped, *(column.name for column in schema.columns)} - outside
    return Dataset(
        schema=features if labelled.sparse is None else None,
        names=[name for name in source.names if name in inside],
        labels=labels,
        is_flat=is_flat(X, given.targets),
        rows=rows,
        chunks=partial(labelled.chunks, is_training=True) if is_streamed else None,
        class_rows=class_rows,
        level_rows=level_rows,
    )


def _ends(labels: Labels, rows: Rows) -> np.ndarray | None:
    return np.array([rows.Y.min(axis=0), rows.Y.max(axis=0)]) if labels.task == "regression" else None


def _has_rare_levels(column: Column, sample: Table) -> bool:
    """Whether many rows have a level that the sample has once, and so many others one that it lacks."""
    values = sample.values[column.name]
    is_category = column.kind == "category" and isinstance(values, Categories)
    return is_category and bool(np.count_nonzero(values.counts() == 1) > RARE_SHARE * sample.rows)  # type: ignore[union-attr]


def _target_cells(labelled: Labelled, sample: Sample) -> Cells:
    chunk, options = sample.joined(labelled.stream.options.drop), labelled.stream.options
    markers = Markers(tuple(options.missing), tuple(options.not_missing))
    return Cells.of(chunk, chunk.source.names.index(labelled.roles.targets[0]), markers)


def _guess(labelled: Labelled, sample: Sample, task: Task | None) -> tuple[Schema, Labels]:
    """The schema of all the columns, with the targets' forms fitted to the task."""
    stream, (targets, weights, *_), cells = labelled.stream, labelled.roles, _target_cells(labelled, sample)
    task = "multilabel" if task == "classification" and len(targets) > 1 else task
    is_number = cells.typed is not None and cells.typed.dtype.kind != "M"
    is_text = task == "classification" and not is_number and not cells.source.is_file
    numeric = [*stream.options.numeric, *filter(None, [weights])]
    numeric += targets if task in ("regression", "multilabel") else []
    categorical = [*stream.options.categorical, *targets * is_text]
    stream.options = replace(stream.options, targets=targets, numeric=numeric, categorical=categorical)
    schema = stream.guess(sample)
    columns = [schema.only([name]).columns[0] for name in targets]
    for name, kind in ((column.name.strip(), column.kind) for column in columns):
        require(kind not in ("date", "time"), f"the target {name!r} holds {kind}s: give it as numbers")
    if task is None:
        task = likely_task(stream.table(sample, schema.only(targets)))
        if len(targets) > 1:
            return _guess(labelled, sample, task)
    is_spelt = task == "classification" and columns[0].kind == "number" and cells.typed is None
    is_few = is_spelt and len(cells.text.levels) <= MAX_CLASSES
    if is_few and (form := category_form(cells, False, lambda _: None)).cased:
        columns = [structs.replace(columns[0], form=form)]  # 3.1 and 3.10 are two classes
    classes = np.arange(len(columns)) if task == "multilabel" else None
    return schema.plus(columns), Labels(tuple(columns), task, classes)


def _omissible(schema: Schema, roles: Roles) -> tuple[tuple[int, ...], ...]:
    """A later table without a header may lack the targets, or those and the weights."""
    columns = (schema.only(names).columns for names in (roles.targets, [*roles.targets, roles.weights]))
    positions = (tuple(c.position for c in some if c.position is not None) for some in columns)
    return tuple(filter(None, dict.fromkeys(positions)))
