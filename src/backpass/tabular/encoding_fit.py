"""Choosing an encoding from the training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from backpass.errors import InputError
from backpass.tables.columns import Categories, Column, Table, level_key
from backpass.tabular.encoding import PARTS, Category, Encoding, Number, SparseEncoding

SAMPLE_CELLS = 8_000_000  # quantiles come from so many cells,
MIN_SAMPLE_ROWS = 2_000  # or so many rows
FLOOR_SHARE = 0.25  # a column with this share of its rows at its lowest value keeps them at exactly 0
MAX_LEVELS = 200_000  # of a category, which keeps a model's file small; rarer ones count as unseen
MANY_LEVELS = 24  # above this a category is also described by its rows' mean targets
PRIOR_ROWS = 10  # a level's mean is drawn towards the overall mean as if by so many rows
MAX_STATISTICS = 8
SPARSE_ROW_LENGTH = 4.0  # the typical Euclidean length of a sparse row once it is scaled


def spaced(rows: int, columns: int) -> slice:
    """Rows enough for quantiles, from all through the table."""
    return slice(None, None, max(1, rows // max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // columns)))


def _number(name: str, part: str, x: np.ndarray, sample: slice) -> Number | None:
    """None for a column that never varies."""
    present = np.sort(x[sample].astype(np.float64))
    flagged = bool(np.isnan(present[-1]))
    present = present[: np.searchsorted(present, np.nan)]
    if not len(present) or present[0] == present[-1]:
        if sample.step != 1:  # the sample may have missed a rare value
            return _number(name, part, x, slice(None, None, 1))
        value = float(present[0]) if len(present) else 0.0
        return Number(name, part, value, abs(value) or 1.0, value, True) if flagged and len(present) else None
    lowest, low, median, high = (float(present[int(q * (len(present) - 1))]) for q in (0, 0.25, 0.5, 0.75))
    centre = lowest if present[int(FLOOR_SHARE * len(present))] == lowest else median
    distances = np.abs(present[present != centre] / 2 - centre / 2)
    spread = high / 2 - low / 2 if centre == median and high > low else float(np.quantile(distances, 0.5))
    spread = float(np.clip(2 * spread, np.finfo(float).tiny, np.finfo(float).max))
    return Number(
        name, part, centre, spread, median, part == "value" and (flagged or bool(np.isnan(x.min())))
    )


def _levels(column: Column, values: Categories) -> list[str | None] | None:
    """Those with two rows or more, in an order that neither spelling nor the rows' order changes."""
    counts = np.bincount(values.codes + 1, minlength=len(values.levels) + 1).tolist()
    if np.count_nonzero(counts) < 2:
        return None
    repeated = [
        (count, level) for count, level in zip(counts, [None, *values.levels], strict=True) if count > 1
    ]
    repeated.sort(key=lambda pair: (-pair[0], "" if pair[1] is None else level_key(pair[1], column.cased)))
    return [level for _, level in repeated[:MAX_LEVELS]]


def _means(codes: np.ndarray, Y: np.ndarray, weights: np.ndarray, levels: int) -> np.ndarray:
    """(levels + 1) x outputs of Y, which is standardised. Other levels get the overall mean, 0."""
    mass = np.bincount(codes + 1, weights, levels + 1)[1:] + PRIOR_ROWS
    means = [np.bincount(codes + 1, weights * y, levels + 1)[1:] / mass for y in Y.T]
    return np.pad(np.transpose(means), [(0, 1), (0, 0)]).astype(np.float32)


def fit_encoding(
    table: Table, Y: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[Encoding, np.ndarray, dict[str, str]]:
    """The encoding, the training rows' matrix, and why any column is left out.

    Y is rows x outputs, standardised. A training row's statistics come only from the other folds' rows:
    a network would learn to read the row's own target from them.
    """
    sample, left_out = spaced(table.rows, len(table.columns)), {}
    numbers: list[Number] = []
    categories: list[Category] = []
    for column in table.columns:
        name, values, known = column.name, table.values[column.name], len(numbers) + len(categories)
        if column.kind in ("id", "text"):
            left_out[name] = column.reason
            continue
        why = "it is the same in every row"
        if not isinstance(values, Categories):
            parts = PARTS if column.kind == "date" else ["value"]
            numbers += filter(None, (_number(name, part, PARTS[part](values), sample) for part in parts))
        elif levels := _levels(column, values):
            categories.append(Category(name, levels, np.empty((len(levels) + 1, 0), np.float32)))
        elif levels is not None:
            why = "no value comes twice"
        if known == len(numbers) + len(categories):
            left_out[name] = why
    if not numbers and not categories:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(f"no column can be learned from ({reasons or 'there are none beside the target'})")

    used = tuple(column for column in table.columns if column.name not in left_out)
    codes = list(Encoding(used, (), tuple(categories)).codes(table.values))
    Y, weights = Y[:, :MAX_STATISTICS], weights / weights.mean()
    large = [index for index, category in enumerate(categories) if len(category.levels) > MANY_LEVELS]
    for i in large:
        categories[i] = Category(
            categories[i].column,
            categories[i].levels,
            _means(codes[i], Y, weights, len(categories[i].levels)),
        )
    encoding = Encoding(used, tuple(numbers), tuple(categories))
    matrix = encoding.matrix(table.values, table.rows)
    for i, place in zip(large, _statistic_places(encoding, len(large), Y.shape[1]), strict=True):
        for fold in np.unique(folds):
            inside = folds == fold
            matrix[inside, place] = _means(codes[i], Y, weights * ~inside, len(categories[i].levels))[
                codes[i][inside]
            ]
    return encoding, matrix, left_out


def _statistic_places(encoding: Encoding, categories: int, outputs: int) -> Iterator[slice]:
    width = len(encoding.origins)
    return (slice(first, first + outputs) for first in range(width - categories * outputs, width, outputs))


def fit_sparse_encoding(X: Any) -> SparseEncoding:
    """Columns of one kind, such as TF-IDF, keep their relative sizes. One far from most is brought near.

    One that few rows have is shrunk, or the network would learn those rows by heart from it.
    """
    rows, columns = X.shape
    sizes = np.minimum(np.abs(X.data, dtype=np.float64), 1e150)
    held = np.bincount(X.indices, sizes > 0, columns)
    logs = np.bincount(X.indices, np.log(sizes, where=sizes > 0, out=np.zeros_like(sizes)), columns)
    if not held.any():
        raise InputError("no column can be learned from: X holds nothing but zeros")
    typical = np.exp(logs / np.maximum(held, 1))
    usual = np.median(typical[held > 0])
    factors = np.clip(typical / usual, 1 / 4, 4) / typical * held / (held + PRIOR_ROWS)
    length = np.sqrt(held @ (typical * factors) ** 2 / rows)
    return SparseEncoding(factors * min(SPARSE_ROW_LENGTH / length, 1.0))
