"""A network's weights as the products want them, with the optimizer's state."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backpass.engine import memory
from backpass.engine.examples import all_finite
from backpass.engine.records import Layer, Matrix
from backpass.engine.target import Target, host_target
from backpass.engine.weights import Weights
from backpass.maths.architecture import Architecture


class Parameters:
    """Copies of one layout, `stride` bytes apart: slot 0 holds W in panels and b, and the others their state.

    Padding is zero and stays zero. For training, each W after the first is also kept transposed.
    """

    def __init__(self, architecture: Architecture, dtype: np.dtype, slots: int | None) -> None:
        """`slots` is the optimizer's, or None for weights that only predict."""
        self.architecture, self.dtype, self.slots, self.steps = architecture, dtype, slots, 0
        self.target = target = host_target(dtype)
        self.idle: dict[Any, list[Any]] = {}  # what `predictor` keeps between calls
        layout, shapes = memory.Layout(target), architecture.shapes
        self._W = [layout.panels(target.padded(fan_in), fan_out) for fan_in, fan_out in shapes]
        self._b = [layout.take(target.padded(fan_out) * target.item) for _, fan_out in shapes]
        self.stride = layout.stride
        layout.size = self.stride * (1 + (slots or 0))
        backward = shapes[1:] if slots is not None else []
        self._transposed = [layout.panels(target.padded(fan_out), fan_in) for fan_in, fan_out in backward]
        memory.require_room(layout.size + self.stride, f"training {architecture.parameters:,} parameters")
        self._block = memory.allocate(layout.size)
        self.address = memory.address(self._block)
        self._views: dict[int, list[tuple[np.ndarray, int, Any]]] = {}
        self._transposed_views = [
            (panel, l, rows)
            for l, matrix in enumerate(self._transposed, 1)
            for panel, rows in self._panels(matrix, shapes[l][1])
        ]

    def _panels(self, matrix: Matrix, rows: int, offset: int = 0) -> Iterator[tuple[np.ndarray, slice]]:
        """Each panel without its padding, and the columns that it holds."""
        width, item = self.target.panel, self.target.item
        for panel, column in enumerate(range(0, matrix.columns, width)):
            step = matrix.last_row_step if panel == matrix.panels - 1 else matrix.row_step
            shape = rows, min(width, matrix.columns - column)
            start = offset + matrix.address + panel * matrix.panel_step
            yield (
                np.ndarray(shape, self.dtype, self._block, start, (step, item)),
                slice(column, column + width),
            )

    def _parts(self, slot: int) -> list[tuple[np.ndarray, int, Any]]:
        """Views of a slot, each with the place in (*W, *b) and the index of what it holds."""
        if slot not in self._views:
            shapes, offset = self.architecture.shapes, slot * self.stride
            parts: list[tuple[np.ndarray, int, Any]] = []
            for l, (matrix, bias, (fan_in, fan_out)) in enumerate(zip(self._W, self._b, shapes, strict=True)):
                parts += [
                    (panel, l, (..., columns)) for panel, columns in self._panels(matrix, fan_in, offset)
                ]
                parts.append(
                    (np.ndarray(fan_out, self.dtype, self._block, offset + bias), len(shapes) + l, ...)
                )
            self._views[slot] = parts
        return self._views[slot]

    def load(self, weights: Weights, slot: int = 0) -> Parameters:
        arrays = weights.W + weights.b
        for ours, place, index in self._parts(slot):
            ours[...] = arrays[place][index]
        for ours, place, rows in self._transposed_views if slot == 0 else ():
            ours[...] = arrays[place][rows].T
        return self

    def store(self, weights: Weights | None = None, slot: int = 0) -> Weights:
        """Copy a slot into `weights`, or into new ones."""
        weights = weights or Weights(self.architecture, self.dtype)
        arrays = weights.W + weights.b
        for ours, place, index in self._parts(slot):
            arrays[place][index] = ours
        return weights

    @property
    def numbers(self) -> np.ndarray:
        """Slot 0 as it lies, with its padding."""
        return self._block[: self.stride].view(self.dtype)

    def is_finite(self) -> bool:
        return all_finite(self.numbers)

    def describe(self, target: Target, layers: Sequence[Layer]) -> None:
        """Tell compiled code where each layer's numbers lie."""
        for layer, matrix, bias in zip(layers, self._W, self._b, strict=True):
            layer.weights, layer.bias = matrix, self.address + bias
            layer.weights.address += self.address
        for layer, matrix in zip(layers[1:], self._transposed, strict=False):
            layer.transposed = matrix
            layer.transposed.address += self.address

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as plain arrays, since the layout depends on the processor."""
        plain = [self.store(slot=slot) for slot in range(1 + (self.slots or 0))]
        return Parameters, (self.architecture, self.dtype, self.slots), (self.steps, plain)

    def __setstate__(self, state: tuple[int, list[Weights]]) -> None:
        self.steps, plain = state
        for slot, weights in enumerate(plain):
            self.load(weights, slot)
