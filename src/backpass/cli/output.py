"""What the commands' results have in common."""

import json
import os
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from backpass.cli.terminal import note, plain
from backpass.errors import require
from backpass.files import is_stream
from backpass.wording import figure


class Format(StrEnum):
    text = "text"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="PAGE", help="Write a report with plots, as one HTML file.")
]


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def print_rows(rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> None:
    """Aligned columns. Those listed in `right` are set flush right."""
    cells = [list(map(plain, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            cell.rjust(width) if i in right else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(padded).rstrip())


def print_scores(scores: Mapping[str, Any], heading: str) -> None:
    lines = [
        (name.replace("_", " "), figure(x), figure(scores["baseline"][name]))
        for name, x in scores["model"].items()
    ]
    print_rows([(heading, "model", "constant"), *lines], right=(1, 2))


def print_held_out(scores: Mapping[str, Any]) -> None:
    """The scores of a training run."""
    print_scores(scores, f"{scores['rows']:,} held-out rows")
    if later := scores.get("later"):
        print()
        print_scores(later, f"{later['rows']:,} rows of later dates")


def check_outputs(outputs: Mapping[str, str | Path | None], inputs: Mapping[str, str | Path | None]) -> None:
    """Refuse, before the work, an output that cannot be written or would replace a file in use."""
    taken = {name: Path(path) for name, path in inputs.items() if path and str(path) != "-"}
    for name, given in outputs.items():
        require(
            (name, str(given)) != ("--report", "-"), "the scores go to stdout: give --report a file's name"
        )
        if not given or str(given) == "-" or is_stream(given):
            continue
        path = Path(os.path.realpath(given))
        for other, used in taken.items():
            same = str(path) == os.path.realpath(used) or (
                path.exists() and used.exists() and path.samefile(used)
            )
            require(not same, f"{name} would overwrite {given}, which is also {other}: choose another file")
        require(not path.is_dir(), f"{given} is a folder: give {name} a file's name")
        require(path.parent.is_dir(), f"cannot write {given}: its folder does not exist")
        needed = [path] * path.exists() + [path.parent]  # a file is replaced by way of a draft beside it
        require(all(os.access(x, os.W_OK) for x in needed), f"cannot write {given}: permission denied")
        taken[name] = path


def save_report(path: Path, model: Any, held_out: Any, jobs: int | None, **about: Any) -> None:
    """Write the page, and repeat its warnings for whoever does not open it."""
    from backpass.report.analysis import report

    made = report(model, held_out, jobs, **about)
    made.save(path)
    told = {text.lower() for text in about["notes"]}
    for warning in made.warnings:
        if warning.lower().removesuffix(".") not in told:
            note(f"note: {plain(warning)}")
    note(f"saved {plain(path)}")
