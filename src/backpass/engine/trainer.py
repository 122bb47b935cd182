"""Epochs of updates on `Parameters`."""

import ctypes
import math
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from backpass.engine import compiler, memory, plan
from backpass.engine.examples import Examples
from backpass.engine.kernels import elementwise, outputs
from backpass.engine.parameters import Parameters
from backpass.engine.records import Block
from backpass.engine.threads import check_n_jobs
from backpass.engine.workspace import Workspace
from backpass.errors import require
from backpass.maths.optimizers import Optimizer
from backpass.maths.propagation import check_objective
from backpass.maths.schedules import Schedule

TABLE_STEPS = 256, 16384  # the fewest and the most steps whose rates are worked out at a time


@dataclass(frozen=True)
class Settings:
    """What a step does besides following its optimizer."""

    batch_size: int | None = None  # None: all the rows of an epoch
    l2: float = 0.0
    reduction: str = "mean"
    dropout: float | Sequence[float] = 0.0  # for every hidden layer, or for each
    seed: int = 0  # of dropout
    schedule: Schedule | None = None
    epochs: int = 1  # that the schedule spans
    layer_rates: Sequence[tuple[float, float]] | None = None  # more factors, on each layer's W and b
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_objective(self.l2, self.reduction)
        check_n_jobs(self.n_jobs)
        size = self.batch_size
        whole = size is None or (isinstance(size, int | np.integer) and size >= 1)
        require(whole, f"batch_size must be None or a whole number from 1 up, not {size!r}")
        for rate in self.dropout if isinstance(self.dropout, Sequence) else [self.dropout]:
            require(0 <= rate < 1, f"dropout must be at least 0 and below 1, not {rate}")

    def dropout_rates(self, hidden_layers: int) -> Sequence[float]:
        rates = self.dropout if isinstance(self.dropout, Sequence) else [self.dropout] * hidden_layers
        require(
            len(rates) == hidden_layers, f"dropout needs a rate for each of {hidden_layers} hidden layers"
        )
        return rates


class Cost(NamedTuple):
    """J's two terms, each taken before its batch's update and averaged over an epoch's rows."""

    loss: float
    penalty: float


class Trainer:
    """Set up for epochs of `rows` of the examples. The parameters must be finite, as zeros get skipped."""

    def __init__(
        self, parameters: Parameters, examples: Examples, rows: int, optimizer: Optimizer, settings: Settings
    ) -> None:
        architecture, target, inputs = parameters.architecture, parameters.target, examples.inputs
        assert (examples.architecture.sizes, examples.dtype) == (architecture.sizes, parameters.dtype)
        assert parameters.slots is not None and optimizer.slots <= parameters.slots
        self.parameters, self.optimizer, self.settings = parameters, optimizer, settings
        self.rate, self._cancelled = optimizer.learning_rate, False
        batch, sparse = min(settings.batch_size or rows, rows), inputs.dense is None
        costs = plan.Costs.of(architecture, target, inputs.non_zeros)
        self.plan = chosen = plan.training(costs, self._usual_rows(batch), settings.n_jobs)
        entries = int(np.sort(np.diff(inputs.starts))[-chosen.chunk_rows :].sum()) if sparse else 0
        self._workspace = workspace = Workspace(
            parameters, chosen, sparse=sparse, training=True, skips=True, entries=entries
        )
        self._job = job = workspace.job
        self._data, self._progress, self._finished = job.data, job.progress, True
        self._train = partial(compiler.drivers().train, workspace.address, chosen.rounds_per_call)
        self.examples = examples
        examples.describe(job.data)
        workspace.layers[0].skips_from = plan.skips_from(inputs.zeros())
        job.finish = compiler.kernel(
            outputs.differentiate, target, g=architecture.output, loss=architecture.loss
        )
        job.update = compiler.kernel(elementwise.update, target, optimizer=optimizer)
        job.loss_settings = workspace.keep(compiler.settings(architecture.loss))
        job.optimizer_settings = workspace.keep(compiler.settings(optimizer))
        job.batch_rows, job.seed = batch, settings.seed
        job.l2, job.mean, job.portion, job.moves = settings.l2, settings.reduction == "mean", 1.0, True
        self._set_up_layers()
        self._set_up_sums()
        self._table_stop, self._steps_per_epoch = -1, -(-rows // batch)

    def _usual_rows(self, batch: int) -> int:
        return batch

    def _keeps_gradient(self) -> bool:
        """Whether the gradient outlives the task that sums it."""
        return self.plan.shard_rows > 0 or self.plan.round_rows < self._job.batch_rows

    def _set_up_layers(self) -> None:
        layers = self._workspace.layers[1:]
        for layer, rates in zip(layers, self.settings.layer_rates or [(1.0, 1.0)] * len(layers), strict=True):
            layer.weight_rate, layer.bias_rate = rates
        for layer, rate in zip(layers, self.settings.dropout_rates(len(layers) - 1), strict=False):
            layer.dropout, layer.skips_from = rate, min(layer.skips_from, plan.skips_from(rate))

    def _set_up_sums(self) -> None:
        job, parameters, chosen = self._job, self.parameters, self.plan
        blocks = plan.blocks(parameters.architecture, parameters.target, chosen)
        self._blocks = (Block * len(blocks))(*blocks)
        job.blocks, job.block_count = ctypes.addressof(self._blocks), len(blocks)
        job.block_tasks = 1 if chosen.threads == 1 else chosen.threads if chosen.shard_rows else len(blocks)
        job.slot_step = job.shard_step = parameters.stride
        job.fetched_slots = 0 if chosen.shard_rows else 1 + self.optimizer.slots
        if self._keeps_gradient():
            shards = -(-chosen.round_rows // (chosen.shard_rows or chosen.round_rows))
            self._gradients = memory.allocate(shards * parameters.stride)
            job.gradient_offset = memory.address(self._gradients) - parameters.address
        layers, depth = self._workspace.layers[1:], parameters.target.depth
        cells = [
            -(-fan_in // depth) * layer.weights.panels
            for fan_in, layer in zip(parameters.architecture.sizes, layers, strict=False)
        ]
        self._sums = np.zeros(sum(cells) + job.batch_rows)
        job.squares, job.square_count = (place := memory.address(self._sums)), sum(cells)
        for layer, count in zip(layers, cells, strict=True):
            layer.squares, place = place, place + 8 * count
        job.losses = place

    def _prepare_rates(self, first: int, needed: int) -> None:
        """Work out the rates of the coming steps, more of them at a time the longer training lasts."""
        if self._job.table_start <= first <= self._table_stop - needed:
            return
        count = max(needed, min(max(first, TABLE_STEPS[0]), TABLE_STEPS[1]))
        done, self._table = np.arange(first, first + count, dtype=np.float64), np.ones((2, count))
        self._table[0] = self.optimizer.correction(done + 1)
        if self.settings.schedule:
            self._table[1] = self.settings.schedule.factor(done / self._steps_per_epoch, self.settings.epochs)
        job, self._table_stop = self._job, first + count
        job.table_start, job.corrections = first, memory.address(self._table)
        job.rate_factors = job.corrections + 8 * count

    def turn_to(self, examples: Examples) -> bool:
        """Train on other examples from now on, if they can use this set-up. Returns whether they can."""
        old = self.examples
        alike = (examples.architecture, examples.dtype) == (old.architecture, old.dtype)
        if not alike or examples.inputs.dense is None or old.inputs.dense is None:
            return False
        self.examples = examples
        examples.describe(self._data)
        return True

    def cancel(self) -> None:
        """From another thread: make a running epoch, and any later one, raise `CancelledError`."""
        self._cancelled = True

    def epoch(self, order: np.ndarray) -> Cost:
        """Update from these rows, a batch at a time. A sparse row may come only once.

        It ends early, with a cost that is not finite, if training diverges.
        """
        job, progress, parameters, rows = self._job, self._progress, self.parameters, len(order)
        if not rows:
            return Cost(0.0, 0.0)
        if self.examples.inputs.dense is None:
            require(np.bincount(order).max() == 1, "a sparse row may come only once in an epoch")
        if not self._finished:
            self._sums[:] = 0
        order = np.ascontiguousarray(order, np.int64)
        self._data.order, self._data.rows = memory.address(order), rows
        job.rate, self._finished = self.rate, False
        progress.position = progress.batch_stop = 0
        progress.step = step = parameters.steps
        most_steps = min(self.plan.rounds_per_call, rows // job.batch_rows + 1)
        while not self._finished:
            if self._cancelled:
                raise CancelledError
            self._prepare_rates(step, most_steps)
            self._workspace.wake()
            try:
                position = self._train()
            finally:
                parameters.steps = step = progress.step
            require(position >= 0, "an epoch's order lists a row that is not there")
            self._finished, cost = position == rows, Cost(job.loss / rows, job.penalty / rows)
            if not math.isfinite(cost.loss + cost.penalty):
                break
        return cost
