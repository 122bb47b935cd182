"""What a user may set of a table model's training. `plan` works out the rest."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from backpass.engine.threads import check_n_jobs
from backpass.engine.trainer import Settings
from backpass.errors import require
from backpass.maths.activations import Activation, activation
from backpass.maths.losses import Loss
from backpass.maths.optimizers import AdamW

MEMBERS = (5_000, 12), (30_000, 8), (math.inf, 6)  # by rows: a small table gains more from them, and cheaply
MAX_MEMBERS = 1000
PORTIONS = 10  # of a model's weight, each of which goes to one kind of member
MAX_TRIALS = 10_000
UNSAVED = ("n_jobs", "time_limit", "checkpoint", "verbose")  # a model file holds no threads, times or paths
NETWORK_SETTINGS = "width", "depth", "activation", "dropout", "epochs", "learning_rate", "members"
LEAST = {"width": 1, "depth": 0, "epochs": 1, "members": 1, "trials": 1, "seed": 0}


@dataclass(frozen=True)
class Recipe:
    """A setting left at None is chosen from the table, and may differ from trial to trial."""

    width: int | None = None
    depth: int | None = None
    activation: str | Activation | None = None
    dropout: float | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    members: int | None = None
    trials: int = 1
    time_limit: float | None = None  # seconds
    seed: int = 0
    n_jobs: int | None = None
    loss: Loss | None = None  # of a regression
    class_weight: dict[Any, float] | str | None = None

    def __post_init__(self) -> None:
        for name, least in LEAST.items():
            value = getattr(self, name)
            is_open = value is None and getattr(Recipe, name) is None
            sound = is_open or (isinstance(value, Integral) and int(value) >= least)
            require(sound, f"{name} must be a whole number from {least} up, not {value!r}")
        for name, most in ("members", MAX_MEMBERS), ("trials", MAX_TRIALS):
            value = getattr(self, name)
            require((value or 0) <= most, f"{name} must be at most {most:,}, not {value}")
        for name in "dropout", "learning_rate", "time_limit":
            value = getattr(self, name)
            require(isinstance(value, Real | None), f"{name} must be a number, not {value!r}")
        seconds = math.inf if self.time_limit is None else self.time_limit
        require(seconds > 0, f"time_limit must be above 0 seconds, not {seconds}")
        Settings(dropout=self.dropout or 0)
        AdamW(1 if self.learning_rate is None else self.learning_rate)
        activation(self.activation or "relu")
        check_n_jobs(self.n_jobs)

    @property
    def is_custom(self) -> bool:
        """Whether the user has said what networks to train, so that no other kinds are tried."""
        return any(getattr(self, name) is not None for name in NETWORK_SETTINGS)

    def member_count(self, rows: int) -> int:
        """Of one kind."""
        return self.members or next(members for most, members in MEMBERS if rows < most)

    def to_record(self) -> dict[str, Any]:
        """The settings that a finished model depends on, as text."""
        return {name: str(value) for name, value in vars(self).items() if name not in UNSAVED}
