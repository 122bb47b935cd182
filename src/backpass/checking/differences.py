"""Backpropagation beside finite differences of the cost: (J(w + h) - J(w - h)) / 2h."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backpass.checking.diagnosis import described
from backpass.checking.report import Mark, Report
from backpass.explain.descent import Round
from backpass.explain.spec import Spec
from backpass.maths.propagation import Trace

STEPS = (1e-5, 1e-7, 1e-9)  # the later ones serve beside a kink, and for large inputs
TOLERANCE = 1e-6  # a share of the matrix's largest gradient
ROUNDING = 16 * np.finfo(float).eps  # a share of the cost
WORK = 3e8  # multiplications to spend, which limits the entries tried on a large network
LEAST_WORK = 1e5  # what the smallest pass costs, in the same units
MIN_ENTRIES = 3


class _Entry(NamedTuple):
    estimate: float
    agrees: bool
    at_kink: bool


def check_differences(spec: Spec, seed: int = 0) -> Report:
    """Compare each dW and db with finite differences. `seed` picks the entries where there are too many.

    >>> from backpass.explain.spec import spec_of
    >>> check_differences(spec_of({"W": [[[0.5]]], "b": [[0.1]], "X": [2], "Y": [1]})).ok
    True
    """
    t, rng = Round.of(replace(spec, learning_rate=None)).trace, np.random.default_rng(seed)
    work = LEAST_WORK + spec.architecture.parameters * (spec.X.shape[1] + 10)
    most = max(MIN_ENTRIES, int(WORK / work / (2 * t.L)))
    marks, tried, kinks = [], 0, 0
    for l in range(t.L, 0, -1):
        for kind in "Wb":
            gradient = getattr(t, f"d{kind}")[l]
            chosen = np.sort(rng.permutation(gradient.size)[:most])
            entries = {int(i): _entry(spec, t, kind, l, int(i)) for i in chosen}
            marks.append(_mark(f"d{kind}{l}", gradient, entries))
            tried, kinks = tried + len(entries), kinks + sum(entry.at_kink for entry in entries.values())
    checked = f"{tried:,} of {spec.architecture.parameters:,} parameters of {described(spec.architecture)}"
    notes = [f"The cost has a kink in {kinks} of them, where it has no derivative to compare."] * (kinks > 0)
    first = next((mark.name for mark in marks if mark.verdict == "wrong"), None)
    if first:
        summary = f"Wrong, first in {first}: backpropagation differs from finite differences of the cost."
        return Report("unknown", checked, summary, first, marks=marks, notes=notes)
    summary = "Right: backpropagation agrees with finite differences of the cost."
    return Report("right", checked, summary, marks=marks, notes=notes)


def _entry(spec: Spec, t: Trace, kind: str, l: int, index: int) -> _Entry:
    def cost(step: float) -> float:
        moved = getattr(t, kind)[l].copy()
        moved.flat[index] += step
        nearby = replace(t, Z={}, A={0: spec.X}, **{kind: getattr(t, kind) | {l: moved}})
        with np.errstate(all="ignore"):
            spec.propagation.forward(nearby)
        return nearby.J

    gradients, size = getattr(t, f"d{kind}")[l], max(1.0, abs(getattr(t, kind)[l].flat[index]))
    for h in size * np.array(STEPS):
        up, down = (cost(h) - t.J) / h, (t.J - cost(-h)) / h
        error = abs((up + down) / 2 - gradients.flat[index])
        if error <= TOLERANCE * np.abs(gradients).max() + ROUNDING * max(abs(t.J), 1) / h:
            return _Entry((up + down) / 2, agrees=True, at_kink=False)
    # At a kink the slopes on the two sides differ however small the step is.
    return _Entry((up + down) / 2, agrees=False, at_kink=bool(abs(up - down) > error / 10))


def _mark(name: str, gradient: np.ndarray, entries: dict[int, _Entry]) -> Mark:
    for index, entry in entries.items():
        if not (entry.agrees or entry.at_kink):
            row, column = divmod(index, gradient.shape[1])
            ours = f"[{row + 1},{column + 1}] is {gradient.flat[index]:.6g}"
            return Mark(name, "wrong", f"{ours}, but the cost gives {entry.estimate:.6g}")
    errors = [abs(entry.estimate - gradient.flat[i]) for i, entry in entries.items() if entry.agrees]
    return Mark(
        name, "right", f"differs by {max(errors):.0e} at most" if errors else "every entry is at a kink"
    )
