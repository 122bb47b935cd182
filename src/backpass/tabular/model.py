"""A fitted table model: an encoding, and an ensemble of networks on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from msgspec import Struct

from backpass.engine.examples import Inputs, as_dense
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import Ensemble
from backpass.engine.weights import Weights
from backpass.tables.chunk import Tell
from backpass.tables.conversion import chunk_of
from backpass.tables.files.parts import is_streamed
from backpass.tables.options import DEFAULTS
from backpass.tables.reading import Reader
from backpass.tables.schema import Schema, Table
from backpass.tables.stream import Stream
from backpass.tabular.drift import Drift
from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.rows import stacked_rows
from backpass.tabular.target import Metrics, Target

FLOAT32 = np.dtype(np.float32)
MAX_PREDICTED_CELLS = 4_000_000  # at a time, of the encoded matrix or of the predictions


class Summary(TypedDict):
    """Of the training."""

    rows: int
    left_out: dict[str, str]
    planned_epochs: int
    training_loss: list[float | None]
    validation_loss: list[float | None]
    metrics: Metrics
    trials: dict[str, int]
    kinds: dict[str, float]  # the share of each in the mean, the largest first, as the members come
    class_weights: NotRequired[bool]


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    """What an estimator shows of its training."""

    features: int
    names: list[str] | None  # of X's columns, with those that are not used. None for a sparse matrix
    flat: bool  # whether y was one-dimensional
    parameters: dict[str, Any] = {}


class Fitted(NamedTuple):
    weights: Weights
    segments: PiecewiseLinear | None  # None for sparse input


@dataclass(frozen=True, eq=False)
class TableModel:
    encoding: Encoding | SparseEncoding
    target: Target
    members: tuple[Fitted, ...]
    shares: np.ndarray  # of each in the mean
    summary: Summary
    usage: Usage
    seen: np.ndarray  # a sketch of the training rows, as `tabular.seen` makes it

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

    @property
    def texts(self) -> list[str]:
        """The names of its columns of free text."""
        return [words.column for words in self.encoding.texts]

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
            drift = Drift(encoding)
            yield drift.add(encoding.array_matrix(data), lambda name: data[:, encoding.position_of[name]])
            drift.tell(tell)
        else:
            yield from (matrix for _, matrix in self.pieces(self._tables(data, tell), tell))

    def table(self, data: Any, tell: Tell) -> Table:
        """The columns that it reads, whole."""
        return Table.joined(list(self._tables(data, tell)))

    def _tables(self, data: Any, tell: Tell) -> Iterator[Table]:
        assert self.schema
        if is_streamed(data):
            with Stream(data, DEFAULTS, tell) as stream:
                yield from stream.tables(self.schema)
        else:
            yield (
                data if isinstance(data, Table) else Reader(self.schema, DEFAULTS, tell).read(chunk_of(data))
            )

    def pieces(self, tables: Iterable[Table], tell: Tell) -> Iterator[tuple[Table, np.ndarray]]:
        """The rows with their matrix. After the last, it names the columns that are unlike their training."""
        assert isinstance(self.encoding, Encoding)
        drift = Drift(self.encoding)
        for table in tables:
            for piece in map(table.__getitem__, self.slices(table.rows)):
                yield piece, drift.add(self.encoding.matrix(piece), piece.values.__getitem__)
        drift.tell(tell)

    def slices(self, rows: int) -> list[slice]:
        """Whose predictions stay small, however many classes there are."""
        step = MAX_PREDICTED_CELLS // max(self.width, len(self.target.constant)) + 1
        return [slice(start, start + step) for start in range(0, rows or 1, step)]

    def predict_encoded(self, matrix: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.target.predictions(self._ensemble.mean(matrix, self.target.bounded, n_jobs))

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self.members, self.shares)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def _is_as_trained(data: Any, encoding: Encoding) -> bool:
    """Whether it is an array of floats with training's columns, which needs no reading."""
    is_array = type(data) is np.ndarray and data.dtype.kind == "f" and encoding.positions is not None
    return is_array and data.shape[1:] == (encoding.schema.width,) and not np.isinf(data).any()
