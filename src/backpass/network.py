"""The bare network: nothing is scaled, encoded or held out."""

import math
import os
from collections.abc import Callable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from backpass.engine.examples import Examples, Inputs, as_dense, numbers
from backpass.engine.gradient import Gradient
from backpass.engine.parameters import Parameters
from backpass.engine.predictor import predict
from backpass.engine.threads import check_n_jobs
from backpass.engine.trainer import Cost, Settings, Trainer
from backpass.engine.weights import Weights
from backpass.errors import InputError, require
from backpass.maths import initialisers, schedules
from backpass.maths.architecture import Activations, Architecture
from backpass.maths.losses import Loss
from backpass.maths.optimizers import LBFGS, Adam, LevenbergMarquardt, Optimizer
from backpass.maths.propagation import Propagation, Trace, target_columns
from backpass.storage import model_file, records
from backpass.training import lbfgs, loop
from backpass.training.progress import Epoch, progress

if TYPE_CHECKING:
    from backpass.explain.explanation import Explanation
    from backpass.training.levenberg_marquardt import Evidence

PASS_WORK = 1 << 29  # multiplications in a NumPy pass, about 50 ms, between which Ctrl-C is noticed
PASS_UNITS = 1 << 19  # and its most activations, so that it stays in cache


class Gradients(NamedTuple):
    """A layer an entry: `dW[l]` is units x inputs, and `db[l]` has an entry for each unit."""

    dW: list[np.ndarray]
    db: list[np.ndarray]


class Network:
    """A dense network of `sizes[0]` inputs, then a layer of each further size.

    `activations` names one for each layer, or one for all. X is examples x inputs, dense or SciPy sparse, and
    Y is examples x outputs. Y may be flat for a single output, or hold class numbers under softmax.
    `seed` fixes the fresh weights, the shuffles and dropout. `n_jobs` limits the threads, and never changes
    a result.

    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> net = Network([2, 4, 1], activations=["tanh", "sigmoid"], loss="cross_entropy", seed=0)
    >>> net.fit(X, Y, optimizer=Adam(0.05), epochs=500).predict(X).round(1).ravel()
    array([0., 1., 1., 0.])
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activations: Activations = "sigmoid",
        loss: str | Loss = "cross_entropy",
        *,
        seed: int | None = None,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
    ) -> None:
        self._hold(Weights(Architecture.of(sizes, activations, loss), dtype), seed, n_jobs)
        for W, g in zip(self._weights.W, self.architecture.activations, strict=True):
            initialisers.normal(W, g.gain, self._random)

    def _hold(self, weights: Weights, seed: int | None = None, n_jobs: int | None = None) -> Self:
        check_n_jobs(n_jobs)
        self._weights, self._random, self.n_jobs = weights, np.random.default_rng(seed), n_jobs
        self.history: list[float] = []  # the cost in each epoch of the last fit
        self.evidence: Evidence | None = None  # of the last fit, if it chose its own l2
        return self

    @classmethod
    def from_weights(
        cls,
        W: Sequence[Any],
        b: Sequence[Any],
        activations: Activations = "sigmoid",
        loss: str | Loss = "cross_entropy",
        *,
        seed: int | None = None,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
    ) -> Self:
        """A network with a copy of these weights: `W[l]` is units x inputs, and `b[l]` has a number a unit.

        >>> Network.from_weights([[[2.0, 1.0]]], [[0.5]], "identity", "squared_error").predict([[1, 1]])
        array([[3.5]])
        """
        require(len(W) == len(b) > 0, f"W and b need an entry for each layer, but have {len(W)} and {len(b)}")
        matrices = [_matrix(matrix, f"W{l}") for l, matrix in enumerate(W, 1)]
        biases = [numbers(bias, np.float64, f"b{l}").ravel() for l, bias in enumerate(b, 1)]
        for l, (before, matrix) in enumerate(pairwise(matrices), 2):
            fits = matrix.shape[1] == len(before)
            require(
                fits, f"W{l} takes {matrix.shape[1]} inputs, but the layer before has {len(before)} units"
            )
        for l, (matrix, bias) in enumerate(zip(matrices, biases, strict=True), 1):
            require(
                len(bias) == len(matrix), f"b{l} has {len(bias)} numbers, but W{l} has {len(matrix)} units"
            )
        architecture = Architecture.of([matrices[0].shape[1], *map(len, matrices)], activations, loss)
        weights = Weights.of(architecture, dtype, [matrix.T for matrix in matrices], biases)
        weights.require_finite()
        return cls.__new__(cls)._hold(weights, seed, n_jobs)

    @classmethod
    def from_theta(
        cls,
        Theta: Sequence[Any],
        activations: Activations = "sigmoid",
        loss: str | Loss = "cross_entropy",
        **options: Any,
    ) -> Self:
        """As `from_weights`, where `Theta[l]` is units x (1 + inputs) with the bias in column 0.

        >>> Network.from_theta([[[-30, 20, 20]]]).predict([[0, 1], [1, 1]]).round().ravel()
        array([0., 1.])
        """
        matrices = [_matrix(matrix, f"Theta{l}") for l, matrix in enumerate(Theta, 1)]
        return cls.from_weights(
            [m[:, 1:] for m in matrices], [m[:, :1] for m in matrices], activations, loss, **options
        )

    @property
    def architecture(self) -> Architecture:
        """The sizes, activations and loss.

        >>> Network([3, 4, 1]).architecture.sizes
        (3, 4, 1)
        """
        return self._weights.architecture

    @property
    def W(self) -> tuple[np.ndarray, ...]:
        """Each layer's weights, units x inputs. Edits in place take effect.

        >>> [W.shape for W in Network([3, 4, 1]).W]
        [(4, 3), (1, 4)]
        """
        return tuple(W.T for W in self._weights.W)

    @property
    def b(self) -> tuple[np.ndarray, ...]:
        """Each layer's biases, one for each unit. Edits in place take effect.

        >>> Network([3, 2, 1]).b
        (array([0., 0.]), array([0.]))
        """
        return self._weights.b

    def to_theta(self) -> list[np.ndarray]:
        """The matrices that `from_theta` takes, each units x (1 + inputs).

        >>> Network.from_weights([[[2.0, 1.0]]], [[0.5]]).to_theta()
        [array([[0.5, 2. , 1. ]])]
        """
        return [np.column_stack([b, W]) for W, b in zip(self.W, self.b, strict=True)]

    def __repr__(self) -> str:
        sizes, names = list(self.architecture.sizes), [g.name for g in self.architecture.activations]
        return f"Network({sizes}, activations={names}, loss={self.architecture.loss.name!r})"

    def predict(self, X: Any) -> np.ndarray:
        """The last layer's activations, examples x outputs, for X of examples x inputs.

        >>> Network([3, 4, 2]).predict(np.zeros((5, 3))).shape
        (5, 2)
        """
        return predict(self._weights, X, n_jobs=self.n_jobs)

    def cost(
        self, X: Any, Y: Any, l2: float = 0, reduction: str = "mean", *, sample_weight: Any = None
    ) -> float:
        """J: the mean or the sum of the examples' losses, plus l2 / (2m) times the sum of W^2.

        X is examples x inputs, Y is examples x outputs, and `sample_weight` has a number for each example.

        >>> net = Network.from_weights([[[2.0, 1.0]]], [[0.5]], "identity", "squared_error")
        >>> net.cost([[1, 1]], [0.5])
        4.5
        """
        return sum(self._differentiate(X, Y, l2, reduction, sample_weight)[0])

    def gradients(
        self, X: Any, Y: Any, l2: float = 0, reduction: str = "mean", *, sample_weight: Any = None
    ) -> Gradients:
        """The derivatives of `cost`, by backpropagation: `.dW` and `.db` have the shapes of `W` and `b`.

        >>> net = Network.from_weights([[[2.0, 1.0]]], [[0.5]], "identity", "squared_error")
        >>> net.gradients([[1, 2]], [0.5])
        Gradients(dW=[array([[4., 8.]])], db=[array([4.])])
        """
        _, slope = self._differentiate(X, Y, l2, reduction, sample_weight)
        return Gradients([dW.T for dW in slope.W], list(slope.b))

    def input_gradients(self, X: Any, Y: Any = None, *, output: int | None = None) -> np.ndarray:
        """Backpropagation carried on to the inputs: examples x inputs, like X.

        It is the gradient of each example's output number `output`, by default its largest. Given Y, it is
        the gradient of each example's loss.

        >>> net = Network.from_weights([[[2.0, -1.0]]], [[0.5]], "identity", "squared_error")
        >>> net.input_gradients([[1, 1]]), net.input_gradients([[1, 1]], [0])
        (array([[ 2., -1.]]), array([[ 3. , -1.5]]))
        """
        weights, (inputs, *_, outputs) = self._weights, self.architecture.sizes
        weights.require_finite()
        X = Inputs(as_dense(X, "X"), inputs, weights.dtype).finite()
        if Y is not None:
            require(output is None, "give Y for the loss's gradient or output for an output's, not both")
            Y = self._examples(X, Y, None).Y
        require(
            output is None or (isinstance(output, Integral) and 0 <= output < outputs),
            f"output must be a whole number from 0 to {outputs - 1}, not {output!r}",
        )
        equations, slopes = Propagation(self.architecture), np.empty(X.shape, weights.dtype)
        step = 1 + min(PASS_WORK // self.architecture.parameters, PASS_UNITS // sum(self.architecture.sizes))
        for first in range(0, len(X), step):
            rows = slice(first, first + step)
            if Y is None:
                A = equations.activate(t := Trace.start(self.W, self.b, X[rows].T))
                units = A.argmax(axis=0) if output is None else np.full(A.shape[1], output)
                equations.backward_from_output(t, units)
            else:
                t = equations.run(self.W, self.b, X[rows].T, target_columns(Y[rows], outputs, weights.dtype))
            slopes[rows] = equations.dA(t, 0).T
        return slopes

    def _differentiate(
        self, X: Any, Y: Any, l2: float, reduction: str, sample_weight: Any
    ) -> tuple[Cost, Weights]:
        settings = Settings(l2=l2, reduction=reduction, n_jobs=self.n_jobs)
        return Gradient(self._examples(X, Y, sample_weight), settings)(self._weights)

    def _examples(self, X: Any, Y: Any, sample_weight: Any) -> Examples:
        self._weights.require_finite()
        return Examples(self.architecture, self._weights.dtype, X, Y, sample_weight)

    def fit(
        self,
        X: Any,
        Y: Any,
        optimizer: Optimizer | LBFGS | LevenbergMarquardt = Adam(),  # noqa: B008 - it is frozen
        epochs: int = 200,
        batch_size: int | None = None,
        l2: float = 0,
        reduction: str = "mean",
        *,
        sample_weight: Any = None,
        dropout: float | Sequence[float] = 0,
        schedule: str | schedules.Schedule = "constant",
        shuffle: bool = True,
        verbose: bool = False,
        callback: Callable[[Epoch], object] | None = None,
    ) -> Self:
        """Train on from the present weights, with a fresh optimizer, and list each epoch's cost in `history`.

        X is examples x inputs, and Y is examples x outputs.
        `batch_size=None` is the full batch, and 1 is one example at a time. In the cost, m is a batch's size.
        `dropout` is the share of hidden units left out, for all layers or for each. If training diverges the
        weights stay as they were; on Ctrl-C they keep what has been learned.

        `verbose` shows progress. `callback(epoch)` is called after each epoch with its `number` and its
        `training_loss`, and stops the training by returning True. The network then has that epoch's weights,
        and keeps them if a later epoch diverges.

        >>> net = Network([1, 1], "identity", "squared_error", seed=0)
        >>> net.fit([[0], [1]], [1, 3], LBFGS()).predict([[2]]).round(2)
        array([[5.]])
        """
        require(
            isinstance(epochs, Integral) and epochs >= 1,
            f"epochs must be a whole number from 1 up, not {epochs!r}",
        )
        examples, rates = self._examples(X, Y, sample_weight), schedules.schedule(schedule)
        self.history, self.evidence = [], None
        if isinstance(optimizer, LBFGS | LevenbergMarquardt):
            name = "L-BFGS" if isinstance(optimizer, LBFGS) else "Levenberg-Marquardt"
            require(
                batch_size is None and not np.any(dropout) and rates == schedules.Constant(),
                f"{name} follows the full batch's exact gradient: leave out batch_size, dropout and schedule",
            )
            require(not (verbose or callback), f"{name} has no epochs to report: read history after the fit")
            given = self._weights, examples, Settings(l2=l2, reduction=reduction, n_jobs=self.n_jobs)
            if isinstance(optimizer, LBFGS):
                lbfgs.minimise(*given, optimizer, epochs, self.history)
            else:
                from backpass.training import levenberg_marquardt  # SciPy is slow to import

                self.evidence = levenberg_marquardt.minimise(*given, optimizer, epochs, self.history)
            return self
        if not isinstance(optimizer, Optimizer):
            known = "SGD(...), Adam(...), AdamW(...), LBFGS(...) or LevenbergMarquardt(...)"
            raise InputError(f"optimizer must be {known}, not {optimizer!r}")
        seed = int(self._random.integers(2**32))
        settings = Settings(
            batch_size, l2, reduction, dropout, seed, schedule=rates, epochs=epochs, n_jobs=self.n_jobs
        )
        parameters = Parameters(self.architecture, self._weights.dtype, optimizer.slots).load(self._weights)
        trainer = Trainer(parameters, examples, examples.rows, optimizer, settings)
        mix = self._random.shuffle if shuffle and (batch_size or examples.rows) < examples.rows else None

        def after_epoch(cost: Cost) -> bool:
            self.history.append(sum(cost))
            if callback and parameters.is_finite():
                parameters.store(self._weights)
            return bool(verbose or callback) and stops(Epoch(len(self.history), epochs, sum(cost), math.nan))

        with progress(verbose, callback) as stops, loop.keeping(trainer, self._weights):
            loop.train(trainer, loop.orders(np.arange(examples.rows), epochs, mix), after_epoch)
        return self

    def explain(
        self,
        X: Any,
        Y: Any,
        learning_rate: float | None = None,
        l2: float = 0,
        reduction: str = "mean",
        **options: Any,
    ) -> "Explanation":  # noqa: UP037 - `inspect.signature` would look for the name
        """Every number of one pass. It prints as text and renders in a notebook; the weights do not change.

        X is examples x inputs, and Y is examples x outputs.
        The options are the command's: notation, digits, derive, symbolic, blank, weight and after.

        >>> net = Network.from_weights([[[2.0, 1.0]]], [[0.5]], "identity", "squared_error")
        >>> net.explain([[1, 2]], [0.5], learning_rate=0.25).numbers["W1_new"]
        array([[ 1., -1.]])
        """
        from backpass.explain.explanation import explain
        from backpass.explain.weights import spec_for

        return explain(
            spec_for(self._weights, X, Y, l2=l2, reduction=reduction, learning_rate=learning_rate), **options
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `backpass.load` opens.

        >>> Network([3, 2]).save("small.safetensors")
        """
        self._weights.require_finite()
        details = {"architecture": records.architecture_record(self.architecture)}
        model_file.write(model_file.Record("network", details, records.weight_arrays(self._weights)), path)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph from `X`, examples x inputs, to `prediction`, examples x outputs.

        >>> Network([3, 2]).to_onnx("small.onnx")
        """
        from backpass.export.graphs import network_graph

        network_graph(self._weights).write(path)

    @classmethod
    def from_record(cls, record: model_file.Record) -> Self:
        """The network that `backpass.load` read."""
        return cls.__new__(cls)._hold(records.network_from(record.details["architecture"], record.arrays))


def _matrix(given: Any, name: str) -> np.ndarray:
    matrix = numbers(given, np.float64, name)
    require(
        matrix.ndim == 2, f"{name} must be a matrix with a row for each unit, but its shape is {matrix.shape}"
    )
    return matrix
