"""Rows to learn from or to score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.tables.schema import Table

NO_GROUP = -1  # the key of a row that has none, and so is a group alone


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, as a `Table` or as SciPy's sparse rows, with all else that is known of each row."""

    X: Any
    Y: np.ndarray  # as `Target` describes it
    weights: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    places: np.ndarray | None = None  # of a streamed input's rows, as `Sample` has them

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """The features, targets and weights of several."""
        if len(parts) == 1:
            return replace(parts[0], places=None)
        Y, weights = (np.concatenate([getattr(part, name) for part in parts]) for name in ("Y", "weights"))
        join: Any = Table.joined if isinstance(parts[0].X, Table) else stacked_rows
        return cls(join([part.X for part in parts]), Y, weights)

    def where(self, kept: np.ndarray | slice) -> Rows:
        if isinstance(kept, np.ndarray) and kept.all():
            return self
        return replace(self, **{name: x[kept] for name, x in vars(self).items() if x is not None})


def stacked_rows(matrices: Sequence[Any]) -> Any:
    if len(matrices) == 1 or isinstance(matrices[0], np.ndarray):
        return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, "csr")
