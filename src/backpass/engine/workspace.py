"""The records and scratch memory that training and prediction both need."""

import ctypes
from collections.abc import Sequence

import numpy as np

from backpass.engine import compiler, memory
from backpass.engine.kernels import elementwise
from backpass.engine.parameters import Parameters
from backpass.engine.plan import BLOCK_INPUTS, Plan, skips_from
from backpass.engine.records import Desk, Job, Layer
from backpass.engine.target import PANEL_VECTORS, host_target
from backpass.engine.threads import helpers
from backpass.engine.weights import Weights

RELU_ZEROS = 0.6
PREFETCH_ROWS = 12  # fewer leave no time to fetch in, and may not need all the weights
CACHED_BYTES = 1 << 17  # with no more weights than this, all of a step stays in L2


class Workspace:
    """A `Job`, with the memory that its plan calls for."""

    def __init__(
        self,
        source: Weights | Parameters,
        plan: Plan,
        *,
        sparse: bool,
        training: bool,
        skips: bool,
        entries: int = 0,
    ) -> None:
        """`skips` allows skipping zeros. `entries` is the most non-zeros in a sparse training chunk."""
        rows, threads, apart = plan.chunk_rows, plan.threads, plan.shard_rows > 0
        architecture, target = source.architecture, host_target(source.dtype)
        sizes, last = architecture.sizes, len(architecture.activations)
        self.target, self.threads = target, threads
        self._kept: list[np.ndarray] = []
        self.job = job = Job(kernels=compiler.common_kernels(target), last=last, team=helpers.address)
        job.item, job.vector, job.chunk_rows, job.most_threads = target.item, target.vector, rows, threads
        job.panel_shift, job.depth_shift = target.panel.bit_length() - 1, target.depth.bit_length() - 1
        job.round_rows, job.shard_rows = plan.round_rows, plan.shard_rows
        job.row_groups, job.column_groups = plan.groups
        job.prefetching = architecture.parameters * target.item > CACHED_BYTES and rows >= PREFETCH_ROWS
        self.address = ctypes.addressof(job)

        self._layers = (Layer * (last + 1))()
        self.layers: Sequence[Layer] = list(self._layers)
        job.layers = ctypes.addressof(self._layers)
        source.describe(target, self.layers[1:])
        work = memory.Layout(target)
        self.layers[0].skips_from = self.layers[-1].skips_from = skips_from(0)
        self.layers[0].values = work.panels(0 if sparse else rows, sizes[0])
        for layer, units, g in zip(self.layers[1:-1], sizes[1:], architecture.activations, strict=False):
            layer.values, layer.deltas = work.panels(rows, units), work.panels(rows * training, units)
            layer.activate = compiler.kernel(elementwise.activate, target, g=g)
            layer.skips_from = skips_from(RELU_ZEROS if g.makes_zeros and skips else 0)
        self.layers[-1].values = self.layers[-1].deltas = work.whole_rows(rows, sizes[-1])
        for layer, g in zip(self.layers[1:], architecture.activations, strict=True):
            layer.settings = self.keep(compiler.settings(g))
        if sparse and training:
            job.by_input.starts, job.by_input.indices = work.take(8 * (sizes[0] + 2)), work.take(4 * entries)
            job.by_input.values = work.take(target.item * entries)

        own = memory.Layout(target)
        widest = max(sizes[1:] if sparse else sizes)
        row_masks = (widest // target.depth + 1) * (rows + 1)
        column_masks = (rows // target.depth + 1) * (BLOCK_INPUTS // target.depth) * (target.depth + 1)
        masks = own.take(8 * max(row_masks, column_masks * training))
        panel_rows = max(rows, BLOCK_INPUTS * training) + 1
        scratch = own.take(max(panel_rows * PANEL_VECTORS, target.padded(sizes[-1])) * target.vector)

        whole = memory.Layout(target)
        zeros, one = whole.take(target.panel * target.item), whole.take(target.item)
        workspaces = whole.take(work.stride * (threads if apart else 1))
        desks = whole.take(own.stride * threads)
        memory.require_room(whole.size, f"passing {rows} rows through layers of {max(sizes):,} units")
        self._block = memory.allocate(whole.size)
        self._block[one : one + target.item].view(target.dtype)[0] = 1
        base = memory.address(self._block)
        job.zeros, job.one = base + zeros, base + one
        self._desks = (Desk * threads)()
        job.desks = ctypes.addressof(self._desks)
        for thread, desk in enumerate(self._desks):
            start = base + desks + thread * own.stride
            desk.masks, desk.scratch = start + masks, start + scratch
            desk.own_workspace = base + workspaces + thread * work.stride * apart

    def keep(self, numbers: Sequence[float] | np.ndarray) -> int:
        """The address of float64s that last as long as the workspace."""
        self._kept.append(array := np.asarray(numbers, np.float64))
        return memory.address(array)

    def wake(self) -> None:
        if self.threads > 1:
            helpers.wake(self.threads)
