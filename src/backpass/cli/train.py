"""`backpass train`: its flags and its result. `training` does the work."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from backpass.cli import reading
from backpass.cli.output import Format, FormatOption, ReportOption, print_held_out, print_json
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
    files: Annotated[list[str] | None, reading.FILES] = None,
    target: Annotated[list[str] | None, _option("COL", "The column to predict. Repeatable.")] = None,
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
    trials: Annotated[int, Option(metavar="N", help="Try so many recipes, and keep the best mix.")] = 1,
    time_limit: Annotated[
        float | None, _option("SECONDS", "Stop training then, with the best so far.")
    ] = None,
    checkpoint: Annotated[Path | None, _option("DIR", "Save progress here, and go on from it.")] = None,
    mpi: Annotated[bool, Option("--mpi", help="Share the rows among the ranks that mpiexec starts.")] = False,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    jobs: reading.Jobs = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Train a model on a table, and report its scores on held-out rows."""
    from backpass.cli.ending import guarded
    from backpass.cli.training import Request, train
    from backpass.maths.losses import Quantile, regression_loss
    from backpass.tabular.description import named
    from backpass.tabular.mpi import Ranks
    from backpass.tabular.recipe import Recipe
    from backpass.tabular.roles import Roles

    ranks = Ranks.of_mpi() if mpi else Ranks()
    with guarded(ranks, checkpoint):
        require(bool(files) != bool(example), "give a FILE to train on, or --example digits")
        require(example or target, "name the column to predict with --target COL")
        require(not (mpi and example), "--mpi is for a FILE, not an --example")
        require(quantile is None or loss in (None, "quantile"), f"--quantile does not go with --loss {loss}")
        chosen = Quantile(quantile) if quantile is not None else regression_loss(loss) if loss else None
        require(not (chosen and task is Task.classification), "--loss and --quantile are for regression")
        shape = width, depth, activation, dropout, epochs, learning_rate, members
        recipe = Recipe(
            *shape, trials, time_limit, seed, ranks.threads(jobs), chosen, "balanced" if balanced else None
        )
        request = Request(
            files=files or [],
            example=example,
            validation=validation,
            options=reading.read_options(flags),
            roles=Roles(target or ["target"], weight, group, split_by),
            task="regression" if chosen else task and task.value,
            output=output,
            report=report,
            checkpoint=checkpoint,
            quiet=quiet,
        )
        model = train(request, recipe, ranks)
    if ranks.rank:
        return
    summary, scores = model.summary, model.summary["metrics"]
    if output_format is Format.json:
        about = {"task": model.target.task, "target": named(model.target)}
        print_json(about | {name: dict(summary)[name] for name in ("rows", "left_out", "trials", "metrics")})
    else:
        print_held_out(scores)
