"""The columns that are not features: the targets, the weights, the groups and the times to split by."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.examples import as_dense, is_sparse, row_weights, sparse_rows
from backpass.errors import InputError, require
from backpass.tables.chunk import Chunk, Places, Share, Source, Tell
from backpass.tables.columns import Categories, Values, is_present
from backpass.tables.conversion import chunk_of
from backpass.tables.files.parts import Files
from backpass.tables.kinds.labels import level_key
from backpass.tables.libraries import is_a, native
from backpass.tables.matching import find
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Column, Schema, Table
from backpass.tables.stream import Stream, open_stream


class Roles(NamedTuple):
    """Each is a column's name, or a value for each row. `targets` may also be several of either."""

    targets: Any
    weights: Any = None
    groups: Any = None
    split_by: Any = None


@dataclass(frozen=True, eq=False)
class Opened:
    """An open input, in which every role is a column. Values that were given are attached beside its own."""

    stream: Stream
    sparse: Any  # X, if it is a sparse matrix. The stream then has only what is attached
    targets: list[str]
    weights: str | None
    groups: str | None
    split_by: str | None
    is_flat: bool  # whether there is one target, and not a table of one

    @classmethod
    def of(
        cls,
        data: Any,
        roles: Roles,
        options: ReadOptions,
        tell: Tell,
        cleanup: ExitStack,
        expected: Schema | None = None,
        share: Share = (0, 1),
    ) -> "Opened":
        _require_one_order(data, roles)
        sparse = sparse_rows(data, "X") if is_sparse(data) else None
        if sparse is not None:
            data = Chunk(Source(()), [], (Places("", "row", range(1, sparse.shape[0] + 1)),))
        are_named, is_flat = names_columns(data, roles.targets), _is_name(roles.targets)
        targets = [roles.targets] if is_flat else list(roles.targets) if are_named else []
        hinted = replace(options, targets=targets)
        stream = cleanup.enter_context(open_stream(data, hinted, tell, expected=expected, share=share))
        rows, attached = stream.height, dict[str, Any]()
        require(rows != 0, "X has no rows")
        if not are_named:
            columns, is_flat = _columns_of(roles.targets, rows)
            targets = ["y "] if is_flat else [f"y{number} " for number in range(1, len(columns) + 1)]
            attached |= dict(zip(targets, columns, strict=True))
        names = []
        for purpose, given in zip(("sample_weight", "groups", "split_by"), roles[1:], strict=True):
            if given is not None and not isinstance(given, str):
                assert rows is not None
                values = (
                    row_weights(given, rows)
                    if purpose == "sample_weight"
                    else chunk_of({purpose: given}).columns[0]
                )
                require(len(values) == rows, f"{purpose} has {len(values)} values, but there are {rows} rows")
                attached[given := f"{purpose} "] = native(values)
            names.append(given)
        is_named = any(name is not None and name not in attached for name in (*targets, *names))
        require(sparse is None or not is_named, "a sparse X has no named columns: give a value for each row")
        stream.attached = attached
        return cls(stream, sparse, list(targets), *names, is_flat=is_flat)  # type: ignore[misc]

    def spelt_as_in(self, source: Source) -> "Opened":
        """With each name as the table has it."""

        def spelt(name: Any) -> Any:
            return None if name is None else source.names[find(source, [name])[0]]

        others = {role: spelt(getattr(self, role)) for role in ("weights", "groups", "split_by")}
        targets = list(map(spelt, self.targets))
        require(len(set(targets)) == len(targets), "a target is named twice")
        return replace(self, targets=targets, **others)

    def weights_in(self, table: Table, is_whole: bool) -> np.ndarray:
        if self.weights is None:
            return np.ones(table.rows)
        weights: Any = table.values[self.weights]
        if not is_whole and not weights.any():  # a chunk may weigh nothing
            return np.zeros(table.rows)
        return row_weights(weights, table.rows, _called(self.weights))

    def times_in(self, table: Table) -> np.ndarray | None:
        if self.split_by is None:
            return None
        values, what = table.values[self.split_by], _called(self.split_by)
        if isinstance(values, Categories):
            raise InputError(f"{what} must hold dates or numbers to split by, and it holds text")
        gaps = np.isnan(values).sum()
        require(not gaps, f"{what} is missing in {gaps:,} row(s), which cannot be placed in time")
        return values

    def groups_in(self, table: Table) -> np.ndarray | None:
        """A number that is the same for a group in any chunk. A row of none is a group alone."""
        column = next((column for column in table.columns if column.name == self.groups), None)
        return None if column is None else _group_keys(column, table.values[column.name])


def names_columns(X: Any, y: Any) -> bool:
    """Whether y is a column's name or a list of names. Labels differ from names in that they repeat."""
    if not isinstance(y, list | tuple) or isinstance(X, Files):
        return _is_name(y) or isinstance(X, Files)
    if not y or not all(isinstance(name, str) for name in y) or len(set(y)) < len(y):
        return False
    if is_a(X, "polars", "LazyFrame"):
        return not set(X.collect_schema()).isdisjoint(y)
    return (
        not is_sparse(X)
        and not isinstance(X, Chunk)
        and (source := chunk_of(X).source).named
        and not set(source.names).isdisjoint(y)
    )


def _is_name(given: Any) -> bool:
    return isinstance(given, str | Integral)


def _called(name: str) -> str:
    return name.strip() if name.endswith(" ") else f"the column {name!r}"


def _columns_of(y: Any, rows: int | None) -> tuple[Sequence[Values], bool]:
    """The columns of a y that is given as values, and whether it is one-dimensional."""
    if is_a(y, "polars", "LazyFrame"):
        y = y.collect()
        y = y.to_series() if y.width == 1 else y
    require(not hasattr(y, "_mask") or not np.ma.is_masked(y), "y has masked values: leave their rows out")
    y = as_dense(y, "y")
    is_series = is_a(y, "pandas", "Series") or is_a(y, "polars", "Series")
    y = y if is_series else np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    require(len(y.shape) in (1, 2) and len(y) == rows, f"X has {rows} rows, but y has the shape {y.shape}")
    columns = [native(y)] if len(y.shape) == 1 else list(map(native, y.T))
    for values in columns:
        gaps = (
            values.codes < 0
            if isinstance(values, Categories)
            else (values != values) | getattr(values, "mask", False)
        )
        if np.any(gaps := np.asarray(gaps)):
            raise InputError(
                f"Input y contains NaN or None in {gaps.sum():,} row(s), first at {gaps.argmax()}: drop them"
            )
    return columns, len(y.shape) == 1


def _require_one_order(X: Any, roles: Roles) -> None:
    """Rows are paired by position, which pandas users would not expect of labels in another order."""
    if not is_a(X, "pandas", "DataFrame"):
        return
    for name, given in zip(("y", "sample_weight", "groups", "split_by"), roles, strict=True):
        index = (
            given.index if is_a(given, "pandas", "Series") or is_a(given, "pandas", "DataFrame") else X.index
        )
        if (
            len(index) == len(X)
            and not index.equals(X.index)
            and index.isin(X.index).all()
            and X.index.isin(index).all()
        ):
            raise InputError(
                f"X and {name} have the same index in different orders: pass {name}.loc[X.index] to pair "
                f"the rows by label, or {name}.to_numpy() to pair them by position"
            )


def _group_keys(column: Column, values: Values) -> np.ndarray:
    if isinstance(values, Categories):
        spelt = (level_key(level, column.cased).encode(errors="replace") for level in values.levels)
        digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in spelt)
        keys = values.per_row(np.frombuffer(digests, "<i8"), 0)
    else:
        keys = (values.astype(np.float64) + 0.0).view(np.int64)  # adding 0 makes -0 into 0
    return np.where(is_present(values), keys, -1 - np.arange(len(keys)))
