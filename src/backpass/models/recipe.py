"""The one recipe for all tables: what the user may set, and what follows from a table's size and shape.

docs/tables.md says what each part of it was measured to be worth.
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
    Style(16, 0.25, 32, 1, 0.7),
    Style(48, 0.25, 0, 0, 0.7),
    Style(8, 0.25, 32, 1, 1),
    Style(32, 0.15, 32, 1, 0.7),
    Style(16, 0.7, 16, 1, 0.5),
    Style(24, 0.25, 8, 0.5, 1),
)
MEMBERS = len(STYLES)
MOST_MEMBERS = 1000
SPARSE_INPUTS = 256  # a sparse row moves few weights, so its layer learns at the rate of one this narrow
K = dict(
    width=128,
    depth=3,
    grow=0.3,
    steps=2000,
    minep=16,
    maxep=128,
    batch=256,
    spe=8,
    lr=0.16,
    lrr=0.1,
    wd=15,
    wdr=15,
    b2=0.95,
    warm=0.05,
    bias=0.1,
    first=1,
    last=1,
    init=2,
    i0=1,
    i0f=0.3,
    drop=0.0,
    z=0.5,
    tb=1.1,
    act="relu",
    folds=6,
    bi=0.2,
    eps=1e-8,
    ema=0,
)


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
            sound = isinstance(value, Integral) and value >= least if value is not None else name != "members"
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
        return max(self.members, K["folds"])

    def style(self, member: int) -> Style:
        return STYLES[member % len(STYLES)]

    def architecture(self, inputs: int, rows: int, target: Target) -> Architecture:
        hidden = [self.width or K["width"]] * (K["depth"] if self.depth is None else self.depth)
        activations = [self.activation or K["act"]] * len(hidden)
        return Architecture.of(
            [inputs, *hidden, target.outputs], [*activations, target.activation], target.loss
        )

    def batch_size(self, rows: int) -> int:
        return int(np.clip(2 ** round(math.log2(rows / K["spe"])), 16, K["batch"]))

    def epochs_for(self, rows: int) -> int:
        return self.epochs or int(
            np.clip(
                K["steps"] * (rows / 2000) ** K["grow"] / math.ceil(rows / self.batch_size(rows)),
                K["minep"],
                K["maxep"],
            )
        )

    def optimizer(self, target: Target, rows: int) -> AdamW:
        regression = target.task == "regression"
        rate = self.learning_rate or K["lrr" if regression else "lr"]
        return AdamW(
            rate,
            beta2=K["b2"],
            epsilon=K["eps"],
            weight_decay=K["wdr" if regression else "wd"]
            / (rate * self.epochs_for(rows) * math.ceil(rows / self.batch_size(rows))),
        )

    def settings(
        self, architecture: Architecture, rows: int, sparse: bool, seed: int, n_jobs: int | None
    ) -> Settings:
        rates = [(fan_in**-0.5, K["bias"]) for fan_in, _ in architecture.shapes]
        rates[0] = (
            min(architecture.sizes[0], SPARSE_INPUTS if sparse else math.inf) ** -0.5 * K["first"],
            rates[0][1],
        )
        rates[-1] = rates[-1][0] * K["last"], rates[-1][1]
        return Settings(
            self.batch_size(rows),
            dropout=K["drop"] if self.dropout is None else self.dropout,
            seed=seed,
            schedule=Cosine(K["warm"]),
            epochs=self.epochs_for(rows),
            layer_rates=rates,
            n_jobs=n_jobs,
        )

    def first_weights(
        self, architecture: Architecture, style: Style, target: Target, random: np.random.Generator
    ) -> Weights:
        """The last layer starts at zero, predicting the constant."""
        weights = Weights(architecture, np.float32)
        for W, b, g in zip(weights.W[:-1], weights.b, architecture.activations, strict=False):
            initialisers.normal(W, K["init"] / 2 * g.gain, random)
            b[:] = random.normal(size=b.shape) * K["bi"]
        weights.W[0][:] *= K["i0f"] if style.focus else K["i0"]
        weights.b[-1][:] = target.first_bias()
        return weights
