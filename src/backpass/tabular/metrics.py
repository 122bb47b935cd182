"""Scores of predictions. They need only NumPy, so that a command does not wait for scikit-learn to load."""

import math
from typing import Any

import numpy as np

from backpass.maths.activations import Identity
from backpass.maths.losses import Loss, Poisson, Quantile

LEAST_PROBABILITY = 1e-15
RANKS = 2**18  # that pooled predictions are rounded to, which moves an AUC by millionths

LOSSES = ("pinball_loss", "poisson_deviance", "log_loss", "rmse")  # the first that a model has is its own
UP_TO_ONE = ("accuracy", "balanced_accuracy", "label_accuracy", "auc", "r2")  # for which 1 is perfect
CONVEX = (*LOSSES, "mae", "r2")  # by which a mean is never worse than its members are on average
NAMES = {"auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R\N{SUPERSCRIPT TWO}"}
MAX_RATIO = 2  # between a few members' figure and one's. More is the luck of a few rows

Scores = dict[str, float | None]  # None where a score has no meaning, or overflows


def loss_key(scores: Scores) -> str:
    return next(name for name in LOSSES if name in scores)


def loss_of(scores: Scores) -> float | None:
    return scores[loss_key(scores)]


def score_name(key: str) -> str:
    return NAMES.get(key, key.replace("_", " "))


def extrapolated(alone: float, together: float, judges: float, members: float) -> float:
    """A positive figure of the mean of all the members, from that of one and of the mean of a few judges.

    The members' scatter falls as 1 over their count, and the figure's log is taken to follow it.

    >>> round(extrapolated(0.5, 0.4, 2, 12), 3)
    0.332
    """
    if judges <= 1 or alone <= 0:
        return together
    power = max(0.0, 1 / judges - 1 / members) / (1 - 1 / judges)
    return together * float(np.clip(together / alone, 1 / MAX_RATIO, MAX_RATIO)) ** min(1.0, power)


def of_all(alone: Scores, together: Scores, judges: float, members: float) -> Scores:
    """Each score `extrapolated`, as its distance from perfect."""
    scores = dict(together)
    for name, value in together.items():
        if value is not None and (single := alone[name]) is not None and name != "coverage":
            perfect, sign = (1, -1) if name in UP_TO_ONE else (0, 1)
            of_one, gap = abs(single - perfect), abs(value - perfect)
            if name in CONVEX:
                of_one = max(of_one, gap)
            gap = extrapolated(of_one, gap, judges, members)
            scores[name] = perfect + sign * (min(gap, 1.0) if perfect and name != "r2" else gap)
    return _plain(scores)


def between(first: Scores, second: Scores, share: float) -> Scores:
    """So far on the way from the first scores to the second."""
    ends = {name: np.array([x, second[name]], float) for name, x in first.items()}
    return _plain({name: x + share * (y - x) for name, (x, y) in ends.items()})


def _plain(scores: dict[str, Any]) -> Scores:
    return {name: float(x) if x is not None and math.isfinite(x) else None for name, x in scores.items()}


def r2(Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean over the outputs. An output that never varies scores 1 if it is met exactly, and else 0."""
    Y = Y.astype(np.float64)
    error = np.average((Y - predicted) ** 2, axis=0, weights=weights)
    spread = np.average((Y - np.average(Y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return _explained(error, spread)


def _explained(error: np.ndarray, spread: np.ndarray) -> float:
    return float(np.mean(1 - np.divide(error, spread, out=1.0 * (error > 0), where=spread > 0)))


def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float | None:
    """The chance that a positive row outscores a negative one, with a tie as half."""
    mass = 1.0 if weights is None else weights
    return _area(*_by_score(scores, positive * mass, ~positive * mass)[1:])


def _by_score(scores: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    """The distinct scores in order, with the positive and the negative mass at each."""
    distinct, places = np.unique(scores, return_inverse=True)
    return np.array([distinct, np.bincount(places, yes), np.bincount(places, no)])


def _area(yes: np.ndarray, no: np.ndarray) -> float | None:
    pairs = yes.sum() * no.sum()
    return float((yes * (no.cumsum() - no / 2)).sum() / pairs) if yes.any() and no.any() else None


def of_classes(labels: np.ndarray, P: np.ndarray, weights: np.ndarray | None = None) -> Scores:
    """`labels` are columns of P, or -1 for a class that the model does not know."""
    right, mass = P.argmax(axis=1) == labels, np.bincount(labels + 1, weights)
    found = np.bincount(labels + 1, right * (1.0 if weights is None else weights))
    recalls = found[mass > 0] / mass[mass > 0]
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


class Pool:
    """The scores of many chunks of unweighted rows as those of one table, in bounded memory.

    Most scores are means over rows. The others need sums of their own.
    """

    def __init__(self) -> None:
        self._chunks: list[Scores] = []
        self._rows: list[int] = []
        self._moments: list[np.ndarray] = []  # of each chunk: Y's mean and variance, and the squared error
        self._classes: Any = 0  # for each class: its rows, and those that are right
        self._ranks = np.empty((3, 0))

    def add(self, scores: Scores, Y: np.ndarray, P: np.ndarray) -> None:
        """`scores` are those of this chunk."""
        self._chunks.append(scores)
        self._rows.append(len(Y))
        if "r2" in scores:
            with np.errstate(all="ignore"):
                self._moments.append(np.array([Y.mean(axis=0), Y.var(axis=0), ((Y - P) ** 2).mean(axis=0)]))
        if "balanced_accuracy" in scores:
            counted = [np.bincount(Y + 1, rows, P.shape[1] + 1) for rows in (None, P.argmax(axis=1) == Y)]
            self._classes += np.array(counted)
        if "auc" in scores:
            self._ranks = _rounded(_by_score(*np.hstack([self._ranks, [P[:, 1], Y == 1, Y != 1]])))

    def scores(self) -> Scores:
        if len(self._chunks) == 1:
            return self._chunks[0]

        def mean(values: Any) -> Any:
            return np.average(np.array(values, float), axis=0, weights=self._rows)

        with np.errstate(all="ignore"):
            pooled = {name: mean([chunk[name] for chunk in self._chunks]) for name in self._chunks[0]}
            if "r2" in pooled:
                means = np.array(self._moments)[:, 0] - self._moments[0][0]
                _, within, error = mean(self._moments)
                spread = within + mean((means - mean(means)) ** 2)
                pooled |= {"rmse": np.sqrt(error.mean()), "r2": _explained(error, spread)}
        if "balanced_accuracy" in pooled:
            rows, right = self._classes
            pooled["balanced_accuracy"] = np.mean(right[rows > 0] / rows[rows > 0])
        if "auc" in pooled:
            pooled["auc"] = _area(*self._ranks[1:])
        return _plain(pooled)


def _rounded(ranks: np.ndarray) -> np.ndarray:
    """Where there are too many scores, join neighbours that hold a tiny share of either class."""
    if ranks.shape[1] <= 2 * RANKS:
        return ranks
    share = (ranks[1:] / np.maximum(ranks[1:].sum(axis=1, keepdims=True), 1)).mean(axis=0)
    groups = np.floor((share.cumsum() - share / 2) * RANKS)  # by its middle, so a large tie stays alone
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    middles = (starts + np.append(starts[1:], len(groups)) - 1) // 2
    return np.vstack([ranks[0, middles], np.add.reduceat(ranks[1:], starts, axis=1)])
