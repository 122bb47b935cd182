"""The drop-ins against scikit-learn's own estimators, as black boxes."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.utils.estimator_checks import parametrize_with_checks

import backpass

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
random = np.random.default_rng(0)
X = random.normal(size=(230, 7))
Z = X @ random.normal(size=(7, 3)) / 2
TARGETS = {
    "binary": ("MLPClassifier", {}, np.where(Z[:, 0] > 0, "yes", "no")),
    "multiclass": ("MLPClassifier", {}, Z.argmax(axis=1) * 10),
    "multilabel": ("MLPClassifier", {}, (Z > 0).astype(int)),
    "number": ("MLPRegressor", {}, Z[:, 0]),
    "numbers": ("MLPRegressor", {}, Z),
    "count": ("MLPRegressor", {"loss": "poisson"}, random.poisson(np.exp(Z[:, :2] / 2))),
}
SOLVERS = [
    {"solver": "adam"},
    {
        "solver": "adam",
        "beta_1": 0.5,
        "beta_2": 0.9,
        "epsilon": 1e-3,
        "shuffle": False,
        "early_stopping": True,
    },
    {"solver": "sgd"},
    {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling", "power_t": 0.1},
    {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 1},
    {"solver": "sgd", "early_stopping": True, "validation_fraction": 0.3},
    {"solver": "lbfgs"},
]


def pair(target, **options):
    name, fixed, y = TARGETS[target]
    usual = {"hidden_layer_sizes": (11, 6), "alpha": 0.1, "batch_size": 50, "learning_rate_init": 0.01}
    options = usual | {"max_iter": 5, "random_state": 3} | fixed | options
    return getattr(backpass, name)(**options), getattr(neural_network, name)(**options), y


def assert_same(ours, theirs, X=X):
    public = {name for name in vars(theirs) if name.endswith("_")}
    assert public == {name for name in vars(ours) if name.endswith("_")}
    for name in public:
        mine, right = getattr(ours, name), getattr(theirs, name)
        if name in ("coefs_", "intercepts_"):
            mine, right = (np.concatenate([x.ravel() for x in arrays]) for arrays in (mine, right))
        if np.asarray(right).dtype.kind == "f":
            np.testing.assert_allclose(mine, right, rtol=0, atol=1e-8, err_msg=name)
        else:
            assert np.array_equal(mine, right), name
    for method in filter(theirs.__dir__().__contains__, ["predict", "predict_proba", "predict_log_proba"]):
        mine, right = getattr(ours, method)(X), getattr(theirs, method)(X)
        assert (mine.shape, mine.dtype) == (right.shape, right.dtype)
        assert np.allclose(mine, right, atol=1e-7) if right.dtype.kind == "f" else np.array_equal(mine, right)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("solver", SOLVERS, ids=str)
def test_five_epochs_give_the_same_model(solver, target):
    for activation in "relu", "tanh", "logistic", "identity":
        for weights in None, np.random.default_rng(1).random(len(X)):
            ours, theirs, y = pair(target, activation=activation, **solver)
            assert_same(ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights))


@pytest.mark.parametrize("target", ["binary", "numbers"])
@pytest.mark.parametrize(
    "options", [{}, {"early_stopping": True}, {"solver": "sgd", "learning_rate": "adaptive"}]
)
def test_a_whole_fit_stops_at_the_same_epoch(target, options):
    ours, theirs, y = pair(target, activation="tanh", max_iter=500, tol=3e-3, n_iter_no_change=3, **options)
    assert_same(ours.fit(X, y), theirs.fit(X, y))
    assert ours.n_iter_ < 500


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("solver", [SOLVERS[0], SOLVERS[3], SOLVERS[4]], ids=str)
def test_partial_fit_goes_the_same_way(solver, target):
    ours, theirs, y = pair(target, **solver | {"batch_size": "auto"})
    classes = (
        {"classes": np.unique(y) if y.ndim == 1 else [0, 1, 2]} if hasattr(ours, "predict_proba") else {}
    )
    for part in np.array_split(np.arange(len(X)), 6):
        for model in ours, theirs:
            model.partial_fit(X[part], y[part], **classes)
    assert_same(ours, theirs)


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, np.asfortranarray, np.ndarray.tolist, np.int64]
)
@pytest.mark.parametrize("hidden", [(), 5])
def test_other_forms_of_x_and_a_warm_start_agree(form, hidden):
    ours, theirs, y = pair("multiclass", hidden_layer_sizes=hidden, warm_start=True)
    given = form(X * (X > 0))
    assert_same(ours.fit(given, y).fit(given, y), theirs.fit(given, y).fit(given, y), given)


def test_a_shared_random_stream_is_left_in_the_same_state():
    ours, theirs, y = pair("binary", early_stopping=True)
    for model in ours, theirs:
        model.set_params(random_state=np.random.RandomState(5)).fit(X, y)
    assert ours.random_state.rand() == theirs.random_state.rand()


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f4"), ("f4", "f8"), ("f8", "f4")])
def test_precisions_mix_the_same_way(fitted, given):
    ours, theirs, y = pair("number")
    mine, right = (model.fit(X.astype(fitted), y).predict(X.astype(given)) for model in (ours, theirs))
    assert mine.dtype == right.dtype
    np.testing.assert_allclose(mine, right, atol=1e-4)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_the_parameters_defaults_and_tags_are_the_same(name):
    ours, theirs = getattr(backpass, name)(), getattr(neural_network, name)()
    assert theirs.get_params().items() <= ours.get_params().items()
    assert ours.__sklearn_tags__() == theirs.__sklearn_tags__()
    assert str(ours.get_metadata_routing()) == str(theirs.get_metadata_routing())


@parametrize_with_checks([backpass.MLPClassifier(max_iter=100), backpass.MLPRegressor(max_iter=100)])
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)
