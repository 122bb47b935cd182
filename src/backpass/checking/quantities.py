"""The names of a pass's numbers, and the order in which a person works them out."""

from typing import NamedTuple

import numpy as np

# Within a stage and a layer, the kinds come in the order given here.
STAGES = (
    ("W", "b", "Y"),
    ("Z", "A"),
    ("J",),
    ("dA", "dZ", "total_dW", "total_db", "dW", "db"),
    ("W_new", "b_new"),
    ("J_new",),
)
BACKWARD = 3
THETA_NAMES = {
    "Z": "z({next})",
    "A": "a({next})",
    "dZ": "delta({next})",
    "W": "Theta({l}) without its bias column",
    "b": "the bias column of Theta({l})",
    "total_dW": "Delta({l}) without its bias column",
    "total_db": "the bias column of Delta({l})",
    "dW": "D({l}) without its bias column",
    "db": "the bias column of D({l})",
    "W_new": "the new Theta({l}) without its bias column",
    "b_new": "the bias column of the new Theta({l})",
}


class Quantity(NamedTuple):
    """One matrix of a pass: its kind, such as "dW", and its layer, which is 0 for X, Y and the cost.

    >>> Quantity("W_new", 2).name
    'W2_new'
    """

    kind: str
    l: int = 0

    @property
    def name(self) -> str:
        """Its key in `backpass explain --format json`."""
        layer = str(self.l) if self.l or self.kind == "A" else ""
        stem, new, _ = self.kind.partition("_new")
        return stem + layer + new

    def label(self, theta: bool) -> str:
        """Its name, followed for a user of Theta notation by what that calls it."""
        if theta and self.kind in THETA_NAMES:
            return f"{self.name}, which is {THETA_NAMES[self.kind].format(l=self.l, next=self.l + 1)}"
        return self.name

    @property
    def turn(self) -> tuple[int, int, int]:
        """A key that sorts forward up the layers, then backward down them, then the update."""
        stage = next(i for i, kinds in enumerate(STAGES) if self.kind in kinds)
        return stage, -self.l if stage == BACKWARD else self.l, STAGES[stage].index(self.kind)


type Values = dict[Quantity, np.ndarray]


def dimensions(shape: tuple[int, ...]) -> str:
    """A shape as the courses write it.

    >>> dimensions((3, 4)), dimensions((3,)), dimensions(())
    ('3x4', 'a vector of 3', 'a single number')
    """
    if len(shape) < 2:
        return f"a vector of {shape[0]}" if shape else "a single number"
    return "x".join(map(str, shape))
