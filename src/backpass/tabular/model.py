"""A fitted table model: an encoding, and an ensemble of networks on it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.examples import Inputs, all_finite, as_dense, is_sparse
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import Ensemble
from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.storage import model_file, records
from backpass.tables.columns import Table
from backpass.tables.frames import from_frame
from backpass.tabular import metrics
from backpass.tabular.encoding import Encoding, SparseEncoding, encoding_from
from backpass.tabular.recipe import MAX_MEMBERS
from backpass.tabular.target import Target

FLOAT32 = np.dtype(np.float32)
# What is read of the JSON that a model carries along, as `records.require_form` takes it.
_SCORES = {str: int | float | None}
SUMMARY = {"rows": int, "left_out": {str: str}, "training_loss": [int | float | None]}
METRICS = {"rows": int, "model": _SCORES, "baseline": _SCORES}
ESTIMATOR = {"features": int, "names": list | None, "flat": bool}


class Fitted(NamedTuple):
    weights: Weights
    segments: PiecewiseLinear | None  # None for sparse input


@dataclass(frozen=True, eq=False)
class TableModel:
    encoding: Encoding | SparseEncoding
    target: Target
    members: tuple[Fitted, ...]
    summary: dict[str, Any]  # of the training, as JSON: rows, epochs, history, left_out and metrics
    estimator: dict[str, Any] = field(default_factory=dict)  # as JSON: the settings, and the form of X and y

    @property
    def width(self) -> int:
        """Of the encoded matrix."""
        encoding = self.encoding
        return len(encoding.factors if isinstance(encoding, SparseEncoding) else encoding.origins)

    @property
    def column_names(self) -> list[str]:
        """Of the features that it was trained on, with those that were left out."""
        if not isinstance(self.encoding, Encoding):
            return [str(place + 1) for place in range(self.width)]
        used = [column.name for column in self.encoding.columns]
        unnamed = {*used, *self.summary["left_out"]}
        return list(self.estimator["names"] or sorted(unnamed, key=lambda name: (len(name), name)))

    @property
    def column_places(self) -> np.ndarray:
        """For each column of the encoded matrix, the place in `column_names` of the one that it came from."""
        if not isinstance(self.encoding, Encoding):
            return np.arange(self.width)
        places = {name: place for place, name in enumerate(self.column_names)}
        return np.array([places[name] for name, _ in self.encoding.origins])

    def predict(self, data: Any, n_jobs: int | None = None) -> np.ndarray:
        """The members' mean: rows x classes of probabilities, or rows x outputs."""
        return self.predict_encoded(encoded(self.encoding, data), n_jobs)

    def predict_encoded(self, matrix: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.target.predictions(self._ensemble.mean(matrix, self.target.bounded, n_jobs))

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self.members)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ensemble"}

    def to_record(self) -> model_file.Record:
        encoding, arrays = self.encoding.to_record()
        for number, (weights, segments) in enumerate(self.members, 1):
            arrays |= records.weight_arrays(weights, f"member{number}.")
            arrays |= {f"member{number}.ramps": segments.array} if segments else {}
        details = {
            "encoding": encoding,
            "target": self.target.to_record(),
            "members": [records.architecture_record(member.weights.architecture) for member in self.members],
            "summary": self.summary,
            "estimator": self.estimator,
        }
        return model_file.Record("table", details, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(self.to_record(), path)

    @classmethod
    def from_record(cls, record: model_file.Record) -> "TableModel":
        details, arrays = record.details, record.arrays
        require(all(map(all_finite, arrays.values())), "it holds a NaN or an infinity")
        encoding, target = encoding_from(details["encoding"], arrays), Target.from_record(details["target"])
        model = cls(encoding, target, (), details["summary"], details["estimator"])
        model._check_details()
        listed = details["members"]
        require(1 <= len(listed) <= MAX_MEMBERS, f"it must have from 1 to {MAX_MEMBERS:,} members")
        members = (model._member(layers, arrays, number) for number, layers in enumerate(listed, 1))
        return replace(model, members=tuple(members))

    def _check_details(self) -> None:
        records.require_form(self.summary, SUMMARY, "summary")
        if scores := self.summary["metrics"]:
            records.require_form(scores, METRICS, "metrics")
            require(scores["model"].keys() == scores["baseline"].keys(), "its metrics do not pair up")
        records.require_form(self.estimator, ESTIMATOR, "estimator")
        records.require_form(self.estimator["names"] or [], [str], "names")
        if isinstance(self.encoding, Encoding):
            used = {column.name for column in self.encoding.columns}
            require(used <= set(self.column_names), "its names contradict its columns")
            inside = all(column.position < column.width for column in self.encoding.columns)
            require(inside, "a column lies outside its table")

    def _member(self, layers: Mapping[str, Any], arrays: Mapping[str, np.ndarray], number: int) -> Fitted:
        weights, segments = records.network_from(layers, arrays, f"member{number}."), None
        if isinstance(self.encoding, Encoding):
            segments = PiecewiseLinear(arrays[f"member{number}.ramps"].astype(FLOAT32), self.width)
        first, *_, last = weights.architecture.sizes
        wanted = (
            segments.count if segments else self.width,
            self.target.outputs,
            self.target.activation,
            FLOAT32,
        )
        fits = (first, last, weights.architecture.output, weights.dtype) == wanted
        require(fits, f"member {number} does not fit the encoding and the target")
        return Fitted(weights, segments)


def encoded(encoding: Encoding | SparseEncoding, data: Any) -> Any:
    """The matrix for a `Table`, a data frame, an array or a sparse matrix."""
    if isinstance(encoding, SparseEncoding):
        given = Inputs(data, len(encoding.factors), np.dtype(np.float64))  # for its checks
        return encoding.matrix(data if given.dense is None else given.finite())
    direct = type(data) is np.ndarray and data.dtype.kind == "f" and encoding.positions is not None
    if direct and data.shape[1:] == (encoding.columns[0].width,) and not np.isinf(data).any():
        return encoding.array_matrix(data)
    if is_sparse(data):
        return encoded(encoding, as_dense(data, "X"))
    table = typed(encoding, data)
    assert table
    return encoding.matrix(table.values, table.rows)


def typed(encoding: Encoding | SparseEncoding, data: Any) -> Table | None:
    """The columns as the encoding reads them, or None if it takes a sparse matrix."""
    if isinstance(encoding, SparseEncoding):
        return None
    if isinstance(data, Table):
        return data
    return from_frame(as_dense(data, "X"), known=encoding.columns)


def scores(
    target: Target, Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> Mapping[str, Any]:
    """The usual metrics of some predictions, beside those of the constant."""

    def of(P: np.ndarray) -> dict[str, float | None]:
        if target.task == "regression":
            return metrics.of_numbers(Y, P, weights, target.loss)
        return (metrics.of_classes if target.task == "classification" else metrics.of_labels)(Y, P, weights)

    return {
        "rows": len(Y),
        "model": of(predicted),
        "baseline": of(np.broadcast_to(target.constant, predicted.shape)),
    }
