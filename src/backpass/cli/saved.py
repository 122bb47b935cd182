"""A model file as the commands use it, without loading scikit-learn."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from backpass.cli import reading
from backpass.errors import InputError, require
from backpass.storage import model_file
from backpass.tables.columns import Column, Table
from backpass.tabular.dataset import column_named, is_present, targets_in
from backpass.tabular.encoding import Encoding
from backpass.tabular.model import TableModel

MAX_PREDICTED_CELLS = 4_000_000  # at a time, of the encoded matrix or of the predictions


def open_table_model(path: Path) -> tuple[TableModel, tuple[Column, ...]]:
    """The model, and the columns that it reads."""
    record = model_file.read(path)
    way_out = "so it cannot read a table: open it in Python with backpass.load"
    require(record.kind == "table", f"{path} is a bare network that knows no columns, {way_out}")
    with model_file.understood(path):
        model = TableModel.from_record(record)
    if not isinstance(model.encoding, Encoding):
        raise InputError(f"{path} was trained on a sparse matrix, {way_out}")
    return model, model.encoding.columns


def for_model(model: TableModel, tables: Iterable[Table]) -> Iterator[Table]:
    """The same rows, in tables whose predictions stay small however many classes there are."""
    step = MAX_PREDICTED_CELLS // max(model.width, len(model.target.constant)) + 1
    for table in tables:
        yield from (table.part(slice(start, start + step)) for start in range(0, table.rows, step))


def target_column(model: TableModel, name: str | None) -> Column:
    """How to read the target. `name` is its column's, if that is not the stored one."""
    target = model.target
    single = target.task == "classification" or len(target.constant) == 1
    require(single, "the model predicts several columns at once: score it in Python")
    require(
        name or target.column, "the model was trained in Python: name the target's column with --target COL"
    )
    is_text = target.classes is not None and target.classes.dtype.kind not in "iuf"
    cased = (
        is_text
        and target.classes is not None
        and len({str(c).casefold() for c in target.classes}) < len(target.classes)
    )
    column = target.column or Column("", "category" if is_text else "number", cased=cased)
    return replace(column, name=name or column.name)


def targets_of(model: TableModel, table: Table, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A table's Y, and which of its rows have one."""
    values = table.values[column_named(table, column.name).name]
    return targets_in(column, values, model.target.classes), is_present(values)


def require_targets(rows: int, file: str, column: Column) -> None:
    require(rows, f"no row of {file} has a value for {column.name!r}")


def read_with_targets(
    model: TableModel, columns: tuple[Column, ...], file: str, name: str | None, flags: Mapping[str, Any]
) -> tuple[Table, np.ndarray, np.ndarray]:
    """A whole table, its Y, and which of its rows have one."""
    column = target_column(model, name)
    table = reading.read(file, reading.read_options(flags, target=column.name), [*columns, column])
    Y, present = targets_of(model, table, column)
    require_targets(present.sum(), file, column)
    return table, Y, present


def predicted_columns(model: TableModel, P: np.ndarray) -> dict[str, Any]:
    target = model.target
    if target.classes is None:
        names = ["prediction"] if P.shape[1] == 1 else [f"prediction_{j + 1}" for j in range(P.shape[1])]
        return dict(zip(names, P.T, strict=True))
    labels = target.classes.tolist()
    # The networks compute in float32, so further digits would be noise.
    probabilities = {
        f"probability_{label}": p for label, p in zip(labels, P.T.astype(np.float32), strict=True)
    }
    if target.task == "multilabel":
        return {
            f"prediction_{label}": 1 * (p > 0.5) for label, p in zip(labels, P.T, strict=True)
        } | probabilities
    return {"prediction": target.classes[P.argmax(axis=1)]} | probabilities
