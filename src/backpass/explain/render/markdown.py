"""Markdown with TeX between dollar signs, as Jupyter and GitHub render it."""

import re
import textwrap

from backpass.explain.render.tex import TexPrinter
from backpass.explain.steps import Block, Derivation, Paragraph, Prose, Table, Worksheet


def markdown(sheet: Worksheet, digits: int) -> str:
    printer = TexPrinter(digits)
    parts = [f"# {_escaped(sheet.title)}", _escaped(sheet.summary)]
    for section in sheet.sections:
        parts.append(f"## {_escaped(section.title)}")
        for step in section.steps:
            parts += [
                f"### {step.number}. {_escaped(step.title)}",
                *(_block(b, printer) for b in step.blocks),
            ]
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$|&~#]", r"\\\g<0>", re.sub(r"\s", " ", text))


def _prose(prose: Prose, printer: TexPrinter) -> str:
    return "".join(
        _escaped(p) if isinstance(p, str) else f"${printer.whole(p).source.strip()}$" for p in prose
    )


def _block(block: Block, printer: TexPrinter) -> str:
    match block:
        case Paragraph(prose):
            return _prose(prose, printer)
        case Derivation(blocks):
            body = "**Why.** " + "\n\n".join(_block(part, printer) for part in blocks)
            return textwrap.indent(body, "> ", lambda line: True)
        case Table(heads, rows):
            cells = [
                heads,
                ["---"] * len(heads),
                *([_prose((cell,), printer) for cell in row] for row in rows),
            ]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return f"$$\n{printer.display(block)}\n$$"
