import numpy as np
import pytest
from definition import assert_close, defined, flat_gradient, problem
from scipy import sparse

from backpass.engine import plan
from backpass.engine.examples import Examples
from backpass.engine.gradient import Gradient
from backpass.engine.parameters import Parameters
from backpass.engine.trainer import Settings, Trainer
from backpass.maths import dropout
from backpass.maths.optimizers import SGD, Adam, AdamW
from backpass.maths.schedules import Linear


def trained(weights, X, Y, optimizer, settings, row_weights=None, epochs=2):
    examples = Examples(weights.architecture, weights.dtype, X, Y, row_weights)
    parameters = Parameters(weights.architecture, weights.dtype, optimizer.slots).load(weights)
    trainer = Trainer(parameters, examples, len(Y), optimizer, settings)
    costs = [trainer.epoch(np.arange(len(Y))[::-1]) for _ in range(epochs)]
    return parameters.store().flat, costs, trainer.plan


def textbook_step(optimizer, w, g, m, v, t, rate, is_weight):
    if isinstance(optimizer, SGD):
        v = optimizer.momentum * v - rate * g
        return w + (optimizer.momentum * v - rate * g if optimizer.nesterov else v), m, v
    m = optimizer.beta1 * m + (1 - optimizer.beta1) * g
    v = optimizer.beta2 * v + (1 - optimizer.beta2) * g**2
    size = rate * np.sqrt(1 - optimizer.beta2**t) / (1 - optimizer.beta1**t)
    decay = rate * getattr(optimizer, "weight_decay", 0) * is_weight * w
    return w - decay - size * m / (np.sqrt(v) + optimizer.epsilon), m, v


@pytest.mark.parametrize(
    "optimizer",
    [SGD(0.1), SGD(0.1, 0.8), SGD(0.1, 0.8, True), Adam(0.01, 0.7, 0.9, 1e-4), AdamW(0.01, weight_decay=2)],
)
@pytest.mark.parametrize(("sizes", "batch"), [([3, 5, 2], 1), ([9, 20, 3], 64), ([70, 130, 67, 9], 37)])
def test_updates_follow_the_textbook(optimizer, sizes, batch):
    weights, X, Y = problem(1, "tanh", sizes=sizes, rows=150)
    ours, costs, _ = trained(weights, X, Y, optimizer, Settings(batch, l2=0.1, schedule=Linear(), epochs=2))
    is_weight, starts = np.arange(len(ours)) < len(ours) - sum(sizes[1:]), [*range(0, 150, batch)] * 2
    m = v = total = 0
    for t, start in enumerate(starts):
        rows = np.arange(150)[::-1][start : start + batch]
        trace, rate = (
            defined(weights, X[rows], Y[rows], l2=0.1),
            optimizer.learning_rate * (1 - t / len(starts)),
        )
        weights.flat[:], m, v = textbook_step(
            optimizer, weights.flat, flat_gradient(trace), m, v, t + 1, rate, is_weight
        )
        total += trace.J * len(rows) / 150
    np.testing.assert_allclose(ours, weights.flat, atol=1e-9)
    assert sum(map(sum, costs)) == pytest.approx(total)


def test_dropout_is_the_definition_with_the_hashed_coins():
    weights, X, Y = problem(2, sizes=[6, 150, 70, 3], rows=300)
    examples = Examples(weights.architecture, weights.dtype, X, Y)
    _, gradient = Gradient(examples, Settings(dropout=[0.2, 0.5], seed=77))(weights)
    keep = {}
    for l, units, rate in (1, 150, 0.2), (2, 70, 0.5):
        keys = dropout.row_key(*np.uint32([[77], [0], [l]]), np.arange(300, dtype=np.uint32))
        keep[l] = dropout.keep(dropout.coin(keys, np.arange(units, dtype=np.uint32)[:, None]), rate)
        assert (keep[l] == 0).mean() == pytest.approx(rate, abs=0.01)
        assert np.abs(np.corrcoef(keep[l]) - np.eye(units)).max() < 0.3
    assert_close(gradient.flat, flat_gradient(defined(weights, X, Y, keep=keep)))


def test_a_batch_without_weight_is_skipped():
    weights, X, Y = problem(2, sizes=[6, 7, 3], rows=30)
    row_weights = np.repeat([1.0, 0.0, 1.0], 10)
    kept = row_weights > 0
    ours, *_ = trained(weights, X, Y, Adam(), Settings(10, l2=1), row_weights)
    assert np.array_equal(ours, trained(weights, X[kept], Y[kept], Adam(), Settings(10, l2=1))[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("sizes", "batch", "form"),
    [
        ([20, 40, 3], 200, np.asarray),
        ([20, 40, 3], 200, sparse.csr_array),
        ([130, 260, 200, 7], 150, np.asarray),
        ([300, 400, 3], 7, sparse.csr_array),
        ([300, 400, 300, 3], 33, np.asarray),
        ([130, 260, 200, 7], 900, np.asarray),
    ],
)
def test_the_bits_do_not_depend_on_the_threads(sizes, batch, form, dtype, monkeypatch):
    monkeypatch.setattr(plan, "WORK_PER_THREAD", 100)
    monkeypatch.setattr(plan, "COLUMN_WORK", 100)
    weights, X, Y = problem(3, sizes=sizes, rows=2 * batch + 5, dtype=dtype)
    results = [
        trained(weights, form(X), Y, Adam(0.01), Settings(batch, l2=0.1, dropout=0.1, n_jobs=n))
        for n in (1, 2, 3, 16)
    ]
    assert [chosen.threads for *_, chosen in results[:3]] == [1, 2, 3]
    for flat, costs, _ in results[1:]:
        assert flat.tobytes() == results[0][0].tobytes()
        assert costs == results[0][1]
