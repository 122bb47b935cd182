"""The score that a model claims is the one that new rows give it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from tables.reading import shrink

from backpass import Classifier, InputError, Regressor
from backpass.tabular import metrics

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"random_state": 0, "width": 32, "depth": 2, "epochs": 30, "members": 4}
FLAGS = "--width 32 --depth 2 --epochs 30 --members 4 -q"
KINDS = {
    "float": lambda r, n: r.normal(size=n),
    "count": lambda r, n: r.poisson(3, n),
    "few": lambda r, n: r.choice(list("abc"), n),
    "state": lambda r, n: [f"s{x}" for x in r.integers(50, size=n)],
    "shop": lambda r, n: [f"s{x}" for x in r.integers(n // 4, size=n)],
    "skewed": lambda r, n: [f"s{x % 300}" for x in r.zipf(1.3, n)],
    "day": lambda r, n: np.datetime64("2023-01-01") + r.integers(300, size=n),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(24))
def test_random_targets_never_beat_a_constant_beyond_chance(seed, monkeypatch):
    """The seed's digits choose the task, the repeats and the streaming, and chance the rest."""
    random, rows = np.random.default_rng(seed), 800
    is_class, is_streamed, repeats = seed % 2, seed // 2 % 2, ("none", "table", "some")[seed // 4 % 3]
    kinds = random.permutation(list(KINDS))[: random.integers(1, 5)]
    frame = pd.DataFrame({kind: KINDS[kind](random, rows) for kind in kinds})
    frame["y"] = random.integers(2, size=rows) if is_class else random.normal(size=rows)
    roles = {}
    if random.random() < 0.4:
        frame[roles.setdefault("sample_weight", "w")] = random.uniform(0.2, 2, rows)
    if random.random() < 0.4:
        frame[roles.setdefault("groups", "who")] = random.integers(100, size=rows)
    if repeats == "some" and is_class:  # among few distinct rows, a repeated class is a true signal
        frame["float"] = random.normal(size=rows)
    copies = {"none": 1, "table": 3, "some": random.integers(1, 5, rows)}[repeats]
    frame = frame.iloc[random.permutation(np.arange(rows).repeat(copies))]
    if is_streamed:
        shrink(monkeypatch, rows=len(frame) * 2 // 3)
    X = pl.from_pandas(frame).lazy() if is_streamed else frame
    scores = (Classifier if is_class else Regressor)(**QUICK | {"members": 12}).fit(X, "y", **roles).metrics_
    key = "log_loss" if is_class else "rmse"
    assert scores["model"][key] > 0.985 * scores["baseline"][key]
    assert not is_class or scores["model"]["auc"] < 0.58


def test_a_large_category_of_noise_does_no_harm_and_one_that_matters_is_learned():
    random = np.random.default_rng(0)
    state, effect = random.integers(60, size=1200), random.normal(size=60)
    X = {"state": [f"s{x}" for x in state]}
    model = Classifier(**QUICK).fit(X, random.integers(2, size=1200))
    assert np.abs(model.predict_proba(X) - 0.5).mean() < 0.03
    model = Regressor(**QUICK).fit(X, effect[state] + random.normal(size=1200))
    of_own_mean = np.sqrt(1 / 20)  # the error of each level's own mean
    assert np.std(model.predict(X) - effect[state]) < 1.3 * of_own_mean


def test_the_claim_is_of_the_mean_of_the_members_and_not_of_one():
    random = np.random.default_rng(0)
    X = random.normal(size=(6400, 6))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3]
    model = Regressor(**QUICK | {"members": 12}).fit(X[:2400], y[:2400])
    on_new_rows = np.abs(model.predict(X[2400:]) - y[2400:]).mean()
    assert model.metrics_["model"]["mae"] == pytest.approx(on_new_rows, rel=0.08)


def test_a_small_table_s_claim_is_near_its_outer_score():
    X, y = load_wine(return_X_y=True)
    y = np.where(np.arange(len(y)) % 12, y, (y + 1) % 3)  # some mistakes, or a handful of rows would decide
    model, folds = Classifier(**QUICK | {"members": 12}), StratifiedKFold(8, shuffle=True, random_state=0)
    outer = log_loss(y, cross_val_predict(model, X, y, cv=folds, method="predict_proba"))
    assert model.fit(X, y).metrics_["model"]["log_loss"] == pytest.approx(outer, rel=0.12)


def test_more_members_are_never_claimed_to_have_a_higher_loss():
    scores = metrics.of_all({"log_loss": 0.2, "r2": 0.9}, {"log_loss": 0.3, "r2": 0.8}, judges=2, members=12)
    assert scores == pytest.approx({"log_loss": 0.3, "r2": 0.8})


def test_the_temperature_suits_new_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 4))
    y = X[:, 0] * X[:, 1] + 0.1 * random.logistic(size=9000) > 0
    P = Classifier(**QUICK | {"members": 12}).fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    losses = [log_loss(y[1500:], P**power / (P**power).sum(axis=1, keepdims=True)) for power in (0.7, 1, 1.4)]
    assert np.argmin(losses) == 1


def test_a_table_of_few_distinct_rows_is_learned_whole():
    cells = np.random.default_rng(0).integers(4, size=(1000, 2))
    y = np.random.default_rng(1).normal(size=(4, 4))[*cells.T]
    model = Regressor(**QUICK).fit(cells, y)
    assert min(model.score(cells, y), model.metrics_["model"]["r2"]) > 0.98


def test_groups_and_a_split_by_time_both_hold():
    random, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(3000), 50)
    X = pd.DataFrame({"day": day * 1.0, "mark": random.random(50)[shop], "shop": shop})
    for y in random.normal(size=60)[day], random.normal(size=50)[shop]:
        assert Regressor(**QUICK).fit(X, y, groups="shop", split_by="day").metrics_["model"]["r2"] < 0.2


@pytest.mark.parametrize("members", [1, 2, 12])
def test_the_latest_rows_do_not_set_their_own_temperature(members):
    """They are twice what the earlier rows would have them be, which no model can foresee."""
    x, day = np.random.default_rng(0).normal(size=(1200, 1)), np.arange(1200)
    y = x[:, 0] * np.where(day >= 1100, 2, 1)
    scores = Regressor(**QUICK | {"members": members}).fit(x, y, split_by=day).metrics_["model"]
    assert scores["rmse"] == pytest.approx(x[1100:].std(), rel=0.1)


def test_one_held_out_part_is_enough_for_groups_and_times():
    shop, day = np.repeat([0, 1, 2, 3], [100, 20, 20, 20]), np.r_[0:100, 100:120, 100:120, 100:120]
    x = np.random.default_rng(0).normal(size=(160, 1))
    model = Regressor(**QUICK).fit(x, x[:, 0], groups=shop, split_by=day)
    assert model.metrics_["model"]["r2"] > 0.8


def test_large_targets_are_learned_and_scored():
    random, is_lost = np.random.default_rng(0), np.arange(5000) < 5
    X = {"x": random.normal(size=5000), "lost": 1.0 * is_lost}
    y = 100 + 10 * X["x"] + is_lost * random.uniform(9e4, 11e4, 5000)
    assert Regressor(**QUICK).fit(X, y).predict({"x": [0], "lost": [1]})[0] > 70_000
    blind = Regressor(**QUICK | {"members": 12}).fit({"x": X["x"]}, y)
    assert blind.metrics_["model"]["r2"] < 0.05
    assert blind.predict({"x": X["x"]}).sum() == pytest.approx(y.sum(), rel=0.15)


@pytest.mark.parametrize("code", [999_999, 99.9, -999])
def test_a_stand_in_is_refused_by_name_until_the_user_says_what_it_is(code):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "y": np.r_[code, x[1:] + 5]})
    with pytest.raises(InputError, match=f"row 1: {code} lies far"):
        Regressor(**QUICK).fit(frame, "y")
    assert Regressor(**QUICK, missing=[code]).fit(frame, "y").model_.summary["rows"] == 199
    assert Regressor(**QUICK, not_missing=[code]).fit(frame, "y").model_.summary["rows"] == 200


def test_a_price_of_999_among_others_is_a_price():
    y = np.r_[999, np.arange(99) * 6 + 9.0]
    assert Regressor(**QUICK).fit(np.sqrt(y[:, None]), y).model_.summary["rows"] == 100


@pytest.mark.parametrize("sign", [1, -1])
def test_a_prediction_does_not_cross_zero_if_no_target_did(sign):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = sign * random.poisson(np.maximum(0, 200 * X[:1000, 0] * X[:1000, 1]))
    assert (sign * Regressor(**QUICK).fit(X[:1000], y).predict(X)).min() == 0


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tailed_amounts_do_no_worse_than_a_constant(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(21_000, 8))
    y = random.lognormal(0.1 * X[:, 0], 2.2)
    model = Regressor(**QUICK | {"members": 12}).fit(X[:1000], y[:1000])
    errors = model.predict(X[1000:]) - np.exp(2.42 + 0.1 * X[1000:, 0])
    assert np.mean(errors**2) < np.mean((y[:1000].mean() - np.exp(2.42)) ** 2) + 0.003 * y.var()


def test_class_weights_change_no_score_s_meaning():
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 3))
    y = X[:, 0] + random.normal(size=9000) > 2
    model = Classifier(**QUICK | {"members": 12}, class_weight="balanced").fit(X[:2400], y[:2400])
    assert model.metrics_["baseline"]["accuracy"] == pytest.approx(1 - y[:2400].mean())
    assert model.metrics_["model"]["accuracy"] == pytest.approx(model.score(X[2400:], y[2400:]), abs=0.03)


def test_train_names_a_column_that_gives_the_target_away_and_evaluate_its_own_rows():
    random = np.random.default_rng(0)
    claim = random.integers(2, size=800)
    paid = claim * (1 + random.random(800))
    frame = pd.DataFrame({"age": random.normal(size=800), "paid": paid, "claim": claim})
    frame[:400].to_csv("a.csv", index=False)
    frame[400:].to_csv("b.csv", index=False)
    for flags in "", "--report r.html":
        said = run(f"train a.csv --target claim -o m {FLAGS} {flags}").err
        assert said.lower().count('"paid" gives the target') == 1
    assert "trained on many of these rows" in run("evaluate m a.csv").err
    assert run("evaluate m b.csv").err == ""


def test_a_score_that_leans_on_dates_comes_with_that_on_later_ones():
    random, day = np.random.default_rng(0), np.arange(2400) // 12
    frame = pd.DataFrame({"date": np.datetime64("2023-01-01") + day, "x": random.normal(size=2400)})
    frame.assign(y=np.cumsum(random.normal(size=200))[day] + 0.3 * frame.x).to_csv("a.csv", index=False)
    printed = run(f"train a.csv --target y {FLAGS} --format json --report r.html -o m")
    usual = json.loads(printed.out)["metrics"]
    assert usual["later"]["column"] == "date" and printed.err.count("--split-by") == 1
    assert Path("r.html").read_text("utf-8").count("--split-by") == 1
    assert "rows of later dates" in run("inspect m").out
    assert usual["later"]["model"]["mae"] > 2 * usual["model"]["mae"]
    assert "later" not in Regressor(**QUICK).fit(frame, frame.x + random.normal(size=2400)).metrics_
