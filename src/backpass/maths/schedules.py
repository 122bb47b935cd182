"""Schedules: the factor on the learning rate once `done` (with a fraction) of `epochs` have passed."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from backpass.errors import require
from backpass.maths.formula import named

SCHEDULES: dict[str, type[Schedule]] = {}


@dataclass(frozen=True)
class Schedule(ABC):
    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            SCHEDULES[cls.name] = cls

    @abstractmethod
    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Constant(Schedule):
    name = "constant"

    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray:
        return np.ones_like(done)


@dataclass(frozen=True)
class Linear(Schedule):
    """A straight line from 1 down to 0."""

    name = "linear"

    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray:
        return 1 - done / epochs


@dataclass(frozen=True)
class Cosine(Schedule):
    """A straight rise over the first `warm_up` share of training, then half a cosine from 1 to 0.

    Give it as `Network.fit`'s `schedule`. Its factors have the shape of `done`, the epochs that have passed.

    >>> Cosine(warm_up=0.2).factor(np.array([1, 2, 6, 10]), epochs=10)
    array([0.5, 1. , 0.5, 0. ])
    """

    name = "cosine"
    warm_up: float = 0.0

    def __post_init__(self) -> None:
        require(0 <= self.warm_up < 1, f"warm_up must be at least 0 and below 1, not {self.warm_up}")

    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray:
        share = done / epochs
        falling = (1 + np.cos(np.pi * (share - self.warm_up) / (1 - self.warm_up))) / 2
        return np.where(share < self.warm_up, share / (self.warm_up or 1), falling)


@dataclass(frozen=True)
class Exponential(Schedule):
    """Multiplied by `decay` after each `every` epochs.

    Give it as `Network.fit`'s `schedule`. Its factors have the shape of `done`, the epochs that have passed.

    >>> Exponential(decay=0.5, every=2).factor(np.array([1, 2, 4]), epochs=10)
    array([1.  , 0.5 , 0.25])
    """

    name = "exponential"
    decay: float = 0.95
    every: int = 1

    def __post_init__(self) -> None:
        require(0 < self.decay <= 1, f"decay must be above 0 and at most 1, not {self.decay}")
        require(self.every >= 1, f"every must be 1 or more, not {self.every}")

    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray:
        return self.decay ** (done // self.every)


@dataclass(frozen=True)
class InverseTime(Schedule):
    """1 / (1 + decay x the number of whole epochs done), as in Ng's deep-learning course.

    Give it as `Network.fit`'s `schedule`. Its factors have the shape of `done`, the epochs that have passed.

    >>> InverseTime(decay=1).factor(np.array([0, 1, 3]), epochs=10)
    array([1.  , 0.5 , 0.25])
    """

    name = "inverse_time"
    decay: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.decay < math.inf, f"decay must be 0 or more, not {self.decay}")

    def factor(self, done: np.ndarray, epochs: int) -> np.ndarray:
        return 1 / (1 + self.decay * np.floor(done))


def schedule(choice: str | Schedule) -> Schedule:
    return named("schedule", choice, Schedule, SCHEDULES)
