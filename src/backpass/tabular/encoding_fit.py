"""Choosing an encoding from the training rows. Nothing here sees the target."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from backpass.errors import InputError
from backpass.tables.columns import Categories
from backpass.tables.kinds.labels import level_key
from backpass.tables.schema import Column, Schema, Table
from backpass.tabular.encoding import PARTS, Encoding, Levels, Scaling, SparseEncoding, summed
from backpass.tabular.words import Words

SAMPLE_CELLS = 8_000_000  # quantiles come from so many cells,
MIN_SAMPLE_ROWS = 2_000  # or so many rows
FLOOR_SHARE = 0.25  # a column with this share of its rows at its lowest value keeps them at exactly 0
MAX_LEVELS = 200_000  # of a category, which keeps a model's file small; rarer ones count as unseen
MAX_NAMED = 8
PRIOR_ROWS = 10  # a sparse column with this many rows counts for half
SPARSE_ROW_LENGTH = 4.0  # the typical Euclidean length of a sparse row once it is scaled


def spaced(rows: int, columns: int) -> slice:
    """Rows enough for quantiles, from all through the table."""
    return slice(None, None, max(1, rows // max(MIN_SAMPLE_ROWS, SAMPLE_CELLS // columns)))


def _number(name: str, part: Any, x: np.ndarray, sample: slice) -> Scaling | None:
    """None for a column that never varies."""
    present = np.sort(x[sample].astype(np.float64))
    flagged = bool(np.isnan(present[-1]))
    present = present[: np.searchsorted(present, np.nan)]
    if not len(present) or present[0] == present[-1]:
        if sample.step != 1:  # the sample may have missed a rare value
            return _number(name, part, x, slice(None, None, 1))
        value = float(present[0]) if len(present) else 0.0
        varies = flagged and len(present)  # between a value and none
        return Scaling(name, part, value, abs(value) or 1.0, value, True) if varies else None
    lowest, low, median, high = (float(present[int(q * (len(present) - 1))]) for q in (0, 0.25, 0.5, 0.75))
    centre = lowest if present[int(FLOOR_SHARE * len(present))] == lowest else median
    distances = np.abs(present[present != centre] / 2 - centre / 2)
    spread = high / 2 - low / 2 if centre == median and high > low else float(np.quantile(distances, 0.5))
    spread = float(np.clip(2 * spread, np.finfo(float).tiny, np.finfo(float).max))
    if part != "value":
        return Scaling(name, part, centre, spread, median, False)
    missing = np.count_nonzero(np.isnan(x)) if flagged or sample.step != 1 else 0
    ends = float(present[0]), float(present[-1])
    return Scaling(name, part, centre, spread, median, bool(missing), (int(missing) + 1) / (len(x) + 1), ends)


def _levels(column: Column, values: Categories, in_all: Counter[Any] | None) -> Levels | None:
    """Those with two rows or more, in an order that neither spelling nor the rows' order changes."""
    counts = np.bincount(values.codes + 1, minlength=len(values.levels) + 1).tolist()
    if in_all:
        form: Any = column.form
        spelt = np.array(list(in_all.values()))
        values = Categories.of(list(in_all))
        values = form.merged(values, spelt[values.codes >= 0])
        counts = np.bincount(values.codes + 1, spelt).astype(int).tolist()
    if np.count_nonzero(counts) < 2:
        return None
    repeated = [pair for pair in zip(counts, [None, *values.levels], strict=True) if pair[0] > 1]
    repeated.sort(key=lambda pair: (-pair[0], "" if pair[1] is None else level_key(pair[1], column.cased)))
    kept, rows = repeated[:MAX_LEVELS], sum(counts) + 1  # a next row could be unlike all of these
    others = rows - sum(count for count, _ in kept if count > 2)  # as if each row were left out in turn
    return Levels(column.name, [level for _, level in kept], (counts[0] + 1) / rows, others / rows)


def fit_encoding(
    X: Any, schema: Schema | None, level_rows: Mapping[str, Counter[Any]]
) -> tuple[Encoding | SparseEncoding, dict[str, str]]:
    """The encoding of a `Table` or of a sparse matrix, and why any column is left out.

    Where X is a sample, `level_rows` has the counts in all the rows for some of its categories.
    """
    return _of_table(X, schema, level_rows) if schema else (_of_sparse(summed(X)), {})


def left_out_notes(left_out: Mapping[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, why in left_out.items() if why == reason]
        listed = ", ".join(map(repr, names[:MAX_NAMED]))
        listed += f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
        why = reason if len(names) == 1 else re.sub("^it ", "each ", reason)
        yield (f"left out the column{'s' * (len(names) > 1)} {listed}: {why}")


def _of_table(
    table: Table, schema: Schema, level_rows: Mapping[str, Counter[Any]]
) -> tuple[Encoding, dict[str, str]]:
    sample, left_out = spaced(table.rows, len(schema.columns) or 1), {}
    numbers: list[Scaling] = []
    categories: list[Levels] = []
    texts = [Words(c.name) for c in schema.columns if c.kind == "text" and not c.unused]
    for column in schema.without({words.column for words in texts}).columns:
        name, values, known = column.name, table.values[column.name], len(numbers) + len(categories)
        why = column.reason or "it is the same in every row"
        if not column.unused and not isinstance(values, Categories):
            parts = PARTS if column.kind == "date" else ["value"]
            numbers += filter(None, (_number(name, part, PARTS[part](values), sample) for part in parts))
        words = table.units.get(name, values)
        counted = level_rows.get(name)
        if not column.unused and isinstance(words, Categories) and (found := _levels(column, words, counted)):
            categories += [found] * bool(found.levels)
            why = "no value comes twice"
        if known == len(numbers) + len(categories):
            left_out[name] = why
    if not (numbers or categories or texts):
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(f"no column can be learned from ({reasons or 'there are none beside the target'})")
    used = schema.without(left_out)
    means = tuple(np.empty((len(category.levels) + 1, 0), np.float32) for category in categories)
    return Encoding(used, tuple(numbers), tuple(categories), means, tuple(texts)), left_out


def _of_sparse(X: Any) -> SparseEncoding:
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
