"""Everything that is timed beside a peer."""

from dataclasses import replace
from functools import partial

from benchmarks import with_estimators, with_jax, with_onnx, with_torch
from benchmarks.harness import Case
from benchmarks.with_estimators import BACKPASS, SKLEARN
from benchmarks.workloads import Workload

PEERS = {"PyTorch": with_torch, "JAX": with_jax, "ONNX Runtime": with_onnx}


def case(name: str, job: str, w: Workload, without: tuple[str, ...] = ()) -> Case:
    """`job` names a function that the `with_` modules have."""
    shared = getattr(with_estimators, job)
    contenders = {"backpass": partial(shared, BACKPASS), "scikit-learn": partial(shared, SKLEARN)}
    contenders |= {peer: getattr(module, job) for peer, module in PEERS.items() if hasattr(module, job)}
    dense = job == "fit" and w.activation == "tanh" and not w.zeros
    kept = {peer: contender for peer, contender in contenders.items() if peer not in without}
    return Case(f"{name}: {w}", w, kept, w.operations * dense, w.dtype)


DEFAULT = Workload((57, 100, 2), 200, 23, epochs=40)
TABLE = Workload((105, 256, 256, 256, 2), 256, 100, zeros=0.87)
IMAGES = Workload((784, 128, 10), 128, 300, zeros=0.5)
WIDE = Workload((784, 1024, 1024, 10), 512, 15, zeros=0.5)
WIDE_TANH = replace(WIDE, activation="tanh", zeros=0)
ROWS = {
    "backpass": partial(with_estimators.table_row, BACKPASS),
    "CatBoost": partial(with_estimators.table_row, "catboost"),
}

GROUPS = {
    "Training in float32": [
        case("One row at a time", "fit", Workload((3, 3, 2), 1, 4000, activation="logistic")),
        case("Tiny", "fit", Workload((16, 32, 32, 10), 32, 340, epochs=4)),
        case("Small tanh", "fit", Workload((16, 64, 64, 26), 64, 310, epochs=4, activation="tanh")),
        case("scikit-learn's default", "fit", DEFAULT),
        case("One-hot table", "fit", TABLE),
        case("Images", "fit", IMAGES),
        case("Wide", "fit", WIDE),
        case("Wide, no zeros", "fit", WIDE_TANH),
        case("Odd", "fit", Workload((29, 37, 37, 5), 7, 1500)),
        case("Large batch", "fit", Workload((200, 513, 513, 3), 4096, 4)),
        case("Batch of one", "fit", Workload((100, 513, 100, 4), 1, 1000)),
        case("Deep", "fit", Workload((40, *[100] * 8, 6), 100, 150)),
        case("Linear", "fit", Workload((2000, 2), 200, 50, epochs=6)),
        case("Many classes", "fit", Workload((64, 128, 1000), 256, 60)),
        case("Full batch", "fit", Workload((10, 16, 16, 3), 10_000, 1, epochs=100)),
        case("Dropout", "fit", replace(TABLE, dropout=0.2), without=("scikit-learn",)),
        case("Early stopping", "fit", replace(DEFAULT, validated=True)),
        case("Sparse", "fit", Workload((50_000, 100, 20), 200, 50, zeros=1), without=("JAX",)),
    ],
    "Training in float64": [
        case("scikit-learn's default", "fit", replace(DEFAULT, dtype="float64")),
        case("One-hot table", "fit", replace(TABLE, dtype="float64")),
        case("Images", "fit", replace(IMAGES, dtype="float64")),
        case("Wide, no zeros", "fit", replace(WIDE_TANH, dtype="float64")),
        case("L-BFGS gradient", "gradient", Workload((57, 100, 2), 4600, 1, dtype="float64")),
        case("partial_fit", "step", Workload((57, 100, 2), 32, 1, dtype="float64")),
        Case(
            "A whole fit on iris",
            None,
            {
                "backpass": partial(with_estimators.iris, BACKPASS),
                "scikit-learn": partial(with_estimators.iris, SKLEARN),
            },
        ),
    ],
    "Prediction": [
        case("One row", "predict", Workload((64, 100, 10), 1, 1)),
        case("One row", "predict", replace(TABLE, batch=1, steps=1)),
        case("One row", "predict", replace(WIDE, batch=1, steps=1)),
        case("Some rows", "predict", replace(TABLE, batch=100, steps=1)),
        case("Many rows", "predict", Workload((64, 100, 10), 100_000, 1)),
        case("Many rows", "predict", replace(TABLE, batch=50_000, steps=1)),
        case("Many rows", "predict", replace(WIDE, batch=10_000, steps=1)),
        case("Many rows", "predict", replace(WIDE_TANH, batch=10_000, steps=1)),
        Case("One row of a mixed frame, through Classifier", True, ROWS),
        Case("One row of an array, through Classifier", False, ROWS),
    ],
}
