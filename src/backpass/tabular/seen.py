"""Noticing that a model is being scored on its own training rows, without keeping any of them.

Each row adds 1 or -1 to one of a few counters, by a hash of its features (a count sketch: Charikar et al.
2002). The counters of two tables are correlated only as far as the tables share rows.
"""

from typing import Any

import numpy as np

from backpass.tabular.copies import row_keys

COUNTERS = 64, 1024
ROWS_PER_COUNTER = 8  # at least, where there are enough, so that a counter says little of any one row
MIN_ROWS = 100
MIN_DISTINCT = 0.98  # of the rows. With more repeats, new rows would repeat them too
SURE = 4  # standard deviations of the correlation between unrelated tables
SEEN_NOTE = "the model was trained on many of these rows, so the scores flatter it: score it on other rows"
DROPPED_BITS = 6  # of each number, as another processor may round it differently


def empty_sketch(X: Any, originals: np.ndarray) -> np.ndarray:
    """For these encoded rows. It has no counters if they could not tell such rows from new ones."""
    own = np.flatnonzero(originals == np.arange(len(originals)))
    keys = np.sort(row_keys(X, DROPPED_BITS)[own])
    is_telling = len(keys) >= MIN_ROWS and np.count_nonzero(np.diff(keys)) + 1 >= MIN_DISTINCT * len(keys)
    return np.zeros(int(np.clip(len(keys) // ROWS_PER_COUNTER, *COUNTERS)) * is_telling)


def add_rows(sketch: np.ndarray, X: Any) -> np.ndarray:
    """X is encoded, and has no level means."""
    if len(sketch):
        places, signs = np.divmod(row_keys(X, DROPPED_BITS) % np.uint64(2 * len(sketch)), np.uint64(2))
        sketch += np.bincount(places.astype(np.intp), 2.0 * signs - 1, len(sketch))
    return sketch


def share_rows(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(ours @ theirs * np.sqrt(len(ours)) > SURE * np.linalg.norm(ours) * np.linalg.norm(theirs))
