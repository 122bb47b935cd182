"""What a network is, apart from its numbers."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from backpass.errors import InputError, require
from backpass.maths import losses
from backpass.maths.activations import ACTIVATIONS, Activation, activation
from backpass.maths.losses import Loss

Activations = str | Activation | Sequence[str | Activation]
MAX_LAYERS = 1000


@dataclass(frozen=True)
class Architecture:
    """`sizes` counts the inputs and then each layer's units; `activations` has one entry a layer."""

    sizes: tuple[int, ...]
    activations: tuple[Activation, ...]
    loss: Loss

    @classmethod
    def of(
        cls,
        sizes: Iterable[int],
        activations: Activations,
        loss: str | Loss,
    ) -> Architecture:
        """From names or formulas, checked. A single activation serves every layer."""
        try:
            counts = tuple(map(operator.index, sizes))
        except TypeError:
            raise InputError(f"layer sizes must be a list of whole numbers, not {sizes!r}") from None
        if isinstance(activations, str | Activation):
            activations = [activations] * (len(counts) - 1)
        return cls(counts, tuple(map(activation, activations)), losses.loss(loss))

    def __post_init__(self) -> None:
        sizes = list(self.sizes)
        require(len(sizes) >= 2, f"a network needs at least two sizes, its inputs and outputs, not {sizes}")
        require(len(sizes) <= 1 + MAX_LAYERS, f"a network has at most {MAX_LAYERS:,} layers")
        require(min(sizes) >= 1, f"every layer needs at least one unit, but the sizes are {sizes}")
        require(
            len(self.activations) == len(sizes) - 1,
            f"the sizes {sizes} need {len(sizes) - 1} activations, one for each layer after the inputs, "
            f"not {len(self.activations)}",
        )
        for g in self.activations[:-1]:
            require(not g.output_only, f"{g.name} can only be the last layer's activation")
        if not self.loss.suits(self.output):
            suitable = ", ".join(name for name, kind in ACTIVATIONS.items() if self.loss.suits(kind()))
            raise InputError(
                f"the {self.loss.name} loss does not go with {self.output.name} outputs: "
                f"use one of {suitable}"
            )
        require(
            self.output.name != "softmax" or sizes[-1] > 1,
            "softmax over one unit is always 1: use sigmoid, or a unit for each class",
        )

    @property
    def output(self) -> Activation:
        return self.activations[-1]

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """(fan_in, fan_out) of each layer."""
        return list(pairwise(self.sizes))

    @property
    def parameters(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in self.shapes)
