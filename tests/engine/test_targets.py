from dataclasses import replace

import numpy as np
import pytest
from definition import assert_engine_matches, problem
from scipy import sparse

from backpass.engine import compiler, target
from backpass.engine.kernels import control, elementwise, moves, outputs, products
from backpass.engine.simd.codegen import assembly
from backpass.engine.simd.tracer import trace
from backpass.engine.target import Processor, Target, host
from backpass.maths.activations import GELU, Softmax
from backpass.maths.losses import CrossEntropy
from backpass.maths.optimizers import AdamW

NEON = Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 16)
AVX512 = Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "", 64)
KERNELS = {
    **dict.fromkeys(
        [products.multiply, products.multiply_list, products.mask_rows, products.mask_columns], ()
    ),
    **dict.fromkeys([moves.gather, moves.expand, moves.transpose, elementwise.drop], ()),
    **dict.fromkeys([elementwise.scale, elementwise.keep_gradient, outputs.choose], ()),
    **dict.fromkeys([control.flush_subnormals, control.restore_mode, control.pause], ()),
    elementwise.activate: {"g": GELU()},
    elementwise.update: {"optimizer": AdamW()},
    outputs.differentiate: {"g": Softmax(), "loss": CrossEntropy()},
    outputs.emit: {"g": Softmax()},
}
OTHERS = [replace(host(), vector_bytes=size) for size in (16, 32, 64) if size != host().vector_bytes]
if host().is_x86:
    OTHERS.append(Processor(host().triple, "x86-64", "", 16))  # no AVX and no FMA


def assembly_of(kernel, processor, dtype=np.float32):
    text = trace(kernel, Target(processor, np.dtype(dtype)), dict(KERNELS[kernel]))
    return assembly([text], {kernel.__name__: kernel.__name__}, processor)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("processor", OTHERS, ids=lambda p: f"{p.name}-{p.vector_bytes}")
def test_other_vector_widths_match_the_definition(processor, dtype, monkeypatch, request):
    monkeypatch.setattr(target, "host", lambda: processor)
    target.host_target.cache_clear()
    request.addfinalizer(target.host_target.cache_clear)
    assert target.host_target(np.dtype(dtype)).vector == processor.vector_bytes
    for seed in range(60):
        weights, X, Y = problem(seed, dtype=dtype)
        assert_engine_matches(weights, X, Y, given=X if seed % 3 else sparse.csr_array(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_kernel_compiles_for_aarch64(dtype):
    code = {kernel: assembly_of(kernel, NEON, dtype) for kernel in KERNELS}
    assert all(f"{kernel.__name__}:" in text and "\tbl\t" not in text for kernel, text in code.items())
    assert "fmla" in code[products.multiply]
    assert "fpcr" in code[control.flush_subnormals].lower()


def test_the_drivers_compile_for_aarch64():
    texts, exports = compiler.driver_modules()
    code = assembly(texts, exports, NEON)
    assert all(f"{name}:" in code for name in exports.values())
    assert "ldar" in code or "ldapr" in code


def test_avx512_uses_its_whole_registers():
    fused = [line for line in assembly_of(products.multiply, AVX512).splitlines() if "vfmadd" in line]
    assert fused
    assert all("zmm" in line for line in fused)
