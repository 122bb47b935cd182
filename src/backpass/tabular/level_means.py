"""Describing each level of a large category by the mean target of its rows, shrunk by empirical Bayes.

Each fold has means of its own, from its members' training rows alone, so no held-out target reaches them.
A common level also has a mark, and one mean for all its rows. A rarer level's rows get the mean of the parts
other than their own, or the network would read their targets from it. Never both: beside a mark, such a mean
tells which part is missing from it.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.folds import PARTS, Folds
from backpass.tabular.mpi import Ranks
from backpass.tabular.target import Target

MANY_LEVELS = 24  # above this a category gets means,
MIN_MARKED_ROWS = 50  # and marks only for levels with so many rows,
MAX_MARKED_LEVELS = 128  # and for so many
MAX_MEANS = 8  # of a level in a fold, for as many of the target's signals
SHARE_OF_LEVELS = 0.002, 0.99  # the least and the most of the target's variance that lies between levels


class LevelMeans:
    """Rows are first added, then settled, and then widened."""

    def __init__(self, encoding: Any, target: Target, folds: Folds) -> None:
        self._encoding, self._target = encoding, target
        self._trains = np.array([folds.trains(fold) for fold in range(folds.ring)])
        self._count, categories = min(MAX_MEANS, target.outputs), getattr(encoding, "categories", ())
        self._first = first = encoding.first_code if categories else 0
        # By the column of a category's codes. For each level, and then for the others, in each part: the
        # weight, and the sum of each signal.
        self._sums = {
            first + index: np.zeros((len(category.levels) + 1, PARTS, 1 + self._count))
            for index, category in enumerate(categories)
            if len(category.levels) > MANY_LEVELS
        }
        self._squares = np.zeros(PARTS)
        self._rows = {column: np.zeros(len(sums)) for column, sums in self._sums.items()}

    def add(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> None:
        """X has no means yet."""
        if not self._sums:
            return
        signals = self._target.signals(Y)[:, : self._count].astype(float)
        self._squares += np.bincount(parts, weights * np.square(signals).mean(axis=1), PARTS)
        for column, sums in self._sums.items():
            codes = X[:, column].astype(np.intp) % len(sums)
            self._rows[column] += np.bincount(codes, minlength=len(sums))
            cells, shape = codes * PARTS + parts, sums.shape[:2]
            for place, values in enumerate([weights, *(weights * signals.T)]):
                sums[..., place] += np.bincount(cells, values, len(sums) * PARTS).reshape(shape)

    def settle(self, ranks: Ranks) -> Encoding | SparseEncoding:
        """The encoding with the means that new rows get."""
        if not self._sums:
            return self._encoding
        for numbers in self._squares, *self._sums.values(), *self._rows.values():
            ranks.add(numbers)
        means = list(self._encoding.means)
        for column, sums in self._sums.items():
            folds = [fit.means(fit.totals) for fit in self._fits[column]]
            means[column - self._first] = np.hstack(folds) * (np.arange(len(sums)) < len(sums) - 1)[:, None]
        return replace(self._encoding, means=tuple(means))

    def marked(self, column: int, levels: int) -> int:
        """How many of the commonest levels get marks, for the category whose codes are in that column."""
        if column not in self._rows:
            return levels
        is_common = np.minimum.accumulate(self._rows[column][:-1] >= MIN_MARKED_ROWS)
        return int(is_common[:MAX_MARKED_LEVELS].sum())

    def folds(self) -> list[int]:
        """Whose each column of means is."""
        return np.arange(len(self._trains)).repeat(self._count).tolist() * len(self._sums)

    def widened(self, X: Any, parts: np.ndarray) -> Any:
        """X with the means of these rows of the training."""
        if not self._sums:
            return X
        out, place = np.empty((len(X), X.shape[1] + len(self.folds())), np.float32), X.shape[1]
        out[:, :place] = X
        for column, sums in self._sums.items():
            codes = X[:, column].astype(np.intp) % len(sums)
            cells, places = np.unique(codes * PARTS + parts, return_inverse=True)
            levels, own_parts = np.divmod(cells, PARTS)
            own = sums[levels, own_parts] * (levels >= self.marked(column, 0))[:, None]
            fits = zip(self._fits[column], self._trains, strict=True)
            means = [fit.means(fit.totals[levels] - own * trains[own_parts, None]) for fit, trains in fits]
            known = np.hstack(means) * (levels < len(sums) - 1)[:, None]
            out[:, place : (place := place + known.shape[1])] = known[places]
        return out

    @cached_property
    def _fits(self) -> dict[int, list[_Fit]]:
        fits = {}
        for column, sums in self._sums.items():
            rows, mass = self._rows[column].sum(), sums[..., 0].sum()
            fits[column] = [_Fit(sums[:, own], self._squares[own].sum(), rows, mass) for own in self._trains]
        return fits


class _Fit:
    """One category in one fold, as a model of random effects."""

    def __init__(self, sums: np.ndarray, squares: float, rows: float, mass: float) -> None:
        """`sums` are of the training parts. All the parts together have so many `rows`, of that `mass`."""
        self.totals = sums.sum(axis=1)
        weight, *signals = self.totals.sum(axis=0)
        self._centre = np.array(signals) / weight
        variance = max(squares / weight - np.mean(self._centre**2), 1e-12)
        # Products of different parts show what a level's rows share, whatever a group's or a row's copies do.
        W, S = sums[:-1, :, 0], sums[:-1, :, 1:] - sums[:-1, :, :1] * self._centre
        products = (np.square(S.sum(axis=1)) - np.square(S).sum(axis=1)).mean(axis=1)
        pairs, sizes = np.square(W.sum(axis=1)) - np.square(W).sum(axis=1), W.sum(axis=1) + mass / rows
        between = (products / sizes).sum() / max((pairs / sizes).sum(), 1e-12 * mass / rows)
        share = np.clip(between / variance, *SHARE_OF_LEVELS)
        self._prior, self._spread = (1 - share) / share * mass / rows, np.sqrt(variance)

    def means(self, totals: np.ndarray) -> np.ndarray:
        """Standardised, from rows of a weight and sums."""
        weights, sums = totals[:, :1], totals[:, 1:]
        return ((sums - weights * self._centre) / (weights + self._prior) / self._spread).astype(np.float32)
