"""How far honest rounding can carry a calculation by hand from the truth."""

from decimal import Decimal
from statistics import median_high
from typing import NamedTuple

import numpy as np

from backpass.checking.quantities import Quantity, Values
from backpass.checking.replay import Edit, replay
from backpass.explain.spec import Spec

PASS_LINES = "Z", "A", "slope", "dA", "dZ"
PARAMETER_LINES = "total_dW", "total_db", "penalty_dW", "dW", "db", "W_new", "b_new"
ROUNDED_LINES = PASS_LINES + PARAMETER_LINES
DRAWS = 24
MARGIN = 2.0  # on the worst draw: people also round each product, and some cut digits off
MIN_DECIMALS = 2  # 0.3 among longer answers is 0.30 with its zero dropped
MIN_FIGURES, MAX_FIGURES = 3, 6  # a program in float32 prints more figures than it has
MAX_READ = 200  # entries of a matrix that are read for its precision


class Precision(NamedTuple):
    """The most decimals and the most significant figures in some numbers. Either may be the limit."""

    decimals: int
    figures: int

    @classmethod
    def of(cls, matrix: np.ndarray) -> Precision:
        written = [
            Decimal(repr(x)).normalize().as_tuple() for x in matrix[abs(matrix) > 0][:MAX_READ].tolist()
        ]
        figures = max((len(number.digits) for number in written), default=0)
        decimals = max((-int(number.exponent) for number in written), default=0)
        return cls(max(decimals, 0), min(max(figures, MIN_FIGURES), MAX_FIGURES))

    def unit(self, x: np.ndarray) -> np.ndarray:
        """One in the last place of each x."""
        with np.errstate(divide="ignore"):
            leading = np.floor(np.log10(np.abs(np.nan_to_num(x))))
        return np.maximum(10.0**-self.decimals, 10.0 ** (leading + 1 - self.figures))


def tolerances(spec: Spec, given: Values) -> Values:
    """For each answer, entry by entry, how far it may be from the truth.

    The pass is replayed with every line jolted by the rounding that the answers show, and the answers that
    were not written down are taken to have been rounded like the rest.
    """
    truth, own = replay(spec, given), {quantity: Precision.of(value) for quantity, value in given.items()}
    worked = [own[q] for q in given if q.turn > Quantity("A", 0).turn and given[q].any()] or list(
        own.values()
    )
    finest = max(precision.decimals for precision in worked) or MIN_DECIMALS
    usual = Precision(
        max(median_high(precision.decimals for precision in worked), min(finest, MIN_DECIMALS)),
        max(precision.figures for precision in worked),
    )
    units = {}
    for quantity, (decimals, figures) in own.items():
        decimals = max(decimals, min(finest, MIN_DECIMALS)) if given[quantity].any() else usual.decimals
        units[quantity] = Precision(decimals, figures).unit(truth[quantity])
    rng = np.random.default_rng(0)

    def jolt(quantity: Quantity) -> Edit:
        known = None
        if quantity in given and given[quantity].shape == truth[quantity].shape:
            # A short answer that is exact, as a first Z often is, passes no error on.
            error = np.fmax(np.abs(given[quantity] - truth[quantity]), usual.unit(truth[quantity]) / 2)
            known = np.minimum(units[quantity] / 2, error)
        return lambda s: (
            s.right
            + (usual.unit(s.right) / 2 if known is None else known) * rng.choice([-1, 1], np.shape(s.right))
        )

    lines = [(line, l) for line in ROUNDED_LINES for l in range(1, len(spec.W) + 1)] + [
        ("J", 0),
        ("J_new", 0),
    ]
    edits = {line: [jolt(Quantity(*line))] for line in lines}
    wanted = [*given, cost := Quantity("J")]
    exact, worst = replay(spec, wanted), dict.fromkeys(wanted, np.zeros(()))
    for _ in range(DRAWS):
        for quantity, value in replay(spec, wanted, edits).items():
            worst[quantity] = np.fmax(worst[quantity], np.abs(value - exact[quantity]))
    if (new_cost := Quantity("J_new")) in given:  # its own forward pass is rounded as the first one is
        worst[new_cost] = worst[new_cost] + worst[cost]
    return {q: np.maximum(units[q], units[q] / 2 + MARGIN * worst[q]) for q in given}
