"""The one recipe for all tables, scaled by their size and shape, and the variations on it that trials try.

It starts from RealMLP (Holzmueller et al. 2024, arXiv 2407.04491). docs/tables.md has its scores.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.maths import initialisers
from backpass.maths.architecture import Architecture
from backpass.maths.optimizers import AdamW
from backpass.maths.schedules import Cosine
from backpass.models.features import Style
from backpass.models.recipe import Recipe
from backpass.models.targets import Target

STYLES = (
    Style(bins=16, bin_height=0.25, thresholds=32, step_height=1, head_start=1, focus=0.7),
    Style(bins=48, bin_height=0.25, thresholds=0, step_height=0, head_start=0.5, focus=0.7),
    Style(bins=8, bin_height=0.25, thresholds=32, step_height=1, head_start=0.5, focus=1),
    Style(bins=32, bin_height=0.15, thresholds=32, step_height=1, head_start=1, focus=0.7),
    Style(bins=16, bin_height=0.7, thresholds=16, step_height=1, head_start=0, focus=0.5),
    Style(bins=24, bin_height=0.25, thresholds=8, step_height=0.5, head_start=1, focus=1),
)
BATCH_SIZES = 16, 256
MANY_ROWS = 500_000  # from here on a batch is twice as large, which makes a row cheaper
STEPS_IN_AN_EPOCH = 8  # the fewest that the batch size aims for
STEPS, GROWTH = 2000, 0.35  # so many rows get as many steps, and more rows get more by this power
EPOCHS = 16, 128
MOST_ROWS_SEEN = 6_000_000  # by a member, beyond which a large table gets fewer than the fewest epochs
RATES = {"classification": 0.16, "multilabel": 0.16, "regression": 0.1}  # over the root of a layer's fan-in
BIAS_RATE = 0.1  # times the same
NARROWEST = 64  # a hidden layer learns no faster than one this wide, or its ReLUs die
SPARSE_INPUTS = 256  # a sparse row moves few weights, so its layer learns as fast as one this narrow
WARM_UP = 0.05
FEW_ROWS, FEW_ROWS_DROPOUT = 500, 0.15
BIAS_SIZE = 0.2


class Variation(NamedTuple):
    """The defaults are the first trial's."""

    width: int = 128
    depth: int = 3
    activation: str = "relu"
    dropout: float = 0.0
    decay: float = 15  # at the peak rate, an idle weight would shrink by e this many times in all the steps
    first_size: float = 0.3  # of the first weights, so that the focus soon sees which columns matter
    rate: float = 1  # the rest are factors on what the recipe and the styles give
    length: float = 1
    batch: float = 1
    bin_height: float = 1
    step_height: float = 1
    head_start: float = 1
    focus: float = 1


CHOICES: dict[str, tuple[Any, ...]] = {"width": (128, 256)}


def _variation(number: int) -> Variation:
    """Each setting goes through its choices in a shuffled order, so that a few trials cover them all."""
    if not number:
        return Variation()
    chosen = {}
    for place, (name, choices) in enumerate(CHOICES.items()):
        lap, step = divmod(number - 1, len(choices))
        chosen[name] = choices[np.random.default_rng([place, lap]).permutation(len(choices))[step]]
    return Variation(**chosen)


@dataclass(frozen=True, eq=False)
class Trial:
    """Whatever the user has set stays as it is."""

    recipe: Recipe
    variation: Variation
    target: Target
    rows: int  # that a member trains on
    ranks: int

    @classmethod
    def of(cls, recipe: Recipe, number: int, target: Target, rows: int, ranks: int) -> "Trial":
        return cls(recipe, _variation(number), target, rows, ranks)

    def style(self, member: int) -> Style:
        style, varied = STYLES[member % len(STYLES)], ("bin_height", "step_height", "head_start", "focus")
        return style._replace(
            **{name: getattr(style, name) * getattr(self.variation, name) for name in varied}
        )

    def _setting(self, name: str) -> Any:
        given = getattr(self.recipe, name)
        return getattr(self.variation, name) if given is None else given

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
    def _batch(self) -> int:
        """Each rank adds a batch of its own, as far as there are rows for that."""
        own = int(self._usual_batch * self.variation.batch)
        return max(own, min(own * self.ranks, self.rows // STEPS_IN_AN_EPOCH))

    @property
    def _usual_epochs(self) -> int:
        epochs = STEPS * (self.rows / STEPS) ** GROWTH / math.ceil(self.rows / self._usual_batch)
        return int(max(2, self.variation.length * min(np.clip(epochs, *EPOCHS), MOST_ROWS_SEEN / self.rows)))

    def optimizer(self) -> AdamW:
        rate = self.recipe.learning_rate or RATES[self.target.task] * self.variation.rate
        steps = max(self.recipe.epochs or 0, self._usual_epochs) * math.ceil(self.rows / self._batch)
        return AdamW(rate, beta2=0.95, weight_decay=self.variation.decay / (rate * steps))

    def settings(self, architecture: Architecture, sparse: bool, seed: int, n_jobs: int | None) -> Settings:
        inputs, *hidden, _ = architecture.sizes
        fan_ins = [min(inputs, SPARSE_INPUTS) if sparse else inputs, *(max(n, NARROWEST) for n in hidden)]
        dropout = max(self.variation.dropout, FEW_ROWS_DROPOUT * (self.rows < FEW_ROWS))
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
        weights.W[0][:] *= self.variation.first_size * sizes[:, None]
        weights.b[-1][:] = self.target.first_bias()
        return weights
