"""The ramps that make one member's inputs. Members differ in them, which is much of an ensemble's gain."""

from typing import NamedTuple

import numpy as np

from backpass.tables.encoding import Encoding
from backpass.tables.encoding_fit import spaced

CLIP = 3.5  # of a whole number, after asinh: 16 spreads from its centre
MOST_BINS = 768  # over all the numbers; the bins of each shrink to fit,
FEWEST_BINS = 4  # and below this many there are none
MOST_SEARCHED = 256  # numbers; a wider table gets no thresholds
CANDIDATES = 512  # quantiles among which thresholds are sought
FEWEST_SIDE_ROWS = 5
LEAST_GAIN = 8  # of a threshold, in variances of the target; noise alone seldom gives as much
MOST_MARKED_LEVELS = 128  # of one category; rarer ones are known by their statistics
NEVER = np.finfo(np.float32).max


class Style(NamedTuple):
    bins: int  # quantile bins of each number
    bin_height: float
    thresholds: int  # the most steps in each number, placed where the target changes
    step_height: float
    focus: float  # how strongly training magnifies the columns that it finds useful, from 0 to 1


def _ramps(column: int, low: np.ndarray, high: np.ndarray, height: float) -> np.ndarray:
    """Each rises by `height` from `low` to `high`. All are 0 at 0, so that most are skipped as zeros."""
    start, slope = np.clip(0, low, high), height / np.maximum(high - low, 1e-30)
    return np.array(
        [0 * low + column, start, slope, (low - start) * slope, (high - start) * slope, 0 * low + NEVER]
    )


class Features:
    """What all the members' ramps are made from: a sample of the matrix, and of what is to be predicted."""

    def __init__(self, encoding: Encoding, matrix: np.ndarray, signals: np.ndarray) -> None:
        self._rows = np.arange(len(signals))[spaced(len(signals), 8 * matrix.shape[1])]
        self._signals, sample = signals[self._rows], matrix[self._rows]
        names = {column.name: index for index, column in enumerate(encoding.columns)}
        self.origin = np.array(
            [names[name] for name, _ in encoding.origins]
        )  # the table's column, by the matrix's
        self._common, levels = [], iter(len(category.levels) for category in encoding.categories)
        self._sorted: dict[int, np.ndarray] = {}
        for column, (_, kind) in enumerate(encoding.origins):
            if kind == "code":
                count = next(levels)
                codes = np.arange(count == 2, min(count, MOST_MARKED_LEVELS), dtype=float)
                self._common.append(
                    np.array([0 * codes + column, codes - 1, 0 * codes + 1, 0 * codes, 0 * codes + 1, codes])
                )
            else:
                self._common.append(np.array([[column, 0, 1, -CLIP, CLIP, NEVER]]).T)
            if kind == "number" and len(encoding.numbers) <= max(MOST_SEARCHED, MOST_BINS // FEWEST_BINS):
                values = np.sort(sample[:, column]).astype(float)
                if np.count_nonzero(np.diff(values)) > 1:
                    self._sorted[column] = values
        self._edges = {column: self._candidates(values) for column, values in self._sorted.items()}
        self._ranks = {
            column: np.searchsorted(edges, sample[:, column]) for column, edges in self._edges.items()
        }

    @staticmethod
    def _candidates(values: np.ndarray) -> np.ndarray:
        distinct = np.unique(values)
        return (
            distinct
            if len(distinct) <= CANDIDATES
            else np.unique(values[np.linspace(0, len(values) - 1, CANDIDATES).astype(int)])
        )

    def ramps(self, style: Style, trains_on: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Fields x ramps. Only the rows marked in `trains_on` lend their targets to it."""
        parts, bins = list(self._common), min(style.bins, MOST_BINS // max(1, len(self._sorted)))
        for column, values in self._sorted.items() if bins >= FEWEST_BINS else ():
            shares = np.clip((np.arange(-1, bins + 1) + random.uniform(0.25, 0.75)) / bins, 0, 1)
            edges = np.unique(values[np.rint(shares * (len(values) - 1)).astype(int)])
            parts.append(_ramps(column, edges[:-1], edges[1:], style.bin_height))
        for column, edges in self._edges.items() if style.thresholds else ():
            places = self._thresholds(column, trains_on[self._rows], style.thresholds)
            parts.append(_ramps(column, edges[places - 1], edges[places], style.step_height))
        ramps = np.concatenate(parts, axis=1)
        return ramps[:, np.argsort(ramps[0], kind="stable")].astype(np.float32)

    def _thresholds(self, column: int, wanted: np.ndarray, most: int) -> np.ndarray:
        """The splits of a regression tree on this one column, best first, as places among its candidates."""
        size, ranks, outputs = len(self._edges[column]), self._ranks[column] + 1, self._signals.shape[1]
        rows = np.bincount(ranks, wanted, size + 1).cumsum()
        sums = np.array([np.bincount(ranks, wanted * y, size + 1).cumsum() for y in self._signals.T])
        places, cuts = np.arange(1, size), [0, size]
        for _ in range(most):
            ends = np.sort(cuts)
            after = np.searchsorted(ends, places, "right")
            first, stop = ends[after - 1], ends[after]
            left, right = rows[places] - rows[first], rows[stop] - rows[places]
            contrast = (sums[:, places] - sums[:, first]) * right - (sums[:, stop] - sums[:, places]) * left
            gains = (contrast**2).sum(axis=0) / np.maximum(left * right * (left + right), 1)
            gains *= np.minimum(left, right) >= FEWEST_SIDE_ROWS
            if gains.max() < LEAST_GAIN + 2 * max(2, outputs):
                break
            cuts.append(int(places[gains.argmax()]))
        return np.array(cuts[2:], int)
