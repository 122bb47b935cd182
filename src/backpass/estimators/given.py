"""The arguments of a table estimator's `fit`, as rows: all at once, or as a sample and then in chunks."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import numpy as np

from backpass.engine.examples import Inputs, as_dense, is_sparse, row_slices, row_weights
from backpass.errors import InputError, require
from backpass.tables.columns import Table
from backpass.tables.frames import frame_source, from_frame
from backpass.tables.matching import find
from backpass.tables.options import ReadOptions
from backpass.tables.parts import is_query
from backpass.tables.streams import open_stream
from backpass.tabular.dataset import column_named, form_of, ordering, without
from backpass.tabular.rows import Everything, Rows, chunks

SCAN_ROWS = 1 << 20  # of a long y, looked at together


def is_streamable(X: Any) -> bool:
    return is_query(X) or (isinstance(X, np.memmap) and X.ndim == 2 and X.size > 0)


def targets_of(X: Any, y: Any) -> np.ndarray:
    """y as an array, which may be the column of X that it names."""
    if isinstance(y, str):
        require(not is_sparse(X), "a sparse X has no named columns: give y a value for each row")
        source = frame_source(X)
        assert source.original
        y = source.original(*find(source, [y]))
    elif is_query(y):
        y = y.collect()
        y = y.to_series() if y.width == 1 else y
    require(not np.ma.is_masked(y), "y has masked values: leave their rows out")
    return np.asarray(as_dense(y, "y"))


class Given:
    """Leaving its `with` block removes any scratch files."""

    def __init__(
        self, X: Any, y: Any, weights: Any, groups: Any, times: Any, options: ReadOptions, seed: int
    ) -> None:
        self._sample = None
        if is_named := isinstance(y, str):
            options = replace(options, drop=[y])
        self._table: Any
        with ExitStack() as cleanup:
            if is_streamable(X):
                kept = replace(options, verbatim=options.drop)
                self._stream = stream = cleanup.enter_context(open_stream(X, kept))
                self._sample = stream.sample(seed) if stream.is_large else None
                self._table = self._sample.table if self._sample else stream.whole()
            else:
                self._table = _features(X, options)
            self._cleanup = cleanup.pop_all()
        table, is_table = self._table, isinstance(self._table, Table)
        count = self._sample.rows if self._sample else table.rows if is_table else table.shape[0]
        self._y = None if is_named and is_streamable(X) else targets_of(X, y)
        shape = (count,) if self._y is None else self._y.shape
        require(
            len(shape) in (1, 2) and shape[0] == count, f"X has {count} rows, but y has the shape {shape}"
        )
        self._weights = None if weights is None else row_weights(weights, count)
        self._orders: dict[str, Any] = {
            purpose: given if isinstance(given, str) else ordering(table, given, purpose, count)[0]
            for purpose, given in (("groups", groups), ("split_by", times))
        }
        self.notes: tuple[str, ...] = table.notes if is_table else ()
        self.form = form_of(table, flat=len(shape) == 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _y_at(self, table: Any, places: np.ndarray | None) -> np.ndarray:
        if self._y is None:
            return np.asarray(*table.verbatim.values())
        return self._y if places is None else self._y[places]

    def labels(self, are_classes: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Values of y that show the task. For a stream's classes, each one once, and its count of rows."""
        y = self._y_at(self._table, self._sample.places if self._sample else None)
        if not self._sample or not are_classes or y.size > len(y):
            return y, None
        if self._y is None:
            parts = (self._y_at(table, None) for table in self._stream.tables([]))
        else:
            parts = (self._y[rows] for rows in row_slices(self._y, SCAN_ROWS))
        try:
            labels, counts = zip(*(np.unique(part, return_counts=True) for part in parts), strict=True)
            distinct, places = np.unique(np.concatenate(labels), return_inverse=True)
        except TypeError:
            raise InputError(
                "y has missing values, or mixes text and numbers: give each row a class"
            ) from None
        return distinct, np.bincount(places, np.concatenate(counts))

    def rows(
        self, encode: Callable[[np.ndarray], np.ndarray], class_rows: np.ndarray | None
    ) -> tuple[Rows, Everything | None]:
        """`encode` makes Y from a part of y."""
        named = [column_named(self._table, x).name for x in self._orders.values() if _names(self._table, x)]

        def rows_of(table: Any, places: np.ndarray | None) -> Rows:
            Y, among = encode(self._y_at(table, places)), ... if places is None else places
            orders: dict[str, Any] = {}
            for purpose, given in self._orders.items():
                is_ours = isinstance(given, np.ndarray)
                orders[purpose] = (given[among], None) if is_ours else ordering(table, given, purpose, len(Y))
            (groups, group_column), (times, _) = orders.values()
            X = replace(without(table, [group_column]), verbatim={}) if isinstance(table, Table) else table
            weights = np.ones(len(Y)) if self._weights is None else self._weights[among]
            return Rows(X, Y, weights, groups, times, places)

        if not (sample := self._sample):
            return rows_of(self._table, None), None
        everything = Everything(chunks(self._stream, sample, named, rows_of), class_rows)
        return rows_of(sample.table, sample.places), everything


def _names(table: Any, given: Any) -> bool:
    return isinstance(table, Table) and isinstance(given, str)


def _features(X: Any, options: ReadOptions) -> Any:
    if is_sparse(X):
        Inputs(X, X.shape[-1], np.dtype(np.float64))  # for its checks
        return X.tocsr()
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and not shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    table = from_frame(X, options=options)
    require(table.rows, "X has no rows")
    return table
