"""How a job is cut into tasks, and how many threads it deserves.

Work is counted in vector multiply-adds, of which a core does about two a cycle. Whatever fixes the order of
a sum (shards and rounds) depends only on the network and the batch, never on the threads.
"""

import math
from dataclasses import dataclass

from backpass.engine import threads
from backpass.engine.kernels.products import TERM_COST
from backpass.engine.records import Block
from backpass.engine.target import Target
from backpass.maths.architecture import Architecture

WORK_PER_THREAD = 75_000  # about 15 microseconds: with less, passing data between cores eats the gain
WORK_PER_CALL = 150_000_000  # about 30 ms a thread, after which Python gets to notice Ctrl-C
UNIT_WORK = 24  # an activation and its slope, for one vector
UPDATE_WORK = 20  # Adam's square root and division, for one vector
ROW_WORK = 100  # gathering a row and its loss
MASK_COST = 1.5  # for each term: marking it, and its part of a row's own cost
ROUND_WORK = 1500  # the drivers' own arithmetic
SHARD_ROWS = 32  # the fewest rows that repay a gradient of their own
MAX_SHARDS = 64
SMALL_BYTES = 1 << 17  # parameters of which a core's L2 holds several copies
MANY_SHARDS = 16  # a larger network is sharded only if that leaves work for this many threads
CHUNK_BYTES = 1 << 18  # the workspace of a thread that works apart: half of L2
CHUNK_ROWS = 96, 384  # and its fewest and most rows
ROUND_ROWS = 32, 512  # the fewest and the most rows that the threads hold together
ROUND_BYTES = 1 << 28
GROUP_ROWS = 32  # the fewest rows that repay a thread's reading of all the weights
COLUMN_WORK = 16_000  # the least work in a part of one layer that repays a meeting after it
BLOCK_INPUTS = 256  # the most inputs in a block of weights: its gradient stays in L2 until the update
FETCH_ROWS = 6  # reading a weight from beyond L2 takes as long as using it on so many rows
BLOCKS_PER_THREAD = 6  # so that the last one to finish is short


def _ceiling(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _clamped(number: int, limits: tuple[int, int]) -> int:
    return min(max(number, limits[0]), limits[1])


@dataclass(frozen=True)
class Costs:
    """Of one network on one kind of input."""

    layers: list[int]  # the work of each layer's product, for one row
    row: int  # the work of a row's way forward
    update: int
    row_bytes: int  # of one row's activations
    parameter_bytes: int

    @classmethod
    def of(cls, architecture: Architecture, target: Target, non_zeros: int | None) -> Costs:
        """`non_zeros` is the average in a sparse row, or None for dense rows."""
        sizes = architecture.sizes
        vectors = [_ceiling(units, target.lanes) for units in sizes[1:]]
        terms = [sizes[0] if non_zeros is None else 4 * non_zeros, *sizes[1:-1]]  # sparse rows miss the cache
        layers = [count * width for count, width in zip(terms, vectors, strict=True)]
        stored = sum((fan_in + 1) * width for fan_in, width in zip(sizes, vectors, strict=False))
        row_bytes = sum(vectors) * target.vector + (sizes[0] * target.item if non_zeros is None else 0)
        row = sum(layers) + UNIT_WORK * sum(vectors) + ROW_WORK
        return cls(layers, row, UPDATE_WORK * stored, row_bytes, stored * target.vector)

    def chunk_rows(self, copies: int) -> int:
        return _clamped(CHUNK_BYTES // (copies * self.row_bytes) // 24 * 24, CHUNK_ROWS)

    def groups(self, rows: int, count: int) -> tuple[int, int]:
        """Parts of the rows and of the columns, for `count` threads that hold the rows together."""
        useful = max(1, max(rows, FETCH_ROWS) * max(self.layers) // COLUMN_WORK)
        row_groups = min(count, max(1, rows // GROUP_ROWS))
        column_groups = max(1, min(count, useful) // row_groups)
        return (row_groups, column_groups) if column_groups > 1 else (min(count, _ceiling(rows, 8)), 1)


@dataclass(frozen=True)
class Plan:
    threads: int
    chunk_rows: int  # in a workspace
    round_rows: int
    shard_rows: int  # 0 if the threads hold a round's rows together
    groups: tuple[int, int]
    rounds_per_call: int


def skips_from(zeros: float) -> int:
    """The narrowest panel, in vectors, that gains from skipping this share of zeros. It may be too wide."""
    return math.ceil((1 - zeros) * TERM_COST + MASK_COST)


def training(costs: Costs, batch: int, n_jobs: int | None) -> Plan:
    row_work = 3 * costs.row - costs.layers[0]  # the first layer has no dA
    most_rows = max(WORK_PER_CALL // row_work, ROUND_ROWS[0])
    affordable = min(MAX_SHARDS, batch // SHARD_ROWS, 2 * batch * costs.row_bytes // costs.parameter_bytes)
    shards = 1 << max(0, affordable.bit_length() - 1)
    sharded = (
        shards >= (2 if costs.parameter_bytes <= SMALL_BYTES else MANY_SHARDS)
        and costs.parameter_bytes <= 8 * SMALL_BYTES
    )
    if sharded:
        most_rows = max(most_rows, shards * CHUNK_ROWS[0])
    else:
        most_rows = _clamped(min(4 * most_rows, ROUND_BYTES // costs.row_bytes), ROUND_ROWS)
    round_rows = _ceiling(batch, _ceiling(batch, most_rows))
    work = round_rows * row_work + costs.update + ROUND_WORK
    count = threads.choose(min(work / WORK_PER_THREAD, shards if sharded else work), n_jobs)
    rounds = max(1, WORK_PER_CALL * count // work)
    if not sharded:
        return Plan(count, round_rows, round_rows, 0, costs.groups(round_rows, count), rounds)
    shard_rows = _ceiling(round_rows, shards)
    return Plan(count, min(shard_rows, costs.chunk_rows(2)), round_rows, shard_rows, (1, 1), rounds)


def prediction(costs: Costs, rows: int, n_jobs: int | None) -> Plan:
    """A round is what one call does. Waking the helpers takes long, so each must have much to do."""
    count = threads.choose(max(rows, FETCH_ROWS) * costs.row / (2 * WORK_PER_THREAD), n_jobs)
    if rows < GROUP_ROWS * count and (groups := costs.groups(rows, count))[1] > 1:
        return Plan(count, rows, rows, 0, groups, 1)
    chunk_rows = min(costs.chunk_rows(1), _ceiling(rows, count))
    round_rows = count * max(chunk_rows, WORK_PER_CALL // costs.row)
    return Plan(count, chunk_rows, round_rows, chunk_rows, (1, 1), 1)


def blocks(architecture: Architecture, target: Target, plan: Plan) -> list[Block]:
    """The second phase's tasks, largest first. Their sizes do not touch any result."""
    wanted = 1 if plan.threads == 1 else plan.threads * (2 if plan.shard_rows else BLOCKS_PER_THREAD)
    cells = max(1, architecture.parameters // (wanted * target.depth * target.panel))
    found = []
    for layer, (fan_in, fan_out) in enumerate(architecture.shapes, 1):
        panels = _ceiling(fan_out, target.panel)
        across = min(panels, max(1, cells // 2, min(cells, 2)))
        down = min(BLOCK_INPUTS, max(1, cells // across) * target.depth)
        for first_input in range(0, fan_in, down):
            stop_input = min(first_input + down, fan_in)
            for first in range(0, panels, across):
                stop = min(first + across, panels)
                size = (stop_input - first_input) * (min(stop * target.panel, fan_out) - first * target.panel)
                found.append((size, Block(layer, first_input, stop_input, first, stop)))
    return [block for _, block in sorted(found, key=lambda pair: -pair[0])]
