"""What a report is made from: plain numbers and names, with no model behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Interval = tuple[float, float]


class Skill(NamedTuple):
    """The share of a constant prediction's loss, or of its mistakes, that the model removes."""

    key: str
    value: float
    interval: Interval | None


class Effect(NamedTuple):
    """How the prediction moves with one column."""

    column: str
    values: Any  # numbers, datetime64 or labels
    curves: Mapping[Any, np.ndarray]  # by class or output, a number for each value
    codes: Sequence[int] = ()  # the number of each of those among the classes, which gives it its colour
    is_local: bool = True  # False for the mean prediction of the rows that have each value


class Slice(NamedTuple):
    """Rows with a value or a range of one column, and the mean error on them and on the others."""

    column: str
    values: str
    rows: int
    error: float
    elsewhere: float


class Confusion(NamedTuple):
    actual: Any
    predicted: Any
    rows: int
    share: float  # of the actual class


class Terms(NamedTuple):
    """Of a column of free text."""

    column: str
    towards: str  # a class, or "higher" or "lower"
    terms: Sequence[str]  # the strongest first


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
    intervals: Mapping[str, Interval]
    skill: Skill | None
    were_seen: bool  # whether new rows were, after all, among those of training
    summary: Mapping[str, Any]
    members: int
    columns: Sequence[ColumnUse]
    notes: Sequence[str]
    importance: dict[str, float]  # the rise in the loss when a column is shuffled, the largest first
    shuffled_rows: int
    giveaways: Sequence[str]  # columns that settle the target alone
    slices: Sequence[Slice]
    confusions: Sequence[Confusion]
    effects: Sequence[Effect]
    words: Sequence[Terms]
    surface: Surface | None
    layers: Sequence[Layer]
