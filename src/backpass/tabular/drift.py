"""Noticing the columns of new rows that are unlike what training had."""

from collections.abc import Callable

import numpy as np

from backpass.tables.chunk import Tell, shown
from backpass.tables.columns import Values, is_present
from backpass.tabular.encoding import Encoding, Scaling
from backpass.wording import cell

MIN_EMPTY_ROWS = 3  # fewer may lack a value by chance, whatever training had
UNLIKELY = 0.01  # the chance, by training's shares, below which a column is named
MAX_NOTES = 5


class Drift:
    """Counts over all the chunks of an input."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._rows = encoding, 0
        self._unusual: np.ndarray | None = None  # rows, for each column of the matrix
        self._empty = list(encoding.limits.watched.values())  # in all the rows that have been looked at
        self._unseen: list[Callable[[str], Values]] = []  # the chunks that have not

    def add(self, matrix: np.ndarray, values_of: Callable[[str], Values]) -> np.ndarray:
        """Returns the matrix. `values_of` gives a column of the same rows by its name."""
        low, high, _ = self._encoding.limits
        if (unusual := (matrix < low) | (matrix > high)).any():
            self._unusual = unusual.sum(axis=0) + (0 if self._unusual is None else self._unusual)
        self._rows += len(matrix)
        self._unseen.append(values_of)
        while self._unseen and self._rows >= MIN_EMPTY_ROWS:
            values_of = self._unseen.pop()
            self._empty = [one for one in self._empty if _is_empty(values_of(one.column))]
        return matrix

    def tell(self, tell: Tell) -> None:
        rows, empty = self._rows, self._empty if self._rows >= MIN_EMPTY_ROWS else []
        notes = {one.column: "is missing in every row" for one in empty if one.missing**rows < UNLIKELY}
        for place in () if self._unusual is None else np.flatnonzero(2 * self._unusual > rows).tolist():
            one, count = self._encoding.limits.watched[place], int(self._unusual[place])  # type: ignore[index]
            if one in empty or (self._unseen and all(_is_empty(of(one.column)) for of in self._unseen)):
                continue
            if isinstance(one, Scaling):
                notes[one.column] = f"lies far outside {self._range(one)} in {count:,} of {rows:,} row(s)"
            elif 2 * count > rows * (1 + one.others) and one.others**count < UNLIKELY:
                notes[one.column] = f"has no level that the model knows in {count:,} of {rows:,} row(s)"
        for name, note in list(notes.items())[:MAX_NOTES]:
            tell(f"column {shown(name)} is unlike its training: it {note}")
        if len(notes) > MAX_NOTES:
            tell(f"{len(notes) - MAX_NOTES:,} more column(s) are unlike their training")

    def _range(self, scaling: Scaling) -> str:
        [column] = self._encoding.schema.only([scaling.column]).columns
        return " to ".join(cell(column.kind, end) for end in scaling.range or ())


def _is_empty(values: Values) -> bool:
    """The first row nearly always settles it."""
    is_first_missing = values[0] != values[0] if isinstance(values, np.ndarray) else values.codes[0] < 0
    return bool(is_first_missing) and not is_present(values).any()
