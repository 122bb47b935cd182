"""What `Classifier` and `Regressor` share: scikit-learn's conventions around a `TableModel`."""

import os
import warnings
from abc import ABC, abstractmethod
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from backpass.engine.examples import Inputs, is_sparse, row_weights
from backpass.errors import InputError, require
from backpass.estimators.plain import from_plain, to_plain
from backpass.maths.losses import Loss
from backpass.models import table_fit
from backpass.models.recipe import Recipe
from backpass.models.table_fit import Rows
from backpass.models.table_model import TableModel
from backpass.models.table_rows import form_of, ordering, without
from backpass.models.targets import Task
from backpass.reports.progress import progress
from backpass.tables.columns import Table
from backpass.tables.frames import from_frame
from backpass.tables.options import ReadOptions


class BaseTableEstimator(BaseEstimator, ABC):
    model_: TableModel

    def _remember(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    @abstractmethod
    def _targets(self, y: np.ndarray) -> tuple[Task, np.ndarray | None, Loss | None]:
        """The task, its classes and its loss."""

    @abstractmethod
    def _rows(self, X: Any, y: np.ndarray, weights: np.ndarray, classes: np.ndarray | None) -> Rows: ...

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        split_by: Any = None,
        validation: Any = None,
    ) -> Self:
        """Train on X, a data frame, an array or a sparse matrix. y has a value or a row for each of its rows.

        `groups` keeps rows with the same value together when rows are held out, and `split_by` holds out
        those with the latest values. Each is a value for each row, or the name of a column of X; a column of
        groups is not a feature. `validation` is `(X, y)` or `(X, y, sample_weight)`, in place of the folds.
        """
        require(y is not None, f"{type(self).__name__} requires y to be passed, but the target y is None")
        recipe, y, notes = self._recipe(), _dense(y), []
        table = self._features(X, groups)
        count = table.rows if isinstance(table, Table) else table.shape[0]
        require(y.ndim in (1, 2) and len(y) == count, f"X has {count} rows, but y has the shape {y.shape}")
        task, classes, loss = self._targets(y)
        rows = self._rows(table, y, _weights(sample_weight, count), classes)
        groups, group_column = ordering(table, groups, "groups", count)
        rows = replace(rows, groups=groups, times=ordering(table, split_by, "split_by", count)[0])
        if isinstance(table, Table):
            rows, notes = replace(rows, X=without(table, [group_column])), list(table.notes)
        if validation is not None:
            require(
                isinstance(validation, tuple | list) and len(validation) in (2, 3),
                "validation must be (X, y)",
            )
            held_X, held_y, held_weights = (*validation, None)[:3]
            held_y = _dense(held_y)
            validation = self._rows(held_X, held_y, _weights(held_weights, len(held_y)), classes)
            require(
                validation.Y.shape[1:] == rows.Y.shape[1:], "the validation set's y has another shape than y"
            )
        with progress(bool(self.verbose)) as on_epoch:
            model = table_fit.fit(
                rows, task, classes, loss, recipe, validation=validation, tell=notes.append, on_epoch=on_epoch
            )
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self._hold(replace(model, estimator=form_of(table, flat=y.ndim == 1)))

    def _hold(self, model: TableModel) -> Self:
        self.model_, self.n_features_in_ = model, model.estimator["features"]
        self.metrics_, self.left_out_ = model.summary["metrics"], model.summary["left_out"]
        self.__dict__.pop("feature_names_in_", None)
        if names := model.estimator["names"]:
            self.feature_names_in_ = np.array(names, object)
        return self

    def _recipe(self) -> Recipe:
        state = self.random_state
        seed = int(state) if isinstance(state, Integral) else int(check_random_state(state).randint(2**31))
        return Recipe(
            seed=seed, **{f.name: getattr(self, f.name) for f in fields(Recipe) if f.name != "seed"}
        )

    def _features(self, X: Any, groups: Any) -> Any:
        if is_sparse(X):
            Inputs(X, X.shape[-1], np.dtype(np.float64))  # for its checks
            return X.tocsr()
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and not shape[1]:
            raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
        table = from_frame(
            X, options=ReadOptions(categorical=self.categorical or (), numeric=self.numeric or ())
        )
        require(table.rows, "X has no rows")
        return table

    def _predictions(self, X: Any) -> np.ndarray:
        if "model_" not in self.__dict__:
            check_is_fitted(self)
        if (isinstance(X, np.ndarray) or is_sparse(X)) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self.model_.predict(X, self.n_jobs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `backpass.load` and the command line open."""
        check_is_fitted(self)
        settings = {
            name: to_plain(x) for name, x in self.get_params().items() if name not in ("n_jobs", "verbose")
        }
        replace(self.model_, estimator=self.model_.estimator | {"parameters": settings}).save(path)

    @classmethod
    def restore(cls, model: TableModel) -> Self:
        return cls(**{name: from_plain(x) for name, x in model.estimator["parameters"].items()})._hold(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _dense(y: Any) -> np.ndarray:
    require(not np.ma.is_masked(y), "y has masked values: leave their rows out")
    return np.asarray(y.toarray() if is_sparse(y) else y)


def _weights(given: Any, rows: int) -> np.ndarray:
    return np.ones(rows) if given is None else row_weights(given, rows)
