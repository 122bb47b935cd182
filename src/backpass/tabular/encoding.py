"""From typed columns to one float32 matrix, with a column or a few for each of the table's.

The matrix holds, in this order: the numbers, a key for each text, flags for the numbers that are missing, the
categories' codes, the texts' scores, the level means of the large categories, and perhaps the numbers again,
untamed. Each member of a model makes its own inputs from it, by segments.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from backpass.engine.examples import sparse_rows
from backpass.tables.kinds.labels import level_codes, level_key
from backpass.tables.schema import Column, Schema, Table
from backpass.tabular.words import Words, keys_of

DAY = 86_400
CHUNK_CELLS = 1 << 19  # converted at a time, so that the float64 temporaries stay in cache
FARTHEST = 1e30  # in spreads from the centre; anything beyond would overflow float32


def _days_into(unit: str, seconds: np.ndarray) -> np.ndarray:
    days, places = np.floor(seconds / DAY), None
    first, last = np.fmin.reduce(days, initial=np.inf), np.fmax.reduce(days, initial=-np.inf)
    if 0 <= last - first < len(days) / 2:  # the calendar is slow, so each day goes through it once
        days, places = np.append(np.arange(first, last + 1), np.nan), np.nan_to_num(days - first, nan=-1)
    with np.errstate(invalid="ignore"):
        dates = days.astype("M8[D]")
    counts = (dates - dates.astype(f"M8[{unit}]")) / np.timedelta64(1, "D")
    return counts if places is None else counts[places.astype(int)]


PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "value": lambda x: x,
    "time_of_day": lambda seconds: seconds % DAY,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,  # 1970 began on a Thursday
    "day_of_month": partial(_days_into, "M"),
    "day_of_year": partial(_days_into, "Y"),
}


Part = Literal["value", "time_of_day", "weekday", "day_of_month", "day_of_year"]
Origin = Literal["number", "key", "flag", "code", "score", "mean", "plain"]
Share = Annotated[float, Meta(ge=0, le=1)]


class Scaling(Struct, frozen=True, forbid_unknown_fields=True):
    """A number becomes asinh((x - centre) / spread), which keeps order and tames outliers."""

    column: str
    part: Part
    centre: float
    spread: Annotated[float, Meta(gt=0)]
    fill: float  # in place of a missing x
    flagged: bool  # whether a second column marks the rows where it is missing
    missing: Share = 1.0  # of the training rows
    range: tuple[float, float] | None = None  # in training


class Levels(Struct, frozen=True, forbid_unknown_fields=True):
    """A category becomes the index of its level, commonest first, or -1 for any other.

    For a column of numbers, the category is their unit if they have several, and else the whole numbers.
    """

    column: str
    levels: list[str | None]  # None is the level of missing
    missing: Share = 1.0  # of the training rows, and
    others: Share = 1.0  # the share of new rows that may be expected in no level


class Limits(NamedTuple):
    """What is usual in each column of the matrix: a known level, or training's range made 3 times as wide."""

    low: np.ndarray
    high: np.ndarray
    watched: dict[int, Scaling | Levels]  # by that column


@dataclass(frozen=True, eq=False)
class Encoding:
    schema: Schema  # of the columns that are used
    numbers: tuple[Scaling, ...]
    categories: tuple[Levels, ...]
    means: tuple[np.ndarray, ...]  # of each category: (levels + 1) x any number. The last row is for others
    texts: tuple[Words, ...] = ()
    has_plain: bool = False  # whether the matrix ends with the numbers untamed

    @property
    def number_count(self) -> int:
        """Of the matrix's first columns, which may have any number of values."""
        return len(self.numbers) + len(self.texts)

    @property
    def first_code(self) -> int:
        return self.number_count + len(self._flagged)

    def own_columns(self, matrix: np.ndarray) -> np.ndarray:
        """Those that say what a row is, and were not learned from the target."""
        return matrix[:, : self.first_code + len(self.categories)]

    def without(self, columns: Collection[str]) -> Encoding:
        """These columns, which are texts."""
        texts = tuple(words for words in self.texts if words.column not in columns)
        return replace(self, schema=self.schema.without(columns), texts=texts)

    @cached_property
    def _flagged(self) -> list[int]:
        return [index for index, number in enumerate(self.numbers) if number.flagged]

    @cached_property
    def _scales(self) -> np.ndarray:
        scales = np.array([(n.centre, n.spread, n.fill) for n in self.numbers], np.float64)
        return scales.reshape(-1, 3).T.copy()

    @cached_property
    def _coders(self) -> list[Callable[[Table], np.ndarray]]:
        columns = {column.name: column for column in self.schema.columns}
        return [_coder(category, columns[category.column]) for category in self.categories]

    @cached_property
    def origins(self) -> list[tuple[str, Origin]]:
        """For each column of the matrix: the table's column, and what is made of it."""
        numbers, categories = ([x.column for x in some] for some in (self.numbers, self.categories))
        by_kind: dict[Origin, list[str]] = {
            "number": numbers,
            "key": [words.column for words in self.texts],
            "flag": [numbers[index] for index in self._flagged],
            "code": categories,
            "score": [words.column for words in self.texts for _ in words.weights.T],
            "mean": [name for name, means in zip(categories, self.means, strict=True) for _ in means.T],
            "plain": numbers * self.has_plain,
        }
        return [(name, kind) for kind, names in by_kind.items() for name in names]

    @cached_property
    def limits(self) -> Limits:
        ranges = np.array([number.range or (-np.inf, np.inf) for number in self.numbers]).reshape(-1, 2).T
        ends = np.full((2, len(self.origins)), [[-np.inf], [np.inf]], np.float32)
        with np.errstate(all="ignore"):
            widened, (centre, spread, _) = 2 * ranges - ranges[::-1], self._scales
            ends[:, : len(self.numbers)] = np.arcsinh((widened - centre) / spread)
        codes = [place for place, (_, kind) in enumerate(self.origins) if kind == "code"]
        ends[0, codes] = 0
        numbers = {place: number for place, number in enumerate(self.numbers) if number.part == "value"}
        return Limits(ends[0], ends[1], {**numbers, **dict(zip(codes, self.categories, strict=True))})

    @cached_property
    def position_of(self) -> dict[str, int | None]:
        return {column.name: column.position for column in self.schema.columns}

    @cached_property
    def positions(self) -> np.ndarray | None:
        """Where the numbers lie in an array like the training array, if there is nothing but numbers."""
        columns = self.schema.columns
        is_plain = all(c.kind == "number" and not c.form.units and not c.markers.missing for c in columns)  # type: ignore[union-attr]
        return np.array(list(self.position_of.values())) if is_plain and not self.categories else None

    def codes(self, table: Table) -> Iterator[np.ndarray]:
        return (coder(table) for coder in self._coders)

    def matrix(self, table: Table) -> np.ndarray:
        sources = [PARTS[number.part](table.values[number.column]) for number in self.numbers]  # type: ignore[arg-type]
        out = self._with_numbers(table.rows, lambda part: np.array([x[part] for x in sources], np.float64).T)
        after = self.first_code + len(self.categories)
        for place, words in enumerate(self.texts, len(self.numbers)):
            text: Any = table.values[words.column]
            out[:, place] = keys_of(text)
            if count := words.weights.shape[1]:
                out[:, after : (after := after + count)] = words.scores(text, words.weights)
        for place, (means, codes) in enumerate(
            zip(self.means, self.codes(table), strict=True), self.first_code
        ):
            out[:, place] = codes
            if count := means.shape[1]:
                out[:, after : (after := after + count)] = means[codes]
        return out

    def array_matrix(self, array: np.ndarray) -> np.ndarray:
        """As `matrix`, straight from an array whose columns lie at `positions`."""
        return self._with_numbers(len(array), lambda part: array[part].take(self.positions, axis=1))  # type: ignore[arg-type]

    def _with_numbers(self, rows: int, block: Callable[[slice], np.ndarray]) -> np.ndarray:
        out, count = np.empty((rows, len(self.origins)), np.float32), len(self.numbers)
        (centre, spread, fill), step = self._scales, CHUNK_CELLS // max(1, count) + 1
        for first in range(0, rows if count else 0, step):
            part = slice(first, first + step)
            x = block(part)
            if (missing := np.isnan(x)).any():
                x = np.where(missing, fill, x)
            with np.errstate(over="ignore"):
                z = (x - centre) / spread
            np.minimum(np.maximum(z, -FARTHEST, out=z), FARTHEST, out=z)
            np.arcsinh(z, out=out[part, :count], dtype=np.float32)
            if self._flagged:
                out[part, self.number_count : self.first_code] = missing[:, self._flagged]
            if self.has_plain:
                np.sinh(out[part, :count], out=out[part, -count:])
        return out


def with_plain(matrix: np.ndarray, numbers: int) -> np.ndarray:
    """As an encoding that `has_plain` makes it, from the matrix of one that has not."""
    return np.hstack([matrix, np.sinh(matrix[:, :numbers])])


def _coder(category: Levels, column: Column) -> Callable[[Table], np.ndarray]:
    levels, cased = category.levels, column.cased or column.has_units
    if column.kind == "number" and not column.has_units:
        order = np.argsort(numbers := np.array([*levels, np.nan], float))
        return partial(_codes_of_numbers, column.name, numbers[order], order)
    missing = levels.index(None) if None in levels else -1
    return partial(_codes_of_words, column.name, cased, level_codes(levels, cased), missing)


def _codes_of_numbers(name: str, ordered: np.ndarray, codes: np.ndarray, table: Table) -> np.ndarray:
    """The last of the `ordered` levels is a NaN."""
    places = ordered.searchsorted(x := np.asarray(table.values[name]))
    return np.where(ordered[places] == x, codes[places], -1)


def _codes_of_words(name: str, cased: bool, known: dict[str, int], missing: int, table: Table) -> np.ndarray:
    given: Any = table.units.get(name) or table.values[name]
    return np.array([*(known.get(level_key(level, cased), -1) for level in given.levels), missing])[
        given.codes
    ]


@dataclass(frozen=True, eq=False)
class SparseEncoding:
    """A sparse matrix stays sparse, with each column multiplied by a factor and outliers tamed by asinh."""

    factors: np.ndarray
    number_count = 0
    texts: tuple[Words, ...] = ()

    def own_columns(self, matrix: Any) -> Any:
        return matrix

    def matrix(self, X: Any) -> Any:
        from scipy import sparse

        rows = sparse.csr_array(summed(X), dtype=np.float64)
        values = np.arcsinh(rows.data * self.factors[rows.indices]).astype(np.float32)
        return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)


def summed(X: Any) -> Any:
    """Sparse rows with one entry for a cell. SciPy lets a cell be the sum of several."""
    from scipy import sparse

    rows = sparse_rows(X, "X") if sparse.issparse(X) else sparse.csr_array(X)
    if not rows.has_canonical_format:
        (rows := rows.astype(np.float64)).sum_duplicates()
    return rows
