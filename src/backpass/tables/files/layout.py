"""Where the table lies in a grid of text: the title above it, its header, its rows and its footer."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from backpass.errors import InputError
from backpass.tables.columns import Column
from backpass.tables.kinds.calendar import is_date_or_time
from backpass.tables.kinds.missing import AMONG_NUMBERS, BLANKS
from backpass.tables.kinds.numerals import is_familiar, is_number
from backpass.tables.matching import name_key
from backpass.tables.options import ReadOptions
from backpass.tables.sources import check_width, column_names, shown

MAX_FOOTER_ROWS = 8
ROWS_THAT_SHOW_A_KIND = 12
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_CLOSING = re.compile(r"```|\(\d+ rows?( affected)?\)|#.*|\x1a")
_BRACKETED = re.compile(r"[(\[].*[)\]]")


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    header: list[str] | None  # as wide as the table
    width: int
    first_line: int  # no data row starts above it
    fewest_cells: int  # a row may leave out the empty, unnamed columns at its end
    sample: list[Record]  # the first data rows
    notes: tuple[str, ...]
    kept_width: int = 0  # without a header, an empty column before this one keeps its place

    def names(self, positions: Sequence[int]) -> list[str]:
        return column_names([self.header[position] if self.header else "" for position in positions])

    def is_named(self, position: int) -> bool:
        return bool(self.header and self.header[position])


@lru_cache(maxsize=2**12)
def is_value(cell: str) -> bool:
    """Whether a stripped cell is a number, a date or a time."""
    return len(cell) < 64 and (cell.isdecimal() or is_number(cell) or is_date_or_time(cell))


def _is_word(cell: str) -> bool:
    return cell not in AMONG_NUMBERS and not is_value(cell)


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(BLANKS)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _extent(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


class _Body:
    """What the later rows of a sample say that a data row looks like."""

    def __init__(self, records: list[Record]) -> None:
        self.start = min((len(records) + 1) // 2, len(records) - 1)
        rows = [record.cells for record in records[self.start :]]
        self.width = max(Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0]))[0]
        self.columns = list(zip(*(row for row in rows if len(row) == self.width), strict=True))
        self.used = [place for place, column in enumerate(self.columns) if any(column)]
        self.measured = []
        for place in self.used:
            cells = [
                cell for cell in self.columns[place][:ROWS_THAT_SHOW_A_KIND] if cell not in AMONG_NUMBERS
            ]
            if 2 * sum(map(is_value, cells)) > len(cells):
                self.measured.append(place)

    def evidence(self, cells: list[str]) -> tuple[int, int]:
        """How many words, and how many values, a row has in the columns that hold values."""
        held = [cells[place] for place in self.measured if place < len(cells)]
        return sum(map(_is_word, held)), sum(map(is_value, held))

    def is_full(self, cells: list[str]) -> bool:
        return _filled(cells) >= 0.6 * len(self.used)

    def is_aside(self, cells: list[str]) -> bool:
        """Whether a row above the table is a title or a comment, not a data row that is short or sparse."""
        first = next(cell for cell in cells if cell)
        if first.startswith(("#", "@", "%", "```")) and len(cells) != self.width:
            return True
        if _filled(cells) == 1 < len(self.used) and not is_value(first):
            return len(cells) != self.width or (
                _is_word(first) and first not in self.columns[cells.index(first)]
            )
        return 2 * len(cells) < self.width and not is_value(first)


def find_layout(head: Iterable[Record], options: ReadOptions, known: Sequence[Column] | None) -> Layout:
    """Decide the layout from the first records of a grid."""
    records = []
    for line, cells in head:
        check_width(len(cells))
        if line > (options.skip or 0) and not is_blank(cells):
            records.append(Record(line, [cell.strip(BLANKS) for cell in cells]))
    if not records:
        raise InputError("the file has no rows")
    if len(records) > 1 and _CLOSING.fullmatch(" ".join(records[-1].cells)) and len(records[-1].cells) == 1:
        records.pop()
    body = _Body(records)
    top, has_header = _find_top(records, body, options, known)
    notes = []
    if top:
        text = shown(" ".join(filter(None, records[0].cells)))
        notes.append(f"the table starts at line {records[top].line}, below {text} (--skip sets the start)")
    if not has_header:
        width = body.width
        if known is None:
            notes.append(
                "the file has no header, so its columns are named 1, 2, ... (--header overrides this)"
            )
        fewest = body.used[-1] + 1 if body.used else width
        kept = known[0].width if known else fewest
        return Layout(None, width, records[top].line, fewest, records[top:], tuple(notes), kept)
    header, first_line, rows = records[top].cells, records[top].line + 1, records[top + 1 :]
    if len(rows) > 1 and _is_units(rows[0].cells, body):
        notes.append(f"line {rows[0].line} is read as the columns' units, not as data")
        first_line, rows = rows[0].line + 1, rows[1:]
    if header[0].startswith("# "):  # NumPy's savetxt
        header[0] = header[0][2:]
    if header[0] == "#" and len(header) == body.width + 1:
        header = header[1:]
    if len(header) == body.width - 1 == body.used[-1] and _has_row_names(rows, options):
        header = ["", *header]
    return Layout(header, len(header), first_line, _extent(header), rows, tuple(notes))


def _has_row_names(rows: list[Record], options: ReadOptions) -> bool:
    """R's write.table gives its first column, the rows' names or numbers, no heading."""
    first = [row.cells[0] for row in rows]
    return len(set(first)) == len(first) and (options.separator in (" ", "\t") or _counts_up(first))


def _find_top(
    records: list[Record], body: _Body, options: ReadOptions, known: Sequence[Column] | None
) -> tuple[int, bool]:
    """Which record is the table's first, and whether it is a header."""
    if options.skip is None and options.header is not False:
        found = _header_by_names(records, known) if known and known[0].named else None
        if found is None:
            found = _header_by_words(records, body)
        if found is not None:
            return found, True
    top = 0
    while options.skip is None and top < len(records) - 1 and body.is_aside(records[top].cells):
        top += 1
    if options.header is not None:
        return top, options.header
    return top, _is_header(records[top].cells, records[top + 1 :], body, options, known)


def _header_by_names(records: list[Record], known: Sequence[Column]) -> int | None:
    """The first row, among the first few, that names most of the stored columns."""
    wanted = {name_key(column.name) for column in known}
    for place, record in enumerate(records):
        if 2 * len(wanted.intersection(map(name_key, record.cells))) > len(wanted):
            return place
        if 2 * sum(map(is_value, record.cells)) > max(len(record.cells), 4):
            break
    return None


def _header_by_words(records: list[Record], body: _Body) -> int | None:
    """Above the first data row, the fullest row that has words where the data has values."""
    best, best_score = None, (False, 0)
    for place, (line, cells) in enumerate(records[: body.start + 1]):
        words, values = body.evidence(cells)
        if not body.is_full(cells):
            if values and len(cells) == body.width and (best is not None or is_value(cells[0])):
                break
            continue
        if words <= values:
            if best is not None or (len(cells) == body.width and _filled(cells) > 2):
                break
            continue
        score = (len(cells) == body.width, len({cell for cell in cells if _is_word(cell)}))
        after_gap = best is not None and line > records[place - 1].line + 1 and not values
        if score > best_score or (score == best_score and after_gap):
            best, best_score = place, score
    if (
        best is not None
        and sum(body.is_full(row.cells) and not body.evidence(row.cells)[0] for row in records[:best]) > 3
    ):
        return None
    return best


def _is_header(
    cells: list[str], below: list[Record], body: _Body, options: ReadOptions, known: Sequence[Column] | None
) -> bool:
    """Judge a first row when words over values do not settle it."""
    keys = set(map(name_key, cells))
    if known and known[0].named and 2 * sum(name_key(column.name) in keys for column in known) > len(known):
        return True
    named = (options.target or "", *options.categorical, *options.numeric, *options.drop)
    if any(_is_word(name) and name_key(name) in keys for name in named):
        return True
    words, values = body.evidence(cells)
    if words > values or (
        _counts_up(cells) and not any(_counts_up(row.cells) for row in below[:3]) and below
    ):
        return True
    if known and not known[0].named:
        return False
    if not below:
        return not any(map(is_value, cells))
    fresh = repeated = 0
    for place in set(body.used).difference(body.measured):
        column = [row.cells[place] for row in below if place < len(row.cells)]
        if place < len(cells) and cells[place] in column:
            repeated += 1
        elif place < len(cells) and (not values or 4 * len(set(column)) <= len(column)):
            fresh += 1
    if values:  # names such as 2019 or 400nm, beside a word that its column never repeats
        return not repeated and (words > 0 < fresh or (fresh > 0 and _is_rising(cells)))
    return fresh >= 3 * repeated and len(set(cells)) >= _filled(cells) * 0.75


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]


def _is_rising(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    return numbers == [0, 1] or (len(numbers) >= 3 and all(a < b for a, b in pairwise(numbers)))


def _counts_up(cells: list[str]) -> bool:
    """Whether a row's numbers are names in even steps: 0, 1, 2 as pandas writes them, or years."""
    numbers = _numbers(cells)
    if len(numbers) < 2 or len({b - a for a, b in pairwise(numbers)}) > 1 or numbers[1] <= numbers[0]:
        return False
    if any(cell.endswith(".0") for cell in cells) or len(numbers) + 2 < sum(map(is_value, cells)):
        return False
    worded = len(numbers) < len(cells) and numbers[1] - numbers[0] == 1 and numbers[0] >= 1900
    return len(numbers) >= 5 or worded or (numbers[:3] == [0, 1, 2] and len(numbers) >= 3)


def _is_units(cells: list[str], body: _Body) -> bool:
    """Whether the row below the header holds units. One stray word in a data row is not enough."""
    words, values = body.evidence(cells)
    if not "".join(cells).strip("-"):
        return True
    if values or not words:
        return False
    pairs = zip(cells, body.columns, strict=False)
    if any(cell not in AMONG_NUMBERS and cell in column for cell, column in pairs):
        return False
    return words > 1 or any(is_familiar(cell) or _BRACKETED.fullmatch(cell) for cell in cells)


def data_rows(
    records: Iterable[Record], layout: Layout, notes: list[str], is_last: bool = True
) -> Iterator[Record]:
    """The data rows, all of one width, without empty rows or a footer. A ragged row is refused.

    Only records that are the last of their file can end in a footer.
    """
    held: deque[Record] = deque()
    empty: list[int] = []
    for record in records:
        if record.line < layout.first_line:
            continue
        # In a table of one column, "" is how a missing value is told from an empty line.
        if is_blank(record.cells) and not (layout.width == 1 and record.cells == [""]):
            if len(record.cells) == layout.width or layout.width == 1:
                empty.append(record.line)
            continue
        held.append(record)
        if len(held) > MAX_FOOTER_ROWS:
            yield _fitted(held.popleft(), layout)
    last = list(held)
    end = footer_start(last, layout) if is_last else len(last)
    if inside := [line for line in empty if not is_last or (end and line < last[end - 1].line)]:
        notes.append(f"empty rows are left out: {len(inside):,}, the first at line {inside[0]}")
    for line, cells in last[end:]:
        notes.append(f"line {line} is read as a footer, not as data: {shown(' '.join(filter(None, cells)))}")
    for record in last[:end]:
        yield _fitted(record, layout)


def footer_start(last: list[Record], layout: Layout) -> int:
    """How many of a file's last records are data. A total, and remarks set apart from the table, are not."""
    end = len(last)
    if layout.width == 1:
        return end
    texts = [[cell for cell in (cell.strip(BLANKS) for cell in record.cells) if cell] for record in last]
    start = end
    while start > 1 and len(texts[start - 1]) == 1 and _is_word(texts[start - 1][0]):
        start -= 1
        apart = last[start].line > last[start - 1].line + 1 and len(texts[start - 1]) > 1
        is_remark = " " in texts[start][0] and (layout.width > 2 or len(last[start].cells) == 1)
        if (apart and is_remark) or (start == end - 1 and _CLOSING.fullmatch(texts[start][0])):
            end = start
    if end > 1:
        label, *sums = texts[end - 1]
        above = [record.cells for record in (*layout.sample, *last) if record.line < last[end - 1].line]
        if (
            _TOTAL.fullmatch(label)
            and not any(map(_is_word, sums))
            and not any(label in row for row in above)
        ):
            end -= 1
    return end


def _fitted(record: Record, layout: Layout) -> Record:
    line, cells = record
    if len(cells) == layout.width:
        return record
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
    return Record(line, (cells + [""] * layout.width)[: layout.width])
