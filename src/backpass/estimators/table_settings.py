"""The parameters of `Classifier` and `Regressor`, as docs/tables.md describes them.

They stand apart from scikit-learn's classes, beside which mypy lets a dataclass take any argument.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from backpass.maths.activations import Activation
from backpass.maths.losses import Loss
from backpass.tables.options import DateOrder, DecimalMark, Name


@dataclass(kw_only=True, eq=False, repr=False)
class TableSettings:
    width: int | None = None
    depth: int | None = None
    activation: str | Activation | None = None
    dropout: float | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    members: int | None = None
    trials: int = 1
    time_limit: float | None = None
    checkpoint: str | os.PathLike[str] | None = None
    categorical: Sequence[Name] | None = None
    numeric: Sequence[Name] | None = None
    text: Sequence[Name] | None = None
    drop: Sequence[Name] | None = None
    keep_case: Sequence[Name] | None = None
    missing: Sequence[str | float] | None = None
    not_missing: Sequence[str | float] | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierSettings(TableSettings):
    class_weight: dict[Any, float] | str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RegressorSettings(TableSettings):
    loss: str | Loss = "squared_error"
