"""Some rows of a table before they are typed, and the wording of what is wrong with them."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from backpass.errors import InputError
from backpass.tables.libraries import stacked
from backpass.tables.options import MAX_COLUMNS, DecimalMark

CHUNK_CELLS = 4_000_000
BYTES_PER_CELL = 12  # long text counts as one cell for each this many bytes, as it needs that much memory
MAX_CHARACTERS_SHOWN = 60
_IN_A_FRAME = {
    "missing": "replace it with NaN",
    "categorical": "declare the column categorical",
    "decimal": "convert the column to numbers",
    "date-order": "convert the column to dates",
}

Share = tuple[int, int]  # a rank from 0, and how many ranks take chunks by turn
Tell = Callable[[str], None]  # gets what the user should know
Way = tuple[str, str]  # out of a fault: a flag's name and its value


class Source(NamedTuple):
    """What holds for all the rows of a file or a frame. Chunks of equal sources are read alike."""

    names: tuple[str, ...]
    named: bool = True  # False without a header, where the names are the positions from 1
    is_file: bool = False
    is_sheet: bool = False
    separator: str | None = None
    decimal: DecimalMark | None = None  # the mark that the first rows show
    spare: frozenset[int] = frozenset()  # columns with no name, and no value in the first rows
    attached: int = 0  # the last so many columns came beside the table, as y does
    offsets: tuple[tuple[int, str], ...] = ()  # columns whose zone polars cannot hold, such as +05:30


class Places(NamedTuple):
    """Where some rows came from."""

    file: str
    unit: str  # line or row
    numbers: range | np.ndarray


class Misfit(Exception):
    """A cell that cannot be read. `Chunk.fault` words it."""

    def __init__(self, row: int, text: str, cause: str, *ways: Way) -> None:
        self.row, self.text, self.cause, self.ways = row, text, cause, ways


@dataclass(frozen=True, eq=False)
class Chunk:
    """A column stays in its own library's type until it is wanted, so an unwanted one causes no error."""

    source: Source
    columns: Sequence[Any]
    places: tuple[Places, ...]
    row_cells: int = 0  # how many cells a row counts as, if its text makes that more than its width
    parsed: dict[Any, Any] = field(default_factory=dict, init=False)  # so that guessing and reading share it

    @property
    def rows(self) -> int:
        return sum(len(places.numbers) for places in self.places)

    def take(self, rows: np.ndarray) -> Chunk:
        """Some of the rows of a chunk from one file."""
        [places] = self.places
        kept = places._replace(numbers=np.asarray(places.numbers)[rows])
        return Chunk(self.source, [column[rows] for column in self.columns], (kept,))

    def beside(self, columns: dict[str, Any]) -> Chunk:
        source = self.source._replace(names=(*self.source.names, *columns), attached=len(columns))
        return replace(self, source=source, columns=[*self.columns, *columns.values()])

    def where(self, position: int, row: int) -> str:
        """A cell's file, column and line."""
        for places in self.places:
            if row < len(places.numbers):
                break
            row -= len(places.numbers)
        file = f"{places.file}: " * bool(places.file)
        name = shown(self.source.names[position].strip())
        return f"{file}column {name}, {places.unit} {places.numbers[row]}"

    def fault(self, position: int, misfit: Misfit, *more_ways: Way) -> InputError:
        """The ways out are flags for a file, and changes to the data for a frame."""
        ways, advice = (*misfit.ways, *more_ways), "correct it"
        if ways and self.source.is_file:
            flags = (f"--{name} {shlex.quote(value[:MAX_CHARACTERS_SHOWN])}" for name, value in ways)
            advice += ", or pass " + " or ".join(flags)
        elif ways:
            advice += ", or " + " or ".join(dict.fromkeys(_IN_A_FRAME[name] for name, _ in ways))
        if not misfit.row and self.source.is_file and not self.source.named:
            advice += ", or --header if this line names the columns"
        where = self.where(position, misfit.row)
        return InputError(f"{where}: {shown(misfit.text)} {misfit.cause}: {advice}")


def merged(chunks: Sequence[Chunk]) -> Chunk:
    """Chunks with the same columns, as one."""
    if len(chunks) == 1:
        return chunks[0]
    columns = list(map(stacked, zip(*(chunk.columns for chunk in chunks), strict=True)))
    return Chunk(chunks[0].source, columns, tuple(places for chunk in chunks for places in chunk.places))


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Put a file's name in front of the errors about it."""
    try:
        yield
    except InputError as error:
        if not file or str(error).startswith(f"{file}: "):
            raise
        raise InputError(f"{file}: {error}") from None


def shown(text: str) -> str:
    """A user's text in quotes, short enough for a message."""
    return f'"{text[:MAX_CHARACTERS_SHOWN]}{"..." * (len(text) > MAX_CHARACTERS_SHOWN)}"'


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns, and at most {MAX_COLUMNS:,} can be read")


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    """Distinct names with no blanks around them: none is its position from 1, and a repeat gets a suffix."""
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
    return tuple(names)
