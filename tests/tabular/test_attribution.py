import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import backpass
from backpass.maths import piecewise_linear

pytestmark = pytest.mark.filterwarnings("ignore:left out")
SMALL = {"width": 32, "depth": 2, "epochs": 25, "random_state": 0}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1200, 6))
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(
    same=1.0,
    plan=RANDOM.choice(["Basic", "Pro"], len(X), p=[0.7, 0.3]),
    day=pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(400, size=len(X)), "D"),
    f=np.where(X[:, 5] > 1, np.nan, X[:, 5]),
)
AMOUNT = 300 * FRAME.a - 200 * (FRAME.c > 0.5) + 400 * (FRAME.plan == "Pro")


def test_each_column_gets_its_own_term_of_a_sum():
    found = backpass.Regressor(**SMALL).fit(FRAME, AMOUNT).attribute(FRAME[:200])
    truth = 0 * FRAME[:200].isna().astype(float)
    truth = truth.assign(
        a=300 * (FRAME.a - FRAME.a.median()), c=-200 * (FRAME.c > 0.5), plan=400 * (FRAME.plan == "Pro")
    )
    assert found.columns == list(FRAME)
    assert np.abs(found.values - truth.to_numpy()).mean(axis=0).max() < 15
    assert not found.values[:, found.columns.index("same")].any()


@pytest.mark.parametrize(
    ("model", "y", "output"),
    [
        (backpass.Classifier(**SMALL), AMOUNT > 0, None),
        (backpass.Classifier(**SMALL), np.array(list("xyz"))[X[:, :3].argmax(axis=1)], "y"),
        (backpass.Classifier(**SMALL), X[:, :2] > 0, 1),
        (backpass.Regressor(**SMALL, loss="poisson"), np.exp(X[:, 0]), None),
        (backpass.Regressor(**SMALL), X[:, :2] * [1, 50], 1),
    ],
)
def test_the_parts_sum_to_the_distance_from_the_baseline_rows_prediction(model, y, output):
    found = model.set_params(members=2).fit(FRAME, y).attribute(rows := FRAME[:60], output)
    predict = getattr(model, "predict_proba", model.predict)
    change = predict(rows).reshape(60, -1) - predict(found.baseline_row).reshape(1, -1)
    chosen = np.searchsorted(getattr(model, "classes_", [0, 1]), found.output)
    np.testing.assert_allclose(found.values.sum(axis=1), change[range(60), chosen], rtol=0.01, atol=1e-5)


def test_the_parts_are_those_of_a_fine_sum_of_differences():
    model = backpass.Classifier(**SMALL, members=1).fit(X, X[:, :3].argmax(axis=1))
    found, [(weights, code)] = model.attribute(X[:1], 2, baseline=X[1:2]), model.model_.members
    net = backpass.Network.from_weights([W.T for W in weights.W], weights.b, weights.architecture.activations)
    end, start = piecewise_linear.inputs(model.model_.encoded(X[:2], print), code.array).astype(float)
    path = np.linspace(start, end, 2000)
    steps = [(end - start) * (code.array[0] == column) / 1999 for column in range(6)]
    fine = [(net.predict(path + step / 2) - net.predict(path - step / 2))[:, 2].sum() for step in steps]
    np.testing.assert_allclose(found.values[0], fine, atol=0.03 * np.abs(fine).sum())


def test_a_sparse_row_is_explained_by_its_entries():
    rows = sparse.csr_array(X * (X > 0.5))
    model = backpass.Regressor(**SMALL, members=1).fit(rows, rows[:, [2]].toarray().ravel())
    found = model.attribute(rows[:50])
    assert abs(found.values).sum(axis=0).argmax() == 2
    assert found.values.nnz <= rows[:50].nnz
    np.testing.assert_allclose(found.values.sum(axis=1), found.prediction - found.baseline, atol=1e-5)


def test_mistakes_are_named():
    model = backpass.Regressor(epochs=1, members=1).fit(X, X[:, :2])
    for options, cause in ({}, "choose one"), ({"output": 5}, "unknown output"), ({"baseline": X}, "one row"):
        with pytest.raises(backpass.InputError, match=cause):
            model.attribute(X, **options)


@pytest.mark.parametrize(("last", "loss"), [("softmax", "cross_entropy"), ("tanh", "squared_error")])
def test_input_gradients_match_differences(last, loss):
    net, rows, Y = backpass.Network([6, 5, 4, 3], ["gelu", "sigmoid", last], loss, seed=0), X[:3], np.eye(3)

    def differences(f):
        return np.transpose([(f(rows + step) - f(rows - step)) / 2e-6 for step in 1e-6 * np.eye(6)])

    for ours, f in (
        (net.input_gradients(rows, output=1), lambda x: net.predict(x)[:, 1]),
        (net.input_gradients(rows), lambda x: net.predict(x).max(axis=1)),
        (net.input_gradients(rows, Y), lambda x: np.array([net.cost(x[[i]], Y[[i]]) for i in range(3)])),
    ):
        np.testing.assert_allclose(ours, differences(f), atol=1e-7)
