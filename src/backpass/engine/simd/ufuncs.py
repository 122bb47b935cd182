"""NumPy's functions as vector instructions. LLVM's own exp, log and tanh would become scalar calls.

Each agrees with NumPy to a few units in the last place, and passes NaN on.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from backpass.engine.simd.values import FLOATS, Value, alike

FRACTION_BITS = {32: 23, 64: 52}
EXPONENT_BIAS = {32: 127, 64: 1023}
EXP_TERMS = {32: 7, 64: 13}  # of e^r's series, for |r| <= log(2) / 2
LOG_TERMS = {32: 5, 64: 11}  # of atanh(s)'s series, for |s| <= 0.172
LOG2_HIGH = 355 / 512  # so few bits that its multiples are exact
LOG2_LOW = -2.1219444005469058277e-4  # log(2) - LOG2_HIGH
TANH_IS_ONE = 20.0


def implements(function: Any) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    return partial(Value.operations.setdefault, function)


def _arithmetic(for_floats: str, for_integers: str, x: Value, y: Value) -> Value:
    return x.new(getattr(x.builder, for_floats if x.is_float else for_integers)(x.llvm, y.llvm))


def _compare(sign: str, x: Value, y: Value) -> Value:
    for_floats = x.builder.fcmp_unordered if sign == "!=" else x.builder.fcmp_ordered
    return x.new((for_floats if x.is_float else x.builder.icmp_signed)(sign, x.llvm, y.llvm))


for _ufunc, _instructions in {
    np.add: ("fadd", "add"),
    np.subtract: ("fsub", "sub"),
    np.multiply: ("fmul", "mul"),
    np.true_divide: ("fdiv", ""),
    np.floor_divide: ("", "udiv"),
    np.bitwise_and: ("", "and_"),
    np.bitwise_or: ("", "or_"),
    np.bitwise_xor: ("", "xor"),
    np.left_shift: ("", "shl"),
    np.right_shift: ("", "lshr"),
}.items():
    implements(_ufunc)(partial(_arithmetic, *_instructions))

for _ufunc, _sign in {
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
    np.equal: "==",
    np.not_equal: "!=",
}.items():
    implements(_ufunc)(partial(_compare, _sign))

implements(np.absolute)(lambda x: x.intrinsic("fabs"))
implements(np.sqrt)(lambda x: x.intrinsic("sqrt"))
implements(np.copysign)(lambda x, y: x.intrinsic("copysign", y))
implements(np.negative)(lambda x: x.new(x.builder.fneg(x.llvm)))
implements(np.square)(lambda x: x * x)
implements(np.ones_like)(lambda x: x.like(1))
implements(np.zeros_like)(lambda x: x.like(0))


@implements(np.where)
def where(condition: Value, yes: Any, no: Any) -> Value:
    """Two Python numbers, or scalars under a vector condition, become floats of the kernel's precision."""
    operands = [yes, no]
    if not any(isinstance(x, Value) and x.lanes == condition.lanes for x in operands):
        real = condition.builder.real if condition.lanes else FLOATS[64]
        operands.append(condition.new(condition.shaped(real)(None)))
    yes, no, *_ = alike(operands)
    return yes.new(yes.builder.select(condition.llvm, yes.llvm, no.llvm))


@implements(np.maximum)
def maximum(x: Value, y: Any) -> Value:
    """A NaN in x passes on."""
    return where(y > x, y, x)


@implements(np.minimum)
def minimum(x: Value, y: Any) -> Value:
    """A NaN in x passes on."""
    return where(y < x, y, x)


@implements(np.sign)
def sign(x: Value) -> Value:
    return where(x > 0, 1, where(x < 0, -1, x))


@implements(np.power)
def power(x: Value, exponent: Value) -> Value:
    """For whole exponents from 1 up, written as constants."""
    constant = getattr(exponent.llvm, "constant", 0)
    count = constant[0].constant if isinstance(constant, list) else constant
    if count < 1 or count % 1:
        raise TypeError("the engine compiles ** only for constant whole exponents from 1 up")
    return math.prod([x] * (int(count) - 1), start=x)


def multiply_add(x: Any, y: Any, z: Any) -> Value:
    """x y + z, with one rounding where the processor can."""
    x, y, z = alike([x, y, z])
    return x.intrinsic("fmuladd", y, z)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest power first. The even and odd powers are summed apart, to halve the chain of dependencies."""
    square, sums = x * x, []
    for terms in coefficients[::2], coefficients[1::2]:
        total = x.like(terms[-1])
        for coefficient in terms[-2::-1]:
            total = multiply_add(total, square, coefficient)
        sums.append(total)
    return multiply_add(sums[1], x, sums[0])


def _exp_parts(x: Value) -> tuple[Value, Value]:
    """(2^n, e^r - 1), where x = n log(2) + r. At the ends of the range 2^n is 0 or infinite."""
    fraction, bias = FRACTION_BITS[x.bits], EXPONENT_BIAS[x.bits]
    x = minimum(maximum(x, -bias * math.log(2)), (bias + 1) * math.log(2))
    rounder = 1.5 * 2**fraction + bias  # adding it leaves n + bias in the low bits
    rounded = multiply_add(x, 1 / math.log(2), rounder)
    n = rounded - rounder
    r = multiply_add(n, -LOG2_LOW, multiply_add(n, -LOG2_HIGH, x))
    tail = _polynomial(r, [1 / math.factorial(i) for i in range(2, EXP_TERMS[x.bits] + 1)])
    return (rounded.reinterpreted() << fraction).reinterpreted(), multiply_add(tail, r * r, r)


@implements(np.exp)
def exp(x: Value) -> Value:
    scale, rest = _exp_parts(x)
    return scale * (rest + 1)


@implements(np.expm1)
def expm1(x: Value) -> Value:
    scale, rest = _exp_parts(x)
    return where(scale == math.inf, scale, multiply_add(scale, rest, scale - 1))


@implements(np.tanh)
def tanh(x: Value) -> Value:
    scale, rest = _exp_parts(2 * minimum(abs(x), TANH_IS_ONE))
    grown = multiply_add(scale, rest, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


@implements(np.log)
def log(x: Value) -> Value:
    """x = 2^n f with f near 1, and log f = 2 atanh((f - 1) / (f + 1))."""
    fraction, bias = FRACTION_BITS[x.bits], EXPONENT_BIAS[x.bits]
    bits = x.reinterpreted()
    biased = (bits + (x.like(1).reinterpreted() - x.like(math.sqrt(0.5)).reinterpreted())) >> fraction
    f = (bits - ((biased - bias) << fraction)).reinterpreted()
    n = (biased | x.like(2**fraction).reinterpreted()).reinterpreted() - (2**fraction + bias)
    s = (f - 1) / (f + 1)
    series = _polynomial(s * s, [2 / (2 * i + 1) for i in range(LOG_TERMS[x.bits])])
    usual = multiply_add(n, math.log(2), s * series)
    return where(x > 0, where(x == math.inf, x, usual), where(x == 0, x.like(-math.inf), math.nan))


@implements(np.log1p)
def log1p(x: Value) -> Value:
    """log(1 + x), plus what rounding the sum lost."""
    total = 1 + x
    lost = (x - (total - 1)) / total
    return log(total) + where(lost == lost, lost, 0)
