"""The last layer's activations for rows of X.

Setting a job up takes far longer than predicting a few rows, so each source of weights keeps its idle jobs.
A thread takes one for the time of a call, which lets many threads predict from one source at once.
"""

from functools import partial
from typing import Any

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
from backpass.maths.activations import Identity

FEW_ROWS = 8
REPACK_WORK = 500_000  # about 80 microseconds, beside which the Python that repacks weights is cheap
REPACK_PASSES = 6  # the work, in updates of all the weights, that repays the copy itself

Source = Weights | Parameters


def _costs(source: Source, inputs: Inputs) -> plan.Costs:
    return plan.Costs.of(source.architecture, host_target(source.dtype), inputs.non_zeros)


class _Job:
    def __init__(self, source: Source, inputs: Inputs, rows: int, logits: bool, n_jobs: int | None) -> None:
        chosen = plan.prediction(_costs(source, inputs), rows, n_jobs)
        self.workspace = workspace = Workspace(source, chosen, sparse=inputs.dense is None, training=False)
        job, g = workspace.job, Identity() if logits else source.architecture.output
        job.finish = compiler.kernel(outputs.emit, workspace.target, g=g)
        job.data.Y_step = source.architecture.sizes[-1] * job.item
        self.plan, self._may_skip = chosen, isinstance(source, Parameters)
        self.run = partial(compiler.drivers().predict, workspace.address)

    def aim(self, inputs: Inputs, order: np.ndarray | None, out: np.ndarray) -> None:
        job, chosen = self.workspace.job, self.plan
        inputs.describe(data := job.data)
        data.Y, data.rows, data.order = address(out), len(out), 0 if order is None else address(order)
        self.workspace.layers[0].skips_from = plan.skips_from(inputs.zeros() if self._may_skip else 0)
        job.shard_rows = min(chosen.shard_rows, -(-len(out) // chosen.threads))


class _FewRows:
    """A job for one shape of X, with arrays of its own: copying a row is quicker than looking at it."""

    def __init__(self, source: Source, inputs: Inputs, logits: bool, n_jobs: int | None) -> None:
        self._job = job = _Job(source, inputs, inputs.rows, logits, n_jobs)
        self.X = inputs.finite().copy()
        self.out = np.empty((inputs.rows, source.architecture.sizes[-1]), source.dtype)
        self._inputs = Inputs(self.X, self.X.shape[1], source.dtype).through(inputs.ramps)
        job.aim(self._inputs, None, self.out)
        job.workspace.job.progress.stop = inputs.rows
        self.run, self.wake = job.run, job.workspace.wake if job.workspace.threads > 1 else None


def predict(
    source: Source,
    X: Any,
    ramps: Ramps | None = None,
    *,
    rows: np.ndarray | None = None,
    logits: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """A[L], or Z[L] for `logits`, with a row for each row of X or each that `rows` lists.

    With `ramps`, they make the inputs from X. A row's result does not depend on the rows beside it.
    """
    if (
        type(X) is np.ndarray
        and X.dtype == source.dtype
        and rows is None
        and X.ndim == 2
        and 0 < len(X) <= FEW_ROWS
    ):
        key = X.shape, ramps, logits, n_jobs
        try:
            few = source.idle[key].pop()
        except LookupError:
            few = _FewRows(source, _inputs(source, X, ramps), logits, n_jobs)
            source.idle.setdefault(key, [])
        few.X[...] = X
        if few.wake:
            few.wake()
        faulty, out = few.run(), few.out.copy()
        source.idle[key].append(few)
        if not faulty:
            return out
    inputs = _inputs(source, X, ramps)
    order = None if rows is None else row_order(rows, inputs.rows)
    if not isinstance(source, Weights) or not _repays_packing(
        source, inputs, inputs.rows if order is None else len(order)
    ):
        return _predict(source, inputs, order, logits, n_jobs)
    idle = source.idle.setdefault(Parameters, [])
    try:
        packed = idle.pop()
    except IndexError:
        packed = Parameters(source.architecture, source.dtype, slots=None)
    out = _predict(packed.load(source), inputs, order, logits, n_jobs)
    idle.append(packed)
    return out


def _inputs(source: Source, X: Any, ramps: Ramps | None) -> Inputs:
    columns = source.architecture.sizes[0]
    inputs = X if type(X) is Inputs else Inputs(X, ramps.sources if ramps else columns, source.dtype)
    inputs = inputs.through(ramps)
    assert (inputs.columns, inputs.dtype) == (columns, source.dtype)
    return inputs


def _repays_packing(weights: Weights, inputs: Inputs, count: int) -> bool:
    """Users may edit `Weights` at any time, so zeros are skipped only in a copy known to be finite."""
    costs = _costs(weights, inputs)
    return count * costs.row > max(REPACK_WORK, REPACK_PASSES * costs.update) and weights.is_finite()


def _predict(
    source: Source, inputs: Inputs, order: np.ndarray | None, logits: bool, n_jobs: int | None
) -> np.ndarray:
    count = inputs.rows if order is None else len(order)
    planned = 1 << max(0, count - 1).bit_length()
    idle = source.idle.setdefault((planned, inputs.dense is None, logits, n_jobs), [])
    try:
        job = idle.pop()
    except IndexError:
        job = _Job(source, inputs, planned, logits, n_jobs)
    out, step = np.empty((count, source.architecture.sizes[-1]), source.dtype), job.plan.round_rows
    job.aim(inputs, order, out)
    progress = job.workspace.job.progress
    for first in range(0, count, step):
        progress.position, progress.stop = first, min(count, first + step)
        job.workspace.wake()
        if job.run():
            inputs.finite()
    idle.append(job)
    return out
