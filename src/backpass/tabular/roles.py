"""What a caller says of the columns that are not features, by their names or by their values."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.examples import as_dense, is_sparse, row_weights
from backpass.errors import InputError, require
from backpass.tables.columns import Values, is_present
from backpass.tables.conversion import chunk_of
from backpass.tables.files.parts import Files
from backpass.tables.libraries import is_a, native

PARAMETERS = ("y", "sample_weight", "groups", "split_by")


class Roles(NamedTuple):
    """Each is a column's name, or a value for each row. `targets` may also be several of either."""

    targets: Any
    weights: Any = None
    groups: Any = None
    split_by: Any = None

    def as_names(self, X: Any, rows: int | None) -> tuple[Roles, dict[str, Values]]:
        """With a list of targets and nothing but names, and the columns to attach for what were values.

        The name of such a column ends in a space, as that of no other does.
        """
        _require_one_order(X, self)
        names: list[Any] = [target_names(X, self.targets), *self[1:]]
        attached: dict[str, Values] = {}
        if not names[0]:
            columns = _columns_of(self.targets, rows)
            names[0] = ["y "] if len(columns) == 1 else [f"y{j + 1} " for j in range(len(columns))]
            attached |= zip(names[0], columns, strict=True)
        for place, (parameter, given) in enumerate(zip(PARAMETERS, self, strict=True)):
            if place and not isinstance(given, str | None):
                given = row_weights(given, rows or 0) if parameter == "sample_weight" else given
                count = chunk_of({parameter: given}).rows
                require(count == rows, f"{parameter} has {count} values, but there are {rows} rows")
                names[place] = f"{parameter} "
                attached[names[place]] = native(given)
        return Roles(*names), attached


def target_names(X: Any, y: Any) -> list[Any]:
    """The columns that y names, if any. A list of labels differs from one of names in that labels repeat."""
    if isinstance(y, str | Integral):
        return [y]
    if isinstance(X, Files):
        return list(y)
    is_listed = isinstance(y, list | tuple) and all(isinstance(name, str) for name in y)
    if not is_listed or len(set(y)) < len(y) or is_sparse(X) or isinstance(X, np.ndarray):
        return []
    names = X.collect_schema() if is_a(X, "polars", "LazyFrame") else chunk_of(X).source.names
    return [] if set(names).isdisjoint(y) else list(y)


def is_flat(X: Any, y: Any) -> bool:
    """Whether y is one target, and not a table of them."""
    if is_a(y, "polars", "LazyFrame"):
        return len(y.collect_schema()) == 1
    return isinstance(y, str | Integral) if target_names(X, y) else np.asarray(as_dense(y, "y")).ndim == 1


def _columns_of(y: Any, rows: int | None) -> Sequence[Values]:
    y = as_dense(y.collect() if is_a(y, "polars", "LazyFrame") else y, "y")
    if not (is_a(y, "pandas", "Series") or is_a(y, "polars", "Series")):
        y = np.array(y, object) if isinstance(y, list | tuple) else np.asanyarray(y)
    require(len(y.shape) in (1, 2) and len(y) == rows, f"X has {rows} rows, but y has the shape {y.shape}")
    columns = [native(y)] if len(y.shape) == 1 else chunk_of(y).columns
    columns = list(map(native, columns))
    if len(gaps := np.flatnonzero(~np.all(list(map(is_present, columns)), axis=0))):
        raise InputError(
            f"Input y contains NaN or None in {len(gaps):,} row(s), first at {gaps[0]}: drop them"
        )
    return columns


def _require_one_order(X: Any, roles: Roles) -> None:
    """Rows are paired by position, which pandas users would not expect of labels in another order."""
    for name, given in zip(PARAMETERS, roles, strict=True):
        has_index = is_a(given, "pandas", "Series") or is_a(given, "pandas", "DataFrame")
        if has_index and is_a(X, "pandas", "DataFrame") and not given.index.equals(X.index):
            require(
                len(given) != len(X) or len(X.index.symmetric_difference(given.index, sort=False)),
                f"X and {name} have the same index in different orders: pass {name}.loc[X.index] to pair "
                f"the rows by label, or {name}.to_numpy() to pair them by position",
            )
