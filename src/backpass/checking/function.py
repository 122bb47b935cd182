"""Checking a learner's function: finding a network that it runs on, and that shows its mistakes."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from backpass.checking.diagnosis import described
from backpass.checking.learner import Learner, learners
from backpass.checking.report import Report
from backpass.checking.trial import Trial, runs_on, trial
from backpass.errors import require
from backpass.maths.activations import Activation, Softmax
from backpass.maths.architecture import Activations, Architecture
from backpass.maths.losses import Loss

INPUTS, WIDTH, OUTPUTS = 3, 5, 2  # no two are equal, nor the inputs and the width once a bias unit is added
SQUARE = 4
MAX_PARAMETERS, MAX_LAYERS = 250_000, 12


def check(
    function: Callable[..., Any],
    activations: Activations = "sigmoid",
    loss: str | Loss = "cross_entropy",
    *,
    layers: Sequence[int] | None = None,
    seed: int = 0,
) -> Report:
    """Run your backpropagation on networks chosen to show mistakes, and name what it gets wrong.

    `function` is `gradients(W, b, X, Y, l2) -> (dW, db)`, with a list entry a layer: W[l] and dW[l] are
    units x inputs, b[l] and db[l] are units x 1, X is inputs x m and Y is outputs x m. It may instead be
    `gradients(Theta, X, Y, l2) -> list`, with the bias in column 0. The cost is the mean over the examples,
    and `l2` may be left out.

    `activations` has one for each layer, or is a single one for them all. `layers` fixes the sizes, such as
    [3, 3, 1], for code written for one shape; two activations are then the hidden and the output one.
    `seed` chooses the numbers that it is tried on.

    >>> def gradients(W, b, X, Y):
    ...     dZ = 1 / (1 + np.exp(-W[0] @ X - b[0])) - Y
    ...     return [dZ @ X.T], [dZ.sum(axis=1, keepdims=True)]
    >>> report = check(gradients, ["sigmoid"])
    >>> report.ok, report.mistakes, report.first_wrong
    (False, ['mean_missing'], 'dW1')
    """
    require(isinstance(seed, int | np.integer) and seed >= 0, f"seed must be 0 or more, not {seed!r}")
    if not isinstance(activations, str | Activation):
        require(
            np.iterable(activations), f"activations must be a name or a list of names, not {activations!r}"
        )
        activations = list(activations)
        require(activations, "activations is empty: give one for each layer, or one name for them all")
    networks = _networks(activations, loss, layers)
    failures = []
    for learner in learners(function):
        report = _report(learner, networks, layers is not None, seed)
        if report.ok or report.first_wrong:
            return report
        failures.append(report)
    return failures[0]


def _networks(activations: Activations, loss: str | Loss, layers: Sequence[int] | None) -> list[Architecture]:
    """The network to try for each depth that the arguments allow, the most telling first."""
    if layers is not None:
        choices = [layers]
        if isinstance(activations, list) and len(activations) == 2 and isinstance(layers, Sized):
            activations = activations[:1] * (len(layers) - 2) + activations[1:]
    else:
        depths = [3, 2] if isinstance(activations, str | Activation) else [len(activations)]
        choices = [[INPUTS, *[WIDTH] * (L - 1), OUTPUTS] for L in depths]
    networks = [Architecture.of(sizes, activations, loss) for sizes in choices]
    depth, parameters = len(networks[0].activations), networks[0].parameters
    require(depth <= MAX_LAYERS, f"check takes {MAX_LAYERS} layers at most, not {depth}")
    require(
        parameters <= MAX_PARAMETERS,
        f"{described(networks[0])} has {parameters:,} parameters, and check takes {MAX_PARAMETERS:,} "
        "at most: use smaller layers",
    )
    return networks


def _report(learner: Learner, networks: list[Architecture], fixed: bool, seed: int) -> Report:
    first = trial(learner, networks[0], seed)
    if first.report.alternatives and not fixed:
        # On a square matrix some mistakes coincide, as a wrong unroll order does with a transpose.
        inputs, *hidden, outputs = networks[0].sizes
        uneven = replace(networks[0], sizes=(inputs, *(n + 2 * l for l, n in enumerate(hidden)), outputs))
        second = trial(learner, uneven, seed + 1).report
        if second.findings and not second.alternatives:
            return second
    if not first.failure:
        return first.report
    best = first
    for network in networks:
        shallower = network is not networks[0]
        if shallower and runs_on(learner, _one_layer(network), seed):
            break  # it is written for any depth, so its failure on the deeper network is a fault
        attempt = trial(learner, network, seed) if shallower else first
        if attempt.failure and not (fixed or isinstance(network.output, Softmax)):
            # Code for one output may fail on two in ways that are no mistake on one.
            narrow = replace(network, sizes=(*network.sizes[:-1], 1))
            single = trial(learner, narrow, seed, pairs=not attempt.report.findings)
            attempt = min(attempt, single, key=_obscurity)
        best = min(best, attempt, key=_obscurity)
        if not best.failure or best.report.findings:
            return _noting(best, first)
    if best.report.first_wrong:
        return _noting(best, first)
    # A missing transpose raises unless the matrices are square, so only there can it be named.
    pairs = True  # the search for a pair is slow, so only the first square that runs has one
    for m in SQUARE + 3, SQUARE:
        for network in networks:
            square = trial(learner, replace(network, sizes=(SQUARE,) * len(network.sizes)), seed, m, pairs)
            pairs = pairs and not square.report.first_wrong
            if square.report.findings:
                return _noting(square, first)
    hint = "If it is written for one shape, give the sizes: --layers 3,3,1, or layers=[3, 3, 1] in Python."
    report = _noting(best, first)
    return report if fixed else replace(report, notes=[*report.notes, hint])


def _one_layer(network: Architecture) -> Architecture:
    return replace(network, sizes=(INPUTS, OUTPUTS), activations=(network.output,))


def _obscurity(attempt: Trial) -> tuple[bool, bool, int, bool, bool]:
    """Least for the trial that tells most: right, then with the fewest mistakes named, then with numbers."""
    report = attempt.report
    return (
        not report.ok,
        not report.findings,
        len(report.findings),
        bool(attempt.failure),
        not report.first_wrong,
    )


def _noting(chosen: Trial, first: Trial) -> Report:
    """The chosen report, with the reason why it is not about the first network."""
    if chosen is first:
        return chosen.report
    note = f"It does not work on {described(first.architecture)}. {first.failure}"
    return replace(chosen.report, notes=[*chosen.report.notes, note])
