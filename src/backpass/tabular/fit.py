"""The method, from a `Dataset` to a `TableModel`."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.examples import Inputs
from backpass.tables.chunk import Tell
from backpass.tables.schema import Table
from backpass.tabular.blocks import Block, Blocks, InMemory
from backpass.tabular.calibration import Calibration
from backpass.tabular.dataset import Dataset
from backpass.tabular.disk_blocks import spill
from backpass.tabular.encoding import Encoding
from backpass.tabular.encoding_fit import fit_encoding
from backpass.tabular.ensemble import epoch_at
from backpass.tabular.features import Features
from backpass.tabular.folds import split
from backpass.tabular.held_out import HeldOut
from backpass.tabular.job import TableJob
from backpass.tabular.level_means import with_level_means
from backpass.tabular.member import Trained
from backpass.tabular.model import FLOAT32, Fitted, TableModel, Usage
from backpass.tabular.mpi import ALONE, Ranks
from backpass.tabular.recipe import Recipe
from backpass.tabular.rows import Rows
from backpass.tabular.search import Search
from backpass.tabular.selection import Selection
from backpass.tabular.target import Target
from backpass.training.progress import Epoch

MAX_NAMED = 8


@dataclass(frozen=True)
class Run:
    """How a fit keeps in touch, and where it runs."""

    tell: Tell
    on_epoch: Callable[[Epoch], bool]  # stops the training by returning True
    checkpoint: str | os.PathLike[str] | None = None
    ranks: Ranks = ALONE


class Fit(NamedTuple):
    model: TableModel
    held_out: HeldOut
    interrupt: KeyboardInterrupt | None  # for the caller to raise. The model is then the best so far


def fit(dataset: Dataset, recipe: Recipe, run: Run) -> Fit:
    selection = Selection(dataset, recipe.class_weight, run.ranks, run.tell)
    rows, validation, labels = selection.rows, selection.validation, dataset.labels
    target = Target.of(labels.task, rows.Y, rows.weights, labels.classes, recipe.loss)
    folds = split(rows, validation, recipe)

    encoding, left_out = fit_encoding(rows.X, dataset.schema)  # never sees the target
    _tell_of(left_out, run.tell)
    signals = target.signals(rows.Y)
    encoding, matrix = with_level_means(encoding, rows, signals, folds.apart)
    features = Features(encoding, matrix, signals) if isinstance(encoding, Encoding) else None
    held = [replace(validation, X=encoding.matrix(validation.X))] if validation else []
    encoded = Rows.joined([replace(rows, X=matrix), *held])
    sample = _block(encoded, target, folds.parts)

    with ExitStack() as cleanup:
        blocks: Blocks = InMemory(sample, recipe.seed)
        if selection.chunks:
            blocks = spill(selection.chunks, rows, sample, encoding, target, recipe.seed, run.ranks, cleanup)
        job = TableJob(recipe, folds.members, target, features, sample, blocks, run.ranks)
        calibration = Calibration(sample, target, folds.by_time)
        search = Search(job, calibration, run.on_epoch, run.checkpoint)
        interrupt = search.run()

    trials, scored, A = search.result()
    calibration.calibrate(trials)
    members = [member for trial in trials for member in trial]
    held_out = _held_out(selection, encoded, members, scored, target.predictions(A))
    summary: Any = {
        "rows": int(blocks.part_rows[0] if validation else blocks.part_rows.sum()),
        "left_out": left_out,
        **_history(trials[0], blocks.count),
        "metrics": target.scores(held_out.Y, held_out.predicted, held_out.weights),
        "trials": {"tried": search.tried, "kept": len(trials)},
    }
    usage = Usage(len(dataset.names) or matrix.shape[1], dataset.names or None, dataset.is_flat)
    fitted = tuple(Fitted(member.weights, member.segments) for member in members)
    model = TableModel(encoding, replace(target, columns=labels.columns), fitted, summary, usage)
    return Fit(model, held_out, interrupt)


def _tell_of(left_out: Mapping[str, str], tell: Tell) -> None:
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, why in left_out.items() if why == reason]
        listed = ", ".join(map(repr, names[:MAX_NAMED]))
        listed += f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
        why = reason if len(names) == 1 else re.sub("^it ", "each ", reason)
        tell(f"left out the column{'s' * (len(names) > 1)} {listed}: {why}")


def _block(rows: Rows, target: Target, parts: np.ndarray) -> Block:
    (inputs := Inputs(rows.X, rows.X.shape[1], FLOAT32)).finite()
    weights = None if (rows.weights == rows.weights[0]).all() else rows.weights
    return Block(inputs, target.for_network(rows.Y), weights, parts)


def _held_out(given: Selection, encoded: Rows, members: list[Trained], rows: np.ndarray, P: Any) -> HeldOut:
    """`encoded` has the training rows and then any validation rows, and `rows` are places in it."""
    sources = given.rows.X, (given.validation or given.rows).X
    training, table = (X if isinstance(X, Table) else None for X in sources)
    first = len(given.rows.Y) if given.validation else 0
    matrix, judges = encoded.X[first:], np.column_stack([np.isin(rows, m.validation) for m in members])
    Y, weights = encoded.Y[rows], encoded.weights[rows]
    return HeldOut(table, matrix, rows - first, Y, weights, P, judges, training, from_training=True)


def _history(members: list[Trained], blocks: int) -> dict[str, Any]:
    turns = max(len(member.losses) for member in members)
    ends = dict.fromkeys([*range(blocks - 1, turns, blocks), turns - 1])
    epochs = [epoch_at(members, turn, blocks) for turn in ends]
    return {
        "planned_epochs": epochs[-1].epochs,
        "training_loss": [epoch.training_loss for epoch in epochs],
        "validation_loss": [e.validation_loss if np.isfinite(e.validation_loss) else None for e in epochs],
    }
