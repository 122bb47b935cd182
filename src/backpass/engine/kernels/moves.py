"""Copies that put numbers where the products want them."""

from typing import Any

import numpy as np

from backpass.engine.records import Data, Desk, Matrix
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.values import Value
from backpass.engine.target import PANEL_VECTORS
from backpass.maths.piecewise_linear import FIELDS, segment

ROWS_AHEAD = 4  # shuffled rows come from main memory, and no hardware prefetcher can guess them
MAX_PREFETCHED = 512  # bytes of a row; the hardware follows a longer one


def _row_of_X(k: Tracer, data: Data, position: Any) -> Any:
    """The address of the row at a position, or at the last one."""
    row = Variable(np.minimum(position, data.rows - 1))
    with k.when(data.order != 0):
        row.value = k.read(data.order + 8 * row.value, "int64")
    return data.X + row.value * data.X_step


def gather(k: Tracer, data: Data, desk: Desk, into: Matrix, first: Value, stop: Value) -> None:
    """Copy the rows of X at a range of positions into the workspace, noting any NaN or infinity."""
    item, vector, lanes = k.target.item, k.target.vector, k.target.lanes
    start, panel_step, row_step = desk.workspace + into.address, into.panel_step, into.row_step
    last_row_step, full_panels, last_vector = into.last_row_step, into.panels - 1, into.last_vectors - 1
    real = k.lane_numbers() < into.columns - full_panels * k.target.panel - last_vector * lanes
    faults = Variable(k.constant(0, "real_bits", lanes))

    def put(address: Value, x: Value) -> None:
        k.store(address, x)
        faults.value |= (x - x).reinterpreted()

    for row in k.range(first, stop):
        here = Variable(_row_of_X(k, data, desk.position + row))
        ahead = _row_of_X(k, data, desk.position + row + ROWS_AHEAD) - here.value
        for panel in k.range(0, full_panels):
            for offset in range(0, PANEL_VECTORS * vector, vector):
                if offset % 64 == 0:
                    k.prefetch(here.value + ahead + offset)
                    k.prefetch(start + panel * panel_step + (row + 1) * row_step + offset, to_write=True)
                put(start + panel * panel_step + row * row_step + offset, k.load(here.value + offset))
            here.value += k.target.panel * item
        end = start + full_panels * panel_step + row * last_row_step
        for offset in k.range(0, last_vector * vector, vector):
            k.prefetch(here.value + ahead + offset)
            put(end + offset, k.load(here.value + offset))
        k.prefetch(here.value + ahead + last_vector * vector)
        put(end + last_vector * vector, k.load_some(here.value + last_vector * vector, real))
    with k.when(faults.value.folded(np.bitwise_or) != 0):
        desk.saw_non_finite = True


def expand(k: Tracer, data: Data, desk: Desk, into: Matrix, first: Value, stop: Value) -> None:
    """As `gather`, with each input a segment on one column of X. The wider matrix exists only in cache.

    A vector of inputs has a vector of each of the segments' fields. The columns' numbers are among them.
    """
    item, vector, lanes, sources = k.target.item, k.target.vector, k.target.lanes, desk.scratch
    for row in k.range(first, stop):
        k.store(sources + 8 * (row - first), here := _row_of_X(k, data, desk.position + row))
        for offset in k.range(0, np.minimum(data.X_step, MAX_PREFETCHED), 64):
            k.prefetch(here + offset)
    for column in k.range(0, into.columns, lanes):
        fields = data.segments + column * item * len(FIELDS)
        places = [k.convert(k.read(fields + lane * item, "real"), "int64") * item for lane in range(lanes)]
        settings = [k.load(fields + index * vector) for index in range(1, len(FIELDS))]
        panel = column // k.target.panel
        step = np.where(panel == into.panels - 1, into.last_row_step, into.row_step)
        out = (
            desk.workspace + into.address + panel * into.panel_step + (column - panel * k.target.panel) * item
        )
        for row in k.range(first, stop):
            here = k.read(sources + 8 * (row - first), "int64")
            k.store(out + row * step, segment(k.load_each([here + place for place in places]), *settings))


def transpose(
    k: Tracer, into: Value, into_step: Value, source: Value, step: Value, rows: Value, vectors: Value
) -> None:
    """Write the transpose of `rows` x `vectors`. Both matrices are padded to whole square tiles."""
    lanes, item = k.target.lanes, k.target.item
    for row in k.range(0, rows, lanes):
        for column in k.range(0, vectors * lanes, lanes):
            tile = [k.load(source + (row + r) * step + column * item) for r in range(lanes)]
            for r, vector in enumerate(transposed(tile)):
                k.store(into + (column + r) * into_step + row * item, vector)


def transposed(tile: list[Value]) -> list[Value]:
    """Each round swaps the off-diagonal quarters of squares twice the size of the round before."""
    lanes = len(tile)
    for size in (1 << shift for shift in range(lanes.bit_length() - 1)):
        upper = [lanes + c - size if c & size else c for c in range(lanes)]
        lower = [lanes + c if c & size else c + size for c in range(lanes)]
        tile = [tile[r & ~size].shuffled(lower if r & size else upper, tile[r | size]) for r in range(lanes)]
    return tile
