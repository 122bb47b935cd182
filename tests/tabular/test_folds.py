"""Which rows are held out together, and from which members."""

import numpy as np
import pytest
from scipy import sparse

from backpass.tabular.copies import Copies, find_copies
from backpass.tabular.folds import split
from backpass.tabular.rows import NO_GROUP, Rows

RANDOM = np.random.default_rng(0)
NORMAL, COINS = RANDOM.normal(size=(300, 3)).astype("f"), RANDOM.integers(2, size=300)
SOME = np.arange(300).repeat(RANDOM.integers(1, 4, 300))
PRODUCTS = RANDOM.integers(100, size=2000)


def originals(X, Y):
    return len(np.unique(find_copies(X, Y, X.shape[1], is_sample=False).originals))


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (NORMAL[SOME], COINS[SOME]),
        (NORMAL[SOME, :1], COINS[SOME]),
        (sparse.csr_array(NORMAL[SOME]), COINS[SOME]),
        (NORMAL[SOME].round(), NORMAL[SOME, :1]),
        (np.tile(NORMAL.round(), (3, 1)), np.tile(COINS, 3)),
    ],
    ids=["numbers", "one number", "sparse", "by the target", "the whole table"],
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
    ],
    ids=["few values", "a formula of those", "a thing seen again", "with amounts", "a short list"],
)
def test_rows_that_are_alike_by_nature_are_no_copies(X, Y):
    assert originals(X, Y) == len(Y)


@pytest.mark.parametrize("seed", range(40))
def test_a_scored_row_s_judges_see_neither_its_group_nor_its_copies_nor_its_time(seed):
    random = np.random.default_rng(seed)
    count, members = int(random.choice([40, 300, 6000])), int(random.choice([1, 2, 3, 6, 12, 20]))
    groups = np.maximum(NO_GROUP, random.integers(-2, random.integers(8, 60), count)) if seed % 2 else None
    times = random.integers(random.integers(5, 99), size=count) * 1.0 if seed // 2 % 2 else None
    first = np.r_[np.arange(count - 10), random.integers(count - 10, size=10)]
    groups, times = (None if x is None else x[first] for x in (groups, times))
    rows = Rows(None, random.integers(2, size=count), np.ones(count), groups, times)
    folds = split(rows, Copies(first, np.ones(count, bool)), None, members, seed)
    assert (folds.parts < folds.scored).any()
    for member in range(members):
        trained, held = folds.trains(member)[folds.parts], folds.validates(member)[folds.parts]
        assert held.any() and trained.any() and not (held & trained).any()
        if (scored := held & (folds.parts < folds.scored)).any():
            assert not set(first[scored]) & set(first[trained])
            assert groups is None or set(groups[scored]) & set(groups[trained]) <= {NO_GROUP}
            assert times is None or times[trained].max() < times[scored].min()
