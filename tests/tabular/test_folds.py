"""Which rows are held out together, and from which members."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from backpass.tabular.beyond import beyond, recount
from backpass.tabular.copies import find_copies, whole_keys
from backpass.tabular.folds import RING, split
from backpass.tabular.rows import NO_GROUP, Rows

RANDOM = np.random.default_rng(0)
NORMAL, COINS = RANDOM.normal(size=(300, 3)).astype("f"), RANDOM.integers(2, size=300)
SOME = np.arange(300).repeat(RANDOM.integers(1, 4, 300))
PRODUCTS = RANDOM.integers(100, size=2000)
SERIES = np.arange(300).repeat(np.r_[[1] * 270, [2] * 24, 11:17])
OVERSAMPLED = np.arange(300).repeat(np.r_[[1] * 290, 11:21])


def originals(X, Y):
    return len(np.unique(find_copies(Rows(X, Y, np.ones(len(Y))), X.shape[1], False).originals))


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (NORMAL[SOME], COINS[SOME]),
        (NORMAL[SOME, :1], COINS[SOME]),
        (sparse.csr_array(NORMAL[SOME]), COINS[SOME]),
        (NORMAL[SOME].round(), NORMAL[SOME, :1]),
        (np.tile(NORMAL.round(), (3, 1)), np.tile(COINS, 3)),
        (NORMAL[OVERSAMPLED], COINS[OVERSAMPLED]),
    ],
    ids=["numbers", "one number", "sparse", "by the target", "the whole table", "oversampled"],
)
def test_copies_are_traced_to_their_originals(X, Y):
    assert originals(X, Y) == 300


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (NORMAL.round(), COINS),
        (NORMAL.round(), NORMAL.round().sum(axis=1, keepdims=True)),
        (NORMAL[PRODUCTS], RANDOM.integers(2, size=2000)),
        (NORMAL[PRODUCTS], RANDOM.normal(size=(2000, 1))),
        (NORMAL[PRODUCTS % 20], NORMAL[PRODUCTS % 20, :1]),
        (NORMAL[SERIES], COINS[SERIES]),
    ],
    ids=["few values", "a formula of those", "a thing seen again", "with amounts", "a short list", "series"],
)
def test_rows_that_are_alike_by_nature_are_no_copies(X, Y):
    assert originals(X, Y) >= 0.95 * len(Y)  # a few rows are rare enough to pass for copies


@pytest.mark.parametrize("seed", range(40))
def test_a_scored_row_s_judges_see_neither_its_group_nor_its_copies_nor_its_time(seed):
    random = np.random.default_rng(seed)
    count, members = int(random.choice([40, 300, 6000])), int(random.choice([1, 2, 3, 6, 12, 20]))
    groups = np.maximum(NO_GROUP, random.integers(-2, random.integers(8, 60), count)) if seed % 2 else None
    times = random.integers(random.integers(5, 99), size=count) * 1.0 if seed // 2 % 2 else None
    first = np.r_[np.arange(count - 10), random.integers(count - 10, size=10)]
    groups, times = (None if x is None else x[first] for x in (groups, times))
    rows = Rows(None, random.integers(2, size=count), np.ones(count), groups, times)
    folds = split(rows, first, None, members, seed)
    assert (folds.parts < folds.scored).any()
    for member in range(members):
        trained, held = folds.trains(member)[folds.parts], folds.validates(member)[folds.parts]
        assert held.any() and trained.any() and not (held & trained).any()
        if (scored := held & (folds.parts < folds.scored)).any():
            assert not set(first[scored]) & set(first[trained])
            assert groups is None or set(groups[scored]) & set(groups[trained]) <= {NO_GROUP}
            assert times is None or times[trained].max() < times[scored].min()


@pytest.mark.parametrize(("times", "scored"), [(np.arange(600), 50), (np.maximum(np.arange(600), 590), 7)])
def test_the_latest_twelfth_is_scored_as_far_as_there_are_times(times, scored):
    folds = split(Rows(None, np.zeros(600), np.ones(600), times=times), np.arange(600), None, 12, 0)
    assert folds.ring >= 4
    assert np.flatnonzero(folds.parts < folds.scored).tolist() == list(range(600 - scored, 600))


def test_copies_of_too_few_rows_are_parted():
    folds = split(Rows(None, np.arange(8) % 2, np.ones(8)), np.arange(8) % 2, None, 12, 0)
    assert len(set(folds.parts)) == 8


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("X", "Y"),
    [(NORMAL, COINS), (NORMAL.round(), NORMAL[:, :1]), (NORMAL.round(), COINS)],
    ids=["by the features", "by the target", "by the count"],
)
def test_copies_beyond_a_sample_join_those_in_it(X, Y, ranks):
    """Every row comes three times, so each held-out part must have every distinct row in threes."""
    order = np.random.default_rng(0).permutation(900) % 300
    whole, is_sampled = Rows(X[order], Y[order], np.ones(900), places=np.arange(900)), np.arange(900) % 5 < 3
    barrier, gathered = Barrier(ranks), [None] * ranks

    def parts_of(rank):
        def gather(mine):
            gathered[rank] = mine
            barrier.wait()
            return gathered

        sample, share = whole.where(is_sampled), whole.where(whole.places * ranks // 900 == rank)
        chunks = [share.where(slice(first, first + 70)) for first in range(0, len(share.Y), 70)]
        world = SimpleNamespace(rank=rank, gather=gather)
        copies, lacking = recount(sample, find_copies(sample, 3, is_sample=True), chunks, world)
        folds = split(sample, copies.originals, None, 12, 0)
        return np.concatenate(list(map(beyond(sample, copies, lacking, folds), chunks)))

    with ThreadPoolExecutor(ranks) as pool:
        parts = np.concatenate(list(pool.map(parts_of, range(ranks))))
    counts = Counter(zip(parts, whole_keys(whole), strict=True))
    assert {count % 3 for (part, _), count in counts.items() if part < RING} == {0}
