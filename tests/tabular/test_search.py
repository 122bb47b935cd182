import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import backpass
from backpass import Regressor
from backpass.tabular import search

X = np.random.default_rng(0).normal(size=(1400, 6))
SMALL = {"width": 16, "epochs": 12, "members": 3, "random_state": 0}


def test_trials_beat_the_first_recipe_and_the_poor_ones_are_dropped(tmp_path):
    y, ends = np.sin(X[:, 0] * X[:, 1]) + X[:, 2], []
    first = Regressor(**SMALL).fit(X[:400], y[:400])
    tuned = Regressor(**SMALL, trials=12).fit(X[:400], y[:400], callback=ends.append)
    assert tuned.score(X[400:], y[400:]) > first.score(X[400:], y[400:])
    assert tuned.model_.summary["trials"]["tried"] == 12
    assert sum(epoch.number == 12 for epoch in ends) < 1 + 2 * 11
    assert {member.weights.architecture.sizes[1] for member in tuned.model_.members} == {16}
    tuned.save(tmp_path / "m")
    assert (backpass.load(tmp_path / "m").predict(X) == tuned.predict(X)).all()


def test_choosing_among_trials_does_not_flatter_the_score_on_noise():
    scores = []
    for seed in range(8):
        y = np.random.default_rng(seed).normal(size=40)
        scores.append(Regressor(**SMALL, trials=12, learning_rate=0.5).fit(X[:40], y).metrics_["model"]["r2"])
    assert np.mean(scores) < 0


@pytest.mark.parametrize(("limit", "tried"), [(5, 1), (20, 1), (30, 2)])
def test_a_time_limit_ends_the_search_with_a_whole_model(limit, tried, monkeypatch):
    monkeypatch.setattr(
        search, "time", SimpleNamespace(monotonic=itertools.count().__next__)
    )  # a tick a turn
    model = Regressor(**SMALL, trials=50, time_limit=limit, n_jobs=1).fit(X, X[:, 0])
    assert model.model_.summary["trials"] == {"tried": tried, "kept": tried}
    assert model.score(X, X[:, 0]) > 0.8
