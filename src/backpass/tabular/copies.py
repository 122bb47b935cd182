"""Telling the rows that are copies of others from those that are merely alike.

A copy must be held out with its original, or a network that has learned the row by heart looks skilful. But
new rows repeat a table of few distinct rows too, and holding those out together would hide what it teaches.
"""

from typing import Any, NamedTuple

import numpy as np

MIN_DISTINCT = 50  # rows. Fewer, if each comes
USUAL_REPEATS = 4  # this often, are a list of cases
MANY_VALUES = 64  # of a number, beyond which it is taken to be continuous
MAX_COPIES = 10  # of a row whose features other rows have too
CHANCE = 0.1  # below which two rows do not share a target by accident
CHUNK_CELLS = 1 << 20


class Copies(NamedTuple):
    originals: np.ndarray  # for each row, the first that it is a copy of, or itself
    is_singular: np.ndarray  # whether any row with its features would be a copy


def mixed(keys: np.ndarray) -> np.ndarray:
    """64-bit numbers, with each bit made to depend on all (the finaliser of SplitMix64)."""
    keys = keys.astype(np.uint64)
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def row_keys(X: Any, dropped_bits: int = 0) -> np.ndarray:
    """A number for each row of floats, dense or sparse, that is the same only for equal rows."""
    factors = mixed(np.arange(1, X.shape[1] + 1)) | np.uint64(1)

    def bits(x: np.ndarray) -> np.ndarray:
        return (x + 0).view(f"u{x.itemsize}") >> dropped_bits  # adding 0 makes -0 into 0

    if not isinstance(X, np.ndarray):
        sums = np.r_[np.uint64(0), np.cumsum(bits(X.data) * factors[X.indices])]
        return mixed(np.diff(sums[X.indptr]))
    parts = np.array_split(X, X.size // CHUNK_CELLS + 1)
    return mixed(
        np.concatenate([bits(x) @ factors if x.itemsize < 8 else mixed(bits(x)) @ factors for x in parts])
    )


def find_copies(X: Any, Y: np.ndarray, numbers: int, is_sample: bool) -> Copies:
    """X is encoded, and its first so many columns are `numbers`. A sample may have its copies elsewhere."""
    keys, own = row_keys(X), np.arange(len(Y))
    if not is_sample and np.diff(np.sort(keys)).all():
        return Copies(own, np.zeros(len(Y), bool))
    first_x, same_x = _firsts(keys)
    first_y, _ = _firsts(row_keys(Y.reshape(len(Y), -1).astype(np.float64)))
    first, same = _firsts(first_x * len(Y) + first_y)
    is_first = first == own
    distinct, distinct_x = np.count_nonzero(is_first), np.count_nonzero(first_x == own)
    if distinct < min(MIN_DISTINCT, len(Y) / USUAL_REPEATS):
        return Copies(own, np.zeros(len(Y), bool))

    # Where rows with the same features often differ in their targets, they are one thing seen again.
    is_singular = _are_rare(X, same_x, numbers, np.flatnonzero((same_x > 1) | is_sample))
    agreeing, differing = (same - 1)[is_singular].sum(), (same_x - same)[is_singular].sum()
    by_chance = np.square(np.bincount(first_y) / len(Y)).sum()
    is_singular &= agreeing * (1 - by_chance) >= differing * max(2 * by_chance, 1 - by_chance)
    originals = np.where(is_singular, first_x, own)

    # Among common features, a copy still shows by its rare target, or by the whole table coming again.
    with_y, with_x = (np.bincount(firsts[is_first])[firsts] for firsts in (first_y, first_x))
    if distinct >= 1.5 * distinct_x and np.median(with_y) < CHANCE * distinct:
        is_copy = ((with_y - 1) * with_x < CHANCE * distinct) & (same <= MAX_COPIES)
        originals = np.where(is_copy & ~is_singular, first, originals)
    if 1 < (times := np.gcd.reduce(same)) < same.max():
        originals[np.argsort(first, kind="stable")] = _by_turn(first, same, times, originals)
    return Copies(originals, is_singular)


def _firsts(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: the first with its key, and how many have that."""
    _, firsts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return firsts[places], counts[places]


def _by_turn(first: np.ndarray, same: np.ndarray, times: int, known: np.ndarray) -> np.ndarray:
    """The originals, in the order of `first`, where all the rows come so many `times`."""
    order = np.argsort(first, kind="stable")
    starts = first[order].searchsorted(first[order])
    return known[order[starts + (np.arange(len(order)) - starts) % (same[order] // times)]]


def _are_rare(X: Any, same_x: np.ndarray, numbers: int, wanted: np.ndarray) -> np.ndarray:
    """Which rows would have no twin if the columns were independent. Only those `wanted` are judged."""
    rows = X.shape[0]
    twins = np.full(rows, np.log(rows))
    if not isinstance(X, np.ndarray):
        shares = np.bincount(X.indices, minlength=X.shape[1]) / rows
        is_continuous = len(np.unique(X.data)) > max(MANY_VALUES, 2 * X.shape[1])
        return (twins + (X != 0) @ np.log(np.maximum(shares, 1 / rows)) < 0) | is_continuous
    for column in range(X.shape[1]):
        values, counts = np.unique(X[:, column], return_counts=True)
        alike = counts[values.searchsorted(X[wanted, column])]
        if column < numbers and len(values) > MANY_VALUES:
            alike = np.maximum(alike - same_x[wanted], 0.5)
        twins[wanted] += np.log(alike / rows)
        if not len(wanted := wanted[twins[wanted] >= 0]):
            break
    return twins < 0
