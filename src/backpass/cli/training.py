"""From the files that `backpass train` names to a saved model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backpass.cli import reading
from backpass.cli.ending import save_unfinished
from backpass.cli.output import check_outputs, save_report
from backpass.cli.roles import Roles
from backpass.cli.terminal import note, plain
from backpass.errors import require
from backpass.maths.losses import Loss
from backpass.storage.records import formula_record
from backpass.tables.columns import Table
from backpass.tables.frames import from_frame
from backpass.tables.options import ReadOptions
from backpass.tables.streams import open_stream, read_table
from backpass.tabular import checkpoint
from backpass.tabular.dataset import form_of
from backpass.tabular.fit import Problem, Run, fit
from backpass.tabular.held_out import HeldOut
from backpass.tabular.model import TableModel
from backpass.tabular.mpi import Ranks
from backpass.tabular.recipe import UNSAVED, Recipe
from backpass.training.progress import progress


@dataclass(frozen=True)
class Request:
    """The flags, but for those of the recipe."""

    files: list[str]
    example: str | None
    validation: Path | None
    options: ReadOptions
    names: tuple[str, str | None, str | None, str | None]  # as `Roles` takes them
    task: str | None
    loss: Loss | None
    balanced: bool
    output: Path | None
    report: Path | None
    checkpoint: Path | None
    quiet: bool


def train(request: Request, recipe: Recipe, ranks: Ranks) -> TableModel:
    """Only the first rank speaks and writes."""
    output, report, leads = request.output, request.report, not ranks.rank
    notes, held_out = list[str](), list[HeldOut]()
    if leads:
        inputs = reading.inputs(request.files) | {"--validation": request.validation}
        check_outputs({"--output": output, "--report": report}, inputs)
        if request.checkpoint:
            checkpoint.prepare(request.checkpoint)

    def tell(text: str) -> None:
        notes.append(text)
        if leads:
            reading.tell(text)

    with ExitStack() as cleanup:
        problem, roles = _read(request, recipe.seed, ranks, tell, cleanup)

        def described(model: TableModel) -> TableModel:
            estimator = form_of(problem.rows.X, True) | {"parameters": _parameters(request, recipe)}
            return replace(model, target=replace(model.target, column=roles.target), estimator=estimator)

        def on_interrupt(model: TableModel) -> None:
            if output and not request.checkpoint and leads:
                save_unfinished(described(model), output)

        with progress(leads and not request.quiet) as on_epoch:
            run = Run(
                tell, on_epoch, held_out.append if report else None, on_interrupt, request.checkpoint, ranks
            )
            model = described(fit(problem, recipe, run))
    if leads:
        if output:
            model.save(output)
        note(f"saved {plain(output)}" if output else "the model is not saved: add -o MODEL to keep it")
        if report:
            source = reading.name_of(request.files) if request.files else f"the {request.example} example"
            save_report(report, model, held_out[0], recipe.n_jobs, source=source, notes=notes)
    return model


def _read(
    request: Request, seed: int, ranks: Ranks, tell: Callable[[str], None], cleanup: ExitStack
) -> tuple[Problem, Roles]:
    options, sample = request.options, None
    if request.files:
        stream = cleanup.enter_context(open_stream(request.files, options, share=(ranks.rank, ranks.size)))
        sample = stream.sample(seed, ranks.gather) if ranks.size > 1 or stream.is_large else None
        table = sample.table if sample else stream.whole()
    else:
        table = _example_table(str(request.example), options)
    for text in table.notes:
        tell(text)
    roles = Roles.of(table, sample, request.names, request.task, tell)
    require(roles.classes is not None or not request.balanced, "--balanced is for classification")
    rows, everything, validation = roles.rows(table, sample.places if sample else None), None, None
    if sample:
        everything = roles.everything(stream, sample, ranks.gather, tell)
    else:
        roles.tell_of_unlabelled(table.rows - len(rows.Y), tell)
    if request.validation:
        table = read_table(request.validation, options, known=[*rows.X.columns, roles.target])
        validation = replace(roles, group=None, split_by=None).rows(table)
        for text in table.notes:
            tell(text)
        roles.tell_of_unlabelled(table.rows - len(validation.Y), tell)
    class_weight = "balanced" if request.balanced else None
    return Problem(rows, roles.task, roles.classes, request.loss, class_weight, validation, everything), roles


def _parameters(request: Request, recipe: Recipe) -> dict[str, Any]:
    """Of the estimator that would have made the same model."""
    parameters = {name: value for name, value in vars(recipe).items() if name not in UNSAVED}
    parameters["random_state"] = parameters.pop("seed")
    if request.loss:
        parameters["loss"] = {"loss": formula_record(request.loss)}
    return parameters | ({"class_weight": "balanced"} if request.balanced else {})


def _example_table(name: str, options: ReadOptions) -> Table:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, data.feature_names), data.data.T, strict=True))
    if "target_names" not in data:
        return from_frame(columns | {"target": data.target}, options=options)
    labels = data.target_names[data.target]
    return from_frame(columns | {"target": labels}, categorical=["target"], options=options)
