"""Experiments on a table model: shuffling a column, nudging it, and looking inside the layers."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from backpass.engine.examples import is_sparse
from backpass.maths import piecewise_linear
from backpass.maths.activations import Activation
from backpass.maths.propagation import Propagation, Trace, target_columns
from backpass.report.findings import Layer
from backpass.tabular.held_out import HeldOut, judged
from backpass.tabular.metrics import loss_of
from backpass.tabular.model import FLOAT32, TableModel

MAX_SHUFFLED = 40  # columns; in a wider table, those to which the loss is most sensitive
WORK = 1e10  # rows times weights in all the shuffles: about a third of a second
MIN_ROWS, MAX_ROWS = 200, 4000
MAX_CELLS = 8_000_000  # of the sample, which is dense
MAX_SHUFFLES = 5  # of a column, where there are few rows
TRACED_ROWS = 500
NUDGED_ROWS = 1500
FLAT = 0.05  # of an activation's slope at 0
FAR = 30.0  # an activation that is flat this far out on both sides can saturate


class Probe:
    """A sample of the held-out rows. Each is only ever predicted by the members that did not train on it."""

    def __init__(self, model: TableModel, held_out: HeldOut, n_jobs: int | None) -> None:
        self._model, self._n_jobs, self._random = model, n_jobs, np.random.default_rng(0)
        self._places = model.column_places
        row_work = held_out.judges.mean(axis=0) @ [m.weights.architecture.parameters for m in model.members]
        affordable = WORK / row_work / min(MAX_SHUFFLED, len(np.unique(self._places)))
        self._rows = min(int(np.clip(affordable, MIN_ROWS, MAX_ROWS)), max(2, MAX_CELLS // model.width))
        # A class that the model does not know has the same loss whatever is done.
        known: Any = np.flatnonzero(held_out.Y >= 0) if held_out.Y.ndim == 1 else []
        chosen = self._random.permutation(known if len(known) else len(held_out.Y))[: self._rows]
        self.rows, self._judges = held_out.rows[chosen], held_out.judges[chosen]
        self._Y = held_out.Y[chosen]
        self._weights = held_out.weights[chosen]
        matrix = held_out.matrix[self.rows]
        self._matrix = matrix.toarray() if is_sparse(matrix) else matrix
        self._sensitivity = np.zeros(len(model.column_names))
        with threadpool_limits(1, "blas"):  # on a few hundred rows, its threads only spin
            self.layers = self._look_inside()

    def _look_inside(self) -> list[Layer]:
        """Also notes each column's sensitivity: the first-order change in a row's loss from a shuffle."""
        model, matrix, seen = self._model, self._matrix[:TRACED_ROWS], []
        Y = target_columns(model.target.for_network(self._Y[:TRACED_ROWS]), model.target.outputs, FLOAT32)
        architecture = model.members[0].weights.architecture  # members of another shape have other layers
        for (weights, segments), share in zip(model.members, model.shares, strict=True):
            X = piecewise_linear.inputs(matrix, segments.array) if segments else matrix
            equations = Propagation(weights.architecture)
            t = equations.run([W.T for W in weights.W], weights.b, X.T, Y, np.ones(len(X), FLOAT32))
            sources = self._places[segments.array[0].astype(int)] if segments else self._places
            changes = np.abs(equations.dA(t, 0).T * (np.roll(X, 1, axis=0) - X)).sum(axis=0)
            self._sensitivity += share * np.bincount(sources, changes, len(self._sensitivity))
            own = weights.architecture
            if (own.sizes[1:], own.activations) == (architecture.sizes[1:], architecture.activations):
                seen.append([_health(t, l, g) for l, g in enumerate(own.activations, 1)])
        return [
            Layer(units, g.name, *(None if np.isnan(x) else x for x in means))  # type: ignore[arg-type]
            for units, g, means in zip(
                architecture.sizes[1:], architecture.activations, np.mean(seen, axis=0).tolist(), strict=True
            )
        ]

    def importance(self) -> dict[str, float]:
        """The rise in the loss when all that comes from one of the table's columns is shuffled."""
        count, names, used = len(self._matrix), self._model.column_names, np.unique(self._places)
        again = np.tile(np.arange(count), np.clip(self._rows // count, 1, MAX_SHUFFLES))
        donors = np.concatenate([self._random.permutation(count) for _ in range(len(again) // count)])
        matrix, judges, Y, weights = (x[again] for x in (self._matrix, self._judges, self._Y, self._weights))

        def loss() -> float:
            predicted = judged(self._model, matrix, judges, self._n_jobs)
            return loss_of(self._model.target.scores(Y, predicted, weights)["model"]) or 0.0

        before, rises = loss(), {}
        for place in used[np.argsort(-self._sensitivity[used], kind="stable")[:MAX_SHUFFLED]]:
            block = self._matrix[:, columns := np.flatnonzero(self._places == place)]
            matrix[:, columns] = block[donors]
            rises[names[place]] = loss() - before
            matrix[:, columns] = block[again]
        return dict(sorted(rises.items(), key=lambda pair: -pair[1]))

    def accumulated(self, name: str, x: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The prediction at each of `x[edges]`, from how it changes for the rows that lie between each two.

        `x` is the column's value in each of `rows`, so no row is moved further than one step.
        """
        rows = np.flatnonzero(~np.isnan(x))[:NUDGED_ROWS]
        steps, weights = x[edges].searchsorted(x[rows]).clip(1, len(edges) - 1), self._weights[rows]
        columns = self._places == self._model.column_names.index(name)

        def at(donors: np.ndarray) -> np.ndarray:
            matrix = self._matrix[rows]
            matrix[:, columns] = self._matrix[donors][:, columns]
            return judged(self._model, matrix, self._judges[rows], self._n_jobs)

        below, above = at(edges[steps - 1]), at(edges[steps])
        mass = np.bincount(steps, weights, len(edges))
        rises = np.array([np.bincount(steps, weights * rise, len(edges)) for rise in (above - below).T]).T
        curves = (rises / np.where(mass > 0, mass, 1)[:, None]).cumsum(axis=0)
        return curves + np.average(above - curves[steps], axis=0, weights=weights)


def _health(t: Trace, l: int, g: Activation) -> tuple[Any, ...]:
    """A `Layer`'s numbers, with NaN for None. An output may rightly be flat, so only hidden units count."""
    sizes = [np.sqrt(np.mean(np.square(x, dtype=float))) for x in (t.W[l], t.dW[l])]
    dead = np.nan
    saturated = np.nan
    if l < t.L:
        z = np.array([-FAR, 0, FAR])
        left, middle, right = np.abs(g.slope(z, g.value(z)))
        if g.makes_zeros:
            dead = float(np.mean(~t.slope[l].any(axis=1)))
        if max(left, right) < FLAT * middle:
            saturated = float(np.mean(np.abs(t.slope[l]) < FLAT * middle))
    return *sizes, dead, saturated
