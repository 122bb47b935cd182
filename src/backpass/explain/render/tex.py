"""Expressions as TeX, in the part of it that LaTeX with amsmath, MathJax and KaTeX all read."""

import re
from dataclasses import dataclass

from backpass.explain.expression import Symbol
from backpass.explain.render.numerals import ACROSS, BLANK, DIAGONAL, DOWN
from backpass.explain.render.printer import Printer, fill
from backpass.explain.steps import Equation, Given

WIDTH = 88  # digits of 5 pt: the text of an A4 page with 2 cm margins, less an indent and some slack
SCRIPT = 0.85  # the width of a character in a script, in digits
GREEK = ("Theta", "Delta", "delta", "lambda", "alpha")
GAPS = {ACROSS: r"\cdots", DOWN: r"\vdots", DIAGONAL: r"\ddots"}
SIGNS = {
    **{name: (f" {name} ", 2.7) for name in ("+", "-", "=", "<", ">")},
    **{":=": (" := ", 3.3), "->": (r" \to ", 3.2), "<=": (r" \le ", 2.7), ">=": (r" \ge ", 2.7)},
    **{"!=": (r" \ne ", 2.7), "*": (r" \odot ", 2.5), "dot": (r" \cdot ", 1.5), "by": (r"{\times}", 1.6)},
    **{"negative": ("-", 1.6), "partial": (r"\partial ", 1.2), "sum": (r"\sum", 3), "...": (r"\cdots", 2.4)},
    **{" ": (r"\, ", 0.4), "gap": (r"\quad ", 2), ",": (", ", 1), ";": (r";\, ", 1.4), "'": ("'", 0.6)},
    **{"/": ("/", 1), " / ": ("/", 1)},
}


@dataclass(frozen=True)
class Tex:
    source: str
    width: float
    is_tall: bool = False


@dataclass(frozen=True)
class TexPrinter(Printer[Tex]):
    width: float = WIDTH
    stacks_fractions = True
    between_blanks = "[4pt]"  # keeps their boxes from touching

    def sign(self, name: str) -> Tex:
        return Tex(*SIGNS[name])

    def words(self, text: str) -> Tex:
        return Tex(rf"\text{{{text}}}", len(text))

    def symbol(self, symbol: Symbol) -> Tex:
        name, upper, lower = symbol.name, symbol.upper + "T" * symbol.transposed, symbol.lower
        width = (1.6 if name in GREEK else 1.7 * len(name)) + SCRIPT * max(len(upper), len(lower))
        lower = rf"\text{{{lower}}}" if lower.isalpha() and len(lower) > 1 else lower
        scripts = (upper and f"^{{{upper}}}") + (lower and f"_{{{lower}}}")
        return Tex(rf"\{name}{scripts or ' '}" if name in GREEK else name + scripts, width)

    def numeral(self, text: str) -> Tex:
        if text in GAPS:
            return Tex(GAPS[text], 2.4)
        if text.startswith(BLANK):
            return Tex(rf"\boxed{{\phantom{{{'0' * len(text)}}}}}", len(text) + 1.5)
        if scientific := re.fullmatch(r"(.+)e(.+)", text):
            return Tex(rf"{scientific[1]}{{\times}}10^{{{int(scientific[2])}}}", len(text) + 2.5)
        return Tex(text, len(text) + 0.6 * text.startswith("-") - 0.4 * ("." in text))

    def grid(self, rows: list[list[str]]) -> Tex:
        cells = [[self.numeral(text) for text in row] for row in rows]
        width = sum(max(cell.width for cell in column) + 2 for column in zip(*cells, strict=True))
        between = rf" \\{self.between_blanks * rows[0][0].startswith(BLANK)} "
        body = between.join(" & ".join(cell.source for cell in row) for row in cells)
        return Tex(rf"\begin{{array}}{{{'r' * len(rows[0])}}} {body} \end{{array}}", width, is_tall=True)

    def matrix(self, rows: list[list[str]]) -> Tex:
        grid = self.grid(rows)
        return Tex(rf"\left[\!{grid.source}\!\right]", grid.width + 2.4, is_tall=True)

    def join(self, *pieces: Tex) -> Tex:
        source = "".join(piece.source for piece in pieces)
        return Tex(source, sum(piece.width for piece in pieces), any(piece.is_tall for piece in pieces))

    def fence(self, marks: str, inside: list[Tex]) -> list[Tex]:
        opening, closing = (r"\lvert ", r"\rvert ") if marks == "||" else tuple(marks)
        whole = self.join(*inside)
        # No line can break between \left and \right.
        if whole.is_tall and (len(inside) == 1 or whole.width < self.width * 2 / 3):
            return [Tex(rf"\left{opening}{whole.source}\right{closing}", whole.width + 4, is_tall=True)]
        left, right = (r"\Bigl", r"\Bigr") if whole.is_tall else ("", "")
        pieces = self._after(Tex(left + opening, 1), inside)
        return [*pieces[:-1], self.join(pieces[-1], Tex(right + closing, 1))]

    def script(self, base: Tex, mark: str, script: Tex) -> Tex:
        is_tall = base.is_tall or base == self.sign("sum")
        return Tex(f"{base.source}{mark}{{{script.source}}}", base.width + SCRIPT * script.width, is_tall)

    def stack(self, kind: str, top: Tex, bottom: Tex) -> Tex:
        command, first, second = ("frac", top, bottom) if kind == "/" else ("underset", bottom, top)
        source = rf"\{command}{{{first.source}}}{{{second.source}}}"
        return Tex(source, max(top.width, bottom.width) + 0.5, is_tall=True)

    def cases(self, values: list[list[Tex]], conditions: list[Tex]) -> list[Tex]:
        results = [self.join(*value) for value in values]
        tests = [
            *(self.join(self.words("if"), Tex(r"\ ", 1), c) for c in conditions),
            self.words("otherwise"),
        ]
        body = r" \\ ".join(
            f"{result.source} & {test.source}" for result, test in zip(results, tests, strict=True)
        )
        width = max(result.width for result in results) + max(test.width for test in tests) + 4
        return [Tex(rf"\begin{{cases}} {body} \end{{cases}}", width, is_tall=True)]

    def display(self, block: Equation | Given) -> str:
        """An `aligned` environment, with no line wider than the page."""
        if isinstance(block, Given):
            items = fill(map(self.whole, block.items), self.width, gap=4)
            rows = ["& " + r" \qquad ".join(item.source for item in row) for row in items]
        else:
            left, lines = self.left_of(block), self.lines(block)
            rows = ["&" + (relation or r"\quad {}") + f" {self.join(*row).source}" for relation, row in lines]
            rows[0] = f"{left.source} {rows[0]}"
            if block.shapes:
                shapes = self.whole(block.shapes)
                room = self.width - self.join(left, *lines[0].pieces).width - 10
                start = r" \qquad\quad " if SCRIPT * shapes.width <= room else r" \\ &\qquad "
                rows[0] += rf"{start}{{\scriptstyle {shapes.source}}}"
        return "\\begin{aligned}\n" + " \\\\[2pt]\n".join(rows) + "\n\\end{aligned}"
