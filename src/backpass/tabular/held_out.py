"""Rows that a model did not learn from, with its predictions for them. They are never stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.engine.examples import Inputs
from backpass.engine.predictor import predict
from backpass.tables.schema import Table
from backpass.tabular import seen
from backpass.tabular.copies import find_copies
from backpass.tabular.metrics import Pool
from backpass.tabular.model import FLOAT32, TableModel
from backpass.tabular.rows import Rows
from backpass.tabular.target import Metrics, Target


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
    units: np.ndarray  # rows with the same number do not vary independently
    originals: np.ndarray  # rows with the same number are copies
    scores: Metrics  # in a training run, estimates for the mean of all the members
    were_seen: bool = False  # whether training had many of these rows after all
    training: Table | None = None  # in a training run, the table as it was read
    from_training: bool = False

    @classmethod
    def of(cls, model: TableModel, rows: Rows, n_jobs: int | None) -> HeldOut:
        """New rows, which all the members judge."""
        table, matrix = rows.X if isinstance(rows.X, Table) else None, model.encoding.matrix(rows.X)
        predicted, own = model.predict_encoded(matrix, n_jobs), np.arange(len(rows.Y))
        plain = replace(rows, X=model.encoding.own_columns(matrix))
        originals = find_copies(plain, model.encoding.number_count, is_sample=False).originals
        return cls(
            table=table,
            matrix=matrix,
            rows=own,
            Y=rows.Y,
            weights=rows.weights,
            predicted=predicted,
            judges=np.ones((len(own), len(model.members)), bool),
            units=originals,
            originals=originals,
            scores=model.target.scores(rows.Y, predicted, rows.weights),
            were_seen=seen.share_rows(model.seen, seen.add_rows(np.zeros_like(model.seen), plain.X)),
        )


def judged(model: TableModel, matrix: np.ndarray, judges: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Predictions for encoded rows, each by the members that `judges` marks."""
    inputs, total = Inputs(matrix, model.width, FLOAT32), np.zeros((len(matrix), model.target.outputs))
    for (weights, segments), share, among in zip(model.members, model.shares, judges.T, strict=True):
        if len(rows := np.flatnonzero(among)):
            A = predict(weights, inputs, segments, rows=rows, n_jobs=n_jobs)
            total[rows] += share * model.target.bounded(A)
    return model.target.predictions(total / (judges * model.shares).sum(axis=1, keepdims=True))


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
