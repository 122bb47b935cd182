"""Splitting text into rows of cells, and finding the separator that does so."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from backpass.errors import InputError
from backpass.tables.files.layout import Record, is_blank, is_value
from backpass.tables.options import MAX_CELL_CHARACTERS, MAX_EMPTY_ROWS, MAX_ROW_BYTES, ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: commas often stand inside the cells of the others.
SEPARATORS = ("\t", ";", "|", ",")
SNIFFED_ROWS = 60
SAMPLE_ROWS = 400
SAMPLE_CELLS = 40_000
MIN_SAMPLE_ROWS = 12
_DECLARED = re.compile(rb'"?sep=([ -~\t])"?\r?\n', re.IGNORECASE)


class Block(NamedTuple):
    """Whole rows of a text file, as UTF-8."""

    data: bytes
    line: int = 1  # where it starts in the file
    is_last: bool = True


def lines_of(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _rows(lines: Iterable[str], options: ReadOptions, strict: bool = False) -> Reader:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    if options.separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=options.separator or ",", skipinitialspace=True, quoting=quoting, strict=strict
    )


def records(block: Block, options: ReadOptions) -> Iterator[Record]:
    """The rows of UTF-8 text under `options.separator`, below the lines that are skipped."""
    skipped = _skipped(block, options)
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in islice(lines_of(block.data), skipped, None):
            taken.append(text)
            yield text

    line, empty = block.line + skipped, 0
    try:
        for cells in _rows(lines(), options):
            if len(taken) > 1:  # a quote that is never closed would swallow the rows below it
                list(_rows(taken, options, strict=True))
            if (empty := 0 if any(cells) else empty + 1) > MAX_EMPTY_ROWS:
                raise InputError(f"line {line} follows {MAX_EMPTY_ROWS:,} empty rows: delete them")
            yield Record(line, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error) and len(taken) == 1:
            raise InputError(
                f"line {line} has a cell of more than {MAX_CELL_CHARACTERS:,} characters"
            ) from None
        raise InputError(
            f"line {line} opens a quote that is not closed at the end of a cell: close it, "
            "or pass --no-quotes if quotation marks are ordinary characters in this file"
        ) from None


def _skipped(block: Block, options: ReadOptions) -> int:
    return max(0, (options.skip or 0) + 1 - block.line)


def line_breaks(data: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # faster than `bytes.count`
    return feeds + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def endless_row(line: int) -> InputError:
    return InputError(f"no row ends within {MAX_ROW_BYTES // 2**20} MiB of line {line}: is this a table?")


def whole_lines(data: bytes) -> bytes:
    """Without a last line that may go on. A final CR may be half of a CRLF."""
    end = data.rfind(b"\n") + 1
    return data[: max(end, data.rfind(b"\r", end, -1) + 1)]


def plain_quotes(data: bytes | memoryview, separator: str) -> np.ndarray | None:
    """Where the quotes are, if each opens a cell, closes one or is doubled: an even count is then outside."""
    characters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    is_edge = np.isin(np.arange(256), list(f'{separator}\r\n"'.encode()))
    # At either end of the text, clipping gives the quote itself.
    outside = (characters.take(places, mode="clip") for places in (quotes[::2] - 1, quotes[1::2] + 1))
    return quotes if all(is_edge[neighbours].all() for neighbours in outside) else None


def whole_rows(block: Block, options: ReadOptions) -> bytes:
    """The start of some text, up to a line break that is not inside a cell."""
    data, skipped = whole_lines(block.data), _skipped(block, options)
    if not options.quotes or b'"' not in data:
        return data
    quotes = None if skipped else plain_quotes(data, options.separator or ",")
    if quotes is not None:
        if len(quotes) % 2 == 0:
            return data
        data = whole_lines(data[: quotes[-1] + 1])
        if np.searchsorted(quotes, len(data)) % 2 == 0:
            return data
    rows = _rows(islice(lines_of(data), skipped, None), options)
    try:
        ends = [0, 0, *(rows.line_num for _ in rows)]
    except csv.Error:
        return data  # reading it gives the fault and its line
    return b"".join(data.splitlines(keepends=True)[: skipped + ends[-2]])


def head(grid: Iterable[Record], most: int = SAMPLE_ROWS) -> list[Record]:
    """The first rows that hold anything: enough to decide how to read the rest."""
    sample, cells = [], 0
    for record in grid:
        if not is_blank(record.cells):
            sample.append(record)
            cells += len(record.cells)
            if len(sample) >= most or (cells > SAMPLE_CELLS and len(sample) >= MIN_SAMPLE_ROWS):
                break
    return sample


def with_separator(data: bytes, options: ReadOptions) -> ReadOptions:
    """The options with the separator settled."""
    if options.separator is not None:
        return options
    if declared := _DECLARED.match(data):  # Excel's own first line
        return replace(options, separator=declared[1].decode())
    first = options.skip or 0
    lines = list(filter(str.strip, islice(lines_of(data), first, first + SNIFFED_ROWS)))
    rows = [line for line in lines if not line.startswith(("#", "```"))]
    return replace(options, separator=_best_separator(rows or lines, options))


def _best_separator(lines: list[str], options: ReadOptions) -> str:
    """The separator that gives rows of one width, and cells that look most like values."""
    absent = next((mark for mark in (",", *SEPARATORS) if not any(mark in line for line in lines)), "\x1f")
    if len(lines) > 1 and lines[0].strip().isidentifier() and all(is_value(x.strip()) for x in lines[1:]):
        return absent  # one column, perhaps with decimal commas
    best, best_score, best_rows = absent, 0.0, 0
    for separator in (*SEPARATORS, " "):
        if separator != " " and not any(separator in line for line in lines):
            continue
        try:
            rows = list(_rows(lines, replace(options, separator=separator)))
        except csv.Error:
            continue
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, even = widths.most_common(1)[0]
        cells = [cell.strip() for row in [row for row in rows if len(row) == width][-5:] for cell in row[:50]]
        values = sum(map(is_value, cells)) / len(cells)
        score = even / len(rows) * (1 + values)
        later = rows[len(rows) // 2 :]
        if separator == " ":  # spaces are in most text, so they must do clearly better
            plausible = 2 * even > len(rows) and (len(rows[0]) == width or (values > 0 and width > 2))
            # Tabs that line columns up are doubled here and there, and then only blanks give even rows.
            is_aligned = best == "\t" and best_rows < even == len(rows)
            plausible, score = plausible and even >= best_rows, score if is_aligned else score / 1.2
        else:
            plausible = len(rows[0]) > 1 or 2 * sum(len(row) > 1 for row in later) > len(later)
        if plausible and score > best_score:
            best, best_score, best_rows = separator, score, even
    return best
