"""From the files that `backpass train` names to a saved model."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from backpass.cli import reading
from backpass.cli.ending import save_unfinished
from backpass.cli.output import check_outputs, save_report
from backpass.cli.terminal import note, plain
from backpass.errors import require
from backpass.storage.parameters import to_plain
from backpass.tables.chunk import Tell
from backpass.tables.files.parts import Files
from backpass.tables.options import GUESSES, ReadOptions
from backpass.tabular import checkpoint, stored
from backpass.tabular.dataset import Dataset, read_dataset
from backpass.tabular.fit import Run, fit
from backpass.tabular.model import TableModel
from backpass.tabular.mpi import Ranks
from backpass.tabular.recipe import UNSAVED, Recipe
from backpass.tabular.roles import Roles
from backpass.training.progress import progress


@dataclass(frozen=True)
class Request:
    """The flags, but for those of the recipe."""

    files: list[str]
    example: str | None
    validation: Path | None
    options: ReadOptions
    roles: Roles
    task: Any
    output: Path | None
    report: Path | None
    checkpoint: Path | None
    quiet: bool


def train(request: Request, recipe: Recipe, ranks: Ranks) -> TableModel:
    """Only the first rank speaks and writes."""
    output, report, leads = request.output, request.report, not ranks.rank
    notes: list[str] = []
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
        dataset = _read(request, recipe.seed, ranks, tell, cleanup)
        is_regression = dataset.labels.task == "regression"
        require(not (is_regression and recipe.class_weight), "--balanced is for classification")
        with progress(leads and not request.quiet) as on_epoch:
            run = Run(tell, on_epoch, request.checkpoint, ranks)
            model, held_out, interrupt, _ = fit(dataset, recipe, run)
    save = partial(stored.save, model, _parameters(request.options, recipe))
    if interrupt:
        if output and not request.checkpoint and leads:
            save_unfinished(model, output, save)
        raise interrupt
    if leads:
        if output:
            save(output)
        note(f"saved {plain(output)}" if output else "the model is not saved: add -o MODEL to keep it")
        if report:
            source = reading.name_of(request.files) if request.files else f"the {request.example} example"
            save_report(report, model, held_out, recipe.n_jobs, source=source, notes=notes)
    return model


def _read(request: Request, seed: int, ranks: Ranks, tell: Tell, cleanup: ExitStack) -> Dataset:
    roles, options, data = request.roles, request.options, Files(request.files)
    if len(roles.targets) == 1:
        roles = roles._replace(targets=roles.targets[0])
    if request.example:
        data = _example(request.example)
    dataset = read_dataset(data, roles, request.task, options, seed, tell, cleanup, ranks)
    if not request.validation:
        return dataset
    held = Roles(dataset.labels.names)
    return dataset.with_validation(Files([request.validation]), held, roles.weights, options, tell)


def _parameters(options: ReadOptions, recipe: Recipe) -> dict[str, Any]:
    """Of the estimator that would have made the same model."""
    parameters = {name: x for name, x in vars(recipe).items() if name not in UNSAVED and x is not None}
    parameters["random_state"] = parameters.pop("seed")
    given = {name: x for name in GUESSES if (x := getattr(options, name))}
    parameters |= {name: list(x) if isinstance(x, tuple) else x for name, x in given.items()}
    return {name: to_plain(x) for name, x in parameters.items()}


def _example(name: str) -> Any:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    target = data.target_names[data.target] if "target_names" in data else data.target
    return dict(zip(map(str, data.feature_names), data.data.T, strict=True)) | {"target": target}
