"""A fast multilayer perceptron that shows its work.

Names load on first use, so that a program pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "SGD": "maths.optimizers",
    "Adam": "maths.optimizers",
    "AdamW": "maths.optimizers",
    "LBFGS": "maths.optimizers",
    "LevenbergMarquardt": "maths.optimizers",
    "Classifier": "estimators.classifier",
    "Regressor": "estimators.regressor",
    "Network": "network",
    "MLPClassifier": "estimators.mlp_classifier",
    "MLPRegressor": "estimators.mlp_regressor",
    "load": "loading",
    "from_sklearn": "estimators.mlp_from_sklearn",
    "LeakyReLU": "maths.activations",
    "Huber": "maths.losses",
    "Quantile": "maths.losses",
    "Cosine": "maths.schedules",
    "Exponential": "maths.schedules",
    "InverseTime": "maths.schedules",
    "check": "checking",
    "InputError": "errors",
    "DivergenceError": "errors",
}
_MODULES = {"plots": "report.plots"}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
