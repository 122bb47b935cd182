"""The drop-ins' parameters: what each may be, and what it means to the engine."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, Options, StrOptions

from backpass.errors import InputError
from backpass.maths.activations import Activation
from backpass.maths.losses import Loss
from backpass.maths.optimizers import SGD, Adam, Optimizer

AUTO_BATCH = 200


# These stand apart from scikit-learn's classes, beside which mypy lets a dataclass take any argument.
@dataclass(kw_only=True, eq=False, repr=False)
class MLPSettings:
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 0.0001
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    n_jobs: int | None = None
    dropout: float = 0.0


@dataclass(eq=False, repr=False)
class MLPClassifierSettings(MLPSettings):
    hidden_layer_sizes: Any = (100,)
    activation: str | Activation = "relu"
    class_weight: dict[Any, float] | str | None = field(default=None, kw_only=True)


@dataclass(eq=False, repr=False)
class MLPRegressorSettings(MLPSettings):
    loss: str | Loss = "squared_error"
    hidden_layer_sizes: Any = (100,)
    activation: str | Activation = "relu"


def _from(low: float, kind: type = Real) -> Interval:
    return Interval(kind, low, None, closed="left")


_POSITIVE = Interval(Real, 0, None, closed="neither")
_FRACTION = Interval(Real, 0, 1, closed="left")
CONSTRAINTS: dict[str, list[Any]] = {
    "hidden_layer_sizes": ["array-like", _from(1, Integral)],
    "activation": [str, Activation],
    "solver": [StrOptions({"adam", "sgd", "lbfgs"})],
    "alpha": [_from(0)],
    "batch_size": [StrOptions({"auto"}), _from(1, Integral)],
    "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
    "learning_rate_init": [_POSITIVE],
    "power_t": [_from(0)],
    "max_iter": [_from(1, Integral)],
    "shuffle": ["boolean"],
    "random_state": ["random_state"],
    "tol": [_from(0)],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "momentum": [Interval(Real, 0, 1, closed="both")],
    "nesterovs_momentum": ["boolean"],
    "early_stopping": ["boolean"],
    "validation_fraction": [_FRACTION],
    "beta_1": [_FRACTION],
    "beta_2": [_FRACTION],
    "epsilon": [_POSITIVE],
    "n_iter_no_change": [_from(1, Integral), Options(Real, {np.inf})],
    "max_fun": [_from(1, Integral)],
    "n_jobs": [None, Integral],
    "dropout": [_FRACTION],
}


def hidden_sizes(mlp: Any) -> list[int]:
    sizes = mlp.hidden_layer_sizes
    sizes = list(sizes) if hasattr(sizes, "__iter__") else [sizes]
    if any(isinstance(size, Real) and size <= 0 for size in sizes):
        raise InputError(f"hidden_layer_sizes must be > 0, got {sizes}.")
    return sizes


def optimizer(mlp: Any) -> Optimizer:
    if mlp.solver == "sgd":
        return SGD(mlp.learning_rate_init, mlp.momentum, bool(mlp.nesterovs_momentum))
    return Adam(mlp.learning_rate_init, mlp.beta_1, mlp.beta_2, mlp.epsilon)
