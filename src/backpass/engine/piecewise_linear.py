"""`maths.piecewise_linear`, checked and laid out for the kernel that applies them."""

from typing import Any

import numpy as np

from backpass.engine.memory import address
from backpass.engine.target import host_target
from backpass.errors import require
from backpass.maths.piecewise_linear import FIELDS


class PiecewiseLinear:
    """`array` is fields x segments, and each segment reads one of `sources` columns."""

    def __init__(self, array: np.ndarray, sources: int) -> None:
        require(
            array.ndim == 2 and len(array) == len(FIELDS) and array.size, "the segments have the wrong shape"
        )
        self.sources, self.dtype, self.count = sources, array.dtype, array.shape[1]
        target = host_target(array.dtype)
        self._packed = np.zeros(
            (target.padded(self.count) // target.lanes, len(FIELDS), target.lanes), array.dtype
        )
        self.address = address(self._packed)
        self.set(array)

    def set(self, array: np.ndarray) -> None:
        """Change the segments, but not their count, for every job that uses them."""
        require(array.shape == (len(FIELDS), self.count), "the segments have the wrong shape")
        require(
            0 <= array[0].min() <= array[0].max() < self.sources, "a segment reads a column that is not there"
        )
        self.array, (vectors, fields, lanes) = array, self._packed.shape
        padded = np.zeros((fields, vectors * lanes), self.dtype)
        padded[:, : self.count] = array
        self._packed[:] = padded.reshape(fields, vectors, lanes).swapaxes(0, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return PiecewiseLinear, (self.array, self.sources)
