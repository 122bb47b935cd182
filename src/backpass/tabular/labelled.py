"""An open input whose rows have targets: for training, for validation, for scores and for a report."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from backpass.engine.examples import as_dense, is_sparse, row_weights, sparse_rows
from backpass.errors import require
from backpass.tables.chunk import Chunk, Places, Source, Tell
from backpass.tables.columns import Categories, is_present
from backpass.tables.kinds.labels import level_key
from backpass.tables.kinds.numbers import Number
from backpass.tables.matching import named
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Column, Schema, Table
from backpass.tables.stream import Stream
from backpass.tabular.classes import Labels
from backpass.tabular.drift import Drift
from backpass.tabular.encoding import Encoding, summed
from backpass.tabular.model import TableModel
from backpass.tabular.mpi import ALONE, Ranks
from backpass.tabular.roles import Roles, target_names
from backpass.tabular.rows import NO_GROUP, Rows


class Labelled:
    """Every role is one of its columns. It stays open until `cleanup` closes."""

    schema: Schema  # of the columns to read. Training guesses these two, and `expect` takes them from it
    labels: Labels
    ends: Any = None  # 2 x targets, of a regression. A target beyond them may stand for a missing value

    def __init__(
        self,
        X: Any,
        roles: Roles,
        options: ReadOptions,
        tell: Tell,
        cleanup: ExitStack,
        features: Schema | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        """X is what a `Stream` takes, or a sparse matrix. `features` are a model's, if one is to read it."""
        X = as_dense(X, "X") if features else X
        self.sparse, self._ranks = sparse_rows(X, "X") if is_sparse(X) else None, ranks
        data = X
        if self.sparse is not None:  # the stream then holds only what is attached
            data = Chunk(Source(()), [], (Places("", "row", range(1, X.shape[0] + 1)),))
        options = replace(options, targets=target_names(X, roles.targets))
        self.stream = cleanup.enter_context(Stream(data, options, tell, features, (ranks.rank, ranks.size)))
        require(self.stream.height != 0, "X has no rows")
        self.roles, self.stream.attached = roles.as_names(X, self.stream.height)
        is_named = options.targets or any(isinstance(given, str) for given in roles)
        require(
            self.sparse is None or not is_named, "a sparse X has no named columns: give a value for each row"
        )
        self.schema = features or Schema(())

    @classmethod
    def for_model(
        cls, model: TableModel, X: Any, roles: Roles, options: ReadOptions, tell: Tell, cleanup: ExitStack
    ) -> Labelled:
        labelled = cls(X if model.schema else summed(X), roles, options, tell, cleanup, model.schema)
        target = model.target
        ends = None if target.bounds is None else target.predictions(target.bounds)
        return labelled.expect(Labels(target.columns, target.task, target.classes), ends)

    def expect(self, trained: Labels, ends: Any) -> Labelled:
        """Read the targets as training did."""
        given, stream = self.roles.targets, self.stream
        names = [x if isinstance(x, str) else named(stream.first_source, [x])[0] for x in given]
        features = {column.name for column in self.schema.columns}
        count = len(trained.columns)
        require(len(names) == count, f"the model predicts {count} target(s), and {len(names)} are given")
        require(features.isdisjoint(names), "a column that the model reads cannot be its target")
        columns = tuple(
            stored
            if name == stored.name and name not in self.stream.attached
            else structs.replace(stored, name=name, position=None)
            for name, stored in zip(names, trained.columns, strict=True)
        )
        weights = [Column(name, Number()) for name in {self.roles.weights} - features - {None}]
        self.schema = self.schema.plus([*columns, *weights])
        self.labels, self.ends = trained._replace(columns=columns), ends
        return self

    def rows(self, table: Table, places: np.ndarray | None = None) -> Rows:
        """Those that have a target. `places` say where they lie, unless the table is all of the input."""
        labelled, (_, weights, groups, times) = self.labels.are_in(table), self.roles
        rows = Rows(table, self.labels.Y(table), np.ones(table.rows), places=places).where(labelled)
        table = rows.X
        if self.sparse is not None:
            rows = replace(rows, X=self.sparse if labelled.all() else self.sparse[labelled])
        if weights and table.rows:
            values = _numbers(table, weights, "numbers")
            is_weightless = places is not None and not values.any()  # which a chunk may be
            values = values if is_weightless else row_weights(values, table.rows, _called(weights))
            rows = replace(rows, weights=values)
        if times:
            rows = replace(rows, times=(values := _numbers(table, times, "dates or numbers to split by")))
            gaps = np.isnan(values).sum()
            require(
                not gaps, f"{_called(times)} is missing in {gaps:,} row(s), which cannot be placed in time"
            )
        return replace(rows, groups=_group_keys(table, groups)) if groups else rows

    def chunks(self, is_training: bool = False) -> Iterator[Rows]:
        """This rank's share, a chunk at a time. A class that training did not have is -1."""
        stream, first, labelled = self.stream, 0, 0
        used = [c.name for c in self.schema.columns if not c.unused or c.name in self.roles[1:]]
        ends = {} if self.ends is None else dict(zip(self.labels.names, self.ends.T, strict=True))
        for table in stream.tables(self.schema.only(used), is_training, ends):
            rows = self.rows(table, np.arange(first, first := first + table.rows))
            labelled += len(rows.Y)
            if len(rows.Y):
                yield rows
        self.tell_of_unlabelled(*np.sum(self._ranks.gather((labelled, first)), axis=0))

    def tell_of_unlabelled(self, labelled: int, rows: int) -> None:
        require(labelled, f"the target {self.labels.title} is empty in every row")
        if rows > labelled:
            self.stream.tell(f"left out {rows - labelled:,} row(s) with no value for {self.labels.title}")

    def predicted(self, model: TableModel, n_jobs: int | None) -> Iterator[tuple[Rows, np.ndarray]]:
        """The rows a piece at a time and encoded, with a model's predictions."""
        encoding, tell = model.encoding, self.stream.tell
        drift = Drift(encoding) if isinstance(encoding, Encoding) else None
        for rows in self.chunks():
            for piece in map(rows.where, model.slices(len(rows.Y))):
                matrix = encoding.matrix(piece.X) if drift else model.encoded(piece.X, tell)
                if drift:
                    drift.add(matrix, piece.X.values.get)
                yield replace(piece, X=matrix), model.predict_encoded(matrix, n_jobs)
        if drift:
            drift.tell(tell)

    def sample(self) -> Rows:
        """All the rows that have a target or, if they are too many to hold, some of them."""
        return self.rows(self.stream.table(self.stream.held(), self.schema, is_training=False))


def _called(name: str) -> str:
    return name.strip() if name.endswith(" ") else f"the column {name!r}"


def _numbers(table: Table, name: str, wanted: str) -> np.ndarray:
    values: Any = table.values[name]
    require(isinstance(values, np.ndarray), f"{_called(name)} must hold {wanted}, and it holds text")
    return values


def _group_keys(table: Table, name: str) -> np.ndarray:
    """A number that is the same for a group in any chunk."""
    values, cased = table.values[name], next(column.cased for column in table.columns if column.name == name)
    if isinstance(values, Categories):
        spelt = (level_key(level, cased).encode(errors="replace") for level in values.levels)
        digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in spelt)
        keys = values.per_row(np.frombuffer(digests, "<i8"), 0)
    else:
        keys = (values.astype(np.float64) + 0.0).view(np.int64)  # adding 0 makes -0 into 0
    return np.where(is_present(values), keys, NO_GROUP)
