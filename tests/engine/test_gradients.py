from dataclasses import dataclass

import numpy as np
import pytest
from definition import HIDDEN, PAIRS, assert_close, assert_engine_matches, problem
from scipy import sparse

from backpass.engine.examples import Examples
from backpass.engine.gradient import Gradient
from backpass.engine.predictor import predict
from backpass.engine.trainer import Settings
from backpass.maths.activations import ACTIVATIONS, Activation, LeakyReLU
from backpass.maths.losses import Huber, Quantile

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_precisions
@pytest.mark.parametrize("hidden", [*HIDDEN, LeakyReLU(0.3)])
def test_every_activation_matches_the_definition(hidden, dtype):
    for seed in range(12):
        assert_engine_matches(*problem(seed, hidden, dtype=dtype))


@both_precisions
@pytest.mark.parametrize(("output", "loss"), [*PAIRS, ("identity", Huber(0.2)), ("identity", Quantile(0.9))])
def test_every_output_and_loss_matches_the_definition(output, loss, dtype):
    for seed in range(4):
        weights, X, Y = problem(seed, "tanh", output, loss, dtype)
        row_weights = np.random.default_rng(seed).random(len(X))
        assert_engine_matches(weights, X, Y, reduction=["mean", "sum"][seed % 2], row_weights=row_weights)


@both_precisions
def test_random_shapes_match_the_definition_dense_and_sparse(dtype):
    for seed in range(100, 250):
        weights, X, Y = problem(seed, dtype=dtype)
        assert_engine_matches(weights, X, Y, given=[X, sparse.csr_matrix(X), sparse.csc_array(X)][seed % 3])


@pytest.mark.parametrize(
    ("sizes", "rows"),
    [
        ([5, 7, 3], 20_001),
        ([40, 200, 3], 9_000),
        ([300, 520, 300, 70], 1_100),
        ([600, 700, 2], 7),
        ([3, 1030], 40),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_batches_of_many_rounds_and_shards_match_the_definition(sizes, rows, form):
    weights, X, Y = problem(0, sizes=sizes, rows=rows)
    assert_engine_matches(weights, X, Y, given=form(X), n_jobs=3)


def test_class_numbers_stand_for_one_hot_rows():
    weights, X, _ = problem(0, sizes=[4, 5, 19], rows=50)
    labels = np.arange(50) % 19
    results = [
        Gradient(Examples(weights.architecture, weights.dtype, X, Y), Settings())(weights)
        for Y in (labels, np.eye(19)[labels])
    ]
    assert results[0][0] == results[1][0]
    assert np.array_equal(results[0][1].flat, results[1][1].flat)


def test_unsorted_and_repeated_sparse_entries_add_up():
    weights, _, Y = problem(0, sizes=[4, 3], rows=2)
    X = sparse.csr_matrix(([1.0, 2.0, 3.0, 4.0], [3, 0, 3, 1], [0, 3, 4]), shape=(2, 4))
    assert_engine_matches(weights, X.toarray(), Y, given=X)


@both_precisions
def test_a_row_gets_the_same_bits_alone_in_a_crowd_and_as_sparse(dtype):
    weights, X, _ = problem(3, sizes=[150, 140, 70, 5], rows=3000, dtype=dtype)
    together = predict(weights, X)
    assert np.array_equal(together[:40], np.vstack([predict(weights, row[None]) for row in X[:40]]))
    assert np.array_equal(together, predict(weights, sparse.csr_array(X)))
    assert np.array_equal(together[[7, 2]], predict(weights, X, rows=np.array([7, 2])))


@pytest.mark.parametrize("rows", [1, 3000])
def test_a_nan_weight_is_not_hidden_by_a_zero_input(rows):
    weights, X, _ = problem(3, sizes=[150, 140, 70, 5], rows=rows)
    X[:, 9], weights.W[0][9, 0] = 0, np.nan
    assert np.isnan(predict(weights, X)).all()


def test_an_activation_defined_elsewhere_is_compiled_too(monkeypatch):
    monkeypatch.setitem(ACTIVATIONS, "softsign", None)

    @dataclass(frozen=True)
    class Softsign(Activation):
        name = "softsign"

        def value(self, z):
            return z / (1 + np.abs(z))

        def slope(self, z, a):
            return (1 - np.abs(a)) ** 2

    assert_engine_matches(*problem(0, "softsign", sizes=[5, 9, 3]))


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_huge_logits_give_an_exact_cost(output):
    weights, X, Y = problem(0, output=output, sizes=[3, 4], rows=9)
    assert_engine_matches(weights, X * 1e6, Y)
    assert_close(predict(weights, X * 1e6, wanted="logits"), X * 1e6 @ weights.W[0] + weights.b[0])


@pytest.mark.parametrize("seed", range(30))
def test_a_class_is_the_first_largest_logit_and_any_count_of_rows_gives_the_same_bits(seed):
    weights, X, _ = problem(seed, dtype=[np.float32, np.float64][seed % 2])
    weights.W[-1][:, -1], weights.b[-1][-1] = weights.W[-1][:, 0], weights.b[-1][0]  # a tie
    X = np.resize(X * (X > 0), (3000, X.shape[1]))
    Z = predict(weights, X, wanted="logits")
    for rows in 1, 2, 17, 100, 3000:
        assert (predict(weights, X[:rows], wanted="logits") == Z[:rows]).all()
        classes = Z[:rows].argmax(axis=1) if Z.shape[1] > 1 else Z[:rows, 0] > 0
        assert (predict(weights, X[:rows], wanted="classes") == classes).all()
    weights.W[0][0, 0] = np.nan
    for rows in 1, 100, 3000:
        with pytest.raises(ValueError, match="output is NaN"):
            predict(weights, 0 * X[:rows], wanted="classes")
