"""backpass and scikit-learn, through the estimator interface. Their times include all of its checks."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

BACKPASS, SKLEARN = "backpass", "sklearn.neural_network"
Job = Callable[[], Any]


def fit(library: str, w: Workload) -> Job:
    X, y = w.data()
    return lambda: w.estimator(import_module(library)).fit(X, y)


def step(library: str, w: Workload) -> Job:
    X, y = w.data()
    model = w.estimator(import_module(library)).partial_fit(X, y, classes=np.unique(y))
    return lambda: model.partial_fit(X, y)


def gradient(library: str, w: Workload) -> Job:
    """What each library hands to SciPy's L-BFGS, which is caught on its way there."""
    import scipy.optimize

    def catch(function: Any, start: np.ndarray, args: tuple[Any, ...] = (), **_: Any) -> None:
        raise StopIteration(lambda: function(start, *args))

    scipy.optimize.minimize = catch
    try:
        w.estimator(import_module(library), solver="lbfgs").fit(*w.data())
    except StopIteration as caught:
        return caught.value
    raise AssertionError("the library did not call SciPy")


def predict(library: str, w: Workload) -> Job:
    model, X = with_weights(library, w)
    return lambda: model.predict(X)


def with_weights(library: str, w: Workload) -> tuple[Any, np.ndarray]:
    """A model with the workload's weights, and the rows to predict."""
    X = Workload(w.sizes, max(w.rows, w.sizes[-1]), 1, zeros=w.zeros).data()[0]
    classes = np.arange(w.sizes[-1])
    model = w.estimator(import_module(library), max_iter=1).fit(X[: len(classes)], classes)
    for ours, theirs in zip(zip(model.coefs_, model.intercepts_, strict=True), w.weights(), strict=True):
        ours[0][:], ours[1][:] = (part[..., : len(ours[1])] for part in theirs)  # two classes take one unit
    return model, X[: w.rows]


def iris(library: str, _: None) -> Job:
    from sklearn.datasets import load_iris

    X, y = load_iris(return_X_y=True)
    return lambda: import_module(library).MLPClassifier(random_state=0).fit(X, y)


def table_row(library: str, as_frame: bool) -> Job:
    """One row through a table model with its encoding: a mixed pandas frame, or an array of numbers."""
    import pandas as pd

    X, y = Workload((14, 2), 2000, 1, dtype="float64").data()
    words = [f"c{j}" for j in range(6, 14)] if as_frame else []
    if as_frame:
        X = pd.DataFrame(X, columns=[f"c{j}" for j in range(14)])
        X[words] = "level" + (2 * X[words]).astype(int).astype(str)
    if library == BACKPASS:
        model = import_module(library).Classifier(random_state=0).fit(X, y)
    else:
        model = (
            import_module(library)
            .CatBoostClassifier(cat_features=words, verbose=0, allow_writing_files=False)
            .fit(X, y)
        )
    row = X[:1]
    return lambda: model.predict_proba(row)
