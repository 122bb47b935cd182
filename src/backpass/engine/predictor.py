"""A network's or an ensemble's outputs for rows of X, by the quickest route for their number."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backpass.engine.examples import Inputs, row_order
from backpass.engine.parameters import Parameters
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.prediction_jobs import (
    PredictionJob,
    Source,
    Wanted,
    costs_of,
    empty_out,
    few_rows,
    inputs_for,
)
from backpass.engine.weights import Weights
from backpass.errors import InputError

FEW_ROWS = 8
CHECK_WORK = 150_000  # about 25 microseconds, beside which the Python that checks the weights is cheap
CHECK_PASSES = 2  # the work, in updates of all the weights, that repays the check itself
REPACK_PASSES = 12  # and that repays copying them into panels
NAN_OUTPUT = "the network's output is NaN: a weight is NaN, or X is large enough to overflow"


def predict(
    source: Source,
    X: Any,
    segments: PiecewiseLinear | None = None,
    *,
    rows: np.ndarray | None = None,
    wanted: Wanted = "activations",
    n_jobs: int | None = None,
) -> np.ndarray:
    """What is wanted for each row of X, or for each that `rows` lists.

    With `segments`, they make the inputs from X. A row's result does not depend on the rows beside it.
    """
    is_few = type(X) is np.ndarray and X.dtype == source.dtype and X.ndim == 2 and 0 < len(X) <= FEW_ROWS
    if (
        is_few
        and rows is None
        and (out := few_rows(source.idle, source, segments, X, wanted, n_jobs)) is not None
    ):
        return out
    inputs = inputs_for(source, X, segments)
    order = None if rows is None else row_order(rows, inputs.rows)
    if isinstance(source, Parameters):
        return _predict(source, inputs, order, wanted, True, n_jobs)
    # Users may edit `Weights` at any time, so they are checked anew before any zero is skipped.
    costs = costs_of(source, inputs)
    work = costs.row * (inputs.rows if order is None else len(order))
    skips = work > max(CHECK_WORK, CHECK_PASSES * costs.update) and source.is_finite()
    if not skips or work < REPACK_PASSES * max(CHECK_WORK, costs.update):
        return _predict(source, inputs, order, wanted, skips, n_jobs)
    idle = source.idle.setdefault(Parameters, [])
    try:
        packed = idle.pop()
    except IndexError:
        packed = Parameters(source.architecture, source.dtype, slots=None)
    out = _predict(packed.load(source), inputs, order, wanted, True, n_jobs)
    idle.append(packed)
    return out


class Ensemble:
    """Networks on the same X whose weights are finite and final, and so are laid out once."""

    def __init__(self, members: Sequence[tuple[Weights, PiecewiseLinear | None]], shares: np.ndarray) -> None:
        """`shares` weigh them, and add up to 1."""
        self._shares = shares[:, None, None]
        self._sources = [
            (Parameters(w.architecture, w.dtype, None).load(w), segments) for w, segments in members
        ]
        self._idle: dict[Any, list[Any]] = {}

    def mean(self, X: Any, each: Callable[[np.ndarray], np.ndarray], n_jobs: int | None) -> np.ndarray:
        """Of `each(activations)`, added in order as float64. That must also work on a stack of them."""
        sources = self._sources
        if type(X) is np.ndarray and 0 < len(X) <= FEW_ROWS:
            stacked = few_rows(self._idle, sources, None, X, "activations", n_jobs)
            if stacked is not None:
                return np.add.accumulate(each(stacked) * self._shares)[-1]
        (first, segments), total = sources[0], np.zeros((X.shape[0], sources[0][0].architecture.sizes[-1]))
        inputs = Inputs(X, segments.sources if segments else first.architecture.sizes[0], first.dtype)
        for (source, segments), share in zip(sources, self._shares, strict=True):
            total += each(predict(source, inputs, segments, n_jobs=n_jobs)) * share
        return total


def _predict(
    source: Source, inputs: Inputs, order: np.ndarray | None, wanted: Wanted, skips: bool, n_jobs: int | None
) -> np.ndarray:
    count = inputs.rows if order is None else len(order)
    planned = 1 << max(0, count - 1).bit_length()
    idle = source.idle.setdefault((planned, inputs.dense is None, wanted, skips, n_jobs), [])
    try:
        job = idle.pop()
    except IndexError:
        job = PredictionJob(source, inputs, planned, wanted, skips, n_jobs)
    out, step, progress = empty_out(source, wanted, count), job.plan.round_rows, job.workspace.job.progress
    job.aim(inputs, order, out)
    for first in range(0, count, step):
        progress.position, progress.stop = first, min(count, first + step)
        job.workspace.wake()
        if job.run():
            inputs.finite()
            raise InputError(NAN_OUTPUT)
    idle.append(job)
    return out
