"""Members that train by Levenberg-Marquardt, on untamed numbers, with penalties that the evidence sets.

A linear one follows a trend, and needs few rows. A small tanh network fits a smooth function far more closely
than Adam does. Both learn from a bounded number of the rows in memory, too quickly to need a checkpoint.
"""

import math
from abc import abstractmethod
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, NamedTuple

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import predict
from backpass.engine.weights import Weights
from backpass.maths import piecewise_linear
from backpass.maths.architecture import Architecture
from backpass.maths.losses import SquaredError
from backpass.tabular.blocks import Block
from backpass.tabular.encoding import with_plain
from backpass.tabular.member import BaseMember
from backpass.tabular.principal import whitening
from backpass.tabular.target import Target
from backpass.tabular.team import Team
from backpass.training.levenberg_marquardt import Descent

TINY = 1e-30
BIAS_PENALTY = 1e-4  # next to none, but it keeps the equations well posed


class Size(NamedTuple):
    """The most that a member takes."""

    rows: int
    inputs: int


class SecondOrder(BaseMember):
    """It trains on standardised inputs, and folds that change into its first layer."""

    allowance = 0
    damping: ClassVar[float]  # at first
    least_gain: ClassVar[float] = 0  # of the loss from one candidate to the next, or its team stops
    with_cycles: ClassVar[bool]  # whether it gets bins of a date's weekday and the like

    def __init__(
        self,
        segments: PiecewiseLinear,
        numbers: int,
        sample: Block,
        target: Target,
        rows: np.ndarray,
        validation: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """The segments read the sample with its first `numbers` columns made plain. It trains on `rows`."""
        matrix = sample.inputs.finite()
        X, self._held = (
            piecewise_linear.inputs(with_plain(matrix[x], numbers), segments.array)
            for x in (rows, validation)
        )
        self._centre = X.mean(axis=0, dtype=float)
        ends = X.min(axis=0), X.max(axis=0)
        is_mark = ((ends[0] == X) | (ends[1] == X)).all(axis=0)  # which its own spread would magnify, if rare
        spreads = np.where(is_mark, (ends[1] - ends[0]) / 2, X.std(axis=0, dtype=float))
        self._scales = np.divide(1, spreads, out=0 * spreads, where=spreads > 1e-6)
        self._target, self._random = target, random
        X, self._axes = self._turned((X - self._centre) * self._scales)
        weights = self._first_weights(*X.shape)
        weights.b[-1][:] = target.first_bias()
        counts = None if sample.weights is None else sample.weights[rows] / sample.weights[rows].mean()
        examples = Examples(weights.architecture, weights.dtype, X, sample.Y[rows], counts)
        self._descent = Descent(weights, examples, self.damping, n_jobs=1)
        self._descent.penalties = self._first_penalties()
        layers = weights.architecture
        plain = Architecture.of([segments.count, *layers.sizes[1:]], layers.activations, layers.loss)
        self._present = Weights(plain, weights.dtype)
        super().__init__(sample, target, Weights(plain, weights.dtype), segments, validation, self.turns, 1)

    @classmethod
    @abstractmethod
    def size(cls, rows: int, inputs: int, target: Target) -> Size | None:
        """For a table with so many. None if it could not take enough of them to matter."""

    def _turned(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The network's inputs, and any matrix that made them of these."""
        return X, None

    @abstractmethod
    def _first_weights(self, rows: int, inputs: int) -> Weights: ...

    @abstractmethod
    def _first_penalties(self) -> np.ndarray: ...

    @abstractmethod
    def _descend(self) -> None: ...

    def take_turn(self) -> None:
        self._descend()
        (W, *later), (b, *others) = self._descent.weights.W, self._descent.weights.b
        W = self._scales[:, None] * (W if self._axes is None else self._axes @ W)
        self._present.fill([W, *later], [b - self._centre @ W, *others])
        Z = predict(self._present, self._held, wanted="logits", n_jobs=1)
        self._record(self._descent.loss / self._descent.m, Z)

    def _keep_weights(self) -> None:
        self.best.weights.flat[:] = self._present.flat


class Linear(SecondOrder):
    """Its first turn is ridge regression. In the others each weight has a penalty of its own (Tipping 2001).

    A weight that the data hardly determine is penalised more than the evidence says, by a factor that falls
    from turn to turn. So it stays near 0 until its z-score's square passes that factor.
    """

    FACTORS = None, 14, 8, 4, 2, 1
    STEPS = 4  # in a turn
    MAX_ROWS = 20_000
    MAX_SIDE = 600  # of the matrix that a step factors
    MAX_WORK = 5e8  # multiplications that make it
    MIN_INPUTS = ROWS_PER_INPUT = 10  # where it cannot take them all
    STIFFEST = 100  # a penalty, beside the curvature. From there a weight can still come back
    turns, damping, with_cycles = len(FACTORS), 1e-9, True

    @classmethod
    def size(cls, rows: int, inputs: int, target: Target) -> Size | None:
        outputs, most = target.outputs, min(rows, cls.MAX_ROWS)
        work = cls.MAX_WORK * (4 if isinstance(target.loss, SquaredError) else 1)  # which needs it only once
        if (side := most * outputs) <= cls.MAX_SIDE:
            return Size(most, int(cls.MAX_WORK / side**2 / outputs))
        kept = min(inputs, cls.MAX_SIDE // outputs - 1)
        most = min(most, int(work / outputs**3 / (kept + 1) ** 2)) if kept > 0 else 0
        is_enough = kept >= min(inputs, cls.MIN_INPUTS) and most >= min(rows, cls.ROWS_PER_INPUT * kept)
        return Size(most, kept) if is_enough else None

    def candidates(self, turns: int) -> set[int]:
        return set(range(1, turns + 1))

    def _first_weights(self, rows: int, inputs: int) -> Weights:
        target, self._stiffest = self._target, self.STIFFEST * max(rows, inputs)
        layer = Architecture.of([inputs, target.outputs], [target.activation], target.loss)
        return Weights(layer, np.float32)

    def _first_penalties(self) -> np.ndarray:
        return np.where(self._descent.is_weight, len(self._scales) / 4, BIAS_PENALTY)

    def _descend(self) -> None:
        descent, factor = self._descent, self.FACTORS[self.done]
        is_weight, is_constant = descent.is_weight, isinstance(self._target.loss, SquaredError)
        for step in range(self.STEPS):
            if self.done or step:
                determined, variance = descent.evidence()
                shares, squares = np.maximum(determined[is_weight], 1e-12), descent.p[is_weight] ** 2 + TINY
                if factor:
                    penalties = variance * shares / squares * (1 + (factor - 1) * (1 - shares) ** 2)
                else:
                    penalties = variance * shares.sum() / squares.sum()
                descent.penalties[is_weight] = np.clip(penalties, 1e-9, self._stiffest)
            # H changes little once the first turn is over, and under squared error not at all.
            descent.step(afresh=self.done + step == 0 if is_constant else self.done == 0 or step == 0)


class Tanh(SecondOrder):
    """One hidden layer. Each input's weights have a penalty of their own (MacKay 1994), as the outputs' have.

    Each output also has a unit with no penalty, whose weights are so small on the way in, and so large on the
    way out, that it is linear. It carries a trend on where the other units have flattened.
    """

    STEPS = 5  # in a turn
    MAX_ROWS = 2500
    MAX_INPUTS = 20
    MAX_PARAMETERS = 180
    TARGETS_PER_PARAMETER = 2
    UNITS = 4, 30
    MAX_OUTPUTS = 4
    SKIP = 10  # a linear unit's weight on the way out
    MAX_COLLINEAR = 2000  # inputs, such as a spectrum's, that it takes as
    AXES = 15  # so many whitened principal components,
    EXPLAINED = 0.99  # if those have this much of the variance
    PRIOR = 0.5, 0.01  # added to a group's determined shares and to its squares, so that none is switched off
    turns, damping, with_cycles, least_gain = 48, 0.01, False, 0.05

    @classmethod
    def size(cls, rows: int, inputs: int, target: Target) -> Size | None:
        if target.task != "regression" or target.outputs > cls.MAX_OUTPUTS:
            return None
        return Size(cls.MAX_ROWS // target.outputs, cls.MAX_COLLINEAR)

    def candidates(self, turns: int) -> set[int]:
        return {2, 4, 8, 16, 32, turns}

    def _turned(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The inputs come strongest first."""
        axes = np.eye(X.shape[1], min(X.shape[1], self.MAX_INPUTS))
        if X.shape[1] > self.MAX_INPUTS:
            principal, explained = whitening(X, self.AXES, self._random)
            axes = principal if explained > self.EXPLAINED else axes
        return X @ axes / 2, axes / 2  # halved, so that the units start far from their flat ends

    def _first_weights(self, rows: int, inputs: int) -> Weights:
        target, random = self._target, self._random
        parameters = min(self.MAX_PARAMETERS, rows * target.outputs / self.TARGETS_PER_PARAMETER)
        units = int(np.clip(parameters / (inputs + 1 + target.outputs), *self.UNITS))
        sizes = inputs, units + (outputs := target.outputs), outputs
        layers = Architecture.of(sizes, ["tanh", target.activation], target.loss)
        weights, groups = Weights(layers, np.float32), Weights(layers, np.float32)  # 0 is the free group
        weights.W[0][:, :units] = random.normal(0, inputs**-0.5, (inputs, units))
        weights.b[0][:units] = random.normal(0, 0.7, units)
        weights.W[1][:] = np.vstack([random.normal(0, 0.1, (units, outputs)), self.SKIP * np.eye(outputs)])
        groups.b[0][:units], groups.W[1][:units], groups.W[0][:, :units] = 1, 2, 3 + np.c_[:inputs]
        self._groups = groups.flat.astype(int)
        return weights

    def _first_penalties(self) -> np.ndarray:
        return 0.1 * (self._groups > 0)

    def _descend(self) -> None:
        descent, groups = self._descent, self._groups
        for _ in range(self.STEPS):
            has_moved = descent.step()
            if self.done:
                determined, variance = descent.evidence()
                shares, squares = np.bincount(groups, determined), np.bincount(groups, descent.p**2)
                ratios = (shares + self.PRIOR[0]) / (squares + self.PRIOR[1])
                descent.penalties = variance * ratios[groups] * (groups > 0)
            if not has_moved:
                break


KINDS: dict[str, type[SecondOrder]] = {"linear": Linear, "tanh": Tanh}


def train(team: Team[SecondOrder], workers: int) -> Generator[None]:
    """Yields after each turn that may be kept."""
    members, before = list(team.members.values()), math.inf
    pool = ThreadPoolExecutor(workers or 1, "backpass-member")
    try:
        for turn in range(1, team.turns + 1):
            list(pool.map(SecondOrder.take_turn, members))
            if turn in team.candidates:
                loss = team.choose()
                yield
                if members[0].least_gain and loss > (1 - members[0].least_gain) * before:
                    return
                before = loss
    finally:
        pool.shutdown(cancel_futures=True)
