import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import backpass

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(size=(80, 3))
FRAME = pd.DataFrame(X, columns=list("abc"))


@pytest.mark.parametrize("options", [{}, {"solver": "lbfgs"}, {"early_stopping": True}])
@pytest.mark.parametrize("y", [X[:, 0] > 0, X.argmax(axis=1), 1 * (X > 0), X[:, 0], X[:, :2]])
def test_an_adopted_network_predicts_the_same_and_can_be_saved(y, options, tmp_path):
    kind = MLPRegressor if y.dtype.kind == "f" else MLPClassifier
    theirs = kind(hidden_layer_sizes=(5,), activation="logistic", max_iter=4, random_state=0, **options)
    backpass.from_sklearn(theirs.fit(FRAME, y)).save(tmp_path / "m")
    ours = backpass.load(tmp_path / "m")
    for method in "predict", "predict_proba":
        if hasattr(theirs, method):
            np.testing.assert_allclose(
                getattr(ours, method)(FRAME), getattr(theirs, method)(FRAME), rtol=1e-10
            )
    assert theirs.get_params().items() <= ours.get_params().items()


def test_training_goes_on_without_touching_the_original():
    theirs = MLPRegressor(max_iter=5, random_state=0).fit(X, X[:, 0])
    before, ours = theirs.predict(X), backpass.from_sklearn(theirs).partial_fit(X, X[:, 0])
    assert ours.loss_curve_[:5] == theirs.loss_curve_
    assert ours.score(X, X[:, 0]) > theirs.score(X, X[:, 0])
    assert np.array_equal(theirs.predict(X), before)


@pytest.mark.parametrize(
    ("given", "cause"), [(MLPRegressor(), "fit"), (make_pipeline(MLPRegressor()), "last step")]
)
def test_anything_else_is_refused(given, cause):
    with pytest.raises(backpass.InputError, match=cause):
        backpass.from_sklearn(given)
