"""From a table and its targets to a `TableModel`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from backpass.engine.examples import Inputs
from backpass.errors import require
from backpass.maths.losses import Loss
from backpass.tables.columns import Table
from backpass.tabular import folds
from backpass.tabular.blocks import Block, Blocks, InMemory
from backpass.tabular.calibration import Calibration
from backpass.tabular.checkpoint import Checkpoint
from backpass.tabular.disk_blocks import spill
from backpass.tabular.encoding_fit import fit_encoding, fit_sparse_encoding
from backpass.tabular.ensemble import epoch_at
from backpass.tabular.features import Features
from backpass.tabular.held_out import HeldOut
from backpass.tabular.job import TableJob
from backpass.tabular.model import FLOAT32, Fitted, TableModel, encoded, scores, typed
from backpass.tabular.mpi import Ranks
from backpass.tabular.recipe import Recipe
from backpass.tabular.rows import Everything, Rows
from backpass.tabular.search import Search
from backpass.tabular.target import Strays, Target, Task
from backpass.training.class_weights import class_factors
from backpass.training.progress import Epoch

MIN_FOLDS = 6
MAX_NAMED = 8


@dataclass(frozen=True, eq=False)
class Problem:
    """What there is to learn. With `everything`, `rows` are a sample of it."""

    rows: Rows
    task: Task
    classes: np.ndarray | None = None
    loss: Loss | None = None
    class_weight: Any = None
    validation: Rows | None = None  # its X may be anything that `predict` takes
    everything: Everything | None = None


@dataclass(frozen=True)
class Run:
    """How a fit keeps in touch, and where it runs."""

    tell: Callable[[str], None]  # gets what the user should know
    on_epoch: Callable[[Epoch], bool]  # stops the training by returning True
    on_held_out: Callable[[HeldOut], None] | None = None  # gets the rows that were scored
    on_interrupt: Callable[[TableModel], None] | None = None  # gets the best model so far, after Ctrl-C
    checkpoint: str | os.PathLike[str] | None = None
    ranks: Ranks = field(default_factory=Ranks)


def fit(problem: Problem, recipe: Recipe, run: Run) -> TableModel:
    with ExitStack() as cleanup:
        fitting = _Fit(problem, recipe, run)
        job = TableJob(
            recipe,
            fitting.members,
            fitting.target,
            fitting.features,
            fitting.sample,
            fitting.blocks(cleanup),
            run.ranks,
        )
        checkpoint = None
        if run.checkpoint is not None:
            settings = recipe.to_record() | {"loss": repr(fitting.target.loss)}
            checkpoint = Checkpoint(run.checkpoint, job.blocks.digest, settings, run.ranks)
        search = Search(job, fitting.calibration, run.on_epoch, checkpoint)
        try:
            search.run()
        except KeyboardInterrupt:
            if run.on_interrupt and search.candidates():
                run.on_interrupt(fitting.model(search, job.blocks))
            raise
        return fitting.model(search, job.blocks)


class _Fit:
    """The rows in memory, encoded and dealt into folds."""

    def __init__(self, problem: Problem, recipe: Recipe, run: Run) -> None:
        self._problem, self._seed, self._run = problem, recipe.seed, run
        self._factors = _class_factors(problem)
        weighty = problem.rows.where(problem.rows.weights > 0)
        self._strays = Strays(weighty.Y if problem.task == "regression" else None)
        self._rows = rows = self._usable(problem.rows)
        if not problem.everything:
            self._tell_of_strays()
        self.target = Target.of(problem.task, rows.Y, rows.weights, problem.classes, problem.loss)
        dealing = np.random.default_rng(recipe.seed)
        strata = rows.Y if rows.Y.ndim == 1 else rows.Y[:, 0]
        self.members = recipe.member_count(len(strata))
        # A split by time scores a single part, which must not be small.
        fold_count = max(self.members, MIN_FOLDS) if rows.times is None else MIN_FOLDS
        parts = folds.deal(fold_count, strata, rows.groups, rows.times, dealing)
        matrix = self._encode(parts, fold_count)
        self._Y, self._weights = rows.Y, rows.weights
        if validation := problem.validation:
            require(len(validation.Y) >= 2, "the validation set needs at least 2 rows")
            matrix = _stacked(matrix, encoded(self._encoding, validation.X))
            self._Y = np.concatenate([rows.Y, validation.Y])
            require(matrix.shape[0] == len(self._Y), "the validation set's X and y differ in length")
            self._weights = np.concatenate([rows.weights, self._weighted(validation).weights])
            parts = np.r_[np.full(len(parts), folds.SPARE), dealing.permutation(len(validation.Y)) % 2]
        self._matrix, inputs = matrix, Inputs(matrix, matrix.shape[1], FLOAT32)
        inputs.finite()
        weights = None if (self._weights == self._weights[0]).all() else self._weights
        self.sample = Block(inputs, self.target.for_network(self._Y), weights, parts)
        self.calibration = Calibration(
            self.sample, self.target, by_time=rows.times is not None and not validation
        )

    def _weighted(self, rows: Rows) -> Rows:
        return rows if self._factors is None else replace(rows, weights=rows.weights * self._factors[rows.Y])

    def _usable(self, rows: Rows) -> Rows:
        rows = self._weighted(rows)
        rows = rows.where(rows.weights > 0)
        return rows.where(~self._strays.among(rows.Y))

    def _tell_of_strays(self) -> None:
        counts, examples = zip(*self._run.ranks.gather(self._strays.take_count()), strict=True)
        if sum(counts):
            self._run.tell(
                f"left out {sum(counts):,} row(s) whose target, such as {max(examples, key=abs):g}, "
                "lies far from all the others"
            )

    def _encode(self, parts: np.ndarray, fold_count: int) -> Any:
        rows, self._left_out = self._rows, dict[str, str]()
        self._encoding: Any
        self.features: Features | None = None
        if not isinstance(rows.X, Table):
            self._encoding = fit_sparse_encoding(rows.X)
            return self._encoding.matrix(rows.X)
        signals = self.target.signals(rows.Y)
        apart = np.where(parts < 0, np.arange(len(parts)) % fold_count + fold_count, parts // 2)
        self._encoding, matrix, self._left_out = fit_encoding(rows.X, signals, rows.weights, apart)
        self.features = Features(self._encoding, matrix, signals)
        for reason in dict.fromkeys(self._left_out.values()):
            self._run.tell(_left_out_note([n for n, why in self._left_out.items() if why == reason], reason))
        return matrix

    def blocks(self, cleanup: ExitStack) -> Blocks:
        everything, ranks = self._problem.everything, self._run.ranks
        if not everything:
            return InMemory(self.sample, self._seed)
        self._strays.take_count()  # the sample's are counted again among all the rows
        chunks: Iterator[Rows] = map(self._usable, everything.chunks)
        blocks = spill(
            chunks, self._rows, self.sample, self._encoding, self.target, self._seed, ranks, cleanup
        )
        self._tell_of_strays()
        return blocks

    def model(self, search: Search, blocks: Blocks) -> TableModel:
        kept, held_out, A = search.result()
        members = [member for trial in kept for member in trial]
        turns, validation = max(len(member.losses) for member in kept[0]), self._problem.validation
        ends = dict.fromkeys([*range(blocks.count - 1, turns, blocks.count), turns - 1])
        history = [epoch_at(kept[0], turn, blocks.count) for turn in ends]
        scored = self._Y[held_out], self._weights[held_out], self.target.predictions(A)
        summary = {
            "rows": int(blocks.part_rows[0] if validation else blocks.part_rows.sum()),
            "left_out": self._left_out,
            "planned_epochs": history[-1].epochs,
            "training_loss": [epoch.training_loss for epoch in history],
            "validation_loss": [
                e.validation_loss if np.isfinite(e.validation_loss) else None for e in history
            ],
            "metrics": scores(self.target, scored[0], scored[2], scored[1]),
            "trials": {"tried": search.tried, "kept": len(kept)},
        }
        if self._run.on_held_out:
            training = typed(self._encoding, self._rows.X)
            table, first = (
                (typed(self._encoding, validation.X), len(self._rows.Y)) if validation else (training, 0)
            )
            judges = np.column_stack([np.isin(held_out, member.validation) for member in members])
            matrix = self._matrix[first:]
            self._run.on_held_out(HeldOut(table, matrix, held_out - first, *scored, judges, training, True))
        self.calibration.calibrate(kept)
        return TableModel(
            self._encoding, self.target, tuple(Fitted(m.weights, m.segments) for m in members), summary
        )


def _class_factors(problem: Problem) -> np.ndarray | None:
    if problem.class_weight is None:
        return None
    rows, classes = problem.rows, problem.classes
    require(
        problem.task == "classification",
        "class_weight needs one class a row: give sample_weight for a multilabel y",
    )
    assert classes is not None
    totals = np.bincount(rows.Y, rows.weights, len(classes))
    if problem.everything:  # the sample shows what a row of each class weighs
        seen = np.bincount(rows.Y, minlength=len(classes))
        totals = problem.everything.class_rows * np.where(
            seen, totals / np.maximum(seen, 1), rows.weights.mean()
        )
    return class_factors(totals, classes, problem.class_weight)


def _left_out_note(names: Sequence[str], reason: str) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    listed = ", ".join(map(repr, names[:MAX_NAMED]))
    if len(names) == 1:
        return f"left out the column {listed}: {reason}"
    return f"left out the columns {listed}{more}: {re.sub('^it ', 'each ', reason)}"


def _stacked(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    from scipy import sparse

    return sparse.vstack([first, second], "csr")
