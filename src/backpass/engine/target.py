"""The processor and precision that code is compiled for, and the block sizes that follow from them."""

from dataclasses import dataclass
from functools import cache, cached_property

import llvmlite.binding as llvm
import numpy as np

PANEL_VECTORS = 8  # accumulators that keep two FMA units with a latency of four cycles busy
BLOCK_BYTES = 16384  # a block of weights fills half of the smallest common L1 cache


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    vector_bytes: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))


@cache
def host() -> Processor:
    """This machine. LLVM splits 16-byte vectors into scalars where there is no SIMD at all."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the processor's name then implies them
        features = ""
    present = features.split(",")
    vector_bytes = 64 if "+avx512f" in present else 32 if "+avx" in present else 16
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, vector_bytes)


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
        """Terms of a product's sum that are taken in one go. It divides `panel` and is at most 64."""
        return min(self.panel, BLOCK_BYTES // (PANEL_VECTORS * self.vector))

    def padded(self, count: int) -> int:
        return -(-count // self.lanes) * self.lanes


@cache
def host_target(dtype: np.dtype) -> Target:
    return Target(host(), dtype)
