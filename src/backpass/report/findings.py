"""What a report is made from: plain numbers and names, with no model behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

LOSS_SCORES = (
    "pinball_loss",
    "poisson_deviance",
    "log_loss",
    "rmse",
)  # the first that a model has is its own
SCORE_NAMES = {"auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R\N{SUPERSCRIPT TWO}"}


def loss_key(scores: Mapping[str, Any]) -> str:
    return next(name for name in LOSS_SCORES if name in scores)


def score_name(key: str) -> str:
    return SCORE_NAMES.get(key, key.replace("_", " "))


class Effect(NamedTuple):
    """The mean prediction when every row is given each of some values of one column."""

    column: str
    values: Any  # numbers, datetime64 or labels
    curves: Mapping[Any, np.ndarray]  # by class or output, a number for each value


class Surface(NamedTuple):
    """A model of two numbers, over a grid. `predicted` is len(y) x len(x) x outputs."""

    names: Sequence[str]
    x: np.ndarray
    y: np.ndarray
    predicted: np.ndarray
    points: np.ndarray  # rows x 2
    targets: np.ndarray  # a class number or a number for each of those rows


class Layer(NamedTuple):
    """Means over the members. A share is None where the activation cannot do that."""

    units: int
    activation: str
    weight: float  # root mean square
    gradient: float  # likewise, of dW
    dead: float | None  # the share of units that no row turns on
    saturated: float | None  # the share of activations on a flat end


class ColumnUse(NamedTuple):
    name: str
    kind: str
    missing: float | None  # a share of the rows
    values: str  # their range, or the commonest
    left_out: str  # why, if it is


@dataclass(frozen=True, eq=False)
class Findings:
    """`Y` and `predicted` are as `tabular.metrics` takes them. `summary` is the model's, of its training."""

    task: str
    target: str
    source: str
    from_training: bool
    classes: Sequence[Any]  # or the names of a regression's outputs
    Y: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray
    scores: Mapping[str, Any]
    summary: Mapping[str, Any]
    members: int
    columns: Sequence[ColumnUse]
    notes: Sequence[str]
    importance: dict[str, float]  # the rise in the loss when a column is shuffled, the largest first
    shuffled_rows: int
    giveaways: Sequence[str]  # columns that settle the target alone
    effects: Sequence[Effect]
    surface: Surface | None
    layers: Sequence[Layer]
