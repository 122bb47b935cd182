"""What drivers need beyond Numba's own language: the records, calls by address, and atomics."""

import ctypes
import inspect
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from backpass.engine.records import pointee

INT64 = ir.IntType(64)
NUMBERS = {ctypes.c_int32: types.int32, ctypes.c_int64: types.int64, ctypes.c_double: types.float64}


class Pointer(types.Type):
    """An address. It has the fields of the record that it points to, and can be indexed."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"Pointer({kind.__name__})")


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: Pointer) -> None:
        super().__init__(manager, pointer, INT64)


@cache
def _field(kind: Any, name: str) -> tuple[Any, bool]:
    """A field's Numba type, and whether it is a record that lies in place."""
    layout = dict(kind._fields_)[name]
    if target := pointee(kind.__annotations__[name]):
        return Pointer(target), False
    return (NUMBERS[layout], False) if layout in NUMBERS else (Pointer(layout), True)


def _at(builder: Any, address: Any, element: Any) -> Any:
    return builder.inttoptr(address, element.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        return _field(pointer.kind, name)[0]


@lower_getattr_generic(Pointer)
def _get_field(context: Any, builder: Any, pointer: Pointer, address: Any, name: str) -> Any:
    kind, in_place = _field(pointer.kind, name)
    address = builder.add(address, INT64(getattr(pointer.kind, name).offset))
    return address if in_place else builder.load(_at(builder, address, context.get_value_type(kind)))


@lower_setattr_generic(Pointer)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    pointer, given = signature.args
    value = context.cast(builder, arguments[1], given, _field(pointer.kind, name)[0])
    address = builder.add(arguments[0], INT64(getattr(pointer.kind, name).offset))
    builder.store(value, _at(builder, address, value.type))


def _instruction(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic's answer, from `emit(builder, *values)`."""
    return result(*arguments), lambda context, builder, signature, values: emit(builder, *values)


def _element(pointer: Pointer) -> Any:
    return NUMBERS.get(pointer.kind, pointer)


def _element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.add(arguments[0], builder.mul(index, INT64(ctypes.sizeof(signature.args[0].kind))))


@type_callable(operator.getitem)
def _type_get_item(context: Any) -> Any:
    return lambda pointer, index: _element(pointer) if isinstance(pointer, Pointer) else None


@type_callable(operator.setitem)
def _type_set_item(context: Any) -> Any:
    return lambda pointer, index, value: types.none if isinstance(pointer, Pointer) else None


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _element_address(context, builder, signature, arguments)
    if isinstance(signature.return_type, Pointer):
        return address
    return builder.load(_at(builder, address, context.get_value_type(signature.return_type)))


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Number)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[2], signature.args[2], _element(signature.args[0]))
    builder.store(value, _at(builder, _element_address(context, builder, signature, arguments), value.type))
    return context.get_dummy_value()


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    return _instruction(types.int64, (pointer,), lambda builder, address: address)


@intrinsic
def moved(typing: Any, pointer: Any, offset: Any) -> Any:
    """The pointer, `offset` bytes on."""
    return _instruction(pointer, (pointer, types.int64), ir.IRBuilder.add)


@intrinsic
def int32s(typing: Any, address: Any) -> Any:
    return _instruction(Pointer(ctypes.c_int32), (types.int64,), lambda builder, address: address)


@intrinsic
def call(typing: Any, kernel: Any, *arguments: Any) -> Any:
    """Call compiled code by its address, with 64-bit integers and pointers."""

    def emit(builder: Any, address: Any, packed: Any) -> Any:
        values = [builder.extract_value(packed, index) for index in range(len(arguments))]
        return builder.call(_at(builder, address, ir.FunctionType(INT64, [INT64] * len(values))), values)

    wide = [kind if isinstance(kind, Pointer) else types.int64 for kind in arguments]
    return _instruction(types.int64, (types.int64, types.StarArgTuple.from_types(wide)), emit)


@intrinsic
def acquire(typing: Any, atomic: Any) -> Any:
    """Read an `Atomic`, and see all that its writer did before. A plain read would leave the loop."""
    return _instruction(types.int64, (atomic,), lambda b, at: b.load_atomic(_at(b, at, INT64), "acquire", 8))


@intrinsic
def release(typing: Any, atomic: Any, value: Any) -> Any:
    """Write an `Atomic` after all that this thread has done."""

    def emit(builder: Any, address: Any, value: Any) -> Any:
        builder.store_atomic(value, _at(builder, address, INT64), "release", 8)
        return value

    return _instruction(types.int64, (atomic, types.int64), emit)


@intrinsic
def exchange(typing: Any, atomic: Any, old: Any, new: Any) -> Any:
    """Change an `Atomic` from `old` to `new`. Returns whether it held `old`."""

    def emit(builder: Any, address: Any, old: Any, new: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(_at(builder, address, INT64), old, new, "seq_cst"), 1)

    return _instruction(types.boolean, (atomic, types.int64, types.int64), emit)


@intrinsic
def take_ticket(typing: Any, atomic: Any) -> Any:
    """Add 1 to an `Atomic`, and return what it held."""
    return _instruction(
        types.int64, (atomic,), lambda b, at: b.atomic_rmw("add", _at(b, at, INT64), INT64(1), "monotonic")
    )


def _signature(function: Callable[..., Any]) -> tuple[Any, ...]:
    simple = {int: types.int64, bool: types.boolean, float: types.float64}
    kinds = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    return tuple(simple.get(kind) or Pointer(pointee(kind) or kind) for kind in kinds)


def driver(function: Callable[..., Any]) -> Any:
    """Compile a function that other drivers call, once, for the types in its annotations."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(_signature(function), **options)(function)


def entry(function: Callable[..., int]) -> Any:
    """Compile a function that is called by its address."""
    return numba.cfunc(types.int64(*_signature(function)), error_model="numpy")(function)
