"""A fitted drop-in as a model file's record. The optimizer's state goes too, so `partial_fit` can go on."""

from typing import Any

import msgspec
import numpy as np

from backpass.engine.parameters import Parameters
from backpass.engine.threads import check_n_jobs
from backpass.errors import require
from backpass.estimators.mlp_epochs import Descent
from backpass.storage import records
from backpass.storage.model_file import Record
from backpass.storage.parameters import from_plain, to_plain
from backpass.training.stopping import Plateau

# Each with its type.
ATTRIBUTES: dict[str, Any] = {
    "classes_": np.ndarray,
    "_label_form": str,
    "feature_names_in_": np.ndarray,
    "n_features_in_": int,
    "out_activation_": str,
    "n_iter_": int,
    "t_": int,
    "loss_": float,
    "loss_curve_": list[float],
    "best_loss_": float | None,
    "validation_scores_": list | None,
    "best_validation_score_": float | None,
}
MAX_SLOTS = 2


def record_of(mlp: Any) -> Record:
    weights = mlp._present_weights(mlp._dtype(), to_train=True)
    weights.require_finite()
    arrays = records.weight_arrays(weights)
    details: dict[str, Any] = {
        "architecture": records.architecture_record(weights.architecture),
        "parameters": {
            name: to_plain(vars(mlp)[name]) for name in mlp._parameter_constraints if name != "n_jobs"
        },
        "attributes": {name: to_plain(vars(mlp)[name]) for name in ATTRIBUTES if name in vars(mlp)},
        "descent": None,
    }
    descent = getattr(mlp, "_descent", None)
    if descent and descent.parameters.architecture == weights.architecture:
        parameters, plateau = descent.parameters, descent.plateau
        details["descent"] = {"slots": parameters.slots, "steps": parameters.steps, "slowed": descent.slowed}
        details["descent"] |= {"best": to_plain(plateau.best), "bad_epochs": plateau.bad_epochs}
        for slot in range(1, 1 + parameters.slots):
            arrays |= records.weight_arrays(parameters.store(slot=slot), f"state{slot}.")
    return Record("mlp_classifier" if hasattr(mlp, "classes_") else "mlp_regressor", details, arrays)


def restore(kind: type, record: Record) -> Any:
    details = record.details
    mlp = kind(**{name: from_plain(plain) for name, plain in details["parameters"].items()})
    attributes = details["attributes"]
    for name in filter(attributes.__contains__, ATTRIBUTES):
        setattr(mlp, name, value := from_plain(attributes[name]))
        msgspec.convert(value, ATTRIBUTES[name])
    weights = records.network_from(details["architecture"], record.arrays)
    sizes = weights.architecture.sizes
    require(
        mlp._architecture(sizes, weights.dtype) == weights.architecture, "its settings contradict its layers"
    )
    require(mlp.n_features_in_ == sizes[0], "its count of features contradicts its layers")
    if record.kind == "mlp_classifier":
        require(records.classes_from(details, sizes[-1]) is not None, "it has no classes")
    check_n_jobs(mlp.n_jobs)
    mlp._adopt(weights)
    if state := details["descent"]:
        require(
            state["slots"] in range(MAX_SLOTS + 1) and 0 <= state["steps"] < 2**53,
            "its optimizer is unknown",
        )
        parameters = Parameters(weights.architecture, weights.dtype, state["slots"])
        parameters.steps = int(state["steps"])
        for slot in range(1, 1 + state["slots"]):
            parameters.load(records.weights_from(weights.architecture, record.arrays, f"state{slot}."), slot)
        plateau = Plateau(float(from_plain(state["best"])), int(state["bad_epochs"]))
        mlp._descent = Descent(parameters, plateau, float(state["slowed"]))
    return mlp
