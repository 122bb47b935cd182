"""Reading an input of any size: whole, as a sample, or a chunk at a time in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from backpass.errors import require
from backpass.tables.assembly import assemble, is_target
from backpass.tables.chunks import Chunk, Part, Share
from backpass.tables.columns import Column, Table
from backpass.tables.grids import BULK_BYTES
from backpass.tables.joining import joined
from backpass.tables.matching import find, positions_of
from backpass.tables.options import DEFAULTS, ReadOptions
from backpass.tables.parts import FilePart, is_query, parts_of
from backpass.tables.sampling import Reservoir, pooled
from backpass.tables.sources import Findings, Source, naming
from backpass.tables.tallying import Tally, typed_counts

LARGE_CELLS = 40_000_000  # read whole, this many take about 1.5 GB
MAX_NOTES = 10  # on the files' layout, which a thousand parts would each repeat
MAX_IMBALANCE = 1.25  # of the largest share over the mean, for ranks to take whole files

Gather = Callable[[Any], list[Any]]


@dataclass(frozen=True, eq=False)
class Sample:
    table: Table  # rows drawn evenly from the whole input, in its order
    rows: int  # in the whole input
    own_rows: int  # in this share
    places: np.ndarray  # for each row of `table`: its number in this share, or -1 if it is in another
    target_counts: dict[Any, int] | None  # rows for each value; None without a target, or past 10,000 values


def open_stream(data: Any, options: ReadOptions = DEFAULTS, *, share: Share = (0, 1)) -> "Stream":
    """Open a path, a pattern, a folder, a list of those, `-`, a polars LazyFrame or a 2-D array.

    With `share=(rank, ranks)`, samples and chunks come from this process's share of the rows.
    """
    rank, ranks = share
    require(0 <= rank < ranks, f"there is no rank {rank} among {ranks}")
    with ExitStack() as cleanup:
        parts = parts_of(data, options, cleanup)
        require(
            ranks == 1 or not any(isinstance(part, FilePart) and part.is_piped for part in parts),
            "several processes cannot share a pipe or standard input: give a file",
        )
        # Each process runs a query for itself, and may get the rows in another order.
        shares = {0: (0, 1)} if is_query(data) else _shares(parts, share)
        return Stream(parts, {} if is_query(data) and rank else shares, options, cleanup.pop_all())


def read_table(
    path: str | os.PathLike[str], options: ReadOptions = DEFAULTS, *, known: Sequence[Column] | None = None
) -> Table:
    """The typed table in a file, in several, or on standard input for `-`, with its rows in order.

    With `known`, the table holds those columns, typed as stored, and the file's others are ignored.
    """
    with open_stream(path, options) as stream:
        return stream.whole(known)


def _shares(parts: list[Part], share: Share) -> dict[int, Share]:
    """The parts that this rank reads, and its turn at the chunks of each."""
    rank, ranks = share
    sizes = [part.size if isinstance(part, FilePart) else 1 for part in parts]
    loads, owners = np.zeros(ranks), {}
    for number in sorted(range(len(parts)), key=lambda number: -sizes[number]):
        owners[number] = int(loads.argmin())
        loads[owners[number]] += sizes[number]
    if loads.max() <= MAX_IMBALANCE * loads.mean():
        return {number: (0, 1) for number in range(len(parts)) if owners[number] == rank}
    return {number: ((rank - number) % ranks, ranks) for number in range(len(parts))}


class Stream:
    """An open input. Leaving its `with` block removes any scratch files."""

    def __init__(
        self, parts: list[Part], shares: dict[int, Share], options: ReadOptions, cleanup: ExitStack
    ) -> None:
        self._parts, self._shares, self._options, self._cleanup = parts, shares, options, cleanup
        self._label = parts[0].label if len(parts) == 1 else ""
        self._guessed = False  # whether `sample` has decided the columns from this very input

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def _cells(self) -> int:
        total = 0
        for part in self._parts:
            with naming(part.label):
                total += part.cells
        return total

    @property
    def is_large(self) -> bool:
        """Whether the whole input seems too large to hold in memory."""
        return self._cells > LARGE_CELLS

    def whole(self, known: Sequence[Column] | None = None) -> Table:
        """All the rows of all shares. With `known`, the table holds those columns, typed as stored."""
        files = [part for part in self._parts if isinstance(part, FilePart)]
        if len(files) > 1 and sum(part.size for part in files) < len(files) * BULK_BYTES:
            label, source = "", self._small_files(known)
        else:
            label, source = self._joined(known)
        with naming(label):
            return assemble(source, self._options, known)

    def _joined(self, known: Sequence[Column] | None) -> tuple[str, Source]:
        labels, sources = [], []
        notes: list[str] = []
        for part in self._parts:
            with naming(part.label):
                source = part.whole(known)
            self._note(part, source.notes, notes)
            if source.rows:
                labels.append(part.label)
                sources.append(source)
        self._require_rows(len(sources))
        return labels[0] * (len(labels) == 1), replace(joined(labels, sources), notes=tuple(notes))

    def _small_files(self, known: Sequence[Column] | None) -> Source:
        """Pooled as a sample of every row is, as a source for each file would cost more than its rows."""
        everything = Stream(self._parts, _shares(self._parts, (0, 1)), self._options, ExitStack())
        reservoir, _, notes = everything._draw(Reservoir(0, keeps_all=True), known, None)
        return replace(self._pooled([reservoir], reservoir)[0], notes=tuple(notes), row_numbers=None)

    def sample(
        self, seed: int, gather: Gather = lambda mine: [mine], known: Sequence[Column] | None = None
    ) -> Sample:
        """One pass, for a uniform sample of the whole input. `gather` is an allgather among the shares.

        The columns' kinds are guessed from the sample or, with `known`, are as stored.
        """
        own, tally, notes = self._draw(
            Reservoir(seed), known, self._options.target if known is None else None
        )
        reservoirs, tallies, all_notes = zip(*gather((own, tally, notes)), strict=True)
        rows = sum(sum(reservoir.heights.values()) for reservoir in reservoirs)
        source, places = self._pooled(reservoirs, own)
        own_rows, counts = sum(own.heights.values()), None
        del own, reservoirs
        notes = list(dict.fromkeys(note for notes in all_notes for note in notes))[:MAX_NOTES]
        with naming(self._label):
            table = assemble(replace(source, notes=tuple(notes)), self._options, known)
            if known is None and self._options.target is not None:
                name = source.names[find(source, [self._options.target])[0]]
                column = next(column for column in table.columns if column.name == name)
                like = replace(source, settled=_as_guessed)
                counts = typed_counts(tallies, column, table.values[name], like, self._options)
        self._guessed |= known is None
        return Sample(table, rows, own_rows, places, counts)

    def tables(self, known: Sequence[Column]) -> Iterator[Table]:
        """This share's rows in order, a chunk at a time, with the columns in `known` typed as stored."""
        doubts = _Doubts(lambda: self._witness(known))
        notes: list[str] = []
        rows, is_checked = 0, self._guessed
        for _, part, chunk in self._chunks(known):
            told = len(notes)
            if chunk.source.rows:
                source = replace(chunk.source, settled=_as_guessed if self._guessed else doubts.settled)
                with naming(part.label):
                    table = assemble(source, self._options, known)
                    if not is_checked and (target := _target_below_zero(table, self._options)):
                        assemble(doubts.sample, self._options, [target])  # refuses a stand-in for missing
                        is_checked = True
                self._note(part, table.notes, notes)
                rows += table.rows
                yield replace(table, notes=tuple(notes[told:]))
                del source, table
            del chunk
        if list(self._shares.values()) == [(0, 1)] * len(self._parts):
            self._require_rows(rows)

    def pieces(self, known: Sequence[Column]) -> Iterable[Table]:
        """All the rows: as one table, or a chunk at a time if they are many."""
        return self.tables(known) if self.is_large else [self.whole(known)]

    def _chunks(self, known: Sequence[Column] | None) -> Iterator[tuple[int, Part, Chunk]]:
        for number, share in self._shares.items():
            part = self._parts[number]
            with naming(part.label):
                for chunk in part.chunks(share, known):
                    yield number, part, chunk
                    del chunk  # or two would be in memory while the next is read

    def _draw(
        self, reservoir: Reservoir, known: Sequence[Column] | None, target: str | None
    ) -> tuple[Reservoir, Tally, list[str]]:
        tally = Tally()
        notes: list[str] = []
        for number, part, chunk in self._chunks(known):
            self._note(part, chunk.source.notes, notes)
            if chunk.source.rows:
                rows, lines = chunk.rows()
                reservoir.add(number, chunk, rows, lines)
                del rows
                if target is not None and not tally.overflowed:
                    with naming(part.label):
                        self._count(tally, target, part, chunk, lines)
            del chunk
        reservoir.thin()
        return reservoir, tally, notes

    def _count(self, tally: Tally, target: str, part: Part, chunk: Chunk, lines: np.ndarray) -> None:
        source, of = chunk.source, f" of {part.label}" * (not self._label and bool(part.label))
        if not source.named and positions_of(source.names, [target]) == [None] and self._first_names:
            source = replace(source, names=self._first_names[: len(source.names)], named=True)
        tally.add(source.text(*find(source, [target])), lambda row: f"{chunk.form.unit} {lines[row]}{of}")

    @cached_property
    def _first_names(self) -> list[str]:
        """The header, if any, that parts without one share with the first, as after `split`."""
        source = next(self._parts[0].chunks((0, 1), None)).source
        return source.names if source.named else []

    def _pooled(self, reservoirs: Sequence[Reservoir], own: Reservoir) -> tuple[Source, np.ndarray]:
        self._require_rows(sum(len(reservoir.heights) for reservoir in reservoirs))
        return pooled(reservoirs, own, [part.label for part in self._parts])

    def _witness(self, known: Sequence[Column]) -> Source:
        reservoir, _, _ = self._draw(Reservoir(0), known, None)
        return self._pooled([reservoir], reservoir)[0]

    def _note(self, part: Part, texts: Sequence[str], notes: list[str]) -> None:
        for text in texts:
            text = text if len(self._parts) == 1 else f"{part.label}: {text}"
            if text not in notes and len(notes) < MAX_NOTES:
                notes.append(text)

    def _require_rows(self, rows: int) -> None:
        with naming(self._label):
            require(
                rows, "the file has a header and no data rows" if self._label else "the input has no rows"
            )


def _as_guessed(column: Column, find_in: Callable[[Source], Findings]) -> Findings:
    return vars(column)


class _Doubts:
    """What one chunk cannot show, such as the order of day and month. The first doubt costs a pass."""

    def __init__(self, draw: Callable[[], Source]) -> None:
        self._draw = draw
        self._findings: dict[str, Findings] = {}

    @cached_property
    def sample(self) -> Source:
        return self._draw()

    def settled(self, column: Column, find_in: Callable[[Source], Findings]) -> Findings:
        if column.name not in self._findings:
            self._findings[column.name] = find_in(self.sample)
        return self._findings[column.name]


def _target_below_zero(table: Table, options: ReadOptions) -> Column | None:
    for column in table.columns:
        values = table.values[column.name]
        if column.kind == "number" and is_target(column, options) and (np.asarray(values) < 0).any():
            return column
    return None
