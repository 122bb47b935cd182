"""Each kind of model as an ONNX graph. docs/export.md describes the inputs and outputs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from backpass.engine.weights import Weights
from backpass.export.onnx_graph import TEXT, Graph
from backpass.maths import piecewise_linear
from backpass.maths.propagation import Propagation, Trace
from backpass.storage import records
from backpass.storage.model_file import Record, Refusal
from backpass.tables.chunk import shown
from backpass.tables.conversion import chunk_of
from backpass.tables.kinds.labels import TRUTHS, level_key
from backpass.tables.kinds.missing import ANYWHERE, numeric_markers
from backpass.tables.options import DEFAULTS
from backpass.tables.reading import Reader
from backpass.tables.schema import Column, Schema
from backpass.tabular import stored
from backpass.tabular.encoding import DAY, FARTHEST, PARTS, Encoding, Levels
from backpass.tabular.model import FLOAT32, TableModel

ASINH_IS_X = 2e-4  # below this, asinh x rounds to x in float32
USUAL_SPELLINGS = (*sorted(ANYWHERE), "true", "false", *(word for pair in TRUTHS for word in pair))
FORMS = {
    "number": "number",
    "category": "category",
    "date": "seconds since 1970-01-01 UTC",
    "time": "seconds since midnight",
}


def graph_of(record: Record) -> Graph:
    """For whatever a model file holds."""
    if record.kind == "table":
        return table_graph(stored.restore(record))
    weights = records.network_from(record.details["architecture"], record.arrays)
    if record.kind == "network":
        return network_graph(weights)
    classes = records.classes_from(record.details, weights.architecture.sizes[-1])
    return drop_in_graph(weights, classes, record.details["attributes"])


def _outputs(weights: Weights, X: Any) -> Any:
    return Propagation(weights.architecture).activate(Trace.start([W.T for W in weights.W], weights.b, X.T)).T


def _bare(weights: Weights) -> tuple[Graph, Any]:
    weights.require_finite()
    graph = Graph({"X": (weights.dtype, weights.architecture.sizes[:1])}, weights.dtype)
    return graph, _outputs(weights, graph.inputs["X"])


def network_graph(weights: Weights) -> Graph:
    graph, A = _bare(weights)
    graph.output("prediction", A, weights.architecture.sizes[-1:])
    return graph


def drop_in_graph(weights: Weights, classes: np.ndarray | None, attributes: Mapping[str, Any]) -> Graph:
    multilabel = attributes.get("_label_form", "column") != "column"
    (graph, A), outputs = _bare(weights), weights.architecture.sizes[-1]
    if classes is None:
        _give_numbers(graph, A, outputs, flat=outputs == 1)
    elif outputs == 1 and not multilabel:
        _give_classes(graph, np.concatenate([1 - A, A], axis=1), np.resize(classes, 2), multilabel)
    else:
        _give_classes(graph, A, classes, multilabel)
    return graph


def table_graph(model: TableModel) -> Graph:
    encoding, target = model.encoding, model.target
    for name in map(shown, model.texts):
        way_out = "train with that column dropped, or with it categorical"
        raise Refusal(f"the model reads the words of column {name}, which ONNX cannot do: {way_out}")
    if isinstance(encoding, Encoding):
        forms = {column.name: FORMS[column.kind] for column in encoding.schema.columns}
        forms |= {name: FORMS["category"] for name in _category_inputs(encoding) if name not in forms}
        types: Any = {name: (TEXT if form == "category" else np.float64, ()) for name, form in forms.items()}
        graph = Graph(types, FLOAT32)
        graph.notes["inputs"] = forms
        matrix = _matrix(graph, encoding)
    else:
        graph = Graph({"X": (np.float64, [model.width])}, FLOAT32)
        matrix = _tamed(graph.inputs["X"] * encoding.factors)
    each = []
    for (weights, segments), share in zip(model.members, model.shares.tolist(), strict=True):
        X = piecewise_linear.inputs(matrix, segments.array) if segments else matrix
        each.append(target.bounded(_outputs(weights, X).astype(np.float64)) * share)
    P = target.predictions(sum(each[1:], start=each[0]))
    if target.classes is None:
        _give_numbers(graph, P, target.outputs, model.usage.flat)
    else:
        _give_classes(graph, P, target.classes, target.task == "multilabel")
    return graph


def _give_numbers(graph: Graph, P: Any, outputs: int, flat: bool) -> None:
    graph.output("prediction", P[:, 0] if flat else P, () if flat else [outputs])


def _give_classes(graph: Graph, P: Any, classes: np.ndarray, multilabel: bool) -> None:
    labels = np.array(records.labels_record(classes)["values"])
    graph.notes["classes"] = labels.tolist()
    graph.output("probabilities", P, [len(labels)])
    if multilabel:
        graph.output("label", (P > 0.5).astype(np.int64), [len(labels)])
    else:
        labels = labels.astype(TEXT) if labels.dtype.kind == "U" else labels
        graph.output("label", P.argmax(1).choose(labels), ())


def _tamed(z: Any) -> Any:
    """asinh, correctly rounded to float32. A runtime's is looser, and a steep segment magnifies that."""
    bounded: Any = np.minimum(np.maximum(z, -FARTHEST), FARTHEST)
    x = bounded.astype(FLOAT32).astype(np.float64)
    size = np.log(abs(x) + np.sqrt(x * x + 1))
    return np.where(abs(x) < ASINH_IS_X, x, np.copysign(size, x)).astype(FLOAT32)


def _untamed(tamed: Any) -> Any:
    """sinh, likewise."""
    x = tamed.astype(np.float64)
    return np.where(abs(x) < ASINH_IS_X, x, (np.exp(x) - np.exp(-x)) / 2).astype(FLOAT32)


def _matrix(graph: Graph, encoding: Encoding) -> Any:
    """`Encoding.matrix`, from the graph's inputs."""
    columns = {column.name: column for column in encoding.schema.columns}
    numbers, blocks = encoding.numbers, []
    if numbers:
        parts = [_part(graph.inputs[n.column], columns[n.column], n.part)[:, None] for n in numbers]
        x = np.concatenate(parts, axis=1)
        centre, spread, fill = np.array([(n.centre, n.spread, n.fill) for n in numbers]).T
        missing = np.isnan(x)
        blocks.append(_tamed((np.where(missing, fill, x) - centre) / spread))
        if flagged := [index for index, number in enumerate(numbers) if number.flagged]:
            blocks.append(missing.astype(FLOAT32)[:, flagged])
    named = zip(_category_inputs(encoding), encoding.categories, strict=True)
    codes = [_coded(graph.inputs[name], columns[c.column], c) for name, c in named]
    blocks += [code.astype(FLOAT32)[:, None] for code in codes]
    blocks += [c.choose(x.astype(FLOAT32)) for c, x in zip(codes, encoding.means, strict=True) if x.size]
    if encoding.has_plain and numbers:
        blocks.append(_untamed(blocks[0]))
    return np.concatenate(blocks, axis=1)


def _category_inputs(encoding: Encoding) -> Iterator[str]:
    """The name of each category's input. A number's unit has one of its own."""
    columns = {column.name: column for column in encoding.schema.columns}
    for category in encoding.categories:
        name = category.column + " unit" * columns[category.column].has_units
        while name != category.column and name in columns:
            name += "_"
        yield name


def _part(x: Any, column: Column, part: str) -> Any:
    for marker in numeric_markers(column.markers.missing) if column.kind == "number" else ():
        x = np.where(x == marker, np.nan, x)
    if part not in ("day_of_month", "day_of_year"):
        return PARTS[part](x)
    # ONNX has no calendar. This is Howard Hinnant's civil_from_days, whose years begin in March.
    day = (x // DAY + 719_468) % 146_097
    year = (day - day // 1_460 + day // 36_524 - day // 146_096) // 365
    since_march = day - (365 * year + year // 4 - year // 100)
    if part == "day_of_month":
        return since_march - (153 * ((5 * since_march + 2) // 153) + 2) // 5
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year == 0))
    return np.where(since_march >= 306, since_march - 306, since_march + 59 + leap)


def _coded(x: Any, column: Column, category: Levels) -> Any:
    if x.dtype == TEXT:
        return x.coded(_codes(column, category))
    numbers = np.array(category.levels, np.int64).tolist()
    whole: Any = np.where((x == np.floor(x)) & (abs(x) < 2.0**53), x, 2.0**53).astype(np.int64)
    return whole.coded(dict(zip(numbers, range(len(numbers)), strict=True)))


def _codes(column: Column, category: Levels) -> dict[str, int]:
    """ONNX compares strings exactly, so the likely spellings are listed, each read as `predict` reads it."""
    known = [level for level in category.levels if level is not None]
    if column.has_units:
        return {level or "": code for code, level in enumerate(category.levels)}
    spellings = list(dict.fromkeys(_spellings([*known, *USUAL_SPELLINGS, *column.markers.missing])))
    schema = Schema((column,))
    table = Reader(schema, DEFAULTS, lambda note: None).read(chunk_of({column.name: spellings}))
    [codes] = Encoding(schema, (), (category,), ()).codes(table)
    return {text: code for text, code in zip(spellings, codes.tolist(), strict=True) if code >= 0 or not text}


def _spellings(labels: list[str]) -> Iterator[str]:
    for label in labels:
        key = level_key(label)
        for text in label, key, label.lower(), label.upper(), label.title(), label.capitalize():
            yield from (text, f" {text}", f"{text} ")
        yield f"{key}.0" if key.lstrip("-").isdecimal() else f"{label}."
