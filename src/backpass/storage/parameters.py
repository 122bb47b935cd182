"""An estimator's parameters and attributes as JSON, and back."""

import math
import sys
from typing import Any

import numpy as np

from backpass.errors import InputError, require
from backpass.maths.activations import Activation, activation
from backpass.maths.losses import Loss, loss
from backpass.storage.records import formula_from, formula_record, labels_from, labels_record


def to_plain(value: Any) -> Any:
    """What JSON cannot say becomes an object whose one key names its type. A RandomState becomes None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": to_plain(list(value))}
    if isinstance(value, dict):
        return {"dict": [to_plain(list(pair)) for pair in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": labels_record(value)}
    if hasattr(value, "to_list"):  # such as the columns of a frame
        return to_plain(value.to_list())
    if isinstance(value, Activation | Loss):
        return {"loss" if isinstance(value, Loss) else "activation": formula_record(value)}
    if isinstance(value, np.random.RandomState):
        return None
    raise InputError(f"a model file cannot hold a {type(value).__name__}: use numbers, text, lists and dicts")


def from_plain(plain: Any) -> Any:
    if isinstance(plain, list):
        return [from_plain(item) for item in plain]
    if not isinstance(plain, dict):
        require(not isinstance(plain, int) or abs(plain) <= sys.float_info.max, "a number is too large")
        return plain
    [(kind, content)] = plain.items()
    if kind in ("loss", "activation"):
        return formula_from(content, loss if kind == "loss" else activation)
    if kind == "array":
        return labels_from(content)
    return {"float": float, "tuple": tuple, "dict": dict}[kind](from_plain(content))
