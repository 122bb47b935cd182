"""A trained model and one row of a file, as a network to explain."""

from pathlib import Path
from typing import Any

import numpy as np

from backpass.cli import reading
from backpass.cli.saved import open_table_model, read_with_targets
from backpass.errors import require
from backpass.explain.spec import Spec
from backpass.explain.weights import spec_for
from backpass.maths import piecewise_linear
from backpass.storage import model_file, records
from backpass.tables.columns import Categories
from backpass.tabular.dataset import column_named, is_present, targets_in
from backpass.tabular.model import encoded


def spec_of_row(path: Path, data: Path, row: int, target: str | None) -> Spec:
    record = model_file.read(path)
    if record.kind != "table":
        return _bare_spec(path, record, data, row, target)
    model, columns = open_table_model(path)
    table, Y, present = read_with_targets(model, columns, str(data), target, {})
    chosen = _chosen(row, present & (Y >= 0 if Y.ndim == 1 else True), data)
    weights, inputs = model.members[0]
    assert inputs
    reading.tell(
        f"this is the first of the model's {len(model.members)} networks, on the row's encoded columns"
    )
    X = piecewise_linear.inputs(encoded(model.encoding, table)[chosen], inputs.array)
    return spec_for(weights, X, model.target.for_network(Y[chosen]))


def _bare_spec(path: Path, record: model_file.Record, data: Path, row: int, target: str | None) -> Spec:
    """The file's columns are the inputs in order, and the targets come last unless one is named."""
    with model_file.understood(path):
        weights = records.network_from(record.details["architecture"], record.arrays)
        inputs, *_, outputs = weights.architecture.sizes
        classes = records.classes_from(record.details, outputs)
    table = reading.read(data, reading.read_options({}, target=target))
    targets = [column_named(table, target)] if target else table.columns[inputs:]
    features: list[Any] = [table.values[column.name] for column in table.columns if column not in targets]
    fits = len(features) == inputs and len(targets) in (1, outputs)
    require(
        fits,
        f"{data} has {len(table.columns)} columns, and the network needs {inputs} inputs and then its target",
    )
    require(
        not any(isinstance(values, Categories) for values in features),
        f"the inputs in {data} must be numbers",
    )
    given = [table.values[column.name] for column in targets]
    Y = np.column_stack(
        [
            targets_in(c, v, classes if len(targets) == 1 else None)
            for c, v in zip(targets, given, strict=True)
        ]
    )
    chosen = _chosen(row, np.all([is_present(values) for values in given], axis=0), data)
    return spec_for(
        weights, np.column_stack(features)[chosen], Y[chosen].squeeze(1) if len(targets) == 1 else Y[chosen]
    )


def _chosen(row: int, usable: np.ndarray, data: Path) -> slice:
    require(1 <= row <= len(usable), f"--row must be from 1 to {len(usable):,}, the rows of {data}")
    require(usable[row - 1], f"row {row} of {data} has no target that the model knows, so it has no cost")
    return slice(row - 1, row)
