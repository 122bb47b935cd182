import numpy as np
import pytest
from definition import defined, flat_gradient, problem
from scipy import optimize, sparse
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor, Ridge

from backpass import LBFGS, InputError, LevenbergMarquardt, Network
from backpass.maths import curvature
from backpass.maths.propagation import Propagation, Trace
from backpass.training import levenberg_marquardt

random = np.random.default_rng(0)
X = random.normal(size=(200, 5))
Z = X @ [1, -0.5, 0.3, 0, 0] + 0.2
EXACT, BAYESIAN = LevenbergMarquardt(tolerance=1e-11), LevenbergMarquardt(bayesian=True)


def smooth(sizes, **options):
    return Network(sizes, ["tanh", "identity"], "squared_error", seed=0, **options)


@pytest.mark.parametrize("hidden", [[], [4, 3]])
@pytest.mark.parametrize(
    ("output", "loss"),
    [
        ("tanh", "squared_error"),
        ("sigmoid", "cross_entropy"),
        ("softmax", "cross_entropy"),
        ("exp", "poisson"),
    ],
)
def test_the_curvature_is_the_hessian_where_the_outputs_equal_their_targets(hidden, output, loss):
    weights, X, Y = problem(0, "tanh", output, loss, sizes=[3, *hidden, 3], rows=9)
    counts, t = np.arange(9.0), Trace.start([W.T for W in weights.W], weights.b, X.T)
    H = sum(F.T @ F for F in curvature.factors(Propagation(weights.architecture), t, counts))
    Y, start = t.A[t.L].T.copy(), weights.flat.copy()

    def gradient(p):
        weights.flat[:] = p
        return flat_gradient(defined(weights, X, Y, reduction="sum", row_weights=counts))

    differences = [(gradient(start + step) - gradient(start - step)) / 2e-6 for step in 1e-6 * np.eye(len(H))]
    np.testing.assert_allclose(H, differences, atol=1e-6 * np.abs(H).max())


@pytest.mark.parametrize(
    ("output", "loss", "peer", "y"),
    [
        ("identity", "squared_error", Ridge(3), Z + random.normal(size=200)),
        ("sigmoid", "cross_entropy", LogisticRegression(alpha=3, tol=1e-10), random.logistic(size=200) < Z),
        ("exp", "poisson", PoissonRegressor(alpha=3 / 300, tol=1e-10), random.poisson(np.exp(Z))),
    ],
)
def test_a_linear_model_reaches_scikit_learns_optimum_in_a_few_steps(output, loss, peer, y, monkeypatch):
    monkeypatch.setattr(levenberg_marquardt, "PASS_CELLS", 400)
    weights = 1 + np.arange(200) % 2
    peer.fit(X, y, sample_weight=weights)
    for given, l2, reduction in (X, 3, "mean"), (sparse.csr_array(X), 3 * 300, "sum"):
        net = Network([5, 1], output, loss, seed=0)
        net.fit(given, y, EXACT, epochs=15, l2=l2, reduction=reduction, sample_weight=weights)
        np.testing.assert_allclose(net.W[0].ravel(), peer.coef_.ravel(), atol=1e-5)
        assert net.history[-1] == pytest.approx(net.cost(X, y, l2, reduction, sample_weight=weights))
        assert (np.diff(net.history) < 0).all() and net.evidence is None


def test_it_ends_at_minpacks_minimum():
    random = np.random.default_rng(1)
    y, net = np.tanh(Z) + 0.1 * random.normal(size=200), smooth([5, 1, 1])
    net.fit(X, y, EXACT)

    def residuals(p):
        return p[6] * np.tanh(X @ p[:5] + p[5]) + p[7] - y

    right = optimize.least_squares(residuals, np.full(8, 0.3), method="lm", ftol=1e-14)
    assert net.history[-1] == pytest.approx(right.cost / 200, rel=1e-9)


def test_the_evidence_chooses_the_penalty_of_bayesian_ridge():
    random = np.random.default_rng(1)
    wide = random.normal(size=(300, 60))
    y = wide @ random.normal(size=60) / 8 + 2 * random.normal(size=300)
    net = Network([60, 1], "identity", "squared_error", seed=0).fit(wide, y, BAYESIAN)
    peer = BayesianRidge(tol=1e-10).fit(wide, y)
    assert net.evidence.l2 == pytest.approx(peer.lambda_ / peer.alpha_, rel=0.02)
    assert net.evidence.noise == pytest.approx(peer.alpha_**-0.5, rel=0.01)
    assert net.history[-1] == pytest.approx(net.cost(wide, y, net.evidence.l2))


@pytest.mark.parametrize("seed", range(4))
def test_the_evidence_keeps_too_large_a_network_from_fitting_the_noise(seed):
    x, new = np.linspace(-1, 1, 60)[:, None], np.linspace(-1, 1, 500)[:, None]
    y = np.sin(5 * x) + 0.1 * np.random.default_rng(seed).normal(size=x.shape)
    free, held = (smooth([1, 25, 1]).fit(x, y, optimizer, epochs=300) for optimizer in (EXACT, BAYESIAN))
    errors = [np.std(net.predict(new) - np.sin(5 * new)) for net in (free, held)]
    assert errors[1] < min(0.06, 0.8 * errors[0])
    assert 5 < held.evidence.parameters < 15 and held.evidence.noise == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_smooth_function_is_fitted_far_closer_than_by_lbfgs_and_alike_on_any_threads(dtype):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.sin(3 * x[:, 0]) * np.exp(x[:, 1])
    nets = [smooth([2, 12, 1], dtype=dtype, n_jobs=n).fit(x, y, EXACT, epochs=100) for n in (1, 2)]
    assert nets[0].history == nets[1].history
    assert (
        nets[0].cost(x, y) < smooth([2, 12, 1], dtype=dtype).fit(x, y, LBFGS(), epochs=100).cost(x, y) / 100
    )


@pytest.mark.parametrize("size", [1e7, 1e150])
def test_unscaled_inputs_are_fitted_or_at_least_do_no_harm(size):
    net = Network([5, 2, 1], "identity", "squared_error", seed=0).fit(X * size, Z * 1e7, EXACT)
    assert net.history[-1] <= net.history[0] * (1e-9 if size < 1e9 else 1) and np.isfinite(net.W[0]).all()


def test_separable_classes_and_a_constant_target_end_with_finite_weights():
    for optimizer in EXACT, BAYESIAN:
        net = Network([5, 4, 3], ["tanh", "softmax"], seed=0).fit(X, y := np.digitize(Z, [0, 1]), optimizer)
        assert np.mean(net.predict(X).argmax(axis=1) == y) > 0.97
        np.testing.assert_allclose(smooth([5, 3, 1]).fit(X, 0 * Z + 2, optimizer).predict(X), 2, atol=1e-3)


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (Network([5, 1], "identity", "huber"), {}, "not huber: use LBFGS"),
        (smooth([5, 1000, 1]), {}, "at most 5,000 parameters, not 7,001"),
        (smooth([5, 2, 1]), {"batch_size": 10}, "Levenberg-Marquardt follows the full batch"),
    ],
)
def test_what_it_cannot_do_is_refused(net, options, message):
    with pytest.raises(InputError, match=message):
        net.fit(X, Z, EXACT, **options)
