"""`Classifier` and `Regressor` on data that a plain network fails on."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, special
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from backpass import Classifier, InputError, Quantile, Regressor

pytestmark = pytest.mark.filterwarnings("ignore:left out")
QUICK = {"random_state": 0, "width": 32, "depth": 2, "epochs": 30}


def problem(rows=600, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 4))
    return X, X[:, 0] + X[:, 1] ** 2 - 1


def mixed(rows=400, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "age": np.where(random.random(rows) < 0.1, np.nan, random.uniform(18, 80, rows).round(1)),
            "town": random.choice(["Oslo", "Lima", "Pune", None], rows),
            "member": random.random(rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
            "same": 1,
            "remark": [f"the customer said that order {i} came a day late" for i in range(rows)],
        }
    )
    y = 2.0 * frame.age.isna() + (frame.town == "Oslo") + frame.member + 2 * (frame.day.dt.day_of_week >= 5)
    return frame, y.to_numpy()


X, number = problem()
NEW_X, new_number = problem(2000, seed=1)


@pytest.mark.parametrize(("size", "offset"), [(1e-3, 0), (1, 1e9), (1e150, 0)])
def test_targets_of_any_scale_are_learned(size, offset):
    model = Regressor(random_state=0).fit(X, number * size + offset)
    assert model.score(NEW_X, new_number * size + offset) > 0.95


@pytest.mark.parametrize("extra", [lambda n: 1.7e9 + 3607.0 * np.arange(n), np.arange])
@pytest.mark.filterwarnings("ignore:.*unlike its training")
def test_a_unix_time_or_a_row_number_does_no_harm(extra):
    column = extra(len(X) + len(NEW_X))
    model = Classifier(random_state=0).fit(np.c_[column[: len(X)], X], number > 0)
    assert model.score(np.c_[column[len(X) :], NEW_X], new_number > 0) > 0.94


def test_one_999999_cell_does_no_harm_in_a_feature_and_is_refused_in_the_target():
    spoilt, target = X.copy(), number.copy()
    spoilt[5, 0] = target[9] = 999_999
    with pytest.raises(InputError, match="row 10: 999999 lies far above"):
        Regressor(random_state=0).fit(spoilt, target)
    target[9] = number[9]
    model = Regressor(random_state=0).fit(spoilt, target)
    assert model.score(NEW_X, new_number) > 0.95


def test_two_percent_of_positives_are_found():
    def rare(rows, seed):
        X = np.random.default_rng(seed).normal(size=(rows, 10))
        return X, X[:, 0] + X[:, 1] + 0.4 * np.random.default_rng(seed + 9).normal(size=rows) > 3

    (X, y), (new_X, new_y) = rare(3000, 0), rare(20_000, 1)
    assert 0.015 < y.mean() < 0.025
    assert roc_auc_score(new_y, Classifier(random_state=0).fit(X, y).predict_proba(new_X)[:, 1]) > 0.97


def test_features_of_any_scale_give_the_same_model():
    plain = Regressor(**QUICK).fit(X, number).predict(X)
    sizes = [2.0**-900, 2.0**900, 2.0**20, 1]
    assert np.array_equal(Regressor(**QUICK).fit(X * sizes, number).predict(X * sizes), plain)


def test_every_kind_of_column_is_used_or_left_out_with_a_word():
    with pytest.warns(UserWarning, match="left out") as caught:
        model = Regressor(random_state=0).fit(*mixed())
    assert list(model.left_out_) == ["id", "same", "remark"]
    assert all(any(repr(name) in str(warning.message) for warning in caught) for name in model.left_out_)
    assert model.score(*mixed(seed=1)) > 0.97


def test_frames_of_every_library_give_the_same_predictions():
    frame, y = mixed()
    right = Regressor(**QUICK).fit(frame, y).predict(frame)
    for other in pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.astype({"town": "category"}):
        assert np.array_equal(Regressor(**QUICK).fit(other, y).predict(other), right)


def test_columns_are_matched_by_name():
    frame, y = mixed()
    model = Regressor(**QUICK).fit(frame, y)
    shuffled = frame.iloc[:, ::-1].assign(extra="x").drop(columns=["id", "same"])
    assert np.array_equal(model.predict(shuffled), model.predict(frame))
    assert np.array_equal(model.predict(frame.iloc[7:8]), model.predict(frame)[7:8])
    with pytest.warns(UserWarning, match="unlike its training"):
        assert np.isfinite(model.predict(frame.assign(town="Kyiv", age=1e300))).all()
    with pytest.raises(InputError, match='needs the column "age"'):
        model.predict(frame.drop(columns="age"))


def test_an_array_and_its_rows_as_lists_are_encoded_alike():
    gappy = np.where(X > 2, np.nan, X)
    model = Regressor(**QUICK).fit(gappy, number)
    assert np.array_equal(model.predict(gappy), model.predict(gappy.tolist()))


def test_a_category_of_many_levels_is_learned_and_a_useless_one_is_not():
    def shops(seed, rows=4000):
        random = np.random.default_rng(seed)
        shop, noise = random.integers(400, size=(2, rows))
        y = np.random.default_rng(99).normal(size=400)[shop] + 0.5 * random.normal(size=rows)
        return {"shop": [f"s{i}" for i in shop], "noise": [f"n{i}" for i in noise]}, y

    model = Regressor(**QUICK).fit(*shops(0))
    assert (score := model.score(*shops(1))) > 0.7
    assert model.metrics_["model"]["r2"] < score + 0.03


def test_probabilities_are_calibrated():
    chance, new_chance = special.expit(number), special.expit(new_number)
    model = Classifier(random_state=0).fit(X, np.random.default_rng(3).random(len(X)) < chance)
    assert np.abs(model.predict_proba(NEW_X)[:, 1] - new_chance).mean() < 0.08


def test_reported_scores_are_not_flattered_on_noise():
    random = np.random.default_rng(0)
    scores = [
        Classifier(**QUICK).fit(random.normal(size=(200, 30)), random.permutation(200) % 2).metrics_
        for _ in range(8)
    ]
    assert np.mean([s["model"]["accuracy"] for s in scores]) < 0.53
    assert np.mean([s["model"]["log_loss"] - s["baseline"]["log_loss"] for s in scores]) > 0


def test_reported_scores_foretell_new_rows():
    model = Classifier(random_state=0).fit(X, number > 0)
    assert model.metrics_["rows"] == len(X)
    assert model.metrics_["model"]["accuracy"] == pytest.approx(model.score(NEW_X, new_number > 0), abs=0.04)
    assert model.metrics_["baseline"]["log_loss"] == pytest.approx(
        log_loss(number > 0, [np.mean(number > 0)] * len(X))
    )


def test_groups_keep_a_customers_rows_out_of_its_own_score():
    customer = np.repeat(np.arange(60), 10)
    frame = pd.DataFrame(X[customer] + 0.01 * X, columns=list("abcd"))  # alike, and yet no copies
    y = np.random.default_rng(0).random(60)[customer] > 0.5
    assert Classifier(random_state=0).fit(frame, y).metrics_["model"]["accuracy"] > 0.95
    by_values = Classifier(random_state=0).fit(frame, y, groups=customer)
    by_name = Classifier(random_state=0).fit(frame.assign(customer=customer), y, groups="customer")
    assert by_values.metrics_ == by_name.metrics_
    assert by_name.metrics_["model"]["accuracy"] < 0.7
    assert np.array_equal(by_name.predict(frame), by_values.predict(frame))


def test_splitting_by_time_scores_the_latest_rows_and_still_learns_from_them():
    time = np.random.default_rng(0).permutation(len(X)) / 7
    y = X[:, 0] + X[:, 1] + 10 * (time > 0.92 * time.max())
    model = Regressor(random_state=0).fit(np.c_[X, time], y, split_by=time)
    assert model.metrics_["rows"] == len(X) // 12
    assert model.metrics_["model"]["rmse"] > 8
    beyond_the_sum = model.predict(np.c_[X, time]) - X[:, 0] - X[:, 1]
    assert beyond_the_sum[time > 0.92 * time.max()].mean() > 5


def test_a_validation_set_takes_the_place_of_the_folds():
    model = Regressor(**QUICK).fit(X, number, validation=(NEW_X, new_number))
    assert model.metrics_["rows"] == len(NEW_X)
    assert model.metrics_["model"]["r2"] == pytest.approx(model.score(NEW_X, new_number), abs=0.01)


def test_ten_rows_and_a_class_of_two_rows_work():
    ten = np.arange(10.0)[:, None] ** 1.1
    assert Classifier(random_state=0).fit(ten, list("aaaaabbbbb")).predict([[0], [12]]).tolist() == ["a", "b"]
    assert Regressor(random_state=0).fit(ten, 3 * ten[:, 0]).score(ten, 3 * ten[:, 0]) > 0.9
    labels, far = np.where(number > 0, "high", "low"), X.copy()
    labels[:2], far[:2] = "rare", 6
    model = Classifier(random_state=0).fit(far, labels)
    assert model.classes_.tolist() == ["high", "low", "rare"]
    assert model.predict(far[:2]).tolist() == ["rare", "rare"]


def test_many_labels_and_many_outputs_are_learned_together():
    assert Classifier(random_state=0).fit(X, X[:, :3] > 0).score(NEW_X, NEW_X[:, :3] > 0) > 0.9
    sizes = [1e-6, 1e6]
    assert Regressor(random_state=0).fit(X, X[:, :2] * sizes).score(NEW_X, NEW_X[:, :2] * sizes) > 0.97


def test_weights_shift_the_probabilities():
    blank, y = np.random.default_rng(0).normal(size=(2000, 1)), np.arange(2000) % 5 == 0
    for options, weights, share in (
        ({}, None, 0.2),
        ({"class_weight": "balanced"}, None, 0.5),
        ({}, 1 + 15 * y, 0.8),
    ):
        model = Classifier(**QUICK, **options).fit(blank, y, weights)
        assert model.predict_proba(blank)[:, 1].mean() == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize(
    ("loss", "factor"),
    [("squared_error", 1), ("poisson", 1), ("absolute_error", np.log(2)), (Quantile(0.9), np.log(10))],
)
def test_each_loss_finds_its_own_statistic(loss, factor):
    random = np.random.default_rng(0)
    size = random.choice([100.0, 300.0], 8000)
    model = Regressor(loss=loss, **QUICK).fit(size[:, None], random.exponential(size))
    np.testing.assert_allclose(model.predict([[100.0], [300.0]]), [100 * factor, 300 * factor], rtol=0.1)


def test_a_sparse_matrix_stays_sparse():
    def words(seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=1500)
        columns = np.c_[random.integers(20, 20_000, (1500, 10)), random.integers(10, size=1500) + 10 * y]
        return sparse.csr_array(
            (random.random(columns.size) + 0.5, columns.ravel(), 11 * np.arange(1501)), (1500, 20_000)
        ), y

    model = Classifier(random_state=0, width=16, epochs=8, members=2).fit(*words(0))
    assert model.score(*words(1)) > 0.97


def test_a_wide_table_is_not_blown_up():
    wide = np.random.default_rng(0).integers(256, size=(100, 784))
    model = Classifier(random_state=0, epochs=1).fit(wide, wide[:, 0] > 128)
    assert {member.weights.architecture.sizes[0] for member in model.model_.members} == {784}


def test_the_bits_do_not_depend_on_the_threads():
    results = [Classifier(**QUICK, n_jobs=n).fit(X, number > 0).predict_proba(X) for n in (1, 2, 5)]
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


def test_it_can_be_searched_over_in_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), Regressor(**QUICK))
    assert (
        GridSearchCV(pipeline, {"regressor__depth": [1, 2], "regressor__epochs": [1, 30]}, cv=2)
        .fit(X, number)
        .best_params_["regressor__epochs"]
        == 30
    )


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (Classifier(), {"y": np.zeros(600, int)}, "only one class"),
        (Classifier(), {"y": number}, "use Regressor"),
        (Classifier(), {"y": ["a", None] * 300}, "NaN or None in 300"),
        (Classifier(), {"y": np.array(["a", 1] * 300, object)}, "mixes text and numbers"),
        (Classifier(class_weight={"Yes": 2}), {"y": ["yes", "no"] * 300}, "names .'Yes'."),
        (Regressor(), {"y": number[:-1]}, "600 rows, but y"),
        (Regressor(), {"y": np.where(number > 3, np.nan, number)}, "y contains NaN"),
        (Regressor(), {"y": ["a"] * 600}, '"a" is not a number'),
        (Regressor(loss="poisson"), {}, "0 or more"),
        (Regressor(), {"X": np.ones((600, 2))}, "no column can be learned from"),
        (Regressor(), {"X": X[:3], "y": number[:3]}, "at least 4 rows"),
        (Regressor(), {"groups": np.arange(600) % 3}, "at least 4 groups"),
        (Regressor(), {"split_by": ["a", "b"] * 300}, "dates or numbers"),
        (Regressor(), {"validation": (X, number[:-1])}, "600 rows, but y"),
        (Regressor(width=0), {}, "width must be"),
        (Regressor(width=10**6), {}, "GiB of memory"),
        (Regressor(dropout=1), {}, "dropout must be"),
        (Regressor(activation="rleu"), {}, "did you mean 'relu'"),
    ],
)
def test_bad_input_names_its_cause(model, arguments, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(**{"X": X, "y": number} | arguments)


FOLDS_DIFFER = {
    f"check_sample_weight_equivalence_on_{form}_data": "a repeated row can fall in two folds"
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [Classifier(**QUICK, members=2), Regressor(**QUICK, members=2)],
    expected_failed_checks=lambda _: FOLDS_DIFFER,
)
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)


def test_a_row_unlike_any_in_training_gets_a_prediction_near_the_targets():
    product = X[:, 0] * X[:, 1]
    model = Regressor(**QUICK, activation="silu", members=2).fit(X, product)
    for member in model.model_.members:
        member.weights.W[-1][:] *= 30
    far, margin = 50 * NEW_X[:200], np.ptp(product) / 2
    with pytest.warns(UserWarning, match="unlike its training"):
        predicted, parts = model.predict(far), model.attribute(far)
    assert (predicted.min(), predicted.max()) == pytest.approx(
        (product.min() - margin, product.max() + margin)
    )
    assert parts.values.sum(axis=1) == pytest.approx(predicted - parts.baseline, abs=1e-3)
