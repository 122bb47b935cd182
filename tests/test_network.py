import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from backpass import LBFGS, SGD, Adam, AdamW, DivergenceError, InputError, Network, Quantile

random = np.random.default_rng(0)
X = random.normal(size=(120, 3))
y = X[:, 0] * X[:, 1] > 0


def small(**options):
    return Network([3, 8, 1], ["tanh", "sigmoid"], seed=0, **options)


def test_logistic_regression_reaches_scikit_learns_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    net = Network([30, 1], seed=0).fit(scale(X), y, LBFGS(1e-10), epochs=1000, l2=2)
    right = LogisticRegression(alpha=2, tol=1e-10).fit(scale(X), y)
    np.testing.assert_allclose(net.W[0], right.coef_, atol=2e-3)
    assert net.history[-1] == net.cost(scale(X), y, l2=2)


def test_gradient_descent_reaches_ridge_regression():
    Y = X @ random.normal(size=(3, 2)) + 1
    net = Network([3, 2], "identity", "squared_error", seed=0).fit(X, Y, SGD(0.3), epochs=300, l2=5)
    np.testing.assert_allclose(net.W[0], Ridge(5).fit(X, Y).coef_, atol=1e-9)


@pytest.mark.parametrize("batch_size", [1, 16, None, 1000])
@pytest.mark.parametrize(
    "optimizer", [SGD(0.03, 0.9), SGD(0.03, 0.9, nesterov=True), Adam(0.02), AdamW(0.02)]
)
def test_every_optimizer_and_batch_size_learns_a_product(optimizer, batch_size):
    net = small().fit(X, y, optimizer, epochs=1500, batch_size=batch_size, schedule="cosine")
    assert np.mean((net.predict(X)[:, 0] > 0.5) == y) > 0.95
    assert len(net.history) == 1500


def test_the_quantile_loss_finds_the_quantile():
    values = random.exponential(size=2001)
    net = Network([1, 1], "identity", Quantile(0.9)).fit(
        0 * values[:, None], values, Adam(0.1), 500, schedule="linear"
    )
    assert net.b[0][0] == pytest.approx(np.quantile(values, 0.9), abs=0.02)


def test_a_full_batch_step_is_minus_the_rate_times_the_gradient():
    net = small()
    before, slope, cost = net.to_theta(), net.gradients(X, y, 0.5, "sum"), net.cost(X, y, 0.5, "sum")
    net.fit(X, y, SGD(0.01), epochs=1, l2=0.5, reduction="sum")
    for old, new, dW, db in zip(before, net.to_theta(), slope.dW, slope.db, strict=True):
        np.testing.assert_allclose(new, old - 0.01 * np.column_stack([db, dW]), atol=1e-14)
    assert net.history == [cost]


def test_whole_row_weights_are_repeated_rows():
    counts = random.integers(0, 4, len(X))
    weighted = small().gradients(X, y, l2=1, sample_weight=counts)
    np.testing.assert_allclose(
        weighted.dW[0], small().gradients(X.repeat(counts, 0), y.repeat(counts), l2=1).dW[0]
    )


def test_theta_weights_and_pickles_all_give_the_same_network():
    net = small().fit(X, y, epochs=3)
    names = ["tanh", "sigmoid"]
    columns = [b[:, None] for b in net.b]
    for twin in (
        Network.from_theta(net.to_theta(), names),
        Network.from_weights(net.W, columns, names),
        pickle.loads(pickle.dumps(net)),
    ):
        assert np.array_equal(twin.predict(X), net.predict(X))
        twin.W[1][:] = 0
        assert np.ptp(twin.predict(X)) == 0 < np.ptp(net.predict(X))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: np.tile(a, 2)[:, : a.shape[1]],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f8"),
        lambda a: np.frombuffer(b"." + a.tobytes(), offset=1).reshape(a.shape),
        np.int8,
        np.bool_,
        np.ndarray.tolist,
    ],
)
def test_every_kind_of_array_gives_the_same_bits(form):
    bits, labels = 1.0 * (X > 0), 1.0 * y[:, None]
    right = small().fit(bits, labels, epochs=2, batch_size=9).predict(bits)
    assert np.array_equal(
        small().fit(form(bits), form(labels), epochs=2, batch_size=9).predict(form(bits)), right
    )


def test_sparse_input_is_never_made_dense():
    rows = np.arange(200_000)
    wide = sparse.coo_array(
        (np.ones(len(rows)), (rows, rows)), shape=(len(rows), 1_000_000)
    )  # 800 GB if dense
    net = Network([1_000_000, 1], dtype="f4", seed=0).fit(wide, rows % 2, Adam(0.5), epochs=1)
    assert np.array_equal(net.predict(wide)[:, 0] > 0.5, rows % 2)


def with_cell(array, value):
    array = np.array(array, float)
    array[(7, 2)[: array.ndim]] = value
    return array


def malformed(**parts):
    matrix = sparse.csr_matrix(X)
    for name, (place, value) in parts.items():
        getattr(matrix, name)[place] = value
    return matrix


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": with_cell(X, np.nan)}, r"X contains NaN, first at \[7, 2\]"),
        ({"X": sparse.csr_array(with_cell(X, np.inf))}, r"X contains infinity.*\[7, 2\]"),
        ({"X": X[:, :2]}, "3 columns"),
        ({"X": X[0]}, "a row per example"),
        ({"X": X[:0], "Y": y[:0]}, "no rows"),
        ({"X": [[1, 2, 3], [4]]}, "rectangular"),
        ({"X": X.astype(str)}, "real numbers"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": np.ma.masked_less(X, 0)}, "masked"),
        ({"X": malformed(indices=(5, 3))}, "indices must lie from 0 to 2"),
        ({"X": malformed(indices=(5, -1))}, "indices must lie"),
        ({"X": malformed(indptr=(5, 10**6))}, "indptr"),
        ({"Y": y[:-1]}, r"Y must have shape \(120, 1\)"),
        ({"Y": with_cell(y, np.nan)}, "Y contains NaN"),
        ({"Y": 2 * y}, "from 0 to 1"),
        ({"sample_weight": -np.ones(120)}, "Negative"),
        ({"sample_weight": np.zeros(120)}, "all zero"),
        ({"sample_weight": [1, 2]}, "shape"),
        ({"epochs": 0}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2.5}, "batch_size"),
        ({"l2": -1}, "l2"),
        ({"dropout": 1}, "dropout"),
        ({"dropout": [0.1, 0.1]}, "each of 1 hidden"),
        ({"reduction": "summ"}, "did you mean 'sum'"),
        ({"schedule": "cosin"}, "did you mean 'cosine'"),
        ({"optimizer": "adam"}, r"Adam\(...\)"),
        ({"optimizer": LBFGS(), "batch_size": 5}, "full batch"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(change, cause):
    net = small()
    with pytest.raises(InputError, match=cause):
        net.fit(**{"X": X, "Y": y} | change)
    assert np.array_equal(net.predict(X), small().predict(X))


@pytest.mark.parametrize("rows", [8, 120])
def test_prediction_refuses_a_nan_and_then_works_again(rows):
    net = small()
    with pytest.raises(InputError, match=r"NaN, first at \[7, 2\]"):
        net.predict(with_cell(X, np.nan)[:rows])
    assert net.predict(X[:rows]).shape == (rows, 1)
    assert net.predict(X[:0]).shape == (0, 1)


@pytest.mark.parametrize(
    ("Y", "cause"),
    [([0, 3], "class numbers from 0 to 2"), ([0, 0.5], "class numbers"), ([[1, 1, 0]] * 2, "sum to 1")],
)
def test_softmax_targets_are_checked(Y, cause):
    with pytest.raises(InputError, match=cause):
        Network([3, 3], "softmax").cost(X[:2], Y)


def test_weights_that_do_not_fit_together_are_named():
    with pytest.raises(InputError, match="W2 takes 3 inputs, but the layer before has 2 units"):
        Network.from_weights([np.ones((2, 3)), np.ones((1, 3))], [[0, 0], [0]])
    with pytest.raises(InputError, match="NaN or an infinity, in b1"):
        Network.from_theta([[[np.nan, 1]]])


def test_a_network_too_large_for_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"parameters needs .* GiB of memory"):
        Network([10**6, 10**7, 1])


@pytest.mark.parametrize(
    ("size", "rate", "cause"),
    [(1, 50, "the learning rate, 50, is too high"), (1e6, 0.01, "column 0 of X reaches")],
)
def test_divergence_names_its_cause_and_keeps_the_weights(size, rate, cause):
    net = Network([3, 5, 1], "identity", "squared_error", seed=0)
    before = net.predict(X)
    with pytest.raises(DivergenceError, match=cause):
        net.fit(X * [size, 1, 1], y, SGD(rate), epochs=10**9)
    assert np.array_equal(net.predict(X), before)
