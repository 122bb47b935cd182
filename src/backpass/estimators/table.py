"""What `Classifier` and `Regressor` share: scikit-learn's conventions around a `TableModel`."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from backpass.engine.examples import Inputs, is_sparse, row_weights
from backpass.errors import InputError, require
from backpass.estimators.plain import from_plain, to_plain
from backpass.maths.losses import Loss
from backpass.models import table_fit
from backpass.models.held_out import HeldOut
from backpass.models.recipe import Recipe
from backpass.models.table_fit import Rows
from backpass.models.table_model import TableModel
from backpass.models.table_rows import form_of, ordering, without
from backpass.models.targets import Task
from backpass.reports.progress import progress
from backpass.tables.columns import Table
from backpass.tables.frames import from_frame
from backpass.tables.options import ReadOptions
from backpass.training.members import Epoch

if TYPE_CHECKING:
    from backpass.models.attribution import Attribution
    from backpass.reports.page import Report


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
        callback: Callable[[Epoch], object] | None = None,
        report: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train on X, a data frame, an array or a sparse matrix. y has a value or a row for each of its rows.

        `groups` keeps rows with the same value together when rows are held out, and `split_by` holds out
        those with the latest values. Each is a value for each row, or the name of a column of X; a column of
        groups is not a feature. `validation` is `(X, y)` or `(X, y, sample_weight)`, in place of the folds.

        `callback(epoch)` is called after each epoch with its `number`, `epochs`, `training_loss` and
        `validation_loss`, and stops the training by returning True. `report` names an HTML file to write,
        about the held-out rows.
        """
        if report is not None:
            is_writable = Path(report).parent.is_dir() and not Path(report).is_dir()
            require(is_writable, f"cannot write the report {report}: name a file in a folder that exists")
        target_name = getattr(y, "name", None)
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
        held_out: list[HeldOut] = []
        with progress(bool(self.verbose), callback) as on_epoch:
            model = table_fit.fit(
                rows,
                task,
                classes,
                loss,
                recipe,
                validation=validation,
                tell=notes.append,
                on_epoch=on_epoch,
                on_held_out=None if report is None else held_out.append,
            )
        for note in notes:
            warnings.warn(note, stacklevel=2)
        self._hold(replace(model, estimator=form_of(table, flat=y.ndim == 1)))
        if report is not None:
            from backpass.models import reporting

            reporting.report(self.model_, held_out[0], self.n_jobs, target=target_name, notes=notes).save(
                report
            )
        return self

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
        self._check(X)
        return self.model_.predict(X, self.n_jobs)

    def _check(self, X: Any) -> None:
        if "model_" not in self.__dict__:
            check_is_fitted(self)
        if (isinstance(X, np.ndarray) or is_sparse(X)) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def attribute(self, X: Any, output: Any = None, *, baseline: Any = None) -> "Attribution":
        """How much each column moves each row's prediction away from a baseline row's. See docs/reasons.md.

        The result's `values` is rows x columns, and a row of it sums to `prediction - baseline`. `output` is
        the class whose probability is explained, by default each row's likeliest, or the number of one of
        several outputs. `baseline` is one row like X's, by default the medians and the commonest categories.

        >>> from backpass import Regressor
        >>> X = np.random.default_rng(0).normal(size=(300, 2))
        >>> model = Regressor(random_state=0, members=1).fit(X, 3 * X[:, 0])
        >>> abs(model.attribute([[1.0, 1.0]], baseline=[[0.0, 0.0]]).values.round())
        array([[3., 0.]])
        """
        from backpass.models.attribution import attribute

        self._check(X)
        return attribute(self.model_, X, output, baseline, self.n_jobs)

    def report(self, X: Any, y: Any) -> "Report":
        """Scores, plots and warnings for rows that the model was not trained on. See docs/report.md.

        The result renders in a notebook, and its `save(path)` writes one HTML file.

        >>> from backpass import Regressor
        >>> X = np.random.default_rng(0).normal(size=(400, 3))
        >>> model = Regressor(random_state=0, members=1).fit(X[:300], X[:300, 1] + X[:300, 2] / 2)
        >>> list(model.report(X[300:], X[300:, 1] + X[300:, 2] / 2).importance)
        ['2', '3', '1']
        """
        from backpass.models import reporting

        self._check(X)
        Y, target = self._scored(_dense(y)), self.model_.target
        wanted = () if target.task == "classification" else target.constant.shape
        require(
            Y.shape[1:] == wanted, f"y has the shape {np.shape(y)}, unlike the y that the model was fitted to"
        )
        held_out = HeldOut.of(self.model_, X, Y, np.ones(len(Y), bool), self.n_jobs)
        return reporting.report(self.model_, held_out, self.n_jobs, target=getattr(y, "name", None))

    def _scored(self, y: np.ndarray) -> np.ndarray:
        """Y as `Target` describes it."""
        return self._rows(None, y, np.ones(len(y)), None).Y

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the encoding and all the networks as one ONNX graph, with an input for each column in use.

        A classifier gives `probabilities` and `label`, and a regressor `prediction`. See docs/export.md.

        >>> from backpass import Regressor
        >>> Regressor(epochs=5).fit({"size": [1.5, 2.5, 4.0, 7.5]}, [3, 5, 8, 15]).to_onnx("sizes.onnx")
        """
        from backpass.models.exporting import table_graph

        check_is_fitted(self)
        table_graph(self.model_).write(path)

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
