"""Likely causes of training that went wrong."""

import numpy as np

from backpass.engine.examples import Examples
from backpass.errors import DivergenceError

LARGE = 100  # fresh weights expect numbers of about 1
SMALL_SPREAD = 0.02
SAMPLE_ROWS = 10_000


def _size(array: np.ndarray) -> float:
    return float(max(array.max(initial=0), -array.min(initial=0)))


def large_inputs(examples: Examples) -> str | None:
    X = examples.inputs.dense
    if (size := _size(examples.inputs.values if X is None else X)) <= LARGE:
        return None
    where = "X" if X is None else f"column {np.maximum(X.max(axis=0), -X.min(axis=0)).argmax()} of X"
    return f"{where} reaches {size:.3g} in size, where a network expects about 1"


def large_targets(examples: Examples) -> str | None:
    size = _size(examples.Y) if examples.Y.ndim == 2 else 0
    return f"the targets reach {size:.3g} in size, where a network expects about 1" if size > LARGE else None


def bad_scale(examples: Examples) -> str | None:
    """What about the data's scale would keep a network from learning, if anything."""
    if found := large_inputs(examples) or large_targets(examples):
        return found
    arrays = {"the columns of X": examples.inputs.dense}
    if examples.architecture.loss.name != "cross_entropy":
        arrays["the targets"] = examples.Y
    for name, array in arrays.items():
        if array is not None:
            spread = array[:: max(1, len(array) // SAMPLE_ROWS)].std(axis=0).max()
            if 0 < spread < SMALL_SPREAD:
                return f"{name} vary by only {spread:.2g}, where a network expects about 1"
    return None


def divergence(examples: Examples, rate: float | None, epoch: int | None = None) -> DivergenceError:
    """The opening words are scikit-learn's, which programs match."""
    examples.inputs.finite()
    if found := large_inputs(examples):
        cause = f"The input data may contain large values and need to be preprocessed: {found}. Scale it."
    elif found := large_targets(examples):
        cause = f"Likely cause: {found}. Scale them, or lower the learning rate."
    elif rate is None:
        cause = "Likely cause: the weights that training started from are too large."
    else:
        cause = f"Likely cause: the learning rate, {rate:g}, is too high. Try {rate / 10:g}."
    when = f" Training diverged in epoch {epoch}." if epoch else ""
    return DivergenceError(f"Solver produced non-finite parameter weights. {cause}{when}")
