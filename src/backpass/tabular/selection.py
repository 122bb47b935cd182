"""Which rows are learned from, and what each weighs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from backpass.errors import require
from backpass.tables.chunk import Tell
from backpass.tabular.dataset import Dataset
from backpass.tabular.mpi import Ranks
from backpass.tabular.rows import Rows
from backpass.training.class_weights import class_factors

MIN_STRAY_ROWS = 20
STRAY_GAP = 50  # times the range of all the other targets
STRAY_SHARE = 0.001  # of the rows; more than that (or than one) are a tail, not slips


class Selection:
    """Leaves out rows of no weight, and strays: lone targets far from all others, as 999999 is among prices.

    One such cell would set the scale of the loss, and leave the other rows nothing to say.
    """

    def __init__(self, dataset: Dataset, class_weight: Any, ranks: Ranks, tell: Tell) -> None:
        self._factors, self._ranks, self._tell = _class_factors(dataset, class_weight), ranks, tell
        self._halves, Y = None, dataset.rows.Y[dataset.rows.weights > 0]
        if dataset.labels.task == "regression" and len(Y) >= MIN_STRAY_ROWS:
            ends = [few := max(1, int(STRAY_SHARE * len(Y))), len(Y) - 1 - few]
            self._halves = np.partition(Y, ends, axis=0)[ends] / 2  # so that no difference overflows
        is_sample = dataset.chunks is not None  # whose strays are counted among all the rows
        [self.rows] = self._of([dataset.rows], tells=not is_sample)
        self.chunks = dataset.chunks and self._of(dataset.chunks, tells=True)
        self.validation = dataset.validation and self._weighted(dataset.validation)

    def _weighted(self, rows: Rows) -> Rows:
        return rows if self._factors is None else replace(rows, weights=rows.weights * self._factors[rows.Y])

    def _of(self, parts: Iterable[Rows], tells: bool) -> Iterator[Rows]:
        count, example = 0, 0.0
        for rows in map(self._weighted, parts):
            rows = rows.where(rows.weights > 0)
            if self._halves is not None:
                low, high = self._halves
                beyond = np.maximum(rows.Y / 2 - high, low - rows.Y / 2)
                cells = (beyond / STRAY_GAP > high - low) & (high > low)
                count += int(np.count_nonzero(strays := cells.any(axis=1)))
                example, rows = max([example, *rows.Y[cells].tolist()], key=abs), rows.where(~strays)
            yield rows
        counts, examples = zip(*self._ranks.gather((count, example)), strict=True)
        if tells and sum(counts):
            which = f"whose target, such as {max(examples, key=abs):g}, lies far from all the others"
            self._tell(f"left out {sum(counts):,} row(s) {which}")


def _class_factors(dataset: Dataset, class_weight: Any) -> np.ndarray | None:
    if class_weight is None:
        return None
    rows, classes = dataset.rows, dataset.labels.classes
    require(
        dataset.labels.task == "classification", "class weights need one class a row: weigh the rows instead"
    )
    assert classes is not None
    totals = np.bincount(rows.Y, rows.weights, len(classes))
    if dataset.chunks:  # the sample shows what a row of each class weighs
        seen = np.bincount(rows.Y, minlength=len(classes))
        totals = dataset.class_rows * np.where(seen, totals / np.maximum(seen, 1), rows.weights.mean())
    return class_factors(totals, classes, class_weight)
