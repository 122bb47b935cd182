"""Matrix products, a block at a time. The same kernels serve Z = A W, dA = dZ W^T and dW = A^T dZ.

Every route adds a sum's terms in the same order with the same multiply-add, and a term that is skipped is an
exact zero. So the route taken, which depends on density and on how rows are split, never changes a result.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from backpass.engine.records import Product
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.ufuncs import multiply_add
from backpass.engine.simd.values import Value
from backpass.engine.target import PANEL_VECTORS

STRIP_ROWS = 24  # every tile's height divides it, and a strip of left and of out fits in L1 beside right
CACHE_LINE = 64
# Costs in half cycles, beside 1 for a multiply-add in a tile, that decide whether to skip zeros.
TERM_COST = 9  # a term of one row waits for the one before it, however narrow the panel
ROW_COST = 50  # loading and storing a row, and mispredicting the end of its loop

Terms = Callable[[], Iterator[tuple[list[Any], Any]]]


def _prefetch(k: Tracer, p: Product, row: Any, vector: Any, height: int, width: int) -> None:
    """Each tile fetches the like part of the blocks that come next, which spreads the waiting evenly."""
    coming, corner, left_bytes = p.coming, vector * k.target.vector, k.target.depth * k.target.item
    rows = [(row + r) * (PANEL_VECTORS * k.target.vector) for r in range(height)]

    def fetch(starts: list[Any], most: int = width * k.target.vector, to_write: bool = False) -> None:
        for start in starts:
            for offset in range(0, min(most, width * k.target.vector), CACHE_LINE):
                k.prefetch(start + corner + offset, to_write)

    with k.when((coming.left != 0) & (corner < left_bytes)):
        fetch([coming.left + offset for offset in rows], left_bytes)
    with k.when((coming.right != 0) & (row < k.target.depth)):
        fetch([coming.right + offset for offset in rows])
    with k.when(coming.written != 0):
        fetch([coming.written + (row + r) * p.out_step for r in range(height)], to_write=True)


def _tile(
    k: Tracer, p: Product, row: Any, vector: Any, height: int, width: int, terms: Terms, fetching: bool = True
) -> None:
    """`height` rows x `width` vectors of out, summed in registers.

    `terms` loops over the sum, giving the address of each row's factor in left, and the row of right.
    """
    columns = [(vector + v) * k.target.vector for v in range(width)]
    start, start_step, out, out_step = p.start, p.start_step, p.out, p.out_step
    sums = [[Variable(k.load(start + (row + r) * start_step + c)) for c in columns] for r in range(height)]
    if fetching:
        _prefetch(k, p, row, vector, height, width)
    for factors, right in terms():
        others = [k.load(right + column) for column in columns]
        for address, row_sums in zip(factors, sums, strict=True):
            factor = k.read(address, "real")
            for other, total in zip(others, row_sums, strict=True):
                total.value = multiply_add(factor, other, total.value)
    for r, row_sums in enumerate(sums):
        for column, total in zip(columns, row_sums, strict=True):
            k.store(out + (row + r) * out_step + column, total.value)


def _dense_tiles(k: Tracer, p: Product, first: Any, stop: Any, vector: Any, height: int, width: int) -> None:
    for row in k.range(first, stop, height):

        def every_term(row: Any = row) -> Iterator[tuple[list[Any], Any]]:
            rows = [p.left + (row + r) * p.left_row_step for r in range(height)]
            left_step = p.left_step
            right_step = p.right_step
            right = Variable(p.right)
            offset = Variable(row * 0)
            for _ in k.range(0, p.depth):
                yield [address + offset.value for address in rows], right.value
                offset.value += left_step
                right.value += right_step

        _tile(k, p, row, vector, height, width, every_term)


def _dense_strip(k: Tracer, p: Product, first: Any, stop: Any) -> None:
    """A multiple of four rows. A tile's sums take up to three quarters of the registers."""

    def tiles(vector: Any, width: int) -> None:
        height = 8 if width == 1 else min(6, 3 * k.target.processor.registers // 4 // width)
        after_tall = first + (stop - first) // math.lcm(height, 4) * math.lcm(height, 4)
        _dense_tiles(k, p, first, after_tall, vector, height, width)
        if height > 4:
            _dense_tiles(k, p, after_tall, stop, vector, 4, width)

    usual, done = k.target.processor.registers // 8, Variable(k.constant(0))
    for _ in k.repeat(lambda: done.value < p.vectors):
        rest = p.vectors - done.value
        # A lone vector uses each factor only once, so five are cut as three and two.
        chosen = np.where(rest == usual + 1, 3, np.minimum(rest, usual))
        for width in range(1, max(usual, 3) + 1):
            with k.when(chosen == width):
                tiles(done.value, width)
        done.value += chosen


def _widths(k: Tracer, p: Product) -> Iterator[int]:
    """Emits the caller's loop body once for each width of panel, and runs the one that applies."""
    vectors = p.vectors
    for width in range(PANEL_VECTORS, 0, -1):
        with k.when(vectors == width):
            yield width


def _low_bits(k: Tracer, count: Any) -> Any:
    return k.constant(-1) >> (64 - count)


def multiply(k: Tracer, p: Product) -> None:
    """out = start + left right: by register tiles, or over each row's non-zeros if that is cheaper."""
    rows, masks = p.rows, p.masks
    skipping = Variable(rows < 0)
    with k.when(masks != 0):
        skipping.value = k.read(masks, "int64") * TERM_COST + rows * ROW_COST < rows * p.depth * p.vectors
    tiled_rows = np.where(skipping.value, 0, rows & ~3)
    for first in k.range(0, tiled_rows, STRIP_ROWS):
        _dense_strip(k, p, first, np.minimum(first + STRIP_ROWS, tiled_rows))

    for width in _widths(k, p):
        for row in k.range(tiled_rows, rows):
            mask = Variable(_low_bits(k, p.depth))
            with k.when(skipping.value):
                mask.value = k.read(masks + 8 * (row + 1), "int64")

            def marked_terms(row: Any = row, mask: Variable = mask) -> Iterator[tuple[list[Any], Any]]:
                left, left_step = p.left + row * p.left_row_step, p.left_step
                right, right_step = p.right, p.right_step
                for _ in k.repeat(lambda: mask.value != 0):
                    term = k.lowest_bit(mask.value)
                    mask.value &= mask.value - 1
                    yield [left + term * left_step], right + term * right_step

            _tile(k, p, row, 0, 1, width, marked_terms)


def multiply_list(k: Tracer, p: Product, indices: Value, first: Value, stop: Value) -> None:
    """One row of out, where left is sparse: the numbers `first` to `stop` at p.left, and their indices."""

    def listed_terms() -> Iterator[tuple[list[Any], Any]]:
        left, right, right_step = p.left, p.right, p.right_step
        for entry in k.range(first, stop):
            term = k.convert(k.read(indices + 4 * entry, "int32"), "int64")
            yield [left + entry * k.target.item], right + term * right_step

    for width in _widths(k, p):
        _tile(k, p, 0, 0, 1, width, listed_terms, fetching=False)


def mask_rows(k: Tracer, p: Product) -> None:
    """Fill p.masks for a left whose terms are adjacent. It reads a full `depth` of each row."""
    left, step, masks, real = p.left, p.left_row_step, p.masks, _low_bits(k, p.depth)
    count = Variable(k.constant(0))
    for row in k.range(0, p.rows):
        mask = (k.read(left + row * step, "real", k.target.depth) != 0).as_mask() & real
        k.store(masks + 8 * (row + 1), mask)
        count.value += k.count_bits(mask)
    k.store(masks, count.value)


def mask_columns(k: Tracer, p: Product) -> None:
    """Fill p.masks for a transposed left of at most `depth` rows, which are adjacent.

    Each lane gathers the bits of one row, as many at a time as a number has.
    """
    left, step, masks = p.left, p.left_step, p.masks
    lanes, bits = k.target.depth, 8 * k.target.item
    whole = k.constant(0, "int64", lanes)
    for first in range(0, k.target.depth, bits):
        part, last = Variable(k.constant(0, "real_bits", lanes)), np.minimum(p.depth, first + bits) - 1
        for back in k.range(0, last + 1 - first):
            present = k.read(left + (last - back) * step, "real", lanes) != 0
            part.value = part.value + part.value - np.where(present, part.value.like(-1), 0)
        whole |= k.convert(part.value, "int64") << first
    k.store(masks + 8, whole)
    count = Variable(k.constant(0))
    for row in k.range(0, p.rows):
        count.value += k.count_bits(k.read(masks + 8 * (row + 1), "int64"))
    k.store(masks, count.value)
