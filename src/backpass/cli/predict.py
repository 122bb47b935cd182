"""`backpass predict`: a row of predictions for each row of a file."""

from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from backpass.cli import reading
from backpass.cli.output import check_outputs
from backpass.errors import require

if TYPE_CHECKING:
    from backpass.tables.schema import Table


@reading.with_flags(guessing=False)
def command(
    model_path: reading.Model,
    files: Annotated[list[str], reading.FILES],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help=".csv, .tsv, .parquet or .jsonl. Default: CSV on stdout."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy this column to the output. Repeatable.")
    ] = None,
    reasons: Annotated[
        int | None, Option(metavar="N", help="Add the N columns that move each prediction most.")
    ] = None,
    jobs: reading.Jobs = None,
    **flags: Any,
) -> None:
    """Write a prediction for each row of a table, with the probability of each class."""
    from backpass.cli.saved import open_table_model, predicted_columns
    from backpass.tables.files.parts import Files
    from backpass.tables.files.writing import output_format, write_table
    from backpass.tables.stream import Stream

    require(reasons is None or reasons >= 1, f"--reasons must be 1 or more, not {reasons}")
    output_format(output)
    check_outputs({"--output": output}, {"MODEL": model_path, **reading.inputs(files)})
    model, schema = open_table_model(model_path)

    def result(table: Table, matrix: Any) -> dict[str, Any]:
        predicted = predicted_columns(model, model.predict_encoded(matrix, jobs))
        if reasons:
            from backpass.cli.reasons import reason_columns

            predicted |= reason_columns(model, table, reasons, jobs)
        for name in table.verbatim:
            require(
                name not in predicted, f"cannot keep the column {name!r}, as the output has one of that name"
            )
        return table.verbatim | predicted

    options = reading.read_options(flags, verbatim=keep)
    with Stream(Files(files), options, reading.tell, expected=schema) as stream:
        write_table(starmap(result, model.pieces(stream.tables(schema), reading.tell)), output)
