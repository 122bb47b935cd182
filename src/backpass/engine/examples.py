"""Users' arrays, checked and put in a form that compiled code can read without going out of bounds."""

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from backpass.engine.memory import address
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.records import Data
from backpass.errors import InputError, require
from backpass.maths.architecture import Architecture

SCAN_NUMBERS = 1 << 17  # checked at a time, so that the check's temporary stays in cache
COPY_NUMBERS = 1 << 18  # copied at a time, so that Ctrl-C is noticed and a transpose stays in cache
SAMPLE_ROWS = 64  # looked at to see how many of the inputs are zeros
SEGMENT_ZEROS = 0.7


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def sparse_rows(X: Any, name: str) -> Any:
    """Any sparse format as CSR, checked first: SciPy's conversions follow a wrong index out of bounds."""
    require(X.ndim == 2, f"a sparse {name} must have rows and columns, but its shape is {X.shape}")
    try:
        if X.format in ("csr", "csc", "bsr"):
            _check_compressed(X)
            return X.tocsr()
        if X.format in ("coo", "dia"):  # their constructors check them
            X = type(X)((X.data, X.coords if X.format == "coo" else X.offsets), X.shape)
        elif X.format == "lil":
            paired = len(X.rows) == X.shape[0] and list(map(len, X.rows)) == list(map(len, X.data))
            require(paired, "each of its rows must list as many columns as values")
        _check_compressed(X := X.tocsr())
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"the sparse {name} is malformed: {error}") from None
    return X


def _check_compressed(X: Any) -> None:
    """SciPy's own `check_format` edits the matrix, and passes any indptr that ends in 0."""
    starts, indices, in_blocks = np.asarray(X.indptr), np.asarray(X.indices), X.format == "bsr"
    flat = (starts.ndim, indices.ndim, np.ndim(X.data)) == (1, 1, 3 if in_blocks else 1)
    require(
        flat and starts.dtype.kind == indices.dtype.kind == "i", "its arrays have the wrong shape or type"
    )
    major, minor = X.shape[::-1] if X.format == "csc" else X.shape
    if in_blocks:
        height, width = X.blocksize
        require(height * width and major % height == minor % width == 0, "its blocks do not tile it")
        major, minor = major // height, minor // width
    rising = len(starts) == major + 1 and starts[0] == 0 and (starts[1:] >= starts[:-1]).all()
    sound = rising and starts[-1] <= min(len(indices), len(X.data))
    require(sound, "its indptr does not rise from 0 to its count of values")
    used = indices[: starts[-1]]
    inside = not len(used) or 0 <= used.min() <= used.max() < minor
    require(inside, f"its indices must lie from 0 to {minor - 1}")


def as_dense(given: Any, name: str) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    return sparse_rows(given, name).toarray() if is_sparse(given) else given


def convertible(given: Any, name: str) -> Any:
    """`given` in a form that other libraries convert safely: they drop a mask, and trust sparse indices."""
    if hasattr(type(given), "filled") and np.ma.is_masked(given):
        raise InputError(f"{name} has masked values: fill them or leave their rows out")
    return sparse_rows(given, name) if is_sparse(given) else given


def row_slices(array: np.ndarray, most: int) -> Iterator[slice]:
    """Runs of rows that hold about `most` numbers each."""
    step = max(1, most * len(array) // max(1, array.size))
    return (slice(first, first + step) for first in range(0, len(array), step))


def _copied(array: np.ndarray, dtype: Any) -> np.ndarray:
    if array.size <= COPY_NUMBERS:
        return np.array(array, dtype, order="C")
    rows = np.empty(array.shape, dtype)
    for part in row_slices(array, COPY_NUMBERS):
        rows[part] = array[part]
    return rows


def numbers(given: Any, dtype: Any, name: str) -> np.ndarray:
    """An array of that precision, which is `given` itself where possible."""
    if type(given) is np.ndarray and given.dtype == dtype:
        return given
    given = convertible(given, name)
    try:
        array = np.asarray(given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        with np.errstate(over="ignore"):  # what does not fit becomes infinite, and is refused as that
            return array if array.dtype == dtype else _copied(array, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None


def all_finite(array: np.ndarray) -> bool:
    return np.count_nonzero(np.isfinite(array)) == array.size  # a third of the time of `all` on a small array


def require_finite(array: np.ndarray, name: str, place: Callable[[int], Any] | None = None) -> None:
    for rows in row_slices(array, SCAN_NUMBERS):
        if not all_finite(part := array[rows]):
            row, *rest = np.argwhere(~np.isfinite(part))[0].tolist()
            index = (rows.start + row, *rest)
            what = "NaN" if np.isnan(array[index]) else f"infinity or a value too large for {array.dtype}"
            raise InputError(
                f"Input {name} contains {what}, first at {list(place(index[0]) if place else index)}"
            )


def _with_adjacent_columns(array: np.ndarray) -> np.ndarray:
    """Rows may lie any distance apart, so a slice of rows or columns is not copied."""
    if array.flags.aligned and (array.strides[1] == array.itemsize or array.shape[1] == 1):
        return array
    return _copied(array, array.dtype)


class Inputs:
    """X: a dense array, or SciPy's sparse rows. Compiled code checks a dense one for NaN as it reads."""

    def __init__(self, X: Any, columns: int, dtype: np.dtype) -> None:
        sparse = is_sparse(X)
        X = X if sparse else numbers(X, dtype, "X")
        if X.ndim != 2 or X.shape[1] != columns:
            raise InputError(
                f"X must have a row per example and {columns} columns, but its shape is {X.shape}"
            )
        self.rows: int = X.shape[0]
        self.dense = None if sparse else _with_adjacent_columns(X)
        self.columns, self.dtype, self._finite = columns, dtype, False
        self.segments: PiecewiseLinear | None = None
        if sparse:
            self._take_sparse(X, dtype)

    def _take_sparse(self, X: Any, dtype: np.dtype) -> None:
        require(X.shape[1] < 2**31, f"a sparse X may have at most 2^31 columns, not {X.shape[1]:,}")
        X = sparse_rows(X, "X")
        self.starts = np.array(X.indptr, np.int64)
        self.indices = np.ascontiguousarray(X.indices[: self.starts[-1]], np.int32)
        self.values = np.ascontiguousarray(numbers(X.data[: self.starts[-1]], dtype, "X"))
        require_finite(
            self.values, "X", lambda i: (int(self.starts.searchsorted(i, "right")) - 1, int(self.indices[i]))
        )

    def through(self, segments: PiecewiseLinear | None) -> Inputs:
        """The inputs that segments make from this dense X, which is not copied."""
        if segments is None:
            return self
        assert self.dense is not None
        assert (segments.sources, segments.dtype) == (self.dense.shape[1], self.dtype)
        made = copy.copy(self)
        made.segments, made.columns = segments, segments.count
        return made

    def finite(self) -> Any:
        """The dense X, or None, once it is known to hold no NaN or infinity."""
        if self.dense is not None and not self._finite:
            require_finite(self.dense, "X")
        self._finite = True
        return self.dense

    def dense_rows(self, rows: slice) -> np.ndarray:
        """Some of X's, written out if they are sparse."""
        if self.dense is not None:
            return self.dense[rows]
        from scipy.sparse import csr_array

        return csr_array((self.values, self.indices, self.starts), (self.rows, self.columns))[rows].toarray()

    @property
    def non_zeros(self) -> int | None:
        """In an average sparse row."""
        return None if self.dense is not None else len(self.values) // max(1, self.rows)

    def zeros(self) -> float:
        """About what share of the dense inputs is 0."""
        if self.dense is None or self.segments:
            return SEGMENT_ZEROS
        sample = self.dense[:: max(1, self.rows // SAMPLE_ROWS)]
        return 1 - np.count_nonzero(sample != 0) / max(1, sample.size)

    def describe(self, data: Data) -> None:
        data.examples = self.rows
        data.segments = self.segments.address if self.segments else 0
        if self.dense is not None:
            data.X, data.X_step = address(self.dense), self.dense.strides[0]
        else:
            data.X = 0
            data.sparse.starts, data.sparse.indices = address(self.starts), address(self.indices)
            data.sparse.values = address(self.values)


class Examples:
    """Inputs with their targets and row weights. Under softmax, Y may list each row's class index instead."""

    def __init__(
        self,
        architecture: Architecture,
        dtype: np.dtype,
        X: Any,
        Y: Any,
        weights: Any = None,
        *,
        checked: bool = True,
    ) -> None:
        """Without `checked`, a NaN or an infinity in X is left to show as divergence, which then names it."""
        self.architecture, self.dtype = architecture, dtype
        self.inputs = X if isinstance(X, Inputs) else Inputs(X, architecture.sizes[0], dtype)
        assert (self.inputs.columns, self.inputs.dtype) == (architecture.sizes[0], dtype)
        self.rows = rows = self.inputs.rows
        require(rows, "X has no rows")
        if checked or weights is not None:
            self.inputs.finite()
        self.Y = self._targets(Y)
        self.weights = None if weights is None else row_weights(weights, rows)

    def _targets(self, Y: Any) -> np.ndarray:
        outputs, g = self.architecture.sizes[-1], self.architecture.output
        labelled = np.ndim(Y) == 1 and g.name == "softmax"
        whole = labelled and getattr(Y, "dtype", None) == np.int64
        Y = numbers(Y, np.int64 if whole else np.float64 if labelled else self.dtype, "Y")
        Y = Y[:, None] if Y.ndim == 1 and outputs == 1 else Y
        if Y.shape != ((self.rows,) if labelled else (self.rows, outputs)):
            raise InputError(
                f"Y must have shape {(self.rows, outputs)}, a row for each row of X, not {Y.shape}"
            )
        require_finite(Y, "Y")
        if labelled:
            sound = 0 <= Y.min() <= Y.max() < outputs and ((labels := Y.astype(np.int64)) == Y).all()
            require(sound, f"a one-dimensional Y must hold class numbers from 0 to {outputs - 1}")
            return labels
        self.architecture.loss.check_targets(g, Y.T)
        return _with_adjacent_columns(Y)

    def describe(self, data: Data) -> None:
        self.inputs.describe(data)
        data.Y, data.Y_step = address(self.Y), self.Y.strides[0]
        data.labels = data.Y if self.Y.ndim == 1 else 0
        data.weights = 0 if self.weights is None else address(self.weights)


def row_weights(given: Any, rows: int, name: str = "sample_weight") -> np.ndarray:
    weights = numbers(given, np.float64, name)
    weights = np.full(rows, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    require(weights.shape == (rows,), f"{name} must have shape {(rows,)}, not {weights.shape}")
    require_finite(weights, name)
    require(weights.min() >= 0, f"Negative values in {name}: one is {weights.min():g}")
    require(weights.max() > 0, f"{name} is all zero: at least one weight must be above zero")
    return weights


def row_order(rows: Any, available: int) -> np.ndarray:
    """Row numbers that compiled code may follow."""
    order = np.ascontiguousarray(rows, np.int64)
    if order.ndim != 1 or not len(order) or order.view(np.uint64).max() >= available:
        raise InputError(f"an order must list at least one row, by numbers from 0 to {available - 1}")
    return order
