"""What one column says about the target by itself: how much, and where."""

from collections.abc import Iterator

import numpy as np

CANDIDATES = 512  # quantiles among which thresholds are sought
GROUPS = 16  # of a number's rows, whose mean targets are compared
MIN_SIDE_ROWS = 5
LEAST_GAIN = 8  # of a threshold, in variances of the target; noise alone seldom gives as much
LEAST_VARIANCE = 0.3  # of the target's, in some of the rows, for thresholds to be sought among those alone
SURE = 3  # standard deviations of what noise alone would give


class Screen:
    """One column of a sample. `signals` is outputs x rows and standardised; `wanted` marks rows to use."""

    def __init__(self, x: np.ndarray, signals: np.ndarray, ordered: bool) -> None:
        self._sorted, self._signals = np.sort(x), signals
        self.edges = np.unique(self._sorted)
        if len(self.edges) > CANDIDATES:
            self.edges = self.quantiles(np.linspace(0, 1, CANDIDATES))
        self._ranks = np.searchsorted(self.edges, x).astype(np.int16)
        is_fine = ordered and len(self.edges) > GROUPS
        groups = self.quantiles(np.arange(1, GROUPS) / GROUPS) if is_fine else self.edges
        self._groups = np.searchsorted(groups, x).astype(np.int16)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Without repeats."""
        return np.unique(self._sorted[np.rint(shares * (len(self._sorted) - 1)).astype(int)]).astype(float)

    def _totals(self, places: np.ndarray, wanted: np.ndarray, size: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The rows at each place, and the sums of their signals."""
        places = places[wanted].astype(np.intp)
        sums = np.array([np.bincount(places, y[wanted], size) for y in self._signals])
        return np.bincount(places, minlength=size), sums

    def strength(self, wanted: np.ndarray) -> float:
        """Below 1 for a column that may be noise, and more the further apart its groups' means lie."""
        rows, sums = self._totals(self._groups, wanted)
        freedom = max(1, int(np.count_nonzero(rows)) - 1) * len(sums)
        statistic = (sums**2 / np.maximum(rows, 1)).sum() - (sums.sum(axis=1) ** 2).sum() / max(1, rows.sum())
        return (statistic - freedom) / (SURE * np.sqrt(2 * freedom))

    def sides(self, wanted: np.ndarray) -> Iterator[np.ndarray]:
        """Marks the wanted rows on either side of the best threshold, where the target still varies much."""
        for below in self.thresholds(wanted, 1)[0]:
            is_above = self._ranks > self.edges.searchsorted(below)
            yield from (
                x for x in (wanted & is_above, wanted & ~is_above) if self._variance(x) > LEAST_VARIANCE
            )

    def _variance(self, wanted: np.ndarray) -> float:
        return float(self._signals[:, wanted].var(axis=1).mean())

    def thresholds(self, wanted: np.ndarray, most: int, is_side: bool = False) -> np.ndarray:
        """Where the target changes most, best first: 2 x thresholds, with the values either side of each."""
        size, noise = len(self.edges), self._variance(wanted) if is_side else 1
        rows, sums = (totals.cumsum(axis=-1) for totals in self._totals(self._ranks + 1, wanted, size + 1))
        places, cuts = np.arange(1, size), [0, size]
        for _ in range(most * (size > 1)):
            ends = np.sort(cuts)
            after = np.searchsorted(ends, places, "right")
            first, stop = ends[after - 1], ends[after]
            left, right = 1.0 * rows[places] - rows[first], 1.0 * rows[stop] - rows[places]
            contrast = (sums[:, places] - sums[:, first]) * right - (sums[:, stop] - sums[:, places]) * left
            gains = (contrast**2).sum(axis=0) / np.maximum(left * right * (left + right), 1)
            gains *= np.minimum(left, right) >= MIN_SIDE_ROWS
            if gains.max() < noise * (LEAST_GAIN + 2 * max(2, len(sums))):
                break
            cuts.append(int(places[gains.argmax()]))
        chosen = np.array(cuts[2:], int)
        # On a side, a step ends at the next value that those rows have.
        following = rows.searchsorted(rows[chosen], "right") - 1 if is_side else chosen
        return self.edges[[chosen - 1, following]].astype(float)
