"""Piecewise-linear segments: the one formula that makes a table model's inputs from its columns.

A wide segment passes a number on and clips its outliers. A row of narrow ones is a code of the number in bins
(Gorishniy et al. 2022, arXiv 2203.05556). One that ends where it reaches the top marks one category.
"""

import numpy as np

from backpass.maths.formula import Numbers

FIELDS = (
    "column",
    "start",
    "slope",
    "low",
    "high",
    "end",
)  # the rows of an array that has a segment a column
HEIGHTS = np.isin(FIELDS, ("slope", "low", "high"))[:, None]


def segment(x: Numbers, start: Numbers, slope: Numbers, low: Numbers, high: Numbers, end: Numbers) -> Numbers:
    """(x - start) slope, kept from `low` to `high`; and 0 once x is past `end`."""
    return np.where(x > end, 0.0, np.minimum(np.maximum((x - start) * slope, low), high))


def inputs(X: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Rows x segments, from rows x columns."""
    return segment(X[:, segments[0].astype(int)], *segments[1:])


def scaled(segments: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Segments whose values are these ones' times positive factors."""
    return segments * np.where(HEIGHTS, factors, 1)
