"""Runs a kernel's Python function once, recording its loads, stores and loops as an LLVM function."""

import copy
import ctypes
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from typing import Any

from llvmlite import ir

import backpass.engine.simd.ufuncs  # noqa: F401 - teaches `Value` its arithmetic
from backpass.engine.simd.values import BOOL, FLOATS, INT32, INT64, Value, call
from backpass.engine.target import Target

VOID = ir.VoidType()
POINTER = ir.PointerType()
type Traced = Any  # a `Value`. One that is read from a record has the annotation of the record's field


def float_fields(formula: Any) -> list[str]:
    """The settings of a formula that compiled code reads at run time, in the order that it expects."""
    return [field.name for field in fields(formula) if field.type in (float, "float")]


class Variable:
    """A value that changes in a loop. It ends up in a register."""

    def __init__(self, initial: Traced) -> None:
        self._like = initial
        with initial.builder.goto_entry_block():
            self._slot = initial.builder.alloca(initial.llvm.type)
        self.value = initial

    @property
    def value(self) -> Any:
        return self._like.new(self._like.builder.load(self._slot, typ=self._like.llvm.type))

    @value.setter
    def value(self, new: Any) -> None:
        self._like.builder.store(self._like.like(new).llvm, self._slot)


class RecordView:
    """Reads and writes the fields of one of `engine.records`."""

    def __init__(self, tracer: Tracer, kind: Any, address: Traced) -> None:
        vars(self).update(_tracer=tracer, _kind=kind, _address=address)

    def __getattr__(self, name: str) -> Any:
        kind, address = dict(self._kind._fields_)[name], self._address + getattr(self._kind, name).offset
        if issubclass(kind, ctypes.Structure):
            return RecordView(self._tracer, kind, address)
        return self._tracer.read(address, "float64" if kind is ctypes.c_double else "int64")

    def __setattr__(self, name: str, value: Any) -> None:
        self._tracer.store(self._address + getattr(self._kind, name).offset, getattr(self, name).like(value))


class Tracer:
    """What a kernel can do besides arithmetic. Kernels call it `k`."""

    def __init__(self, builder: ir.IRBuilder, target: Target) -> None:
        self._builder, self.target = builder, target
        builder.real = FLOATS[8 * target.item]
        self._types = {"real": builder.real, "float64": FLOATS[64], "int32": INT32, "int64": INT64}
        self._types["real_bits"] = ir.IntType(8 * target.item)

    def one_lane(self) -> Tracer:
        """The same function, with vectors of a single number."""
        processor = replace(self.target.processor, vector_bytes=self.target.item)
        return Tracer(self._builder, replace(self.target, processor=processor))

    def constant(self, number: float, kind: str = "int64", lanes: int = 0) -> Any:
        return Value(self._builder, self._type(kind, lanes)(None)).like(number)

    def zeros(self) -> Any:
        return self.constant(0, "real", self.target.lanes)

    def lane_numbers(self) -> Any:
        """0, 1, 2, ... as a vector of 32-bit integers."""
        lanes = self.target.lanes
        return Value(self._builder, ir.VectorType(INT32, lanes)(list(range(lanes))))

    def convert(self, value: Traced, kind: str) -> Any:
        return value.to(self._types[kind])

    def record(self, kind: Any, address: Traced) -> Any:
        return RecordView(self, kind, address)

    def with_settings(self, formula: Any, address: Traced) -> Any:
        """A copy of the formula whose float fields are the float64s at `address`."""
        live = copy.copy(formula)
        for index, name in enumerate(float_fields(formula)):
            object.__setattr__(live, name, self.read(address + 8 * index, "float64"))
        return live

    def read(self, address: Traced, kind: str, lanes: int = 0) -> Any:
        return address.new(self._builder.load(self._pointer(address), typ=self._type(kind, lanes), align=1))

    def load(self, address: Traced) -> Any:
        return self.read(address, "real", self.target.lanes)

    def store(self, address: Traced, value: Traced) -> None:
        self._builder.store(value.llvm, self._pointer(address), align=1)

    def load_some(self, address: Traced, wanted: Traced) -> Any:
        """The wanted lanes, and zeros. Memory under the others is not touched."""
        zeros = self.zeros()
        operands = self._pointer(address), INT32(1), wanted.llvm, zeros.llvm
        return zeros.new(
            call(self._builder, f"llvm.masked.load.{zeros.suffix}.p0", zeros.llvm.type, *operands)
        )

    def load_each(self, addresses: Sequence[Traced], kind: str = "real") -> Any:
        """A vector of the numbers at these addresses."""
        vector = self.constant(0, kind, len(addresses)).llvm
        for lane, address in enumerate(addresses):
            vector = self._builder.insert_element(vector, self.read(address, kind).llvm, INT32(lane))
        return Value(self._builder, vector)

    def store_some(self, address: Traced, value: Traced, wanted: Traced) -> None:
        operands = value.llvm, self._pointer(address), INT32(1), wanted.llvm
        call(self._builder, f"llvm.masked.store.{value.suffix}.p0", VOID, *operands)

    def prefetch(self, address: Traced, to_write: bool = False) -> None:
        """Start bringing a line into the L2 cache, or taking it from other cores. Any address is safe."""
        hints = INT32(int(to_write)), INT32(2), INT32(1)
        call(self._builder, "llvm.prefetch.p0", VOID, self._pointer(address), *hints)

    def lowest_bit(self, mask: Traced) -> Any:
        """The index of the lowest set bit of a mask that has one."""
        return mask.intrinsic("cttz", BOOL(1))

    def count_bits(self, mask: Traced) -> Any:
        return mask.intrinsic("ctpop")

    def when(self, condition: Traced) -> AbstractContextManager[Any]:
        return self._builder.if_then(condition.llvm)

    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """`for _ in k.repeat(lambda: ...)` is a while loop."""
        test, body, after = (self._builder.append_basic_block() for _ in range(3))
        self._builder.branch(test)
        self._builder.position_at_end(test)
        self._builder.cbranch(condition().llvm, body, after)
        self._builder.position_at_end(body)
        yield
        self._builder.branch(test)
        self._builder.position_at_end(after)

    def range(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Any]:
        counter = Variable(self.constant(0).like(start))
        for _ in self.repeat(lambda: counter.value < stop):
            yield counter.value
            counter.value += step

    def pause(self) -> None:
        """Tell the processor that this thread is spinning."""
        if self.target.processor.is_x86:
            call(self._builder, "llvm.x86.sse2.pause", VOID)
        elif self.target.processor.is_arm:
            call(self._builder, "llvm.aarch64.hint", VOID, INT32(1))

    def float_mode(self) -> Any:
        """The thread's floating-point control register, or 0 on a processor that is not known here."""
        if self.target.processor.is_arm:
            return Value(self._builder, call(self._builder, "llvm.aarch64.get.fpcr", INT64))
        mode = Variable(self.constant(0, "int32"))
        if self.target.processor.is_x86:
            call(self._builder, "llvm.x86.sse.stmxcsr", VOID, mode._slot)
        return mode.value.to(INT64)

    def set_float_mode(self, mode: Traced) -> None:
        if self.target.processor.is_arm:
            call(self._builder, "llvm.aarch64.set.fpcr", VOID, mode.llvm)
        elif self.target.processor.is_x86:
            call(self._builder, "llvm.x86.sse.ldmxcsr", VOID, Variable(mode.to(INT32))._slot)

    def _type(self, kind: str, lanes: int) -> ir.Type:
        return ir.VectorType(self._types[kind], lanes) if lanes else self._types[kind]

    def _pointer(self, address: Traced) -> ir.Value:
        return self._builder.inttoptr(address.llvm, POINTER)


def trace(kernel: Callable[..., Any], target: Target, formulas: Mapping[str, Any]) -> str:
    """The LLVM text of a function named as the kernel, which takes and returns 64-bit integers."""
    _, *parameters = inspect.signature(kernel).parameters.values()
    kinds = [parameter.annotation for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
    function = ir.Function(ir.Module(), ir.FunctionType(INT64, [INT64] * len(kinds)), kernel.__name__)
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.branch(body := function.append_basic_block())
    builder.position_at_end(body)
    k = Tracer(builder, target)
    arguments = [Value(builder, argument) for argument in function.args]
    result = kernel(
        k,
        *(x if kind is Value else k.record(kind, x) for x, kind in zip(arguments, kinds, strict=True)),
        **formulas,
    )
    builder.ret(k.constant(0).like(0 if result is None else result).llvm)
    return str(function.module)
