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
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from backpass.engine.examples import is_sparse, row_weights
from backpass.errors import InputError, require
from backpass.estimators.given import Given, is_streamable, targets_of
from backpass.maths.losses import Loss
from backpass.storage.parameters import from_plain, to_plain
from backpass.tables.options import ReadOptions
from backpass.tables.streams import open_stream
from backpass.tabular import checkpoint
from backpass.tabular.encoding import Encoding
from backpass.tabular.fit import Problem, Run, fit
from backpass.tabular.held_out import HeldOut
from backpass.tabular.model import TableModel
from backpass.tabular.recipe import UNSAVED, Recipe
from backpass.tabular.rows import Rows
from backpass.tabular.target import Task
from backpass.training.progress import Epoch, progress

if TYPE_CHECKING:
    from backpass.report.page import Report
    from backpass.tabular.attribution import Attribution


class BaseTableEstimator(BaseEstimator, ABC):
    model_: TableModel

    def _remember(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    @abstractmethod
    def _targets(self, y: np.ndarray) -> tuple[Task, np.ndarray | None, Loss | None]:
        """The task, its classes and its loss."""

    @abstractmethod
    def _encoded(self, y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
        """Y as `Target` describes it."""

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

        y may also name a column of X. A large polars LazyFrame or memory-mapped array is never held whole.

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
        require(y is not None, f"{type(self).__name__} requires y to be passed, but the target y is None")
        recipe, notes, held_out = self._recipe(), list[str](), list[HeldOut]()
        if self.checkpoint is not None:
            checkpoint.prepare(self.checkpoint)
        options = ReadOptions(categorical=self.categorical or (), numeric=self.numeric or ())
        with Given(X, y, sample_weight, groups, split_by, options, recipe.seed) as given:
            labels, class_rows = given.labels(is_classifier(self))
            task, classes, loss = self._targets(labels)
            rows, everything = given.rows(lambda y: self._encoded(y, classes), class_rows)
            held = None if validation is None else self._validation(validation, classes, rows)
            problem = Problem(
                rows, task, classes, loss, getattr(self, "class_weight", None), held, everything
            )
            with progress(bool(self.verbose), callback) as on_epoch:
                on_held_out = None if report is None else held_out.append
                run = Run(notes.append, on_epoch, on_held_out, checkpoint=self.checkpoint)
                model = fit(problem, recipe, run)
        for note in (notes := [*given.notes, *notes]):
            warnings.warn(note, stacklevel=2)
        self._hold(replace(model, estimator=given.form))
        if report is not None:
            from backpass.report import analysis

            name = y if isinstance(y, str) else getattr(y, "name", None)
            analysis.report(self.model_, held_out[0], self.n_jobs, target=name, notes=notes).save(report)
        return self

    def _validation(self, validation: Any, classes: np.ndarray | None, training: Rows) -> Rows:
        require(
            isinstance(validation, tuple | list) and len(validation) in (2, 3), "validation must be (X, y)"
        )
        X, y, weights = (*validation, None)[:3]
        Y = self._encoded(targets_of(X, y), classes)
        require(Y.shape[1:] == training.Y.shape[1:], "the validation set's y has another shape than y")
        return Rows(X, Y, np.ones(len(Y)) if weights is None else row_weights(weights, len(Y)))

    def _hold(self, model: TableModel) -> Self:
        self.model_, self.n_features_in_ = model, model.estimator["features"]
        self.metrics_, self.left_out_ = model.summary["metrics"], model.summary["left_out"]
        self.__dict__.pop("feature_names_in_", None)
        if names := model.estimator["names"]:
            self.feature_names_in_ = np.array(names, object)
        return self

    def _recipe(self) -> Recipe:
        state = self.random_state
        if not isinstance(state, Integral):
            # A run can only go on from a checkpoint if it draws what the first run drew.
            is_fixed = state is None and self.checkpoint is not None
            state = 0 if is_fixed else check_random_state(state).randint(2**31)
        settings = {f.name: getattr(self, f.name) for f in fields(Recipe) if f.name != "seed"}
        return Recipe(seed=int(state), **settings)

    def _predictions(self, X: Any) -> np.ndarray:
        self._check(X)
        model = self.model_
        if type(X) is np.ndarray or not (is_streamable(X) and isinstance(model.encoding, Encoding)):
            return model.predict(X, self.n_jobs)
        with open_stream(X) as stream:
            tables = stream.pieces(model.encoding.columns)
            return np.concatenate([model.predict(table, self.n_jobs) for table in tables])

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
        from backpass.tabular.attribution import attribute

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
        from backpass.report import analysis

        self._check(X)
        Y, target = self._scored(targets_of(X, y)), self.model_.target
        wanted = () if target.task == "classification" else target.constant.shape
        require(
            Y.shape[1:] == wanted, f"y has the shape {np.shape(y)}, unlike the y that the model was fitted to"
        )
        held_out = HeldOut.of(self.model_, X, Y, np.ones(len(Y), bool), self.n_jobs)
        return analysis.report(self.model_, held_out, self.n_jobs, target=getattr(y, "name", None))

    def _scored(self, y: np.ndarray) -> np.ndarray:
        """Y as `Target` describes it."""
        return self._encoded(y, None)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the encoding and all the networks as one ONNX graph, with an input for each column in use.

        A classifier gives `probabilities` and `label`, and a regressor `prediction`. See docs/export.md.

        >>> from backpass import Regressor
        >>> Regressor(epochs=5).fit({"size": [1.5, 2.5, 4.0, 7.5]}, [3, 5, 8, 15]).to_onnx("sizes.onnx")
        """
        from backpass.export.graphs import table_graph

        check_is_fitted(self)
        table_graph(self.model_).write(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `backpass.load` and the command line open."""
        check_is_fitted(self)
        settings = {name: to_plain(x) for name, x in self.get_params().items() if name not in UNSAVED}
        replace(self.model_, estimator=self.model_.estimator | {"parameters": settings}).save(path)

    @classmethod
    def restore(cls, model: TableModel) -> Self:
        return cls(**{name: from_plain(x) for name, x in model.estimator["parameters"].items()})._hold(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
