"""Which rows each member of an ensemble is validated on.

The rows are dealt into parts. The first few form a ring, and each member holds out two neighbours in it. So a
held-out row has two judges, which shows how much the mean of several members gains over one.
"""

from dataclasses import dataclass

import numpy as np

from backpass.errors import require
from backpass.tabular.rows import NO_GROUP, Rows

RING = 12  # parts at most, of a twelfth of the rows at most
SPARE = 5  # parts after those, for the rows that every member trains on
PURGED = RING + SPARE  # the part that the judges of the latest rows leave out, and that none is validated on
PARTS = PURGED + 1
PART_ROWS = 200, 10_000  # more would tell little more, and are better spent on training
MIN_UNITS = 4  # rows, groups or times: two parts to validate on and two to train on
MAX_PURGED = 1 / 4  # of the rows, for the sake of the groups that are scored on their latest rows


@dataclass(frozen=True, eq=False)
class Folds:
    """Each array has an entry for each training row, and then for each validation row."""

    members: int  # of a trial
    ring: int  # how many parts it has, and so how many folds there are
    parts: np.ndarray
    units: np.ndarray  # rows with the same number stay together, and do not vary independently
    halves: np.ndarray  # 0 or 1. What one half chooses is scored on the other
    scored: int  # how many parts are. By time, only the latest: its judges saw no later rows
    by_time: bool = False

    def validates(self, member: int) -> np.ndarray:
        """A mask over the parts."""
        return np.isin(np.arange(PARTS), [(member - 1) % self.ring, member % self.ring])

    def trains(self, member: int) -> np.ndarray:
        """A mask over the parts."""
        validates = self.validates(member)
        return ~validates & ~(validates[0] & (np.arange(PARTS) == PURGED))


def split(rows: Rows, originals: np.ndarray, validation: Rows | None, members: int, seed: int) -> Folds:
    """`originals` has, for each row, the first that it is a copy of."""
    random, count, units = np.random.default_rng(seed), len(rows.Y), originals
    if rows.groups is not None:
        is_alone = rows.groups == NO_GROUP
        _, units = np.unique(rows.groups, return_inverse=True)
        units = np.where(is_alone, count + originals, units)[originals]
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    if validation:
        require(len(validation.Y) >= 2, "the validation set needs at least 2 rows")
        order = random.permutation(len(validation.Y))
        parts = RING + random.permutation(len(firsts))[units] % SPARE
        units = np.r_[units, len(firsts) + order]
        return Folds(members, 1, np.r_[parts, 0 * order], units, units % 2, scored=1)

    ring, times = int(np.clip(members, 2, RING)), None if rows.times is None else rows.times[originals]
    if len(firsts) < MIN_UNITS and (originals != np.arange(count)).any():  # too few to keep copies together
        return split(rows, np.arange(count), None, members, seed)
    require(len(firsts) >= MIN_UNITS, f"training needs at least {MIN_UNITS} groups, and has {len(firsts)}")
    strata = rows.Y.reshape(count, -1)[firsts, 0]
    parts, halves = (x[units] for x in _deal(strata, count, ring, random))
    if times is None:
        ring = min(ring, len(firsts))
        return Folds(members, ring, parts, units, halves, scored=ring)
    periods, moments = periods_of(times)
    if rows.groups is None:
        parts, ring = periods, min(ring, periods.max() + 1)
    else:
        parts, ring = _latest_of_some_groups(parts, periods == 0, units, ring, random)
    # The latest rows are one half, as a choice by some of them would learn the level of the others.
    return Folds(members, ring, parts, moments, np.minimum(parts, 1), scored=1, by_time=True)


def _deal(
    strata: np.ndarray, rows: int, ring: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's part and half, with the strata spread evenly. A large table holds out half of its rows."""
    units, shuffled = len(strata), random.permutation(len(strata))
    slots = min(units, max(RING, round(rows / np.clip(rows / (2 * ring), *PART_ROWS))))
    ring = min(ring, slots)
    cycle = RING + np.arange(slots) % SPARE
    # Neighbours have different judges, so that a class of two rows is never wholly held out.
    cycle[np.arange(ring) * slots // ring] = np.r_[0:ring:2, 1:ring:2]
    turns = np.empty(units, np.int64)
    turns[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(units)
    laps, places = np.divmod(turns, slots)
    return cycle[places], (laps + cycle[places]) % 2


def periods_of(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's twelfth of the rows, from the latest back, and its place among the distinct times."""
    _, moments, sizes = np.unique(-times, return_inverse=True, return_counts=True)
    enough = len(sizes) >= MIN_UNITS
    require(enough, f"training needs at least {MIN_UNITS} distinct times to split by, and has {len(sizes)}")
    _, periods = np.unique((sizes.cumsum() - sizes) * RING // len(times), return_inverse=True)
    # Where one early time has most of the rows, the earliest times are periods of their own.
    return np.maximum(periods, np.arange(len(sizes)) - len(sizes) + MIN_UNITS)[moments], moments


def _latest_of_some_groups(
    parts: np.ndarray, is_late: np.ndarray, groups: np.ndarray, ring: int, random: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Part 0 becomes the late rows of some groups, whose judges see neither late rows nor those groups."""
    late, early = np.bincount(groups, is_late), np.bincount(groups, ~is_late)
    order = random.permutation(np.flatnonzero(late))
    order = order[np.argsort((early / (early + late))[order].round(1), kind="stable")]
    taken = max(1, np.count_nonzero(early[order].cumsum() <= MAX_PURGED * early.sum()))
    is_held = np.isin(groups, order[:taken])
    is_free = ~(is_late | is_held)
    require(is_free.any(), "no rows are left to train on, apart from the latest times and their groups")
    # Some parts may have become empty, so those that are left are numbered anew. The last is never held out.
    _, numbers = np.unique(parts[is_free], return_inverse=True)
    ring = min(ring, int(numbers.max()) + 1)
    parts = np.where(is_late & is_held, 0, PURGED)
    parts[is_free] = np.minimum(numbers + 1, PURGED - 1)
    return parts, ring
