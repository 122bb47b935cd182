"""Choices that the drop-ins and the table models read alike."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from backpass.errors import require
from backpass.maths.losses import CrossEntropy, Loss, loss


def regression_loss(choice: str | Loss) -> Loss:
    chosen = loss(choice)
    require(
        not isinstance(chosen, CrossEntropy),
        "cross-entropy is for classes: use a classifier, or another loss",
    )
    return chosen


def class_factors(class_weight: Mapping[Any, float], classes: np.ndarray) -> np.ndarray:
    """Each class's weight, which is 1 unless it is listed."""
    labels = classes.tolist()
    strangers, unlisted = set(class_weight) - set(labels), set(labels) - set(class_weight)
    # A fold may lack a rare class. Only a stranger beside an unlisted class looks like a misspelling.
    require(
        not (strangers and unlisted),
        f"class_weight names {sorted(map(str, strangers))}, but the classes are {labels}",
    )
    require(all(0 <= x < math.inf for x in class_weight.values()), "class weights must be 0 or more")
    return np.array([class_weight.get(label, 1.0) for label in labels], float)
