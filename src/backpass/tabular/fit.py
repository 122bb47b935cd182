"""The method, from a `Dataset` to a `TableModel`."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from backpass.tables.chunk import Tell
from backpass.tabular import leaks, seen
from backpass.tabular.beyond import beyond, recount
from backpass.tabular.blocks import Blocks, InMemory, block_of
from backpass.tabular.calibration import Calibration
from backpass.tabular.copies import find_copies
from backpass.tabular.dataset import Dataset
from backpass.tabular.disk_blocks import spill
from backpass.tabular.encoding import Encoding, SparseEncoding
from backpass.tabular.encoding_fit import fit_encoding, left_out_notes
from backpass.tabular.ensemble import history
from backpass.tabular.estimate import held_out_of
from backpass.tabular.features import Features
from backpass.tabular.folds import MIN_UNITS, split
from backpass.tabular.held_out import HeldOut
from backpass.tabular.job import TableJob
from backpass.tabular.level_means import LevelMeans
from backpass.tabular.model import Fitted, TableModel, Usage
from backpass.tabular.mpi import ALONE, Ranks
from backpass.tabular.recipe import Recipe
from backpass.tabular.rows import Rows
from backpass.tabular.search import Search
from backpass.tabular.selection import Selection, select
from backpass.tabular.target import Later, Target
from backpass.training.progress import Epoch


@dataclass(frozen=True)
class Run:
    """How a fit keeps in touch, and where it runs."""

    tell: Tell = lambda note: None
    on_epoch: Callable[[Epoch], bool] = lambda epoch: False  # stops the training by returning True
    checkpoint: str | os.PathLike[str] | None = None
    ranks: Ranks = ALONE


class Fit(NamedTuple):
    model: TableModel
    held_out: HeldOut
    interrupt: KeyboardInterrupt | None  # for the caller to raise. The model is then the best so far
    is_finished: bool


def fit(dataset: Dataset, recipe: Recipe, run: Run) -> Fit:
    given = select(dataset, recipe.class_weight)
    # The encoding never sees the target.
    encoding, left_out = fit_encoding(given.rows.X, dataset.schema, dataset.level_rows)
    for note in left_out_notes(left_out):
        run.tell(note)
    model, held_out, interrupt, is_finished = result = _train(dataset, given, encoding, recipe, run)
    model.summary["left_out"] = left_out
    for name in leaks.giveaways(model, held_out):
        run.tell(leaks.giveaway_note(name))
    is_shuffled = given.rows.times is None and not given.validation
    if is_finished and is_shuffled and (date := leaks.leaning_date(model, held_out, recipe.n_jobs)):
        try:
            _score_later_dates(model, date, dataset, given, encoding, recipe, run.tell)
        except KeyboardInterrupt as interrupt:
            return result._replace(interrupt=interrupt)
    return result


def _train(
    dataset: Dataset, given: Selection, encoding: Encoding | SparseEncoding, recipe: Recipe, run: Run
) -> Fit:
    rows, validation, labels, ranks = given.rows, given.validation, dataset.labels, run.ranks
    target = Target.of(labels.task, rows.Y, rows.weights, labels.classes, recipe.loss)
    plain = replace(rows, X=(X := encoding.matrix(rows.X)))
    copies = find_copies(plain, encoding.number_count, is_sample=given.chunks is not None)
    if given.chunks:
        copies, lacking = recount(plain, copies, _encoded(given.chunks(), encoding), ranks)
    folds = split(rows, copies.originals, validation, recipe.member_count(len(rows.Y)), recipe.seed)
    means, sketch = LevelMeans(encoding, target, folds), seen.empty_sketch(X, copies.originals)

    with ExitStack() as cleanup:
        blocks: Blocks | None = None
        if given.chunks:
            chunks, part_of = _encoded(given.chunks(), encoding), beyond(plain, copies, lacking, folds)
            blocks, target = spill(chunks, target, part_of, means, sketch, recipe.seed, ranks, cleanup)
        else:
            means.add(X, rows.Y, rows.weights, folds.parts[: len(rows.Y)])
            seen.add_rows(sketch, X)
        held = [replace(validation, X=encoding.matrix(validation.X))] if validation else []
        encoded, encoding = Rows.joined([plain, *held]), means.settle(ranks)
        encoded = replace(encoded, X=(X := means.widened(encoded.X, folds.parts)))
        sample = block_of(X, target.for_network(encoded.Y), encoded.weights, folds.parts)
        blocks = blocks or InMemory(sample, recipe.seed)
        signals = target.signals(rows.Y)
        features = Features(encoding, means, X, signals) if isinstance(encoding, Encoding) else None
        job = TableJob(recipe, folds, target, features, sample, blocks, ranks)
        search = Search(job, Calibration(sample, target, folds), run.on_epoch, run.checkpoint)
        interrupt = search.run()

    trials, estimate = search.result()
    members = [member for trial in trials for member in trial]
    if given.factors is not None:  # a score's constant knows nothing of them either
        unweighted = Target.of(labels.task, rows.Y, given.own_weights(rows), labels.classes, None)
        target = replace(target, constant=unweighted.constant)
    held_out = held_out_of(estimate, members, given, encoded, target, folds, copies)
    summary: Any = {
        "rows": int(blocks.part_rows[1:].sum() if validation else blocks.part_rows.sum()),
        "left_out": {},
        **history(trials[0], blocks.count),
        "metrics": held_out.scores,
        "trials": {"tried": search.tried, "kept": len(trials)},
        "class_weights": given.factors is not None,
    }
    usage = Usage(len(dataset.names) or X.shape[1], dataset.names or None, dataset.is_flat)
    fitted = tuple(Fitted(member.weights, member.segments) for member in members)
    model = TableModel(encoding, replace(target, columns=labels.columns), fitted, summary, usage, sketch)
    return Fit(model, held_out, interrupt, search.is_finished)


def _encoded(chunks: Iterator[Rows], encoding: Encoding | SparseEncoding) -> Iterator[Rows]:
    return (replace(rows, X=encoding.matrix(rows.X)) for rows in chunks if len(rows.Y))


def _score_later_dates(
    model: TableModel,
    date: str,
    dataset: Dataset,
    given: Selection,
    encoding: Encoding | SparseEncoding,
    recipe: Recipe,
    tell: Tell,
) -> None:
    """Add the scores of two more members, which train on the earlier rows alone."""
    times = np.nan_to_num(given.rows.X.values[date], nan=-np.inf)
    if len(np.unique(times)) < MIN_UNITS:
        return
    by_time = replace(given, rows=replace(given.rows, times=times, groups=None), chunks=None)
    recipe = replace(recipe, members=2, trials=1, time_limit=None)
    usual, later = model.summary["metrics"], _train(dataset, by_time, encoding, recipe, Run()).held_out.scores
    usual["later"] = Later(column=date, rows=later["rows"], model=later["model"], baseline=later["baseline"])
    tell(leaks.later_note(usual))
