"""The method, from a `Dataset` to a `TableModel`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.tables.chunk import Tell
from backpass.tabular import leaks, second_order, styles
from backpass.tabular.blend import Kept
from backpass.tabular.calibration import Calibration
from backpass.tabular.dataset import Dataset
from backpass.tabular.encoding import Encoding, SparseEncoding, with_plain
from backpass.tabular.encoding_fit import fit_encoding, left_out_notes
from backpass.tabular.ensemble import history
from backpass.tabular.estimate import held_out_of
from backpass.tabular.folds import MIN_UNITS
from backpass.tabular.held_out import HeldOut
from backpass.tabular.model import Fitted, TableModel, Usage
from backpass.tabular.mpi import ALONE, Ranks
from backpass.tabular.preparation import prepare
from backpass.tabular.recipe import Recipe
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
    encoding, left_out = fit_encoding(given.rows.X, dataset.schema, dataset.level_rows)
    for note in left_out_notes(left_out):
        run.tell(note)
    members = recipe.member_count(len(given.rows.Y))
    model, held_out, interrupt, is_finished = result = _train(dataset, given, encoding, recipe, members, run)
    model.summary["left_out"] = left_out | model.summary["left_out"]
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
    dataset: Dataset, given: Selection, blind: Encoding | SparseEncoding, recipe: Recipe, count: int, run: Run
) -> Fit:
    """With `count` members of a kind."""
    rows, labels = given.rows, dataset.labels
    target = Target.of(labels.task, rows.Y, rows.weights, labels.classes, recipe.loss)
    with ExitStack() as cleanup:
        job, encoding, encoded, copies, sketch, left_out = prepare(
            given, blind, target, recipe, count, run.ranks, cleanup
        )
        for note in left_out_notes(left_out):
            run.tell(note)
        calibration = Calibration(job.sample, job.target.for_trends(), job.folds)
        search = Search(job, calibration, run.on_epoch, run.checkpoint)
        interrupt = search.run()
    kept, estimate = search.blend.result()

    members, target = [member for kind in kept for member in kind.members], job.target
    shares = np.array([kind.share for kind in kept for _ in kind.members])
    if isinstance(encoding, Encoding) and any(kind.kind in second_order.KINDS for kind in kept):
        encoding, target = replace(encoding, has_plain=True), target.for_trends()
        encoded = replace(encoded, X=with_plain(encoded.X, len(encoding.numbers)))
    if given.factors is not None:  # a score's constant knows nothing of them either
        unweighted = Target.of(labels.task, rows.Y, given.own_weights(rows), labels.classes, None)
        target = replace(target, constant=unweighted.constant)
    held_out = held_out_of(estimate, members, shares, given, encoded, target, job.folds, copies)
    summary: Any = _summary(kept, search.tried) | {
        "rows": int(job.blocks.part_rows[bool(given.validation) :].sum()),
        "left_out": left_out,
        "metrics": held_out.scores,
        "class_weights": given.factors is not None,
    }
    width = encoded.X.shape[1]
    usage = Usage(len(dataset.names) or width, dataset.names or None, dataset.is_flat)
    fitted = tuple(
        Fitted(x.weights, x.segments and PiecewiseLinear(x.segments.array, width)) for x in members
    )
    target = replace(target, columns=labels.columns)
    model = TableModel(encoding, target, fitted, shares, summary, usage, sketch)
    return Fit(model, held_out, interrupt, search.is_finished)


def _summary(kept: list[Kept], tried: int) -> dict[str, Any]:
    """The losses by epoch are those of the kind with the largest share."""
    trials = {"tried": tried, "kept": len({styles.trial_of(kind.kind) for kind in kept})}
    shares = {kind.kind: round(kind.share * len(kind.members), 6) for kind in kept}
    return history(kept[0].members) | {"trials": trials, "kinds": shares}


def _score_later_dates(
    model: TableModel,
    date: str,
    dataset: Dataset,
    given: Selection,
    encoding: Encoding | SparseEncoding,
    recipe: Recipe,
    tell: Tell,
) -> None:
    """Add the scores of a model with two members of a kind, which train on the earlier rows alone."""
    times = np.nan_to_num(given.rows.X.values[date], nan=-np.inf)
    if len(np.unique(times)) < MIN_UNITS:
        return
    by_time = replace(given, rows=replace(given.rows, times=times, groups=None), chunks=None)
    recipe = replace(recipe, trials=1, time_limit=None)
    usual = model.summary["metrics"]
    later = _train(dataset, by_time, encoding, recipe, 2, Run()).held_out.scores
    usual["later"] = Later(column=date, rows=later["rows"], model=later["model"], baseline=later["baseline"])
    tell(leaks.later_note(usual))
