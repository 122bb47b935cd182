"""The formulas of `maths`, run over a panel while the product that made it is still in cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from backpass.engine.records import Job, Layer, Product, Update
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.ufuncs import multiply_add
from backpass.engine.simd.values import Value
from backpass.maths import dropout
from backpass.maths.activations import Activation
from backpass.maths.optimizers import Optimizer, Step


def activate(
    k: Tracer, settings: Value, Z: Value, A: Value, slopes: Value, size: Value, *, g: Activation
) -> None:
    """A = g(Z) for `size` bytes, and g'(Z) too unless `slopes` is 0.

    A may be Z. If LLVM knew that it is, ReLU would become a masked store, which takes six times as long.
    """
    g = k.with_settings(g, settings)
    with k.when(slopes == 0):
        for offset in k.range(0, size, k.target.vector):
            k.store(A + offset, g.value(k.load(Z + offset)))
    with k.when(slopes != 0):
        for offset in k.range(0, size, k.target.vector):
            z = k.load(Z + offset)
            a = g.value(z)
            k.store(A + offset, a)
            k.store(slopes + offset, z.like(g.slope(z, a)))


def scale(k: Tracer, slopes: Value, dA: Value, size: Value) -> None:
    """dZ = dA * g'(Z), in place of the slopes."""
    for offset in k.range(0, size, k.target.vector):
        k.store(slopes + offset, k.load(dA + offset) * k.load(slopes + offset))


def drop(
    k: Tracer, job: Job, p: Product, layer: Layer, slopes: Value, l: Value, row: Value, unit: Value
) -> None:
    """Dropout on the panel at p.out and on its slopes. It starts at `row` of the batch, and at `unit`."""
    chance, values, step, vectors = layer.dropout, p.out, p.out_step, p.vectors
    seed, update, l = (k.convert(number, "int32") for number in (job.seed, job.progress.step, l))
    for r in k.range(0, p.rows):
        key = dropout.row_key(seed, update, l, k.convert(row + r, "int32"))
        for v in k.range(0, vectors):
            coin = dropout.coin(key, k.lane_numbers() + (unit + v * k.target.lanes))
            keep = dropout.keep(k.convert(coin, "real"), chance)
            for matrix in values, slopes:
                address = matrix + r * step + v * k.target.vector
                k.store(address, k.load(address) * keep)


def _gradients(k: Tracer, job: Job, u: Update, shards: Value) -> Iterator[tuple[Any, Any, Any]]:
    """Each offset of a run, its w, and its gradient: the shards' added in order, and then the L2 term."""
    parameters, gradient, l2, shard_step = u.parameters, u.gradient, u.l2, job.shard_step
    size = u.vectors * k.target.vector
    for shard in k.range(1, shards):
        for offset in k.range(0, size, k.target.vector):
            here = gradient + offset
            k.store(here, k.load(here) + k.load(here + shard * shard_step))
    squares = Variable(k.zeros())
    for offset in k.range(0, size, k.target.vector):
        w = k.load(parameters + offset)
        squares.value = multiply_add(w, w, squares.value)
        yield offset, w, multiply_add(w, l2, k.load(gradient + offset))
    u.squares = squares.value.folded(np.add)


def keep_gradient(k: Tracer, job: Job, u: Update, shards: Value) -> None:
    """In place of `update`: leave the whole gradient where the first shard's was."""
    gradient = u.gradient
    for offset, _, g in _gradients(k, job, u, shards):
        k.store(gradient + offset, g)


def update(k: Tracer, job: Job, u: Update, shards: Value, *, optimizer: Optimizer) -> None:
    """Move the parameters and the optimizer's state."""
    slots, optimizer = optimizer.slots, k.with_settings(optimizer, job.optimizer_settings)
    correction = k.read(job.corrections + 8 * (job.progress.step - job.table_start), "float64")
    step = Step(u.rate, correction, u.decay_rate)
    copies = [u.parameters + slot * job.slot_step for slot in range(slots + 1)]
    for offset, w, g in _gradients(k, job, u, shards):
        moved = optimizer.update(w, g, [k.load(copy + offset) for copy in copies[1:]], step)
        for copy, value in zip(copies, moved, strict=True):
            k.store(copy + offset, value)
