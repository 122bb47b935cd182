"""A fitted table model: an encoding, and an ensemble of networks on it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypedDict

import msgspec
import numpy as np
from msgspec import Meta, Struct

from backpass.engine.examples import Inputs, all_finite, as_dense
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import Ensemble
from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.storage import model_file, records
from backpass.tables.chunk import Tell
from backpass.tables.columns import is_present
from backpass.tables.conversion import chunk_of
from backpass.tables.files.parts import is_streamed
from backpass.tables.options import DEFAULTS
from backpass.tables.reading import Reader
from backpass.tables.schema import Schema, Table
from backpass.tables.stream import Stream
from backpass.tabular import metrics
from backpass.tabular.drift import Drift, Limits
from backpass.tabular.encoding import Encoding, Levels, Scaling, SparseEncoding
from backpass.tabular.recipe import MAX_MEMBERS
from backpass.tabular.target import Target, TargetRecord

FLOAT32 = np.dtype(np.float32)
MAX_PREDICTED_CELLS = 4_000_000  # at a time, of the encoded matrix or of the predictions


class Metrics(TypedDict):
    rows: int
    model: metrics.Scores
    baseline: metrics.Scores


class Summary(TypedDict):
    """Of the training."""

    rows: int
    left_out: dict[str, str]
    planned_epochs: int
    training_loss: list[float | None]
    validation_loss: list[float | None]
    metrics: Metrics
    trials: dict[str, int]


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    """What an estimator shows of its training."""

    features: int
    names: list[str] | None  # of X's columns, with those that are not used. None for a sparse matrix
    flat: bool  # whether y was one-dimensional
    parameters: dict[str, Any] = {}


class _EncodingRecord(Struct, forbid_unknown_fields=True):
    schema: Schema
    numbers: tuple[Scaling, ...]
    categories: tuple[Levels, ...]


class _Record(Struct, forbid_unknown_fields=True):
    """The JSON of a model file."""

    encoding: _EncodingRecord | None
    target: TargetRecord
    members: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    summary: Summary
    usage: Usage


class Fitted(NamedTuple):
    weights: Weights
    segments: PiecewiseLinear | None  # None for sparse input


@dataclass(frozen=True, eq=False)
class TableModel:
    encoding: Encoding | SparseEncoding
    target: Target
    members: tuple[Fitted, ...]
    summary: Summary
    usage: Usage

    @property
    def schema(self) -> Schema | None:
        """How it reads a table. None if it takes a sparse matrix."""
        return self.encoding.schema if isinstance(self.encoding, Encoding) else None

    @property
    def width(self) -> int:
        """Of the encoded matrix."""
        encoding = self.encoding
        return len(encoding.factors if isinstance(encoding, SparseEncoding) else encoding.origins)

    @property
    def column_names(self) -> list[str]:
        """Of the features that it was trained on, with those that were left out."""
        return self.usage.names or [str(place + 1) for place in range(self.width)]

    @property
    def column_places(self) -> np.ndarray:
        """For each column of the encoded matrix, the place in `column_names` of the one that it came from."""
        if not isinstance(self.encoding, Encoding):
            return np.arange(self.width)
        places = {name: place for place, name in enumerate(self.column_names)}
        return np.array([places[name] for name, _ in self.encoding.origins])

    def predict(self, data: Any, tell: Tell, n_jobs: int | None = None) -> np.ndarray:
        """The members' mean: rows x classes of probabilities, or rows x outputs."""
        parts = [self.predict_encoded(matrix, n_jobs) for matrix in self._matrices(data, tell)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def encoded(self, data: Any, tell: Tell) -> Any:
        """The matrix for a `Table`, a data frame, an array or a sparse matrix."""
        return stacked_rows(list(self._matrices(data, tell)))

    def _matrices(self, data: Any, tell: Tell) -> Iterator[Any]:
        encoding = self.encoding
        if isinstance(encoding, SparseEncoding):
            given = Inputs(data, len(encoding.factors), np.dtype(np.float64))  # for its checks
            yield encoding.matrix(data if given.dense is None else given.finite())
        elif _is_as_trained(data := as_dense(data, "X"), encoding):
            yield (matrix := encoding.array_matrix(data))
            drift = self.drift()
            drift.add(matrix, lambda name: _is_empty(data[:, encoding.position_of[name]]))
            drift.tell(tell)
        elif is_streamed(data):
            with Stream(data, DEFAULTS, tell) as stream:
                yield from (matrix for _, matrix in self.pieces(stream.tables(encoding.schema), tell))
        else:
            table = (
                data
                if isinstance(data, Table)
                else Reader(encoding.schema, DEFAULTS, tell).read(chunk_of(data))
            )
            yield from (matrix for _, matrix in self.pieces([table], tell))

    def pieces(self, tables: Iterable[Table], tell: Tell) -> Iterator[tuple[Table, np.ndarray]]:
        """The rows with their matrix. After the last, it names the columns that are unlike their training."""
        drift = self.drift()
        for table in tables:
            for among in self.slices(table.rows):
                yield (piece := table[among]), self.watched(piece, drift)
        drift.tell(tell)

    def slices(self, rows: int) -> list[slice]:
        """Whose predictions stay small, however many classes there are."""
        step = MAX_PREDICTED_CELLS // max(self.width, len(self.target.constant)) + 1
        return [slice(start, start + step) for start in range(0, rows or 1, step)]

    def drift(self) -> Drift:
        return Drift(self._limits)

    def watched(self, table: Table, drift: Drift) -> np.ndarray:
        """Its matrix, which `drift` has seen."""
        drift.add(matrix := self.encoding.matrix(table), lambda name: _is_empty(table.values[name]))
        return matrix

    def predict_encoded(self, matrix: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.target.predictions(self._ensemble.mean(matrix, self.target.bounded, n_jobs))

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self.members)

    @cached_property
    def _limits(self) -> Limits:
        assert isinstance(self.encoding, Encoding)
        return Limits.of(self.encoding)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def to_record(self) -> model_file.Record:
        encoding, record = self.encoding, None
        if isinstance(encoding, Encoding):
            record = _EncodingRecord(encoding.schema, encoding.numbers, encoding.categories)
            arrays = {f"category{i}.means": means for i, means in enumerate(encoding.means, 1) if means.size}
        else:
            arrays = {"sparse.factors": encoding.factors}
        for number, (weights, segments) in enumerate(self.members, 1):
            arrays |= records.weight_arrays(weights, f"member{number}.")
            arrays |= {f"member{number}.segments": segments.array} if segments else {}
        members = [records.architecture_record(member.weights.architecture) for member in self.members]
        details = _Record(record, self.target.to_record(), members, self.summary, self.usage)
        return model_file.Record("table", msgspec.to_builtins(details), arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(self.to_record(), path)

    @classmethod
    def from_record(cls, record: model_file.Record) -> "TableModel":
        details, arrays = msgspec.convert(record.details, _Record), record.arrays
        require(all(map(all_finite, arrays.values())), "it holds a NaN or an infinity")
        require(len(details.members) <= MAX_MEMBERS, f"it must have from 1 to {MAX_MEMBERS:,} members")
        scores = details.summary["metrics"]
        require(scores["model"].keys() == scores["baseline"].keys(), "its metrics do not pair up")
        encoding: Encoding | SparseEncoding
        if stored := details.encoding:
            means = [
                arrays.get(f"category{i}.means", np.empty((len(category.levels) + 1, 0), FLOAT32))
                for i, category in enumerate(stored.categories, 1)
            ]
            (encoding := Encoding(stored.schema, stored.numbers, stored.categories, tuple(means))).check()
            used = {column.name for column in stored.schema.columns}
            require(used <= set(details.usage.names or ()), "its names contradict its columns")
        else:
            encoding = SparseEncoding(arrays["sparse.factors"].ravel())
            require(details.usage.names is None, "its names contradict its columns")
        model = cls(encoding, Target.from_record(details.target), (), details.summary, details.usage)
        members = (model._member(layers, arrays, number) for number, layers in enumerate(details.members, 1))
        return replace(model, members=tuple(members))

    def _member(self, layers: Mapping[str, Any], arrays: Mapping[str, np.ndarray], number: int) -> Fitted:
        weights, segments = records.network_from(layers, arrays, f"member{number}."), None
        if isinstance(self.encoding, Encoding):
            segments = PiecewiseLinear(arrays[f"member{number}.segments"].astype(FLOAT32), self.width)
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


def _is_as_trained(data: Any, encoding: Encoding) -> bool:
    """Whether it is an array of floats with training's columns, which needs no reading."""
    is_array = type(data) is np.ndarray and data.dtype.kind == "f" and encoding.positions is not None
    return is_array and data.shape[1:] == (encoding.schema.width,) and not np.isinf(data).any()


def _is_empty(values: Any) -> bool:
    first = values[:1] if isinstance(values, np.ndarray) else values.codes[:1]
    return (
        not (first >= 0 if first.dtype.kind == "i" else first == first).any() and not is_present(values).any()
    )


def stacked_rows(matrices: Sequence[Any]) -> Any:
    if len(matrices) == 1 or isinstance(matrices[0], np.ndarray):
        return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, "csr")


def scores(
    target: Target, Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> Metrics:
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
