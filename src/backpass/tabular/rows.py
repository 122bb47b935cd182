"""Training rows, and the reading of an input that is too large to hold."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from backpass.tables.columns import Table

if TYPE_CHECKING:
    from backpass.tables.streams import Sample, Stream


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, as a `Table` or as SciPy's sparse rows, with all else that is known of each row."""

    X: Any
    Y: np.ndarray  # as `Target` describes it
    weights: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    places: np.ndarray | None = None  # of a streamed input's rows, as `Sample` has them

    def where(self, kept: np.ndarray) -> "Rows":
        if kept.all():
            return self
        arrays = {name: x[kept] for name, x in vars(self).items() if name != "X" and x is not None}
        return replace(self, X=self.X.part(kept) if isinstance(self.X, Table) else self.X[kept], **arrays)


@dataclass(frozen=True)
class Everything:
    """The input that some `Rows` are a sample of."""

    chunks: Iterator[Rows]  # of this rank's share, the sampled rows among them
    class_rows: np.ndarray | None  # how many each class has, in all the shares


def chunks(
    stream: "Stream", sample: "Sample", roles: Collection[Any], rows_of: Callable[[Table, np.ndarray], Rows]
) -> Iterator[Rows]:
    """`rows_of` takes a table and its rows' places. `roles` names the columns that are not features."""
    used = [c for c in sample.table.columns if c.kind not in ("id", "text") or c.name in roles]
    first = 0
    for table in stream.tables(used):
        yield rows_of(table, np.arange(first, first := first + table.rows))
