"""From a table model and its held-out rows to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backpass.report.experiments import Probe
from backpass.report.findings import ColumnUse, Effect, Findings, Surface
from backpass.report.page import Report
from backpass.tables.columns import Categories, Values
from backpass.tables.schema import Table
from backpass.tables.summary import summarise
from backpass.tabular.encoding import Encoding
from backpass.tabular.held_out import HeldOut
from backpass.tabular.model import TableModel
from backpass.wording import cell, short

MAX_EFFECTS = 6
LEAST_EFFECT = 0.005  # of the top column's importance
EFFECT_NUMBERS, EFFECT_LEVELS, EFFECT_CURVES = 16, 8, 3
GRID = 120  # points along each side of a decision boundary
SUSPECTS = 10  # the most important columns, which are tried for giving the target away
MIN_SUSPECT_ROWS, MAX_SUSPECT_ROWS = 30, 20_000
# A column settles the target if its neighbouring rows differ in it this little, beside any two rows.
GIVEAWAY = {"classification": 0.06, "multilabel": 0.06, "regression": 0.01}


def report(
    model: TableModel,
    held_out: HeldOut,
    n_jobs: int | None = None,
    *,
    source: str = "",
    target: object = None,
    notes: Sequence[str] = (),
) -> Report:
    """`source` and `target` name the table and the column that is predicted."""
    probe, task, names = Probe(model, held_out, n_jobs), model.target.task, model.target.names
    classes: list[Any] = names or [f"output {j}" for j in range(model.target.outputs)]
    if model.target.classes is not None and not (task == "multilabel" and names):
        classes = model.target.classes.tolist()
    importance, table = probe.importance(), held_out.table
    ranked = [name for name, rise in importance.items() if rise > LEAST_EFFECT * max(importance.values())]
    effects = (_effect(probe, table, name, classes, task) for name in ranked[:MAX_EFFECTS] if table)
    findings = Findings(
        task=task,
        target=str(target or ", ".join(names)),
        source=source,
        from_training=held_out.from_training,
        classes=classes,
        Y=held_out.Y,
        predicted=held_out.predicted,
        weights=held_out.weights,
        scores=model.target.scores(held_out.Y, held_out.predicted, held_out.weights),
        summary=model.summary,
        members=len(model.members),
        columns=list(_columns(model, held_out.training or table)),
        notes=[note for note in notes if not note.startswith("left out the column")],  # the table shows those
        importance=importance,
        shuffled_rows=len(probe.rows),
        giveaways=[name for name in ranked[:SUSPECTS] if _gives_away(held_out, name, task)],
        effects=[effect for effect in effects if effect],
        surface=_surface(model, held_out, n_jobs),
        layers=probe.layers,
    )
    return Report(findings)


def _numbers(values: Values, rows: np.ndarray) -> np.ndarray:
    return values.codes[rows] if isinstance(values, Categories) else values[rows].astype(np.float64)


def _gives_away(held_out: HeldOut, name: str, task: str) -> bool:
    """Whether rows that are neighbours by this column alone nearly always have the same target."""
    # Shuffled, so that a file that is sorted by its target does not make neighbours of equal values agree.
    chosen = np.random.default_rng(0).permutation(len(held_out.rows))[:MAX_SUSPECT_ROWS]
    if len(chosen) < MIN_SUSPECT_ROWS:
        return False
    rows, Y = held_out.rows[chosen], held_out.Y[chosen]
    if held_out.table:
        x = _numbers(held_out.table.values[name], rows)
    else:
        x = held_out.matrix[:, [int(name) - 1]].toarray()[rows, 0]
    if task == "regression":  # by rank, so that a few large targets do not decide
        Y = np.column_stack([np.sort(y).searchsorted(y) for y in Y.T]).astype(float)

    def unlikeness(Y: np.ndarray) -> np.ndarray:
        return np.mean((Y[1:] - Y[:-1]) ** 2 if task == "regression" else Y[1:] != Y[:-1], axis=0)

    return bool(np.any(unlikeness(Y[np.argsort(x, kind="stable")]) < GIVEAWAY[task] * unlikeness(Y)))


def _effect(probe: Probe, table: Table, name: str, classes: Sequence[Any], task: str) -> Effect | None:
    """For the classes or the outputs that move most."""
    kind, values = next(column.kind for column in table.columns if column.name == name), table.values[name]
    donors, shown = _donors(kind, values, _numbers(values, probe.rows))
    if len(donors) < 2:
        return None
    means = np.array(list(probe.with_values_of(name, donors))).T
    is_binary = task == "classification" and len(classes) == 2
    moved = [1] if is_binary else np.argsort(-np.ptp(means, axis=1), kind="stable")[:EFFECT_CURVES].tolist()
    order = np.argsort(-means[moved[0]]) if shown.dtype == object else slice(None)
    return Effect(
        name + " (hour)" * (kind == "time"),
        shown[order],
        {classes[j]: means[j][order] for j in sorted(moved)},
    )


def _donors(kind: str, values: Values, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places in x of some telling values, and those values as a plot takes them."""
    distinct, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    if isinstance(values, Categories):
        donors = firsts[np.argsort(-counts, kind="stable")[:EFFECT_LEVELS]]
        return donors, np.array([*values.levels, "(missing)"], object)[x[donors]]
    present = ~np.isnan(distinct)
    if present.tolist() == [True, False]:  # all that it says is whether it is missing
        return firsts, np.array([cell(kind, distinct[0]), "(missing)"], object)
    donors = firsts[present]
    if len(donors) > EFFECT_NUMBERS:
        # The root keeps one very common value, such as 0, from taking all the points.
        mass = np.sqrt(counts[present]).cumsum()
        donors = donors[np.unique(mass.searchsorted(np.linspace(0.02, 0.98, EFFECT_NUMBERS) * mass[-1]))]
    shown = x[donors]
    return donors, shown.astype(np.int64).astype("M8[s]") if kind == "date" else shown / (
        3600 if kind == "time" else 1
    )


def _surface(model: TableModel, held_out: HeldOut, n_jobs: int | None) -> Surface | None:
    encoding, table = model.encoding, held_out.table
    columns = encoding.schema.columns if isinstance(encoding, Encoding) and not encoding.categories else ()
    is_plane = [column.kind for column in columns] == ["number"] * 2
    if not (is_plane and table and held_out.Y.shape[1:] in ((), (1,))):
        return None
    names = [column.name for column in columns]
    points = np.column_stack([_numbers(table.values[name], held_out.rows) for name in names])
    whole = ~np.isnan(points).any(axis=1)
    if not whole.any():
        return None
    low, high = np.quantile(points[whole], [0.002, 0.998], axis=0)
    margin = np.where(high > low, 0.05 * (high - low), np.abs(high) + 1)
    x, y = np.linspace(low - margin, high + margin, GRID).T
    grid: Any = {name: side.ravel() for name, side in zip(names, np.meshgrid(x, y), strict=True)}
    predicted = model.predict_encoded(encoding.matrix(Table(columns, grid, GRID**2)), n_jobs).reshape(
        GRID, GRID, -1
    )
    return Surface(names, x, y, predicted, points[whole], held_out.Y[whole].ravel())


def _columns(model: TableModel, table: Table | None) -> Iterator[ColumnUse]:
    """The values of a column that is left out, such as names or account numbers, stay off the page."""
    if not table:
        return
    left_out, columns = model.summary["left_out"], {column.name: column for column in table.columns}
    for name in model.column_names:
        if name not in columns:
            if name in left_out:
                yield ColumnUse(name, "-", None, "", left_out[name])
            continue
        entry, values = summarise(columns[name], table.values[name]), ""
        if "commonest" in entry:
            values = f"{entry['distinct']:,} categories: " + ", ".join(
                short(level, 30) for level in entry["commonest"]
            )
            values += " \N{HORIZONTAL ELLIPSIS}" * (entry["distinct"] > len(entry["commonest"]))
        elif entry["min"] is not None:
            low, high = (
                f"{end:.7g}" if entry["kind"] == "number" else end for end in (entry["min"], entry["max"])
            )
            values = f"{low} to {high} {entry.get('unit', '')}"
        why = left_out.get(name, "")
        yield ColumnUse(name, entry["kind"], entry["missing"] / table.rows, "" if why else values, why)
