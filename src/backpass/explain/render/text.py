"""Plain text with aligned matrices, in 100 columns."""

import io
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table
import rich.text

from backpass.explain.expression import Expr, Symbol
from backpass.explain.render.printer import RELATIONS, Printer, fill
from backpass.explain.steps import Block, Derivation, Equation, Given, Paragraph, Prose, Table, Worksheet

COLUMNS = 100
INDENT = 4
SHAPES_COLUMN = 48  # where the shapes start, if the formula leaves room
CELL_PRINTER_WIDTH = 72  # keeps each piece of a formula within a table's cell
UNBROKEN = "\N{OPEN BOX}"  # stands for a space at which no line may wrap
GREEK = {"Theta": "Θ", "Delta": "Δ", "delta": "δ", "lambda": "λ", "alpha": "\N{GREEK SMALL LETTER ALPHA}"}
SIGNS = {
    **{name: f" {name} " for name in ("+", "-", "*", *RELATIONS)},
    **{"->": " → ", "dot": " · ", "by": "\N{MULTIPLICATION SIGN}", "sum": "Σ", "partial": "∂"},
    **{"negative": "-", ",": ", ", ";": "; ", "gap": " "},
}


@dataclass(frozen=True)
class Box:
    """Lines of equal length, of which the one numbered `axis` lines up with the boxes beside it."""

    lines: tuple[str, ...]
    axis: int = 0

    @property
    def width(self) -> int:
        return len(self.lines[0])


def _line(text: str) -> Box:
    return Box((text,))


def _grouped(text: str, marks: str) -> str:
    return text if re.fullmatch(r"\w|\d+|[a-z]+", text) else f"{marks[0]}{text}{marks[1]}"


@dataclass(frozen=True)
class TextPrinter(Printer[Box]):
    stacks_fractions = False

    def sign(self, name: str) -> Box:
        return _line(SIGNS.get(name, name))

    def words(self, text: str) -> Box:
        return _line(text)

    numeral = words

    def symbol(self, symbol: Symbol) -> Box:
        upper = symbol.upper if symbol.upper[:1] in "([" else f"^{_grouped(symbol.upper, '{}')}"
        lower = symbol.lower and f"_{_grouped(symbol.lower, '{}')}"
        return _line(GREEK.get(symbol.name, symbol.name) + upper + lower + "^T" * symbol.transposed)

    def matrix(self, rows: list[list[str]]) -> Box:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.rjust, row, widths, strict=True)) for row in rows)
        return Box(tuple(f"[ {line} ]" for line in lines), (len(rows) - 1) // 2)

    def join(self, *pieces: Box) -> Box:
        axis = max(box.axis for box in pieces)
        below = max(len(box.lines) - box.axis for box in pieces)

        def line(box: Box, offset: int) -> str:
            return box.lines[n] if 0 <= (n := box.axis + offset) < len(box.lines) else " " * box.width

        return Box(tuple("".join(line(box, n) for box in pieces) for n in range(-axis, below)), axis)

    def fence(self, marks: str, inside: list[Box]) -> list[Box]:
        pieces = self._after(_line(marks[0]), inside)
        return [*pieces[:-1], self.join(pieces[-1], _line(marks[1]))]

    def script(self, base: Box, mark: str, script: Box) -> Box:
        return self.join(base, _line(mark + _grouped(script.lines[0], "()" if mark == "^" else "{}")))

    def stack(self, kind: str, top: Box, bottom: Box) -> Box:
        width = max(top.width, bottom.width)
        return Box(tuple(line.center(width) for line in (*top.lines, *bottom.lines)))

    def cases(self, values: list[list[Box]], conditions: list[Box]) -> list[Box]:
        pieces: list[Box] = []
        for value, condition in zip(values, conditions, strict=False):
            pieces += [*value, self.join(_line(" if "), condition, _line(", else "))]
        return pieces + values[-1]


def text(sheet: Worksheet, digits: int) -> str:
    printer = TextPrinter(digits, COLUMNS - INDENT)
    title = textwrap.wrap(sheet.title, COLUMNS)
    lines = [*title, "=" * max(map(len, title)), *_prose((sheet.summary,), TextPrinter(digits, COLUMNS))]
    for section in sheet.sections:
        lines += ["", "", section.title, "-" * len(section.title)]
        for step in section.steps:
            lines += ["", f"{step.number}.".ljust(INDENT - 1) + f" {step.title}"]
            for block in step.blocks:
                indent = "" if isinstance(block, Table) else " " * INDENT
                lines += ["", *(indent + line for line in _block(block, printer))]
    return "\n".join(line.rstrip() for line in lines) + "\n"


def _block(block: Block, printer: TextPrinter) -> Iterator[str]:
    match block:
        case Paragraph(prose):
            yield from _prose(prose, printer)
        case Equation():
            yield from _equation(block, printer)
        case Given():
            gap = _line(" " * INDENT)
            for n, row in enumerate(fill(map(printer.whole, block.items), printer.width, gap.width)):
                yield from [""] * bool(n)
                yield from printer.join(*(piece for item in row for piece in (item, gap))).lines
        case Table():
            yield from _table(block, printer.digits)
        case Derivation(blocks):
            yield "| Why:"
            for inner in blocks:
                indent = "  " * isinstance(inner, Equation)
                lines = _block(inner, TextPrinter(printer.digits, printer.width - 2 - len(indent)))
                yield from (f"| {indent}{line}" for line in lines)


def _inline(prose: Prose, printer: TextPrinter) -> str:
    return "".join(
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in part)
        if isinstance(part, str)
        else printer.whole(part).lines[0].replace(" ", UNBROKEN)
        for part in prose
    )


def _prose(prose: Prose, printer: TextPrinter) -> list[str]:
    lines = textwrap.wrap(_inline(prose, printer), int(printer.width))
    return [line.replace(UNBROKEN, " ") for line in lines]


def _equation(equation: Equation, printer: TextPrinter) -> Iterator[str]:
    left = printer.left_of(equation)
    margin = left.width + printer.sign(equation.relation).width
    boxes: list[Box] = []
    for relation, pieces in printer.lines(equation):
        start = printer.sign(relation).lines[0].rjust(margin - (0 if boxes else left.width))
        boxes.append(printer.join(*([] if boxes else [left]), _line(start), *pieces))
    if equation.shapes:
        shapes = printer.whole(equation.shapes)
        column = max(boxes[0].width + INDENT, min(SHAPES_COLUMN, int(printer.width) - shapes.width))
        if column + shapes.width <= printer.width:
            boxes[0] = printer.join(boxes[0], _line(" " * (column - boxes[0].width)), shapes)
        else:
            rows = fill(printer.pieces(equation.shapes), printer.width - margin)
            boxes[1:1] = [printer.join(_line(" " * margin), *row) for row in rows]
    for n, box in enumerate(boxes):
        yield from [""] * (n > 0 and len(box.lines) + len(boxes[n - 1].lines) > 2)
        yield from box.lines


def _table(table: Table, digits: int) -> list[str]:
    printer = TextPrinter(digits, CELL_PRINTER_WIDTH)

    def cell(content: str | Expr) -> rich.text.Text:
        """A formula may wrap only before a piece."""
        if isinstance(content, str):
            return rich.text.Text(content)
        pieces = (piece.lines[0] for piece in printer.pieces(content))
        return rich.text.Text("".join(re.sub("(?<=.) ", UNBROKEN, piece) for piece in pieces))

    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in table.heads:
        grid.add_column(head, no_wrap="formula" not in head, overflow="fold")
    for row, is_last in table.grouped:
        grid.add_row(*map(cell, row), end_section=is_last)
    stream = io.StringIO()
    rich.console.Console(
        file=stream,
        width=COLUMNS,
        height=COLUMNS,
        color_system=None,
        force_jupyter=False,
        legacy_windows=False,
    ).print(grid)
    return stream.getvalue().replace(UNBROKEN, " ").splitlines()
