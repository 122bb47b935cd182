"""`backpass train`: from a file to a model."""

from dataclasses import replace
from enum import StrEnum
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
from backpass.cli.terminal import note, plain
from backpass.errors import require


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class Example(StrEnum):
    digits = "digits"
    iris = "iris"
    wine = "wine"
    breast_cancer = "breast_cancer"
    diabetes = "diabetes"


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


@reading.with_flags(guessing=True)
def command(
    file: Annotated[str | None, Argument(metavar="FILE", help="A table, or - for standard input.")] = None,
    target: Annotated[str | None, _option("COL", "The column to predict.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ] = None,
    report: ReportOption = None,
    example: Annotated[
        Example | None, Option(help="Train on a small built-in table, in place of FILE.")
    ] = None,
    task: Annotated[Task | None, Option(help="Default: by the target's values.")] = None,
    loss: Annotated[
        str | None,
        _option("NAME", "For regression: squared_error, absolute_error, huber, quantile or poisson."),
    ] = None,
    quantile: Annotated[float | None, _option("Q", "Predict this quantile of the target.")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give every class the same total weight.")] = False,
    weight: Annotated[str | None, _option("COL", "How much each row counts.")] = None,
    group: Annotated[
        str | None, _option("COL", "Keep rows with the same value together when holding rows out.")
    ] = None,
    split_by: Annotated[str | None, _option("COL", "Report on the rows with the latest values.")] = None,
    validation: Annotated[
        Path | None, _option("FILE", "Validate on this table, and train on all of the other.")
    ] = None,
    width: Annotated[int | None, _option("N", "Units in a hidden layer.")] = None,
    depth: Annotated[int | None, _option("N", "Hidden layers.")] = None,
    activation: Annotated[str | None, _option("NAME", "Of the hidden layers.")] = None,
    dropout: Annotated[float | None, _option("SHARE", "Of the hidden units.")] = None,
    epochs: Annotated[int | None, _option("N", "Passes over the rows.")] = None,
    learning_rate: Annotated[float | None, _option("RATE", "At its peak.")] = None,
    members: Annotated[int | None, _option("N", "Networks in the ensemble.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    jobs: reading.Jobs = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Train a model on a table, and report its scores on held-out rows."""
    from backpass.cli.roles import Roles
    from backpass.maths.losses import Quantile
    from backpass.models import table_fit
    from backpass.models.choices import regression_loss
    from backpass.models.recipe import MEMBERS, Recipe
    from backpass.models.stored import formula_record
    from backpass.models.table_rows import form_of
    from backpass.reports.progress import progress

    require((file is None) != (example is None), "give a FILE to train on, or --example digits")
    require(example or target, "name the column to predict with --target COL")
    require(quantile is None or loss in (None, "quantile"), f"--quantile does not go with --loss {loss}")
    chosen = Quantile(quantile) if quantile is not None else regression_loss(loss) if loss else None
    require(not (chosen and task is Task.classification), "--loss and --quantile are for regression")
    recipe = Recipe(
        width,
        depth,
        activation,
        dropout,
        epochs,
        learning_rate,
        MEMBERS if members is None else members,
        seed,
        jobs,
    )
    check_outputs({"--output": output, "--report": report}, {"FILE": file, "--validation": validation})

    options = reading.read_options(flags, target=target or "target")
    table = reading.read(file, options) if file else _example_table(str(example), options)
    roles = Roles.of(
        table, target or "target", "regression" if chosen else task and task.value, weight, balanced
    )
    rows, held = roles.rows(table, group, split_by), None
    if validation:
        held = roles.rows(reading.read(validation, options, [*rows.X.columns, roles.target]))
    held_out: list[Any] = []
    notes = list(table.notes)

    def tell(text: str) -> None:
        notes.append(text)
        reading.tell(text)

    with progress(not quiet) as on_epoch:
        model = table_fit.fit(
            rows,
            roles.task,
            roles.classes,
            chosen,
            recipe,
            validation=held,
            tell=tell,
            on_epoch=on_epoch,
            on_held_out=held_out.append if report else None,
        )
    settings = {name: value for name, value in vars(recipe).items() if name not in ("seed", "n_jobs")} | {
        "random_state": seed
    }
    settings |= (
        {"loss": {"loss": formula_record(chosen)}}
        if chosen
        else {"class_weight": "balanced"}
        if balanced
        else {}
    )
    model = replace(
        model,
        target=replace(model.target, column=roles.target),
        estimator=form_of(rows.X, True) | {"parameters": settings},
    )
    if output:
        model.save(output)
    note(f"saved {plain(output)}" if output else "the model is not saved: add -o MODEL to keep it")
    if report:
        source = Path(file).name if file else f"the {example} example"
        save_report(report, model, held_out[0], jobs, source=source, notes=notes)
    scores = model.summary["metrics"]
    if output_format is Format.json:
        about = {"task": roles.task, "target": roles.target.name, "rows": model.summary["rows"]}
        print_json(about | {"left_out": model.summary["left_out"], "metrics": scores})
    else:
        print_scores(scores, f"{scores['rows']:,} held-out rows")


def _example_table(name: str, options: Any) -> Any:
    from sklearn import datasets

    from backpass.tables.frames import from_frame

    data = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, data.feature_names), data.data.T, strict=True))
    labels = data.target_names[data.target] if "target_names" in data else data.target
    return from_frame(columns | {"target": labels}, options=options)
