"""Scores of predictions. They need only NumPy, so that a command does not wait for scikit-learn to load."""

import math
from typing import Any

import numpy as np

from backpass.maths.activations import Identity
from backpass.maths.losses import Loss, Poisson, Quantile

LEAST_PROBABILITY = 1e-15

Scores = dict[str, float | None]  # None where a score has no meaning, or overflows


def _plain(scores: dict[str, Any]) -> Scores:
    return {name: float(x) if x is not None and math.isfinite(x) else None for name, x in scores.items()}


def r2(Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean over the outputs. An output that never varies scores 1 if it is met exactly, and else 0."""
    Y = Y.astype(np.float64)
    error = np.average((Y - predicted) ** 2, axis=0, weights=weights)
    spread = np.average((Y - np.average(Y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return float(np.mean(1 - np.divide(error, spread, out=1.0 * (error > 0), where=spread > 0)))


def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float | None:
    """The chance that a positive row outscores a negative one, with a tie as half."""
    _, places = np.unique(scores, return_inverse=True)
    yes, no = (
        np.bincount(places, among * (1.0 if weights is None else weights)) for among in (positive, ~positive)
    )
    return (
        float((yes * (no.cumsum() - no / 2)).sum() / (yes.sum() * no.sum()))
        if yes.any() and no.any()
        else None
    )


def of_classes(labels: np.ndarray, P: np.ndarray, weights: np.ndarray | None = None) -> Scores:
    """`labels` are columns of P, or -1 for a class that the model does not know."""
    right, mass = P.argmax(axis=1) == labels, np.bincount(labels + 1, weights)
    recalls = (
        np.bincount(labels + 1, right * (1.0 if weights is None else weights))[mass > 0] / mass[mass > 0]
    )
    of_truth = np.maximum(P[np.arange(len(P)), labels] * (labels >= 0), LEAST_PROBABILITY)
    scores = {
        "accuracy": np.average(right, weights=weights),
        "balanced_accuracy": recalls.mean(),
        "log_loss": np.average(-np.log(of_truth), weights=weights),
    }
    return _plain(scores | ({"auc": auc(labels == 1, P[:, 1], weights)} if P.shape[1] == 2 else {}))


def of_labels(Y: np.ndarray, P: np.ndarray, weights: np.ndarray | None = None) -> Scores:
    """For rows x labels of 0 and 1. The accuracy is the share of rows with every label right."""
    right, of_truth = (P > 0.5) == Y, np.maximum(np.where(Y, P, 1 - P), LEAST_PROBABILITY)
    rows = {
        "accuracy": right.all(axis=1),
        "label_accuracy": right.mean(axis=1),
        "log_loss": -np.log(of_truth).mean(axis=1),
    }
    return _plain({name: np.average(values, weights=weights) for name, values in rows.items()})


def of_numbers(Y: np.ndarray, P: np.ndarray, weights: np.ndarray | None, loss: Loss) -> Scores:
    def mean(values: np.ndarray) -> float:
        return np.average(values.mean(axis=1), weights=weights)

    with np.errstate(all="ignore"):
        scores = {"rmse": np.sqrt(mean((Y - P) ** 2)), "mae": mean(np.abs(Y - P)), "r2": r2(Y, P, weights)}
        if isinstance(loss, Quantile):
            scores |= {"pinball_loss": mean(loss.of(P - Y)), "coverage": mean(Y <= P)}
        if isinstance(loss, Poisson):
            scores["poisson_deviance"] = 2 * mean(loss.value(Identity(), np.log(P), P, Y))
    return _plain(scores)
