"""From a model file to the object that was saved."""

import os
from typing import Any

from backpass.errors import InputError
from backpass.storage import model_file


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote, of whatever kind. Opening a file runs none of its contents.

    >>> from backpass import Network
    >>> Network([3, 2]).save("small.safetensors")
    >>> load("small.safetensors")
    Network([3, 2], activations=['sigmoid'], loss='cross_entropy')
    """
    record = model_file.read(path)
    with model_file.understood(path):
        return _restore(record)


def _restore(record: model_file.Record) -> Any:
    """Each kind imports only what it needs."""
    if record.kind == "network":
        from backpass.network import Network

        return Network.from_record(record)
    if record.kind == "table":
        from backpass.estimators.classifier import Classifier
        from backpass.estimators.regressor import Regressor
        from backpass.tabular import stored

        model = stored.restore(record)
        return (Regressor if model.target.task == "regression" else Classifier).restore(model)
    if record.kind in ("mlp_classifier", "mlp_regressor"):
        from backpass.estimators.mlp_classifier import MLPClassifier
        from backpass.estimators.mlp_regressor import MLPRegressor
        from backpass.estimators.mlp_stored import restore

        return restore(MLPClassifier if record.kind == "mlp_classifier" else MLPRegressor, record)
    raise InputError(f"it holds an unknown kind of model, {record.kind!r}")
