"""From a table and its targets to a `TableModel`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.engine import threads
from backpass.engine.examples import Examples, Inputs
from backpass.engine.parameters import Parameters
from backpass.engine.ramps import Ramps
from backpass.engine.trainer import Trainer
from backpass.errors import require
from backpass.maths.losses import Loss
from backpass.models import calibration, folds
from backpass.models.features import Features
from backpass.models.held_out import HeldOut
from backpass.models.recipe import Recipe, first_weights
from backpass.models.table_model import FLOAT32, Fitted, TableModel, encoded, scores, typed
from backpass.models.targets import Target, Task, strays
from backpass.tables.columns import Categories, Table
from backpass.tables.encoding_fit import fit_encoding, fit_sparse_encoding
from backpass.training.members import Epoch, Focus, Member, side_by_side


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, as a `Table` or as SciPy's sparse rows, with all else that is known of each row."""

    X: Any
    Y: np.ndarray  # as `Target` describes it
    weights: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def where(self, kept: np.ndarray) -> "Rows":
        if kept.all():
            return self
        X = self.X
        if isinstance(X, Table):
            values = {
                name: Categories(v.codes[kept], v.levels) if isinstance(v, Categories) else v[kept]
                for name, v in X.values.items()
            }
            X = replace(X, values=values, rows=int(kept.sum()))
        others = (self.Y, self.weights, self.groups, self.times)
        return Rows(X if isinstance(X, Table) else X[kept], *(x if x is None else x[kept] for x in others))  # type: ignore[arg-type]


def fit(
    rows: Rows,
    task: Task,
    classes: np.ndarray | None,
    loss: Loss | None,
    recipe: Recipe,
    *,
    validation: Rows | None = None,
    tell: Callable[[str], None],
    on_epoch: Callable[[Epoch], bool | None] | None = None,
    on_held_out: Callable[[HeldOut], None] | None = None,
) -> TableModel:
    """`validation.X` may be anything that `predict` takes. `tell` gets what the user should know.

    `on_epoch` stops the training by returning True. `on_held_out` gets the rows that were scored.
    """
    rows = _usable(rows, task, tell)
    target = Target.of(task, rows.Y, rows.weights, classes, loss)
    dealing, *seeds = np.random.default_rng(recipe.seed).spawn(1 + recipe.members)
    parts = folds.deal(
        recipe.folds, rows.Y if rows.Y.ndim == 1 else rows.Y[:, 0], rows.groups, rows.times, dealing
    )
    left_out: dict[str, str] = {}
    if isinstance(rows.X, Table):
        signals = target.signals(rows.Y)
        spare_folds = np.arange(len(parts)) % recipe.folds + recipe.folds
        encoding, matrix, left_out = fit_encoding(
            rows.X, signals, rows.weights, np.where(parts < 0, spare_folds, parts // 2)
        )
        features = Features(encoding, matrix, signals)
        for reason in dict.fromkeys(left_out.values()):
            tell(_left_out_note([name for name, why in left_out.items() if why == reason], reason))
    else:
        encoding, features = fit_sparse_encoding(rows.X), None  # type: ignore[assignment]
        matrix = encoding.matrix(rows.X)  # type: ignore[call-arg]
    Y, weights, count = rows.Y, rows.weights, len(parts)
    if validation:
        require(len(validation.Y) >= 2, "the validation set needs at least 2 rows")
        matrix = _stacked(matrix, encoded(encoding, validation.X))
        require(matrix.shape[0] == count + len(validation.Y), "the validation set's X and y differ in length")
        Y, weights = np.concatenate([Y, validation.Y]), np.concatenate([weights, validation.weights])
        parts = np.concatenate([np.full(count, folds.SPARE), dealing.permutation(len(validation.Y)) % 2])

    inputs = Inputs(matrix, matrix.shape[1], FLOAT32)
    inputs.finite()
    workers = min(recipe.members, threads.allowed(recipe.n_jobs))
    job = _Job(
        recipe,
        target,
        inputs,
        features,
        target.for_network(Y),
        weights,
        parts,
        recipe.n_jobs if workers == 1 else 1,
    )
    members = [job.member(index, random) for index, random in enumerate(seeds)]
    history = []
    with closing(side_by_side(members, workers)) as epochs:  # type: ignore[type-var]
        for epoch in epochs:
            history.append(epoch)
            if on_epoch and on_epoch(epoch):
                break

    held_out, A = calibration.held_out(
        members, halves=[0] if rows.times is not None and not validation else [0, 1]
    )
    summary = {
        "rows": count,
        "left_out": left_out,
        "planned_epochs": history[-1].epochs,
        "training_loss": [epoch.training_loss for epoch in history],
        "validation_loss": [
            epoch.validation_loss if np.isfinite(epoch.validation_loss) else None for epoch in history
        ],
        "metrics": scores(target, Y[held_out], target.predictions(A), weights[held_out]),
    }
    calibration.calibrate(members)
    if on_held_out:
        table, first = (typed(encoding, validation.X), count) if validation else (typed(encoding, rows.X), 0)
        judges = np.column_stack([np.isin(held_out, member.validation) for member in members])
        scored = Y[held_out], weights[held_out], target.predictions(A), judges
        on_held_out(HeldOut(table, matrix[first:], held_out - first, *scored, typed(encoding, rows.X), True))
    return TableModel(encoding, target, tuple(Fitted(m.weights, m.ramps) for m in members), summary)


@dataclass(frozen=True, eq=False)
class _Job:
    """What the members share."""

    recipe: Recipe
    target: Target
    inputs: Inputs
    features: Features | None
    Y: np.ndarray
    weights: np.ndarray
    parts: np.ndarray
    n_jobs: int | None

    def member(self, index: int, random: np.random.Generator) -> Member:
        recipe, parts, inputs, style = self.recipe, self.parts, self.inputs, self.recipe.style(index)
        fold_count = int(parts.max()) // 2 + 1
        trains_on = parts // 2 != index % fold_count
        design = self.features and self.features.design(style, trains_on, random)
        if design:
            inputs = inputs.through(Ramps(design.ramps, inputs.columns))
        architecture = recipe.architecture(inputs.columns, self.target)
        weighted = None if (self.weights == self.weights[0]).all() else self.weights
        examples = Examples(architecture, FLOAT32, inputs, self.Y, weighted)
        # All members plan for the same number of rows, so that they take the same number of epochs.
        planned = max(1, len(parts) - int(np.count_nonzero(parts >= 0)) // fold_count)
        optimizer = recipe.optimizer(self.target, planned)
        settings = recipe.settings(
            architecture, planned, not design, int(random.integers(2**32)), self.n_jobs
        )
        weights = first_weights(architecture, self.target, design.sizes if design else np.ones(1), random)
        parameters = Parameters(architecture, FLOAT32, optimizer.slots).load(weights)
        rows, validation = np.flatnonzero(trains_on), np.flatnonzero(~trains_on)
        trainer, focus = Trainer(parameters, examples, len(rows), optimizer, settings), None
        if design:
            (focus := Focus(trainer, design.columns, style.focus)).sharpen(weights)
        return Member(trainer, rows, validation, parts[validation] % 2, random, focus)


def _usable(rows: Rows, task: Task, tell: Callable[[str], None]) -> Rows:
    rows = rows.where(rows.weights > 0)
    if task == "regression" and (stray := strays(rows.Y)).any():
        value = rows.Y[stray].flat[np.abs(rows.Y[stray]).argmax()]
        tell(f"left out {stray.sum():,} row(s) whose target, such as {value:g}, lies far from all the others")
        return rows.where(~stray)
    return rows


def _left_out_note(names: Sequence[str], reason: str) -> str:
    listed = ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
    return f"left out the column{'s' * (len(names) > 1)} {listed}: {reason}"


def _stacked(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    from scipy import sparse

    return sparse.vstack([first, second], "csr")
