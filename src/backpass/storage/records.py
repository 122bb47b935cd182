"""Formulas and weights as the plain data of a model file."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.maths.activations import activation
from backpass.maths.architecture import Architecture
from backpass.maths.losses import loss

# NumPy pads each label to the longest, so a small file could ask for terabytes.
MAX_LABEL_CHARACTERS = 1 << 26


def formula_record(formula: Any) -> dict[str, Any]:
    """Its name and settings. JSON has no infinity, so that is written as text."""
    settings = {name: np.asarray(x).item() for name, x in asdict(formula).items()}
    return {"name": formula.name} | {name: "inf" if x == math.inf else x for name, x in settings.items()}


def formula_from(record: Mapping[str, Any], named: Callable[[str], Any]) -> Any:
    settings = {name: math.inf if x == "inf" else x for name, x in record.items() if name != "name"}
    require(
        all(isinstance(x, int | float) and not math.isnan(x) for x in settings.values()),
        "a formula's settings must be numbers",
    )
    return replace(named(record["name"]), **settings)


def architecture_record(architecture: Architecture) -> dict[str, Any]:
    return {
        "sizes": list(architecture.sizes),
        "activations": [formula_record(g) for g in architecture.activations],
        "loss": formula_record(architecture.loss),
    }


def architecture_from(record: Mapping[str, Any]) -> Architecture:
    activations = [formula_from(g, activation) for g in record["activations"]]
    return Architecture.of(record["sizes"], activations, formula_from(record["loss"], loss))


def weight_arrays(weights: Weights, prefix: str = "") -> dict[str, np.ndarray]:
    """W1, b1, W2, ..., with each W units x inputs as in the equations."""
    matrices = {f"{prefix}W{l}": W.T for l, W in enumerate(weights.W, 1)}
    return matrices | {f"{prefix}b{l}": b for l, b in enumerate(weights.b, 1)}


def weights_from(architecture: Architecture, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Weights:
    layers = range(1, len(architecture.sizes))
    W, b = [arrays[f"{prefix}W{l}"].T for l in layers], [arrays[f"{prefix}b{l}"] for l in layers]
    require([matrix.shape for matrix in W] == architecture.shapes, "the weights do not fit the layer sizes")
    return Weights.of(architecture, W[0].dtype, W, b)


def network_from(layers: Mapping[str, Any], arrays: Mapping[str, np.ndarray], prefix: str = "") -> Weights:
    """The weights of the network that `architecture_record` described."""
    weights = weights_from(architecture_from(layers), arrays, prefix)
    weights.require_finite()
    return weights


def classes_from(details: Mapping[str, Any], outputs: int) -> np.ndarray | None:
    """A drop-in classifier's labels. One or two classes share one output."""
    if "classes_" not in details.get("attributes", {}):
        return None
    classes = labels_from(details["attributes"]["classes_"]["array"])
    require(len(classes) in ((1, 2) if outputs == 1 else (outputs,)), "its classes contradict its layers")
    return classes


def _require_room(labels: list[Any]) -> None:
    size = len(labels) * max((len(str(label)) for label in labels), default=0)
    require(size <= MAX_LABEL_CHARACTERS, "the labels are too many and too long for a model file")


def labels_record(labels: np.ndarray) -> dict[str, Any]:
    """Class labels or column names, with what restores their type."""
    values = [x.item() if isinstance(x, np.generic) else x for x in labels.tolist()]
    simple = labels.dtype.kind in "biufUO" and all(isinstance(x, str | int | float) for x in values)
    require(simple, f"a model file holds labels that are numbers or text, not {labels.dtype}: convert them")
    if labels.dtype.kind == "U":
        _require_room(values)
    return {"dtype": "str" if labels.dtype.kind == "U" else labels.dtype.name, "values": values}


def labels_from(record: Mapping[str, Any]) -> np.ndarray:
    dtype, values = record["dtype"], record["values"]
    known = dtype in ("str", "object", "bool") or re.fullmatch(r"(u?int|float)(8|16|32|64)", dtype)
    require(known and all(isinstance(x, str | int | float) for x in values), "labels must be numbers or text")
    if dtype == "str":
        _require_room(values)
    return np.array(list(values), dtype)
