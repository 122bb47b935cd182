"""A stand-in for a number or a vector, on which NumPy arithmetic emits LLVM instructions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin

BOOL, INT32, INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
FLOATS = {32: ir.FloatType(), 64: ir.DoubleType()}


class Value(NDArrayOperatorsMixin):
    """Integers of 64 bits are signed and those of 32 unsigned.

    In mixed arithmetic a scalar takes the vector's type, and a Python number takes the other operand's.
    """

    operations: ClassVar[dict[Any, Callable[..., Value]]] = {}  # filled by the `ufuncs` module

    def __init__(self, builder: ir.IRBuilder, llvm: ir.Value) -> None:
        self.builder, self.llvm = builder, llvm
        self.lanes: int = getattr(llvm.type, "count", 0)
        self.element: ir.Type = llvm.type.element if self.lanes else llvm.type
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits: int = (32 if self.element == FLOATS[32] else 64) if self.is_float else self.element.width
        # The results of reductions over a whole row, which a single vector of it cannot compute.
        self.reductions: dict[np.ufunc, Value] = {}

    def __bool__(self) -> bool:
        raise TypeError("a compiled formula cannot branch on a number: use np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Value:
        if method == "reduce":
            return self.reductions[ufunc]
        result = self._operation(ufunc)(*alike(inputs))
        result.reductions = self.reductions
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Value:
        return self._operation(function)(*args, **kwargs)

    def _operation(self, function: Any) -> Callable[..., Value]:
        if function not in self.operations:
            known = ", ".join(sorted(known.__name__ for known in self.operations))
            raise TypeError(f"the engine cannot compile np.{function.__name__}; it knows {known}")
        return self.operations[function]

    def new(self, llvm: ir.Value) -> Value:
        return Value(self.builder, llvm)

    def shaped(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def like(self, other: Any) -> Value:
        """`other`, converted to this value's type."""
        if not isinstance(other, Value):
            number = float(other) if self.is_float else int(other)
            if self.is_float and self.bits == 32:
                number = float(np.float32(number))
            return self.new(ir.Constant(self.llvm.type, [number] * self.lanes if self.lanes else number))
        other = other.to(self.element)
        return other.spread(self.lanes) if self.lanes and not other.lanes else other

    def to(self, element: ir.Type) -> Value:
        """The same numbers as another type."""
        if element == self.element:
            return self
        if isinstance(element, ir.IntType):
            convert = "fptosi" if self.is_float else "zext" if element.width > self.bits else "trunc"
        else:
            convert = "sitofp" if not self.is_float else "fpext" if self.bits == 32 else "fptrunc"
        return self.new(getattr(self.builder, convert)(self.llvm, self.shaped(element)))

    def reinterpreted(self) -> Value:
        """The bits of floats as integers, or the reverse."""
        element = ir.IntType(self.bits) if self.is_float else FLOATS[self.bits]
        return self.new(self.builder.bitcast(self.llvm, self.shaped(element)))

    def as_mask(self) -> Value:
        """A vector of truths as the low bits of one integer."""
        return self.new(self.builder.bitcast(self.llvm, ir.IntType(self.lanes))).to(INT64)

    def spread(self, lanes: int) -> Value:
        one = self.builder.insert_element(ir.VectorType(self.element, 1)(None), self.llvm, INT32(0))
        return self.new(one).shuffled([0] * lanes)

    def shuffled(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The lanes at `picks`, counting this vector's and then the other's."""
        mask = ir.VectorType(INT32, len(picks))(list(picks))
        return self.new(self.builder.shuffle_vector(self.llvm, (self if other is None else other).llvm, mask))

    def lane(self, index: int) -> Value:
        return self.new(self.builder.extract_element(self.llvm, INT32(index)))

    def folded(self, combine: Callable[[Any, Any], Any]) -> Value:
        """The lanes combined pairwise into a scalar."""
        if self.lanes == 1:
            return self.lane(0)
        half = self.lanes // 2
        return combine(self.shuffled(range(half)), self.shuffled(range(half, self.lanes))).folded(combine)

    def intrinsic(self, name: str, *others: Any) -> Value:
        """LLVM's function `name`, which returns this value's type."""
        operands = [self.llvm, *(other.llvm if isinstance(other, Value) else other for other in others)]
        return self.new(call(self.builder, f"llvm.{name}.{self.suffix}", self.llvm.type, *operands))

    @property
    def suffix(self) -> str:
        return (f"v{self.lanes}" if self.lanes else "") + ("f" if self.is_float else "i") + str(self.bits)


def alike(operands: Sequence[Any]) -> list[Value]:
    """The operands, all in the type of the richest among them."""
    richest = max((x for x in operands if isinstance(x, Value)), key=lambda x: (x.lanes, x.is_float, x.bits))
    return [richest.like(x) for x in operands]


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, operands)
