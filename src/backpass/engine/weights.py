"""A network's weights as users see them: plain row-major arrays that they may read and edit in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from backpass.engine import memory
from backpass.engine.examples import all_finite
from backpass.engine.records import Layer
from backpass.engine.target import Target
from backpass.errors import InputError, require
from backpass.maths.architecture import Architecture

PRECISIONS = np.dtype(np.float32), np.dtype(np.float64)


class Weights:
    """`W[l]` (fan_in x fan_out) and `b[l]` are views of `flat`, which holds all the W and then all the b."""

    def __init__(self, architecture: Architecture, dtype: Any) -> None:
        self.architecture, self.dtype = architecture, np.dtype(dtype)
        if self.dtype not in PRECISIONS:
            raise InputError(f"dtype must be float32 or float64, not {self.dtype}")
        size = architecture.parameters * self.dtype.itemsize
        memory.require_room(size, f"a network of {architecture.parameters:,} parameters")
        self.flat = memory.allocate(size)[:size].view(self.dtype)
        views, start = [], 0
        for fan_in, fan_out in architecture.shapes:
            views.append(self.flat[start : (start := start + fan_in * fan_out)].reshape(fan_in, fan_out))
        self.W = tuple(views)
        self.b = tuple(self.flat[start : (start := start + units)] for units in architecture.sizes[1:])
        self.idle: dict[Any, list[Any]] = {}  # what `predictor` keeps between calls

    @classmethod
    def of(cls, architecture: Architecture, dtype: Any, W: Sequence[Any], b: Sequence[Any]) -> Weights:
        return cls(architecture, dtype).fill(W, b)

    def fill(self, W: Sequence[Any], b: Sequence[Any]) -> Weights:
        for ours, theirs in zip((*self.W, *self.b), (*W, *b), strict=True):
            if np.shape(theirs) != ours.shape:
                raise InputError(f"expected weights of shape {ours.shape}, not {np.shape(theirs)}")
            ours[...] = theirs
        return self

    def is_finite(self) -> bool:
        return all_finite(self.flat)

    def require_finite(self) -> None:
        if not self.is_finite():
            for symbol, arrays in ("W", self.W), ("b", self.b):
                for l, array in enumerate(arrays, 1):
                    require(
                        np.isfinite(array).all(), f"the weights hold a NaN or an infinity, in {symbol}{l}"
                    )

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights.of, (self.architecture, self.dtype, self.W, self.b)

    def describe(self, target: Target, layers: Sequence[Layer]) -> None:
        """Tell compiled code where the numbers lie. Reads past a row's end stay inside `flat`'s slack."""
        for layer, W, b in zip(layers, self.W, self.b, strict=True):
            layer.weights = memory.plain(target, memory.address(W), len(b), len(b) * target.item)
            layer.bias = memory.address(b)
