"""The one reader. Any input is a stream of chunks, and a small one is a stream of one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from backpass.errors import require
from backpass.tables import chunk as chunking
from backpass.tables.chunk import Chunk, Share, Source, Tell, naming
from backpass.tables.files.parts import FilePart, Part, parts_of
from backpass.tables.guessing import guess
from backpass.tables.kinds.missing import is_nines
from backpass.tables.options import DEFAULTS, ReadOptions
from backpass.tables.reading import Reader
from backpass.tables.sample import Key, Reservoir, Sample, pooled, runs
from backpass.tables.schema import Schema, Table

LARGE_CELLS = 40_000_000  # read whole, this many take about 1.5 GB
MAX_NOTES = 10  # on the files' layout, which a thousand parts would each repeat
MAX_IMBALANCE = 1.25  # of the largest share over the mean, for ranks to take whole files

Gather = Callable[[Any], list[Any]]  # an allgather among the shares


def _shares(parts: list[Part], share: Share) -> dict[int, Share]:
    """The parts that this rank reads, and its turn at the chunks of each."""
    rank, ranks = share
    sizes = [part.size or 1 for part in parts]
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
        self,
        data: Any,
        options: ReadOptions = DEFAULTS,
        tell: Tell = lambda note: None,
        expected: Schema | None = None,
        share: Share = (0, 1),
    ) -> None:
        """`data` is `Files`, a frame of any library, a polars LazyFrame, a dict of columns, or an array.

        `expected` helps to find a file's header. Samples and chunks come from this rank's `share`.
        """
        with ExitStack() as cleanup:
            self._parts = parts = parts_of(data, options, expected, cleanup)
            is_piped = any(isinstance(part, FilePart) and part.is_piped for part in parts)
            require(share[1] == 1 or not is_piped, "several processes cannot share a pipe: give a file")
            self._cleanup = cleanup.pop_all()
        self._shares, self._is_shared = _shares(parts, share), share[1] > 1
        self._tell, self._told, self._layout_notes = tell, set[str](), set[str]()
        self._held: Sample | None = None
        self.options, self.label = options, parts[0].label * (len(parts) == 1)
        self.attached: Mapping[str, Any] = {}  # columns that go beside the input's own, row by row

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def tell(self, note: str) -> None:
        """Each note once, however many chunks and passes give it."""
        if note not in self._told:
            self._told.add(note)
            self._tell(note)

    @cached_property
    def _cells(self) -> int:
        total = 0
        for part in self._parts:
            with naming(part.label):
                total += part.cells
        return total

    @property
    def height(self) -> int | None:
        """How many rows there are, if that is known without reading them."""
        part = self._parts[0]
        return None if isinstance(part, FilePart) else part.rows

    @cached_property
    def first_source(self) -> Source:
        with naming(self._parts[0].label):
            return next(self._parts[0].chunks((0, 1), lambda note: None))[1].source

    def whole(self) -> Sample:
        """All the rows of this share."""
        chunks = runs(chunk for _, chunk in self._chunks())
        return Sample(chunks, sum(chunk.rows for chunk in chunks))

    def sample(self, seed: int = 0, gather: Gather = lambda mine: [mine]) -> Sample:
        """All the rows, unless they seem too many to hold or are shared: then a uniform sample of them."""
        if self._cells <= LARGE_CELLS and not self._is_shared:
            return self.whole()
        own = Reservoir(seed)
        for key, chunk in self._chunks():
            own.add(key, chunk)
            del chunk  # or two would be in memory while the next is read
        own.thin()
        self._held = pooled(gather(own), own)
        self._require_rows(self._held.rows)
        return self._held

    def held(self) -> Sample:
        """The sample that settles what one chunk cannot show. The first such doubt costs a pass."""
        self._held = self._held or self.sample()
        return self._held

    def guess(self, sample: Sample) -> Schema:
        with naming(self.label):
            return guess(sample.joined(self.options.drop), self.options, self.tell, sample.numbers)

    def table(self, sample: Sample, schema: Schema, is_training: bool = True) -> Table:
        reader = Reader(schema, self.options, self.tell, lambda: sample.chunks, is_training)
        return Table.joined(list(map(reader.read, sample.chunks)))

    def refuse_stand_ins(self, sample: Sample, targets: Schema, are_classes: bool = False) -> None:
        reader = Reader(targets, self.options, self.tell, lambda: sample.chunks, is_training=True)
        reader.refuse_stand_ins(sample.chunks, are_classes)

    def tables(
        self, schema: Schema, is_training: bool = False, ends: Mapping[str, Any] = {}
    ) -> Iterator[Table]:
        """This share's rows in order, a chunk at a time.

        `ends` has the usual range of each target. What lies beyond it is refused if it looks like a stand-in.
        """
        reader = Reader(schema, self.options, self.tell, lambda: self.held().chunks, is_training)
        cleared: set[float | None] = set()

        def read(chunk: Chunk) -> Table:
            table = reader.read(chunk)
            for name, (low, high) in ends.items():
                values: Any = table.values[name]
                beyond = values[(values < low) | (values > high)]
                # A lone 999999 is seldom in the sample. Any other stand-in comes often, and so is.
                extremes = (beyond.min(), beyond.max()) if len(beyond) else ()
                suspects = {x if is_nines(x) else None for x in extremes}
                if suspects - cleared:
                    sample = self.held()
                    is_apart = any(suspects) and sample.numbers is not None
                    self.refuse_stand_ins(Sample(sample.chunks + [chunk] * is_apart, 0), schema.only(ends))
                    cleared.update(suspects)
            return table

        if self._cells <= min(LARGE_CELLS, chunking.CHUNK_CELLS) and not self._is_shared:
            return map(read, self.held().chunks)
        return map(lambda pair: read(pair[1]), self._chunks())  # noqa: C417

    def _chunks(self) -> Iterator[tuple[Key, Chunk]]:
        rows = 0
        for number, share in self._shares.items():
            part = self._parts[number]
            with naming(part.label):
                for own_number, chunk in part.chunks(share, self._teller(part)):
                    if number and not chunk.source.named:
                        chunk = self._with_first_names(chunk)
                    if self.attached:
                        among = slice(rows, rows + chunk.rows)
                        chunk = chunk.beside({name: x[among] for name, x in self.attached.items()})
                    rows += chunk.rows
                    if chunk.rows:
                        yield (number, own_number), chunk
                    del chunk
        if not self._is_shared:
            self._require_rows(rows)

    def _with_first_names(self, chunk: Chunk) -> Chunk:
        """A part without a header shares the first one's, as after `split`."""
        if not (first := self.first_source).named:
            return chunk
        width = len(chunk.columns)
        require(
            width == len(first.names),
            f"it has no header and {width} columns, and the first part has {len(first.names)}",
        )
        return replace(chunk, source=chunk.source._replace(names=first.names, named=True, spare=first.spare))

    def _teller(self, part: Part) -> Tell:
        def tell(note: str) -> None:
            note = note if len(self._parts) == 1 else f"{part.label}: {note}"
            if len(self._layout_notes) < MAX_NOTES:
                self._layout_notes.add(note)
                self.tell(note)

        return tell

    def _require_rows(self, rows: int) -> None:
        with naming(self.label):
            require(rows, "the file has a header and no data rows" if self.label else "the input has no rows")
