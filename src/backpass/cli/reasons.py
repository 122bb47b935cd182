"""The columns that `predict --reasons` adds."""

from typing import Any

import numpy as np

from backpass.errors import require
from backpass.tables.columns import Categories
from backpass.tables.schema import Table
from backpass.tabular.attribution import attribute
from backpass.tabular.model import TableModel
from backpass.wording import cell

TERMS = 3  # that stand for a text


def reason_columns(model: TableModel, table: Table, count: int, jobs: int | None) -> dict[str, Any]:
    """The baseline, then a name, a value and a contribution for each reason, the largest first."""
    single = model.target.task == "classification" or len(model.target.constant) == 1
    require(single, "the model predicts several columns at once: use attribute(X, output) in Python")
    count = min(count, len(np.unique(model.column_places)))
    found = attribute(model, table, lambda note: None, n_jobs=jobs)
    kinds = {column.name: column.kind for column in table.columns}

    def value(name: str, row: int) -> str | None:
        values = table.values[name]
        if name in found.words:  # the terms that push the way that the whole text does
            whole = found.values[row, found.columns.index(name)]
            return ", ".join(
                [term for term, part in found.words[name][row].items() if part * whole > 0][:TERMS]
            )
        if isinstance(values, Categories):
            return None if values.codes[row] < 0 else values.levels[values.codes[row]]
        return None if np.isnan(values[row]) else cell(kinds[name], float(values[row]))

    # A regression's digits may lie beyond float32, as a probability's do not.
    precision = np.float64 if model.target.classes is None else np.float32
    result: dict[str, Any] = {"baseline": found.baseline.astype(precision)}
    for rank, places in enumerate(np.argsort(-np.abs(found.values), kind="stable").T[:count], 1):
        parts = found.values[np.arange(table.rows), places]
        names = [found.columns[place] if part else None for place, part in zip(places, parts, strict=True)]
        result[f"reason_{rank}"] = names
        result[f"value_{rank}"] = [name and value(name, row) for row, name in enumerate(names)]
        result[f"contribution_{rank}"] = parts.astype(precision)
    return result
