"""How one member is shaped and trained: the one recipe for all tables, scaled by their size and shape.

It starts from RealMLP (Holzmueller et al. 2024, arXiv 2407.04491). docs/tables.md has its scores.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.maths import initialisers
from backpass.maths.architecture import Architecture
from backpass.maths.optimizers import AdamW
from backpass.maths.schedules import Cosine
from backpass.tabular.recipe import Recipe
from backpass.tabular.styles import Style
from backpass.tabular.target import Target

BATCH_SIZES = 16, 256
MANY_ROWS = 500_000  # from here on a batch is twice as large, which makes a row cheaper
RANK_ROWS = 1536  # in a batch from each rank, which repays the exchange of gradients,
MIN_SHARED_STEPS = 1000  # unless that would leave training with fewer steps than this
MAX_SHARED_RATE = 3  # times that of one rank
STEPS_IN_AN_EPOCH = 8  # the fewest that the batch size aims for
STEPS, GROWTH = 1700, 0.35  # so many rows get as many steps, and more rows get more by this power
EPOCHS = 16, 128
MAX_ROWS_SEEN = 6_000_000  # by a member, beyond which a large table gets fewer than the fewest epochs
RATES = {"classification": 0.16, "multilabel": 0.16, "regression": 0.1}  # over the root of a layer's fan-in
BIAS_RATE = 0.1  # times the same
NARROWEST = 64  # a hidden layer learns no faster than one this wide, or its ReLUs die
SPARSE_INPUTS = 256  # a sparse row moves few weights, so its layer learns as fast as one this narrow
REGRESSION_DECAY = 0.4  # times a classifier's, whose logits would otherwise grow without end
WARM_UP = 0.05
FEW_ROWS, FEW_ROWS_DROPOUT = 500, 0.15
BIAS_SIZE = 0.2


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """Whatever the user has set stays as it is."""

    recipe: Recipe
    style: Style
    target: Target
    rows: int  # that a member trains on
    ranks: int

    def _setting(self, name: str) -> Any:
        given = getattr(self.recipe, name)
        return getattr(self.style, name) if given is None else given

    def architecture(self, inputs: int) -> Architecture:
        hidden, target = [self._setting("width")] * self._setting("depth"), self.target
        activations = [*[self._setting("activation")] * len(hidden), target.activation]
        return Architecture.of([inputs, *hidden, target.outputs], activations, target.loss)

    @property
    def _usual_batch(self) -> int:
        least, most = BATCH_SIZES
        size = 2 ** round(math.log2(self.rows / STEPS_IN_AN_EPOCH))
        return int(np.clip(size, least, most * (2 if self.rows >= MANY_ROWS else 1)))

    @property
    def _own_batch(self) -> int:
        return int(self._usual_batch * self.style.batch)

    @property
    def _batch(self) -> int:
        if self.ranks == 1:
            return self._own_batch
        rows_seen = self.rows * (self.recipe.epochs or self._usual_epochs)
        return max(self._own_batch, min(RANK_ROWS * self.ranks, rows_seen // MIN_SHARED_STEPS))

    @property
    def _usual_epochs(self) -> int:
        epochs = STEPS * (self.rows / STEPS) ** GROWTH / math.ceil(self.rows / self._usual_batch)
        return int(max(2, self.style.length * min(np.clip(epochs, *EPOCHS), MAX_ROWS_SEEN / self.rows)))

    def optimizer(self) -> AdamW:
        # Adam's rate grows with the root of the batch, which keeps the noise in its steps the same.
        shared = min(MAX_SHARED_RATE, math.sqrt(self._batch / self._own_batch))
        rate = self.recipe.learning_rate or RATES[self.target.task] * self.style.rate * shared
        steps = max(self.recipe.epochs or 0, self._usual_epochs) * math.ceil(self.rows / self._batch)
        decay = self.style.decay * (REGRESSION_DECAY if self.target.task == "regression" else 1)
        return AdamW(rate, beta2=0.95, weight_decay=decay / (rate * steps))

    def settings(self, architecture: Architecture, sparse: bool, seed: int, n_jobs: int | None) -> Settings:
        inputs, *hidden, _ = architecture.sizes
        fan_ins = [min(inputs, SPARSE_INPUTS) if sparse else inputs, *(max(n, NARROWEST) for n in hidden)]
        dropout = max(self.style.dropout, FEW_ROWS_DROPOUT * (self.rows < FEW_ROWS))
        return Settings(
            self._batch,
            dropout=dropout if self.recipe.dropout is None else self.recipe.dropout,
            seed=seed,
            schedule=Cosine(WARM_UP),
            epochs=self.recipe.epochs or self._usual_epochs,
            layer_rates=[(fan_in**-0.5, BIAS_RATE) for fan_in in fan_ins],
            n_jobs=n_jobs,
        )

    def first_weights(
        self, architecture: Architecture, sizes: np.ndarray, random: np.random.Generator
    ) -> Weights:
        """The last layer starts at zero, predicting the constant. `sizes` scales each input's weights."""
        weights = Weights(architecture, np.float32)
        for W, b, g in zip(weights.W[:-1], weights.b, architecture.activations, strict=False):
            initialisers.normal(W, g.gain, random)
            b[:] = random.normal(scale=BIAS_SIZE, size=b.shape)
        weights.W[0][:] *= self.style.first_size * sizes[:, None]
        weights.b[-1][:] = self.target.first_bias()
        return weights
