"""The few instructions that differ from one kind of processor to the next."""

from backpass.engine.simd.tracer import Tracer
from backpass.engine.simd.values import Value

X86_FLUSH = 0x8040  # MXCSR: flush to zero, and denormals are zero
ARM_FLUSH = 1 << 24  # FPCR.FZ


def flush_subnormals(k: Tracer) -> Value:
    """Treat subnormal numbers, which some processors crawl on, as 0. Returns the old mode."""
    mode = k.float_mode()
    k.set_float_mode(mode | (ARM_FLUSH if k.target.processor.is_arm else X86_FLUSH))
    return mode


def restore_mode(k: Tracer, mode: Value) -> None:
    k.set_float_mode(mode)


def pause(k: Tracer) -> None:
    k.pause()
