"""What a table model predicts, and how that is put to its networks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from backpass.errors import require
from backpass.maths.activations import Activation, Exp, Identity, Sigmoid, Softmax
from backpass.maths.losses import CrossEntropy, Huber, Loss, Poisson, SquaredError
from backpass.tables.schema import Column
from backpass.tabular import metrics

Task = Literal["classification", "multilabel", "regression"]
MAX_CLASSES = 10_000
MAX_SIGNALS = 32
ROUNDING = 1e-12  # of the centre: what is left of a prediction of 0, on either side of it
MARGIN = 0.5  # of the targets' range, by which a prediction may lie outside it,
TREND_MARGIN = 1  # or that of a model that follows trends


class _Scored(TypedDict):
    rows: int
    model: metrics.Scores
    baseline: metrics.Scores


class Later(_Scored):
    """Scores on the latest dates of a column, by members that trained on earlier ones."""

    column: str


class Metrics(_Scored):
    later: NotRequired[Later]


@dataclass(frozen=True, eq=False)
class Target:
    """In the user's terms Y is a class number for each row, or rows x outputs of numbers or of 0 and 1."""

    task: Task
    loss: Loss
    constant: np.ndarray  # the prediction that ignores the features: shares of the classes, or means
    classes: np.ndarray | None = None
    centre: Any = 0.0  # a network predicts (Y - centre) / scale
    scale: Any = 1.0
    columns: tuple[Column, ...] = ()  # how it was read. The name of one that came beside X ends in a space
    bounds: np.ndarray | None = None  # 2 x outputs: the least and the most that a regression's network gives
    ends: Any = None  # in training, the least and the most of its targets

    @classmethod
    def of(
        cls, task: Task, Y: np.ndarray, weights: np.ndarray, classes: np.ndarray | None, chosen: Loss | None
    ) -> Target:
        if task == "classification":
            assert classes is not None
            require(
                len(classes) > 1,
                f"the target has only one class, {classes.tolist()[0]!r}: there is nothing to learn",
            )
            return cls(task, CrossEntropy(), np.bincount(Y, weights, len(classes)) / weights.sum(), classes)
        size = np.abs(Y).max(axis=0, initial=np.finfo(float).tiny)  # so that nothing overflows or underflows
        mean = np.average(Y / size, axis=0, weights=weights)
        if task == "multilabel":
            return cls(task, CrossEntropy(), mean * size, classes)
        chosen = chosen or SquaredError()
        chosen.check_targets(Exp(), Y.T)
        if isinstance(chosen, Poisson):
            scale = np.where(mean > 0, mean * size, 1.0)
            return cls(task, chosen, mean * size, None, 0 * mean, scale).around(Y)
        spread = np.sqrt(np.average((Y / size - mean) ** 2, axis=0, weights=weights)) * size
        constant = mean * size
        if level := {"absolute_error": 0.5, "quantile": getattr(chosen, "quantile", 0)}.get(chosen.name):
            constant = np.quantile(Y, level, axis=0, weights=weights, method="inverted_cdf")
        if chosen.name != "squared_error":  # a robust loss needs a robust scale
            typical = np.quantile(np.abs(Y - np.median(Y, axis=0)), 0.7, axis=0)
            spread = np.where(typical > 0, np.minimum(spread, 3 * typical), spread)
        centre = np.median(Y, axis=0) if isinstance(chosen, Huber) else constant
        return cls(task, chosen, constant, None, centre, np.where(spread > 0, spread, size)).around(Y)

    @property
    def names(self) -> list[str]:
        """Of its columns, or none if y was given as values."""
        return [column.name for column in self.columns if not column.name.endswith(" ")]

    def around(self, Y: Any, margin: float = MARGIN) -> Target:
        """With a regression's bounds a margin beyond these targets, but not across 0 if none of them is."""
        if self.task != "regression":
            return self
        ends = np.array([Y.min(axis=0), Y.max(axis=0)])
        (low, high), zero = (ends - self.centre) / self.scale, -self.centre / self.scale
        low, high = low - margin * (high - low), high + margin * (high - low)
        low = np.where(ends[0] >= 0, np.maximum(low, zero), low)
        high = np.where(ends[1] <= 0, np.minimum(high, zero), high)
        return replace(self, bounds=np.array([low, high]), ends=ends)

    def for_trends(self) -> Target:
        return self.around(self.ends, TREND_MARGIN)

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
        """Columns that say what there is to predict, for choosing features."""
        if isinstance(self.activation, Softmax):
            commonest = np.argsort(-self.constant, kind="stable")[:MAX_SIGNALS]
            return (Y[:, None] == commonest).astype(np.float32)
        return self.for_network(Y)[:, :MAX_SIGNALS]

    def row_losses(self, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """From logits, rows x outputs, and targets as `for_network` gives them."""
        with np.errstate(all="ignore"):
            if Y.ndim == 1:
                shifted = Z - Z.max(axis=1, keepdims=True)
                return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(Y)), Y]
            g = self.activation
            return self.loss.value(g, Z, g.value(Z), Y).sum(axis=1)

    def first_bias(self) -> np.ndarray:
        """The last layer's bias that predicts the constant."""
        if self.task == "regression":
            return np.zeros(self.outputs)
        share = np.clip(self.constant[-self.outputs :], 1e-6, 1 - 1e-6)
        return np.log(share if isinstance(self.activation, Softmax) else share / (1 - share))

    def predictions(self, A: np.ndarray) -> np.ndarray:
        """From a network's outputs: probabilities, rows x classes, or numbers in the target's units."""
        if self.task == "regression":
            P = A * self.scale + self.centre
            return np.where(abs(P) < ROUNDING * abs(self.centre), 0.0, P)
        if self.task == "classification":
            A = np.concatenate([1 - A, A], axis=1) if self.outputs == 1 else A / A.sum(axis=1, keepdims=True)
        return np.maximum(A, metrics.LEAST_PROBABILITY)  # rounding must not make a class impossible

    def scores(self, Y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> Metrics:
        """The usual metrics of some predictions, beside those of the constant."""
        of: Any = {"classification": metrics.of_classes, "multilabel": metrics.of_labels}.get(self.task)
        of = of or partial(metrics.of_numbers, loss=self.loss)
        constant = np.broadcast_to(self.constant, predicted.shape)
        return {"rows": len(Y), "model": of(Y, predicted, weights), "baseline": of(Y, constant, weights)}
