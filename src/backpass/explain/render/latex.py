"""A LaTeX document that pdflatex compiles with the packages of a basic installation."""

from backpass.explain.render.tex import TexPrinter
from backpass.explain.steps import Block, Derivation, Paragraph, Prose, Table, Worksheet

PREAMBLE = r"""\documentclass[10pt,a4paper,fleqn]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,array,longtable}
\setlength{\mathindent}{1.5em}
\setlength{\parindent}{0pt}
\setlength{\parskip}{3pt}
\raggedright
\raggedbottom
\begin{document}
\setlength{\abovedisplayskip}{4pt}
\setlength{\belowdisplayskip}{4pt}
\setlength{\abovedisplayshortskip}{4pt}
\setlength{\belowdisplayshortskip}{4pt}"""
TABLE_COLUMNS = r"@{}lllll>{\raggedright}p{3.8cm}>{\raggedright\arraybackslash}p{5cm}@{}"
QUOTE_INDENT = 10  # digits that a quotation takes from the line
ESCAPES = {
    **{c: f"\\{c}" for c in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"},
}


def latex(sheet: Worksheet, digits: int) -> str:
    printer = TexPrinter(digits)
    parts = [PREAMBLE, rf"{{\LARGE\bfseries {_escaped(sheet.title)}\par}}", _escaped(sheet.summary)]
    for section in sheet.sections:
        parts.append(rf"\section*{{{_escaped(section.title)}}}")
        for step in section.steps:
            heading = rf"\subsubsection*{{{step.number}. {_escaped(step.title)}}}"
            parts.append("\n".join([heading, *(_block(block, printer) for block in step.blocks)]))
    return "\n\n".join([*parts, "\\end{document}\n"])


def _escaped(text: str) -> str:
    """Characters that pdflatex has no glyph for are spelt as their escapes."""
    return "".join(ESCAPES.get(c, c) for c in text.encode("unicode_escape").decode().replace("\\\\", "\\"))


def _prose(prose: Prose, printer: TexPrinter) -> str:
    return "".join(_escaped(p) if isinstance(p, str) else f"${printer.whole(p).source}$" for p in prose)


def _block(block: Block, printer: TexPrinter) -> str:
    match block:
        case Paragraph(prose):
            return _prose(prose, printer)
        case Derivation(blocks):
            inner = TexPrinter(printer.digits, printer.width - QUOTE_INDENT)
            body = "\n".join(_block(part, inner) for part in blocks)
            return f"\\begin{{quote}}\n\\textbf{{Why.}} {body}\n\\end{{quote}}"
        case Table(heads):
            lines = [" & ".join(heads) + r" \\ \hline \endhead"]
            for row, is_last in block.grouped:
                rule = r" \hline" * is_last
                lines.append(" & ".join(_prose((cell,), printer) for cell in row) + r" \\" + rule)
            opening = rf"{{\small\renewcommand{{\arraystretch}}{{1.5}}\begin{{longtable}}{{{TABLE_COLUMNS}}}"
            return "\n".join([opening, *lines, r"\end{longtable}}"])
    return f"\\[\n{printer.display(block)}\n\\]"
