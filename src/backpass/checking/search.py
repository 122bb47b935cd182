"""Finding the one or two known mistakes whose replay gives a learner's numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from backpass.checking.mistakes import Mistake, known_mistakes
from backpass.checking.quantities import Quantity, Values
from backpass.checking.replay import Edit, replay
from backpass.explain.spec import Spec

PAIR_WORK = 8_000  # layers replayed in the search for a pair: about a second's worth
PRODUCTS_PER_LAYER = 20_000  # a layer with this many multiplications takes twice as long as a tiny one
SCREENS = 2  # pieces of evidence that pairs are screened on: one without a penalty and one with
RATES = (1e-7, 100.0)  # the learning rates that a learner might have used


@dataclass(frozen=True, eq=False)
class Evidence:
    """A learner's numbers for one spec, and how far each may lie from the values that it is compared with."""

    spec: Spec
    given: Values  # a NaN is an entry that was left blank only if `blanks`
    allowance: Callable[[Quantity, Values], np.ndarray | float]
    blanks: bool = False

    @cached_property
    def truth(self) -> Values:
        return replay(self.spec, self.given)

    def misses(self, quantity: Quantity, values: Values) -> np.ndarray:
        """Which entries of the learner's matrix are not those in `values`."""
        theirs, ours = self.given[quantity], values[quantity]
        if theirs.shape != ours.shape:
            return np.ones(theirs.shape, bool)
        with np.errstate(invalid="ignore"):
            close = (np.abs(theirs - ours) <= self.allowance(quantity, values)) & np.isfinite(ours)
        return ~(close | np.isnan(theirs)) if self.blanks else ~close

    def wrong(self, values: Values) -> Iterator[Quantity]:
        """The learner's quantities that differ from `values`."""
        return (quantity for quantity in self.given if self.misses(quantity, values).any())


class Slip(NamedTuple):
    """A mistake, made in these layers."""

    mistake: Mistake
    layers: tuple[int, ...]


class Explanation(NamedTuple):
    """Slips that together give the learner's numbers, with the learning rate if they depend on it."""

    slips: tuple[Slip, ...]
    rate: float | None


type Cells = frozenset[tuple[int, Quantity]]  # quantities, each with the index of its evidence


class _Suspect(NamedTuple):
    slip: Slip
    footprint: Cells  # what the slip changes
    unexplained: Cells  # what another slip would have to change


def explanations(evidence: Sequence[Evidence], pairs: bool = True) -> list[Explanation]:
    """The single slips that reproduce all the evidence or, if there are none, the pairs that do."""
    slips = list(_slips(evidence[0].spec))
    found = _confirmed(((slip,) for slip in slips), evidence)
    if found or not pairs:
        return found
    suspects = [s for slip in slips if (s := _suspect(slip, evidence[:SCREENS])) and s.footprint]
    # Outside one slip's footprint the other must be right on its own, which rules out most pairs unplayed.
    possible = [
        (a, b)
        for a, b in combinations(suspects, 2)
        if a.unexplained <= b.footprint and b.unexplained <= a.footprint
    ]
    # On a deep or wide network there is no time for all. First come those that leave least unexplained, and
    # then those made in many layers, which are the more common.
    possible.sort(
        key=lambda pair: (sum(len(s.unexplained) for s in pair), -sum(len(s.slip.layers) for s in pair))
    )
    spec = evidence[0].spec
    work = len(spec.W) + spec.architecture.parameters * spec.X.shape[1] / PRODUCTS_PER_LAYER
    return _confirmed(((a.slip, b.slip) for a, b in possible[: int(PAIR_WORK / work)]), evidence)


def _slips(spec: Spec) -> Iterator[Slip]:
    every = tuple(range(1, len(spec.W) + 1))
    places = {"any": every, "hidden": every[:-1], "output": every[-1:], "later": every[1:], "cost": (0,)}
    for mistake in known_mistakes(spec.architecture):
        scopes = [layers := places[mistake.where]]
        if not mistake.everywhere:  # the last layer is often written apart from the loop over the others
            scopes += [tuple(l for l in layers if l != every[-1]), *((l,) for l in layers)]
        yield from (Slip(mistake, scope) for scope in dict.fromkeys(scopes) if scope)


def _play(slips: Iterable[Slip], evidence: Evidence, rate: float) -> Values | None:
    """The replayed numbers, or None where the slips' matrices do not fit together on this network."""
    edits: dict[tuple[str, int], list[Edit]] = {}
    for mistake, layers in slips:
        for line, edit in mistake.edits.items():
            for l in layers:
                edits.setdefault((line, l), []).append(edit)
    swapped = {l: mistake.activation for mistake, layers in slips if mistake.activation for l in layers}
    try:
        return replay(evidence.spec, evidence.given, edits, swapped, rate)
    except ValueError:
        return None


def _suspect(slip: Slip, evidence: Sequence[Evidence]) -> _Suspect | None:
    footprint, unexplained = set(), set()
    for i, case in enumerate(evidence):
        values = _play([slip], case, case.spec.learning_rate or 1.0)
        if values is None:
            return None
        for quantity, true in case.truth.items():
            value = values[quantity]
            rounding = 1e-12 * np.abs(true).max()
            changed = value.shape != true.shape or not np.abs(value - true).max() <= rounding
            cell, layer = (i, quantity), (i, Quantity("layer", quantity.l))
            if changed:
                footprint |= {cell, layer}
            if not (changed and slip.mistake.needs_rate) and case.misses(quantity, values).any():
                unexplained.add(layer if slip.mistake.mixes else cell)
    return _Suspect(slip, frozenset(footprint), frozenset(unexplained))


def _confirmed(candidates: Iterable[tuple[Slip, ...]], evidence: Sequence[Evidence]) -> list[Explanation]:
    found = []
    for slips in candidates:
        rate, needs_rate = evidence[0].spec.learning_rate, any(slip.mistake.needs_rate for slip in slips)
        if needs_rate and not (rate := rate or _fitted_rate(slips, evidence[0])):
            continue
        played = ((case, _play(slips, case, rate or 0.0)) for case in evidence)
        if all(values and not any(case.wrong(values)) for case, values in played):
            found.append(Explanation(slips, rate if needs_rate else None))
    return found


def _fitted_rate(slips: Sequence[Slip], evidence: Evidence) -> float | None:
    """The learning rate, by least squares on the first quantity that it reaches, which is linear in it."""
    without, unit = _play(slips, evidence, 0.0), _play(slips, evidence, 1.0)
    if not without or not unit:
        return None
    for quantity in sorted(evidence.given, key=lambda quantity: quantity.turn):
        given, direction = evidence.given[quantity], unit[quantity] - without[quantity]
        if direction.any() and given.shape == direction.shape:
            with np.errstate(all="ignore"):
                rate = np.sum((given - without[quantity]) * direction) / np.sum(direction**2)
            return float(rate) if RATES[0] < rate < RATES[1] else None
    return None
