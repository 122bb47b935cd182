"""A small model of each kind, and the rows to try it on. Run this to write the files of a new format."""

import json
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import backpass
from backpass.storage.model_file import FORMAT

ROWS = np.arange(60)
X = np.c_[np.sin(ROWS), np.cos(3 * ROWS)]
NUMBER = X[:, 0] + X[:, 1] ** 2
TABLE = {
    "size": np.where(ROWS % 7, 1e4 * X[:, 0], np.nan),
    "colour": [["red", "Green", None][row % 3] for row in ROWS],
    "shop": [f"s{row % 29}" for row in ROWS],
    "day": np.datetime64("2024-01-01") + ROWS * 11 % 47,
}
INPUTS = {"classifier": TABLE, "regressor": TABLE, "sparse": sparse.csr_array(X * (X > 0))}
SMALL = {"width": 3, "depth": 1, "members": 2, "epochs": 5, "random_state": 0}


def models(n_jobs=None):
    with warnings.catch_warnings(action="ignore"):
        mlp = {"hidden_layer_sizes": (3,), "max_iter": 3, "random_state": 0, "n_jobs": n_jobs}
        return {
            "network": backpass.Network(
                [2, 3, 1], [backpass.LeakyReLU(0.2), "identity"], backpass.Huber(2), seed=0
            ),
            "mlp_classifier": backpass.MLPClassifier(**mlp, class_weight={"a": 2}).fit(X, list("abc") * 20),
            "mlp_regressor": backpass.MLPRegressor(**mlp, solver="sgd", early_stopping=True).fit(
                X.astype("f"), NUMBER
            ),
            "classifier": backpass.Classifier(**SMALL, n_jobs=n_jobs).fit(TABLE, NUMBER > 0.5),
            "regressor": backpass.Regressor(**SMALL, loss=backpass.Quantile(0.7)).fit(
                TABLE, np.c_[NUMBER, ROWS]
            ),
            "sparse": backpass.Classifier(**SMALL).fit(INPUTS["sparse"], X > 0),
        }


def outputs(name, model):
    return getattr(model, "predict_proba", model.predict)(INPUTS.get(name, X))


if __name__ == "__main__":
    (folder := Path(__file__).with_name(f"format{FORMAT}")).mkdir()
    for name, model in (made := models()).items():
        model.save(folder / f"{name}.safetensors")
    expected = {name: outputs(name, model)[:8].round(6).tolist() for name, model in made.items()}
    (folder / "outputs.json").write_text(json.dumps(expected) + "\n")
