"""Where the drop-ins add to scikit-learn's estimators, or differ from them on purpose."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from backpass import DivergenceError, Huber, MLPClassifier, MLPRegressor, Quantile
from backpass.engine.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
random = np.random.default_rng(0)
X = random.normal(size=(300, 4))
number = X[:, 0] + X[:, 1] ** 2
label = (number > 1).astype(int)


def classifier(**options):
    return MLPClassifier(**{"hidden_layer_sizes": 9, "max_iter": 20, "random_state": 0} | options)


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_ctrl_c_propagates_and_leaves_a_usable_model(options, monkeypatch):
    real, calls = Trainer.epoch, iter(range(30))
    monkeypatch.setattr(
        Trainer,
        "epoch",
        lambda *arguments: real(*arguments) if next(calls, None) is not None else interrupt(),
    )

    def interrupt():
        raise KeyboardInterrupt

    model = classifier(max_iter=500, learning_rate_init=0.05, n_iter_no_change=99, tol=0, **options)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, label)
    assert 0 < model.n_iter_ <= 30
    assert model.score(X, label) > 0.85


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ({"loss": "poisson"}, (X, number), "targets of 0 or more"),
        ({}, (X, number, -np.ones(300)), "Negative"),
        ({}, (np.where(X.max() == X, np.nan, X), number), "X contains NaN"),
        ({"activation": "tanh"}, (np.where(X.max() == X, np.inf, X), number), "X contains infinity"),
        ({"early_stopping": True}, (np.where(X.max() == X, -np.inf, X), number), "X contains infinity"),
        ({"solver": "lbfgs"}, (np.where(X.max() == X, np.nan, X), number), "X contains NaN"),
        ({}, (np.ma.masked_less(X, 0), number), "masked"),
        ({}, (X, np.ma.masked_less(number, 0)), "masked"),
        ({"loss": "cross_entropy"}, (X, number), "for classes"),
        ({"activation": "rleu"}, (X, number), "did you mean 'relu'"),
        ({"hidden_layer_sizes": (3, 0)}, (X, number), "must be > 0"),
        ({"solver": "lbfgs", "dropout": 0.1}, (X, number), "dropout needs"),
        ({"n_jobs": 0}, (X, number), "n_jobs"),
    ],
)
def test_bad_input_is_refused_and_the_last_model_is_kept(options, arguments, cause):
    model = MLPRegressor(max_iter=2).fit(X, number)
    before, defaults = model.predict(X), model.get_params()
    with pytest.raises(ValueError, match=cause):
        model.set_params(**options).fit(*arguments)
    assert np.array_equal(model.set_params(**defaults).predict(X), before)


def test_a_batch_of_zero_weights_is_skipped():
    weights = np.repeat([0.0, 1.0], 150)
    model = classifier(batch_size=50, shuffle=False).fit(X, label, sample_weight=weights)
    assert np.array_equal(
        model.coefs_[0], classifier(batch_size=50, shuffle=False).fit(X[150:], label[150:]).coefs_[0]
    )


def test_a_warm_start_on_new_data_trains_after_convergence():
    model = classifier(max_iter=2000, learning_rate_init=0.02, warm_start=True).fit(X, label)
    assert model.n_iter_ < 2000
    assert model.fit(X, 1 - label).score(X, 1 - label) > 0.95


def test_a_new_learning_rate_is_honoured_by_partial_fit():
    model = classifier().partial_fit(X, label, classes=[0, 1])
    before = model.coefs_[0].copy()
    model.set_params(learning_rate_init=1e-12).partial_fit(X, label)
    assert 0 < np.abs(model.coefs_[0] - before).max() < 1e-10


def test_divergence_stops_at_once_names_the_rate_and_leaves_no_model():
    model = MLPRegressor(solver="sgd", activation="identity", max_iter=2).fit(X, number)
    with pytest.raises(DivergenceError, match="learning rate, 9, is too high"):
        model.set_params(learning_rate_init=9, max_iter=10**9, n_iter_no_change=np.inf).fit(X, number)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_diverged_partial_fit_loses_nothing():
    model = MLPRegressor(solver="sgd", batch_size=5, random_state=0).partial_fit(X, number)
    before = model.predict(X)
    with pytest.raises(DivergenceError):
        model.partial_fit(X * 1e200, number)
    assert np.array_equal(model.predict(X), before)
    assert np.isfinite(model.partial_fit(X, number).predict(X)).all()


@pytest.mark.parametrize("y", [label, label + (number > 2), np.c_[label, 1 - label]])
def test_log_probabilities_stay_finite_far_from_the_boundary(y):
    model = classifier().fit(X, y)
    logs, probabilities = model.predict_log_proba(X * 1e5), model.predict_proba(X * 1e5)
    assert np.isfinite(logs).all()
    assert (logs[probabilities == 0] < -30).all() and (probabilities == 0).any()


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (
            classifier(),
            (np.c_[X, 1.7e9 + np.arange(300)], label),
            "column 4 of X reaches 1.7e.09.*backpass.Classifier",
        ),
        (MLPRegressor(random_state=0), (X, number * 1e-3), "targets vary by only.*backpass.Regressor"),
        (MLPRegressor(random_state=0), (X, number + 1e5), "targets reach"),
    ],
)
def test_a_fit_no_better_than_a_constant_says_why(model, arguments, cause):
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(*arguments)
    assert pytest.ExceptionInfo.from_exc_info((Warning, caught[-1].message, None)).match(cause)
    assert caught[-1].filename == __file__


def test_a_good_fit_is_silent():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert classifier(max_iter=2000, learning_rate_init=0.02).fit(X, label).score(X, label) > 0.95


@pytest.mark.parametrize("twin", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_edited_and_assigned_weights_are_honoured(twin):
    model = twin(MLPRegressor(hidden_layer_sizes=3, max_iter=2).fit(X, number))
    model.coefs_[1][:] = 0
    model.intercepts_[1] = np.array([7.0])
    assert model.predict(X[:2]).tolist() == [7, 7]
    mine = model.coefs_ = [np.ones((4, 3)), np.ones((3, 1))]
    model.intercepts_[0][:] = 0
    mine[0] *= 2
    assert model.predict(np.ones((1, 4))) == 31
    assert model.partial_fit(X, number).predict(np.ones((1, 4))) == pytest.approx(31, abs=0.2)


def test_weights_of_the_wrong_shape_are_refused():
    model = classifier().fit(X, label)
    model.coefs_[1] = np.ones((8, 1))
    for use in lambda: model.predict(X), lambda: model.partial_fit(X, label):
        with pytest.raises(ValueError, match=r"coefs_ has the shapes \[\(4, 9\), \(8, 1\)\]"):
            use()


def test_a_pickled_model_goes_on_to_the_same_bits():
    model = classifier().fit(X, label)
    twin = pickle.loads(pickle.dumps(model))
    assert np.array_equal(twin.partial_fit(X, label).coefs_[0], model.partial_fit(X, label).coefs_[0])


@pytest.mark.parametrize(
    ("class_weight", "factors"), [({1: 5}, [1, 5]), ("balanced", 150 / np.bincount(label))]
)
def test_class_weights_are_sample_weights(class_weight, factors):
    by_row = classifier().fit(X, label, sample_weight=np.take(factors, label))
    np.testing.assert_allclose(
        classifier(class_weight=class_weight).fit(X, label).coefs_[0], by_row.coefs_[0]
    )


def test_dropout_is_seeded_and_only_in_training():
    first, second = (classifier(dropout=0.5).fit(X, label) for _ in range(2))
    assert np.array_equal(first.coefs_[0], second.coefs_[0])
    assert not np.allclose(first.coefs_[0], classifier().fit(X, label).coefs_[0])
    logits = (
        np.maximum(X @ first.coefs_[0] + first.intercepts_[0], 0) @ first.coefs_[1] + first.intercepts_[1]
    )
    np.testing.assert_allclose(first.predict_proba(X)[:, 1:], 1 / (1 + np.exp(-logits)))


@pytest.mark.parametrize("loss", ["absolute_error", "huber", Huber(0.3), Quantile(0.5)])
def test_robust_losses_ignore_outliers(loss):
    spoilt = np.where(np.arange(300) % 20, number, 1000)
    model = MLPRegressor(loss, 30, "gelu", learning_rate_init=0.02, tol=0, random_state=0).fit(X, spoilt)
    assert model.score(X, number) > 0.9
