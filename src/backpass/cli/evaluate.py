"""`backpass evaluate`: a model's scores on a file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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
    file: Annotated[str, Argument(metavar="FILE", help="A table with the target, or - for standard input.")],
    target: Annotated[
        str | None, Option(metavar="COL", help="Default: the column that the model was trained on.")
    ] = None,
    report: ReportOption = None,
    jobs: reading.Jobs = None,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Score a model on a table, beside a constant prediction."""
    from backpass.cli.saved import open_table_model, read_with_targets
    from backpass.models.held_out import HeldOut
    from backpass.models.table_model import scores

    check_outputs({"--report": report}, {"MODEL": model_path, "FILE": file})
    model, columns = open_table_model(model_path)
    table, Y, present = read_with_targets(model, columns, file, target, flags)
    if not present.all():
        reading.tell(f"left out {len(Y) - present.sum():,} row(s) with no target")
    if Y.ndim == 1 and (strangers := (Y[present] < 0).sum()):
        reading.tell(f"{strangers:,} row(s) have a class that the model does not know, and count as wrong")
    held_out = HeldOut.of(model, table, Y, present, jobs)
    result = scores(model.target, held_out.Y, held_out.predicted)
    if report:
        save_report(report, model, held_out, jobs, source=Path(file).name, target=target, notes=table.notes)
    if output_format is Format.json:
        print_json(result)
    else:
        print_scores(result, f"{result['rows']:,} rows")
