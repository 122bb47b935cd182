"""Describing each level of a large category by the mean target of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.rows import Rows

MANY_LEVELS = 24  # above this a category gets means
PRIOR_ROWS = 10  # a level's mean is drawn towards the overall mean as if by so many rows
MAX_MEANS = 8  # of a level, for as many of the target's signals


def with_level_means(
    encoding: Encoding | SparseEncoding, rows: Rows, signals: np.ndarray, folds: np.ndarray
) -> tuple[Encoding | SparseEncoding, Any]:
    """The encoding with its means, and the training rows' matrix.

    A training row's means come only from the other folds' rows: a network would learn to read the row's own
    target from them.
    """
    if isinstance(encoding, SparseEncoding):
        return encoding, encoding.matrix(rows.X)
    Y, weights, means = signals[:, :MAX_MEANS], rows.weights / rows.weights.mean(), list(encoding.means)
    sizes = [len(category.levels) for category in encoding.categories]
    large = {i: codes for i, codes in enumerate(encoding.codes(rows.X)) if sizes[i] > MANY_LEVELS}
    for i, codes in large.items():
        means[i] = _means(codes, Y, weights, sizes[i])
    encoding = replace(encoding, means=tuple(means))
    matrix, outputs = encoding.matrix(rows.X), Y.shape[1]
    firsts = range(matrix.shape[1] - len(large) * outputs, matrix.shape[1], outputs)
    for (i, codes), first in zip(large.items(), firsts, strict=True):
        for fold in np.unique(folds):
            inside = folds == fold
            of_others = _means(codes, Y, weights * ~inside, sizes[i])
            matrix[inside, first : first + outputs] = of_others[codes[inside]]
    return encoding, matrix


def _means(codes: np.ndarray, Y: np.ndarray, weights: np.ndarray, levels: int) -> np.ndarray:
    """(levels + 1) x outputs of Y, which is standardised. Other levels get the overall mean, 0."""
    mass = np.bincount(codes + 1, weights, levels + 1)[1:] + PRIOR_ROWS
    means = [np.bincount(codes + 1, weights * y, levels + 1)[1:] / mass for y in Y.T]
    return np.pad(np.transpose(means), [(0, 1), (0, 0)]).astype(np.float32)
