"""The segments that make one member's inputs."""

from itertools import islice
from typing import Any, NamedTuple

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
CONDITIONS = 3  # columns, on each side of whose best threshold
MAX_JOINT, JOINT_STEPS = 16, 4  # so many numbers get so many more
CYCLE_BINS = 24  # of a date's hour, weekday or season, for a member that can only add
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
        self.numbers, self._width = len(encoding.numbers), matrix.shape[1]
        self._cycles = [column for column, number in enumerate(encoding.numbers) if number.part != "value"]
        self._ends = np.array([end(matrix[:, : self.numbers], axis=0) for end in (np.min, np.max)], float)
        self._known: dict[tuple[Any, ...], Any] = {}  # what the members of a fold share
        levels = iter(len(category.levels) for category in encoding.categories)
        for column, (_, kind) in enumerate(encoding.origins):
            self._screens.append(Screen(sample[column], signals, ordered=kind != "code"))
            if kind == "code":
                count = next(levels)
                codes = np.arange(int(count == 2), means.marked(column, count))
                self._common.append(_segments(column, codes - 1, 1, 0, 1, codes))
            elif kind != "key":
                self._common.append(_segments(column, 0, 1, -CLIP, CLIP, NEVER))
            if kind == "number" and len(self._screens[-1].edges) > 2:
                self._numbers.append(column)

    @property
    def plain_count(self) -> int:
        """About how many segments `plain` gives."""
        sources = np.concatenate(self._common, axis=1)[0].astype(int)
        return int(np.count_nonzero(self._folds[sources] <= 0)) + CYCLE_BINS * len(self._cycles)

    def plain(self, fold: int, trains_on: np.ndarray, with_cycles: bool) -> np.ndarray:
        """Segments that read the numbers untamed, as `with_plain` adds them, the strongest first.

        A number is followed as far beyond its range as that range is wide.
        """
        parts = list(self._common)
        for column in self._cycles * with_cycles:
            edges = self._screens[column].quantiles(np.linspace(0, 1, CYCLE_BINS + 1))
            parts.append(_rising(column, edges[:-1], edges[1:], 1))
        segments = np.concatenate(parts, axis=1)
        low, high = np.sinh(self._ends)
        segments[3:5, : self.numbers] = 2 * low - high, 2 * high - low
        sources = segments[0].astype(int)
        segments[0, : self.numbers] += self._width
        order = np.argsort(-self._strengths(fold, trains_on)[sources], kind="stable")
        return segments[:, order[np.isin(self._folds[sources[order]], (-1, fold))]].astype(np.float32)

    def _strengths(self, fold: int, trains_on: np.ndarray) -> np.ndarray:
        """Of each column, but 0 for another fold's means, which have seen this one's held-out targets."""
        if ("strengths", fold) not in self._known:
            wanted, pairs = trains_on[self._rows], zip(self._screens, self._folds, strict=True)
            found = [screen.strength(wanted) if own in (-1, fold) else 0.0 for screen, own in pairs]
            self._known["strengths", fold] = np.array(found)
        return self._known["strengths", fold]

    def _thresholds(self, fold: int, trains_on: np.ndarray, column: int, most: int) -> np.ndarray:
        if (key := ("thresholds", fold, column, most)) not in self._known:
            self._known[key] = self._screens[column].thresholds(trains_on[self._rows], most)
        return self._known[key]

    def _joint(self, fold: int, trains_on: np.ndarray) -> dict[int, np.ndarray]:
        """Thresholds of the strongest numbers, among the rows on one side of a strong column's own."""
        if ("joint", fold) not in self._known:
            wanted, strengths = trains_on[self._rows], self._strengths(fold, trains_on)
            order = np.argsort(-strengths, kind="stable").tolist()
            strong = [column for column in order[:CONDITIONS] if strengths[column] > 1]
            sides = [(column, side) for column in strong for side in self._screens[column].sides(wanted)]
            numbers, found = set(self._numbers), {}
            for column in islice((column for column in order if column in numbers), MAX_JOINT):
                screen, others = self._screens[column], (side for own, side in sides if own != column)
                each = [screen.thresholds(side, JOINT_STEPS, is_side=True) for side in others]
                found[column] = np.hstack([np.empty((2, 0)), *each])
            self._known["joint", fold] = found
        return self._known["joint", fold]

    def design(self, style: Style, fold: int, trains_on: np.ndarray, random: np.random.Generator) -> Design:
        """Only the rows marked in `trains_on` lend their targets to it."""
        parts, numbers = list(self._common), np.array(self._numbers, int)
        strengths = np.maximum(self._strengths(fold, trains_on), 1)
        if len(numbers) > MAX_BINNED:
            strongest = numbers[np.argsort(-strengths[numbers], kind="stable")[:MAX_OUTSTANDING]]
            numbers = strongest[strengths[strongest] > OUTSTANDING * np.median(strengths[numbers])]
        most = MAX_BINS // max(1, len(numbers))
        bins, steps = min(style.bins, most), min(style.thresholds, most)
        kinds, joint = [VALUE] * len(parts), self._joint(fold, trains_on) if style.joint else {}
        for column in numbers.tolist():
            screen, shift = self._screens[column], random.uniform(0.25, 0.75)
            if bins:
                edges = screen.quantiles(np.clip((np.arange(-1, bins + 1) + shift) / bins, 0, 1))
                parts.append(_rising(column, edges[:-1], edges[1:], style.bin_height))
                kinds.append(BINS)
            found = self._thresholds(fold, trains_on, column, steps)
            if column in joint:
                found = np.hstack([found, joint[column]])
                found = found[:, np.sort(np.unique(found[0], return_index=True)[1])]
            below, above = found
            parts.append(_rising(column, below, above, style.step_height))
            kinds.append(STEPS)
        segments = np.concatenate(parts, axis=1)
        order = np.argsort(segments[0], kind="stable")
        order = order[np.isin(self._folds[segments[0, order].astype(int)], (-1, fold))]
        sources = segments[0, order].astype(int)
        kind_of = np.repeat(kinds, [part.shape[1] for part in parts])[order] * style.by_kind
        energies = strengths[sources] ** style.head_start
        groups = len(KINDS) * self._origins[sources] + kind_of
        if style.joint:  # few of so many steps are the true ones, so the focus treats each apart
            groups = np.where(kind_of == STEPS, groups.max() + np.cumsum(kind_of == STEPS), groups)
        return Design(segments[:, order].astype(np.float32), groups, np.sqrt(energies / energies.mean()))
