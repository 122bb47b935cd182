import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import sparse
from sklearn.inspection import permutation_importance

import backpass
from backpass.report import effects, experiments
from backpass.tables.frames import from_frame
from backpass.tabular.held_out import HeldOut
from backpass.tabular.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"width": 16, "depth": 2, "epochs": 30, "random_state": 0}
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(900, 4)), RANDOM.normal(size=900)
SUM = 2 * X[:, 0] + X[:, 1] + 0.5 * NOISE


def warnings_in(path):
    return " ".join(p.text for p in BeautifulSoup(path.read_text("utf-8"), "html.parser").select(".warning"))


def test_importance_and_effects_are_those_of_the_truth():
    model = backpass.Regressor(**SMALL).fit(X[:500], SUM[:500])
    report = model.report(X[500:], SUM[500:])
    theirs = permutation_importance(
        model, X[500:], SUM[500:], scoring="neg_root_mean_squared_error", random_state=0
    )
    assert [report.importance[name] for name in "1234"] == pytest.approx(theirs.importances_mean, abs=0.12)
    slopes = [np.polyfit(effect.values, *effect.curves.values(), 1)[0] for effect in report.effects[:2]]
    assert slopes == pytest.approx([2, 1], abs=0.2)
    assert report.warnings == []
    assert "trained on many of these rows" in model.report(X[:400], SUM[:400]).warnings[0]
    assert "may differ" in model.report(X[500:], SUM[500:] + 3).warnings[-1]


def test_the_columns_that_matter_are_found_among_800():
    wide = RANDOM.normal(size=(900, 800))
    y = wide[:, 700] + wide[:, 33]
    model = backpass.Regressor(**SMALL, members=2).fit(wide[:700], y[:700])
    assert set(list(model.report(wide[700:], y[700:]).importance)[:2]) == {"701", "34"}


@pytest.mark.parametrize("y", [SUM, SUM > 1, np.digitize(SUM, [-1, 1])])
def test_a_column_that_gives_the_target_away_is_named(y):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "refund": np.exp(y + 0.01 * X[:, 2])})
    model = (backpass.Regressor if y is SUM else backpass.Classifier)(**SMALL, members=1).fit(frame, y)
    leaks = [text for text in model.report(frame, y).warnings if "gives the target away" in text]
    assert ['"refund"' in text for text in leaks] == [True]


def test_noise_that_was_memorised_is_reported_as_such_and_no_row_is_kept(tmp_path):
    wide, y = RANDOM.normal(size=(300, 30)), np.sort(NOISE[:300] > 0)
    model = backpass.Classifier(epochs=40, width=64, random_state=0).fit(wide, y, report=tmp_path / "r.html")
    assert "no better than a constant" in (said := warnings_in(tmp_path / "r.html"))
    assert "overfit" in said
    assert "gives the target away" not in said
    assert pickle.dumps(model) == pickle.dumps(backpass.Classifier(**model.get_params()).fit(wide, y))


def test_an_interval_is_as_wide_as_the_scores_of_fresh_samples_scatter():
    random = np.random.default_rng(1)
    model = backpass.Classifier(**SMALL, members=2).fit(X, SUM + 2 * NOISE[::-1] > 0)

    def sample(rows):
        new = random.normal(size=(rows, 4))
        return new, 2 * new[:, 0] + new[:, 1] + 2.06 * random.normal(size=rows) > 0

    reports = [model.report(*sample(300)) for _ in range(20)]
    for name, truth in model.report(*sample(30_000)).scores["model"].items():
        low, high = np.transpose([report.intervals[name] for report in reports])
        assert np.mean((low < truth) & (truth < high)) >= 0.8
        assert np.mean(high - low) < 7 * np.std([report.scores["model"][name] for report in reports])


def test_copies_do_not_narrow_an_interval_and_a_perfect_score_has_one():
    model = backpass.Classifier(**SMALL, members=2).fit(X[:500], SUM[:500] > 0)
    once, often = (model.report(np.tile(X[500:], (n, 1)), np.tile(SUM[500:] > 0, n)) for n in (1, 9))
    assert often.intervals["log_loss"] == pytest.approx(once.intervals["log_loss"])
    sure = np.abs(2 * X[500:, 0] + X[500:, 1]) > 3
    low, high = model.report(X[500:][sure], SUM[500:][sure] > 0).intervals["accuracy"]
    assert (low, high) == (pytest.approx(1 - 3 / sure.sum()), 1)


def test_a_verdict_needs_rows_enough():
    y = X[:, 0] + 1.5 * NOISE > 0
    model = backpass.Classifier(**SMALL, members=2).fit(X[:500], y[:500])
    few, many = model.report(X[500:520], y[500:520]), model.report(X[500:], y[500:])
    assert "too few to tell" in repr(few) and "lower" not in few.verdict and "no better" not in repr(few)
    assert "% lower (" in many.verdict and "constant prediction." not in " ".join(many.warnings)


def test_class_weights_are_said_and_do_not_make_a_model_look_useless(tmp_path):
    model = backpass.Classifier(**SMALL, members=4, class_weight="balanced")
    model.fit(X, SUM + NOISE > 4, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Class weights raise" in page and "balanced error" in page and "as weighted" not in page
    assert "constant prediction" not in warnings_in(tmp_path / "r.html")


def test_the_worst_slice_and_the_most_confused_classes_are_named():
    shop = np.random.default_rng(2).choice(["north", "south", "east"], 900)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": shop})
    y = X[:, 0] + NOISE * np.where(shop == "east", 2, 0.3)
    model = backpass.Regressor(**SMALL, members=2).fit(frame[:500], y[:500])
    [worst] = model.report(frame[500:], y[500:]).slices
    assert (worst.column, worst.values, worst.rows) == ("shop", "east", np.sum(shop[500:] == "east"))
    assert (worst.error, worst.elsewhere) == pytest.approx((2 * 0.8, 0.3 * 0.8), rel=0.25)
    kind = np.where(X[:, 0] < 0, "cat", np.where(NOISE > 0.5, "wolf", "dog"))
    model = backpass.Classifier(**SMALL, members=2).fit(frame[:500], kind[:500])
    pair = model.report(frame[500:], kind[500:]).confusions[0]
    assert (pair.actual, pair.predicted) == ("wolf", "dog")
    assert pair.rows == np.sum((kind[500:] == "wolf") & (model.predict(frame[500:]) == "dog"))


def test_an_effect_rests_on_no_row_that_cannot_be():
    twins = np.c_[X[:, 0], X[:, 0] + 0.2 * X[:, 1]]
    model = backpass.Regressor(**SMALL, members=2).fit(twins, X[:, 0] + 0.2 * NOISE)
    rows = Rows(from_frame(twins), X[:, :1], np.ones(900))
    held_out = HeldOut.of(model.model_, rows, None)
    asked, judged = [], experiments.judged
    probe = experiments.Probe(model.model_, held_out, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "judged", lambda *given: asked.append(given[1]) or judged(*given))
        effects.effect(probe, held_out, held_out.table, "1", ["y"], "regression")
    matrices = held_out.matrix, np.concatenate(asked)
    usual, tried = (np.quantile(np.abs(x[:, 0] - x[:, 1]), 0.95) for x in matrices)
    assert tried < 2 * usual


def test_dates_that_stand_for_never_are_drawn():
    end = np.where(NOISE > 0.5, np.datetime64("9999-12-31"), np.datetime64("2024-01-01") + np.arange(900))
    table, y = {"end": end, "a": X[:, 0]}, 3 * (NOISE > 0.5) + X[:, 0]
    report = backpass.Regressor(**SMALL, members=2).fit(table, y).report(table, y)
    assert report.effects[0].values[-1] == "9999-12-31" and "9999-12-31" in report.html


def test_an_early_end_is_reported():
    stopped = backpass.Regressor(**SMALL).fit(X, SUM, callback=lambda epoch: epoch.number == 3)
    assert "stopped after 3 of 30" in repr(stopped.report(X, SUM))
    assert "still falling" in repr(backpass.Regressor(**SMALL | {"epochs": 2}).fit(X, SUM).report(X, SUM))


@pytest.mark.parametrize(("activation", "state"), [("relu", "dead"), ("sigmoid", "saturated")])
def test_idle_units_are_counted(activation, state):
    model = backpass.Regressor(**SMALL, members=1, activation=activation).fit(X, SUM)
    weights = model.model_.members[0].weights
    weights.W[0][:], weights.b[0][:] = 0, [-50] * 12 + [0.5] * 4
    report = model.report(X, SUM)
    assert getattr(report.layers[0], state) == 0.75
    assert f"% {state}" in repr(report)


@pytest.mark.parametrize(
    ("kind", "features", "y", "options"),
    [
        (backpass.Classifier, sparse.csr_array(X * (X > 0)), X[:, :2] > 0, {}),
        (backpass.Regressor, X[:, :2], SUM, {"validation": (X[:50, :2], SUM[:50])}),
        (backpass.Regressor, X[:, :1], X[:, :2], {"split_by": NOISE}),
        (backpass.Classifier, X[:4, :1], [0, 1, 0, 1], {}),
    ],
    ids=["sparse labels", "validation", "by time", "four rows"],
)
def test_every_kind_of_training_has_a_page(kind, features, y, options, tmp_path):
    model = kind(**SMALL | {"epochs": 2}).fit(features, y, report=tmp_path / "r.html", **options)
    assert f"{model.metrics_['rows']} held-out rows" in (tmp_path / "r.html").read_text("utf-8")


def test_the_page_opens_offline_and_users_text_stays_text(tmp_path):
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("chromium is not on PATH")
    names = ["<script>alert(1)</script>", "$\\x$ [bold] 名前 \x01" + "long" * 40]
    frame = pd.DataFrame(X[:, :2], columns=names).assign(
        email=[f"user{i}@example.org" for i in range(len(X))]
    )
    y = pd.Series(np.where(SUM > 0, "</svg><img src=x>", "$\\y$"), name="<b>won</b>")
    backpass.Classifier(**SMALL).fit(frame, y, report=tmp_path / "r.html")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=path).new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (tmp_path / "r.html").as_uri())
        assert page.inner_text("h1") == "Predicting <b>won</b>"
        assert names[0] in page.inner_text("#columns")
        assert "Left out" in page.inner_text("#columns")
        assert "example.org" not in page.content()
        assert page.locator("script").count() == 0
        assert page.get_by_alt_text("Decision boundary").count() == 1
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.set_viewport_size({"width": 380, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.evaluate("[...document.querySelectorAll('img, table')].every(x => x.offsetWidth <= 380)")
        page.emulate_media(color_scheme="dark")
        background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        assert background == "rgb(26, 26, 26)"
    assert [url for url in requests if not url.startswith("data:")] == [address]
