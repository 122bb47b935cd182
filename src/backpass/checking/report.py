"""The result of a check, as a record, as text and as JSON."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

WIDTH = 100


@dataclass(frozen=True)
class Finding:
    """A known mistake whose replay gives the learner's numbers. Layers count from 1; the cost has none."""

    name: str
    layers: list[int]
    what: str
    corrected: list[str]  # the formula as it should be, a line each

    def __str__(self) -> str:
        where = f", in layer{'s' * (len(self.layers) > 1)} {listed(self.layers)}" if self.layers else ""
        formulas = (f"      {line}" for line in self.corrected)
        return "\n".join([self.name + where, _wrapped(self.what, "  "), "  It should be:", *formulas])


@dataclass(frozen=True)
class Mark:
    """The verdict on one matrix. A "carried" one is wrong, but follows rightly from earlier wrong answers."""

    name: str
    verdict: Literal["right", "wrong", "carried"]
    detail: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """What a check found. Printing it says what went wrong and gives the corrected formula.

    `verdict` is "right"; "named", when known mistakes reproduce the numbers; "unknown", when none does; or
    "unusable", when a function raises, changes its arguments or returns something else than gradients.
    `first_wrong` is the first wrong quantity in the order of the pass, such as "dW1". `ratio` is its typical
    ratio to the truth.

    >>> report = Report("unknown", "a 3-3-1 network", "Wrong.", first_wrong="dW1", ratio=3.0)
    >>> report.ok, report.mistakes, report.to_dict()["ratio"]
    (False, [], 3.0)
    """

    verdict: Literal["right", "named", "unknown", "unusable"]
    checked: str  # what was compared, on what
    summary: str
    first_wrong: str | None = None
    ratio: float | None = None
    findings: list[Finding] = field(default_factory=list)
    alternatives: list[list[str]] = field(default_factory=list)  # mistakes that the numbers cannot tell apart
    marks: list[Mark] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong."""
        return self.verdict == "right"

    @property
    def mistakes(self) -> list[str]:
        """The short names of the mistakes. There are none for an unknown one: a name is never a guess."""
        return list(dict.fromkeys(finding.name for finding in self.findings))

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, for JSON."""
        return {"ok": self.ok, "mistakes": self.mistakes} | asdict(self)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        width = max((len(mark.name) for mark in self.marks), default=0)
        marks = (f"  {mark.name:{width}}  {mark.verdict:7}  {mark.detail}".rstrip() for mark in self.marks)
        paragraphs = [
            _wrapped(self.summary),
            *map(str, self.findings),
            "\n".join(marks),
            _wrapped("\n".join([f"Checked {self.checked}.", *self.notes])),
        ]
        return "\n\n".join(filter(None, paragraphs))


def listed(items: Any, conjunction: str = "and") -> str:
    """The items in a sentence.

    >>> listed([1, 2, 3])
    '1, 2 and 3'
    """
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _wrapped(text: str, indent: str = "") -> str:
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
        for line in lines
    )
