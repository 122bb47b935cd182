"""Where a model errs: the slices of rows on which it does worst, and the classes that it confuses."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backpass.report.findings import Confusion, Slice
from backpass.tables.columns import Categories
from backpass.tables.schema import Table
from backpass.tabular.held_out import HeldOut
from backpass.tabular.leaks import numbers
from backpass.tabular.metrics import LEAST_PROBABILITY
from backpass.wording import cell

MAX_LISTED = 6
MAX_ROWS = 50_000
RANGES = 5  # of a number, with as many rows in each
MIN_SLICE_ROWS = 20
SURE = 3  # standard errors by which a slice must be worse than the other rows, as many are tried
LEAST_RATIO = 1.2  # of its error to theirs


def worst_slices(held_out: HeldOut, names: Sequence[str], task: str) -> list[Slice]:
    """At most one of each of these columns, the worst first. The error is the log loss, or else absolute."""
    if not (table := held_out.table):
        return []
    chosen = np.random.default_rng(0).permutation(len(held_out.rows))[:MAX_ROWS]
    Y, P, weights = held_out.Y[chosen], held_out.predicted[chosen], held_out.weights[chosen]
    if task == "regression":
        errors = np.abs(Y - P).mean(axis=1)
    else:
        of_truth = np.where(Y, P, 1 - P) if Y.ndim == 2 else (P[np.arange(len(Y)), Y] * (Y >= 0))[:, None]
        errors = -np.log(np.maximum(of_truth, LEAST_PROBABILITY)).mean(axis=1)
    found = (_worst(table, name, held_out.rows[chosen], errors, weights / weights.sum()) for name in names)
    return sorted(filter(None, found), key=lambda one: -one.error)[:MAX_LISTED]


def _worst(
    table: Table, name: str, rows: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> Slice | None:
    x, values = numbers(table, name, rows), table.values[name]
    if isinstance(values, Categories):
        places = x + 1
    else:
        present = x[~np.isnan(x)]
        edges = np.unique(present)
        if len(edges) > RANGES:
            edges = np.unique(np.quantile(present, np.arange(1, RANGES) / RANGES, method="lower"))
        places = np.where(np.isnan(x), 0, edges.searchsorted(x) + 1)
    total, counts = weights @ errors, np.bincount(places)
    mass, sums, squares = (np.bincount(places, w) for w in (weights, weights * errors, weights**2))
    variance = weights @ (errors - total) ** 2
    with np.errstate(all="ignore"):
        inside, outside = sums / mass, (total - sums) / (1 - mass)
        spread = np.sqrt(variance * (squares / mass**2 + (squares.sum() - squares) / (1 - mass) ** 2))
        is_worse = (inside - outside > SURE * spread) & (inside > LEAST_RATIO * outside)
    is_worse &= np.minimum(counts, len(rows) - counts) >= MIN_SLICE_ROWS
    if not is_worse.any():
        return None
    place = int(np.where(is_worse, inside, -np.inf).argmax())
    if not place or isinstance(values, Categories):
        label = values.levels[place - 1] if place else "(missing)"  # type: ignore[union-attr]
    else:
        kind, own = next(column.kind for column in table.columns if column.name == name), x[places == place]
        label = " to ".join(dict.fromkeys(cell(kind, end, digits=4) for end in (own.min(), own.max())))
    return Slice(name, label, int(counts[place]), float(inside[place]), float(outside[place]))


def confusions(held_out: HeldOut, classes: Sequence[Any]) -> Iterator[Confusion]:
    """The commonest mistakes first."""
    Y, given, count = held_out.Y, held_out.predicted.argmax(axis=1), len(classes)
    pairs, rows = np.unique((Y * count + given)[(given != Y) & (Y >= 0)], return_counts=True)
    for place in np.argsort(-rows, kind="stable")[:MAX_LISTED]:
        actual, predicted = divmod(int(pairs[place]), count)
        share = rows[place] / np.sum(actual == Y)
        yield Confusion(classes[actual], classes[predicted], int(rows[place]), share)
