"""ONNX Runtime on the leanest graph that gives the classes: Gemm and ReLU layers, then ArgMax."""

from collections.abc import Callable
from typing import Any

from benchmarks.workloads import Workload


def predict(w: Workload) -> Callable[[], Any]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, layers = [], [], w.weights()
    for l, (W, b) in enumerate(layers, 1):
        constants += [numpy_helper.from_array(W, f"W{l}"), numpy_helper.from_array(b, f"b{l}")]
        nodes.append(helper.make_node("Gemm", [f"A{l - 1}", f"W{l}", f"b{l}"], [f"Z{l}"]))
        if l < len(layers):
            nodes.append(helper.make_node(w.activation.capitalize(), [f"Z{l}"], [f"A{l}"]))
    nodes.append(helper.make_node("ArgMax", [f"Z{len(layers)}"], ["classes"], axis=1, keepdims=0))
    given = helper.make_tensor_value_info("A0", TensorProto.FLOAT, [None, w.sizes[0]])
    wanted = helper.make_tensor_value_info("classes", TensorProto.INT64, [None])
    graph = helper.make_graph(nodes, "mlp", [given], [wanted], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    X = Workload(w.sizes, max(w.rows, w.sizes[-1]), 1, zeros=w.zeros).data()[0][: w.rows]
    return lambda: session.run(None, {"A0": X})
