"""The default beside the tool that an expert would pick, on the jobs that each kind of member is for."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LassoCV, LogisticRegressionCV, PoissonRegressor, RidgeCV
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.metrics import root_mean_squared_error as rmse

import backpass
from backpass import Classifier, Regressor
from backpass.tabular import second_order
from backpass.tabular.codes import _jumps
from backpass.tabular.thresholds import Screen

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def kinds(model):
    return model.model_.summary["kinds"]


def split(X, y, rows):
    return (X[:rows], y[:rows]), X[rows:], y[rows:]


@pytest.mark.parametrize(("columns", "used", "peer"), [(20, 20, RidgeCV()), (300, 4, LassoCV(alphas=20))])
def test_a_linear_target_is_fitted_as_well_as_by_ridge_or_the_lasso(columns, used, peer):
    random = np.random.default_rng(0)
    X = random.normal(size=(1120, columns))
    train, X, y = split(X, X[:, :used].sum(axis=1) + random.normal(size=1120), 120)
    model = Regressor(random_state=0).fit(*train)
    assert rmse(y, model.predict(X)) < 1.03 * rmse(y, peer.fit(*train).predict(X))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
def test_linear_classes_are_fitted_as_well_as_by_logistic_regression(classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(3300, 15))
    Z = X @ random.normal(size=(15, classes)) / 2 + random.gumbel(size=(3300, classes))
    train, X, y = split(X, Z.argmax(axis=1), 300)
    models = Classifier(random_state=0), LogisticRegressionCV(scoring="neg_log_loss")
    ours, theirs = (log_loss(y, model.fit(*train).predict_proba(X)) for model in models)
    assert ours < 1.03 * theirs


def test_counts_with_weights_are_fitted_as_well_as_by_poisson_regression():
    random = np.random.default_rng(0)
    X = random.normal(size=(2200, 8))
    train, X, y = split(X, random.poisson(np.exp(1 + X.sum(axis=1) / 4)), 200)
    models, weights = (Regressor(random_state=0, loss="poisson"), PoissonRegressor(alpha=1e-3)), [1, 9] * 100
    ours, theirs = (mean_poisson_deviance(y, x.fit(*train, weights).predict(X)) for x in models)
    assert ours < 1.05 * theirs


def test_a_smooth_function_is_fitted_to_a_few_parts_in_a_thousand_and_alike_on_any_threads():
    X = np.random.default_rng(0).uniform(-1, 1, (700, 2))
    train, X, y = split(X, np.sin(2 * X[:, 0]) * np.exp(X[:, 1]), 150)
    one, two = (Regressor(random_state=0, n_jobs=n).fit(*train) for n in (1, 2))
    assert kinds(one) == {"tanh": 1} and rmse(y, one.predict(X)) < 0.005 * y.std()
    assert np.array_equal(one.predict(X), two.predict(X))


def test_a_faint_signal_in_collinear_columns_is_found():
    random, waves = np.random.default_rng(0), np.cos(np.arange(6)[:, None] * np.linspace(0, 3, 60))
    amounts = random.normal(size=(600, 6))
    X = 3 + amounts * [1, 0.3, 0.1, 0.03, 0.01, 0.003] @ waves + 1e-5 * random.normal(size=(600, 60))
    train, X, y = split(X, amounts[:, 5] + amounts[:, 4] ** 2 / 2 + 0.05 * random.normal(size=600), 150)
    assert rmse(y, Regressor(random_state=0).fit(*train).predict(X)) < 0.15


@pytest.fixture(scope="module")
def sales():
    """Monthly, with a trend and seasons. The model has seen the first ten years of thirteen."""
    random, months = np.random.default_rng(0), np.arange(156)
    X = pd.DataFrame({"date": pd.date_range("2000-01-01", periods=156, freq="MS")})
    X["price"] = random.normal(size=156)
    y = 100 + 2 * months + 15 * np.sin(months * np.pi / 6) - 10 * X.price + 4 * random.normal(size=156)
    return Regressor(random_state=0).fit(X[:120], y[:120], split_by="date"), X, y


def test_a_trend_is_followed_beyond_the_training_rows(sales):
    model, X, y = sales
    assert rmse(y[120:], model.predict(X[120:])) < 7  # it is 50 for a model that stops at the last date


@pytest.mark.parametrize("cell", [{"price": 1e12}, {"price": -1e300}, {"date": pd.Timestamp("2250-01-01")}])
def test_one_odd_cell_gives_no_wild_number(sales, cell):
    model, X, y = sales
    predicted, (low, high) = model.predict(X[:120].assign(**cell)), np.quantile(y[:120], [0, 1])
    assert 0 <= predicted.min() <= predicted.max() <= 2 * high - low + 1e-6
    assert "date" in cell or np.abs(predicted - y[:120]).max() < (high - low) / 2


def test_a_blend_is_saved_explained_and_reported(sales, tmp_path):
    model, X, y = sales
    assert kinds(model).keys() & second_order.KINDS.keys() and sum(kinds(model).values()) == pytest.approx(1)
    model.save(tmp_path / "m")
    assert np.array_equal(backpass.load(tmp_path / "m").predict(X), predicted := model.predict(X))
    assert np.array_equal([model.predict(X[row : row + 1])[0] for row in range(9)], predicted[:9])
    found = model.attribute(X)
    assert found.values.sum(axis=1) == pytest.approx(predicted - found.baseline, abs=1e-2)
    assert np.polyfit(X.price, found.values[:, 1], 1)[0] == pytest.approx(-10, rel=0.15)
    assert list(model.report(X[120:], y[120:]).importance) == ["date", "price"]


def test_whole_numbers_that_are_codes_become_categories_and_amounts_do_not(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"shop": 7000 + 3 * random.integers(300, size=4000), "age": random.integers(90, size=4000)}
    )
    y = random.normal(size=8000)[X.shop] + np.sin(X.age / 12) + 0.3 * random.normal(size=4000)
    Regressor(random_state=0, members=2, epochs=20).fit(X[:3000], y[:3000]).save(tmp_path / "m")
    model = backpass.load(tmp_path / "m")
    assert [category.column for category in model.model_.encoding.categories] == ["shop"]
    assert rmse(y[3000:], predicted := model.predict(X[3000:])) < 0.42
    assert np.array_equal(model.predict(X[3000:].to_numpy(float)), predicted)
    others = model.predict({"shop": [7001, 7000.5, None], "age": [0, 0, 0]})
    assert np.abs(others).max() < 0.6  # none is a shop that it knows


@pytest.mark.parametrize("seed", range(20))
def test_no_smooth_or_useless_amount_is_taken_for_a_code(seed):
    random = np.random.default_rng(seed)
    x = np.floor(random.gamma(2, random.choice([10, 50, 300]), random.choice([300, 5000])))
    y = np.log1p(x) * random.integers(2) + random.choice([0.01, 1]) * random.normal(size=len(x))
    assert not _jumps(x, y[:, None] / y.std())


def test_a_threshold_that_matters_only_beyond_another_is_found():
    a, b = np.random.default_rng(0).integers(200, size=(2, 3000)).astype(float)
    y, everyone = 1.0 * ((a > 180) & (b <= 150)), np.ones(3000, bool)
    first, second = (Screen(x, (y[None] - y.mean()) / y.std(), ordered=True) for x in (a, b))
    found = [second.thresholds(side, 1, is_side=True) for side in first.sides(everyone)]
    assert any(x.size and x[0, 0] <= 150 < x[1, 0] < 153 for x in found)


def test_a_setting_of_the_networks_gives_just_those_networks():
    X = np.random.default_rng(0).normal(size=(60, 2))
    for settings in {"members": 3}, {"epochs": 2}:
        model = Regressor(**settings).fit(X, X[:, 0])
        assert kinds(model) == {"mixed": 1} and len(model.model_.members) == settings.get("members", 12)


def test_epochs_are_numbered_on_and_a_stop_at_any_leaves_a_model():
    X = np.random.default_rng(0).normal(size=(80, 3))
    y, epochs = X[:, 0] * X[:, 1] > 0, []
    Classifier(random_state=0).fit(X, y, callback=epochs.append)
    assert [epoch.number for epoch in epochs] == list(range(1, epochs[-1].epochs + 1))
    for last in 1, epochs[0].epochs + 1:
        model = Classifier(random_state=0).fit(X, y, callback=lambda epoch, last=last: epoch.number == last)
        assert model.model_.shares.sum() == pytest.approx(1) and (last == 1 or model.score(X, y) > 0.8)


@pytest.mark.parametrize("seed", range(8))
def test_any_small_table_gets_a_sound_default_model(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([4, 7, 30]))
    X = random.normal(size=(rows, random.choice([1, 3, 40]))) * 10.0 ** random.integers(-200, 200)
    X[0, 0], X[1, -1] = random.choice([np.nan, 1e300]), 0
    Y = random.poisson(2, (rows, 1 + seed % 2)) + np.eye(rows, 1)
    roles = [{}, {"split_by": np.arange(rows)}, {"validation": (X, Y)}, {"sample_weight": Y[:, 0] + 1}][
        seed // 2
    ]
    model = Regressor(random_state=0, loss="poisson" if seed % 3 else "squared_error").fit(X, Y, **roles)
    assert 0 <= (predicted := model.predict(X * -7)).min() <= predicted.max() <= 2 * Y.max() + 1e-6
