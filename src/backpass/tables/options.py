"""The settings that override each guess about a table, and the limits on what is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from backpass.errors import require, unknown

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
Name = str | int  # of a column. A number is a label, or else a position from 0

MAX_COLUMNS = 100_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_ROW_BYTES = 64 * 2**20
MAX_EMPTY_ROWS = 2_000_000  # one after another; a spreadsheet can leave half as many
# Tables shrink by 3 to 50 times, and a file made to exhaust memory by 1,000 or more.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 256 * 2**20
MAX_SHEET_CELLS = 200_000_000

GUESSES = (
    "categorical",
    "numeric",
    "text",
    "drop",
    "keep_case",
    "missing",
    "not_missing",
    "decimal",
    "date_order",
)
MARKERS = ("missing", "not_missing")
NAMES = ("categorical", "numeric", "text", "keep_case", "drop", "targets", "verbatim")
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "whitespace": " "}


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a table. Whatever is left at its default is guessed."""

    separator: str | None = None  # one character or a name; a space stands for any run of blanks
    header: bool | None = None
    skip: int | None = None  # lines above the table
    quotes: bool = True  # False where a quotation mark is an ordinary character
    encoding: str | None = None
    sheet: str | None = None  # a name, or a number from 1
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    missing: Sequence[str] = ()  # more markers for a missing value
    not_missing: Sequence[str] = ()  # real values that look like such markers
    categorical: Sequence[Name] = ()
    numeric: Sequence[Name] = ()
    text: Sequence[Name] = ()  # to be learned from word by word
    keep_case: Sequence[Name] = ()  # categories in which a and A differ
    drop: Sequence[Name] = ()
    targets: Sequence[Name] = ()  # never identifiers or text
    verbatim: Sequence[Name] = ()  # columns to hand back as written, in `Table.verbatim`

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            require(
                len(separator) == 1 and separator.isascii() and separator not in '"\r\n\0',
                f"{self.separator!r} cannot be a separator: give one ASCII character, tab or whitespace",
            )
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, *get_args(DecimalMark)):
            raise unknown("decimal mark", self.decimal, get_args(DecimalMark))
        if self.date_order not in (None, *get_args(DateOrder)):
            raise unknown("date order", self.date_order, get_args(DateOrder))
        require((self.skip or 0) >= 0, f"cannot skip {self.skip} lines: give 0 or more")
        for name in (*MARKERS, *NAMES):
            given = getattr(self, name)
            listed = [given] if isinstance(given, str | Real) else [] if given is None else given
            object.__setattr__(self, name, tuple(map(str, listed) if name in MARKERS else listed))


DEFAULTS = ReadOptions()
