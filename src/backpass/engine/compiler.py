"""The addresses of compiled kernels and drivers, each compiled at most once."""

import ctypes
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from backpass.engine.cache import cached
from backpass.engine.kernels import elementwise, moves, products
from backpass.engine.records import Kernels
from backpass.engine.simd.codegen import load, machine_code
from backpass.engine.simd.tracer import float_fields, trace
from backpass.engine.target import Target, host

_addresses: dict[Any, int] = {}


class Drivers(NamedTuple):
    """The functions of `drivers.entries`. Python lets go of the interpreter lock while it calls them."""

    run_task: int
    train: Callable[..., int]
    move: Callable[..., int]
    predict: Callable[..., int]
    serve: Callable[..., int]


def _shape(formula: Any) -> tuple[Any, ...]:
    """All that a formula's code depends on."""
    at_run_time = float_fields(formula)
    fixed = [getattr(formula, field.name) for field in fields(formula) if field.name not in at_run_time]
    return type(formula), getattr(formula, "slots", None), *fixed


def kernel(function: Callable[..., Any], target: Target, **formulas: Any) -> int:
    key = function, target, *map(_shape, formulas.values())
    if key not in _addresses:
        name = function.__name__

        def build() -> bytes:
            return machine_code([trace(function, target, formulas)], {name: name}, target.processor)

        # The cache knows when this package's formulas change, but not when a user's do.
        ours = all(part.__module__.startswith("backpass.") for part in (function, *formulas.values()))
        [_addresses[key]] = load(cached(repr((name, *key[1:])), build) if ours else build(), [name])
    return _addresses[key]


def settings(formula: Any) -> list[float]:
    """The numbers that a formula's kernel reads at run time."""
    return [getattr(formula, name) for name in float_fields(formula)]


def driver_modules() -> tuple[list[str], dict[str, str]]:
    """The drivers' LLVM text and their exports. Importing them is what runs Numba."""
    with ThreadPoolExecutor(1) as pool:  # Ctrl-C on this thread would leave Numba half imported for good
        pool.submit(import_module, "numba").result()
    from backpass.engine.drivers import entries

    compiled = {name: getattr(entries, name) for name in Drivers._fields}
    return [f.inspect_llvm() for f in compiled.values()], {
        f.native_name: name for name, f in compiled.items()
    }


@cache
def drivers() -> Drivers:
    def build() -> bytes:
        logging.getLogger("backpass").warning("Compiling the engine for this processor: a few seconds, once.")
        return machine_code(*driver_modules(), host())

    def callable_at(address: int, arguments: int) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + arguments))(address)

    run_task, *entries = load(cached(repr(host()), build), Drivers._fields)
    return Drivers(run_task, *map(callable_at, entries, (2, 1, 1, 2), strict=True))


@cache
def common_kernels(target: Target) -> Kernels:
    """The kernels that hold no formula."""
    functions = {
        name: found for module in (products, moves, elementwise) for name, found in vars(module).items()
    }
    names = [name for name, *_ in Kernels._fields_ if name != "run_task"]
    return Kernels(run_task=drivers().run_task, **{name: kernel(functions[name], target) for name in names})
