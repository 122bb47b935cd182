"""Learning each text column's terms, and their weights in a linear network on all the table's columns.

The network is fitted once for each of a few folds. A row is scored by the fold that did not learn from it, or
the members would trust the scores too much. New rows get the mean of the folds' weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from backpass.engine.examples import Examples
from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.maths.architecture import Architecture
from backpass.maths.optimizers import LBFGS
from backpass.tables.columns import Categories
from backpass.tables.schema import Table
from backpass.tabular.encoding import Encoding
from backpass.tabular.folds import PURGED, Folds
from backpass.tabular.principal import whitening
from backpass.tabular.rows import Rows
from backpass.tabular.target import Target
from backpass.tabular.words import MAX_CHARACTERS, Words, terms_of
from backpass.training import lbfgs

FOLDS = 6
MAX_TERMS = 100_000  # of a column, the commonest
MAX_WEIGHTS = 1_000_000  # of all the columns' terms. L-BFGS takes 200 bytes for each
MIN_TEXTS = 2  # that must have a term
COUNTED_CHARACTERS = 10_000_000  # of a column, from which its terms are chosen
LEARNED_CHARACTERS = 50_000_000  # of all the text, beyond which only some of the rows are learned from
ROW_CHARACTERS = 50  # that a row counts for by itself
PENALTIES = 30, 10, 3, 1, 0.3, 0.1, 0.03  # tried in turn, while the held-out loss falls
STEPS = 20  # under each
MAX_COMPONENTS, ROWS_PER_COMPONENT = 40, 20  # of the table's numbers
SURE = 3  # standard errors by which a column's words must lower the held-out loss
SCORE_SIZE = 0.5  # a score's root mean square
NO_USE = "its words say nothing about the target"


@dataclass(frozen=True, eq=False)
class WordFit:
    texts: tuple[Words, ...] = ()  # those that are of use
    by_fold: tuple[np.ndarray, ...] = ()  # of each: terms x folds x scores

    def widened(self, X: Any, table: Table, parts: np.ndarray) -> Any:
        """X with the scores of these rows of the training."""
        if not self.texts:
            return X
        folds, scores = _folds(parts), []
        for words, weights in zip(self.texts, self.by_fold, strict=True):
            scores.append(own := np.empty((len(X), weights.shape[2]), np.float32))
            for fold in range(FOLDS):
                values: Any = table.values[words.column][folds == fold]
                own[folds == fold] = words.scores(values, np.ascontiguousarray(weights[:, fold]))
        return np.hstack([X, *scores])


def _folds(parts: np.ndarray) -> np.ndarray:
    return np.where(parts == PURGED, 0, parts % FOLDS)


def fit_words(encoding: Encoding, rows: Rows, split: Folds, target: Target, n_jobs: int | None) -> WordFit:
    """A column of no use is kept only if the table has nothing else."""
    from scipy import sparse

    is_learned = _spread_over([rows.X.values[words.column] for words in encoding.texts], LEARNED_CHARACTERS)
    parts, units = (x[: len(rows.Y)][is_learned] for x in (split.parts, split.units))
    rows, folds = rows.where(is_learned), _folds(parts)
    most = min(MAX_TERMS, MAX_WEIGHTS // target.outputs // len(encoding.texts) + 1)
    texts = [_vocabulary(words.column, rows.X.values[words.column], most) for words in encoding.texts]
    blocks = [words.tf_idf(rows.X.values[words.column]) for words in texts]
    Y, counts = target.for_network(rows.Y), rows.weights / rows.weights.mean()
    with threadpool_limits(1, "blas"):  # whose sums would otherwise depend on the threads
        X = sparse.hstack([*blocks, *_other_columns(encoding, rows.X, most)], "csr", np.float32)
        W, Z = _best_penalty(X, Y, counts, folds, target, n_jobs)

    found, losses, first = [], target.row_losses(Z, Y), 0
    for words, block in zip(texts, blocks, strict=True):
        weights = W[first : (first := first + len(words.terms))]
        scores = _out_of_fold(block, weights, folds)
        gains = (target.row_losses(Z - scores + scores.mean(axis=0), Y) - losses) * counts
        weights = weights * np.float32(SCORE_SIZE / (np.sqrt(np.square(scores).mean()) or 1))
        is_of_use = gains.sum() > SURE * np.linalg.norm(np.bincount(units, gains - gains.mean()))
        found.append((is_of_use, replace(words, weights=weights.mean(axis=1)), weights))
    has_more = encoding.numbers or encoding.categories or any(is_of_use for is_of_use, *_ in found)
    return WordFit(*zip(*(fitted for is_of_use, *fitted in found if is_of_use or not has_more), strict=True))


def _spread_over(columns: list[Categories], characters: int) -> np.ndarray:
    """Marks evenly spaced rows, which have about so many characters at most."""
    lengths = (np.array([min(len(text), MAX_CHARACTERS) for text in values.levels]) for values in columns)
    total = sum(own @ values.counts() for own, values in zip(lengths, columns, strict=True))
    share = min(1, characters / (total + ROW_CHARACTERS * (rows := len(columns[0]))))
    return np.diff(np.floor(np.arange(rows + 1) * share)) > 0


def _vocabulary(column: str, values: Categories, most: int) -> Words:
    """A text that comes again counts once, so that no term is kept for one person's copies."""
    import polars as pl

    texts = values[_spread_over([values], COUNTED_CHARACTERS)].levels or [""]
    counts = pl.concat(found.unique().group_by("term").len() for _, found in terms_of(texts))
    counts = counts.group_by("term").sum().filter(pl.col("len") >= MIN_TEXTS)
    counts = counts.sort("len", "term", descending=[True, False]).head(most)
    rarities = 1 + np.log((1 + len(texts)) / (1 + counts["len"].to_numpy()))
    return Words(column, counts["term"].to_list(), rarities.astype(np.float32))


def _other_columns(encoding: Encoding, table: Table, most: int) -> Iterator[Any]:
    """With these beside them, the words learn only what the rest of the table does not say."""
    from scipy.sparse import csr_array

    yield csr_array((table.rows, 1))  # so that there is an input, if there is no term
    if count := len(encoding.numbers):
        # Whitened, the numbers are hardly penalised, and do not slow the learning of the terms.
        matrix = encoding.matrix(table)
        tamed, flags = matrix[:, :count], matrix[:, encoding.number_count : encoding.first_code]
        X = np.hstack([np.sinh(tamed), tamed, flags], dtype=float)
        X -= X.mean(axis=0)
        X /= X.std(axis=0) + 1e-30
        components = min(MAX_COMPONENTS, table.rows // ROWS_PER_COMPONENT + 1)
        yield csr_array(X @ whitening(X, components, np.random.default_rng(0))[0])
    for category, codes in zip(encoding.categories, encoding.codes(table), strict=True):
        known = np.flatnonzero((codes >= 0) & (codes < (count := min(most, len(category.levels)))))
        yield csr_array((np.ones(len(known)), (known, codes[known])), (table.rows, count))


def _out_of_fold(X: Any, W: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """W is inputs x folds x outputs."""
    Z = np.empty((len(folds), W.shape[2]), np.float32)
    for fold in range(FOLDS):
        Z[folds == fold] = X[folds == fold] @ W[:, fold]
    return Z


def _best_penalty(
    X: Any, Y: np.ndarray, counts: np.ndarray, folds: np.ndarray, target: Target, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Under it: the weights, as inputs x folds x outputs, and each row's logits."""
    layer = Architecture.of([X.shape[1], target.outputs], [target.activation], target.loss)
    networks, best = [Weights(layer, np.float32) for _ in range(FOLDS)], list[Any]()
    for weights in networks:
        weights.b[0][:] = target.first_bias()
    for penalty in PENALTIES:
        settings = Settings(l2=penalty, n_jobs=n_jobs)
        for fold, weights in enumerate(networks):
            if len(own := np.flatnonzero(folds != fold)):
                examples = Examples(layer, weights.dtype, X[own], Y[own], counts[own])
                lbfgs.minimise(weights, examples, settings, LBFGS(tolerance=0), STEPS, [])
        W = np.stack([weights.W[0] for weights in networks], axis=1)
        Z = _out_of_fold(X, W, folds) + np.array([weights.b[0] for weights in networks])[folds]
        loss = (target.row_losses(Z, Y) * counts).sum()
        if best and not loss < best[0]:
            break
        best = [loss, W, Z]
    return best[1], best[2]
