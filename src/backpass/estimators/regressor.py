"""Numbers from any table."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from backpass.estimators.table import BaseTableEstimator
from backpass.estimators.table_settings import RegressorSettings
from backpass.tabular.metrics import r2


class Regressor(RegressorSettings, RegressorMixin, BaseTableEstimator):
    """An ensemble of networks that needs no preparation of the data and no tuning. See docs/tables.md.

    X is as for `Classifier`, and y is a number of any scale for each row, or rows x outputs. `loss` is
    "squared_error", "absolute_error", "huber", "quantile" or "poisson". `Quantile(0.9)` sets the quantile,
    and `Huber(delta)` the bend, in units of the target's spread.

    >>> X = np.linspace(0, 1e6, 200)[:, None]
    >>> model = Regressor(random_state=0).fit(X, np.sin(X[:, 0] / 1e5) / 1000)
    >>> model.predict(X).shape, model.metrics_["model"]["r2"] > 0.99
    ((200,), True)
    """

    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row, or rows x outputs."""
        P = self._predictions(X)
        return P.ravel() if self.model_.usage.flat else P

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, as the mean over the outputs. y and `sample_weight` may name columns of X."""
        return r2(*self._outcomes(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
