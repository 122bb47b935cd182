"""What follows the last layer's Z: the loss and dZ in training, or the predictions.

That Z is a plain matrix, a padded row per example, so that softmax sees a row in one piece.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from backpass.engine.records import Desk, Job, Layer
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.values import Value
from backpass.maths.activations import Activation, Softmax
from backpass.maths.losses import Loss


class _Rows:
    """The rows `first` to `stop` of Z in a workspace, ready for g."""

    def __init__(self, k: Tracer, desk: Desk, layer: Layer, first: Value, stop: Value, g: Activation) -> None:
        self.k, self.first, self.is_softmax = k, first, isinstance(g, Softmax)
        self.start, self.step = desk.workspace + layer.values.address, layer.values.row_step
        self.columns, self.maxima = layer.values.columns, desk.scratch
        self.log_totals = self.maxima + (stop - first) * k.target.item
        if self.is_softmax:
            self._reduce(stop)

    def vectors(self, row: Any) -> Iterator[tuple[Any, Any, Any]]:
        """For each vector of a row: its first column, its address, and which lanes are not padding."""
        k = self.k
        for column in k.range(0, self.columns, k.target.lanes):
            address = self.start + row * self.step + column * k.target.item
            yield column, address, k.lane_numbers() < self.columns - column

    def z(self, row: Any, address: Any) -> Any:
        z = self.k.load(address)
        if self.is_softmax:
            statistics = {np.maximum: self.maxima, np.logaddexp: self.log_totals}
            z.reductions = {
                name: self.k.read(self._at(start, row), "real") for name, start in statistics.items()
            }
        return z

    def _at(self, statistics: Any, row: Any) -> Any:
        return statistics + (row - self.first) * self.k.target.item

    def _reduce(self, stop: Value) -> None:
        """The two reductions of `log_softmax`. Each has a loop of its own, so that rows overlap in flight."""
        k = self.k
        for row in k.range(self.first, stop):
            top = Variable(k.zeros() - math.inf)
            for _, address, real in self.vectors(row):
                top.value = np.maximum(top.value, np.where(real, k.load(address), -math.inf))
            k.store(self._at(self.maxima, row), top.value.folded(np.maximum))
        for row in k.range(self.first, stop):
            largest, total = k.read(self._at(self.maxima, row), "real"), Variable(k.zeros())
            for _, address, real in self.vectors(row):
                total.value += np.where(real, np.exp(k.load(address) - largest), 0)
            k.store(self._at(self.log_totals, row), total.value.folded(np.add))
        for row in k.range(self.first, stop, k.target.lanes):
            k.store(self._at(self.log_totals, row), np.log(k.load(self._at(self.log_totals, row))))


def differentiate(
    k: Tracer, job: Job, desk: Desk, layer: Layer, first: Value, stop: Value, *, g: Activation, loss: Loss
) -> None:
    """Replace Z by dZ / k, and add each example's loss to the running sum for its place in the batch."""
    rows = _Rows(k, desk, layer, first, stop, g)
    g, loss = k.with_settings(g, layer.settings), k.with_settings(loss, job.loss_settings)
    data, progress = job.data, job.progress
    Y, Y_step, labels, weights, scale = data.Y, data.Y_step, data.labels, data.weights, progress.scale
    order, losses = data.order + 8 * desk.position, job.losses + 8 * (desk.position - progress.batch_start)
    batch_rows = k.convert(progress.batch_stop - progress.batch_start, "float64")
    for row in k.range(first, stop):
        example, share, total = k.read(order + 8 * row, "int64"), Variable(scale), Variable(k.zeros())
        with k.when(weights != 0):
            share.value = scale * k.read(weights + 8 * example, "float64")
        for column, address, real in rows.vectors(row):
            y = Variable(k.zeros())
            with k.when(labels != 0):
                y.value = np.where(k.lane_numbers() == k.read(labels + 8 * example, "int64") - column, 1, 0)
            with k.when(labels == 0):
                y.value = k.load_some(Y + example * Y_step + column * k.target.item, real)
            z = rows.z(row, address)
            a = g.value(z)
            total.value += np.where(real, loss.value(g, z, a, y.value), 0)
            k.store(address, np.where(real, loss.dZ(g, z, a, y.value) * share.value, 0))
        so_far = k.read(losses + 8 * row, "float64")
        k.store(losses + 8 * row, so_far + total.value.folded(np.add) * (share.value * batch_rows))


def emit(k: Tracer, job: Job, desk: Desk, layer: Layer, first: Value, stop: Value, *, g: Activation) -> None:
    """Write A = g(Z) to the caller's array, a row for each position."""
    rows, g = _Rows(k, desk, layer, first, stop, g), k.with_settings(g, layer.settings)
    step = job.data.Y_step
    out = job.data.Y + desk.position * step
    for row in k.range(first, stop):
        for column, address, real in rows.vectors(row):
            k.store_some(out + row * step + column * k.target.item, g.value(rows.z(row, address)), real)
