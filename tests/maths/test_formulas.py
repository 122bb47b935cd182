import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from backpass.maths import schedules
from backpass.maths.activations import activation
from backpass.maths.losses import AbsoluteError, CrossEntropy, Huber, Poisson, Quantile, SquaredError

Z = np.linspace(-6, 6, 60)


@pytest.mark.parametrize(
    ("name", "right", "tolerance"),
    [
        ("sigmoid", special.expit(Z), 1e-15),
        ("softplus", np.logaddexp(0, Z), 1e-15),
        ("silu", Z * special.expit(Z), 1e-15),
        ("softmax", special.softmax(Z), 1e-15),
        ("gelu", Z * special.ndtr(Z), 5e-4),
        ("elu", np.where(Z > 0, Z, np.exp(Z) - 1), 1e-15),
        ("leaky_relu", np.maximum(Z, Z / 100), 1e-15),
    ],
)
def test_activations_agree_with_scipy(name, right, tolerance):
    np.testing.assert_allclose(activation(name).value(Z), right, atol=tolerance)


@pytest.mark.parametrize(
    ("loss", "output", "right"),
    [
        (SquaredError(), "identity", lambda y, a: metrics.mean_squared_error(y, a) / 2),
        (AbsoluteError(), "identity", metrics.mean_absolute_error),
        (Quantile(0.8), "identity", lambda y, a: metrics.mean_pinball_loss(y, a, alpha=0.8)),
        (Huber(1.5), "identity", lambda y, a: special.huber(1.5, a - y).mean()),
        (Poisson(), "exp", lambda y, a: metrics.mean_poisson_deviance(y, a) / 2),
        (CrossEntropy(), "sigmoid", metrics.log_loss),
    ],
)
def test_losses_agree_with_scikit_learn(loss, output, right):
    g, y = activation(output), np.arange(60.0) % 2
    assert loss.value(g, Z, g.value(Z), y).mean() == pytest.approx(right(y, g.value(Z)))


@pytest.mark.parametrize(
    ("schedule", "right"),
    [
        (schedules.Linear(), [1, 0.875, 0.5, 0.25]),
        (schedules.Cosine(), [1, 0.96194, 0.5, 0.14645]),
        (schedules.Cosine(warm_up=0.5), [0, 0.25, 1, 0.5]),
        (schedules.Exponential(0.1, every=2), [1, 1, 0.1, 0.1]),
        (schedules.InverseTime(1), [1, 1, 1 / 3, 1 / 4]),
    ],
)
def test_schedules_give_their_factors(schedule, right):
    np.testing.assert_allclose(schedule.factor(np.array([0, 0.5, 2, 3]), 4), right, atol=1e-5)
