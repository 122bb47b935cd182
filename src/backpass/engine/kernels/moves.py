"""Copies that put numbers where the products want them."""

import numpy as np

from backpass.engine.records import Data, Desk, Matrix
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.values import Value
from backpass.engine.target import PANEL_VECTORS

ROWS_AHEAD = 4  # shuffled rows come from main memory, and no hardware prefetcher can guess them


def gather(k: Tracer, data: Data, desk: Desk, into: Matrix, first: Value, stop: Value) -> None:
    """Copy the rows of X at a range of positions into the workspace, noting any NaN or infinity."""
    item, vector, lanes = k.target.item, k.target.vector, k.target.lanes
    X, X_step, order, position, last_position = data.X, data.X_step, data.order, desk.position, data.rows - 1
    start, panel_step, row_step = desk.workspace + into.address, into.panel_step, into.row_step
    last_row_step, full_panels, last_vector = into.last_row_step, into.panels - 1, into.last_vectors - 1
    real = k.lane_numbers() < into.columns - full_panels * k.target.panel - last_vector * lanes
    faults = Variable(k.constant(0, "real_bits", lanes))

    def source(place: Value) -> Variable:
        row = Variable(place)
        with k.when(order != 0):
            row.value = k.read(order + 8 * place, "int64")
        return Variable(X + row.value * X_step)

    def put(address: Value, x: Value) -> None:
        k.store(address, x)
        faults.value |= (x - x).reinterpreted()

    for row in k.range(first, stop):
        here = source(position + row)
        ahead = source(np.minimum(position + row + ROWS_AHEAD, last_position)).value - here.value
        for panel in k.range(0, full_panels):
            for offset in range(0, PANEL_VECTORS * vector, vector):
                if offset % 64 == 0:
                    k.prefetch(here.value + ahead + offset)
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


def transpose(
    k: Tracer, into: Value, into_step: Value, source: Value, step: Value, rows: Value, vectors: Value
) -> None:
    """Write the transpose of `rows` x `vectors`, in square tiles. Both matrices are padded to whole tiles.

    Each round swaps the off-diagonal quarters of squares twice the size of the round before.
    """
    lanes, item = k.target.lanes, k.target.item
    for row in k.range(0, rows, lanes):
        for column in k.range(0, vectors * lanes, lanes):
            tile = [k.load(source + (row + r) * step + column * item) for r in range(lanes)]
            for size in (1 << shift for shift in range(lanes.bit_length() - 1)):
                upper = [lanes + c - size if c & size else c for c in range(lanes)]
                lower = [lanes + c if c & size else c + size for c in range(lanes)]
                tile = [
                    tile[r & ~size].shuffled(lower if r & size else upper, tile[r | size])
                    for r in range(lanes)
                ]
            for r, vector in enumerate(tile):
                k.store(into + (column + r) * into_step + row * item, vector)
