"""What a model file holds, as JSON for people and programs."""

from typing import Any

from backpass.storage import records
from backpass.storage.model_file import Record
from backpass.tabular import stored
from backpass.tabular.encoding import Encoding
from backpass.tabular.target import Target

BARE_KINDS = {"network": "Network", "mlp_classifier": "MLPClassifier", "mlp_regressor": "MLPRegressor"}


def named(target: Target) -> str | list[str] | None:
    """The name of the target's column, or the names of several."""
    return target.names[0] if len(target.names) == 1 else target.names or None


def describe(record: Record) -> dict[str, Any]:
    if record.kind != "table":
        result: dict[str, Any] = {"kind": BARE_KINDS[record.kind]}
        networks = [records.architecture_from(record.details["architecture"])]
    else:
        model = stored.restore(record)
        target, summary = model.target, model.summary
        columns = model.encoding.schema.columns if isinstance(model.encoding, Encoding) else ()
        networks = [member.weights.architecture for member in model.members]
        result = {
            "kind": "Regressor" if target.task == "regression" else "Classifier",
            "task": target.task,
            "target": named(target),
            "classes": None if target.classes is None else target.classes.tolist(),
            "columns": [{"name": column.name, "kind": column.kind} for column in columns],
            "left_out": summary["left_out"],
            "rows": summary["rows"],
            "epochs": len(summary["training_loss"]),
            "kinds": summary["kinds"],
            "metrics": summary["metrics"],
        }
    return result | {
        "loss": networks[0].loss.name,
        "parameters": sum(network.parameters for network in networks),
        "networks": [{"sizes": n.sizes, "activations": [g.name for g in n.activations]} for n in networks],
    }
