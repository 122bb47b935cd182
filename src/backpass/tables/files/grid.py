"""From the records of delimited text or of a sheet to a chunk, without the rows that are not data."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from backpass.errors import InputError
from backpass.tables.chunk import Chunk, Places, Source, Tell, column_names, shown
from backpass.tables.columns import Categories
from backpass.tables.files.layout import CLOSING, Layout, Record, is_blank, is_remark, is_value, is_word
from backpass.tables.kinds.categories import TOTAL
from backpass.tables.kinds.missing import BLANKS
from backpass.tables.kinds.numerals import read_numerals, shown_mark
from backpass.tables.schema import Schema

MAX_FOOTER_ROWS = 8
SUM_TOLERANCE = 0.005  # as the parts of a total may be rounded


def source_of(layout: Layout, separator: str | None) -> Source:
    header = layout.header or [""] * layout.width
    filled = {place for record in layout.sample for place, cell in enumerate(record.cells) if cell}
    first_spare = 0 if layout.header else layout.fewest_cells  # without names, a gap keeps its place
    return Source(
        column_names(header),
        named=layout.header is not None,
        is_file=True,
        separator=separator if layout.width > 1 else None,
        decimal=shown_mark(cell for record in layout.sample for cell in record.cells),
        spare=frozenset(p for p in range(first_spare, layout.width) if not header[p] and p not in filled),
    )


def bare(cell: str) -> str:
    """As a header is compared. An appended file may bring a byte-order mark before its quote."""
    return cell.strip(BLANKS + '"').casefold()


@dataclass(frozen=True)
class Grid:
    """A file whose layout is decided."""

    file: str
    layout: Layout
    source: Source
    known: Schema | None
    tell: Tell

    def chunk(self, records: Iterable[Record], is_last: bool = True) -> Chunk:
        """Only records that are the last of their file can end in a footer. A ragged row is refused."""
        rows, empty = self._rows(records)
        end = self._footer_start(rows) if is_last else len(rows)
        if inside := [line for line in empty if not is_last or (end and line < rows[end - 1].line)]:
            self.tell(f"empty rows are left out: {len(inside):,}, the first at line {inside[0]}")
        for line, cells in rows[end:]:
            self.tell(f"line {line} is read as a footer, not as data: {shown(' '.join(filter(None, cells)))}")
        width = self.layout.width
        cells_by_row = (row.cells if len(row.cells) == width else self._fitted(row) for row in rows[:end])
        columns = list(map(Categories.of, zip(*cells_by_row, strict=True) if end else [()] * width))
        lines = np.array([row.line for row in rows[:end]], int)
        return Chunk(self.source, columns, (Places(self.file, "line", lines),))

    @property
    def heading(self) -> tuple[int, str] | None:
        """A column and its name, by which to notice the header when it comes again."""
        words = [(place, bare(name)) for place, name in enumerate(self.layout.header or ()) if is_word(name)]
        return words[0] if words and (self.layout.width > 1 or self.layout.measured) else None

    def _rows(self, records: Iterable[Record]) -> tuple[list[Record], list[int]]:
        """Without empty rows, whose lines are also given, and without the header when it comes again."""
        layout, rows, empty = self.layout, list[Record](), list[int]()
        (place, name), header_line = self.heading or (0, None), -1
        for record in records:
            line, cells = record
            if line < layout.first_line:
                continue
            # In a table of one column, "" is how a missing value is told from an empty line.
            if is_blank(cells) and not (layout.width == 1 and cells == [""]):
                empty += [line] * (len(cells) == layout.width or layout.width == 1)
            elif len(cells) > place and bare(cells[place]) == name and _are_alike(cells, layout.header):
                self.tell(f"the header comes again at line {(header_line := line)}, and is left out")
                while rows and self._is_aside(rows[-1]):  # the next part's title
                    self.tell(f"line {rows.pop().line} is read as a title, not as data")
            elif line != header_line + 1 or not _are_alike(cells, layout.units):
                rows.append(record)
        return rows, empty

    def _is_aside(self, record: Record) -> bool:
        """Whether a row is one phrase that cannot be a data row with gaps."""
        filled = _filled(record.cells)
        if len(filled) != 1 or self.layout.width == 1:
            return False
        [(place, text)] = filled
        is_misplaced = len(record.cells) == 1 or place in self.layout.measured
        return is_word(text) and (is_misplaced or (is_remark(text) and self.layout.width > 2))

    def _footer_start(self, rows: list[Record]) -> int:
        """How many of a file's last records are data. A total, and remarks set apart, are not."""
        end = start = len(rows)
        while start > max(1, len(rows) - MAX_FOOTER_ROWS) and self._is_aside(rows[start - 1]):
            start -= 1
            (line, cells), above = rows[start], rows[start - 1]
            [(_, text)] = _filled(cells)
            is_apart = line > above.line + 1 and len(_filled(above.cells)) > 1
            if (is_apart and " " in text) or (start == end - 1 and CLOSING.fullmatch(text)):
                end = start
        return end - (end > 1 and self.layout.width > 1 and self._is_total(rows[end - 1], rows[: end - 1]))

    def _is_total(self, record: Record, above: list[Record]) -> bool:
        """A brand can be named Total, so among labels the row must also hold the sum of a column."""
        (place, label), *sums = _filled(record.cells)
        if not TOTAL.fullmatch(label) or any(is_word(text) for _, text in sums):
            return False
        if place in self.layout.measured:
            return True
        if self.known and any(getattr(column.form, "has_total", False) for column in self.known.columns):
            return False
        unseen = [row for row in self.layout.sample if row.line < above[0].line]
        rows = [row.cells for row in (*unseen, *above) if len(row.cells) >= len(record.cells)]
        if any(bare(cells[place]) == bare(label) for cells in rows):
            return False
        numbers = [(place, text) for place, text in sums if is_value(text)]
        for place, text in numbers if len(rows) > 1 else ():
            texts = [text, *(cells[place].strip(BLANKS) for cells in rows)]
            total, *parts = read_numerals(texts, self.source.decimal or ".").values
            # Where rows in between are not at hand, a sum at least exceeds that of the others.
            is_sum = abs(total - np.nansum(parts)) < SUM_TOLERANCE * abs(total)
            if abs(total) > np.nansum(np.abs(parts)) > 0 if unseen else is_sum:
                return True
        return not numbers

    def _fitted(self, record: Record) -> list[str]:
        (line, cells), layout = record, self.layout
        if len(cells) < layout.fewest_cells or not is_blank(cells[layout.width :]):
            fault, advice = "absent", "complete the row"
            if len(cells) > layout.width:
                fault, advice = "extra", "put quotes around a cell that holds the separator"
            raise InputError(
                f"line {line} has {len(cells)} cell{'s' * (len(cells) > 1)} where the "
                f"{'header has' if layout.header else 'other rows have'} {layout.width} "
                f"(column {min(len(cells), layout.width) + 1} is {fault}): {advice}, "
                "or pass --separator if that is misread"
            )
        return (cells + [""] * layout.width)[: layout.width]


def _filled(cells: list[str]) -> list[tuple[int, str]]:
    return [(place, text) for place, cell in enumerate(cells) if (text := cell.strip(BLANKS))]


def _are_alike(cells: list[str], others: list[str] | None) -> bool:
    return others is not None and [bare(x) for _, x in _filled(cells)] == [bare(x) for x in others if x]
