"""Classes from any table."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from backpass.engine.examples import as_dense
from backpass.errors import InputError, require
from backpass.estimators.table import BaseTableEstimator
from backpass.estimators.table_settings import ClassifierSettings
from backpass.tables.libraries import is_a

MAX_LABELS_CHECKED = 1 << 20


class Classifier(ClassifierSettings, ClassifierMixin, BaseTableEstimator):
    """An ensemble of networks that needs no preparation of the data and no tuning. See docs/tables.md.

    X may hold numbers of any scale, categories, booleans, dates, times and missing values. y is a class for
    each row, or rows x labels of 0 and 1. A setting left at None is chosen from the table. `class_weight` is
    "balanced" or a dict. `categorical` to `date_order` override the guesses about X: see docs/files.md.
    `trials`, `time_limit` and `checkpoint` are for long jobs: see docs/scaling.md.

    After `fit`, `metrics_` has the scores to expect on new rows beside a constant's, and `left_out_` says
    which columns are not used and why.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = Classifier(random_state=0).fit(X, y)
    >>> model.predict(X[::70]), model.predict_proba(X).shape, model.metrics_["model"]["accuracy"] > 0.9
    (array([0, 1, 2]), (178, 3), True)
    """

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted; or for a multilabel y, the numbers of its columns."""
        assert self.model_.target.classes is not None
        return self.model_.target.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, rows x classes, in the order of `classes_`."""
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, which is never 0."""
        return np.log(self._predictions(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, or rows x labels of 0 and 1."""
        P = self._predictions(X)
        is_multilabel = self.model_.target.task == "multilabel"
        return (P > 0.5).astype(int) if is_multilabel else self.classes_[P.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. y and `sample_weight` may name columns of X."""
        Y, P, weights = self._outcomes(X, y, sample_weight)
        right = P.argmax(axis=1) == Y if Y.ndim == 1 else ((P > 0.5) == Y).all(axis=1)
        return float(np.average(right, weights=weights))

    def _checked(self, y: Any) -> Any:
        if is_a(y, "polars", "LazyFrame") or np.ma.is_masked(y):
            return y
        values = np.asarray(as_dense(y, "y"))
        if values.shape[1:] == (1,):
            y, values = y.iloc[:, 0] if hasattr(y, "iloc") else values[:, 0], column_or_1d(values, warn=True)
        some = values[:MAX_LABELS_CHECKED]
        if some.dtype.kind == "O":  # a gap is named later, with its row
            listed = [x for x in some.tolist() if isinstance(x, str) or str(x) not in ("None", "nan", "<NA>")]
            is_mixed = len({isinstance(x, str) for x in listed}) > 1
            require(not is_mixed, "y mixes text and numbers: make its classes all of one type")
            some = np.array(listed)
        kind = type_of_target(np.nan_to_num(some, posinf=0, neginf=0), "y", raise_unknown=True)
        if kind not in ("binary", "multiclass", "multilabel-indicator"):
            way = "use Regressor" if kind.startswith("continuous") else "fit a Classifier for each column"
            raise InputError(f"Unknown label type: {kind}. y must be classes, or columns of 0 and 1: {way}")
        return 1 * (values > 0) if kind == "multilabel-indicator" and some.max() > 1 else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
