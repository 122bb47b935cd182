"""Learning how much each of a table's columns should count."""

import numpy as np

from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.weights import Weights
from backpass.maths import piecewise_linear

FLOOR = 1e-3  # of a column's strength beside the mean, so that one that is out of favour can return


class Focus:
    """Magnifies the columns whose weights have grown, and shrinks their weights to match.

    The network's function does not change, but Adam's steps, which have one size for all weights, then move
    a useful column faster and a useless one slower, until weight decay removes it. It plays the part of
    RealMLP's learned input scales (Holzmueller et al. 2024, arXiv 2407.04491) at no cost to a step.
    """

    def __init__(self, segments: PiecewiseLinear, groups: np.ndarray, power: float) -> None:
        """`segments` are the ones in training, and those with one number in `groups` get one factor."""
        self._segments, self._groups, self._power = segments, groups, power
        self.plain = PiecewiseLinear(segments.array, segments.sources)
        self.factors = np.ones(len(groups), np.float32)

    def scale(self, factors: np.ndarray) -> None:
        self.factors = factors
        self._segments.set(piecewise_linear.scaled(self.plain.array, factors))

    def to_plain(self, weights: Weights) -> None:
        """Make weights that suit the segments in training suit the plain ones."""
        weights.W[0][:] *= self.factors[:, None]

    def sharpen(self, weights: Weights) -> None:
        """Choose new factors by weights that suit the plain segments, and fit them to those in training."""
        W, groups = weights.W[0], self._groups
        squares = np.bincount(groups, np.einsum("ij,ij->i", W, W))
        strength = (squares / np.maximum(np.bincount(groups), 1))[groups]
        if strength.any():
            factors = (strength / strength.mean() + FLOOR) ** (self._power / 2)
            self.scale((factors / np.sqrt(np.mean(factors**2))).astype(np.float32))
        W /= self.factors[:, None]
