"""The processor and precision that code is compiled for, and the block sizes that follow from them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

PANEL_VECTORS = 8  # accumulators that keep two FMA units with a latency of four cycles busy
MAX_DEPTH = 64  # a row's non-zeros in a block are marked in one integer
USUAL_L1 = 1 << 15


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    vector_bytes: int
    l1_bytes: int = USUAL_L1

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def registers(self) -> int:
        return 32 if self.is_arm or self.vector_bytes == 64 else 16


@cache
def host() -> Processor:
    """This machine. LLVM splits 16-byte vectors into scalars where there is no SIMD at all."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the processor's name then implies them
        features = ""
    present = features.split(",")
    vector_bytes = 64 if "+avx512f" in present else 32 if "+avx" in present else 16
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, vector_bytes, _l1_bytes())


def _l1_bytes() -> int:
    """Only Linux is asked. Its first cache is the one for data."""
    with suppress(OSError, ValueError):
        return 1024 * int(Path("/sys/devices/system/cpu/cpu0/cache/index0/size").read_text().strip("K\n"))
    return USUAL_L1


@dataclass(frozen=True)
class Target:
    processor: Processor
    dtype: np.dtype

    @cached_property
    def item(self) -> int:
        """Bytes in a number."""
        return self.dtype.itemsize

    @cached_property
    def vector(self) -> int:
        """Bytes in a vector."""
        return self.processor.vector_bytes

    @cached_property
    def lanes(self) -> int:
        """Numbers in a vector."""
        return self.vector // self.item

    @cached_property
    def panel(self) -> int:
        """Columns in a panel: the part of a matrix's row that a product holds in registers."""
        return PANEL_VECTORS * self.lanes

    @cached_property
    def depth(self) -> int:
        """Terms of a product's sum that are taken in one go: a power of 2, whose block leaves room in L1."""
        fitting = max(self.processor.l1_bytes, USUAL_L1) * 2 // 3 // (PANEL_VECTORS * self.vector)
        return min(self.panel, MAX_DEPTH, 1 << (fitting.bit_length() - 1))

    def padded(self, count: int) -> int:
        return -(-count // self.lanes) * self.lanes


@cache
def host_target(dtype: np.dtype) -> Target:
    return Target(host(), dtype)
