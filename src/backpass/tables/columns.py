"""A column's values: a NumPy array, or text with each spelling listed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Categories:
    """Row i holds `levels[codes[i]]`, or is missing where its int32 code is -1."""

    codes: np.ndarray
    levels: list[str]

    @classmethod
    def of(cls, cells: Sequence[str | None]) -> Categories:
        levels = [cell for cell in dict.fromkeys(cells) if cell is not None]
        code_of: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
        code_of[None] = -1
        return cls(np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells)), levels)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | np.ndarray) -> Categories:
        """Some of the rows, with the levels that those hold."""
        part = Categories(self.codes[rows], self.levels)
        return part.keeping(part.counts() > 0)

    def keeping(self, kept: Sequence[bool] | np.ndarray) -> Categories:
        """With the rows of every other level made missing."""
        codes = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        return Categories(self.per_row(codes, -1), list(compress(self.levels, kept)))

    def counts(self) -> np.ndarray:
        """How many rows hold each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def per_row(self, per_level: np.ndarray, missing: object) -> np.ndarray:
        """Each row's entry of an array that has one for each level."""
        return np.concatenate((per_level, np.array([missing], per_level.dtype))).take(self.codes)

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row that holds one of the chosen levels, and its text."""
        row = int(self.per_row(chosen, False).argmax())
        return row, self.levels[self.codes[row]]

    def as_objects(self) -> np.ndarray:
        """Each row's text, or None where it has none."""
        return self.per_row(np.array([level or None for level in self.levels], object), None)


Values = np.ndarray | Categories


def is_present(values: Values) -> np.ndarray:
    if isinstance(values, Categories):
        return values.codes >= 0
    return np.asarray(values == values) & ~getattr(values, "mask", np.False_)


def concatenated(parts: Sequence[Any]) -> Values:
    """Arrays, or `Categories`, one below the other."""
    if not isinstance(parts[0], Categories):
        return (np.ma if any(hasattr(part, "mask") for part in parts) else np).concatenate(parts)
    pooled = Categories.of([level for part in parts for level in part.levels])
    new_codes = np.split(pooled.codes, np.cumsum([len(part.levels) for part in parts[:-1]]))
    codes = [part.per_row(new, -1) for part, new in zip(parts, new_codes, strict=True)]
    return Categories(np.concatenate(codes), pooled.levels)
