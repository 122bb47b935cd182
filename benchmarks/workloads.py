"""Networks to train, and generated data with the shape and the zeros of real data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

TERMS_IN_A_DOCUMENT = 80


@dataclass(frozen=True)
class Workload:
    """A classifier trained by Adam. `sizes` ends with the number of classes."""

    sizes: tuple[int, ...]
    batch: int
    steps: int  # in an epoch
    epochs: int = 2
    activation: str = "relu"
    zeros: float = 0.0  # the share of X; 1 stands for a SciPy sparse matrix
    dtype: str = "float32"
    dropout: float = 0.0
    validated: bool = False  # whether a further tenth of the rows is scored after each epoch

    @property
    def rows(self) -> int:
        return self.batch * self.steps

    @property
    def operations(self) -> int:
        first, *others = (fan_in * fan_out for fan_in, fan_out in pairwise(self.sizes))
        return 2 * (2 * first + 3 * sum(others)) * self.rows * self.epochs

    def __str__(self) -> str:
        inputs, *hidden, classes = self.sizes
        layers = [f"{len(hidden)}x{hidden[0]}"] if len(hidden) > 3 else hidden
        return f"{'-'.join(map(str, [inputs, *layers, classes]))} {self.activation}, batch {self.batch:,}"

    def data(self) -> tuple[Any, np.ndarray]:
        """X and classes that a network can learn from it."""
        random, columns = np.random.default_rng(0), self.sizes[0]
        rows = self.rows + self.rows // 9 * self.validated
        if self.zeros == 1:
            terms = (columns * random.random((rows, TERMS_IN_A_DOCUMENT)) ** 3).astype(np.int32).ravel()
            starts = np.arange(0, len(terms) + 1, TERMS_IN_A_DOCUMENT, np.int32)
            X = sparse.csr_matrix((random.random(len(terms), self.dtype) / 5, terms, starts), (rows, columns))
            X.sum_duplicates()
        else:
            X = random.standard_normal((rows, columns), self.dtype)
            X *= random.random((rows, columns), np.float32) >= self.zeros
        y = np.argmax(X @ random.standard_normal((columns, self.sizes[-1]), self.dtype), axis=1)
        y[: self.sizes[-1]] = np.arange(self.sizes[-1])
        return X, y

    def weights(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Fresh W (fan_in x fan_out) and b, of scikit-learn's size."""
        random = np.random.default_rng(0)

        def drawn(shape: tuple[int, ...], fans: int) -> np.ndarray:
            return (2 * random.random(shape, self.dtype) - 1) * (6 / fans) ** 0.5

        return [(drawn(shape, sum(shape)), drawn(shape[1:], sum(shape))) for shape in pairwise(self.sizes)]

    def estimator(self, library: Any, **options: Any) -> Any:
        """The `MLPClassifier` of backpass or of `sklearn.neural_network`."""
        usual = {
            "batch_size": self.batch,
            "max_iter": self.epochs,
            "n_iter_no_change": np.inf,
            "random_state": 0,
        }
        usual |= {"early_stopping": self.validated} | ({"dropout": self.dropout} if self.dropout else {})
        return library.MLPClassifier(self.sizes[1:-1], self.activation, alpha=0, **usual | options)
