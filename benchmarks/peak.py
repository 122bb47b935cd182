"""The machine's measured limit: nothing but independent multiply-adds, on every core."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from backpass.engine import compiler, threads
from backpass.engine.simd.tracer import Tracer, Variable
from backpass.engine.simd.ufuncs import multiply_add
from backpass.engine.simd.values import Value
from backpass.engine.target import host_target

SUMS, ROUNDS = 12, 100_000_000


def spin(k: Tracer, numbers: Value) -> None:
    places = [numbers + index * k.target.vector for index in range(SUMS + 1)]
    factor, *sums = (Variable(k.load(place)) for place in places)
    for _ in k.range(0, ROUNDS):
        for total in sums:
            total.value = multiply_add(total.value, factor.value, factor.value)
    for place, total in zip(places[1:], sums, strict=True):
        k.store(place, total.value)


def operations_a_second(dtype: str) -> float:
    target, cores, times = host_target(np.dtype(dtype)), threads.allowed(None), []
    function = ctypes.CFUNCTYPE(None, ctypes.c_int64)(compiler.kernel(spin, target))
    numbers = np.full((cores, (SUMS + 1) * target.lanes), 0.5, dtype)
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(4):
            start = time.perf_counter()
            list(pool.map(function, [row.ctypes.data for row in numbers]))
            times.append(time.perf_counter() - start)
    return 2 * SUMS * ROUNDS * target.lanes * cores / min(times)
