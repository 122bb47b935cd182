"""A trained model and one row of a file, as a network to explain."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from backpass.cli import reading
from backpass.cli.saved import open_table_model, target_roles
from backpass.errors import require
from backpass.explain.spec import Spec
from backpass.explain.weights import spec_for
from backpass.maths import piecewise_linear
from backpass.storage import model_file, records
from backpass.tables.columns import Categories
from backpass.tables.files.parts import Files
from backpass.tables.matching import named
from backpass.tables.options import DEFAULTS
from backpass.tables.stream import Stream
from backpass.tabular.classes import Labels
from backpass.tabular.labelled import Labelled


def spec_of_row(path: Path, data: Path, row: int, target: str | None) -> Spec:
    record = model_file.read(path)
    if record.kind != "table":
        return _bare_spec(path, record, data, row, target)
    model, _ = open_table_model(path)
    with ExitStack() as cleanup:
        roles = target_roles(model, [target] if target else None)
        labelled = Labelled.for_model(model, Files([data]), roles, DEFAULTS, reading.tell, cleanup)
        table = labelled.stream.table(labelled.stream.whole(), labelled.schema, is_training=False)
    Y = labelled.labels.Y(table)
    chosen = _chosen(row, labelled.labels.are_in(table) & (Y >= 0 if Y.ndim == 1 else True), data)
    weights, inputs = model.members[0]
    assert inputs
    reading.tell(
        f"this is the first of the model's {len(model.members)} networks, on the row's encoded columns"
    )
    X = piecewise_linear.inputs(model.encoding.matrix(table[chosen]), inputs.array)
    return spec_for(weights, X, model.target.for_network(Y[chosen]))


def _bare_spec(path: Path, record: model_file.Record, data: Path, row: int, target: str | None) -> Spec:
    """The file's columns are the inputs in order, and the targets come last unless one is named."""
    with model_file.understood(path):
        weights = records.network_from(record.details["architecture"], record.arrays)
        inputs, *_, outputs = weights.architecture.sizes
        classes = records.classes_from(record.details, outputs)
    with Stream(Files([data]), reading.read_options({}, targets=target), reading.tell) as stream:
        sample = stream.whole()
        table, source = stream.table(sample, schema := stream.guess(sample)), sample.chunks[0].source
    targets = schema.only(named(source, stream.options.targets)).columns or table.columns[inputs:]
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
    has_classes = classes is not None and len(targets) == 1
    require(
        has_classes or all(column.kind == "number" for column in targets),
        f"the targets in {data} must be numbers",
    )
    labels = Labels(targets, "classification" if has_classes else "regression", classes)
    Y, chosen = labels.Y(table), _chosen(row, labels.are_in(table), data)
    X = np.column_stack(features)[chosen]
    return spec_for(weights, X, Y[chosen].ravel() if len(targets) == 1 else Y[chosen])


def _chosen(row: int, usable: np.ndarray, data: Path) -> slice:
    require(1 <= row <= len(usable), f"--row must be from 1 to {len(usable):,}, the rows of {data}")
    require(usable[row - 1], f"row {row} of {data} has no target that the model knows, so it has no cost")
    return slice(row - 1, row)
