"""Rows whose targets are known, read as a model reads them: for validation, for scores and for a report."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from backpass.engine.examples import as_dense
from backpass.errors import require
from backpass.tables.chunk import Tell
from backpass.tables.kinds.numbers import Number
from backpass.tables.matching import positions_of
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Column, Schema
from backpass.tabular.dataset import Dataset, Labels
from backpass.tabular.model import TableModel
from backpass.tabular.roles import Opened, Roles
from backpass.tabular.rows import Rows


@dataclass(frozen=True, eq=False)
class Scored:
    opened: Opened
    schema: Schema
    labels: Labels

    @classmethod
    def of(
        cls,
        data: Any,
        roles: Roles,
        features: Schema | None,
        trained: Labels,
        options: ReadOptions,
        tell: Tell,
        cleanup: ExitStack,
    ) -> "Scored":
        """`features` and `trained` are from training. The input stays open until `cleanup` closes."""
        if features is not None:
            data = as_dense(data, "X")
        elif not hasattr(data, "tocsr"):
            from scipy import sparse

            data = sparse.csr_array(np.asarray(data, float))
        opened = Opened.of(data, roles, options, tell, cleanup, features)
        count, wanted = len(opened.targets), len(trained.columns)
        require(count == wanted, f"there are {count} targets, and the model predicts {wanted}")
        columns = []
        for name, stored in zip(map(str, opened.targets), trained.columns, strict=True):
            is_stored = name == stored.name and name not in opened.stream.attached
            columns.append(
                structs.replace(stored, name=name, position=stored.position if is_stored else None)
            )
        weights = [Column(opened.weights, Number())] if opened.weights else []
        schema = (features or Schema(())).plus([*columns, *weights])
        return cls(opened, schema, replace(trained, columns=tuple(columns)))

    def chunks(self) -> Iterator[Rows]:
        """The rows that have a target. A class that the model does not know is -1."""
        stream, labels = self.opened.stream, self.labels
        first = labelled = 0
        is_checked = False
        for table in stream.tables(self.schema):
            numbers: list[Any] = [table.values[c.name] for c in labels.columns if c.kind == "number"]
            if not is_checked and (is_checked := any((values < 0).any() for values in numbers)):
                targets = self.schema.only([column.name for column in labels.columns])
                stream.refuse_stand_ins(stream.held(), targets, labels.task != "regression")
            rows = labels.rows(self.opened, table, np.arange(first, first := first + table.rows))
            labelled += len(rows.Y)
            if len(rows.Y):
                yield rows
        require(labelled, f"no row has a value for {labels.name}")
        labels.tell_of_unlabelled(first - labelled, stream.tell)

    def predicted(self, model: TableModel, n_jobs: int | None) -> Iterator[tuple[Rows, np.ndarray]]:
        """The same, a piece at a time, with the model's predictions."""
        drift = model.schema and model.drift()
        for rows in self.chunks():
            for among in model.slices(len(rows.Y)):
                piece = Rows(rows.X[among], rows.Y[among], rows.weights[among])
                matrix = (
                    model.watched(piece.X, drift)
                    if drift
                    else model.encoded(piece.X, self.opened.stream.tell)
                )
                yield piece, model.predict_encoded(matrix, n_jobs)
        if drift:
            drift.tell(self.opened.stream.tell)

    def sample(self) -> Rows:
        """All the rows that have a target or, if they are too many to hold, some of them."""
        stream = self.opened.stream
        return self.labels.rows(self.opened, stream.table(stream.held(), self.schema, is_training=False))


def with_validation(
    dataset: Dataset, data: Any, roles: Roles, weights: Any, options: ReadOptions, tell: Tell
) -> Dataset:
    """`weights` is training's role. If it names a column that the validation rows have too, that is used."""
    features = dataset.schema and dataset.schema.only(
        [c.name for c in dataset.schema.columns if not c.unused]
    )
    with ExitStack() as cleanup:
        scored = Scored.of(data, roles, features, dataset.labels, options, tell, cleanup)
        if (
            roles.weights is None
            and isinstance(weights, str)
            and (source := scored.opened.stream.first_source)
        ):
            if positions_of(source.names, [weights]) == [None] or (
                not source.named and features and len(source.names) < features.width
            ):
                tell(f"the validation rows have no column {weights!r}, so they all count the same")
            else:
                schema = scored.schema.plus([Column(weights, Number())])
                scored = replace(scored, opened=replace(scored.opened, weights=weights), schema=schema)
        rows = Rows.joined(list(scored.chunks()))
    require(
        rows.Y.ndim > 1 or (rows.Y >= 0).all(), "the validation rows have a class that the training rows lack"
    )
    return replace(dataset, validation=rows)
