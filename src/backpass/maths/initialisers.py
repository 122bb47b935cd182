"""Fresh weights, written into contiguous arrays of shape fan_in x fan_out."""

import math

import numpy as np

PIECE = 1 << 15  # drawn at a time, so that the float64 copy stays small


def normal(W: np.ndarray, gain: float, random: np.random.Generator) -> None:
    """Variance gain / fan_in, which keeps the size of Z from layer to layer (He et al. 2015)."""
    random.standard_normal(dtype=W.dtype, out=W)
    W *= math.sqrt(gain / len(W))


def glorot_uniform(W: np.ndarray, b: np.ndarray, factor: float, random: np.random.RandomState) -> None:
    """W and then b, uniform within sqrt(factor / (fan_in + fan_out)) of 0 (Glorot and Bengio 2010)."""
    bound = math.sqrt(factor / sum(W.shape))
    for array in W.reshape(-1), b:
        for first in range(0, len(array), PIECE):
            array[first : first + PIECE] = random.uniform(-bound, bound, min(PIECE, len(array) - first))
