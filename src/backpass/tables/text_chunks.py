"""Chunks of delimited text. The layout is decided once, and each chunk is read as a whole file's rows are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np

from backpass.tables import chunks
from backpass.tables.chunks import BYTES_PER_CELL, Chunk, Share
from backpass.tables.columns import Column, DecimalMark
from backpass.tables.files.layout import Layout, data_rows, find_layout
from backpass.tables.files.records import (
    Block,
    endless_row,
    head,
    line_breaks,
    plain_quotes,
    records,
    whole_lines,
    whole_rows,
    with_separator,
)
from backpass.tables.grids import block_source, decimal_of
from backpass.tables.kinds.missing import BLANKS
from backpass.tables.options import MAX_ROW_BYTES, ReadOptions
from backpass.tables.sources import Source

HEAD_BYTES = 2**20  # nearly always holds the rows that show the layout
TAIL_BYTES = 2**20  # the last chunk is at least this long, so that a footer is seen with the rows above it
MAX_CHUNK_BYTES = 24 * 2**20  # parsing takes several times as much memory


@dataclass(frozen=True)
class TextForm:
    layout: Layout  # without its sample
    options: ReadOptions
    decimal: DecimalMark | None
    unit: str = "line"

    def source(self, batches: list[Any]) -> Source:
        block = Block(b"".join(np.concatenate(batches)), is_last=False)
        sample = [
            record._replace(cells=[cell.strip(BLANKS) for cell in record.cells])
            for record in head(records(block, self.options))
        ]
        layout = replace(self.layout, sample=sample)
        return block_source(block, layout, self.options, self.decimal or decimal_of(layout, self.options))


class _Text:
    """The part of a file that is still to be read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._ahead, self._line = blocks, b"", 1

    def peek(self, size: int) -> Block:
        """The next `size` bytes, or all that is left if that is little more."""
        held, length = [self._ahead], len(self._ahead)
        while length < size + TAIL_BYTES and (block := next(self._blocks, None)) is not None:
            held.append(block)
            length += len(block)
        self._ahead = b"".join(held)
        is_last = length < size + TAIL_BYTES
        return Block(self._ahead if is_last else self._ahead[:size], self._line, is_last)

    def take(self, size: int, options: ReadOptions) -> Block:
        """Whole rows, of about `size` bytes."""
        while not (block := self.peek(size)).is_last:
            if data := whole_rows(block, options):
                block = block._replace(data=data)
                break
            size = _doubled(size, block, options)
        self._ahead = self._ahead[len(block.data) :]
        self._line += line_breaks(block.data)
        return block


def _doubled(size: int, block: Block, options: ReadOptions) -> int:
    if size < MAX_ROW_BYTES:
        return min(2 * size, MAX_ROW_BYTES)
    next(records(block._replace(data=whole_lines(block.data)), options), None)  # names an open quote
    raise endless_row(block.line)


def _decide(text: _Text, given: ReadOptions, known: Sequence[Column] | None) -> tuple[Layout, ReadOptions]:
    size = HEAD_BYTES
    while True:
        block = text.peek(size)
        options = with_separator(block.data if block.is_last else whole_lines(block.data), given)
        grid = records(block if block.is_last else Block(whole_rows(block, options)), options)
        first = head(grid)
        if block.is_last or (first and (size >= MAX_ROW_BYTES or next(grid, None))):
            return find_layout(first, options, known), options
        size = _doubled(size, block, options)


def text_chunks(
    blocks: Iterator[bytes],
    options: ReadOptions,
    share: Share,
    hint: Sequence[Column] | None,
    known: Sequence[Column] | None,
) -> Iterator[Chunk]:
    """`blocks` are UTF-8. The layout is decided with the columns in `hint`, as it was in an earlier pass."""
    text, (rank, ranks) = _Text(blocks), share
    layout, options = _decide(text, options, hint)
    decimal = decimal_of(layout, options)
    bare = replace(layout, first_line=1, sample=[], notes=())
    form = TextForm(bare, replace(options, skip=None), decimal)
    if known and (not layout.header or any(column.name.isdecimal() for column in known)):
        # An unnamed column that the model reads keeps its place in a chunk where it is empty.
        layout = replace(layout, kept_width=known[0].width * _needs_empty_columns(layout, known))
    row_bytes = 1 + sum(len(cell) + 1 for row in layout.sample for cell in row.cells) // max(
        1, len(layout.sample)
    )
    row_cells = max(layout.width, row_bytes // BYTES_PER_CELL)
    size = min(MAX_CHUNK_BYTES, row_bytes * (chunks.CHUNK_CELLS // row_cells + 1))
    for number in count():
        block = text.take(size, options)
        if number % ranks == rank:
            rows = partial(_rows, block, layout, options)
            source = block_source(block, layout, options, decimal)
            yield Chunk(number, source, row_cells, form, partial(rows, source.rows))
            del rows, source
        if block.is_last:
            return
        del block


def _needs_empty_columns(layout: Layout, known: Sequence[Column]) -> bool:
    if not layout.header:
        return True
    filled = {place for row in layout.sample for place, cell in enumerate(row.cells) if cell}
    names = layout.names(
        [place for place in range(layout.width) if layout.is_named(place) or place in filled]
    )
    return any(column.name.isdecimal() and column.name not in names for column in known)


def _row_starts(lines: list[bytes], above: int, block: Block, options: ReadOptions) -> list[int]:
    """The lines on which a row starts, from `lines[above]` on."""
    offsets = np.cumsum([0, *map(len, lines)])
    rest = memoryview(block.data)[offsets[above] :]
    quotes = plain_quotes(rest, options.separator or ",") if options.quotes else np.empty(0)
    if quotes is None:
        return [record.line for record in records(block, options) if record.line >= block.line + above]
    is_outside = np.searchsorted(quotes, offsets[above:-1] - offsets[above]) % 2 == 0
    return (block.line + above + np.flatnonzero(is_outside)).tolist()


def _rows(block: Block, layout: Layout, options: ReadOptions, rows: int) -> tuple[Any, np.ndarray]:
    """The text of each data row, and its line."""
    lines = block.data.splitlines(keepends=True)
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines[-1] += b"\n"
    above = max(0, layout.first_line - block.line)
    if above:  # a heading can hold a line break too
        first = next(record for record in records(block, options) if record.line >= layout.first_line)
        above = first.line - block.line
    if len(lines) - above == rows:
        return np.array(lines[above:], object), block.line + above + np.arange(rows)
    starts = _row_starts(lines, above, block, options)
    numbers = starts
    if len(starts) != rows:  # some are empty rows or a footer
        numbers = [record.line for record in data_rows(records(block, options), layout, [], block.is_last)]
    end_of = dict(pairwise([*starts, block.line + len(lines)]))
    texts = [b"".join(lines[line - block.line : end_of[line] - block.line]) for line in numbers]
    return np.array(texts, object), np.array(numbers, np.int64)
