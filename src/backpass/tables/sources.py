"""A table before it is typed: what a file or a frame hands to the code that guesses and converts."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from backpass.errors import InputError
from backpass.tables.columns import Categories, Column, DecimalMark
from backpass.tables.options import MAX_COLUMNS

# Floats, datetime64, timedelta64 for times of day, or text with each spelling listed once.
# Text is parsed once per spelling, not once per row.
Cells = np.ndarray | Categories
# What the cells show about a column, as values for `Column`'s fields.
Findings = dict[str, Any]

MAX_CHARACTERS_SHOWN = 60
_IN_A_FRAME = {
    "missing": "replace it with NaN",
    "not-missing": "list it in not_missing",
    "categorical": "declare the column categorical",
    "decimal": "convert the column to numbers",
    "date-order": "convert the column to dates",
}


@dataclass(frozen=True)
class Source:
    """Columns are fetched by position and on demand, so one that is not wanted cannot cause an error."""

    names: list[str]
    named: bool
    rows: int
    cells: Callable[[int], Cells]
    text: Callable[[int], Categories]  # the same column as it is spelt
    original: Callable[[int], Any] | None = None  # the same column in its own type, where it has one
    where: Callable[[int], str] = lambda row: f"row {row + 1}"
    is_declared: Callable[[int], bool] = lambda position: False  # as a category, by its own type
    finite: bool = False  # whether it is already known that no float is infinite
    separator: str | None = None
    decimal: DecimalMark | None = None  # the mark that the table as a whole shows
    is_file: bool = False
    notes: tuple[str, ...] = ()
    row_numbers: np.ndarray | None = None  # in a sample: where each row lies in the whole input, from 0
    # In a chunk: a column's findings for the whole input, given the way to make them from a sample.
    settled: "Callable[[Column, Callable[[Source], Findings]], Findings] | None" = None

    def advice(self, *options: tuple[str, str]) -> str:
        """The ways out of a fault: flags for a file, and changes to the data for a frame."""
        if not self.is_file:
            return " or ".join(dict.fromkeys(_IN_A_FRAME[name] for name, _ in options))
        return "pass " + " or ".join(
            f"--{name} {shlex.quote(value[:MAX_CHARACTERS_SHOWN])}" for name, value in options
        )

    def fault(self, position: int, row: int, value: str, cause: str) -> InputError:
        """The error for one cell."""
        return InputError(f"column {shown(self.names[position])}, {self.where(row)}: {shown(value)} {cause}")


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put a file's name in front of the errors about it."""
    try:
        yield
    except InputError as error:
        if not label or str(error).startswith(f"{label}: "):
            raise
        raise InputError(f"{label}: {error}") from None


def shown(text: str) -> str:
    """A user's text in quotes, short enough for a message."""
    return f'"{text[:MAX_CHARACTERS_SHOWN]}{"..." * (len(text) > MAX_CHARACTERS_SHOWN)}"'


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns, and at most {MAX_COLUMNS:,} can be read")


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct names: a blank one is its position from 1, and a repeat gets a suffix."""
    check_width(len(header))
    names = [" ".join(name.split()) or str(place + 1) for place, name in enumerate(header)]
    taken = set(names)
    if len(taken) < len(names):
        seen: Counter[str] = Counter()
        for place, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name}_{seen[name]}" in taken:
                    seen[name] += 1
                names[place] = f"{name}_{seen[name]}"
                taken.add(names[place])
    return names


def spellings(cells: Sequence[str | None]) -> Categories:
    """Text cells, with each spelling listed once."""
    levels = [cell for cell in dict.fromkeys(cells) if cell is not None]
    code_of: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    code_of[None] = -1
    return Categories(np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells)), levels)


def counts(cells: Categories) -> np.ndarray:
    """How many rows hold each level."""
    return np.bincount(cells.codes + 1, minlength=len(cells.levels) + 1)[1:]


def per_row(cells: Categories, per_level: np.ndarray, missing: object) -> np.ndarray:
    """Each row's entry of an array that has one for each level."""
    return np.concatenate((per_level, np.array([missing], per_level.dtype))).take(cells.codes)


def as_written(source: Source, position: int) -> Any:
    """A column in its own type, or else as its text."""
    if source.original:
        return source.original(position)
    cells = source.text(position)
    return per_row(cells, np.array([level or None for level in cells.levels], object), None)


def first_of(cells: Categories, chosen: np.ndarray) -> tuple[int, str]:
    """The first row that holds one of the chosen levels, and its text."""
    row = int(per_row(cells, chosen, False).argmax())
    return row, cells.levels[cells.codes[row]]
