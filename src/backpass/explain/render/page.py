"""One web page that works offline: the network's drawing beside the steps, in every notation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from latex2mathml.converter import convert
from markupsafe import Markup

from backpass.explain.expression import Expr, Place
from backpass.explain.notations import NOTATIONS
from backpass.explain.render.drawing import RADIUS, Drawing
from backpass.explain.render.tex import Tex, TexPrinter
from backpass.explain.steps import Worksheet
from backpass.maths.architecture import Architecture
from backpass.templating import template

WIDTH = 60  # digits: what stays in one piece, so that the browser can wrap the rest on a phone
# A browser spaces every minus sign as a subtraction and raises a prime twice, unless they come as letters.
MINUS, PRIME = "\\mathrm{\N{MINUS SIGN}}", "\\mathrm{\N{PRIME}}"
AMENDMENTS = {
    "<mi>:</mi><mo>&#x0003D;</mo>": "<mo>:=</mo>",
    "<mi>&#x00398;": '<mi mathvariant="normal">&#x00398;',  # capital Theta and Delta are upright in TeX
    "<mi>&#x00394;": '<mi mathvariant="normal">&#x00394;',
    "<mo>&#x0007C;": '<mo stretchy="false" lspace="0" rspace="0">&#x0007C;',
    ' xmlns="http://www.w3.org/1998/Math/MathML" display="inline"': "",
    ' columnalign="right"': "",  # the style sheet aligns cells, in far fewer bytes
}


@dataclass(frozen=True)
class PagePrinter(TexPrinter):
    between_blanks = ""  # the style sheet spaces the rows

    def sign(self, name: str) -> Tex:
        usual = super().sign(name)
        return replace(usual, source={"negative": MINUS, "'": PRIME}.get(name, usual.source))

    def numeral(self, text: str) -> Tex:
        usual = super().numeral(text)
        return replace(usual, source=usual.source.replace("-", MINUS))

    def matrix(self, rows: list[list[str]]) -> Tex:
        """The style sheet draws its brackets, which stretch only where a maths font is installed."""
        return self.grid(rows)


def page(
    sheets: Mapping[str, Worksheet],
    notation: str,
    architecture: Architecture,
    digits: int,
    singled_out: Collection[Place] = (),
) -> str:
    """The page for a worksheet in each notation, which opens at `notation`."""
    printer = PagePrinter(digits, WIDTH)

    @cache
    def mathml(source: str) -> Markup:
        # The empty group lets a piece that starts with a sign keep the spacing of an infix one.
        markup = convert("{}" + source)
        for written, wanted in AMENDMENTS.items():
            markup = markup.replace(written, wanted)
        return Markup(markup)

    def maths(what: Expr | Tex) -> Markup:
        pieces = printer.pieces(what) if isinstance(what, Expr) else [what]
        return Markup("<wbr>").join(mathml(piece.source) for piece in pieces)

    filters: dict[str, Any] = {"maths": maths, "kind": lambda block: type(block).__name__}
    return template("backpass.explain.render", "page.html", filters).render(
        sheets=sheets,
        opening=notation,
        notations=NOTATIONS,
        architecture=architecture,
        drawing=Drawing.of(architecture, singled_out),
        radius=RADIUS,
        printer=printer,
    )
