"""The segments that make one member's inputs."""

from typing import NamedTuple

import numpy as np

from backpass.tabular.encoding import Encoding
from backpass.tabular.encoding_fit import spaced
from backpass.tabular.level_means import LevelMeans
from backpass.tabular.styles import Style
from backpass.tabular.thresholds import Screen

CLIP = 3.5  # of a whole number, after asinh: 16 spreads from its centre
MAX_BINS = 768  # over all the numbers, and as many thresholds; each number's share shrinks to fit
MAX_BINNED = 192  # numbers. Of more, only those that stand out are binned:
OUTSTANDING, MAX_OUTSTANDING = 5, 16  # so many times as strong as the median one, and so many at most
NARROWEST = 1e-4  # of a segment, in spreads: on a steeper one, float32's rounding of a number would show
VALUE, BINS, STEPS = KINDS = range(3)  # of segment
NEVER = float(np.finfo(np.float32).max)


class Design(NamedTuple):
    """One member's inputs."""

    segments: np.ndarray  # fields x inputs
    groups: np.ndarray  # which of them the focus magnifies together
    sizes: np.ndarray  # factors on their first weights


def _segments(*fields: np.ndarray | float) -> np.ndarray:
    return np.array(np.broadcast_arrays(*fields)).reshape(len(fields), -1)


def _rising(column: int, low: np.ndarray, high: np.ndarray, height: float) -> np.ndarray:
    """Each rises by `height` from `low` to `high`. All are 0 at 0, so that most are skipped as zeros."""
    start, slope = np.clip(0, low, high), height / np.maximum(high - low, NARROWEST)
    return _segments(column, start, slope, (low - start) * slope, (high - start) * slope, NEVER)


class Features:
    """What all the members' segments are made from: a sample of the matrix, and of the targets."""

    def __init__(
        self, encoding: Encoding, means: LevelMeans, matrix: np.ndarray, signals: np.ndarray
    ) -> None:
        signals = signals - signals.mean(axis=0, dtype=np.float64).astype(np.float32)
        signals /= np.float32(np.sqrt(np.mean(signals**2, dtype=np.float64)) or 1)
        self._folds = np.r_[[-1] * (matrix.shape[1] - len(means.folds())), means.folds()]  # of each column
        self._rows = np.arange(len(signals))[spaced(len(signals), 8 * matrix.shape[1])]
        sample, signals = matrix[self._rows].T, signals[self._rows].T.astype(float, order="C")
        places = {column.name: place for place, column in enumerate(encoding.schema.columns)}
        self._origins = np.array([places[name] for name, _ in encoding.origins])
        self._common, self._screens, self._numbers = [], [], []
        levels = iter(len(category.levels) for category in encoding.categories)
        for column, (_, kind) in enumerate(encoding.origins):
            self._screens.append(Screen(sample[column], signals, ordered=kind != "code"))
            if kind == "code":
                count = next(levels)
                codes = np.arange(int(count == 2), means.marked(column, count))
                self._common.append(_segments(column, codes - 1, 1, 0, 1, codes))
            else:
                self._common.append(_segments(column, 0, 1, -CLIP, CLIP, NEVER))
            if kind == "number" and len(self._screens[-1].edges) > 2:
                self._numbers.append(column)

    def design(self, style: Style, fold: int, trains_on: np.ndarray, random: np.random.Generator) -> Design:
        """Only the rows marked in `trains_on` lend their targets to it."""
        wanted, parts, numbers = trains_on[self._rows], list(self._common), np.array(self._numbers, int)
        strengths = np.array([screen.strength(wanted) for screen in self._screens])
        if len(numbers) > MAX_BINNED:
            strongest = numbers[np.argsort(-strengths[numbers], kind="stable")[:MAX_OUTSTANDING]]
            numbers = strongest[strengths[strongest] > OUTSTANDING * np.median(strengths[numbers])]
        most = MAX_BINS // max(1, len(numbers))
        bins, steps = min(style.bins, most), min(style.thresholds, most)
        kinds = [VALUE] * len(parts)
        for column in numbers.tolist():
            screen, shift = self._screens[column], random.uniform(0.25, 0.75)
            if bins:
                edges = screen.quantiles(np.clip((np.arange(-1, bins + 1) + shift) / bins, 0, 1))
                parts.append(_rising(column, edges[:-1], edges[1:], style.bin_height))
                kinds.append(BINS)
            below, above = screen.thresholds(wanted, steps)
            parts.append(_rising(column, below, above, style.step_height))
            kinds.append(STEPS)
        segments = np.concatenate(parts, axis=1)
        order = np.argsort(segments[0], kind="stable")
        order = order[np.isin(self._folds[segments[0, order].astype(int)], (-1, fold))]
        sources = segments[0, order].astype(int)
        kind_of = np.repeat(kinds, [part.shape[1] for part in parts])[order] * style.by_kind
        energies = strengths[sources] ** style.head_start
        groups = len(KINDS) * self._origins[sources] + kind_of
        return Design(segments[:, order].astype(np.float32), groups, np.sqrt(energies / energies.mean()))
