"""Columns that make a score look better than new rows will give."""

from itertools import islice
from typing import Any

import numpy as np

from backpass.tables.columns import Categories
from backpass.tables.schema import Table
from backpass.tabular.held_out import HeldOut, judged
from backpass.tabular.metrics import loss_key, loss_of, score_name
from backpass.tabular.model import TableModel
from backpass.tabular.target import Metrics
from backpass.wording import figure, short

SUSPECT_ROWS = 30, 20_000
SUSPECT_CELLS = 1_000_000  # with which all the columns are tried, before those that pass get all the rows
MIN_SCREENED_ROWS = 300
# A column settles the target if its neighbouring rows differ in it this little, beside any two rows.
GIVEAWAY = {"classification": 0.06, "multilabel": 0.06, "regression": 0.01}
MAX_NAMED = 5
SHUFFLED_ROWS = 2000
# A date carries the score if shuffling it raises the loss by these shares of the model's and the constant's.
LEANING = 0.1, 0.02


def giveaways(model: TableModel, held_out: HeldOut) -> list[str]:
    """The columns by which alone neighbouring rows nearly always have the same target."""
    task, table, names = model.target.task, held_out.table, model.column_names
    # One row of each unit, as copies agree in any column. Shuffled, as a file may be sorted by its target.
    chosen = np.random.default_rng(0).permutation(len(held_out.rows))
    chosen = chosen[np.sort(np.unique(held_out.originals[chosen], return_index=True)[1])][: SUSPECT_ROWS[1]]
    used = np.unique(model.column_places)
    if len(chosen) < SUSPECT_ROWS[0] or len(used) < 2:
        return []
    rows, Y = held_out.rows[chosen], held_out.Y[chosen]
    if task == "regression":  # by rank, so that a few large targets do not decide
        Y = np.column_stack([np.sort(y).searchsorted(y) for y in Y.T]).astype(float)
    if table is None:  # only a column with a value in many rows can sort them
        sparse = held_out.matrix[rows].tocsc()
        used = np.argsort(-np.diff(sparse.indptr), kind="stable")[: SUSPECT_CELLS // len(rows)]

    def unlikeness(Y: np.ndarray) -> np.ndarray:
        return np.mean((Y[1:] - Y[:-1]) ** 2 if task == "regression" else Y[1:] != Y[:-1], axis=0)

    def settles(place: int, count: int) -> bool:
        x = numbers(table, names[place], rows[:count]) if table else sparse[:count, [place]].toarray()[:, 0]
        usual = unlikeness(Y[:count])
        is_blind = count < len(rows) and not usual.all()  # to a rare class
        return is_blind or bool(np.any(unlikeness(Y[np.argsort(x, kind="stable")]) < GIVEAWAY[task] * usual))

    few = min(len(rows), max(MIN_SCREENED_ROWS, SUSPECT_CELLS // len(used)))
    plain = (place for place in used if names[place] not in model.texts)
    found = (place for place in plain if all(settles(place, count) for count in sorted({few, len(rows)})))
    return [names[place] for place in islice(found, MAX_NAMED)]


def giveaway_note(name: str) -> str:
    return (
        f'the column "{short(name, 60)}" gives the target away: it settles the answer almost by itself. '
        "If it is not known when a prediction is needed, drop it and train again"
    )


def later_note(scores: Metrics) -> str:
    later = scores["later"]
    losses = " to ".join(figure(loss_of(x["model"])) for x in (scores, later))
    return (
        f'the score leans on "{short(later["column"], 60)}", and held-out rows had neighbouring dates to '
        f"learn from. On later dates the {score_name(loss_key(later['model']))} goes from {losses}. If those "
        "are what you will predict, name the column in --split-by, or in split_by in Python"
    )


def numbers(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Some rows of a column, with a category as its codes."""
    values = table.values[name]
    return values.codes[rows] if isinstance(values, Categories) else values[rows].astype(np.float64)


def leaning_date(model: TableModel, held_out: HeldOut, n_jobs: int | None) -> str | None:
    """The date that carries the most of the score, if one carries much. Rows of nearby dates then help it."""
    dates = [column.name for column in model.schema.columns if column.kind == "date"] if model.schema else []
    chosen = np.random.default_rng(0).permutation(len(held_out.rows))[:SHUFFLED_ROWS]

    def loss(name: str | None) -> float:
        matrix: Any = held_out.matrix[held_out.rows[chosen]]
        if name:
            columns = model.column_places == model.column_names.index(name)
            matrix[:, columns] = np.roll(matrix[:, columns], 1, axis=0)
        predicted = judged(model, matrix, held_out.judges[chosen], n_jobs)
        scores = model.target.scores(held_out.Y[chosen], predicted, held_out.weights[chosen])
        return loss_of(scores["model"]) or 0.0

    if not dates:
        return None
    usual, constant = loss(None), loss_of(held_out.scores["baseline"]) or 0.0
    worst, name = max((loss(name), name) for name in dates)
    return name if worst - usual > max(LEANING[0] * usual, LEANING[1] * constant) else None
