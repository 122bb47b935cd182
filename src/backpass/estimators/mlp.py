"""What the two scikit-learn drop-ins share. docs/drop-in.md has the contract."""

import math
import operator
import os
import threading
import warnings
from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from backpass.engine.examples import Examples, all_finite, convertible, row_weights
from backpass.engine.prediction_jobs import Wanted
from backpass.engine.predictor import predict
from backpass.engine.trainer import Cost, Settings
from backpass.engine.weights import PRECISIONS, Weights
from backpass.errors import DivergenceError, require
from backpass.estimators import mlp_settings, mlp_stored
from backpass.estimators.mlp_epochs import WithEpochs
from backpass.maths import initialisers
from backpass.maths.activations import Sigmoid, activation
from backpass.maths.optimizers import LBFGS
from backpass.storage import model_file
from backpass.training import diagnosis, lbfgs

_ARRAY_CHECKS = {
    "accept_sparse": ["csr", "csc"],
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": False,
}
_streams = threading.local()


def has_epochs(mlp: Any) -> bool:
    if mlp.solver == "lbfgs":
        raise AttributeError("partial_fit is only available for stochastic optimizers, which lbfgs is not.")
    return True


def _random_stream(random_state: Any) -> Any:
    """As `check_random_state`. Seeding a stream again is twenty times as fast as making one."""
    if not isinstance(random_state, Integral):
        return check_random_state(random_state)
    if not hasattr(_streams, "stream"):
        _streams.stream = np.random.RandomState()
    _streams.stream.seed(random_state)
    return _streams.stream


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which outlast a small prediction, would hand X back as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in PRECISIONS and X.size > 0


class BaseMLP(WithEpochs):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = mlp_settings.CONSTRAINTS
    _better_choice: ClassVar[str]

    @abstractmethod
    def _targets(self, y: Any, classes: Any, fresh: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        """Y as the engine takes it, the number of outputs, and their activation."""

    @abstractmethod
    def _constant_loss(self, examples: Examples) -> float:
        """The loss of predicting the targets' mean."""

    def _row_weights(self, y: Any, sample_weight: Any, incremental: bool) -> np.ndarray | None:
        return None if sample_weight is None else row_weights(sample_weight, y.shape[0])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X (rows x features, dense or sparse) and y (rows, or rows x outputs).

        >>> from backpass import MLPRegressor
        >>> model = MLPRegressor(hidden_layer_sizes=5, solver="lbfgs").fit([[0, 1], [1, 0]], [1, 3])
        >>> [W.shape for W in model.coefs_]
        [(2, 5), (5, 1)]
        """
        return self._fit(X, y, sample_weight, None, incremental=False)

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any, incremental: bool) -> Self:
        """Bad input leaves the estimator as it was, and so does divergence unless the fit started afresh."""
        before = dict(self.__dict__)
        fresh = not ("coefs_" in before and (incremental or self.warm_start))
        try:
            if not (self._has_same_parameters() and incremental):
                self._validate_params()
                if descent := self.__dict__.get("_descent"):
                    descent.trainer = None
            if fresh:
                self._forget()
            random = _random_stream(self.random_state)
            weights, examples = self._prepare(X, y, sample_weight, classes, fresh, incremental, random)
            self._converged = False
            cost: Cost | None
            if self.solver == "lbfgs":
                cost = self._minimise(weights, examples)
            else:
                cost = self._descend(weights, examples, random, incremental)
        except Exception as error:
            self.__dict__.clear()
            self.__dict__.update(before)
            if isinstance(error, DivergenceError):
                self._forget() if fresh else self.__dict__.pop("_descent", None)
            raise
        except BaseException:
            if not hasattr(self, "coefs_"):  # interrupted before there was a new model
                self.__dict__.clear()
                self.__dict__.update(before)
            raise
        if cost and not incremental:
            self._warn_of_failure(cost, examples)
        return self

    def _has_same_parameters(self) -> bool:
        """Whether they are the very objects that were checked last time."""
        present = operator.itemgetter(*self._parameter_constraints)(self.__dict__)
        checked = self.__dict__.get("_checked")
        self._checked = present
        return checked is not None and all(map(operator.is_, present, checked, strict=True))

    def _forget(self) -> None:
        for name in list(self.__dict__):
            if name.endswith("_") or name in ("_descent", "_weights", "_copy"):
                delattr(self, name)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, fresh: bool, incremental: bool, random: Any
    ) -> tuple[Weights, Examples]:
        X, y = self._checked_pair(X, y, fresh)
        Y, outputs, output = self._targets(y, classes, fresh, incremental)
        self.out_activation_ = output
        if fresh:
            sizes = [X.shape[1], *mlp_settings.hidden_sizes(self), outputs]
            weights = Weights(self._architecture(sizes, X.dtype), X.dtype)
        else:
            weights = self._present_weights(self._dtype(), to_train=True)
            weights.require_finite()
            self.__dict__.setdefault("t_", 0)  # weights that were assigned have no history
        rows = self._row_weights(y, sample_weight, incremental)
        examples = Examples(weights.architecture, weights.dtype, X, Y, rows, checked=not fresh)
        if fresh:
            factor = 2 if isinstance(activation(self.activation), Sigmoid) else 6
            for W, b in zip(weights.W, weights.b, strict=True):
                initialisers.glorot_uniform(W, b, factor, random)
            self.n_iter_ = self.t_ = 0
        self._adopt(weights)
        return weights, examples

    def _checked_pair(self, X: Any, y: Any, fresh: bool) -> tuple[Any, Any]:
        X, y = convertible(X, "X"), convertible(y, "y")
        usual = _is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1]
        numeric = not hasattr(self, "class_weight")
        usual = usual and ((y.dtype.kind in "iuf" and all_finite(y)) if numeric else y.dtype.kind in "biuU")
        if usual and fresh:
            self.n_features_in_ = X.shape[1]
        elif not (usual and self._expects(X)):
            X, y = validate_data(
                self, X, y, reset=fresh, multi_output=True, y_numeric=numeric, **_ARRAY_CHECKS
            )
        return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y

    def _expects(self, X: np.ndarray) -> bool:
        known = self.__dict__
        return X.shape[1] == known.get("n_features_in_") and "feature_names_in_" not in known

    def _minimise(self, weights: Weights, examples: Examples) -> Cost:
        require(not self.dropout, "dropout needs solver='adam' or 'sgd': L-BFGS follows the exact gradient")
        costs: list[float] = []
        settings, optimizer = Settings(l2=self.alpha, n_jobs=self.n_jobs), LBFGS(self.tol, self.max_fun)
        try:
            outcome = lbfgs.minimise(
                weights, examples, settings, optimizer, self.max_iter, costs, self._reported
            )
        finally:
            self.n_iter_, self.loss_ = max(0, len(costs) - 1), costs[-1] if costs else math.nan
        self._converged = outcome.converged
        if not outcome.converged:
            warnings.warn(
                f"lbfgs failed to converge after {self.n_iter_} iteration(s): {outcome.message}. "
                "Raise max_iter or max_fun, or scale the data.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return outcome.cost

    def _warn_of_failure(self, cost: Cost, examples: Examples) -> None:
        if not cost.loss >= self._constant_loss(examples) > 0 or (examples.Y[0] == examples.Y).all():
            return
        if cause := diagnosis.bad_scale(examples):
            cause += ". Scale the data"
        elif self._converged:
            cause = "the features may say nothing about y, or the learning rate may not suit. Try another"
        else:
            return  # it was cut short, and has said so
        warnings.warn(
            f"The fit is no better than a constant prediction: {cause}, or use "
            f"backpass.{self._better_choice}, which scales the data and sets the rate for you.",
            ConvergenceWarning,
            stacklevel=4,
        )

    def _outputs(self, X: Any, wanted: Wanted = "activations") -> np.ndarray:
        weights: Any = self.__dict__.get("_weights")
        usual = weights and type(X) is np.ndarray and X.dtype == weights.dtype and X.ndim == 2 and len(X)
        if not (usual and self._expects(X) and self._holds(weights)):
            check_is_fitted(self)
            X = convertible(X, "X")
            if not (_is_plain(X) and self._expects(X)):
                X = validate_data(self, X, reset=False, **_ARRAY_CHECKS)
            weights = self._present_weights(X.dtype if X.dtype.itemsize == 8 else self._dtype())
        return predict(weights, X, wanted=wanted, n_jobs=self.n_jobs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `backpass.load` opens. It holds no pickle.

        >>> from backpass import MLPRegressor
        >>> MLPRegressor(solver="lbfgs").fit([[0.0], [1.0]], [1.0, 3.0]).save("line.safetensors")
        """
        check_is_fitted(self)
        model_file.write(mlp_stored.record_of(self), path)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph whose input `X` is rows x features, in the precision of `coefs_`.

        A classifier gives `probabilities` and `label`, and a regressor `prediction`. See docs/export.md.

        >>> from backpass import MLPRegressor
        >>> MLPRegressor(solver="lbfgs").fit([[0.0], [1.0]], [1.0, 3.0]).to_onnx("line.onnx")
        """
        from backpass.export.graphs import drop_in_graph

        check_is_fitted(self)
        weights = self._present_weights(self._dtype())
        drop_in_graph(weights, getattr(self, "classes_", None), vars(self)).write(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
