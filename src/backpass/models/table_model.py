"""A fitted table model: an encoding, and an ensemble of networks on it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.examples import Inputs, is_sparse
from backpass.engine.predictor import predict
from backpass.engine.ramps import Ramps
from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.models import stored
from backpass.models.targets import Target
from backpass.reports import metrics
from backpass.storage import model_file
from backpass.tables.columns import Table
from backpass.tables.encoding import Encoding, SparseEncoding, encoding_from
from backpass.tables.frames import from_frame

FLOAT32 = np.dtype(np.float32)


class Fitted(NamedTuple):
    weights: Weights
    ramps: Ramps | None  # None for sparse input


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
        inputs = matrix if type(matrix) is np.ndarray else Inputs(matrix, self.width, FLOAT32)
        total = np.zeros((matrix.shape[0], self.target.outputs))
        for weights, ramps in self.members:
            total += predict(weights, inputs, ramps, n_jobs=n_jobs)
        return self.target.predictions(total / len(self.members))

    def to_record(self) -> model_file.Record:
        encoding, arrays = self.encoding.to_record()
        for number, (weights, ramps) in enumerate(self.members, 1):
            arrays |= stored.weight_arrays(weights, f"member{number}.")
            arrays |= {f"member{number}.ramps": ramps.array} if ramps else {}
        details = {
            "encoding": encoding,
            "target": self.target.to_record(),
            "members": [stored.architecture_record(member.weights.architecture) for member in self.members],
            "summary": self.summary,
            "estimator": self.estimator,
        }
        return model_file.Record("table", details, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(self.to_record(), path)

    @classmethod
    def from_record(cls, record: model_file.Record) -> "TableModel":
        details, arrays = record.details, record.arrays
        encoding, target = encoding_from(details["encoding"], arrays), Target.from_record(details["target"])
        width, members = cls(encoding, target, (), {}).width, []
        for number, layers in enumerate(details["members"], 1):
            weights = stored.weights_from(stored.architecture_from(layers), arrays, f"member{number}.")
            ramps = (
                Ramps(arrays[f"member{number}.ramps"].astype(FLOAT32), width)
                if isinstance(encoding, Encoding)
                else None
            )
            first, *_, last = weights.architecture.sizes
            fits = (first, last, weights.dtype) == (ramps.count if ramps else width, target.outputs, FLOAT32)
            require(fits, f"member {number} does not fit the encoding and the target")
            members.append(Fitted(weights, ramps))
        require(members, "it has no members")
        return cls(encoding, target, tuple(members), dict(details["summary"]), dict(details["estimator"]))


def encoded(encoding: Encoding | SparseEncoding, data: Any) -> Any:
    """The matrix for a `Table`, a data frame, an array or a sparse matrix."""
    if isinstance(encoding, SparseEncoding):
        given = Inputs(data, len(encoding.factors), np.dtype(np.float64))  # for its checks
        return encoding.matrix(data if given.dense is None else given.finite())
    direct = type(data) is np.ndarray and data.dtype.kind == "f" and encoding.positions is not None
    if direct and data.shape[1:] == (encoding.columns[0].width,) and not np.isinf(data).any():
        return encoding.array_matrix(data)
    if is_sparse(data):
        return encoded(encoding, data.toarray())
    table = typed(encoding, data)
    assert table
    return encoding.matrix(table.values, table.rows)


def typed(encoding: Encoding | SparseEncoding, data: Any) -> Table | None:
    """The columns as the encoding reads them, or None if it takes a sparse matrix."""
    if isinstance(encoding, SparseEncoding):
        return None
    if isinstance(data, Table):
        return data
    return from_frame(data.toarray() if is_sparse(data) else data, known=encoding.columns)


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
