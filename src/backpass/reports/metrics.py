"""Scores of predictions. They need only NumPy, so that a command does not wait for scikit-learn to load."""

import numpy as np


def r2(Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean over the outputs. An output that never varies scores 1 if it is met exactly, and else 0."""
    Y = Y.astype(np.float64)
    error = np.average((Y - predicted) ** 2, axis=0, weights=weights)
    spread = np.average((Y - np.average(Y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return float(np.mean(1 - np.divide(error, spread, out=1.0 * (error > 0), where=spread > 0)))
