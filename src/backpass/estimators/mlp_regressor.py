"""The drop-in for scikit-learn's `MLPRegressor`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from backpass.engine.examples import Examples
from backpass.engine.trainer import Cost
from backpass.errors import require
from backpass.estimators.mlp import BaseMLP, has_epochs
from backpass.estimators.mlp_settings import CONSTRAINTS, MLPRegressorSettings
from backpass.maths.losses import Loss, Poisson, SquaredError, regression_loss
from backpass.tabular.metrics import r2


class MLPRegressor(MLPRegressorSettings, RegressorMixin, BaseMLP):
    """scikit-learn's `MLPRegressor` on backpass's engine: the same parameters, attributes and numbers.

    It adds `n_jobs` (the most threads, which never changes a result), `dropout` (the share of hidden units
    left out in training), all of backpass's activations, and the losses "absolute_error", "huber" and
    "quantile". Pass `Huber(delta)` or `Quantile(quantile)` to set those. `coefs_[l]` is fan_in x fan_out.
    For data that is not scaled numbers, use `Regressor`.

    >>> X = np.linspace(-1, 1, 50)[:, None]
    >>> model = MLPRegressor(solver="lbfgs", random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[-0.9], [0.3]]).round(1)
    array([0.8, 0.1])
    """

    _parameter_constraints: ClassVar = CONSTRAINTS | {"loss": [str, Loss]}
    _better_choice = "Regressor"

    @available_if(has_epochs)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over X (rows x features) and y (rows, or rows x outputs).

        >>> len(MLPRegressor().partial_fit([[0]], [1]).partial_fit([[1]], [3]).loss_curve_)
        2
        """
        return self._fit(X, y, sample_weight, None, incremental=True)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row of X (rows x features), or rows x outputs.

        >>> MLPRegressor(solver="lbfgs").fit([[0], [1]], [[1, 2], [3, 4]]).predict([[0.5]]).shape
        (1, 2)
        """
        A = self._outputs(X)
        return A.ravel() if A.shape[1] == 1 else A

    def _targets(self, y: Any, classes: Any, fresh: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        require(isinstance(y, np.ndarray), "y must be dense: convert it with y.toarray()")
        output = "exp" if isinstance(regression_loss(self.loss), Poisson) else "identity"
        return y, 1 if y.ndim == 1 else y.shape[1], output

    def _loss(self, dtype: np.dtype) -> Loss:
        return regression_loss(self.loss)

    def _reported(self, cost: Cost) -> float:
        """scikit-learn reports squared error as a mean over the outputs, though it descends on their sum."""
        is_mean = self.n_outputs_ > 1 and isinstance(self._weights.architecture.loss, SquaredError)
        return (cost.loss / self.n_outputs_ if is_mean else cost.loss) + cost.penalty

    def _validation_score(self, A: np.ndarray, Y: np.ndarray, weights: np.ndarray | None) -> float:
        return r2(Y, A, weights)

    def _constant_loss(self, examples: Examples) -> float:
        architecture, Y = examples.architecture, examples.Y
        with np.errstate(all="ignore"):
            mean = np.average(Y, axis=0, weights=examples.weights)
            z = np.log(mean) if self.out_activation_ == "exp" else mean
            losses = architecture.loss.value(architecture.output, z, mean, Y).sum(axis=1)
            return float(np.average(losses, weights=examples.weights))
