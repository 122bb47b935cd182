"""Which rows are learned from, and what each weighs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.errors import require
from backpass.tabular.dataset import Dataset
from backpass.tabular.folds import MIN_UNITS
from backpass.tabular.rows import Rows
from backpass.training.class_weights import class_factors


@dataclass(frozen=True, eq=False)
class Selection:
    """All the rows that have any weight, as in a `Dataset`. Their weights include their classes'."""

    rows: Rows
    chunks: Callable[[], Iterator[Rows]] | None
    validation: Rows | None
    factors: np.ndarray | None  # of the classes

    def own_weights(self, rows: Rows) -> np.ndarray:
        """Without the classes' factors, which steer the training and must not change what a score means."""
        return rows.weights if self.factors is None else rows.weights / self.factors[rows.Y]


def select(dataset: Dataset, class_weight: Any) -> Selection:
    factors = None if class_weight is None else _class_factors(dataset, class_weight)

    def weighed(rows: Rows) -> Rows:
        rows = rows if factors is None else replace(rows, weights=rows.weights * factors[rows.Y])
        return rows.where(rows.weights > 0)

    rows, chunks, validation = weighed(dataset.rows), dataset.chunks, dataset.validation
    is_enough = len(rows.Y) >= (2 if validation else MIN_UNITS)
    require(is_enough, f"training needs at least {MIN_UNITS} rows, and has {len(rows.Y)} sample(s)")
    each_chunk = chunks and (lambda: map(weighed, chunks()))
    return Selection(rows, each_chunk, validation and weighed(validation), factors)


def _class_factors(dataset: Dataset, class_weight: Any) -> np.ndarray:
    rows, classes = dataset.rows, dataset.labels.classes
    is_single = dataset.labels.task == "classification"
    require(is_single, "class weights need one class a row: weigh the rows instead")
    totals = np.bincount(rows.Y, rows.weights, len(classes))
    if dataset.chunks:  # the sample shows what a row of each class weighs
        seen = np.bincount(rows.Y, minlength=len(classes))
        totals = dataset.class_rows * np.where(seen, totals / np.maximum(seen, 1), rows.weights.mean())
    return class_factors(totals, classes, class_weight)
