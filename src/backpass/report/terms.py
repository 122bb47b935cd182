"""The words and phrases of a free text that move the predictions most."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backpass.report.findings import Terms
from backpass.tabular.held_out import HeldOut
from backpass.tabular.model import TableModel

MAX_ROWS = 10_000
MIN_TEXTS = 5  # that must have a term, so that the page quotes nobody
MAX_TERMS, MAX_OUTPUTS = 12, 10


def telling_terms(model: TableModel, held_out: HeldOut, classes: Sequence[Any]) -> Iterator[Terms]:
    """By how far a term moves one text, times the log of the number of these texts that have it."""
    if not held_out.table:
        return
    is_read = np.zeros(held_out.table.rows, bool)
    is_read[held_out.rows[:: len(held_out.rows) // MAX_ROWS + 1]] = True
    for words in model.encoding.texts:
        texts: Any = held_out.table.values[words.column][is_read]
        X = words.tf_idf(texts)[np.unique(texts.codes, return_index=True)[1]]
        counts = np.bincount(X.indices, minlength=len(words.terms))
        sizes = words.rarities * np.log1p(counts) * (counts >= MIN_TEXTS)
        for towards, weights in _directions(model.target.task, classes, words.weights):
            order = np.argsort(-(pushes := sizes * weights), kind="stable")[:MAX_TERMS]
            if found := [words.terms[place] for place in order if pushes[place] > 0]:
                yield Terms(words.column, towards, found)


def _directions(task: str, classes: Sequence[Any], weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if task == "classification" and len(classes) == 2:
        weights = np.hstack([-weights, weights])
    for name, own in zip(classes[:MAX_OUTPUTS], weights.T, strict=False):
        if task == "regression":
            which = f" {name}" * (len(classes) > 1)
            yield from ((f"higher{which}", own), (f"lower{which}", -own))
        else:
            yield str(name), own
