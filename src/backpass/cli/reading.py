"""The flags that say how to read a file, shared by every command that takes one."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from backpass.tables.options import ReadOptions


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Separator = Annotated[str | None, _option("--separator", "CHAR", "One character, tab or whitespace.")]
Header = Annotated[
    bool | None, _option("--header/--no-header", None, "Whether the first row names the columns.")
]
Skip = Annotated[int | None, _option("--skip", "N", "The number of lines above the table.")]
Quotes = Annotated[bool, _option("--quotes/--no-quotes", None, "Whether quotation marks enclose cells.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "The text encoding, such as shift_jis.")]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "A workbook's sheet, by name or number.")]
Decimal = Annotated[str | None, _option("--decimal", "MARK", "The decimal mark: . or ,")]
DateOrder = Annotated[str | None, _option("--date-order", "ORDER", "How to read 01/02/03: dmy, mdy or ymd.")]
Missing = Annotated[
    list[str] | None, _option("--missing", "VALUE", "A value that means missing. Repeatable.")
]
NotMissing = Annotated[
    list[str] | None,
    _option("--not-missing", "VALUE", "A real value that looks missing, such as NA. Repeatable."),
]
Categorical = Annotated[list[str] | None, _option("--categorical", "COL", "Read as categories. Repeatable.")]
Numeric = Annotated[list[str] | None, _option("--numeric", "COL", "Read as numbers. Repeatable.")]
KeepCase = Annotated[list[str] | None, _option("--keep-case", "COL", "Keep a and A apart. Repeatable.")]
Drop = Annotated[list[str] | None, _option("--drop", "COL", "Leave a column out. Repeatable.")]


def read_options(arguments: dict[str, Any]) -> "ReadOptions":
    """The options among a command's arguments, which are named as the fields of `ReadOptions` are.

    Call it first in a command, as `read_options(locals())`.
    """
    from dataclasses import fields

    from backpass.tables.options import ReadOptions

    names = [field.name for field in fields(ReadOptions)]
    return ReadOptions(**{name: arguments[name] for name in names if arguments.get(name) is not None})
