"""Telling the rows that are copies of others from those that are merely alike.

A copy must be held out with its original, or a network that has learned the row by heart looks skilful. But
new rows repeat a table of few distinct rows too, and holding those out together would hide what it teaches.
"""

from typing import Any, NamedTuple

import numpy as np

from backpass.tabular.rows import NO_GROUP, Rows

MIN_DISTINCT = 50  # rows. Fewer, if each comes
USUAL_REPEATS = 4  # this often, are a list of cases
MANY_VALUES = 64  # of a number, beyond which it is taken to be continuous
MAX_COPIES = 10  # of a row whose features other rows have too
MIN_SERIES = 5  # rows that come more often than that
CHANCE = 0.1  # below which two rows do not share a target by accident
CHUNK_CELLS = 1 << 20


class Copies(NamedTuple):
    """Each array has an entry for each row."""

    originals: np.ndarray  # the first row that it is a copy of, or itself
    by_features: np.ndarray  # whether any row with its features would be a copy
    by_target: np.ndarray  # whether any with its features and its target would
    by_count: np.ndarray  # whether only the count of such rows can tell

    @classmethod
    def none(cls, rows: int) -> Copies:
        return cls(np.arange(rows), *np.zeros((3, rows), bool))

    def repeated(self, keys: np.ndarray, times: int) -> Copies:
        """In a table that comes so many times over, every so many equal rows are one."""
        rows, originals = np.flatnonzero(self.by_count), self.originals.copy()
        rows = rows[np.argsort(keys[rows], kind="stable")]
        originals[rows] = rows[np.arange(len(rows)) - turns(keys[rows]) % times]
        return self._replace(originals=originals)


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
    parts = map(bits, np.array_split(X, X.size // CHUNK_CELLS + 1))
    return mixed(np.concatenate([(x if x.itemsize < 8 else mixed(x)) @ factors for x in parts]))


def whole_keys(rows: Rows) -> np.ndarray:
    """As `row_keys`, of encoded rows with their targets."""
    return row_keys(rows.X) + mixed(_target_keys(rows.Y))


def turns(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order, found = np.argsort(keys, kind="stable"), np.empty(len(keys), np.intp)
    found[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return found


def are_loose(rows: Rows) -> np.ndarray:
    """Which rows have neither a group nor a time, either of which would keep their copies with them."""
    is_loose = np.full(len(rows.Y), rows.times is None)
    return is_loose if rows.groups is None else is_loose & (rows.groups == NO_GROUP)


def times_over(counts: np.ndarray) -> int:
    """How often the whole table comes, from its distinct rows' counts. Equal counts are a design's."""
    times = int(np.gcd.reduce(counts))
    return times if times < counts.max(initial=0) else 1


def find_copies(rows: Rows, numbers: int, is_sample: bool) -> Copies:
    """The rows are encoded, with so many `numbers` first. A sample may have its copies elsewhere."""
    X, count = rows.X, len(rows.Y)
    keys, own = row_keys(X), np.arange(count)
    if not is_sample and np.diff(np.sort(keys)).all():
        return Copies.none(count)
    (first_x, same_x), (first_y, _) = _firsts(keys), _firsts(_target_keys(rows.Y))
    first, same = _firsts(first_x * count + first_y)
    is_first = first == own
    distinct, distinct_x = np.count_nonzero(is_first), np.count_nonzero(first_x == own)
    if distinct < min(MIN_DISTINCT, count / USUAL_REPEATS) or _come_in_series(same[is_first]):
        return Copies.none(count)

    # Where rows with the same features often differ in their targets, they are one thing seen again.
    by_features = _are_rare(X, same_x, numbers, np.flatnonzero((same_x > 1) | is_sample))
    agreeing, differing = (same - 1)[by_features].sum(), (same_x - same)[by_features].sum()
    by_chance = np.square(np.bincount(first_y) / count).sum()
    by_features &= agreeing * (1 - by_chance) >= differing * max(2 * by_chance, 1 - by_chance)

    # Among common features, a copy still shows by its rare target, or by the whole table coming again.
    with_y, with_x = (np.bincount(firsts[is_first])[firsts] for firsts in (first_y, first_x))
    by_target = ~by_features & ((with_y - 1) * with_x < CHANCE * distinct) & (same <= MAX_COPIES)
    by_target &= distinct >= 1.5 * distinct_x and np.median(with_y) < CHANCE * distinct
    originals, is_loose = np.select([by_features, by_target], [first_x, first], own), are_loose(rows)
    copies = Copies(originals, by_features, by_target, is_loose & ~by_features & ~by_target)
    if is_sample:
        return copies
    return copies.repeated(first, times_over(np.unique(first[is_loose], return_counts=True)[1]))


def _come_in_series(counts: np.ndarray) -> bool:
    """Whether distinct rows come as unevenly as words do. No copying or resampling gives such counts."""
    repeats, is_mostly_once = counts[counts > 1], 2 * np.count_nonzero(counts == 1) > counts.sum()
    is_long_tailed = np.count_nonzero(repeats > MAX_COPIES) >= MIN_SERIES
    return bool(is_mostly_once and is_long_tailed and np.median(repeats) < USUAL_REPEATS)


def _target_keys(Y: np.ndarray) -> np.ndarray:
    return row_keys(Y.reshape(len(Y), -1).astype(np.float64))


def _firsts(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: the first with its key, and how many have that."""
    _, firsts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return firsts[places], counts[places]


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
