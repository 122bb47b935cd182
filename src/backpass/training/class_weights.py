"""`class_weight`, as the drop-ins and the table models both read it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from backpass.engine.examples import row_weights
from backpass.errors import require


def class_factors(totals: np.ndarray, classes: np.ndarray, class_weight: Any) -> np.ndarray:
    """On each class's row weights. "balanced" makes their `totals` equal, and a dict's default is 1."""
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        strangers, unlisted = set(class_weight) - set(labels), set(labels) - set(class_weight)
        # A fold may lack a rare class. Only a stranger beside an unlisted class looks like a misspelling.
        require(
            not (strangers and unlisted),
            f"class_weight names {sorted(map(str, strangers))}, but the classes are {labels}",
        )
        return row_weights([class_weight.get(label, 1.0) for label in labels], len(labels), "class_weight")
    require(class_weight == "balanced", f'class_weight must be "balanced" or a dict, not {class_weight!r}')
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
