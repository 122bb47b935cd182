"""Prediction jobs, set up once and used again.

Setting a job up takes far longer than predicting a few rows, so each source of weights keeps its idle jobs.
A thread takes one for the time of a call, which lets many threads predict from one source at once.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from backpass.engine import compiler, plan
from backpass.engine.examples import Inputs
from backpass.engine.kernels import outputs
from backpass.engine.memory import address
from backpass.engine.parameters import Parameters
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.target import host_target
from backpass.engine.weights import Weights
from backpass.engine.workspace import Workspace
from backpass.maths.activations import Identity

Source = Weights | Parameters
Wanted = Literal["activations", "logits", "classes"]  # a class is the largest logit's index, or one's sign


def costs_of(source: Source, inputs: Inputs) -> plan.Costs:
    return plan.Costs.of(source.architecture, host_target(source.dtype), inputs.non_zeros)


def empty_out(source: Source, wanted: Wanted, *shape: int) -> np.ndarray:
    if wanted == "classes":
        return np.empty(shape, np.int64)
    return np.empty((*shape, source.architecture.sizes[-1]), source.dtype)


class PredictionJob:
    def __init__(
        self, source: Source, inputs: Inputs, rows: int, wanted: Wanted, skips: bool, n_jobs: int | None
    ) -> None:
        """It `skips` zeros only in weights that are known to be finite."""
        self.plan, self._skips = plan.prediction(costs_of(source, inputs), rows, n_jobs), skips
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
        sources: Sequence[tuple[Source, PiecewiseLinear | None]],
        X: np.ndarray,
        wanted: Wanted,
        n_jobs: int | None,
    ) -> None:
        first = sources[0][0]
        self.X, self.out = np.array(X, first.dtype, order="C"), empty_out(first, wanted, len(sources), len(X))
        self.first_out, self._jobs = self.out[0], []
        for (source, segments), out in zip(sources, self.out, strict=True):
            inputs = inputs_for(source, self.X, segments)
            self._jobs.append(
                job := PredictionJob(source, inputs, len(X), wanted, type(source) is Parameters, n_jobs)
            )
            job.aim(inputs, None, out)
        widest = max((job.workspace for job in self._jobs), key=lambda workspace: workspace.threads)
        self.runs, self.wake = [job.run for job in self._jobs], widest.wake if widest.threads > 1 else None


def few_rows(
    idle: dict[Any, list[Any]], sources: Any, segments: Any, X: Any, wanted: Wanted, n_jobs: int | None
) -> np.ndarray | None:
    """The outputs of one source, or stacked for a list of them. None if a closer look at X is called for."""
    key = X.shape, segments, wanted, n_jobs
    try:
        few = idle[key].pop()
    except LookupError:
        few = _FewRows(sources if type(sources) is list else [(sources, segments)], X, wanted, n_jobs)
        idle.setdefault(key, [])
    few.X[...], faults = X, 0
    if few.wake:
        few.wake()
    for run in few.runs:
        faults |= run()
    out = (few.out if type(sources) is list else few.first_out).copy()
    idle[key].append(few)
    return None if faults else out


def inputs_for(source: Source, X: Any, segments: PiecewiseLinear | None) -> Inputs:
    columns = source.architecture.sizes[0]
    inputs = X if type(X) is Inputs else Inputs(X, segments.sources if segments else columns, source.dtype)
    inputs = inputs.through(segments)
    assert (inputs.columns, inputs.dtype) == (columns, source.dtype)
    return inputs
