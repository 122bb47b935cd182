"""What a known mistake is, and two ways to build its edits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from backpass.checking.replay import Edit, Step
from backpass.maths.activations import Activation

type Where = Literal["any", "hidden", "output", "later", "cost"]  # "later": all layers but the first


@dataclass(frozen=True, eq=False)
class Mistake:
    """A wrong way to write some lines of the pass."""

    name: str
    what: str  # a sentence for the learner
    formula: str  # the key of the corrected formula in `formulas.py`
    edits: Mapping[str, Edit] = field(default_factory=dict)
    where: Where = "any"
    everywhere: bool = False  # it is made in all of its layers or in none
    activation: Activation | None = None  # used in its layers in place of the declared one
    mixes: bool = False  # through it, another mistake in a layer's dW can show in that layer's db
    needs_rate: bool = False  # its size depends on a learning rate


def times(factor: Callable[[Step], float], *lines: str) -> dict[str, Edit]:
    """Edits that multiply each of the lines by the factor."""
    return dict.fromkeys(lines, lambda s: s.right * factor(s))


def on_theta(change: Callable[[np.ndarray], np.ndarray], W: str, b: str) -> dict[str, Edit]:
    """Edits for a change to the joined matrix [b | W]: the parameters, or with "out_d" their gradient."""

    def changed(s: Step) -> np.ndarray:
        return change(np.hstack([getattr(s.t, line.removeprefix("out_"))[s.l] for line in (b, W)]))

    return {W: lambda s: changed(s)[:, 1:], b: lambda s: changed(s)[:, :1]}
