"""Reading a person's answers, under the names of either notation."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from backpass.checking.quantities import Quantity, Values, dimensions
from backpass.errors import InputError, require, unknown
from backpass.explain.spec import Spec, read_document
from backpass.maths.losses import RegressionLoss

type Names = dict[str, tuple[Quantity, ...]]
BY_EXAMPLE = ("Z", "A", "dA", "dZ", "Y")
DECORATION = re.compile(r"[][()^ ]")  # delta(3) and dW[1] are delta3 and dW1


@dataclass(frozen=True)
class Answers:
    """Matrices with examples as columns, in the order of the pass. A NaN is an entry left blank."""

    values: Values
    keys: dict[Quantity, str] = field(default_factory=dict)  # what the person called each
    theta: bool = False


def read_answers(path: str | os.PathLike[str], spec: Spec) -> Answers:
    """The answers in a JSON or TOML file, such as {"A1": [0.5933, 0.5969], "delta3": 0.1385}."""
    document = read_document(path)
    try:
        return answers_of(document, spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def answers_of(document: dict[str, Any], spec: Spec) -> Answers:
    """The answers under any of the keys of `backpass explain --format json`, or Theta notation's names.

    >>> from backpass.explain.spec import spec_of
    >>> spec = spec_of({"Theta": [[[0.1, 0.2]]], "X": [1], "Y": [1]})
    >>> [quantity.name for quantity in answers_of({"D1": [[-0.43, -0.43]]}, spec).values]
    ['dW1', 'db1']
    """
    layer_names, theta_names = _names(spec)
    names = layer_names | theta_names
    values: Values = {}
    keys: dict[Quantity, str] = {}
    for key, value in document.items():
        name = DECORATION.sub("", key)
        if name not in names:
            require(
                spec.learning_rate or not name.endswith("_new"),
                f"{key} needs an update, but the SPEC has no learning_rate: add one, or remove {key}",
            )
            raise unknown("answer", key, names)
        matrix = _numbers(key, value)
        for quantity, part in _parts(key, matrix, names[name], spec, name in theta_names):
            if not np.isnan(part).all():
                require(quantity not in keys, f"{keys.get(quantity)} and {key} are the same thing: give one")
                values[quantity], keys[quantity] = part, key
    require(values, 'there is nothing to mark: give answers such as {"A1": [0.59, 0.6], "J": 0.3}')
    in_order = {quantity: values[quantity] for quantity in sorted(values, key=lambda q: q.turn)}
    return Answers(in_order, keys, any(DECORATION.sub("", key) in theta_names for key in document))


def _names(spec: Spec) -> tuple[Names, Names]:
    """What each key stands for, in layer notation and in Theta notation, where [b | W] is one matrix."""
    L, updates = len(spec.W), ["_new"] * bool(spec.learning_rate)
    kinds = ["Z", "A", "dZ", "dW", "db", "dA", *(p + suffix for suffix in ["", *updates] for p in "Wb")]
    quantities = [Quantity(kind, l) for l in range(1, L + 1) for kind in kinds]
    if not isinstance(spec.architecture.loss, RegressionLoss):
        quantities.remove(Quantity("dA", L))
    quantities += [Quantity("J" + suffix) for suffix in ["", *updates]] + [Quantity("Y"), Quantity("A", 0)]
    layer: Names = {quantity.name: (quantity,) for quantity in quantities} | {"X": (Quantity("A", 0),)}
    theta: Names = {
        **dict.fromkeys(["x", "a1"], layer["X"]),
        **dict.fromkeys(["h", "hx"], layer[f"A{L}"]),
        "y": layer["Y"],
    }
    for l in range(1, L + 1):
        theta |= {
            f"{name}{l + 1}": layer[f"{kind}{l}"] for name, kind in [("z", "Z"), ("a", "A"), ("delta", "dZ")]
        }
        theta[f"Delta{l}"] = Quantity("total_db", l), Quantity("total_dW", l)
        for name in f"D{l}", f"Theta{l}_grad", f"dTheta{l}":
            theta[name] = Quantity("db", l), Quantity("dW", l)
        for suffix in ["", *updates]:
            theta[f"Theta{l}{suffix}"] = Quantity("b" + suffix, l), Quantity("W" + suffix, l)
    return layer, theta


def _numbers(key: str, value: Any) -> np.ndarray:
    entries = np.array(value, dtype=object)
    require(
        entries.size and entries.ndim <= 2 and not any(isinstance(x, list) for x in entries.flat),
        f"{key} must be a number, a list of numbers, or a list of rows of one length",
    )
    for x in entries.flat:
        require(
            x is None or (type(x) in (int, float) and not abs(x) > 1e300),  # TOML has nan and no null
            f"{key}: {x!r:.40} is not a finite number (null leaves an entry blank)",
        )
    return entries.astype(float)


def _parts(
    key: str, matrix: np.ndarray, quantities: tuple[Quantity, ...], spec: Spec, theta: bool
) -> list[tuple[Quantity, np.ndarray]]:
    """The answer in the pass's own shape where it can be read so. Another shape is marked, not refused."""
    if np.isnan(matrix).all():
        return []
    kind, l = quantities[-1]
    if kind.startswith("J"):
        require(matrix.size == 1, f"{key} is {dimensions(matrix.shape)}, but the cost is a single number")
        return [(quantities[0], matrix.reshape(()))]
    sizes, m = spec.architecture.sizes, spec.X.shape[1]
    if kind in BY_EXAMPLE:
        units = sizes[-1 if kind == "Y" else l]
        with_bias = theta and kind in ("A", "dZ") and l < len(spec.W)
        for rows in [units, units + 1] if with_bias else [units]:
            for form in _shaped(matrix, (rows, m)), matrix.T:  # examples may be rows, where that is plain
                if form.shape == (rows, m):
                    return [(quantities[0], form[-units:])]
        return [(quantities[0], np.atleast_2d(matrix))]
    if len(quantities) == 1:
        return [(quantities[0], _shaped(matrix, (sizes[l], sizes[l - 1] if "W" in kind else 1)))]
    joined = _shaped(matrix, (sizes[l], sizes[l - 1] + 1))
    require(joined.shape[1] > 1, f"{key} needs a column for the bias and one for each input")
    return [(quantities[0], joined[:, :1]), (quantities[1], joined[:, 1:])]


def _shaped(matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A vector may be written flat, as a row or as a column."""
    is_vector = 1 in shape and matrix.size == max(shape) == max(matrix.shape, default=1)
    return matrix.reshape(shape) if is_vector else np.atleast_2d(matrix)
