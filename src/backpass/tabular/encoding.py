"""From typed columns to one float32 matrix, with a column or a few for each of the table's.

The matrix holds, in this order: the numbers, flags for those that are missing, the categories' codes, and
statistics of the large categories. Each member of a model makes its own inputs from it, by segments.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backpass.errors import require
from backpass.tables.columns import Categories, Column, Values, level_key

DAY = 86_400
CHUNK_CELLS = 1 << 19  # converted at a time, so that the float64 temporaries stay in cache
FARTHEST = 1e30  # in spreads from the centre; anything beyond would overflow float32


def _days_into(unit: str) -> Callable[[np.ndarray], np.ndarray]:
    def part(seconds: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            days = (seconds // DAY).astype("M8[D]")
        return (days - days.astype(f"M8[{unit}]")) / np.timedelta64(1, "D")

    return part


PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "value": lambda x: x,
    "time_of_day": lambda seconds: seconds % DAY,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,  # 1970 began on a Thursday
    "day_of_month": _days_into("M"),
    "day_of_year": _days_into("Y"),
}


class Number(NamedTuple):
    """Becomes asinh((x - centre) / spread), which keeps order and tames outliers. A missing x is `fill`."""

    column: str
    part: str  # a key of PARTS
    centre: float
    spread: float
    fill: float
    flagged: bool  # whether a second column marks the rows where it is missing


@dataclass(frozen=True, eq=False)
class Category:
    """Becomes the index of its level, commonest first, or -1 for any other. None is the level of missing."""

    column: str
    levels: list[str | None]
    statistics: np.ndarray  # (levels + 1) x any number; the last row is for other levels


@dataclass(frozen=True, eq=False)
class Encoding:
    columns: tuple[Column, ...]  # those that are used
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]

    @cached_property
    def _flagged(self) -> list[int]:
        return [index for index, number in enumerate(self.numbers) if number.flagged]

    @cached_property
    def _scales(self) -> np.ndarray:
        return (
            np.array([(n.centre, n.spread, n.fill) for n in self.numbers], np.float64).reshape(-1, 3).T.copy()
        )

    @cached_property
    def _codes(self) -> list[tuple[bool, dict[str | None, int]]]:
        cased = {column.name: column.cased for column in self.columns}
        return [
            (
                cased[c.column],
                {x if x is None else level_key(x, cased[c.column]): i for i, x in enumerate(c.levels)},
            )
            for c in self.categories
        ]

    @cached_property
    def origins(self) -> list[tuple[str, str]]:
        """For each column of the matrix: the table's column, and "number", "flag", "code" or "statistic"."""
        return [
            *((number.column, "number") for number in self.numbers),
            *((self.numbers[index].column, "flag") for index in self._flagged),
            *((category.column, "code") for category in self.categories),
            *((c.column, "statistic") for c in self.categories for _ in range(c.statistics.shape[1])),
        ]

    @cached_property
    def positions(self) -> np.ndarray | None:
        """Where the numbers lie in an array like the training array, if there is nothing but numbers."""
        if any(column.kind != "number" or column.named or column.missing for column in self.columns):
            return None
        return np.array([column.position for column in self.columns])

    def codes(self, values: Mapping[str, Values]) -> Iterator[np.ndarray]:
        for category, (cased, known) in zip(self.categories, self._codes, strict=True):
            given = values[category.column]
            assert isinstance(given, Categories)
            ours = [known.get(level_key(level, cased), -1) for level in given.levels]
            yield np.array([*ours, known.get(None, -1)])[given.codes]

    def matrix(self, values: Mapping[str, Values], rows: int) -> np.ndarray:
        sources: list[Any] = [PARTS[number.part](values[number.column]) for number in self.numbers]  # type: ignore[arg-type]
        out = self._with_numbers(
            rows, lambda part: np.array([source[part] for source in sources], np.float64).T
        )
        place = len(self.numbers) + len(self._flagged)
        after = place + len(self.categories)
        for index, (category, codes) in enumerate(zip(self.categories, self.codes(values), strict=True)):
            out[:, place + index] = codes
            if count := category.statistics.shape[1]:
                out[:, after : (after := after + count)] = category.statistics[codes]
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
            np.arcsinh(
                np.minimum(np.maximum(z, -FARTHEST, out=z), FARTHEST, out=z),
                out=out[part, :count],
                dtype=np.float32,
            )
            if self._flagged:
                out[part, count : count + len(self._flagged)] = missing[:, self._flagged]
        return out

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        details = {
            "columns": [column.to_record() for column in self.columns],
            "numbers": [number._asdict() for number in self.numbers],
            "categories": [
                {"column": category.column, "levels": category.levels} for category in self.categories
            ],
        }
        return details, {
            f"category{i}.statistics": c.statistics
            for i, c in enumerate(self.categories, 1)
            if c.statistics.size
        }

    @classmethod
    def from_record(cls, details: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Encoding":
        columns = tuple(map(Column.from_record, details["columns"]))
        kinds = {column.name: column.kind for column in columns}
        numbers = tuple(Number(**n) for n in details["numbers"])
        categories = []
        for i, entry in enumerate(details["categories"], 1):
            levels = [None if level is None else str(level) for level in entry["levels"]]
            statistics = arrays.get(f"category{i}.statistics", np.empty((len(levels) + 1, 0), np.float32))
            sound = (
                kinds[entry["column"]] == "category"
                and statistics.ndim == 2
                and len(statistics) == len(levels) + 1
            )
            require(sound, "a category does not fit its column")
            categories.append(Category(entry["column"], levels, statistics))
        for n in numbers:
            sound = kinds[n.column] in ("number", "date", "time") and n.part in PARTS and n.spread > 0
            require(
                sound and np.isfinite([n.centre, n.spread, n.fill]).all(), "a number does not fit its column"
            )
        used = {n.column for n in numbers} | {category.column for category in categories}
        require(columns and len(columns) == len(used), "it lists an unused column")
        return cls(columns, numbers, tuple(categories))


@dataclass(frozen=True, eq=False)
class SparseEncoding:
    """A sparse matrix stays sparse, with each column multiplied by a factor and outliers tamed by asinh."""

    factors: np.ndarray

    def matrix(self, X: Any) -> Any:
        from scipy import sparse

        rows = sparse.csr_array(X, dtype=np.float64)
        values = np.arcsinh(rows.data * self.factors[rows.indices]).astype(np.float32)
        return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)

    def to_record(self) -> tuple[None, dict[str, np.ndarray]]:
        return None, {"sparse.factors": self.factors}


def encoding_from(
    details: Mapping[str, Any] | None, arrays: Mapping[str, np.ndarray]
) -> Encoding | SparseEncoding:
    return (
        SparseEncoding(arrays["sparse.factors"].ravel())
        if details is None
        else Encoding.from_record(details, arrays)
    )
