"""Delimited text and worksheets as sources. The layout is decided first, and then the rows are read."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from backpass.tables.columns import Categories, Column, DecimalMark
from backpass.tables.files.layout import Layout, Record, data_rows, find_layout, is_blank
from backpass.tables.files.records import Block, head, records, with_separator
from backpass.tables.kinds.numerals import shown_mark
from backpass.tables.options import ReadOptions
from backpass.tables.sources import Cells, Source, spellings

# Below this size the csv module is done before polars has been imported.
BULK_BYTES = 1_000_000


def text_source(data: bytes, options: ReadOptions, known: Sequence[Column] | None) -> Source:
    """A source from UTF-8 text."""
    options = with_separator(data, options)
    layout = find_layout(head(records(Block(data), options)), options, known)
    return block_source(Block(data), layout, options, decimal_of(layout, options), len(data) >= BULK_BYTES)


def decimal_of(layout: Layout, options: ReadOptions) -> DecimalMark | None:
    return options.decimal or shown_mark(cell for record in layout.sample for cell in record.cells)


def block_source(
    block: Block, layout: Layout, options: ReadOptions, decimal: DecimalMark | None, in_bulk: bool = True
) -> Source:
    """A source from all or some of the rows of a text file whose layout is decided."""
    if not in_bulk or not layout.sample:
        return grid_source(records(block, options), layout, options.separator, decimal, block.is_last)

    from backpass.tables.bulk import Bulk, read_tidy

    def rows(notes: list[str]) -> Iterator[Record]:
        return data_rows(records(block, options), layout, notes, block.is_last)

    notes: list[str] = []
    bulk = read_tidy(block, layout, options, decimal)
    if bulk is None:
        tidy = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
        csv.writer(tidy).writerows(record.cells for record in rows(notes))
        tidy.flush()
        if not tidy.buffer.tell():
            return block_source(block, layout, options, decimal, in_bulk=False)
        bulk = Bulk(tidy.buffer.getvalue(), layout, decimal)

    def line(row: int) -> int:
        return next(islice(rows([]), row, None)).line

    return _source(layout, bulk.rows, bulk.cells, bulk.text, line, options.separator, decimal, notes)


def grid_source(
    grid: Iterable[Record],
    layout: Layout,
    separator: str | None,
    decimal: DecimalMark | None,
    is_last: bool = True,
) -> Source:
    """A source from rows of text that fit in memory as Python strings."""
    notes: list[str] = []
    rows = list(data_rows(grid, layout, notes, is_last))
    columns = zip(*(row.cells for row in rows), strict=True) if rows else [()] * layout.width
    text = [spellings(column) for column in columns].__getitem__
    return _source(layout, len(rows), text, text, lambda row: rows[row].line, separator, decimal, notes)


def _source(
    layout: Layout,
    rows: int,
    cells: Callable[[int], Cells],
    text: Callable[[int], Categories],
    line: Callable[[int], int],
    separator: str | None,
    decimal: DecimalMark | None,
    notes: list[str],
) -> Source:
    def is_void(position: int) -> bool:
        if layout.is_named(position) or position < layout.kept_width:
            return False
        if any(
            row.cells[position : position + 1] != [""] for row in layout.sample if position < len(row.cells)
        ):
            return False
        return is_blank(text(position).levels)

    kept = [position for position in range(layout.width) if not is_void(position)]
    return Source(
        layout.names(kept),
        layout.header is not None,
        rows,
        lambda position: cells(kept[position]),
        lambda position: text(kept[position]),
        where=lambda row: f"line {line(row)}",
        separator=separator,
        decimal=decimal,
        is_file=True,
        notes=(*layout.notes, *notes),
    )
