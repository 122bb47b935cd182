"""One round of gradient descent with every number shown, in any notation and format."""

import json
import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from backpass.errors import InputError, require, unknown
from backpass.explain.descent import Round
from backpass.explain.notations import NOTATIONS
from backpass.explain.render.latex import latex
from backpass.explain.render.markdown import markdown
from backpass.explain.render.text import text
from backpass.explain.spec import Spec
from backpass.explain.steps import Detail, Worksheet
from backpass.explain.walks import worksheet
from backpass.explain.walks.weight import Weight
from backpass.files import replacing

FORMATS = ("text", "markdown", "latex", "html", "json")
SUFFIXES = {
    ".txt": "text",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".json": "json",
}
MAX_DIGITS = 15  # a float64 holds no more


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Prints as text, renders as mathematics in Jupyter, and saves in any of `FORMATS`.

    >>> from backpass import Network
    >>> explanation = Network([3, 4, 1]).explain([[1, 2, 3], [4, 5, 6]], [0, 1])
    >>> explanation.numbers["A1"].shape, "3-4-1" in explanation.text()
    ((4, 2), True)
    >>> explanation.save("pass.html")
    """

    round: Round
    notation: str
    digits: int
    detail: Detail
    derive: bool
    weight: Weight | None

    @property
    def numbers(self) -> dict[str, Any]:
        """W1, b1, ..., X, Y, Z1, A1, ..., J, dZ1, dW1, db1, ..., W1_new, ..., with examples as columns."""
        return self.round.given() | ({} if self.detail == "blank" else self.round.found())

    def worksheet(self, notation: str | None = None) -> Worksheet:
        """The steps, before any format is chosen."""
        return worksheet(self.round, notation or self.notation, self.detail, self.derive, self.weight)

    def text(self) -> str:
        """For a terminal."""
        return text(self.worksheet(), self.digits)

    def markdown(self) -> str:
        """Markdown with its mathematics in TeX."""
        return markdown(self.worksheet(), self.digits)

    def latex(self) -> str:
        """A whole LaTeX document."""
        return latex(self.worksheet(), self.digits)

    def html(self) -> str:
        """One page that needs no other file, in all three notations."""
        from backpass.explain.render.page import page  # only this format needs its slow libraries

        sheets = {notation: self.worksheet(notation) for notation in NOTATIONS}
        ends = self.weight.units if self.weight else ()
        return page(sheets, self.notation, self.round.spec.architecture, self.digits, ends)

    def json(self) -> str:
        """`numbers`, at full precision."""
        require(self.detail != "symbolic", "JSON holds only numbers: choose another format, or drop symbolic")
        return as_json({name: np.asarray(value).tolist() for name, value in self.numbers.items()})

    def render(self, format: str) -> str:
        """The explanation in the format of that name."""
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        return getattr(self, format)()

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a file. Without a format, the path's suffix chooses one."""
        if not (format := format or SUFFIXES.get(Path(path).suffix.lower())):
            raise InputError(
                f"{path} does not say which format: end it in {', '.join(SUFFIXES)}, or name a format"
            )
        content = self.render(format).encode()
        with replacing(path) as stream:
            stream.write(content)

    def __repr__(self) -> str:
        return self.text().rstrip("\n")

    def _repr_markdown_(self) -> str:
        return self.markdown()


def as_json(document: dict[str, Any]) -> str:
    """JSON with a line for each key."""
    return "{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in document.items()) + "\n}\n"


def explain(
    spec: Spec,
    *,
    notation: str = "layer",
    digits: int = 4,
    derive: bool = False,
    symbolic: bool = False,
    blank: bool = False,
    weight: str | None = None,
    after: int = 0,
) -> Explanation:
    """Forward propagation, the cost, backpropagation and, given a learning rate, the update.

    `notation` is "theta", "layer" or "index", and `digits` counts decimals. `derive` adds the chain rule
    behind each backward formula. `symbolic` keeps only formulas and shapes, and `blank` leaves out the
    answers. `weight`, such as "W1[2,3]", follows that one gradient back from the cost. `after` takes that
    many steps of gradient descent first.
    """
    if not isinstance(notation, str) or notation not in NOTATIONS:
        raise unknown("notation", notation, NOTATIONS)
    require(
        isinstance(digits, Integral) and 0 <= digits <= MAX_DIGITS,
        f"digits must be a whole number from 0 to {MAX_DIGITS}, not {digits!r}",
    )
    require(isinstance(after, Integral) and after >= 0, f"after must be a whole number from 0, not {after!r}")
    require(not (symbolic and blank), "symbolic shows no numbers and blank shows the given ones: choose one")
    followed = None if weight is None else Weight.named(weight, spec.architecture.sizes)
    detail: Detail = "symbolic" if symbolic else "blank" if blank else "full"
    return Explanation(Round.of(spec, int(after)), notation, int(digits), detail, derive, followed)
