"""The score that the whole model will get on new rows, from rows that only a few of its members held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backpass.tables.schema import Table
from backpass.tabular import metrics
from backpass.tabular.copies import Copies
from backpass.tabular.folds import Folds
from backpass.tabular.held_out import HeldOut
from backpass.tabular.member import Trained
from backpass.tabular.rows import Rows
from backpass.tabular.selection import Selection
from backpass.tabular.target import Metrics, Target

# A choice by n rows costs new rows about c / n, and seems to gain those rows as much. One by half of them
# costs 2 c / n. So the truth lies a third of the way from the crossed score to the rows' own.
OWN_SHARE = 1 / 3


class Outputs(NamedTuple):
    rows: np.ndarray
    A: np.ndarray


class Judged(NamedTuple):
    together: Outputs  # the mean of each row's judges
    alone: Outputs  # each judge's own


class Estimate(NamedTuple):
    """For the same rows, which the judges did not train on."""

    crossed: Judged  # at the turn and the temperature that the other half of the rows chooses
    own: Judged | None  # at those that all the rows choose


def held_out_of(
    estimate: Estimate,
    members: Sequence[Trained],
    shares: np.ndarray,
    given: Selection,
    encoded: Rows,
    target: Target,
    folds: Folds,
    copies: Copies,
) -> HeldOut:
    """`encoded` has the training rows and then any validation rows."""
    (rows, A), Y, weights = estimate.crossed.together, encoded.Y, given.own_weights(encoded)
    judges = np.column_stack([np.isin(rows, member.validation, kind="table") for member in members])

    def scores_of(judged: Judged) -> Metrics:
        together, alone = (target.scores(Y[x], target.predictions(A), weights[x]) for x, A in judged)
        count = len(judged.alone.rows) / len(rows)
        of_all = count / (judges.mean(axis=0) @ shares)  # as the halves may have kept other kinds
        together["model"] = metrics.of_all(alone["model"], together["model"], count, of_all)
        return together

    scores = scores_of(estimate.crossed)
    if estimate.own:
        scores["model"] = metrics.between(scores["model"], scores_of(estimate.own)["model"], OWN_SHARE)
    sources = given.rows.X, (given.validation or given.rows).X
    training, table = (X if isinstance(X, Table) else None for X in sources)
    first = len(given.rows.Y) if given.validation else 0
    return HeldOut(
        table=table,
        matrix=encoded.X[first:] if first else encoded.X,
        rows=rows - first,
        Y=Y[rows],
        weights=weights[rows],
        predicted=target.predictions(A),
        judges=judges,
        units=folds.units[rows],
        originals=rows if first else copies.originals[rows],
        scores=scores,
        training=training,
        from_training=True,
    )
