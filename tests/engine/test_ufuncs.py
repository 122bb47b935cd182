import ctypes

import numpy as np
import pytest

from backpass.engine import compiler
from backpass.engine.simd.values import Value
from backpass.engine.target import host_target

SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-20, -1e-20, 1e30, -1e30, 800, -800]


def compiled(ufunc, x):
    def apply(k, start: Value, size: Value):
        for offset in k.range(0, size, k.target.vector):
            k.store(start + offset, ufunc(k.load(start + offset)))

    result = np.resize(x, len(x) + 16)
    function = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(
        compiler.kernel(apply, host_target(x.dtype))
    )
    function(result.ctypes.data, x.nbytes)
    return result[: len(x)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("ufunc", [np.exp, np.expm1, np.tanh, np.log, np.log1p, np.sign])
def test_vector_functions_are_within_a_few_units_in_the_last_place(ufunc, dtype):
    random = np.random.default_rng(0)
    sizes = np.exp(random.uniform(-30, 4.4, 20_000))
    x = np.concatenate([sizes, -sizes, 1 + sizes, 1 - sizes, SPECIAL]).astype(dtype)
    with np.errstate(all="ignore"):
        right = ufunc(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(compiled(ufunc, x), right, rtol=3 * np.finfo(dtype).eps, atol=0)


def test_a_function_that_cannot_be_compiled_is_named():
    with pytest.raises(TypeError, match=r"cannot compile np\.arctan; it knows .*tanh"):
        compiled(np.arctan, np.ones(4))
