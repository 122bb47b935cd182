"""`backpass evaluate`: a model's scores on a file."""

from contextlib import ExitStack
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
        list[str] | None, Option(metavar="COL", help="Default: the columns that the model was trained on.")
    ] = None,
    report: ReportOption = None,
    jobs: reading.Jobs = None,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Score a model on a table, beside a constant prediction."""
    from backpass.cli import saved
    from backpass.tables.files.parts import Files
    from backpass.tabular import seen
    from backpass.tabular.held_out import HeldOut, RunningScores
    from backpass.tabular.labelled import Labelled

    check_outputs({"--report": report}, {"MODEL": model_path, **reading.inputs(files)})
    model, _ = saved.open_table_model(model_path)
    running, strangers, notes = RunningScores(model.target), 0, list[str]()
    sketch = 0 * model.seen

    def tell(text: str) -> None:
        notes.append(text)
        reading.tell(text)

    with ExitStack() as cleanup:
        roles, options = saved.target_roles(model, target), reading.read_options(flags)
        labelled = Labelled.for_model(model, Files(files), roles, options, tell, cleanup)
        for rows, predicted in labelled.predicted(model, jobs):
            strangers += int((rows.Y < 0).sum()) if rows.Y.ndim == 1 else 0
            seen.add_rows(sketch, model.encoding.own_columns(rows.X))
            running.add(rows.Y, predicted)
        if strangers:
            reading.tell(
                f"{strangers:,} row(s) have a class that the model does not know, and count as wrong"
            )
        if seen.share_rows(model.seen, sketch) and not report:  # which has it among its warnings
            reading.tell(seen.SEEN_NOTE)
        if report:
            held_out, sample = HeldOut.of(model, labelled.sample(), jobs), labelled.stream.held()
            if sample.numbers is not None:
                notes.append(reading.tell_of_sample("the report is", len(sample.numbers), sample.rows))
            about = {"source": reading.name_of(files), "target": ", ".join(target or ()), "notes": notes}
            save_report(report, model, held_out, jobs, **about)
    result = running.result()
    if output_format is Format.json:
        print_json(result)
    else:
        print_scores(result, f"{result['rows']:,} rows")
