"""Chunks of delimited text. The layout is decided once, from the first rows."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np

from backpass.tables import chunk as chunking
from backpass.tables.chunk import BYTES_PER_CELL, Chunk, Places, Share, Tell
from backpass.tables.files import records as splitting
from backpass.tables.files.grid import Grid, bare, source_of
from backpass.tables.files.layout import Layout, find_layout, is_blank
from backpass.tables.files.records import Block, head, records, whole_lines, whole_rows
from backpass.tables.kinds.missing import BLANKS
from backpass.tables.options import MAX_CELL_CHARACTERS, MAX_ROW_BYTES, ReadOptions
from backpass.tables.schema import Schema

HEAD_BYTES = 2**20  # nearly always holds the rows that show the layout
TAIL_BYTES = 2**14  # the last rows, which may end in a footer, are a chunk of their own
TAIL_ROWS = 16
MAX_CHUNK_BYTES = 24 * 2**20  # parsing takes several times as much memory
BULK_BYTES = 1_000_000  # below this, the csv module is done before polars has been imported
# At the start of its input, polars takes these for zlib's header or for a byte-order mark.
_MISTAKEN = (b"x^", b"x\x01", b"x\xda", codecs.BOM_UTF8)


def text_chunks(
    blocks: Iterator[bytes], file: str, options: ReadOptions, known: Schema | None, share: Share, tell: Tell
) -> Iterator[tuple[int, Chunk]]:
    """`blocks` are UTF-8."""
    text, (rank, ranks) = _Text(blocks), share
    layout, options = _decide(text, options, known, tell)
    grid = Grid(file, layout, source_of(layout, options.separator), known, tell)
    lengths = [sum(map(len, row.cells)) + len(row.cells) for row in layout.sample]
    row_bytes = 1 + sum(lengths) // max(1, len(lengths))
    row_cells = max(layout.width, row_bytes // BYTES_PER_CELL)
    size = min(MAX_CHUNK_BYTES, row_bytes * (chunking.CHUNK_CELLS // row_cells + 1))
    for number in count():
        block = text.take(size, max(TAIL_BYTES, TAIL_ROWS * row_bytes), options)
        if number % ranks == rank:
            chunk = _in_bulk(block, grid, options) or grid.chunk(records(block, options), block.is_last)
            yield number, replace(chunk, row_cells=row_cells)
            del chunk
        if block.is_last:
            return
        del block


class _Text:
    """The part of a file that is still to be read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._ahead, self._line = blocks, b"", 1

    def peek(self, size: int) -> Block:
        """At least the next `size` bytes, or all that is left."""
        held, length = [self._ahead], len(self._ahead)
        while length < size and (block := next(self._blocks, None)) is not None:
            held.append(block)
            length += len(block)
        self._ahead = b"".join(held)
        return Block(self._ahead, self._line, is_last=length < size)

    def take(self, size: int, tail: int, options: ReadOptions) -> Block:
        """Whole rows, of about `size` bytes. The last block is short, but has `tail` bytes of rows."""
        while True:
            block = self.peek(size + max(BULK_BYTES, 2 * tail))
            ending = block.data[-(2**22) :] if block.is_last else b""
            blank = len(ending) - len(ending.rstrip(f" \t\r\n{options.separator}".encode()))
            end = len(block.data) - blank - tail
            if block.is_last and end < max(BULK_BYTES, tail):
                break
            if data := whole_rows(Block(block.data[: min(size, end)], block.line), options):
                block = Block(data, block.line, is_last=False)
                break
            if block.is_last and size >= end:
                break
            size = _doubled(size, block, options)
        self._ahead = self._ahead[len(block.data) :]
        self._line += splitting.line_breaks(block.data)
        return block


def _doubled(size: int, block: Block, options: ReadOptions) -> int:
    if size < MAX_ROW_BYTES:
        return min(2 * size, MAX_ROW_BYTES)
    next(records(block._replace(data=whole_lines(block.data)), options), None)  # names an open quote
    raise splitting.endless_row(block.line)


def _decide(text: _Text, given: ReadOptions, known: Schema | None, tell: Tell) -> tuple[Layout, ReadOptions]:
    size = HEAD_BYTES
    while True:
        block = text.peek(size)
        block = block._replace(data=block.data[:size])
        options = splitting.with_separator(block.data if block.is_last else whole_lines(block.data), given)
        rows = records(block if block.is_last else Block(whole_rows(block, options)), options)
        first = head(rows)
        if block.is_last or (first and (size >= MAX_ROW_BYTES or next(rows, None))):
            return find_layout(first, options, known, tell), options
        size = _doubled(size, block, options)


def _in_bulk(block: Block, grid: Grid, options: ReadOptions) -> Chunk | None:
    """The chunk as polars splits it, or None if any row needs the csv module's care."""
    layout, separator = grid.layout, options.separator or ","
    if (
        block.is_last
        or len(block.data) < BULK_BYTES
        or separator == " "
        or layout.width == 1
        or not layout.sample
    ):
        return None
    above = max(0, layout.sample[0].line - block.line)
    data = block.data[len("".join(islice(splitting.lines_of(block.data), above)).encode()) :]
    if not data.endswith(b"\n") or data.startswith(_MISTAKEN):
        return None
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):  # polars ends no line at a lone CR
        return None
    quotes = splitting.plain_quotes(data, separator) if options.quotes and b'"' in data else np.empty(0)
    if quotes is None or len(quotes) % 2:  # polars reads these in its own way, or panics
        return None
    characters = np.frombuffer(data, np.uint8)
    breaks, is_mark = np.flatnonzero(characters == ord("\n")), characters == ord(separator)
    ends = np.flatnonzero(quotes.searchsorted(breaks) % 2 == 0) if len(quotes) else np.arange(len(breaks))
    quoted = np.diff(np.flatnonzero(is_mark).searchsorted(quotes))[::2].sum() if len(quotes) else 0
    # polars refuses a long row, but fills a short one with nulls.
    is_even = np.count_nonzero(is_mark) - quoted == len(ends) * (layout.width - 1)
    if not is_even or np.diff(breaks[ends], prepend=0).max() > MAX_CELL_CHARACTERS:
        return None
    import polars as pl

    types = {f"column_{place + 1}": pl.String for place in range(layout.width)}
    try:
        quote = '"' if len(quotes) else None
        frame = pl.read_csv(data, has_header=False, separator=separator, quote_char=quote, schema=types)
    except pl.exceptions.PolarsError:
        return None
    place, name = grid.heading or (min(set(range(layout.width)) - grid.source.spare, default=0), "")
    key = frame.to_series(place).str.strip_chars(BLANKS + '"').fill_null("")
    doubtful = frame.filter((key == "") | (key.str.to_lowercase() == name.lower()))
    if frame.height != len(ends) or any(
        is_blank(list(filter(None, row))) or (name and bare(row[place] or "") == name)
        for row in doubtful.iter_rows()
    ):
        return None
    lines = block.line + above + np.append(0, ends[:-1] + 1)
    return Chunk(grid.source, frame.get_columns(), (Places(grid.file, "line", lines),))
