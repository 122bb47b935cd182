"""What follows the last layer's Z: the loss and dZ in training, or the predictions.

Here a vector holds one output of several examples, as a row does in the equations. So a single output wastes
no lanes, and softmax's sums run down the vectors and not across them.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from backpass.engine.kernels.moves import transposed
from backpass.engine.records import Desk, Job, Layer
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.values import Value
from backpass.maths.activations import Activation, Identity, Softmax
from backpass.maths.losses import Loss


class _Group:
    """Up to a vector's worth of rows of Z, from `first` on, transposed into the desk's scratch."""

    def __init__(self, k: Tracer, desk: Desk, layer: Layer, first: Any, stop: Any, g: Activation) -> None:
        self.k, self.first, self.count = k, first, stop - first
        self.scratch, self.columns, self.step = desk.scratch, layer.values.columns, layer.values.row_step
        self.Z = desk.workspace + layer.values.address + first * self.step
        # A short group repeats its last row, so that it reads only what is its own.
        self.rows = [np.minimum(lane, self.count - 1) for lane in range(k.target.lanes)]
        for column in k.range(0, self.columns, k.target.lanes):
            tile = [k.load(self.Z + row * self.step + column * k.target.item) for row in self.rows]
            for lane, vector in enumerate(transposed(tile)):
                k.store(self._at(column + lane), vector)
        self._reductions = self._reduce() if isinstance(g, Softmax) else {}

    def _at(self, column: Any) -> Any:
        return self.scratch + column * self.k.target.vector

    def _reduce(self) -> dict[np.ufunc, Any]:
        """The two reductions of `log_softmax`."""
        k = self.k
        top, total = Variable(k.zeros() - math.inf), Variable(k.zeros())
        for column in k.range(0, self.columns):
            top.value = np.maximum(top.value, k.load(self._at(column)))
        for column in k.range(0, self.columns):
            total.value += np.exp(k.load(self._at(column)) - top.value)
        return {np.maximum: top.value, np.logaddexp: np.log(total.value)}

    def by_column(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each column, its z, and the address at which to replace that."""
        for column in self.k.range(0, self.columns):
            z = self.k.load(self._at(column))
            z.reductions = self._reductions
            yield column, z, self._at(column)

    def by_row(self) -> Iterator[tuple[int, Any, Any]]:
        """Transposed back: a row of the group, a column, and the vector there. Padding is as it was in Z."""
        k = self.k
        for column in k.range(0, self.columns, k.target.lanes):
            tile = transposed([k.load(self._at(column + lane)) for lane in range(k.target.lanes)])
            for row, vector in enumerate(tile):
                with k.when(self.count > row):
                    yield row, column, vector


def _groups(
    k: Tracer, desk: Desk, layer: Layer, first: Any, stop: Any, g: Activation
) -> Iterator[tuple[Tracer, _Group]]:
    """Emits the caller's loop body twice: a lone row has no transposing to do, and gets the same bits."""
    for start in k.range(first, stop, k.target.lanes):
        for tracer, applies in (k, stop - start > 1), (k.one_lane(), stop - start == 1):
            with k.when(applies):
                yield tracer, _Group(tracer, desk, layer, start, stop, g)


def differentiate(
    k: Tracer, job: Job, desk: Desk, layer: Layer, first: Value, stop: Value, *, g: Activation, loss: Loss
) -> None:
    """Replace Z by dZ / k, and add each example's loss to the running sum for its place in the batch."""
    g, loss = k.with_settings(g, layer.settings), k.with_settings(loss, job.loss_settings)
    data, progress, groups = job.data, job.progress, _groups(k, desk, layer, first, stop, g)
    for k, group in groups:
        position, lanes = desk.position + group.first, k.target.lanes
        examples = [k.read(data.order + 8 * (position + row), "int64") for row in group.rows]
        shares = Variable(k.constant(0, "float64", lanes) + progress.scale)
        with k.when(data.weights != 0):
            shares.value *= k.load_each([data.weights + 8 * example for example in examples], "float64")
        labels, total = Variable(k.constant(0, "int64", lanes)), Variable(k.zeros())
        with k.when(data.labels != 0):
            labels.value = k.load_each([data.labels + 8 * example for example in examples], "int64")
        targets, unlabelled = [data.Y + example * data.Y_step for example in examples], data.labels == 0
        for column, z, address in group.by_column():
            y = Variable(np.where(k.convert(labels.value, "real_bits") == column, 1, 0))
            with k.when(unlabelled):
                y.value = k.load_each([row + column * k.target.item for row in targets])
            a = g.value(z)
            total.value += loss.value(g, z, a, y.value)
            k.store(address, loss.dZ(g, z, a, y.value) * k.convert(shares.value, "real"))
        for row, column, vector in group.by_row():
            k.store(group.Z + row * group.step + column * k.target.item, vector)
        gains = (
            shares.value * k.convert(total.value, "float64") * (progress.batch_stop - progress.batch_start)
        )
        for row in range(lanes):
            with k.when(group.count > row):
                place = job.losses + 8 * (position + row - progress.batch_start)
                k.store(place, k.read(place, "float64") + gains.lane(row))


def emit(k: Tracer, job: Job, desk: Desk, layer: Layer, first: Value, stop: Value, *, g: Activation) -> None:
    """Write A = g(Z) to the caller's array, a row for each position."""
    g, step = k.with_settings(g, layer.settings), job.data.Y_step
    groups = _groups(k, desk, layer, first, stop, g)
    for k, group in groups:
        out = job.data.Y + (desk.position + group.first) * step
        for _, z, address in group.by_column():
            k.store(address, g.value(z))
        for row, column, vector in group.by_row():
            k.store_some(
                out + row * step + column * k.target.item, vector, k.lane_numbers() < group.columns - column
            )


def choose(k: Tracer, job: Job, desk: Desk, layer: Layer, first: Value, stop: Value) -> None:
    """Write each row's class: the first of its largest logits, or whether a single logit is above 0."""
    groups = _groups(k, desk, layer, first, stop, Identity())
    for k, group in groups:
        is_single = group.columns == 1
        top = Variable(k.zeros() + np.where(is_single, 0.0, -math.inf))
        best, faults = (Variable(k.constant(0, "real_bits", k.target.lanes)) for _ in range(2))
        for column, z, _ in group.by_column():
            best.value = np.where(z > top.value, best.value.like(column + is_single), best.value)
            top.value = np.maximum(top.value, z)
            faults.value = np.where(z != z, faults.value.like(1), faults.value)
        out = job.data.Y + 8 * (desk.position + group.first)
        k.store_some(out, k.convert(best.value, "int64"), k.lane_numbers() < group.count)
        with k.when(faults.value.folded(np.bitwise_or) != 0):
            desk.saw_non_finite = True
