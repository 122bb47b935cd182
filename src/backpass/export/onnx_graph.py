"""An ONNX graph, built by running ordinary NumPy arithmetic on stand-ins for its tensors."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from backpass.errors import InputError, require
from backpass.files import replacing
from backpass.storage.model_file import Refusal

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError:
    raise InputError("writing ONNX needs the onnx package: run pip install onnx") from None

OPSETS = {"": 17, "ai.onnx.ml": 2}  # old enough for the runtimes that are deployed
IR_VERSION = 8
ROWS = "rows"
TEXT = np.dtype(object)
SERIES_BELOW = 0.01  # where three terms of a series beat float32's rounding of 1 + x

OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sign: "Sign",
    np.floor: "Floor",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.tanh: "Tanh",
    np.arcsinh: "Asinh",
    np.maximum: "Max",
    np.minimum: "Min",
}
TESTS = {
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.equal: "Equal",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
}
REDUCTIONS = {np.maximum: "ReduceMax", np.logaddexp: "ReduceLogSumExp"}
COMPOSITES: dict[Any, Callable[..., Any]] = {
    np.square: lambda x: x * x,
    np.copysign: lambda x, y: np.where(y < 0, -abs(x), abs(x)),
    np.not_equal: lambda x, y: ~(x == y),
    np.isnan: lambda x: x != x,
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: lambda x, y: x - x // y * y,
    np.expm1: lambda x: np.where(abs(x) < SERIES_BELOW, x * (1 + x * (1 / 2 + x / 6)), np.exp(x) - 1),
    np.log1p: lambda x: np.where(abs(x) < SERIES_BELOW, x * (1 - x * (1 / 2 - x / 3)), np.log(1 + x)),
    np.ones_like: lambda x: np.where(x > 0, 1.0, 1.0),
    np.zeros_like: lambda x: np.where(x > 0, 0.0, 0.0),
}


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """`inputs` maps a name to a type and the shape of one row. `self.inputs` has a `Tensor` for each."""

    def __init__(self, inputs: Mapping[str, tuple[Any, Sequence[int]]], precision: Any) -> None:
        self.precision = np.dtype(precision)  # of a result whose operands are all Python numbers
        self.inputs = {name: Tensor(self, name, dtype) for name, (dtype, _) in inputs.items()}
        self._declared = [_declaration(name, *form) for name, form in inputs.items()]
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._names = (name for number in count() if (name := f"t{number}") not in inputs)
        self.notes: dict[str, Any] = {}  # stored as JSON, in the model's metadata

    def constant(self, value: Any, dtype: Any) -> Tensor:
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name := next(self._names)))
        return Tensor(self, name, dtype)

    def node(self, operator: str, operands: Sequence[Tensor], dtype: Any, **attributes: Any) -> Tensor:
        name = next(self._names)
        self._nodes.append(helper.make_node(operator, [x.name for x in operands], [name], **attributes))
        return Tensor(self, name, dtype)

    def alike(self, operands: Sequence[Any]) -> list[Tensor]:
        """The operands, all in the type of the richest tensor among them. Truths count as 0 and 1."""
        types = [x.dtype for x in operands if isinstance(x, Tensor) and x.dtype.kind != "b"]
        dtype = np.result_type(*types) if types else self.precision
        return [x.astype(dtype) if isinstance(x, Tensor) else self.constant(x, dtype) for x in operands]

    def output(self, name: str, tensor: Tensor, row_shape: Sequence[int]) -> None:
        """An output whose name a column has taken gains an underscore."""
        while name in self.inputs:
            name += "_"
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(_declaration(name, tensor.dtype, row_shape))

    def write(self, path: str | os.PathLike[str]) -> None:
        size = sum(len(constant.raw_data) for constant in self._constants)
        require(
            size < onnx.checker.MAXIMUM_PROTOBUF, "the model is too large for ONNX's limit of 2 GB a file"
        )
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            helper.make_graph(self._nodes, "backpass", self._declared, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in domains],
            ir_version=IR_VERSION,
            producer_name="backpass",
        )
        helper.set_model_props(model, {name: json.dumps(note) for name, note in self.notes.items()})
        with replacing(path) as stream:
            stream.write(model.SerializeToString())


def _declaration(name: str, dtype: Any, row_shape: Sequence[int]) -> Any:
    return helper.make_tensor_value_info(name, _element(dtype), [ROWS, *row_shape])


class Tensor(NDArrayOperatorsMixin):
    """A stand-in for an array. Each operation on it adds a node to its graph."""

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def __bool__(self) -> bool:
        raise TypeError("an exported formula cannot branch on a number: use np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        graph = self.graph
        if method == "reduce" and ufunc in REDUCTIONS:
            return self._then(REDUCTIONS[ufunc], axes=[options.get("axis", 0)], keepdims=0)
        if ufunc is np.multiply and operands[0] is self and type(operands[1]) is int and operands[1] == 1:
            return self
        if ufunc in OPERATORS:
            alike = graph.alike(operands)
            return graph.node(OPERATORS[ufunc], alike, alike[0].dtype)
        if ufunc in TESTS:
            is_logic = TESTS[ufunc] in ("And", "Or", "Not")
            return graph.node(TESTS[ufunc], operands if is_logic else graph.alike(operands), bool)
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        graph = self.graph
        if function is np.where:
            choices = graph.alike(args[1:])
            return graph.node("Where", [args[0], *choices], choices[0].dtype)
        if function is np.concatenate:
            parts = graph.alike(args[0])
            return graph.node("Concat", parts, parts[0].dtype, axis=kwargs["axis"])
        if function not in COMPOSITES:
            raise Refusal(f"np.{function.__name__} cannot be written as ONNX: use another form")
        return COMPOSITES[function](*args)

    def _then(self, operator: str, *integers: Any, **attributes: Any) -> Tensor:
        operands = [self, *(self.graph.constant(x, np.int64) for x in integers)]
        return self.graph.node(operator, operands, self.dtype, **attributes)

    def __getitem__(self, index: tuple[slice, Any]) -> Tensor:
        """`x[:, columns]`, or `x[:, None]`."""
        _, columns = index
        return self._then("Unsqueeze", [1]) if columns is None else self._then("Gather", columns, axis=1)

    @property
    def T(self) -> Tensor:
        return self._then("Transpose", perm=[1, 0])

    def astype(self, dtype: Any) -> Tensor:
        return self if self.dtype == dtype else self.graph.node("Cast", [self], dtype, to=_element(dtype))

    def sum(self, axis: int, keepdims: bool = False) -> Tensor:
        return self._then("ReduceSum", [axis], keepdims=int(keepdims))

    def argmax(self, axis: int) -> Tensor:
        return self.graph.node("ArgMax", [self], np.int64, axis=axis, keepdims=0)

    def choose(self, rows: np.ndarray) -> Tensor:
        """`rows[self]`, in which -1 is the last row."""
        return self.graph.node("Gather", [self.graph.constant(rows, rows.dtype), self], rows.dtype, axis=0)

    def coded(self, codes: Mapping[Any, int]) -> Tensor:
        """The code of each string or integer, or -1 for one that is not listed."""
        keys = "keys_strings" if self.dtype == TEXT else "keys_int64s"
        table = {keys: list(codes), "values_int64s": list(codes.values()), "default_int64": -1}
        return self.graph.node("LabelEncoder", [self], np.int64, domain="ai.onnx.ml", **table)
