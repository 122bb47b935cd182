"""scikit-learn's rules for a stochastic fit: its validation split, learning rates and stopping."""

import math
import warnings
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from backpass.engine.examples import Examples
from backpass.engine.parameters import Parameters
from backpass.engine.prediction_jobs import Wanted
from backpass.engine.predictor import predict
from backpass.engine.trainer import Cost, Settings, Trainer
from backpass.engine.weights import Weights
from backpass.errors import DivergenceError, require
from backpass.estimators import mlp_settings
from backpass.training import loop
from backpass.training.stopping import Plateau

if TYPE_CHECKING:
    from backpass.estimators.mlp import BaseMLP

CLASSIFYING = ("logistic", "softmax")  # their decisions are made on the logits
ADAPTIVE_DIVISOR = 5
ADAPTIVE_FLOOR = 1e-6
KEPT_CELLS = 1 << 18  # a kept trainer keeps its chunk alive; on a larger one, setting up again costs little


@dataclass
class Descent:
    """What `partial_fit` carries from call to call."""

    parameters: Parameters
    plateau: Plateau = field(default_factory=Plateau)
    slowed: float = 1.0  # the learning rate over its initial value
    trainer: Trainer | None = None  # the last call's, while the estimator's parameters stay the same

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"trainer": None}


def run(mlp: "BaseMLP", weights: Weights, examples: Examples, random: Any, incremental: bool) -> Cost | None:
    """Train, and set the estimator's history. Returns the last cost, if there was a finite one."""
    require(not (incremental and mlp.early_stopping), "partial_fit does not support early_stopping=True")
    rows, held_out = _split(mlp, examples, random) if mlp.early_stopping else (np.arange(examples.rows), None)
    trainer = _trainer(mlp, weights, examples, len(rows), random, incremental)
    descent = mlp._descent
    assert descent
    costs = _epochs(mlp, trainer, rows, random, 1 if incremental else mlp.max_iter)
    last, plateau = None, descent.plateau
    if held_out is None:
        with loop.keeping(trainer, weights):
            for last in costs:  # noqa: B007 - it is the result
                plateau.is_new_best(mlp.loss_, mlp.tol)
                mlp.best_loss_ = plateau.best
        return last
    try:
        for last in costs:  # noqa: B007
            score = _score(mlp, descent.parameters, examples, held_out)
            if plateau.is_new_best(-score, mlp.tol):
                mlp.best_validation_score_ = score
                descent.parameters.store(weights)
    except DivergenceError as error:
        mlp.validation_scores_.append(math.nan)
        mlp._descent = None
        warnings.warn(
            f"{error} The model keeps the best weights before that.", ConvergenceWarning, stacklevel=5
        )
    return last


def _trainer(
    mlp: "BaseMLP", weights: Weights, examples: Examples, rows: int, random: Any, incremental: bool
) -> Trainer:
    descent = mlp.__dict__.get("_descent") if incremental else None
    trainer = descent and descent.trainer
    if not (trainer and trainer.examples.rows == examples.rows and trainer.turn_to(examples)):
        optimizer = mlp_settings.optimizer(mlp)
        shape, kept = (weights.architecture, weights.dtype, optimizer.slots), descent and descent.parameters
        if not (descent and kept and (kept.architecture, kept.dtype, kept.slots) == shape):
            descent = mlp._descent = Descent(Parameters(*shape))
        seed = int(random.randint(2**31)) if mlp.dropout else 0
        settings = Settings(
            _batch_size(mlp, rows), mlp.alpha, dropout=mlp.dropout, seed=seed, n_jobs=mlp.n_jobs
        )
        trainer = Trainer(descent.parameters, examples, rows, optimizer, settings)
        small = rows * examples.inputs.columns <= KEPT_CELLS
        descent.trainer = trainer if incremental and small and not mlp.dropout else None
    trainer.parameters.load(weights)
    return trainer


def _epochs(mlp: "BaseMLP", trainer: Trainer, rows: np.ndarray, random: Any, count: int) -> Any:
    """Each epoch's cost. Before the next, the caller has judged it on the plateau."""
    descent, schedule = mlp._descent, mlp.learning_rate if mlp.solver == "sgd" else "constant"
    assert descent
    mlp.n_iter_, trainer.rate = 0, mlp.learning_rate_init * descent.slowed
    # The order within a full batch changes only rounding, and no one sees the rest of a seed's own stream.
    needless = trainer.settings.batch_size >= len(rows) and isinstance(mlp.random_state, Integral)  # type: ignore[operator]
    for cost in loop.epochs(trainer, rows, count, random.shuffle if mlp.shuffle and not needless else None):
        mlp.n_iter_, mlp.t_, mlp.loss_ = mlp.n_iter_ + 1, mlp.t_ + len(rows), mlp._reported(cost)
        mlp.loss_curve_.append(mlp.loss_)
        if mlp.verbose:
            print(f"Iteration {mlp.n_iter_}, loss = {mlp.loss_:.8f}")
        yield cost
        if schedule == "invscaling":
            descent.slowed = (mlp.t_ + 1) ** -mlp.power_t
        if descent.plateau.bad_epochs > mlp.n_iter_no_change:
            goes_on = schedule == "adaptive" and trainer.rate > ADAPTIVE_FLOOR
            if mlp.verbose:
                watched = "validation score" if mlp.early_stopping else "training loss"
                then = (
                    f"The learning rate is now {trainer.rate / ADAPTIVE_DIVISOR:g}" if goes_on else "Stopping"
                )
                print(
                    f"The {watched} has not gained tol={mlp.tol:g} in {mlp.n_iter_no_change} epochs. {then}."
                )
            if not goes_on:
                mlp._converged = True
                return
            descent.slowed, descent.plateau.bad_epochs = descent.slowed / ADAPTIVE_DIVISOR, 0
        trainer.rate = mlp.learning_rate_init * descent.slowed


def _batch_size(mlp: "BaseMLP", rows: int) -> int:
    if mlp.batch_size == "auto":
        return mlp_settings.AUTO_BATCH
    if mlp.batch_size > rows:
        warnings.warn(
            f"`batch_size` is larger than the {rows} samples, and is clipped to that.", stacklevel=7
        )
    return int(mlp.batch_size)


def _split(mlp: "BaseMLP", examples: Examples, random: Any) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.model_selection import train_test_split

    is_binary = mlp.out_activation_ == "logistic" and mlp.n_outputs_ == 1
    rows, held_out = train_test_split(
        np.arange(examples.rows),
        test_size=mlp.validation_fraction,
        stratify=examples.Y > 0 if is_binary else None,
        random_state=random,
    )
    require(
        len(held_out) >= 2, "The validation set is too small: raise validation_fraction, or bring more rows."
    )
    for part, name in (rows, "training"), (held_out, "validation"):
        counts = examples.weights is None or examples.weights[part].any()
        require(counts, f"every row of the {name} set has a sample_weight of zero: leave those rows out")
    return rows, held_out


def _score(mlp: "BaseMLP", parameters: Parameters, examples: Examples, held_out: np.ndarray) -> float:
    wanted: Wanted = "logits" if mlp.out_activation_ in CLASSIFYING else "activations"
    A = predict(parameters, examples.inputs, rows=held_out, wanted=wanted, n_jobs=mlp.n_jobs)
    weights = None if examples.weights is None else examples.weights[held_out]
    with np.errstate(all="ignore"):
        score = mlp._validation_score(A, examples.Y[held_out], weights) if np.isfinite(A).all() else math.nan
    mlp.validation_scores_.append(score)
    if mlp.verbose:
        print(f"Validation score: {score:f}")
    return score
