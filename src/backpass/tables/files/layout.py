"""Where the table lies in a grid of text: the title above it, its header and its first rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from backpass.errors import InputError
from backpass.tables.chunk import Tell, check_width, shown
from backpass.tables.kinds.calendar import is_date_or_time
from backpass.tables.kinds.missing import AMONG_NUMBERS, BLANKS
from backpass.tables.kinds.numerals import is_number
from backpass.tables.kinds.units import is_familiar
from backpass.tables.matching import name_key
from backpass.tables.options import ReadOptions
from backpass.tables.schema import Schema

ROWS_THAT_SHOW_A_KIND = 12
CLOSING = re.compile(r"```|\(\d+ rows?( affected)?\)|#.*|\x1a")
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
    measured: list[int]  # the columns that hold numbers, dates or times
    units: list[str] | None = None  # the row below the header, if it holds those


@lru_cache(maxsize=2**12)
def is_value(cell: str) -> bool:
    """Whether a stripped cell is a number, a date or a time."""
    return len(cell) < 64 and (cell.isdecimal() or is_number(cell) or is_date_or_time(cell))


def is_word(cell: str) -> bool:
    return cell not in AMONG_NUMBERS and not is_value(cell)


def is_remark(cell: str) -> bool:
    """Whether a cell reads as a sentence, and not as a label such as New York."""
    return ": " in cell or len(cell.split()) > 3 or cell.startswith("# ")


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
        if any(is_value(cell) for cell in rows[-1]):  # then a row of words that comes again is the header's
            headings = [cells for _, cells in records[: min(3, self.start)] if not any(map(is_value, cells))]
            rows = [cells for cells in rows if cells not in headings]
        self.width = max(Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0]))[0]
        self.columns = list(zip(*(row for row in rows if len(row) == self.width), strict=True))
        self.used = [place for place, column in enumerate(self.columns) if any(column)]
        self.measured = []
        for place in self.used:
            cells = [x for x in self.columns[place][:ROWS_THAT_SHOW_A_KIND] if x not in AMONG_NUMBERS]
            if 2 * sum(map(is_value, cells)) > len(cells):
                self.measured.append(place)

    def evidence(self, cells: list[str]) -> tuple[int, int]:
        """How many words, and how many values, a row has in the columns that hold values."""
        held = [cells[place] for place in self.measured if place < len(cells)]
        return sum(map(is_word, held)), sum(map(is_value, held))

    def is_full(self, cells: list[str]) -> bool:
        return _filled(cells) >= 0.6 * len(self.used)

    def is_aside(self, cells: list[str], known: Schema | None) -> bool:
        """Whether a row above the table is a title or a comment, not a data row that is short or sparse."""
        first = next(cell for cell in cells if cell)
        if first.startswith(("#", "@", "%", "```")) and len(cells) != self.width:
            return True
        if _filled(cells) == 1 < len(self.used) and not is_value(first):
            place = cells.index(first)
            if len(cells) != self.width or (known and place not in self.measured):
                return len(cells) != self.width or is_remark(first)
            return is_word(first) and first not in self.columns[place]
        return 2 * len(cells) < self.width and not is_value(first)


def find_layout(head: Iterable[Record], options: ReadOptions, known: Schema | None, tell: Tell) -> Layout:
    """Decide the layout from the first records of a grid. `known` is of a model that is to read it."""
    records = []
    for line, cells in head:
        check_width(len(cells))
        if line > (options.skip or 0) and not is_blank(cells):
            records.append(Record(line, [cell.strip(BLANKS) for cell in cells]))
    if not records:
        raise InputError("the file has no rows")
    if len(records) > 1 and CLOSING.fullmatch(" ".join(records[-1].cells)) and len(records[-1].cells) == 1:
        records.pop()
    body = _Body(records)
    top, has_header = _find_top(records, body, options, known)
    if top:
        text = shown(" ".join(filter(None, records[0].cells)))
        tell(f"the table starts at line {records[top].line}, below {text} (--skip sets the start)")
    if not has_header:
        if known is None:
            tell("the file has no header, so its columns are named 1, 2, ... (--header overrides this)")
        fewest = body.used[-1] + 1 if body.used else body.width
        return Layout(None, body.width, records[top].line, fewest, records[top:], body.measured)
    header, first_line, rows, units = records[top].cells, records[top].line + 1, records[top + 1 :], None
    if len(rows) > 1 and _is_units(rows[0].cells, body, known):
        tell(f"line {rows[0].line} is read as the columns' units, not as data")
        first_line, units, rows = rows[0].line + 1, rows[0].cells, rows[1:]
    if header[0].startswith("# "):  # NumPy's savetxt
        header[0] = header[0][2:]
    if header[0] == "#" and len(header) == body.width + 1:
        header = header[1:]
    if len(header) == body.width - 1 == body.used[-1] and _has_row_names(rows, options):
        header = ["", *header]
    return Layout(header, len(header), first_line, _extent(header), rows, body.measured, units)


def _has_row_names(rows: list[Record], options: ReadOptions) -> bool:
    """R's write.table gives its first column, the rows' names or numbers, no heading."""
    first = [row.cells[0] for row in rows]
    return len(set(first)) == len(first) and (options.separator in (" ", "\t") or _counts_up(first))


def _find_top(
    records: list[Record], body: _Body, options: ReadOptions, known: Schema | None
) -> tuple[int, bool]:
    """Which record is the table's first, and whether it is a header."""
    if options.skip is None and options.header is not False:
        found = _header_by_names(records, known) if known and known.named else None
        if found is None:
            found = _header_by_words(records, body)
        if found is not None:
            return found, True
    top = 0
    while options.skip is None and top < len(records) - 1 and body.is_aside(records[top].cells, known):
        top += 1
    if options.header is not None:
        return top, options.header
    return top, _is_header(records[top].cells, records[top + 1 :], body, options, known)


def _header_by_names(records: list[Record], known: Schema) -> int | None:
    """The first row, among the first few, that names most of the stored columns."""
    wanted = {name_key(column.name) for column in known.columns}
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
        score = (len(cells) == body.width, len({cell for cell in cells if is_word(cell)}))
        after_gap = best is not None and line > records[place - 1].line + 1 and not values
        if score > best_score or (score == best_score and after_gap):
            best, best_score = place, score
    data_above = sum(body.is_full(x.cells) and not body.evidence(x.cells)[0] for x in records[: best or 0])
    return best if data_above <= 3 else None


def _is_header(
    cells: list[str], below: list[Record], body: _Body, options: ReadOptions, known: Schema | None
) -> bool:
    """Judge a first row when words over values do not settle it."""
    keys = set(map(name_key, cells))
    if known and known.named and _header_by_names([Record(0, cells)], known) is not None:
        return True
    named = (*options.targets, *options.categorical, *options.numeric, *options.drop)
    if any(is_word(name) and name_key(name) in keys for name in map(str, named)):
        return True
    words, values = body.evidence(cells)
    is_count = _counts_up(cells) and not any(_counts_up(row.cells) for row in below[:3]) and bool(below)
    if known and not known.named:  # a data row may count up too, so only pandas's labels will do
        return words > values or (is_count and _numbers(cells)[:2] == [0, 1] and not _are_small(below))
    if words > values or is_count:
        return True
    if not below:
        return not any(map(is_value, cells))
    fresh = repeated = 0
    below = [row for row in below if row.cells != cells] or below  # a header may come again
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


def _are_small(rows: list[Record]) -> bool:
    return all(cell.isdecimal() and len(cell) < 3 for row in rows for cell in row.cells)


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


def _is_units(cells: list[str], body: _Body, known: Schema | None) -> bool:
    """Whether the row below the header holds units. One stray word in a data row is not enough."""
    words, values = body.evidence(cells)
    if not "".join(cells).strip("-"):
        return True
    if values or not words:
        return False
    pairs = zip(cells, body.columns, strict=False)
    if any(cell not in AMONG_NUMBERS and cell in column for cell, column in pairs):
        return False
    is_labelled = any(cells[p] for p in body.used if p not in body.measured and p < len(cells))
    is_wordy = words > 1 and not (known and is_labelled)
    return is_wordy or any(is_familiar(cell) or _BRACKETED.fullmatch(cell) for cell in cells)
