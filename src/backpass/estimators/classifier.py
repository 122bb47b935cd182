"""Classes from any table."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from backpass.errors import InputError, require
from backpass.estimators.table import BaseTableEstimator
from backpass.maths.activations import Activation
from backpass.maths.losses import Loss
from backpass.tabular.metrics import LEAST_PROBABILITY
from backpass.tabular.target import Task


class Classifier(ClassifierMixin, BaseTableEstimator):
    """An ensemble of networks that needs no preparation of the data and no tuning. See docs/tables.md.

    X may hold numbers of any scale, categories, booleans, dates, times and missing values. y is a class for
    each row, or rows x labels of 0 and 1. A setting left at None is chosen from the table. `categorical` and
    `numeric` name columns whose kind should not be guessed. `class_weight` is "balanced" or a dict.
    `trials`, `time_limit` and `checkpoint` are for long jobs: see docs/scaling.md.

    After `fit`, `metrics_` has held-out scores beside a constant's, and `left_out_` says which columns are
    not used and why.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = Classifier(random_state=0).fit(X, y)
    >>> model.predict(X[::70]), model.predict_proba(X).shape, model.metrics_["model"]["accuracy"] > 0.9
    (array([0, 1, 2]), (178, 3), True)
    """

    def __init__(
        self,
        *,
        class_weight: dict[Any, float] | str | None = None,
        width: int | None = None,
        depth: int | None = None,
        activation: str | Activation | None = None,
        dropout: float | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        members: int | None = None,
        trials: int = 1,
        time_limit: float | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        categorical: Sequence[str] | None = None,
        numeric: Sequence[str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted; or for a multilabel y, the numbers of its columns."""
        assert self.model_.target.classes is not None
        return self.model_.target.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, rows x classes, in the order of `classes_`."""
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, kept finite."""
        return np.log(np.maximum(self._predictions(X), LEAST_PROBABILITY))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, or rows x labels of 0 and 1."""
        P = self._predictions(X)
        return (
            (P > 0.5).astype(int)
            if self.model_.target.task == "multilabel"
            else self.classes_[P.argmax(axis=1)]
        )

    def _targets(self, y: np.ndarray) -> tuple[Task, np.ndarray | None, Loss | None]:
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if y.dtype.kind in "Of":
            absent = [
                row
                for row, label in enumerate(y.ravel().tolist())
                if label is None or str(label) in ("nan", "<NA>", "NaT")
            ]
            require(
                not absent,
                f"Input y contains NaN or None in {len(absent):,} row(s), first at {absent[:1]}: drop them",
            )
        kind = type_of_target(np.array(y.tolist()) if y.dtype.kind == "O" else y, "y", raise_unknown=True)
        if kind == "multilabel-indicator":
            return "multilabel", np.arange(y.shape[1]), None
        if kind not in ("binary", "multiclass"):
            way = "use Regressor" if kind.startswith("continuous") else "fit a Classifier for each column"
            raise InputError(f"Unknown label type: {kind}. y must be classes, or columns of 0 and 1: {way}")
        try:
            return "classification", np.unique(y), None
        except TypeError:
            raise InputError("y mixes text and numbers: make its classes all of one type") from None

    def _encoded(self, y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
        assert classes is not None
        if y.size > len(y):
            return 1.0 * (y > 0)
        y = y.ravel()
        codes = classes.searchsorted(y).clip(max=len(classes) - 1)
        require((classes[codes] == y).all(), "the validation set has a class that the training rows lack")
        return codes

    def _scored(self, y: np.ndarray) -> np.ndarray:
        """A class that the model does not know is -1, and counts as wrong."""
        self._targets(y)  # for its checks
        if y.size > len(y):
            return 1.0 * (y > 0)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        return np.array([known.get(label, -1) for label in y.ravel().tolist()], int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
