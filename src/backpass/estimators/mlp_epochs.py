"""scikit-learn's rules for a stochastic fit: its validation split, learning rates and stopping."""

import math
import warnings
from abc import abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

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
from backpass.estimators.mlp_weights import WithWeights
from backpass.training import loop
from backpass.training.stopping import Plateau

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


class WithEpochs(WithWeights):
    """The training of a drop-in by SGD or Adam, and the history that it leaves."""

    _descent: Descent | None
    _converged: bool
    loss_curve_: list[float]
    validation_scores_: Any
    best_validation_score_: float | None
    best_loss_: float | None
    loss_: float
    n_iter_: int
    t_: int

    @abstractmethod
    def _validation_score(self, A: np.ndarray, Y: np.ndarray, weights: np.ndarray | None) -> float: ...

    def _reported(self, cost: Cost) -> float:
        return cost.loss + cost.penalty

    def _descend(self, weights: Weights, examples: Examples, random: Any, incremental: bool) -> Cost | None:
        """Train, and extend the history. Returns the last cost, if there was a finite one."""
        require(not (incremental and self.early_stopping), "partial_fit does not support early_stopping=True")
        self._open_history(incremental)
        rows, held_out = (
            self._split(examples, random) if self.early_stopping else (np.arange(examples.rows), None)
        )
        trainer = self._trainer(weights, examples, len(rows), random, incremental)
        descent, last = self._descent, None
        assert descent

        def after_epoch(cost: Cost) -> bool:
            nonlocal last
            last = cost
            self._record(cost, len(rows))
            if held_out is None:
                descent.plateau.is_new_best(self.loss_, self.tol)
                self.best_loss_ = descent.plateau.best
            elif descent.plateau.is_new_best(-self._score(descent.parameters, examples, held_out), self.tol):
                self.best_validation_score_ = self.validation_scores_[-1]
                descent.parameters.store(weights)
            self._converged = not self._goes_on(descent, trainer)
            return self._converged

        self.n_iter_, trainer.rate = 0, self.learning_rate_init * descent.slowed
        # The order within a full batch changes only rounding, and no one sees the rest of a seed's stream.
        needless = trainer.settings.batch_size >= len(rows) and isinstance(self.random_state, Integral)  # type: ignore[operator]
        shuffle = random.shuffle if self.shuffle and not needless else None
        try:
            with loop.keeping(trainer, weights) if held_out is None else nullcontext():
                loop.train(
                    trainer, loop.orders(rows, 1 if incremental else self.max_iter, shuffle), after_epoch
                )
        except DivergenceError as error:
            if held_out is None:
                raise
            self.validation_scores_.append(math.nan)
            self._descent = None
            warnings.warn(
                f"{error} The model keeps the best weights before that.", ConvergenceWarning, stacklevel=4
            )
        if not (incremental or self._converged) and self.n_iter_ == self.max_iter:
            warnings.warn(
                f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the optimization "
                "hasn't converged yet.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return last

    def _open_history(self, incremental: bool) -> None:
        curve = self.__dict__.get("loss_curve_", [])
        self.loss_curve_ = curve if incremental else list(curve)  # a failed fit leaves the old list as it was
        if self.early_stopping:
            self.validation_scores_ = list(self.__dict__.get("validation_scores_") or [])
            self.best_validation_score_, self.best_loss_ = -math.inf, None
        else:
            self.validation_scores_ = self.best_validation_score_ = None

    def _record(self, cost: Cost, rows: int) -> None:
        self.n_iter_, self.t_, self.loss_ = self.n_iter_ + 1, self.t_ + rows, self._reported(cost)
        self.loss_curve_.append(self.loss_)
        if self.verbose:
            print(f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}")

    def _goes_on(self, descent: Descent, trainer: Trainer) -> bool:
        """Whether another epoch is worth taking. If so, this sets its learning rate."""
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        if schedule == "invscaling":
            descent.slowed = (self.t_ + 1) ** -self.power_t
        if descent.plateau.bad_epochs > self.n_iter_no_change:
            slows = schedule == "adaptive" and trainer.rate > ADAPTIVE_FLOOR
            if self.verbose:
                watched = "validation score" if self.early_stopping else "training loss"
                then = (
                    f"The learning rate is now {trainer.rate / ADAPTIVE_DIVISOR:g}" if slows else "Stopping"
                )
                print(
                    f"The {watched} has not gained tol={self.tol:g} in {self.n_iter_no_change} epochs.",
                    f"{then}.",
                )
            if not slows:
                return False
            descent.slowed, descent.plateau.bad_epochs = descent.slowed / ADAPTIVE_DIVISOR, 0
        trainer.rate = self.learning_rate_init * descent.slowed
        return True

    def _trainer(
        self, weights: Weights, examples: Examples, rows: int, random: Any, incremental: bool
    ) -> Trainer:
        descent = self.__dict__.get("_descent") if incremental else None
        trainer = descent and descent.trainer
        if not (trainer and trainer.examples.rows == examples.rows and trainer.turn_to(examples)):
            optimizer = mlp_settings.optimizer(self)
            shape = weights.architecture, weights.dtype, optimizer.slots
            kept = descent and descent.parameters
            if not (descent and kept and (kept.architecture, kept.dtype, kept.slots) == shape):
                descent = self._descent = Descent(Parameters(*shape))
            seed = int(random.randint(2**31)) if self.dropout else 0
            settings = Settings(
                self._batch_size(rows), self.alpha, dropout=self.dropout, seed=seed, n_jobs=self.n_jobs
            )
            trainer = Trainer(descent.parameters, examples, rows, optimizer, settings)
            small = rows * examples.inputs.columns <= KEPT_CELLS
            descent.trainer = trainer if incremental and small and not self.dropout else None
        trainer.parameters.load(weights)
        return trainer

    def _batch_size(self, rows: int) -> int:
        if self.batch_size == "auto":
            return mlp_settings.AUTO_BATCH
        if self.batch_size > rows:
            warnings.warn(
                f"`batch_size` is larger than the {rows} samples, and is clipped to that.", stacklevel=6
            )
        return int(self.batch_size)

    def _split(self, examples: Examples, random: Any) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.model_selection import train_test_split

        is_binary = self.out_activation_ == "logistic" and self.n_outputs_ == 1
        rows, held_out = train_test_split(
            np.arange(examples.rows),
            test_size=self.validation_fraction,
            stratify=examples.Y > 0 if is_binary else None,
            random_state=random,
        )
        require(
            len(held_out) >= 2,
            "The validation set is too small: raise validation_fraction, or bring more rows.",
        )
        for part, name in (rows, "training"), (held_out, "validation"):
            counts = examples.weights is None or examples.weights[part].any()
            require(counts, f"every row of the {name} set has a sample_weight of zero: leave those rows out")
        return rows, held_out

    def _score(self, parameters: Parameters, examples: Examples, held_out: np.ndarray) -> float:
        wanted: Wanted = "logits" if self.out_activation_ in CLASSIFYING else "activations"
        A = predict(parameters, examples.inputs, rows=held_out, wanted=wanted, n_jobs=self.n_jobs)
        weights = None if examples.weights is None else examples.weights[held_out]
        with np.errstate(all="ignore"):
            score = (
                self._validation_score(A, examples.Y[held_out], weights) if np.isfinite(A).all() else math.nan
            )
        self.validation_scores_.append(score)
        if self.verbose:
            print(f"Validation score: {score:f}")
        return score
