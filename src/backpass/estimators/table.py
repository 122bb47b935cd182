"""What `Classifier` and `Regressor` share: scikit-learn's conventions around a `TableModel`."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from backpass.engine.examples import is_sparse
from backpass.errors import require
from backpass.estimators.table_settings import TableSettings
from backpass.maths.losses import regression_loss
from backpass.storage.parameters import from_plain, to_plain
from backpass.tables.options import DEFAULTS, GUESSES, ReadOptions
from backpass.tabular import checkpoint, stored
from backpass.tabular.dataset import read_dataset
from backpass.tabular.fit import Run, fit
from backpass.tabular.held_out import HeldOut
from backpass.tabular.labelled import Labelled
from backpass.tabular.model import TableModel
from backpass.tabular.recipe import UNSAVED, Recipe
from backpass.tabular.roles import Roles, target_names
from backpass.tabular.target import Task
from backpass.training.progress import Epoch, progress

if TYPE_CHECKING:
    from backpass.report.page import Report
    from backpass.tabular.attribution import Attribution


@contextmanager
def _warning(depth: int = 0) -> Iterator[list[str]]:
    """A list for notes, which become warnings at the line of the caller's caller."""
    notes: list[str] = []
    yield notes
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=4 + depth)


class BaseTableEstimator(TableSettings, BaseEstimator):
    _task: ClassVar[Task]

    def _checked(self, y: Any) -> Any:
        """A y that is given as values, after the checks that scikit-learn expects."""
        return y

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

        y, `sample_weight`, `groups` and `split_by` may each name a column of X, and y may be a list of names.
        A large polars LazyFrame or memory-mapped array is never held whole.

        `groups` keeps rows with the same value together when rows are held out, and is not a feature.
        `split_by` holds out the rows with the latest values. `validation` is `(X, y)` or
        `(X, y, sample_weight)`, in place of the folds.

        `callback(epoch)` is called after each epoch with its `number`, `epochs`, `training_loss` and
        `validation_loss`, and stops the training by returning True. `report` names an HTML file to write,
        about the held-out rows.
        """
        if report is not None:
            is_writable = Path(report).parent.is_dir() and not Path(report).is_dir()
            require(is_writable, f"cannot write the report {report}: name a file in a folder that exists")
        require(y is not None, f"{type(self).__name__} requires y to be passed, but the target y is None")
        is_pair = validation is None or (isinstance(validation, tuple | list) and len(validation) in (2, 3))
        require(is_pair, "validation must be (X, y) or (X, y, sample_weight)")
        recipe, options = self._recipe(), ReadOptions(**{name: getattr(self, name) for name in GUESSES})
        if self.checkpoint is not None:
            checkpoint.prepare(self.checkpoint)
        with _warning() as notes, ExitStack() as cleanup:
            roles = Roles(y if target_names(X, y) else self._checked(y), sample_weight, groups, split_by)
            tell = notes.append
            dataset = read_dataset(X, roles, self._task, options, recipe.seed, tell, cleanup)
            if validation is not None:
                held, *held_roles = validation
                dataset = dataset.with_validation(held, Roles(*held_roles), sample_weight, options, tell)
            with progress(bool(self.verbose), callback) as on_epoch:
                model, held_out, interrupt, _ = fit(dataset, recipe, Run(tell, on_epoch, self.checkpoint))
            if interrupt:
                raise interrupt
        self._hold(model)
        if report is not None:
            from backpass.report import analysis

            name = getattr(y, "name", None)
            analysis.report(model, held_out, self.n_jobs, target=name, notes=notes).save(report)
        return self

    def _hold(self, model: TableModel) -> Self:
        self.model_: TableModel = model
        self.n_features_in_ = model.usage.features
        self.metrics_, self.left_out_ = model.summary["metrics"], model.summary["left_out"]
        self.__dict__.pop("feature_names_in_", None)
        if not all(map(str.isdecimal, names := model.usage.names or [])):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _recipe(self) -> Recipe:
        state = self.random_state
        if not isinstance(state, Integral):
            # A run can only go on from a checkpoint if it draws what the first run drew.
            is_fixed = state is None and self.checkpoint is not None
            state = 0 if is_fixed else check_random_state(state).randint(2**31)
        settings: Any = {f.name: getattr(self, f.name, None) for f in fields(Recipe) if f.name != "seed"}
        settings["loss"] = regression_loss(settings["loss"]) if self._task == "regression" else None
        return Recipe(seed=int(state), **settings)

    def _predictions(self, X: Any) -> np.ndarray:
        self._check(X)
        with _warning(depth=1) as notes:
            return self.model_.predict(X, notes.append, self.n_jobs)

    def _check(self, X: Any) -> None:
        if "model_" not in self.__dict__:
            check_is_fitted(self)
        if (isinstance(X, np.ndarray) or is_sparse(X)) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            schema = self.model_.schema
            require(
                schema and X.shape[1] == schema.width,  # with the columns that y and the weights named
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input.",
            )

    def _outcomes(self, X: Any, y: Any, weights: Any) -> tuple[np.ndarray, ...]:
        """Y as `Target` describes it, the predictions and the weights."""
        self._check(X)
        with _warning(depth=1) as notes, ExitStack() as cleanup:
            labelled = Labelled.for_model(self.model_, X, Roles(y, weights), DEFAULTS, notes.append, cleanup)
            parts = [(rows.Y, P, rows.weights) for rows, P in labelled.predicted(self.model_, self.n_jobs)]
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def attribute(self, X: Any, output: Any = None, *, baseline: Any = None) -> "Attribution":  # noqa: UP037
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
        with _warning() as notes:
            return attribute(self.model_, X, notes.append, output, baseline, self.n_jobs)

    def report(self, X: Any, y: Any) -> "Report":  # noqa: UP037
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
        with _warning() as notes, ExitStack() as cleanup:
            rows = Labelled.for_model(self.model_, X, Roles(y), DEFAULTS, notes.append, cleanup).sample()
        held_out = HeldOut.of(self.model_, rows, self.n_jobs)
        name = y if isinstance(y, str) else getattr(y, "name", None)
        return analysis.report(self.model_, held_out, self.n_jobs, target=name, notes=notes)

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
        stored.save(self.model_, settings, path)

    @classmethod
    def restore(cls, model: TableModel) -> Self:
        return cls(**{name: from_plain(x) for name, x in model.usage.parameters.items()})._hold(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
