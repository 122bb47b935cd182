"""The one recipe for all tables: what the user may set, and what follows from a table's size and shape.

It starts from RealMLP (Holzmueller et al. 2024, arXiv 2407.04491). docs/tables.md has its scores.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from backpass.engine.threads import check_n_jobs
from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.maths import initialisers
from backpass.maths.activations import Activation, activation
from backpass.maths.architecture import Architecture
from backpass.maths.optimizers import AdamW
from backpass.maths.schedules import Cosine
from backpass.models.features import Style
from backpass.models.targets import Target

STYLES = (
    Style(bins=16, bin_height=0.25, thresholds=32, step_height=1, head_start=1, focus=0.7),
    Style(bins=48, bin_height=0.25, thresholds=0, step_height=0, head_start=0.5, focus=0.7),
    Style(bins=8, bin_height=0.25, thresholds=32, step_height=1, head_start=0.5, focus=1),
    Style(bins=32, bin_height=0.15, thresholds=32, step_height=1, head_start=1, focus=0.7),
    Style(bins=16, bin_height=0.7, thresholds=16, step_height=1, head_start=0, focus=0.5),
    Style(bins=24, bin_height=0.25, thresholds=8, step_height=0.5, head_start=1, focus=1),
)
MEMBERS = len(STYLES)
MOST_MEMBERS = 1000
WIDTH, DEPTH = 128, 3
BATCH_SIZES = 16, 256
STEPS_IN_AN_EPOCH = 8  # the fewest that the batch size aims for
STEPS, GROWTH = 2000, 0.35  # so many rows get as many steps, and more rows get more by this power
EPOCHS = 16, 128
MOST_ROWS_SEEN = 6_000_000  # by a member, beyond which a large table gets fewer than the fewest epochs
RATES = {"classification": 0.16, "multilabel": 0.16, "regression": 0.1}  # over the root of a layer's fan-in
BIAS_RATE = 0.1  # times the same
NARROWEST = 64  # a hidden layer learns no faster than one this wide, or its ReLUs die
SPARSE_INPUTS = 256  # a sparse row moves few weights, so its layer learns as fast as one this narrow
DECAY = 15  # at the peak rate, weight decay would shrink an idle weight by e this many times in all the steps
WARM_UP = 0.05
FEW_ROWS, FEW_ROWS_DROPOUT = 500, 0.15
FIRST_LAYER_SIZE = 0.3  # times the usual, so that the focus soon sees which columns matter
BIAS_SIZE = 0.2


@dataclass(frozen=True)
class Recipe:
    """A setting left at None is chosen from the table."""

    width: int | None = None
    depth: int | None = None
    activation: str | Activation | None = None
    dropout: float | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    members: int = MEMBERS
    seed: int | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name, least in ("width", 1), ("depth", 0), ("epochs", 1), ("members", 1), ("seed", 0):
            value = getattr(self, name)
            sound = (
                isinstance(value, Integral) and int(value) >= least
                if value is not None
                else name != "members"
            )
            require(sound, f"{name} must be a whole number from {least} up, not {value!r}")
        require(self.members <= MOST_MEMBERS, f"members must be at most {MOST_MEMBERS}, not {self.members}")
        for name in "dropout", "learning_rate":
            require(
                isinstance(getattr(self, name), Real | None),
                f"{name} must be a number, not {getattr(self, name)!r}",
            )
        Settings(dropout=self.dropout or 0)
        AdamW(1 if self.learning_rate is None else self.learning_rate)
        activation(self.activation or "relu")
        check_n_jobs(self.n_jobs)

    @property
    def folds(self) -> int:
        return max(self.members, MEMBERS)

    def style(self, member: int) -> Style:
        return STYLES[member % len(STYLES)]

    def architecture(self, inputs: int, target: Target) -> Architecture:
        hidden = [self.width or WIDTH] * (DEPTH if self.depth is None else self.depth)
        activations = [*[self.activation or "relu"] * len(hidden), target.activation]
        return Architecture.of([inputs, *hidden, target.outputs], activations, target.loss)

    def optimizer(self, target: Target, rows: int) -> AdamW:
        rate = self.learning_rate or RATES[target.task]
        steps = max(self.epochs or 0, _usual_epochs(rows)) * math.ceil(rows / _batch_size(rows))
        return AdamW(rate, beta2=0.95, weight_decay=DECAY / (rate * steps))

    def settings(
        self, architecture: Architecture, rows: int, sparse: bool, seed: int, n_jobs: int | None
    ) -> Settings:
        inputs, *hidden, _ = architecture.sizes
        fan_ins = [
            min(inputs, SPARSE_INPUTS) if sparse else inputs,
            *(max(size, NARROWEST) for size in hidden),
        ]
        return Settings(
            _batch_size(rows),
            dropout=FEW_ROWS_DROPOUT * (rows < FEW_ROWS) if self.dropout is None else self.dropout,
            seed=seed,
            schedule=Cosine(WARM_UP),
            epochs=self.epochs or _usual_epochs(rows),
            layer_rates=[(fan_in**-0.5, BIAS_RATE) for fan_in in fan_ins],
            n_jobs=n_jobs,
        )


def first_weights(
    architecture: Architecture, target: Target, sizes: np.ndarray, random: np.random.Generator
) -> Weights:
    """The last layer starts at zero, predicting the constant. `sizes` scales each input's weights."""
    weights = Weights(architecture, np.float32)
    for W, b, g in zip(weights.W[:-1], weights.b, architecture.activations, strict=False):
        initialisers.normal(W, g.gain, random)
        b[:] = random.normal(scale=BIAS_SIZE, size=b.shape)
    weights.W[0][:] *= FIRST_LAYER_SIZE * sizes[:, None]
    weights.b[-1][:] = target.first_bias()
    return weights


def _batch_size(rows: int) -> int:
    return int(np.clip(2 ** round(math.log2(rows / STEPS_IN_AN_EPOCH)), *BATCH_SIZES))


def _usual_epochs(rows: int) -> int:
    epochs = np.clip(STEPS * (rows / STEPS) ** GROWTH / math.ceil(rows / _batch_size(rows)), *EPOCHS)
    return int(max(2, min(epochs, MOST_ROWS_SEEN / rows)))
