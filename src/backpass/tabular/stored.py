"""A table model as the record of a model file, and back. See docs/model-format.md."""

import os
import re
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from backpass.engine.examples import all_finite
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.errors import require
from backpass.maths.losses import loss
from backpass.storage import model_file, records
from backpass.tables.kinds.categories import Text
from backpass.tables.schema import Column, Schema
from backpass.tabular.encoding import Encoding, Levels, Scaling, SparseEncoding
from backpass.tabular.model import FLOAT32, Fitted, Summary, TableModel, Usage
from backpass.tabular.recipe import MAX_MEMBERS, PORTIONS
from backpass.tabular.target import Target, Task
from backpass.tabular.words import Words

Arrays = dict[str, np.ndarray]
WHOLE = re.compile(r"-?[0-9]{1,16}")
MAX_NETWORKS = MAX_MEMBERS * PORTIONS


class _Encoding(Struct):
    schema: Schema
    numbers: tuple[Scaling, ...]
    categories: tuple[Levels, ...]
    texts: dict[str, list[str]]  # each column's terms
    has_plain: bool


class _Target(Struct):
    task: Task
    loss: dict[str, Any]
    classes: dict[str, Any] | None
    columns: tuple[Column, ...]
    bounds: list[list[float]] | None
    constant: list[float]
    centre: list[float]
    scale: list[float]


class _Model(Struct):
    encoding: _Encoding | None
    target: _Target
    members: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    shares: list[Annotated[float, Meta(gt=0, le=1)]]
    summary: Summary
    usage: Usage


def save(model: TableModel, parameters: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """`parameters` are those of the estimator that makes such a model, as JSON."""
    encoding, target, plain_encoding = model.encoding, model.target, None
    if isinstance(encoding, Encoding):
        terms = {words.column: list(words.terms) for words in encoding.texts}
        plain_encoding = _Encoding(
            encoding.schema, encoding.numbers, encoding.categories, terms, encoding.has_plain
        )
        arrays = {f"category{i}.means": means for i, means in enumerate(encoding.means, 1) if means.size}
        for i, words in enumerate(encoding.texts, 1):
            arrays |= {f"text{i}.rarities": words.rarities, f"text{i}.weights": words.weights}
    else:
        arrays = {"sparse.factors": encoding.factors}
    for number, (weights, segments) in enumerate(model.members, 1):
        arrays |= records.weight_arrays(weights, f"member{number}.")
        arrays |= {f"member{number}.segments": segments.array} if segments else {}
    arrays |= {"seen": model.seen} if len(model.seen) else {}
    classes = None if target.classes is None else records.labels_record(target.classes)
    bounds = None if target.bounds is None else target.bounds.tolist()
    each = (x.tolist() for x in np.broadcast_arrays(target.constant, target.centre, target.scale))
    plain = _Target(target.task, records.formula_record(target.loss), classes, target.columns, bounds, *each)
    members = [records.architecture_record(member.weights.architecture) for member in model.members]
    usage = msgspec.structs.replace(model.usage, parameters=parameters)
    details = msgspec.to_builtins(
        _Model(plain_encoding, plain, members, model.shares.tolist(), model.summary, usage)
    )
    model_file.write(model_file.Record("table", details, arrays), path)


def restore(record: model_file.Record) -> TableModel:
    plain, arrays = msgspec.convert(record.details, _Model), record.arrays
    require(all(map(all_finite, arrays.values())), "it holds a NaN or an infinity")
    require(len(plain.members) <= MAX_NETWORKS, f"it must have from 1 to {MAX_NETWORKS:,} members")
    shares = np.array(plain.shares)
    require(
        len(shares) == len(plain.members) and np.isclose(shares.sum(), 1), "its shares do not fit its members"
    )
    scores, names = plain.summary["metrics"], plain.usage.names
    for scored in scores, scores.get("later", scores):
        is_paired = scored["model"].keys() == scored["baseline"].keys() == scores["model"].keys()
        require(is_paired, "its metrics do not pair up")
    require((names is None) == (plain.encoding is None), "its names contradict its columns")
    encoding = plain.encoding and _encoding(plain.encoding, names or [], arrays)
    encoding = encoding or SparseEncoding(arrays["sparse.factors"].ravel())
    seen = arrays.get("seen", np.empty(0)).ravel()
    model = TableModel(encoding, _target(plain.target), (), shares, plain.summary, plain.usage, seen)
    members = (_member(model, layers, arrays, number) for number, layers in enumerate(plain.members, 1))
    return replace(model, members=tuple(members))


def _encoding(plain: _Encoding, names: list[str], arrays: Arrays) -> Any:
    schema, columns, means = plain.schema, {column.name: column for column in plain.schema.columns}, []
    for i, category in enumerate(plain.categories, 1):
        column, rows = columns[category.column], len(category.levels) + 1
        means.append(arrays.get(f"category{i}.means", np.empty((rows, 0), FLOAT32)))
        are_codes = column.kind == "number" and all(WHOLE.fullmatch(level or "") for level in category.levels)
        has_levels = column.kind == "category" or column.has_units or are_codes
        require(has_levels and means[-1].shape[:-1] == (rows,), "a category does not fit its column")
    texts = []
    for i, (name, terms) in enumerate(plain.texts.items(), 1):
        rarities, weights = (arrays[f"text{i}.{part}"].astype(FLOAT32) for part in ("rarities", "weights"))
        fits = rarities.shape == weights.shape[:-1] == (len(terms),) == (len(set(terms)),)
        is_text = columns[name].kind == "text" and isinstance(columns[name].form, Text)
        require(
            is_text and fits and ((rarities >= 1) & (rarities < 100)).all(), "a text does not fit its column"
        )
        texts.append(Words(name, terms, rarities, weights))
    kinds = {columns[number.column].kind for number in plain.numbers}
    require(kinds <= {"number", "date", "time"}, "a number does not fit its column")
    used = {x.column for x in plain.numbers} | {x.column for x in plain.categories} | plain.texts.keys()
    is_sound = used and len(schema.columns) == len(used) and used <= set(names)
    require(is_sound, "its columns contradict each other")
    inside = all(column.position in range(schema.width) for column in schema.columns)
    require(inside, "a column lies outside its table")
    return Encoding(schema, plain.numbers, plain.categories, tuple(means), tuple(texts), plain.has_plain)


def _target(plain: _Target) -> Target:
    constant, centre, scale = np.array([plain.constant, plain.centre, plain.scale])
    target = Target(plain.task, records.formula_from(plain.loss, loss), constant, columns=plain.columns)
    wanted = (["number"], ["category"]) if plain.task == "classification" else (["number"] * len(constant),)
    require(
        [column.kind for column in plain.columns] in wanted, "its target's columns do not fit its outputs"
    )
    require(len(target.names) in (0, len(plain.columns)), "only some of its targets have names")
    if target.task == "regression":
        bounds = np.array(plain.bounds, float)
        require(bounds.shape == (2, len(constant)), "its bounds do not fit its outputs")
        return replace(target, centre=centre, scale=scale, bounds=bounds)
    classes = records.labels_from(plain.classes or {})
    require(classes.shape == constant.shape, "its classes do not fit its outputs")
    return replace(target, classes=classes)


def _member(model: TableModel, layers: dict[str, Any], arrays: Arrays, number: int) -> Fitted:
    weights, segments, inputs = records.network_from(layers, arrays, f"member{number}."), None, model.width
    if model.schema:
        segments = PiecewiseLinear(arrays[f"member{number}.segments"].astype(FLOAT32), model.width)
        inputs = segments.count
    first, *_, last = weights.architecture.sizes
    found = first, last, weights.architecture.output, weights.dtype
    fits = found == (inputs, model.target.outputs, model.target.activation, FLOAT32)
    require(fits, f"member {number} does not fit the encoding and the target")
    return Fitted(weights, segments)
