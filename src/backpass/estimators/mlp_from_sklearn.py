"""From a fitted scikit-learn network to its drop-in."""

from copy import deepcopy
from typing import Any

from sklearn import neural_network

from backpass.errors import InputError, require
from backpass.estimators.mlp_classifier import MLPClassifier
from backpass.estimators.mlp_regressor import MLPRegressor
from backpass.estimators.mlp_stored import ATTRIBUTES


def from_sklearn(mlp: Any) -> MLPClassifier | MLPRegressor:
    """The drop-in with a copy of a fitted scikit-learn MLP's settings, weights and history.

    It predicts the same numbers. If it is trained further, its optimizer starts afresh.

    >>> from sklearn.neural_network import MLPRegressor
    >>> theirs = MLPRegressor(solver="lbfgs", random_state=0).fit([[0.0], [1.0]], [1.0, 3.0])
    >>> from_sklearn(theirs).predict([[0.0], [1.0]]).round(1)
    array([1., 3.])
    """
    if not isinstance(mlp, neural_network.MLPClassifier | neural_network.MLPRegressor):
        way_out = ": pass its last step, pipeline[-1]" if hasattr(mlp, "steps") else ""
        raise InputError(
            "from_sklearn takes scikit-learn's MLPClassifier or MLPRegressor, "
            f"not {type(mlp).__name__}{way_out}"
        )
    require(hasattr(mlp, "coefs_"), f"this {type(mlp).__name__} has no weights yet: call its fit first")
    kind = MLPClassifier if isinstance(mlp, neural_network.MLPClassifier) else MLPRegressor
    theirs = vars(mlp)
    ours: Any = kind(
        **deepcopy({name: theirs[name] for name in kind._parameter_constraints if name in theirs})
    )
    copied = (*ATTRIBUTES, "coefs_", "intercepts_")
    ours.__dict__.update(deepcopy({name: theirs[name] for name in copied if name in theirs}))
    ours.__dict__.setdefault("n_features_in_", len(mlp.coefs_[0]))
    if (binarizer := theirs.get("_label_binarizer")) and binarizer.y_type_.startswith("multilabel"):
        ours._label_form = "sparse" if binarizer.sparse_input_ else "dense"
    ours._adopt(ours._present_weights(ours._dtype(), to_train=True))
    return ours
