"""The drop-in for scikit-learn's `MLPClassifier`."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from backpass.engine.examples import Examples, is_sparse
from backpass.engine.predictor import NAN_OUTPUT
from backpass.engine.weights import PRECISIONS
from backpass.errors import InputError, require
from backpass.estimators.mlp import BaseMLP, has_epochs
from backpass.estimators.mlp_settings import CONSTRAINTS, MLPClassifierSettings
from backpass.maths.activations import log_softmax, softplus
from backpass.maths.losses import CrossEntropy, Loss
from backpass.training.class_weights import class_factors

CLIPPED_LOSSES = {dtype: CrossEntropy(ceiling=-math.log(np.finfo(dtype).eps)) for dtype in PRECISIONS}


def _labels(y: Any) -> np.ndarray:
    """The sorted classes. scikit-learn judges any y that might not be labels at all."""
    if type(y) is np.ndarray and y.ndim == 1:
        if y.dtype.kind in "biuU":
            return np.unique(y)
        # Sorting millions of Python strings is slow, and Ctrl-C waits for it.
        if y.dtype.kind == "O" and set(map(type, y)) == {str}:
            return np.array(sorted(set(y)))
    return unique_labels(y)


class MLPClassifier(MLPClassifierSettings, ClassifierMixin, BaseMLP):
    """scikit-learn's `MLPClassifier` on backpass's engine: the same parameters, attributes and numbers.

    It adds `n_jobs` (the most threads, which never changes a result), `dropout` (the share of hidden units
    left out in training), `class_weight` ("balanced" or a dict) and all of backpass's activations.
    `coefs_[l]` is fan_in x fan_out. For data that is not scaled numbers, use `Classifier`.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MLPClassifier(max_iter=1000, random_state=0).fit(X, y)
    >>> model.predict(X[::50]), model.predict_proba(X).shape
    (array([0, 1, 2]), (150, 3))
    """

    _parameter_constraints: ClassVar = CONSTRAINTS | {"class_weight": [None, dict, StrOptions({"balanced"})]}
    _better_choice = "Classifier"
    _label_form = "column"  # or "dense" or "sparse", for a multilabel y
    classes_: np.ndarray

    @available_if(has_epochs)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch over X (rows x features) and y. The first call lists all the `classes` that will come.

        >>> MLPClassifier().partial_fit([[0], [1]], ["a", "b"], classes=["a", "b", "c"]).n_outputs_
        3
        """
        return self._fit(X, y, sample_weight, classes, incremental=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row of X (rows x features), or rows x labels of 0 and 1.

        >>> model = MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
        >>> model.predict([[1], [0]]).tolist()
        ['yes', 'no']
        """
        if self._label_form == "column":
            decided = self._outputs(X, "classes")
            return self.classes_.take(decided, mode="clip")
        Z = self._outputs(X, "logits")
        require(not np.isnan(Z).any(), NAN_OUTPUT)
        marks = (Z > 0).astype(int)
        return sparse.csr_matrix(marks) if self._label_form == "sparse" else marks

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x classes, in the order of `classes_`.

        >>> model = MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
        >>> model.predict_proba([[1]]).round(1)
        array([[0., 1.]])
        """
        A = self._outputs(X)
        return np.concatenate([1 - A, A], axis=1) if A.shape[1] == 1 else A

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Rows x classes: the log of `predict_proba`, or where that has rounded to 0, from the logit.

        >>> model = MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
        >>> bool(np.isfinite(model.predict_log_proba([[1000]])).all())
        True
        """
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            logs = np.log(probabilities)
        if not probabilities.all():
            Z = self._outputs(X, "logits")
            Z = np.concatenate([-Z, Z], axis=1) if Z.shape[1] == 1 else Z
            exact = log_softmax(Z.T).T if self.out_activation_ == "softmax" else -softplus(-Z)
            logs = np.where(probabilities == 0, exact, logs)
        return logs

    def _targets(self, y: Any, classes: Any, fresh: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        present, known = _labels(y), vars(self).get("classes_")
        if classes is not None:
            listed = _labels(np.asarray(classes))
            if not (known is None or np.array_equal(known, listed)):
                raise InputError(
                    f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {known!r}"
                )
            known = listed
        require(
            known is not None or not incremental, "classes must be passed on the first call to partial_fit."
        )
        self.classes_ = known = present if known is None else known
        if not np.array_equal(known, present):
            if not incremental:
                raise InputError(
                    "warm_start can only be used where `y` has the same classes as in the previous call "
                    f"to fit. Previously got {known}, `y` has {present}"
                )
            if not set(present.tolist()) <= set(known.tolist()):
                raise InputError(
                    f"`y` has classes not in `self.classes_`. `self.classes_` has {known}. 'y' has {present}."
                )
        form = "column" if y.ndim == 1 else "sparse" if is_sparse(y) else "dense"
        if not (fresh or (form == "column") == (self._label_form == "column")):
            raise InputError("y must be multilabel in every call or in none")
        self._label_form = form
        if form != "column":
            marks = y.toarray() if form == "sparse" else y
            require(
                marks.shape[1] == len(known),
                f"y has {marks.shape[1]} labels, but there are {len(known)} classes",
            )
            return marks != 0, len(known), "logistic"
        codes = known.searchsorted(y)
        return (codes, len(known), "softmax") if len(known) > 2 else (codes, 1, "logistic")

    def _row_weights(self, y: Any, sample_weight: Any, incremental: bool) -> np.ndarray | None:
        weights = super()._row_weights(y, sample_weight, incremental)
        if self.class_weight is None:
            return weights
        require(y.ndim == 1, "class_weight needs one class a row: give sample_weight for a multilabel y")
        foreseen = not incremental or isinstance(self.class_weight, dict)
        require(foreseen, "partial_fit cannot balance classes that it has yet to see: give a dict")
        weights = np.ones(len(y)) if weights is None else weights
        totals = np.bincount(codes := self.classes_.searchsorted(y), weights, len(self.classes_))
        return weights * class_factors(totals, self.classes_, self.class_weight)[codes]

    def _loss(self, dtype: np.dtype) -> Loss:
        return CLIPPED_LOSSES[dtype]

    def _validation_score(self, A: np.ndarray, Y: np.ndarray, weights: np.ndarray | None) -> float:
        right = (A.argmax(1) if Y.ndim == 1 else A > 0) == Y
        return float(np.average(right if right.ndim == 1 else right.all(axis=1), weights=weights))

    def _constant_loss(self, examples: Examples) -> float:
        shares: np.ndarray
        if examples.Y.ndim == 1:
            shares = np.bincount(examples.Y, examples.weights)
            shares = shares / shares.sum()
        else:
            shares = np.average(examples.Y, axis=0, weights=examples.weights)
            shares = np.concatenate([shares, 1 - shares])
        return float(-shares[shares > 0] @ np.log(shares[shares > 0]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
