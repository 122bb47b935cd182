"""Blocks of memory for compiled code, and the check that a job fits in the machine."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from backpass.engine.records import LINE_PAIR, Matrix
from backpass.engine.target import PANEL_VECTORS, Target
from backpass.errors import TooLargeError

SLACK = 1024  # bytes after every block: kernels may read a whole panel's row where only part of one is wanted
ALWAYS_FITS = 1 << 26
DATA_POINTER = object.__basicsize__  # NumPy's ABI puts it straight after the object's header


def address(array: np.ndarray) -> int:
    """As `array.ctypes.data`, which alone would take a third of the time of a one-row prediction."""
    return ctypes.c_size_t.from_address(id(array) + DATA_POINTER).value


@cache
def _capacity() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_room(size: int, purpose: str) -> None:
    """Refuse early, as an overcommitting system would grant the memory and kill the process on its use."""
    if size > ALWAYS_FITS and size > _capacity():
        raise TooLargeError(
            f"{purpose} needs {size / 2**30:,.1f} GiB of memory, and this machine has "
            f"{_capacity() / 2**30:,.1f}: use fewer or narrower layers"
        )


def allocate(size: int) -> np.ndarray:
    """`size` zero bytes that start on a cache line, and `SLACK` more."""
    block = np.zeros(size + SLACK + LINE_PAIR, np.uint8)
    start = -address(block) % LINE_PAIR
    return block[start : start + size + SLACK]


class Layout:
    """Hands out the offsets of a block that is yet to be allocated."""

    def __init__(self, target: Target) -> None:
        self.target, self.size = target, 0

    def take(self, size: int) -> int:
        start = self.size
        self.size += -(-size // 64) * 64
        return start

    def panels(self, rows: int, columns: int) -> Matrix:
        """Room for a matrix whose panels follow one another, so that a panel's rows are adjacent."""
        matrix = plain(self.target, 0, columns, 0)
        matrix.row_step = PANEL_VECTORS * self.target.vector
        matrix.last_row_step = matrix.last_vectors * self.target.vector
        matrix.panel_step = rows * matrix.row_step
        matrix.address = self.take((matrix.panels - 1) * matrix.panel_step + rows * matrix.last_row_step)
        return matrix

    def whole_rows(self, rows: int, columns: int) -> Matrix:
        """Room for a plain matrix. Long rows take an odd number of lines, to spread over the cache's sets."""
        step = self.target.padded(columns) * self.target.item
        if columns > self.target.panel:
            step = (-(-step // 64) | 1) * 64
        return plain(self.target, self.take(rows * step), columns, step)

    @property
    def stride(self) -> int:
        """The distance between copies of the block. It keeps like places off each other's cache sets."""
        return (-(-self.size // LINE_PAIR) | 1) * LINE_PAIR + SLACK


def plain(target: Target, start: int, columns: int, row_step: int) -> Matrix:
    """A row-major matrix, seen as panels."""
    full, rest = divmod(columns - 1, target.panel)
    return Matrix(
        start, columns, full + 1, PANEL_VECTORS * target.vector, row_step, row_step, rest // target.lanes + 1
    )
