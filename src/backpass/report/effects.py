"""How the prediction moves with one column, judged only on combinations of values that occur."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from backpass.report.experiments import Probe
from backpass.report.findings import Effect
from backpass.tables.columns import Categories
from backpass.tables.schema import Table
from backpass.tabular.held_out import HeldOut
from backpass.tabular.leaks import numbers
from backpass.wording import cell

STEPS, MAX_LEVELS, MAX_CURVES = 16, 8, 3
DRAWN_DATES = -3e10, 3e10  # about the years 1000 to 2900. Beyond them a date is a code, as 9999-12-31 is


def effect(
    probe: Probe, held_out: HeldOut, table: Table, name: str, classes: Sequence[Any], task: str
) -> Effect | None:
    """For the classes or the outputs that move most.

    A number that varies finely gets its accumulated local effect (Apley and Zhu 2020). Any other step of a
    column could make a row that cannot be, so there the rows are taken as they are.
    """
    kind = next(column.kind for column in table.columns if column.name == name)
    x = numbers(table, name, probe.rows)
    if is_local := kind in ("number", "time") and len(np.unique(x[~np.isnan(x)])) > MAX_LEVELS:
        edges = _steps(x)
        shown, means = x[edges] / (3600 if kind == "time" else 1), probe.accumulated(name, x, edges)
    else:
        shown, means = _as_they_are(held_out, table, name, kind)
    if len(shown) < 2:
        return None
    is_binary = task == "classification" and len(classes) == 2
    moved = [1] if is_binary else np.argsort(-np.ptp(means, axis=0), kind="stable")[:MAX_CURVES].tolist()
    order = np.argsort(-means[:, moved[0]]) if kind == "category" else slice(None)
    curves = {classes[j]: means[order, j] for j in sorted(moved)}
    title = name + " (hour)" * (is_local and kind == "time")
    return Effect(title, shown[order], curves, sorted(moved), is_local)


def _steps(x: np.ndarray) -> np.ndarray:
    """Places in x of some rising values from all through it."""
    distinct, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    present = ~np.isnan(distinct)
    if present.sum() <= STEPS:
        return firsts[present]
    mass = np.sqrt(counts[present]).cumsum()  # the root keeps a very common value from taking all the steps
    return firsts[np.unique(mass.searchsorted(np.linspace(0.02, 0.98, STEPS) * mass[-1]))]


def _as_they_are(held_out: HeldOut, table: Table, name: str, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Some values as a plot takes them, and the mean prediction of the rows with each, or near each date."""
    x, values = numbers(table, name, held_out.rows), table.values[name]
    if kind == "date" and len(edges := x[_steps(x)]):
        x = np.where(np.isnan(x), np.nan, edges[edges.searchsorted(x).clip(max=len(edges) - 1)])
    distinct, places = np.unique(x, return_inverse=True)
    mass = np.bincount(places, held_out.weights)
    kept = np.sort(np.argsort(-mass, kind="stable")[: MAX_LEVELS if kind == "category" else None])
    means = np.array([np.bincount(places, held_out.weights * p) for p in held_out.predicted.T]).T
    means, shown = means[kept] / mass[kept, None], distinct[kept]
    if isinstance(values, Categories):
        return np.array([*values.levels, "(missing)"], object)[shown], means
    present = ~np.isnan(shown)
    is_line = kind == "date" and present.sum() > 2
    if is_line and DRAWN_DATES[0] < shown[0] <= shown[present][-1] < DRAWN_DATES[1]:
        return shown[present].astype(np.int64).astype("M8[s]"), means[present]
    if kind == "number" and present.all():
        return shown, means
    return np.array([cell(kind, value) if value == value else "(missing)" for value in shown], object), means
