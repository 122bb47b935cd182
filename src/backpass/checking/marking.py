"""Marking a calculation done by hand, as a teacher does: a wrong figure is carried forward."""

from dataclasses import replace

import numpy as np

from backpass.checking.answers import Answers
from backpass.checking.diagnosis import described, diagnosed, entry
from backpass.checking.quantities import Quantity, Values
from backpass.checking.replay import Edit, Step, replay
from backpass.checking.report import Mark, Report
from backpass.checking.rounding import tolerances
from backpass.checking.search import Evidence, explanations
from backpass.explain.descent import Round
from backpass.explain.spec import Spec

# A few short figures can match one of many replays by luck. These are the greatest chances of a match by
# luck at which one mistake, or a pair, is still named.
CHANCE_FOR_ONE, CHANCE_FOR_TWO = 1e-2, 1e-6


def check_answers(spec: Spec, answers: Answers) -> Report:
    """Mark each answer, allowing for its rounding, and name the mistake if a known one gives these figures.

    >>> from backpass.checking.answers import answers_of
    >>> from backpass.explain.spec import spec_of
    >>> spec = spec_of({"W": [[[0.5]]], "b": [[0.1]], "X": [2], "Y": [1]})
    >>> check_answers(spec, answers_of({"A1": 0.7503, "dZ1": 0.2497}, spec)).mistakes
    ['sign_flipped']
    """
    Round.of(spec)  # refuses a pass that overflows
    allowed, truth = tolerances(spec, answers.values), replay(spec, answers.values)

    def allowance(quantity: Quantity, values: Values) -> np.ndarray | float:
        """A mistake that makes a matrix larger makes its rounding larger too."""
        value, true, tolerance = values[quantity], truth[quantity], allowed[quantity]
        growth = max(1.0, np.abs(value).max() / max(np.abs(true).max(), tolerance.max()))
        return growth * (tolerance if value.shape == true.shape else tolerance.max())

    evidence = Evidence(spec, answers.values, allowance, blanks=True)
    wrong, followed = set(evidence.wrong(truth)), truth | _from_earlier_answers(spec, answers.values)
    slips: list[Quantity] = []
    marks = []
    for quantity in answers.values:
        follows = not evidence.misses(quantity, followed).any()
        key = answers.keys.get(quantity, quantity.name)
        called = f"({key}) " * (key != quantity.name)
        if quantity not in wrong or (follows and not slips):
            marks.append(Mark(quantity.name, "right", called.strip()))
        elif follows:
            marks.append(Mark(quantity.name, "carried", f"{called}follows from your earlier answers"))
        else:
            slips.append(quantity)
            marks.append(Mark(quantity.name, "wrong", called + entry(evidence, quantity, truth)))
    checked = f"{len(marks)} answer{'s' * (len(marks) > 1)} on {described(spec.architecture)}"
    if not slips:
        return Report("right", checked, "Right: every answer agrees, allowing for its rounding.", marks=marks)
    chance = np.prod([_chance(evidence, quantity) for quantity in slips])
    found = explanations([evidence], pairs=bool(chance < CHANCE_FOR_TWO)) if chance < CHANCE_FOR_ONE else []
    report = diagnosed(evidence, slips[0], found, checked, answers.theta)
    return replace(report, marks=marks)


def _from_earlier_answers(spec: Spec, given: Values) -> Values:
    """What each line gives when it starts from the person's own figures, wherever they wrote them."""
    worked: Values = {}

    def adopt(quantity: Quantity) -> Edit:
        def edit(s: Step) -> np.ndarray:
            worked[quantity], theirs = np.asarray(s.right), given[quantity]
            return (
                np.where(np.isnan(theirs), s.right, theirs) if theirs.shape == np.shape(s.right) else s.right
            )

        return edit

    replay(spec, given, {quantity: [adopt(quantity)] for quantity in given})
    return worked


def _chance(evidence: Evidence, quantity: Quantity) -> float:
    """How likely a matrix that is as wrong as this one is to match it by luck."""
    given, true = evidence.given[quantity], evidence.truth[quantity]
    if given.shape != true.shape:
        return CHANCE_FOR_TWO
    missed = evidence.misses(quantity, evidence.truth)
    allowed = np.broadcast_to(evidence.allowance(quantity, evidence.truth), true.shape)
    return float(np.prod(allowed[missed] / np.abs(given - true)[missed]))
