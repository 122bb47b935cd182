"""A model file as the commands use it, without loading scikit-learn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from backpass.errors import InputError, require
from backpass.storage import model_file
from backpass.tables.schema import Schema
from backpass.tabular import stored
from backpass.tabular.model import TableModel
from backpass.tabular.roles import Roles


def open_table_model(path: Path) -> tuple[TableModel, Schema]:
    """The model, and how it reads a table."""
    record = model_file.read(path)
    way_out = "so it cannot read a table: open it in Python with backpass.load"
    require(record.kind == "table", f"{path} is a bare network that knows no columns, {way_out}")
    with model_file.understood(path):
        model = stored.restore(record)
    if model.schema is None:
        raise InputError(f"{path} was trained on a sparse matrix, {way_out}")
    return model, model.schema


def target_roles(model: TableModel, names: Sequence[str] | None) -> Roles:
    """`names` are of the targets' columns, if those are not the stored ones."""
    require(names or model.target.names, "the model's target had no name: give its column with --target COL")
    return Roles(names or model.target.names)


def predicted_columns(model: TableModel, P: np.ndarray) -> dict[str, Any]:
    target = model.target
    if target.classes is None:
        names = [f"prediction_{name}" for name in target.names or range(1, P.shape[1] + 1)]
        return dict(zip(names if len(names) > 1 else ["prediction"], P.T, strict=True))
    labels = target.names if target.task == "multilabel" and target.names else target.classes.tolist()
    # The networks compute in float32, so further digits would be noise.
    probabilities = {f"probability_{x}": p for x, p in zip(labels, P.T.astype(np.float32), strict=True)}
    if target.task == "multilabel":
        return {f"prediction_{x}": 1 * (p > 0.5) for x, p in zip(labels, P.T, strict=True)} | probabilities
    return {"prediction": target.classes[P.argmax(axis=1)]} | probabilities
