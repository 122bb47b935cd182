"""`backpass inspect`: show how a file is read."""

import io
import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backpass.cli import reading
from backpass.cli.terminal import note, plain

if TYPE_CHECKING:
    from backpass.tables.options import ReadOptions

MOST_CHARACTERS = 40


class Format(StrEnum):
    text = "text"
    json = "json"


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table, or - for standard input.")],
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="Check this column as the target.")
    ] = None,
    output_format: Annotated[Format, typer.Option("--format", help="How to print the result.")] = Format.text,
    separator: reading.Separator = None,
    header: reading.Header = None,
    skip: reading.Skip = None,
    quotes: reading.Quotes = True,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
    missing: reading.Missing = None,
    not_missing: reading.NotMissing = None,
    categorical: reading.Categorical = None,
    numeric: reading.Numeric = None,
    keep_case: reading.KeepCase = None,
    drop: reading.Drop = None,
) -> None:
    """Show how a file is read: each column's kind, missing values and range."""
    _inspect_table(file, reading.read_options(locals()), output_format)


def _inspect_table(file: str, options: "ReadOptions", output_format: Format) -> None:
    from backpass.tables.files import read_table
    from backpass.tables.summary import summarise, warnings

    table = read_table(file, options)
    for text in (*table.notes, *warnings(table)):
        note(f"note: {plain(text)}")
    columns = [summarise(column, table.values[column.name]) for column in table.columns]
    if output_format is Format.json:
        print(json.dumps({"rows": table.rows, "columns": columns}, indent=2))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(f"{table.rows:,} rows, {len(columns):,} columns")
    lines = [("column", "kind", "missing", "values")]
    lines += [
        (_short(entry["name"]), entry["kind"], f"{entry['missing']:,}", _values(entry)) for entry in columns
    ]
    name_width, kind_width, missing_width = (max(len(line[place]) for line in lines) for place in range(3))
    for name, kind, absent, values in lines:
        print(f"{name:<{name_width}}  {kind:<{kind_width}}  {absent:>{missing_width}}  {values}".rstrip())


def _short(text: str) -> str:
    return plain(text[:MOST_CHARACTERS]) + "..." * (len(text) > MOST_CHARACTERS)


def _values(entry: dict[str, Any]) -> str:
    if "reason" in entry:
        return f"not used: {entry['reason']}"
    if "commonest" in entry:
        more = ", ..." * (entry["distinct"] > len(entry["commonest"]))
        return f"{entry['distinct']:,}: {', '.join(map(_short, entry['commonest']))}{more}"
    if entry["min"] is None:
        return ""
    low, high = (f"{end:.10g}" if entry["kind"] == "number" else end for end in (entry["min"], entry["max"]))
    return f"{low} to {high} {plain(entry.get('unit', ''))}"
