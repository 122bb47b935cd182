"""Delimited text and worksheets as sources. The layout is decided first, and then the rows are read."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from backpass.tables.columns import Categories, Column, DecimalMark
from backpass.tables.layout import Layout, Record, data_rows, find_layout, is_blank
from backpass.tables.numerals import shown_mark
from backpass.tables.options import ReadOptions
from backpass.tables.records import head, records, with_separator
from backpass.tables.sources import Cells, Source, spellings

# Below this size the csv module is done before polars has been imported.
BULK_BYTES = 1_000_000


def text_source(data: bytes, options: ReadOptions, known: Sequence[Column] | None) -> Source:
    """A source from UTF-8 text."""
    options = with_separator(data, options)
    layout = find_layout(head(records(data, options)), options, known)
    decimal = options.decimal or shown_mark(cell for record in layout.sample for cell in record.cells)
    if len(data) < BULK_BYTES or not layout.sample:
        return grid_source(records(data, options), layout, options.separator, decimal)

    from backpass.tables.bulk import Bulk, read_tidy

    notes: list[str] = []
    bulk = read_tidy(data, layout, options, decimal)
    if bulk is None:
        tidy = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
        csv.writer(tidy).writerows(
            record.cells for record in data_rows(records(data, options), layout, notes)
        )
        tidy.flush()
        bulk = Bulk(tidy.buffer.getvalue(), layout, decimal)

    def line(row: int) -> int:
        return next(islice(data_rows(records(data, options), layout, []), row, None)).line

    return _source(layout, bulk.rows, bulk.cells, bulk.text, line, options.separator, decimal, notes)


def grid_source(
    grid: Iterable[Record], layout: Layout, separator: str | None, decimal: DecimalMark | None
) -> Source:
    """A source from rows of text that fit in memory as Python strings."""
    notes: list[str] = []
    rows = list(data_rows(grid, layout, notes))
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
