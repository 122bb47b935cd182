"""A drop-in's `coefs_` and `intercepts_`, which users may edit or replace, as the engine's `Weights`."""

import operator
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from backpass.engine.examples import numbers
from backpass.engine.weights import PRECISIONS, Weights
from backpass.errors import InputError, require
from backpass.maths.activations import activation
from backpass.maths.architecture import Architecture
from backpass.maths.losses import Loss

DERIVED = ("_weights", "_copy", "_checked")  # attributes that are rebuilt when they are missing


class WithWeights(BaseEstimator, ABC):
    """After a fit the two lists are views of `_weights`, so prediction reads them where they lie."""

    out_activation_: str

    @abstractmethod
    def _loss(self, dtype: np.dtype) -> Loss: ...

    def _architecture(self, sizes: list[int], dtype: np.dtype) -> Architecture:
        hidden = activation(self.activation)
        return Architecture.of(sizes, [*[hidden] * (len(sizes) - 2), self.out_activation_], self._loss(dtype))

    def _adopt(self, weights: Weights) -> None:
        self._weights, self._built_with = weights, (self.activation, self.out_activation_)
        self.coefs_, self.intercepts_ = list(weights.W), list(weights.b)
        self.n_layers_, self.n_outputs_ = len(weights.W) + 1, weights.architecture.sizes[-1]

    def _dtype(self) -> np.dtype:
        layers = self._listed("coefs_")
        return PRECISIONS[getattr(layers[0], "dtype", None) != PRECISIONS[0]]

    def _listed(self, name: str) -> list[Any]:
        given = getattr(self, name)
        layers = list(given) if np.iterable(given) else []
        require(layers, f"{name} must be a list with an array for each layer")
        return layers

    def _present_weights(self, dtype: np.dtype, to_train: bool = False) -> Weights:
        """`coefs_` and `intercepts_` as they stand. They are copied unless they are the engine's views."""
        ours: Any = self.__dict__.get("_weights")
        usable = ours and ours.dtype == dtype and self._holds(ours)
        if usable and (not to_train or ours.architecture.loss == self._loss(dtype)):
            return ours
        W, b = ([numbers(x, dtype, name) for x in self._listed(name)] for name in ("coefs_", "intercepts_"))
        require(all(matrix.ndim == 2 for matrix in W), "coefs_ must list a fan_in x fan_out matrix a layer")
        sizes: list[Any] = [
            getattr(self, "n_features_in_", len(W[0])),
            *(matrix.shape[1] for matrix in W[:-1]),
            self.__dict__.get("n_outputs_", W[-1].shape[1]),
        ]
        architecture = self._architecture(sizes, dtype)
        given, wanted = [x.shape for x in W], architecture.shapes
        require(given == wanted, f"coefs_ has the shapes {given}, where {wanted} would fit together")
        counts, units = [x.size for x in b], list(architecture.sizes[1:])
        require(counts == units, f"intercepts_ has the sizes {counts}, where coefs_ needs {units}")
        # A kept copy keeps the engine's set-up from call to call.
        copy = None if to_train else self.__dict__.get("_copy")
        if not (copy and (copy.architecture, copy.dtype) == (architecture, dtype)):
            copy = Weights(architecture, dtype)
        if not to_train:
            self._copy = copy
        return copy.fill(W, [x.ravel() for x in b])

    def _holds(self, weights: Weights) -> bool:
        return (
            self._built_with == (self.activation, self.out_activation_)
            and type(self.coefs_) is type(self.intercepts_) is list
            and len(self.coefs_) == len(self.intercepts_) == len(weights.W)
            and all(map(operator.is_, self.coefs_, weights.W, strict=True))
            and all(map(operator.is_, self.intercepts_, weights.b, strict=True))
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in super().__getstate__().items() if name not in DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "coefs_" in state:
            with suppress(InputError):  # ill-fitting weights are reported when they are used
                self._adopt(self._present_weights(self._dtype(), to_train=True))
