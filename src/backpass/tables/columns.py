"""Typed columns: what was decided about each one, and the values that it holds."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

import numpy as np

from backpass.errors import require

Kind = Literal["number", "category", "date", "time", "text", "id"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]

_TRUTHS = {"true": "1", "false": "0"}
_PLAIN_NUMBER = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.([0-9]*)|,([0-9]{1,2}|[0-9]{4,}))?")


@dataclass(frozen=True)
class Column:
    """What was decided about a column. It is stored in a model, and types later tables the same way."""

    name: str
    kind: Kind
    decimal: DecimalMark | None = None  # settles 1,234 where a later file does not show its own mark
    grouped: bool = False  # whether the numbers had thousands marks
    unit: str = ""  # written beside the numbers, such as kg or %
    date_order: DateOrder | None = None  # settles 01/02/2024 where a later file does not show its own order
    missing: tuple[str, ...] = ()  # the user's markers for a missing value, beyond the usual ones
    not_missing: tuple[str, ...] = ()  # real values that look like such markers
    cased: bool = False  # whether a and A, or 07 and 7, are different categories: pass it to `level_key`
    reason: str = ""  # why it is text or an identifier
    named: bool = True  # False where the source had no header, so that the name is the position
    position: int = 0  # among the source's columns, from 0
    width: int = 0  # how many columns the source had
    target_position: int | None = None  # the column that a later table without a header may leave out

    def to_record(self) -> dict[str, Any]:
        """The column as plain JSON data."""
        return {name: list(value) if type(value) is tuple else value for name, value in vars(self).items()}

    @classmethod
    def from_record(cls, record: Any) -> Self:
        """The column that `to_record` described. Anything else is refused."""
        require(
            isinstance(record, dict) and record.keys() == _IS_VALID.keys(),
            f"a stored column must have exactly the fields {', '.join(_IS_VALID)}",
        )
        for name, is_valid in _IS_VALID.items():
            require(is_valid(record[name]), f"a stored column has an invalid {name}")
        return cls(**record | {name: tuple(record[name]) for name in ("missing", "not_missing")})


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_markers(value: object) -> bool:
    return type(value) is list and all(type(marker) is str for marker in value)


_IS_VALID = {
    "name": lambda value: type(value) is str,
    "kind": lambda value: value in get_args(Kind),
    "decimal": lambda value: value is None or value in get_args(DecimalMark),
    "date_order": lambda value: value is None or value in get_args(DateOrder),
    "grouped": lambda value: type(value) is bool,
    "unit": lambda value: type(value) is str,
    "missing": _is_markers,
    "not_missing": _is_markers,
    "cased": lambda value: type(value) is bool,
    "reason": lambda value: type(value) is str,
    "named": lambda value: type(value) is bool,
    "position": _is_count,
    "width": _is_count,
    "target_position": lambda value: value is None or _is_count(value),
}


@dataclass(frozen=True, eq=False)
class Categories:
    """Row i holds `levels[codes[i]]`, or is missing where its int32 code is -1."""

    codes: np.ndarray
    levels: list[str]

    def __len__(self) -> int:
        return len(self.codes)


Values = np.ndarray | Categories


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns, with one value per row under each column's name.

    Numbers are floats with NaN for missing (float64, or views of the caller's float32 array). Dates are
    float64 seconds since 1970 UTC, and times are seconds since midnight. The other kinds are `Categories`,
    though an identifier made of numbers may be floats. Arrays may be read-only or strided.
    """

    columns: tuple[Column, ...]
    values: dict[str, Values]
    rows: int
    notes: tuple[str, ...] = ()  # what the user should be told
    verbatim: dict[str, Any] = field(default_factory=dict)  # columns kept as written, for `write_table`

    def part(self, rows: slice | np.ndarray) -> "Table":
        """Some of the rows, by a slice or a mask. Categories keep all their levels."""
        values: dict[str, Values] = {
            name: Categories(held.codes[rows], held.levels) if isinstance(held, Categories) else held[rows]
            for name, held in self.values.items()
        }
        verbatim = {name: held[rows] for name, held in self.verbatim.items()}
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else int(np.count_nonzero(rows))
        return Table(self.columns, values, count, self.notes, verbatim)


def level_key(label: object, cased: bool = False) -> str:
    """Two labels are the same category when their keys are equal. `cased` is the column's.

    >>> level_key(" New  York") == level_key("new york"), level_key(1.0) == level_key("1")
    (True, True)
    >>> level_key("a", cased=True) == level_key("A", cased=True)
    False
    """
    text = " ".join(str(label).split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    if cased:
        return text
    if number := _PLAIN_NUMBER.fullmatch(text):
        whole, fraction = number[2].lstrip("0") or "0", (number[3] or number[4] or "").rstrip("0")
        digits = f"{whole}.{fraction}" if fraction else whole
        return f"-{digits}" if number[1] and digits != "0" else digits
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.endswith(".") and text[-2:-1].isalpha():
        text = text[:-1]
    return _TRUTHS.get(text, text)
