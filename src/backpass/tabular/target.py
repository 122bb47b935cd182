"""What a table model predicts, and how that is put to its networks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from backpass.errors import require
from backpass.maths.activations import Activation, Exp, Identity, Sigmoid, Softmax
from backpass.maths.losses import CrossEntropy, Huber, Loss, Poisson, SquaredError, loss
from backpass.storage import records
from backpass.tables.columns import Column

Task = Literal["classification", "multilabel", "regression"]
MAX_CLASSES = 10_000
MAX_SIGNALS = 32
MARGIN = 0.5  # of the targets' range, by which a prediction may lie outside it
MIN_STRAY_ROWS = 20
STRAY_GAP = 50  # times the range of all the other targets
STRAY_SHARE = 0.001  # of the rows; more than that (or than one) are a tail, not slips


@dataclass(frozen=True, eq=False)
class Target:
    """In the user's terms Y is a class number for each row, or rows x outputs of numbers or of 0 and 1."""

    task: Task
    loss: Loss
    constant: np.ndarray  # the prediction that ignores the features: shares of the classes, or means
    classes: np.ndarray | None = None
    centre: Any = 0.0  # a network predicts (Y - centre) / scale
    scale: Any = 1.0
    column: Column | None = None  # where it was read from a table
    bounds: np.ndarray | None = None  # 2 x outputs: the least and the most that a regression's network gives

    @classmethod
    def of(
        cls, task: Task, Y: np.ndarray, weights: np.ndarray, classes: np.ndarray | None, chosen: Loss | None
    ) -> "Target":
        if task == "classification":
            assert classes is not None
            require(
                len(classes) > 1,
                f"the target has only one class, {classes.tolist()[0]!r}: there is nothing to learn",
            )
            require(
                len(classes) <= MAX_CLASSES,
                f"the target has {len(classes):,} classes, and the most is {MAX_CLASSES:,}",
            )
            return cls(task, CrossEntropy(), np.bincount(Y, weights, len(classes)) / weights.sum(), classes)
        size = np.abs(Y).max(axis=0, initial=np.finfo(float).tiny)  # so that nothing overflows or underflows
        mean = np.average(Y / size, axis=0, weights=weights)
        if task == "multilabel":
            return cls(task, CrossEntropy(), mean * size, classes)
        chosen = chosen or SquaredError()
        chosen.check_targets(Exp(), Y.T)
        if isinstance(chosen, Poisson):
            return cls(
                task, chosen, mean * size, None, 0 * mean, np.where(mean > 0, mean * size, 1.0)
            )._around(Y)
        spread = np.sqrt(np.average((Y / size - mean) ** 2, axis=0, weights=weights)) * size
        constant = mean * size
        if level := {"absolute_error": 0.5, "quantile": getattr(chosen, "quantile", 0)}.get(chosen.name):
            constant = np.quantile(Y, level, axis=0, weights=weights, method="inverted_cdf")
        if chosen.name != "squared_error":  # a robust loss needs a robust scale
            typical = np.quantile(np.abs(Y - np.median(Y, axis=0)), 0.7, axis=0)
            spread = np.where(typical > 0, np.minimum(spread, 3 * typical), spread)
        centre = np.median(Y, axis=0) if isinstance(chosen, Huber) else constant
        return cls(task, chosen, constant, None, centre, np.where(spread > 0, spread, size))._around(Y)

    def _around(self, Y: np.ndarray) -> "Target":
        low, high = (np.array([Y.min(axis=0), Y.max(axis=0)]) - self.centre) / self.scale
        return replace(self, bounds=np.array([low - MARGIN * (high - low), high + MARGIN * (high - low)]))

    def bounded(self, A: Any) -> Any:
        """One network's outputs, rows x outputs. On a row unlike any in training, they can run wild."""
        return A if self.bounds is None else np.minimum(np.maximum(A, self.bounds[0]), self.bounds[1])

    @property
    def outputs(self) -> int:
        """Of a network. Two classes need only one."""
        return 1 if self.task == "classification" and len(self.constant) == 2 else len(self.constant)

    @property
    def activation(self) -> Activation:
        if self.task == "regression":
            return Exp() if isinstance(self.loss, Poisson) else Identity()
        return Softmax() if self.task == "classification" and self.outputs > 1 else Sigmoid()

    def for_network(self, Y: np.ndarray) -> np.ndarray:
        """Class numbers under softmax, and otherwise rows x outputs."""
        if isinstance(self.activation, Softmax):
            return Y
        return ((Y.reshape(len(Y), -1) - self.centre) / self.scale).astype(np.float32)

    def signals(self, Y: np.ndarray) -> np.ndarray:
        """Standardised columns that say what there is to predict, for choosing features."""
        if isinstance(self.activation, Softmax):
            commonest = np.argsort(-self.constant, kind="stable")[:MAX_SIGNALS]
            signals = (Y[:, None] == commonest).astype(np.float32)
        else:
            signals = self.for_network(Y)[:, :MAX_SIGNALS]
        signals = signals - signals.mean(axis=0, dtype=np.float64).astype(np.float32)
        return signals / np.float32(np.sqrt(np.mean(signals**2, dtype=np.float64)) or 1)

    def first_bias(self) -> np.ndarray:
        """The last layer's bias that predicts the constant."""
        if self.task == "regression":
            return np.zeros(self.outputs)
        share = np.clip(self.constant[-self.outputs :], 1e-6, 1 - 1e-6)
        return np.log(share if isinstance(self.activation, Softmax) else share / (1 - share))

    def predictions(self, A: np.ndarray) -> np.ndarray:
        """From a network's outputs: probabilities, rows x classes, or numbers in the target's units."""
        if self.task == "regression":
            return A * self.scale + self.centre
        if self.task == "classification":
            return (
                np.concatenate([1 - A, A], axis=1) if self.outputs == 1 else A / A.sum(axis=1, keepdims=True)
            )
        return A

    def to_record(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "loss": records.formula_record(self.loss),
            "classes": None if self.classes is None else records.labels_record(self.classes),
            "column": self.column and self.column.to_record(),
            "bounds": None if self.bounds is None else self.bounds.tolist(),
        } | {
            name: np.broadcast_to(getattr(self, name), len(self.constant)).tolist()
            for name in ("constant", "centre", "scale")
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Target":
        constant, centre, scale = np.array([record[name] for name in ("constant", "centre", "scale")], float)
        target = cls(record["task"], records.formula_from(record["loss"], loss), constant)
        require(
            target.task in ("classification", "multilabel", "regression") and constant.ndim == 1,
            "its task is unknown",
        )
        if target.task == "regression":
            bounds = np.array(record["bounds"], float)
            sound = bounds.shape == (2, len(constant)) and np.isfinite(bounds).all()
            require(sound, "its bounds do not fit its outputs")
            target = replace(target, centre=centre, scale=scale, bounds=bounds)
        else:
            target = replace(target, classes=(classes := records.labels_from(record["classes"])))
            require(classes.shape == constant.shape, "its classes do not fit its outputs")
        return replace(target, column=record["column"] and Column.from_record(record["column"]))


class Strays:
    """Targets that are lone values far from all others, such as a 999999 among prices.

    One such cell would set the scale of the loss, and leave the other rows nothing to say.
    """

    def __init__(self, Y: np.ndarray | None) -> None:
        """Y shows what is usual. With None, nothing is a stray."""
        self._halves, self._count, self._example = None, 0, 0.0
        if Y is not None and len(Y) >= MIN_STRAY_ROWS:
            ends = [few := max(1, int(STRAY_SHARE * len(Y))), len(Y) - 1 - few]
            self._halves = np.partition(Y, ends, axis=0)[ends] / 2  # so that no difference overflows

    def among(self, Y: np.ndarray) -> np.ndarray:
        """Marks the rows that have one, and counts them."""
        if self._halves is None:
            return np.zeros(len(Y), bool)
        low, high = self._halves
        cells = (np.maximum(Y / 2 - high, low - Y / 2) / STRAY_GAP > high - low) & (high > low)
        self._count += int(np.count_nonzero(rows := cells.any(axis=1)))
        self._example = max([self._example, *Y[cells].tolist()], key=abs)
        return rows

    def take_count(self) -> tuple[int, float]:
        """The rows since the last call, and the largest stray."""
        count, self._count = self._count, 0
        return count, self._example
