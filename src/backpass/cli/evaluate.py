"""`backpass evaluate`: a model's scores on a file."""

from typing import Annotated, Any

from typer import Option

from backpass.cli import reading
from backpass.cli.output import (
    Format,
    FormatOption,
    ReportOption,
    check_outputs,
    print_json,
    print_scores,
    save_report,
)


@reading.with_flags(guessing=False)
def command(
    model_path: reading.Model,
    files: Annotated[list[str], reading.FILES],
    target: Annotated[
        str | None, Option(metavar="COL", help="Default: the column that the model was trained on.")
    ] = None,
    report: ReportOption = None,
    jobs: reading.Jobs = None,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Score a model on a table, beside a constant prediction."""
    from backpass.cli import saved
    from backpass.tables.streams import open_stream
    from backpass.tabular.held_out import HeldOut, RunningScores

    check_outputs({"--report": report}, {"MODEL": model_path, **reading.inputs(files)})
    model, columns = saved.open_table_model(model_path)
    column, source = saved.target_column(model, target), reading.name_of(files)
    known, running, absent, strangers = [*columns, column], RunningScores(model.target), 0, 0
    with open_stream(files, reading.read_options(flags, target=column.name)) as stream:
        whole = None if stream.is_large else stream.whole(known)
        for table in saved.for_model(model, map(reading.told, [whole] if whole else stream.tables(known))):
            Y, present = saved.targets_of(model, table, column)
            absent += len(Y) - present.sum()
            strangers += (Y[present] < 0).sum() if Y.ndim == 1 else 0
            if present.any():
                running.add(Y[present], model.predict(table, jobs)[present])
        saved.require_targets(running.rows, source, column)
        if absent:
            reading.tell(f"left out {absent:,} row(s) with no target")
        if strangers:
            reading.tell(
                f"{strangers:,} row(s) have a class that the model does not know, and count as wrong"
            )
        if report:
            table = whole or stream.sample(0, known=known).table
            notes = list(table.notes)
            if not whole:
                notes.append(reading.tell_of_sample("the report is", table.rows, running.rows + absent))
            held_out = HeldOut.of(model, table, *saved.targets_of(model, table, column), jobs)
            save_report(report, model, held_out, jobs, source=source, target=target, notes=notes)
    result = running.result()
    if output_format is Format.json:
        print_json(result)
    else:
        print_scores(result, f"{result['rows']:,} rows")
