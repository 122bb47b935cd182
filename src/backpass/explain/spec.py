"""A network with its examples, and the JSON or TOML file that describes one."""

import json
import math
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from backpass.errors import InputError, require, unknown
from backpass.maths.activations import activation
from backpass.maths.architecture import Architecture
from backpass.maths.losses import loss
from backpass.maths.propagation import Propagation, Trace, check_objective

KEYS = ("activations", "loss", "reduction", "l2", "learning_rate", "W", "b", "Theta", "X", "Y")
MAX_BYTES = 32 << 20  # holds 784-128-10 with 1,000 examples at full precision
MAX_TOML_BYTES = 4 << 20  # its parser is thirty times as slow, and it is written by hand
MAX_NESTING = 8  # a SPEC needs four levels: the document, W, a layer and a row
MAX_LAYERS = 64
MAX_VALUES = 20_000_000  # units times examples; a trace keeps five float64 arrays of that size
# Found before parsing, as tomllib's memory grows with the square of the parts in a.dotted.key.
DEEP_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+)""" f"{{{MAX_NESTING}}}"
)


@dataclass(frozen=True, eq=False)
class Spec:
    """Everything that one pass needs. Here, as in the equations, examples are columns."""

    architecture: Architecture
    W: list[np.ndarray]  # units x inputs
    b: list[np.ndarray]  # units x 1
    X: np.ndarray  # inputs x m
    Y: np.ndarray  # outputs x m
    l2: float = 0.0
    reduction: str = "mean"
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        check_objective(self.l2, self.reduction)
        rate = self.learning_rate
        require(rate is None or 0 < rate < math.inf, f"learning_rate must be above 0, not {rate}")
        sizes = self.architecture.sizes
        (inputs, m), (outputs, targets) = self.X.shape, self.Y.shape
        require(m > 0, "X has no examples: give at least one")
        require(
            inputs == sizes[0],
            f"each example in X has {inputs} numbers, but the first layer's weights expect {sizes[0]}",
        )
        require(targets == m, f"X has {m} examples but Y has {targets}: give both a row for each example")
        require(
            outputs == sizes[-1],
            f"each example in Y has {outputs} numbers, but the last layer's units need {sizes[-1]}",
        )
        require(
            sum(sizes) * m <= MAX_VALUES,
            f"{m:,} examples through {sum(sizes):,} units are more than {MAX_VALUES:,} values: "
            "use fewer examples",
        )
        for name, arrays in ("W", self.W), ("b", self.b), ("X", [self.X]), ("Y", [self.Y]):
            require(all(np.isfinite(a).all() for a in arrays), f"{name} holds a NaN or an infinity")
        self.architecture.loss.check_targets(self.architecture.output, self.Y)

    @property
    def propagation(self) -> Propagation:
        return Propagation(self.architecture, self.l2, self.reduction)

    def trace(self) -> Trace:
        """Every number of one pass over the examples."""
        return self.propagation.run(self.W, self.b, self.X, self.Y)


def read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys and values of a JSON or TOML file. Its suffix says which, or else its first character."""
    with Path(path).open("rb") as stream:
        raw = stream.read(MAX_BYTES + 1)
    require(len(raw) <= MAX_BYTES, f"{path} is larger than {MAX_BYTES >> 20} MiB: use fewer examples")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text: give a JSON or TOML file, saved as UTF-8") from None
    suffix = Path(path).suffix.lower()
    is_json = suffix == ".json" or (suffix != ".toml" and text.lstrip().startswith("{"))
    too_deep = f"{path} nests lists or tables more than {MAX_NESTING} deep: a matrix is a list of rows"
    if not is_json:
        require(len(raw) <= MAX_TOML_BYTES, f"{path} is over {MAX_TOML_BYTES >> 20} MiB of TOML: use JSON")
        require(not DEEP_KEY.search(text), too_deep)
    try:
        document = json.loads(text) if is_json else tomllib.loads(text)
    except RecursionError:
        raise InputError(too_deep) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    require(isinstance(document, dict), f'{path} must hold keys with values, as in {{"X": ...}}')
    require(not _nests_beyond(document, MAX_NESTING), too_deep)
    return document


def read_spec(path: str | os.PathLike[str]) -> Spec:
    """The network in a JSON or TOML file, whose X and Y have an example per row."""
    return spec_of(read_document(path), source=path)


def spec_of(document: dict[str, Any], source: object = "SPEC") -> Spec:
    """The network that a SPEC's keys describe. Unless it says otherwise: sigmoids and cross-entropy."""
    try:
        return _spec(document)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def document_of(spec: Spec) -> dict[str, Any]:
    """The keys and values that `spec_of` reads back as the same network."""

    def named(formula: Any) -> object:
        return formula.name if formula == type(formula)() else {"name": formula.name, **vars(formula)}

    return {
        "activations": [named(g) for g in spec.architecture.activations],
        "loss": named(spec.architecture.loss),
        "reduction": spec.reduction,
        "l2": spec.l2,
        "learning_rate": spec.learning_rate,
        "W": [W.tolist() for W in spec.W],
        "b": [b.ravel().tolist() for b in spec.b],
        "X": spec.X.T.tolist(),
        "Y": spec.Y.T.tolist(),
    }


def _spec(document: dict[str, Any]) -> Spec:
    for key in document:
        if key not in KEYS:
            raise unknown("key", key, KEYS)
    for key in "XY":
        require(key in document, f"{key} is missing: give a list with a row for each example")
    W, b = _parameters(document)
    chosen = document.get("activations", "sigmoid")
    architecture = Architecture.of(
        [W[0].shape[1], *(len(matrix) for matrix in W)],
        [_formula(g, activation) for g in (chosen if isinstance(chosen, list) else [chosen] * len(W))],
        _formula(document.get("loss", "cross_entropy"), loss),
    )
    rate = document.get("learning_rate")
    return Spec(
        architecture,
        W,
        b,
        _examples("X", document["X"], architecture.sizes[0]),
        _examples("Y", document["Y"], architecture.sizes[-1]),
        _number("l2", document.get("l2", 0)),
        document.get("reduction", "mean"),
        None if rate is None else _number("learning_rate", rate),
    )


def _nests_beyond(value: dict | list, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_beyond(v, levels - 1) for v in inner if isinstance(v, (dict, list)))


def _parameters(document: dict[str, Any]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    given = [key for key in ("W", "b", "Theta") if key in document]
    require(
        given in (["W", "b"], ["Theta"]),
        f"give the weights as W and b, or as Theta alone; found {' and '.join(given) or 'none of them'}",
    )
    name, layers = given[0], document[given[0]]
    require(isinstance(layers, list) and layers, f"{name} must be a list with a matrix for each layer")
    require(len(layers) <= MAX_LAYERS, f"{name} has {len(layers)} layers, and the most is {MAX_LAYERS}")
    matrices = [_matrix(f"{name}{l}", layer) for l, layer in enumerate(layers, 1)]
    bias_columns = int(name == "Theta")
    for l, (before, matrix) in enumerate(pairwise(matrices), 2):
        (rows, columns), expected = matrix.shape, len(before) + bias_columns
        require(
            columns == expected,
            f"{name}{l} is {rows}x{columns}, but {rows}x{expected} was expected: a row for each unit, and "
            f"a column for {'the bias and ' * bias_columns}each of the {len(before)} rows of {name}{l - 1}",
        )
    if bias_columns:
        require(matrices[0].shape[1] > 1, "Theta1 needs a column for the bias and one for each input")
        return [Theta[:, 1:] for Theta in matrices], [Theta[:, :1] for Theta in matrices]
    biases = document["b"]
    require(
        isinstance(biases, list) and len(biases) == len(matrices),
        f"b must hold a list of biases for each of the {len(matrices)} layers in W",
    )
    b = [_matrix(f"b{l}", _as_rows(bias)) for l, bias in enumerate(biases, 1)]
    for l, (matrix, bias) in enumerate(zip(matrices, b, strict=True), 1):
        require(
            1 in bias.shape and bias.size == len(matrix),
            f"b{l} is {'x'.join(map(str, bias.shape))}, but a list of {len(matrix)} was expected: "
            f"a bias for each row of W{l}",
        )
    return matrices, [bias.reshape(-1, 1) for bias in b]


def _examples(name: str, value: object, width: int) -> np.ndarray:
    """Examples as columns. A flat list is one example, or a number each where an example has only one."""
    matrix = _matrix(name, rows := _as_rows(value))
    return matrix if width == 1 and rows is not value else matrix.T


def _as_rows(value: object) -> object:
    if not isinstance(value, list):
        return [[value]]
    return value if any(isinstance(row, list) for row in value) else [value]


def _matrix(name: str, rows: Any) -> np.ndarray:
    require(
        isinstance(rows, list) and rows and all(isinstance(row, list) and row for row in rows),
        f"{name} must be a matrix: a list of rows of numbers, as in [[0.1, 0.2], [0.3, 0.4]]",
    )
    for i, row in enumerate(rows, 1):
        require(len(row) == len(rows[0]), f"{name}: row {i} has {len(row)} numbers, row 1 has {len(rows[0])}")
    return np.array([[_number(f"{name}, row {i}", x) for x in row] for i, row in enumerate(rows, 1)])


def _number(name: str, value: Any) -> float:
    # The comparison is exact for an int too large to convert, and false for a NaN.
    if type(value) not in (int, float) or not abs(value) <= 1e308:
        raise InputError(f"{name}: {value!r:.40} is not a finite number")
    return float(value)


def _formula(choice: Any, named: Callable[[Any], Any]) -> Any:
    """An activation or a loss, from its name or from a table such as {name = "huber", delta = 2}."""
    if not isinstance(choice, dict):
        return named(choice)
    settings = dict(choice)
    require("name" in settings, f"a table for {named.__name__} needs a name beside its settings")
    formula = named(settings.pop("name"))
    known = [setting.name for setting in fields(formula)]
    for key in settings:
        require(known, f"{formula.name} has no settings: remove {key!r}")
        if key not in known:
            raise unknown(f"{formula.name} setting", key, known)
    return replace(formula, **{key: _number(key, value) for key, value in settings.items()})
