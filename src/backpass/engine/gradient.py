"""The gradient apart from the update: for L-BFGS, for users, and for processes that add theirs together."""

import math

import numpy as np

from backpass.engine import compiler
from backpass.engine.examples import Examples
from backpass.engine.kernels import elementwise
from backpass.engine.parameters import Parameters
from backpass.engine.trainer import Cost, Settings, Trainer
from backpass.engine.weights import Weights
from backpass.maths.optimizers import SGD, Optimizer

HEADROOM = 1.1  # on the rows that a process expects of a batch, so that a few more need no second round


class Stepper(Trainer):
    """A step in two calls. Between them `gradient`, which lies as the parameters do, may be changed."""

    def __init__(
        self,
        parameters: Parameters,
        examples: Examples,
        rows: int,
        optimizer: Optimizer,
        settings: Settings,
        share: float = 1.0,
    ) -> None:
        """`share` is about how much of each batch this process has."""
        self._share = share
        super().__init__(parameters, examples, rows, optimizer, settings)
        self.gradient = self._gradients[: parameters.stride].view(parameters.dtype)
        self._update = self._job.update
        self._keep = compiler.kernel(elementwise.keep_gradient, parameters.target)
        self._job.fetched_slots = 0

    def _usual_rows(self, batch: int) -> int:
        return min(batch, max(1, math.ceil(batch * self._share * HEADROOM)))

    def _keeps_gradient(self) -> bool:
        return True

    def differentiate(self, rows: np.ndarray, portion: float = 1.0) -> Cost:
        """Fill `gradient` from at most a batch of rows, which are `portion` of the whole batch by weight."""
        job, steps = self._job, self.parameters.steps
        assert len(rows) <= job.batch_rows
        if not portion:
            self.gradient[:] = 0
            return Cost(0.0, 0.0)
        job.update, job.moves, job.portion = self._keep, False, portion
        try:
            return super().epoch(rows)
        finally:
            self.parameters.steps = steps

    def update(self) -> None:
        """Follow `gradient`."""
        job = self._job
        job.update, job.moves, job.rate = self._update, True, self.rate
        self._progress.step = self.parameters.steps
        self._prepare_rates(self.parameters.steps, 1)
        self._workspace.wake()
        compiler.drivers().move(self._workspace.address)
        self.parameters.steps += 1


class Gradient:
    """The cost and its gradient over all the examples, at whatever weights it is called with."""

    def __init__(self, examples: Examples, settings: Settings) -> None:
        assert settings.batch_size is None
        self._parameters = Parameters(examples.architecture, examples.dtype, slots=0)
        self._slope = Parameters(examples.architecture, examples.dtype, slots=None)
        self._stepper = Stepper(self._parameters, examples, examples.rows, SGD(), settings)
        self._order = np.arange(examples.rows)

    def __call__(self, weights: Weights) -> tuple[Cost, Weights]:
        self._parameters.load(weights)
        cost = self._stepper.differentiate(self._order)
        self._slope.numbers[:] = self._stepper.gradient
        return cost, self._slope.store()
