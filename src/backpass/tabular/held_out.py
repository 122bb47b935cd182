"""Rows that a model did not learn from, with its predictions for them. They are never stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from backpass.tables.schema import Table
from backpass.tabular.metrics import Pool
from backpass.tabular.model import TableModel
from backpass.tabular.rows import Rows
from backpass.tabular.target import Target


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`rows` are places in `table` and `matrix`. Every other array has an entry for each of those rows."""

    table: Table | None  # None for sparse input
    matrix: Any
    rows: np.ndarray
    Y: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    judges: np.ndarray  # rows x members: whether that member was trained without that row
    training: Table | None = None  # in a training run, the table as it was read
    from_training: bool = False

    @classmethod
    def of(cls, model: TableModel, rows: Rows, n_jobs: int | None) -> "HeldOut":
        """New rows, which all the members judge."""
        table, matrix = rows.X if isinstance(rows.X, Table) else None, model.encoding.matrix(rows.X)
        predicted = model.predict_encoded(matrix, n_jobs)
        judges = np.ones((len(rows.Y), len(model.members)), bool)
        return cls(table, matrix, np.arange(len(rows.Y)), rows.Y, rows.weights, predicted, judges)


class RunningScores:
    """What `Target.scores` gives for all the rows, from a chunk of them at a time."""

    def __init__(self, target: Target) -> None:
        self._target, self._model, self._baseline = target, Pool(), Pool()
        self.rows = 0

    def add(self, Y: np.ndarray, predicted: np.ndarray) -> None:
        found = self._target.scores(Y, predicted)
        self._model.add(found["model"], Y, predicted)
        self._baseline.add(found["baseline"], Y, np.broadcast_to(self._target.constant, predicted.shape))
        self.rows += len(Y)

    def result(self) -> Mapping[str, Any]:
        return {"rows": self.rows, "model": self._model.scores(), "baseline": self._baseline.scores()}
