"""Which rows each member of an ensemble is validated on.

The rows are dealt into parts, two to a fold. A member's epoch is chosen on its whole fold; but each part is
scored at the epoch that the other part alone would have chosen, so that no reported row had a say in it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backpass.errors import require
from backpass.tabular.recipe import Recipe
from backpass.tabular.rows import Rows

MIN_FOLDS = 6
MIN_UNITS = 4  # rows, groups or times: two parts to validate on and two to train on
MAX_PART_ROWS = 10_000  # more would tell little more, and are better spent on training
SPARE = -1  # the part of a row that every member trains on


class Folds(NamedTuple):
    members: int  # of a trial
    parts: np.ndarray  # of the training rows, and then of any validation rows
    apart: np.ndarray  # for each training row, a fold whose rows' level means come from the others
    by_time: bool  # whether only the latest rows are scored


def split(rows: Rows, validation: Rows | None, recipe: Recipe) -> Folds:
    random, members = np.random.default_rng(recipe.seed), recipe.member_count(len(rows.Y))
    # A split by time scores a single part, which must not be small.
    count = max(members, MIN_FOLDS) if rows.times is None else MIN_FOLDS
    parts = deal(count, rows.Y if rows.Y.ndim == 1 else rows.Y[:, 0], rows.groups, rows.times, random)
    apart = np.where(parts == SPARE, np.arange(len(parts)) % count + count, parts // 2)
    if validation:
        require(len(validation.Y) >= 2, "the validation set needs at least 2 rows")
        parts = np.r_[np.full(len(parts), SPARE), random.permutation(len(validation.Y)) % 2]
    return Folds(members, parts, apart, by_time=rows.times is not None and not validation)


def deal(
    folds: int,
    strata: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    random: np.random.Generator,
) -> np.ndarray:
    """Each row's part. Strata are spread evenly, a group stays whole, and part 0 has the latest times."""
    rows = len(strata)
    if groups is None and times is None:
        require(rows >= MIN_UNITS, f"training needs at least {MIN_UNITS} rows, and has {rows} sample(s)")
        count, shuffled = 2 * min(folds, rows // 2), random.permutation(rows)
        spread = shuffled[np.argsort(strata[shuffled], kind="stable")]
        slots, parts = max(count, rows // MAX_PART_ROWS), np.empty(rows, np.int64)
        # Neighbours go to different folds, so that a class of two rows is never wholly held out.
        parts[spread] = np.r_[0:count:2, 1:count:2, [SPARE] * (slots - count)][np.arange(rows) % slots]
        return parts
    keys = np.asarray(times if groups is None else groups)
    _, units, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    what = "distinct times to split by" if groups is None else "groups"
    require(len(sizes) >= MIN_UNITS, f"training needs at least {MIN_UNITS} {what}, and has {len(sizes)}")
    if times is None:
        order = random.permutation(len(sizes))
    else:
        latest = np.full(len(sizes), -np.inf)
        np.maximum.at(latest, units, times)
        order = np.argsort(-latest, kind="stable")
    count = 2 * min(folds, len(sizes) // 2)
    ends, part_of, start = np.cumsum(sizes[order]), np.full(len(sizes), SPARE), 0
    # Each takes its share of the rows that are left, and leaves the others a unit each.
    for part in range(count):
        done = ends[start - 1] if start else 0
        share = (rows - done) / (count - part)
        wanted = done + (share if times is not None else min(share, MAX_PART_ROWS))
        latest_stop = len(sizes) - (count - part - 1)
        stop = int(np.clip(np.searchsorted(ends, wanted, "right"), start + 1, latest_stop))
        part_of[order[start:stop]], start = part, stop
    return part_of[units]


def beyond(sample: Rows, parts: np.ndarray) -> Callable[[Rows], np.ndarray]:
    """How the parts of a sample extend to other rows: by their group, or else by their place in time."""
    count = parts.max() + 1
    times = None if sample.times is None or not count else np.sort(sample.times)
    groups, firsts = np.unique([] if sample.groups is None else sample.groups, return_index=True)

    def part_of(rows: Rows) -> np.ndarray:
        dealt = np.full(len(rows.Y), SPARE)
        if times is not None and rows.times is not None:
            later = len(times) - times.searchsorted(rows.times, "right")
            dealt = np.minimum(later * count // len(times), count - 1)
        if rows.groups is None:
            return dealt
        nearest = groups.searchsorted(rows.groups).clip(max=len(groups) - 1)
        return np.where(groups[nearest] == rows.groups, parts[firsts[nearest]], dealt)

    return part_of
