"""What every part of an input offers: its rows whole, or a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from backpass.tables.columns import Column
from backpass.tables.sources import Source

CHUNK_CELLS = 4_000_000
BYTES_PER_CELL = 12  # long text counts as one cell for each this many bytes, as it needs that much memory

Share = tuple[int, int]  # a rank from 0, and how many ranks take chunks by turn


class Form(Protocol):
    """Makes a source from rows that were picked out. It pickles, and equal forms can pool their rows."""

    @property
    def unit(self) -> str:
        """What a message calls a place: line or row."""

    def source(self, batches: list[Any]) -> Source: ...


@dataclass(frozen=True)
class Chunk:
    number: int  # among the chunks of its part, whoever reads them
    source: Source
    row_cells: int  # about how many cells a row counts as
    form: Form
    rows: Callable[[], tuple[Any, np.ndarray]]  # untyped and indexable by an array, with each one's line


class Part(Protocol):
    """A file, a query or an array."""

    label: str  # for messages; empty if it is not a file

    @property
    def cells(self) -> int:
        """An estimate."""

    def whole(self, known: Sequence[Column] | None) -> Source: ...

    def chunks(self, share: Share, known: Sequence[Column] | None) -> Iterator[Chunk]: ...
