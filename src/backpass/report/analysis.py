"""From a table model and its held-out rows to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backpass.report.effects import effect
from backpass.report.errors import confusions, worst_slices
from backpass.report.experiments import Probe
from backpass.report.findings import ColumnUse, Findings, Surface
from backpass.report.intervals import intervals
from backpass.report.page import Report
from backpass.report.terms import telling_terms
from backpass.tables.schema import Table
from backpass.tables.summary import summarise
from backpass.tabular.encoding import Encoding
from backpass.tabular.encoding_fit import left_out_notes
from backpass.tabular.held_out import HeldOut
from backpass.tabular.leaks import giveaway_note, giveaways, later_note, numbers
from backpass.tabular.model import TableModel
from backpass.wording import short

MAX_EFFECTS = 6
LEAST_EFFECT = 0.005  # of the top column's importance
GRID = 120  # points along each side of a decision boundary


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
    plain = [name for name in importance if name not in model.texts]  # as no whole text goes on the page
    ranked = [name for name in plain if importance[name] > LEAST_EFFECT * max(importance.values())]
    ranges, skill = intervals(model.target, held_out, by_class=model.summary.get("class_weights", False))
    effects = (effect(probe, held_out, table, name, classes, task) for name in ranked[:MAX_EFFECTS] if table)
    leaks = giveaways(model, held_out)
    shown = {*map(giveaway_note, leaks), *left_out_notes(model.summary["left_out"])}  # in other places
    shown |= {later_note(held_out.scores)} if "later" in held_out.scores else set()
    has_many_classes = task == "classification" and len(classes) > 2
    findings = Findings(
        task=task,
        target=str(target or ", ".join(names)),
        source=source,
        from_training=held_out.from_training,
        classes=classes,
        Y=held_out.Y,
        predicted=held_out.predicted,
        weights=held_out.weights,
        scores=held_out.scores,
        intervals=ranges,
        skill=skill,
        were_seen=held_out.were_seen,
        summary=model.summary,
        members=len(model.members),
        columns=list(_columns(model, held_out.training or table)),
        notes=[note for note in notes if note not in shown],
        importance=importance,
        shuffled_rows=len(probe.rows),
        giveaways=leaks,
        slices=worst_slices(held_out, plain, task),
        confusions=list(confusions(held_out, classes)) if has_many_classes else [],
        effects=list(filter(None, effects)),
        words=list(telling_terms(model, held_out, classes)),
        surface=_surface(model, held_out, n_jobs),
        layers=probe.layers,
    )
    return Report(findings)


def _surface(model: TableModel, held_out: HeldOut, n_jobs: int | None) -> Surface | None:
    encoding, table = model.encoding, held_out.table
    columns = encoding.schema.columns if isinstance(encoding, Encoding) else ()
    is_plane = [column.kind for column in columns] == ["number"] * 2 and not any(x.has_units for x in columns)
    if not (is_plane and table and held_out.Y.shape[1:] in ((), (1,))):
        return None
    names = [column.name for column in columns]
    points = np.column_stack([numbers(table, name, held_out.rows) for name in names])
    whole = ~np.isnan(points).any(axis=1)
    if not whole.any():
        return None
    low, high = np.quantile(points[whole], [0.002, 0.998], axis=0)
    margin = np.where(high > low, 0.05 * (high - low), np.abs(high) + 1)
    x, y = np.linspace(low - margin, high + margin, GRID).T
    grid: Any = {name: side.ravel() for name, side in zip(names, np.meshgrid(x, y), strict=True)}
    predicted = model.predict_encoded(encoding.matrix(Table(columns, grid, GRID**2)), n_jobs)
    return Surface(names, x, y, predicted.reshape(GRID, GRID, -1), points[whole], held_out.Y[whole].ravel())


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
            commonest = ", ".join(short(level, 30) for level in entry["commonest"])
            values = f"{entry['distinct']:,} categories: {commonest}"
            values += " \N{HORIZONTAL ELLIPSIS}" * (entry["distinct"] > len(entry["commonest"]))
        elif entry["min"] is not None:
            ends = entry["min"], entry["max"]
            low, high = (f"{end:.7g}" if entry["kind"] == "number" else end for end in ends)
            values = f"{low} to {high} {entry.get('unit', '')}"
        why = left_out.get(name, "")
        yield ColumnUse(name, entry["kind"], entry["missing"] / table.rows, "" if why else values, why)
