"""The arguments of the commands that read a table, among them the flags that override each guess about it."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backpass.cli.terminal import note, plain

if TYPE_CHECKING:
    from backpass.tables.options import ReadOptions

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train saved.")]
FILES = typer.Argument(
    metavar="FILE...", help="A table, its parts or their pattern, or - for standard input."
)
Jobs = Annotated[int | None, typer.Option(metavar="N", help="The most threads to use. Default: every core.")]

# A field of `ReadOptions`: its type, flag, placeholder and help.
FLAGS: dict[str, tuple[Any, str, str | None, str]] = {
    "separator": (str, "--separator", "CHAR", "One character, tab or whitespace."),
    "header": (bool, "--header/--no-header", None, "Whether the first row names the columns."),
    "skip": (int, "--skip", "N", "The number of lines above the table."),
    "quotes": (bool, "--quotes/--no-quotes", None, "Whether quotation marks enclose cells."),
    "encoding": (str, "--encoding", "NAME", "The text encoding, such as shift_jis."),
    "sheet": (str, "--sheet", "NAME", "A workbook's sheet, by name or number."),
    "decimal": (str, "--decimal", "MARK", "The decimal mark: . or ,"),
    "date_order": (str, "--date-order", "ORDER", "How to read 01/02/03: dmy, mdy or ymd."),
    "missing": (list[str], "--missing", "VALUE", "A value that means missing. Repeatable."),
    "not_missing": (list[str], "--not-missing", "VALUE", "A real value that looks missing. Repeatable."),
    "categorical": (list[str], "--categorical", "COL", "Read as categories. Repeatable."),
    "numeric": (list[str], "--numeric", "COL", "Read as numbers. Repeatable."),
    "text": (list[str], "--text", "COL", "Read as free text. Repeatable."),
    "keep_case": (list[str], "--keep-case", "COL", "Keep a and A apart. Repeatable."),
    "drop": (list[str], "--drop", "COL", "Leave a column out. Repeatable."),
}
SETTLED = ("categorical", "numeric", "text", "keep_case", "drop")  # a model has settled these


def with_flags(*, guessing: bool) -> Callable[[Any], Any]:
    """Give a command the flags, which reach it as `**flags`."""

    def decorate(command: Any) -> Any:
        *parameters, _ = signature(command).parameters.values()
        for name, (kind, flag, placeholder, text) in FLAGS.items():
            if guessing or name not in SETTLED:
                option = typer.Option(flag, metavar=placeholder, help=text, show_default=False)
                command.__annotations__[name] = typed = Annotated[kind | None, option]
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))
        command.__signature__ = Signature(parameters)
        return command

    return decorate


def read_options(flags: Mapping[str, Any], **others: Any) -> ReadOptions:
    from backpass.tables.options import ReadOptions

    return ReadOptions(**{name: value for name, value in {**flags, **others}.items() if value is not None})


def tell(text: str) -> None:
    note(f"note: {plain(text)}")


def tell_of_sample(subject: str, rows: int, of_rows: int) -> str:
    text = f"the input is large, so {subject} of a random sample: {rows:,} of its {of_rows:,} rows"
    tell(text)
    return text


def inputs(files: Sequence[str]) -> dict[str, str]:
    """The files that FILE stands for, as `check_outputs` takes them."""
    from backpass.tables.files.parts import paths_of

    paths = [path for file in files for path in paths_of(file)]
    return {f"part {n} of FILE" if len(paths) > 1 else "FILE": path for n, path in enumerate(paths, 1)}


def name_of(files: Sequence[str]) -> str:
    """For a report or a message."""
    return Path(files[0]).name + f" and {len(files) - 1:,} more" * (len(files) > 1)
