"""Rows that a model did not learn from, with its predictions for them. They are never stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from backpass.errors import require
from backpass.tables.columns import Table
from backpass.tabular.metrics import Pool
from backpass.tabular.model import TableModel, encoded, scores, typed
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
    def of(
        cls, model: TableModel, data: Any, Y: np.ndarray, used: np.ndarray, n_jobs: int | None
    ) -> "HeldOut":
        """New rows, of which `used` marks those with a target. All the members judge them."""
        table = typed(model.encoding, data)
        matrix, rows = encoded(model.encoding, table or data), np.flatnonzero(used)
        require(matrix.shape[0] == len(Y), f"X has {matrix.shape[0]} rows, but y has {len(Y)}")
        require(len(rows), "X has no rows")
        predicted = model.predict_encoded(matrix, n_jobs)
        judges = np.ones((len(rows), len(model.members)), bool)
        return cls(table, matrix, rows, Y[rows], np.ones(len(rows)), predicted[rows], judges)


class RunningScores:
    """What `scores` gives for all the rows, from a chunk of them at a time."""

    def __init__(self, target: Target) -> None:
        self._target, self._model, self._baseline = target, Pool(), Pool()
        self.rows = 0

    def add(self, Y: np.ndarray, predicted: np.ndarray) -> None:
        found = scores(self._target, Y, predicted)
        self._model.add(found["model"], Y, predicted)
        self._baseline.add(found["baseline"], Y, np.broadcast_to(self._target.constant, predicted.shape))
        self.rows += len(Y)

    def result(self) -> Mapping[str, Any]:
        return {"rows": self.rows, "model": self._model.scores(), "baseline": self._baseline.scores()}
