"""The last layer's activations for rows of X."""

from typing import Any

import numpy as np

from backpass.engine import compiler, plan
from backpass.engine.examples import Inputs, row_order
from backpass.engine.kernels import outputs
from backpass.engine.memory import address
from backpass.engine.parameters import Parameters
from backpass.engine.target import host_target
from backpass.engine.weights import Weights
from backpass.engine.workspace import Workspace
from backpass.maths.activations import Identity

FEW_ROWS = 16  # up to here, the set-up is kept from call to call and the weights are read where they lie
REPACK_WORK = 2_000_000  # about 300 microseconds, beside which copying the weights into panels is cheap
REPACK_ROWS = 4  # and the rows that repay the copy, for each unit of its work in the work of a row


class _Predictor:
    """Serves one thread at a time."""

    def __init__(self, source: Weights | Parameters, chosen: plan.Plan, sparse: bool, logits: bool) -> None:
        self.workspace = Workspace(
            source, rows=chosen.chunk_rows, threads=chosen.threads, apart=True, sparse=sparse, training=False
        )
        job, g = self.workspace.job, Identity() if logits else source.architecture.output
        job.finish = compiler.kernel(outputs.emit, self.workspace.target, g=g)
        job.shard_rows, job.data.Y_step = chosen.shard_rows, source.architecture.sizes[-1] * job.item
        self.data, self.round_rows, self.run = job.data, chosen.round_rows, compiler.drivers().predict


def _costs(source: Weights | Parameters, inputs: Inputs) -> plan.Costs:
    non_zeros = None if inputs.dense is not None else len(inputs.values) // max(1, inputs.rows)
    return plan.Costs.of(source.architecture, host_target(source.dtype), non_zeros)


def predict(
    source: Weights | Parameters,
    X: Any,
    *,
    rows: np.ndarray | None = None,
    logits: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """A[L], or Z[L] for `logits`, with a row for each row of X or each that `rows` lists.

    A row's result does not depend on the rows beside it. Many threads may predict from one source at once.
    """
    sizes = source.architecture.sizes
    inputs = X if type(X) is Inputs else Inputs(X, sizes[0], source.dtype)
    assert (inputs.columns, inputs.dtype) == (sizes[0], source.dtype)
    order = None if rows is None else row_order(rows, inputs.rows)
    count, sparse = inputs.rows if order is None else len(order), inputs.dense is None
    key, count_planned = (logits, sparse, max(count, FEW_ROWS), n_jobs), max(count, FEW_ROWS)
    if count > FEW_ROWS and type(source) is Weights:
        costs = _costs(source, inputs)
        repays = count * costs.row > max(REPACK_WORK, REPACK_ROWS * costs.update)
        if repays and np.isfinite(source.flat).all():  # skipping a zero must not hide a NaN
            source = Parameters(source.architecture, source.dtype, slots=None).load(source)
    idle = (
        source.idle_predictors.setdefault(key, []) if count <= FEW_ROWS or type(source) is Parameters else []
    )
    try:
        predictor = idle.pop()
    except IndexError:
        chosen = plan.prediction(_costs(source, inputs), count_planned, 1 if count <= FEW_ROWS else n_jobs)
        predictor = _Predictor(source, chosen, sparse, logits)
    workspace, data, out = predictor.workspace, predictor.data, np.empty((count, sizes[-1]), source.dtype)
    inputs.describe(data)
    data.order = 0 if order is None else address(order)
    if type(source) is Parameters:
        workspace.layers[0].has_zeros = inputs.has_zeros()
    for first in range(0, count, predictor.round_rows):
        workspace.wake()
        if predictor.run(
            workspace.address, data.X, address(out), first, min(count, first + predictor.round_rows)
        ):
            inputs.finite()
    idle.append(predictor)
    return out
