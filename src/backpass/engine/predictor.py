"""The last layer's activations for rows of X.

Setting a job up takes far longer than predicting a few rows, so each source of weights keeps its idle jobs.
A thread takes one for the time of a call, which lets many threads predict from one source at once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from backpass.engine import compiler, plan
from backpass.engine.examples import Inputs, row_order
from backpass.engine.kernels import outputs
from backpass.engine.memory import address
from backpass.engine.parameters import Parameters
from backpass.engine.ramps import Ramps
from backpass.engine.target import host_target
from backpass.engine.weights import Weights
from backpass.engine.workspace import Workspace
from backpass.errors import InputError
from backpass.maths.activations import Identity

FEW_ROWS = 8
CHECK_WORK = 150_000  # about 25 microseconds, beside which the Python that checks the weights is cheap
CHECK_PASSES = 2  # the work, in updates of all the weights, that repays the check itself
REPACK_PASSES = 12  # and that repays copying them into panels
NAN_OUTPUT = "the network's output is NaN: a weight is NaN, or X is large enough to overflow"

Source = Weights | Parameters
Wanted = Literal["activations", "logits", "classes"]  # a class is the largest logit's index, or one's sign


def _costs(source: Source, inputs: Inputs) -> plan.Costs:
    return plan.Costs.of(source.architecture, host_target(source.dtype), inputs.non_zeros)


def _out(source: Source, wanted: Wanted, *shape: int) -> np.ndarray:
    if wanted == "classes":
        return np.empty(shape, np.int64)
    return np.empty((*shape, source.architecture.sizes[-1]), source.dtype)


class _Job:
    def __init__(
        self, source: Source, inputs: Inputs, rows: int, wanted: Wanted, skips: bool, n_jobs: int | None
    ) -> None:
        """It `skips` zeros only in weights that are known to be finite."""
        self.plan, self._skips = plan.prediction(_costs(source, inputs), rows, n_jobs), skips
        sparse = inputs.dense is None
        self.workspace = workspace = Workspace(source, self.plan, sparse=sparse, training=False, skips=skips)
        if wanted == "classes":
            workspace.job.finish = compiler.kernel(outputs.choose, workspace.target)
        else:
            g = Identity() if wanted == "logits" else source.architecture.output
            workspace.job.finish = compiler.kernel(outputs.emit, workspace.target, g=g)
        self.run = partial(compiler.drivers().predict, workspace.address)

    def aim(self, inputs: Inputs, order: np.ndarray | None, out: np.ndarray) -> None:
        job, chosen = self.workspace.job, self.plan
        inputs.describe(data := job.data)
        data.Y, data.Y_step, data.rows = address(out), out.nbytes // max(1, len(out)), len(out)
        data.order = 0 if order is None else address(order)
        self.workspace.layers[0].skips_from = plan.skips_from(inputs.zeros() if self._skips else 0)
        job.shard_rows = min(chosen.shard_rows, -(-len(out) // chosen.threads))
        job.progress.position, job.progress.stop = 0, len(out)


class _FewRows:
    """Jobs for one shape of X, with arrays of their own: copying a row is quicker than looking at it."""

    def __init__(
        self,
        sources: Sequence[tuple[Source, Ramps | None]],
        X: np.ndarray,
        wanted: Wanted,
        n_jobs: int | None,
    ) -> None:
        first = sources[0][0]
        self.X, self.out = np.array(X, first.dtype, order="C"), _out(first, wanted, len(sources), len(X))
        self.first_out, self._jobs = self.out[0], []
        for (source, ramps), out in zip(sources, self.out, strict=True):
            inputs = _inputs(source, self.X, ramps)
            self._jobs.append(job := _Job(source, inputs, len(X), wanted, type(source) is Parameters, n_jobs))
            job.aim(inputs, None, out)
        widest = max((job.workspace for job in self._jobs), key=lambda workspace: workspace.threads)
        self.runs, self.wake = [job.run for job in self._jobs], widest.wake if widest.threads > 1 else None


def _few_rows(
    idle: dict[Any, list[Any]], sources: Any, ramps: Any, X: Any, wanted: Wanted, n_jobs: int | None
) -> np.ndarray | None:
    """The outputs of one source, or stacked for a list of them. None if a closer look at X is called for."""
    key = X.shape, ramps, wanted, n_jobs
    try:
        few = idle[key].pop()
    except LookupError:
        few = _FewRows(sources if type(sources) is list else [(sources, ramps)], X, wanted, n_jobs)
        idle.setdefault(key, [])
    few.X[...], faults = X, 0
    if few.wake:
        few.wake()
    for run in few.runs:
        faults |= run()
    out = (few.out if type(sources) is list else few.first_out).copy()
    idle[key].append(few)
    return None if faults else out


def predict(
    source: Source,
    X: Any,
    ramps: Ramps | None = None,
    *,
    rows: np.ndarray | None = None,
    wanted: Wanted = "activations",
    n_jobs: int | None = None,
) -> np.ndarray:
    """What is wanted for each row of X, or for each that `rows` lists.

    With `ramps`, they make the inputs from X. A row's result does not depend on the rows beside it.
    """
    is_few = type(X) is np.ndarray and X.dtype == source.dtype and X.ndim == 2 and 0 < len(X) <= FEW_ROWS
    if (
        is_few
        and rows is None
        and (out := _few_rows(source.idle, source, ramps, X, wanted, n_jobs)) is not None
    ):
        return out
    inputs = _inputs(source, X, ramps)
    order = None if rows is None else row_order(rows, inputs.rows)
    if isinstance(source, Parameters):
        return _predict(source, inputs, order, wanted, True, n_jobs)
    # Users may edit `Weights` at any time, so they are checked anew before any zero is skipped.
    costs = _costs(source, inputs)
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

    def __init__(self, members: Sequence[tuple[Weights, Ramps | None]]) -> None:
        self._sources = [(Parameters(w.architecture, w.dtype, None).load(w), ramps) for w, ramps in members]
        self._idle: dict[Any, list[Any]] = {}

    def mean(self, X: Any, each: Callable[[np.ndarray], np.ndarray], n_jobs: int | None) -> np.ndarray:
        """Of `each(activations)`, added in order as float64. That must also work on a stack of them."""
        sources = self._sources
        if type(X) is np.ndarray and 0 < len(X) <= FEW_ROWS:
            stacked = _few_rows(self._idle, sources, None, X, "activations", n_jobs)
            if stacked is not None:
                return np.add.accumulate(each(stacked), dtype=float)[-1] / len(sources)
        (first, ramps), total = sources[0], np.zeros((X.shape[0], sources[0][0].architecture.sizes[-1]))
        inputs = Inputs(X, ramps.sources if ramps else first.architecture.sizes[0], first.dtype)
        for source, ramps in sources:
            total += each(predict(source, inputs, ramps, n_jobs=n_jobs))
        return total / len(sources)


def _inputs(source: Source, X: Any, ramps: Ramps | None) -> Inputs:
    columns = source.architecture.sizes[0]
    inputs = X if type(X) is Inputs else Inputs(X, ramps.sources if ramps else columns, source.dtype)
    inputs = inputs.through(ramps)
    assert (inputs.columns, inputs.dtype) == (columns, source.dtype)
    return inputs


def _predict(
    source: Source, inputs: Inputs, order: np.ndarray | None, wanted: Wanted, skips: bool, n_jobs: int | None
) -> np.ndarray:
    count = inputs.rows if order is None else len(order)
    planned = 1 << max(0, count - 1).bit_length()
    idle = source.idle.setdefault((planned, inputs.dense is None, wanted, skips, n_jobs), [])
    try:
        job = idle.pop()
    except IndexError:
        job = _Job(source, inputs, planned, wanted, skips, n_jobs)
    out, step, progress = _out(source, wanted, count), job.plan.round_rows, job.workspace.job.progress
    job.aim(inputs, order, out)
    for first in range(0, count, step):
        progress.position, progress.stop = first, min(count, first + step)
        job.workspace.wake()
        if job.run():
            inputs.finite()
            raise InputError(NAN_OUTPUT)
    idle.append(job)
    return out
