"""What the members of a table model share, and the making of each."""

from dataclasses import dataclass

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.parameters import Parameters
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.tabular.blocks import Block, Blocks
from backpass.tabular.features import Features
from backpass.tabular.focus import Focus
from backpass.tabular.folds import Folds
from backpass.tabular.member import Key, Member
from backpass.tabular.model import FLOAT32
from backpass.tabular.mpi import Ranks
from backpass.tabular.plan import TrainingPlan
from backpass.tabular.recipe import Recipe
from backpass.tabular.second_order import KINDS, SecondOrder, Size
from backpass.tabular.styles import style_of, trial_of
from backpass.tabular.target import Target


@dataclass(frozen=True, eq=False)
class TableJob:
    recipe: Recipe
    folds: Folds
    target: Target
    features: Features | None  # None for sparse input
    sample: Block  # the rows in memory, which may be all
    blocks: Blocks
    ranks: Ranks

    def __sizeof__(self) -> int:
        """Dask sends what is large to a worker once, and not with each task."""
        return self.sample.inputs.rows * self.sample.inputs.columns * FLOAT32.itemsize

    def _random(self, kind: str, index: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, trial_of(kind), index])

    def second_order_size(self, kind: str) -> Size | None:
        assert self.features
        rows = np.count_nonzero(self.folds.trains(0)[self.sample.parts])
        return KINDS[kind].size(int(rows), self.features.plain_count, self.target)

    def second_order(self, kind: str, index: int) -> SecondOrder:
        sample, features, size = self.sample, self.features, self.second_order_size(kind)
        assert features and size
        random, trains_on = self._random(kind, index), self.folds.trains(index)[sample.parts]
        design = features.plain(index % self.folds.ring, trains_on, KINDS[kind].with_cycles)
        segments = PiecewiseLinear(design[:, : size.inputs], sample.inputs.columns + features.numbers)
        rows = np.flatnonzero(trains_on)
        rows = np.sort(random.choice(rows, min(len(rows), size.rows), replace=False))
        validation = np.flatnonzero(self.folds.validates(index)[sample.parts])
        return KINDS[kind](segments, features.numbers, sample, self.target, rows, validation, random)

    def member(self, key: Key, n_jobs: int | None) -> Member:
        sample, ranks, (kind, index) = self.sample, self.ranks, key
        random = self._random(kind, index)
        folds, inputs, part_rows = self.folds, sample.inputs, self.blocks.part_rows
        # All members plan for the same number of rows, so that they take the same number of epochs.
        usual_rows = max(1, int(np.mean([part_rows[folds.trains(fold)].sum() for fold in range(folds.ring)])))
        trains = folds.trains(index)
        style, focus = style_of(kind, index), None
        plan = TrainingPlan(self.recipe, style, self.target, usual_rows, ranks.size)

        fold = index % folds.ring
        design = self.features and self.features.design(style, fold, trains[sample.parts], random)
        if design:
            inputs = inputs.through(segments := PiecewiseLinear(design.segments, inputs.columns))
            focus = Focus(segments, design.groups, style.focus)
        architecture = plan.architecture(inputs.columns)
        examples = Examples(architecture, FLOAT32, inputs, sample.Y, sample.weights)
        order_seed, dropout_seed = random.integers(2**31, size=2).tolist()
        optimizer = plan.optimizer()
        settings = plan.settings(architecture, not design, dropout_seed + ranks.rank, n_jobs)
        weights = plan.first_weights(architecture, design.sizes if design else np.ones(1), random)
        parameters = Parameters(architecture, FLOAT32, optimizer.slots).load(weights)
        rows = int(part_rows[trains].sum())
        trainer = ranks.trainer(parameters, examples, rows, optimizer, settings, self.blocks.share)
        validation = np.flatnonzero(folds.validates(index)[sample.parts])
        return Member(trainer, sample, self.target, trains, validation, self.blocks.count, order_seed, focus)
