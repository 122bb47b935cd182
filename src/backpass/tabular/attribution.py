"""Each column's part in a prediction, by integrated gradients (Sundararajan et al. 2017, arXiv 1703.01365).

The path is the straight line from the baseline row to the row among a member's own inputs, where a category
is a set of marks and a threshold is a short step. An input's part then belongs to the column it came from.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from backpass.engine.weights import Weights
from backpass.errors import require, unknown
from backpass.maths import piecewise_linear
from backpass.maths.propagation import Propagation, Trace
from backpass.tables.chunk import Tell
from backpass.tables.columns import Categories, Values
from backpass.tables.kinds.units import with_unit
from backpass.tables.schema import Table
from backpass.tabular.encoding import DAY, Encoding
from backpass.tabular.model import TableModel
from backpass.tabular.target import Target
from backpass.tabular.words import Words
from backpass.wording import cell

STEPS = (12, 48, 192)  # along the path; a row goes on to the next count while its sum is out,
TOLERANCE = 0.02  # by more than this share of its parts' total size
NEGLIGIBLE = 1e-5  # of a network's output: about what float32 resolves
MAX_TERMS = 10  # that are named of a row's text
CHUNK_POINTS = 384  # on paths at a time, so that a layer's numbers stay in cache
CHUNK_CELLS = 1 << 20
DATES = -62_135_596_800, 253_402_300_799  # the first and the last second that Python can write


@dataclass(frozen=True, eq=False)
class Attribution:
    """`values[i, j]` is how much `columns[j]` moves row i from `baseline[i]` to `prediction[i]`.

    `values` is rows x columns, and sparse if the model was trained on a sparse matrix. `output[i]` is the
    class whose probability is explained, or the number of the output. `baseline_row` is the typical row as a
    dict of columns, which `predict` takes; it is None if another was given, or if it is the row of zeros.
    `words[column][i]` has, for a column of free text, the terms that move row i most, with their parts.
    """

    values: Any
    columns: list[str]
    prediction: np.ndarray
    baseline: np.ndarray
    output: np.ndarray
    baseline_row: dict[str, Any] | None
    words: dict[str, list[dict[str, float]]]


def attribute(
    model: TableModel,
    data: Any,
    tell: Tell,
    output: Any = None,
    baseline: Any = None,
    n_jobs: int | None = None,
) -> Attribution:
    from scipy import sparse

    encoding, target, names, shown = model.encoding, model.target, model.column_names, None
    if baseline is None and isinstance(encoding, Encoding):
        baseline, shown = _typical_row(encoding)
    elif baseline is None:
        baseline = sparse.csr_array((1, model.width))
    data = model.table(data, tell) if encoding.texts else data
    matrix, start = model.encoded(data, tell), model.encoded(baseline, lambda note: None)
    require(start.shape[0] == 1, f"baseline must be one row, and it has {start.shape[0]}")
    P, at_start = model.predict_encoded(matrix, n_jobs), model.predict_encoded(start)[0]
    chosen = _chosen(target, P, output)
    units, factors = chosen, np.broadcast_to(target.scale, P.shape[1:])[chosen]
    if P.shape[1] > target.outputs:  # two classes share one unit
        units, factors = 0 * chosen, 2.0 * chosen - 1

    # Each of a text's scores is at first a column of its own, so that its part can be shared among the terms.
    is_dense, places = isinstance(encoding, Encoding), model.column_places
    origins = encoding.origins if isinstance(encoding, Encoding) else []
    scores = np.flatnonzero([kind == "score" for _, kind in origins])
    text_places, places[scores] = places[scores], len(names) + np.arange(len(scores))
    columns = len(names) + len(scores)
    sources = [places[segments.array[0].astype(int)] if segments else places for _, segments in model.members]
    owners = [sparse.eye_array(columns, format="csr")[own] for own in sources]
    step, blocks = max(1, CHUNK_CELLS // max(map(len, sources))), [np.empty((0, columns))]
    for first in range(0, len(P), step):
        rows = slice(first, first + step)
        ends = [x if is_dense else x.toarray() for x in (start, matrix[rows])]
        total = 0
        with threadpool_limits(1, "blas"):  # on a few hundred rows, its threads only spin
            for (weights, segments), share, owner in zip(model.members, model.shares, owners, strict=True):
                origin, X = [piecewise_linear.inputs(x, segments.array) for x in ends] if segments else ends
                total += share * _integrated(weights, target, origin, X, units[rows], owner)
        block = total * factors[rows, None] + 0.0  # which turns -0 into 0
        blocks.append(block if is_dense else sparse.csr_array(block))
    values = np.concatenate(blocks) if is_dense else sparse.vstack(list(map(sparse.csr_array, blocks)), "csr")
    words = {}
    if len(scores):
        values, parts = np.hsplit(values, [len(names)])
        moved = matrix[:, scores] - start[:, scores]
        slopes = np.divide(parts, moved, out=np.zeros_like(parts), where=moved != 0)
        for text in encoding.texts:
            is_own = text_places == (place := names.index(text.column))
            values[:, place] = parts[:, is_own].sum(axis=1)
            words[text.column] = list(_terms(text, data.values[text.column], slopes[:, is_own]))
    labels = chosen if target.classes is None else target.classes[chosen]
    return Attribution(values, names, P[np.arange(len(P)), chosen], at_start[chosen], labels, shown, words)


def _terms(words: Words, texts: Categories, slopes: np.ndarray) -> Iterator[dict[str, float]]:
    """Of each row, the largest first. `slopes` are of the prediction, rows x scores."""
    X = words.tf_idf(texts)
    for row, entries in enumerate(starmap(slice, pairwise(X.indptr))):
        parts = X.data[entries] * (words.weights[terms := X.indices[entries]] * slopes[row]).sum(axis=1)
        largest = np.argsort(-np.abs(parts), kind="stable")[:MAX_TERMS]
        yield {words.terms[terms[place]]: float(parts[place]) for place in largest if parts[place]}


def _chosen(target: Target, P: np.ndarray, output: Any) -> np.ndarray:
    """For each row, the column of P to explain."""
    if output is None:
        several = target.task == "regression" and P.shape[1] > 1
        require(not several, f"the model predicts {P.shape[1]} numbers: choose one, as in output=0")
        return P.argmax(axis=1)
    known = list(range(P.shape[1])) if target.classes is None else target.classes.tolist()
    if output not in known:
        raise unknown("output" if target.classes is None else "class", output, map(str, known))
    return np.full(len(P), known.index(output))


def _typical_row(encoding: Encoding) -> tuple[Table, dict[str, Any]]:
    """The medians, the commonest levels and no text: typed, and as a user would write them."""
    medians = {number.column: number.fill for number in encoding.numbers if number.part == "value"}
    commonest = {category.column: next(iter(category.levels), None) for category in encoding.categories}
    values: dict[str, Values] = {}
    shown: dict[str, Any] = {}
    units: dict[str, Categories] = {}
    for column in encoding.schema.columns:
        level = commonest.get(name := column.name)
        words = Categories(np.array([-1 if level is None else 0], np.int32), [level or ""])
        if column.kind in ("category", "text"):
            values[name], shown[name] = words, [level]
            continue
        value = float(medians.get(name, np.nan) if column.kind == "number" else np.floor(medians[name]))
        is_written = column.kind != "date" or DATES[0] <= value <= DATES[1]
        require(is_written, f"the typical {name!r} is not in the years 1 to 9999: give a baseline row")
        values[name], shown[name] = np.array([value]), [value]
        if column.kind != "number":
            zone = " 00:00Z" if value % DAY == 0 else "Z"
            shown[name] = [cell(column.kind, value) + (zone if getattr(column.form, "zone", "") else "")]
        if column.has_units:
            units[name] = words
            shown[name] = [with_unit(value, level) if level else value]
    return Table(encoding.schema.columns, values, 1, units), shown


def _integrated(
    weights: Weights, target: Target, origin: np.ndarray, X: np.ndarray, units: np.ndarray, owner: Any
) -> np.ndarray:
    """One network's parts, rows x columns. `owner` is inputs x columns, with a 1 where an input belongs."""
    equations, rows = Propagation(weights.architecture), np.arange(len(X))
    t, first = (Trace.start([W.T for W in weights.W], weights.b, ends.T) for ends in (X, origin))
    # The first layer is linear, so the path is followed in Z[1] and the wide product is taken once a row.
    Z0, Z1 = equations.Z(first, 1), equations.Z(t, 1)
    A0, A1 = (equations.activate(t, Z).T.astype(float) for Z in (Z0, Z1))
    change, within = (bound(A1)[rows, units] - bound(A0)[0, units] for bound in (np.asarray, target.bounded))
    parts = np.zeros((len(X), owner.shape[1]))
    for steps in STEPS:
        chunks = np.array_split(rows, len(rows) * steps // CHUNK_POINTS + 1)
        t.dZ[1] = np.hstack([_mean_dZ(equations, t, Z0, Z1[:, i], units[i], steps) for i in chunks])
        parts[rows] = (equations.dA(t, 0).T * (X[rows] - origin)) @ owner
        gap, size = change - parts.sum(axis=1), np.abs(parts).sum(axis=1)
        rows = np.flatnonzero(np.abs(gap) > TOLERANCE * size + NEGLIGIBLE)
        if not len(rows):
            break
    # What the sum over steps still misses is shared in proportion, so that the parts add up.
    parts += np.abs(parts) * (gap / np.where(size > 0, size, 1))[:, None]
    return parts * np.divide(within, change, out=np.ones_like(change), where=within != change)[:, None]


def _mean_dZ(
    equations: Propagation, t: Trace, Z0: np.ndarray, Z1: np.ndarray, units: np.ndarray, steps: int
) -> np.ndarray:
    shares = ((np.arange(steps) + 0.5) / steps).astype(Z1.dtype)[:, None]
    path = Z0[:, None] + shares * (Z1 - Z0)[:, None]
    equations.activate(t, path.reshape(len(path), -1))
    equations.backward_from_output(t, np.tile(units, steps))
    return t.dZ[1].reshape(path.shape).mean(axis=1)
