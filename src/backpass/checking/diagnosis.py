"""From wrong numbers and their explanations to what the learner is told."""

from collections.abc import Sequence

import numpy as np

from backpass.checking.formulas import corrected
from backpass.checking.quantities import Quantity, Values, dimensions
from backpass.checking.report import Finding, Report, listed
from backpass.checking.search import Evidence, Explanation, Slip
from backpass.maths.architecture import Architecture

SAME_RATIO = 0.01  # ratios that differ by less than this share are one factor
TINY = 1e-9  # an entry below this share of the largest is too small to divide by


def described(architecture: Architecture) -> str:
    """The network in a few words, as in "a 3-3-1 network (sigmoid; cross_entropy)"."""
    names = [g.name for g in architecture.activations]
    sizes = "-".join(map(str, architecture.sizes))
    activations = ", ".join(names[:1] if len(set(names)) == 1 else names)
    return f"a {sizes} network ({activations}; {architecture.loss.name})"


def entry(evidence: Evidence, quantity: Quantity, values: Values) -> str:
    """The first entry of the learner's matrix that is not the one in `values`, beside that one."""
    given, true = evidence.given[quantity], values[quantity]
    if given.shape != true.shape:
        return f"it is {dimensions(given.shape)}, not {dimensions(true.shape)}"
    index = tuple(np.argwhere(np.atleast_1d(evidence.misses(quantity, values)))[0])[: given.ndim]
    place = f"[{','.join(str(i + 1) for i in index)}]" if given.size > 1 else "it"
    return f"{place} is {given[index]:.6g}, not {true[index]:.6g}"


def diagnosed(
    evidence: Evidence,
    first: Quantity,
    found: Sequence[Explanation],
    checked: str,
    theta: bool,
    shape: str = "",
) -> Report:
    """The report on evidence whose first wrong quantity is `first`. `shape` says if misshapen."""
    ratio, comparison = _ratio(evidence.given[first], evidence.truth[first])
    summary = f"Wrong, first in {first.label(theta)}: {entry(evidence, first, evidence.truth)}."
    if shape:
        summary, ratio, comparison = f"Wrong shape. {shape}", None, ""
    names = [dict.fromkeys(slip.mistake.name for slip in explanation.slips) for explanation in found]
    # Where different mistakes give the same numbers, only what they all have in common is known.
    slips = [s for e in found[:1] for s in e.slips if all(s.mistake.name in other for other in names)]
    findings = [_finding(slip, found[0], evidence, theta) for slip in slips]
    distinct = list({frozenset(each): list(each) for each in names}.values())
    alternatives = distinct if len(distinct) > 1 else []
    if alternatives:
        choices = (" with ".join(each) for each in alternatives)
        summary += f"\nThese numbers cannot tell some mistakes apart: {listed(choices, 'or')}."
    elif found:
        which = "this mistake" if len(slips) == 1 else "these two mistakes"
        summary += f"\nA pass with {which} gives the same numbers."
    elif not shape:
        summary += (
            f"{comparison}\nThe mistake is unknown: no known one, alone or in a pair, accounts for this."
        )
    return Report(
        "named" if findings else "unknown", checked, summary, first.name, ratio, findings, alternatives
    )


def _finding(slip: Slip, explanation: Explanation, evidence: Evidence, theta: bool) -> Finding:
    mistake, layers, spec = slip.mistake, [l for l in slip.layers if l], evidence.spec
    what = mistake.what
    if mistake.needs_rate:
        what += f" The learning rate was {explanation.rate:.3g}."
    if mistake.activation:
        swapped = {
            l: s.mistake.activation for s in explanation.slips for l in s.layers if s.mistake.activation
        }
        names = [swapped.get(l, g).name for l, g in enumerate(spec.architecture.activations, 1)]
        what += f" If that is what you meant, check it with the activations {','.join(names)}."
    return Finding(mistake.name, layers, what, corrected(mistake.formula, spec, layers, theta))


def _ratio(given: np.ndarray, true: np.ndarray) -> tuple[float | None, str]:
    """The median ratio of the learner's entries to the true ones, and a sentence about it."""
    if given.shape != true.shape:
        return None, ""
    usable = np.isfinite(given) & (np.abs(true) > TINY * np.abs(true).max())
    if not usable.any():
        return None, ""
    with np.errstate(over="ignore"):
        ratios = np.nan_to_num(given[usable] / true[usable]) + 0.0
    ratio = float(np.quantile(ratios, 0.5, method="lower"))
    low, high = ratios.min(), ratios.max()
    if not ratios.any():
        return ratio, " It is all zeros."
    if high - low <= SAME_RATIO * abs(ratio):
        return ratio, f" {'Every entry' if given.size > 1 else 'It'} is {ratio:.4g} times the truth."
    return ratio, f" Its ratio to the truth runs from {low:.3g} to {high:.3g}, with a median of {ratio:.3g}."
