"""Noticing the whole numbers that are codes, as of a customer or a district, and not amounts.

Neighbouring amounts have like targets. A code's rows agree with each other, but not with the next code's. It
then becomes a large category too, and stays a number for whatever its order says.
"""

from dataclasses import replace

import numpy as np

from backpass.tabular.encoding import Encoding, Levels
from backpass.tabular.encoding_fit import MAX_LEVELS, spaced
from backpass.tabular.level_means import MANY_LEVELS
from backpass.tabular.rows import Rows

PROBED_ROWS = 200
MAX_SIGNALS = 4
FARTHEST = 3  # spreads, so that a few large targets do not decide
SURE = 5  # standard deviations of what amounts would give
LEAST_JUMPS = 0.4, 0.005  # of the variance between the values, and of all the target's


def with_codes(encoding: Encoding, rows: Rows, signals: np.ndarray) -> Encoding:
    sample, found = spaced(len(signals), len(encoding.numbers) or 1), list[Levels]()
    y = signals[sample, :MAX_SIGNALS].astype(float)
    y = np.clip((y - y.mean(axis=0)) / (y.std(axis=0) + 1e-30), -FARTHEST, FARTHEST)
    varying = {number.column for number in encoding.numbers}
    for column in encoding.schema.columns:
        x = rows.X.values[column.name]
        is_plain = column.kind == "number" and not column.has_units and column.name in varying
        if is_plain and _are_whole(x[:PROBED_ROWS]) and _are_whole(x) and _jumps(x[sample], y):
            # The times that the rows are split by never come again.
            is_time = rows.times is not None and np.array_equal(x, rows.times)
            found += filter(None, [] if is_time else [_levels(column.name, x)])
    means = (np.empty((len(category.levels) + 1, 0), np.float32) for category in found)
    return replace(encoding, categories=(*encoding.categories, *found), means=(*encoding.means, *means))


def _are_whole(x: np.ndarray) -> bool:
    return not ((x > np.floor(x)) | (np.abs(x) >= 2**53)).any()


def _jumps(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether each value's mean target lies far from that of its two neighbours, for so few rows."""
    is_known = ~np.isnan(x)
    y, (_, places, counts) = y[is_known], np.unique(x[is_known], return_inverse=True, return_counts=True)
    if len(counts) <= MANY_LEVELS or (repeats := len(y) - len(counts)) < len(counts) / 2:
        return False
    means = np.array([np.bincount(places, own) for own in y.T]).T / counts[:, None]
    within, whole = np.square(y - means[places]).sum() / repeats, y.var(axis=0).sum()
    bends = np.square(means[1:-1] - (means[:-2] + means[2:]) / 2).sum(axis=1)
    precisions = 1 / (1 / counts[1:-1] + (1 / counts[:-2] + 1 / counts[2:]) / 4)
    excess = np.mean(bends * precisions) - within
    jumps = excess / precisions.mean() / 1.5  # the variance of effects that are independent of each other
    is_sure = excess > SURE * within * np.sqrt(4 / len(counts) + 2 / repeats)
    return bool(is_sure and jumps > max(LEAST_JUMPS[0] * (whole - within), LEAST_JUMPS[1] * whole))


def _levels(name: str, x: np.ndarray) -> Levels | None:
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    order = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(counts > 1))]
    others = 1 - counts[order][counts[order] > 2].sum() / (len(x) + 1)
    levels: list[str | None] = [str(int(value)) for value in values[order]]
    return Levels(name, levels, others=float(others)) if len(levels) > MANY_LEVELS else None
