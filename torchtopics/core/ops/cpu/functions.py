"""Logarithm and exponential on 16 lanes, to float32 rounding, with no library call."""

from typing import Any

from torchtopics.core.ops.cpu.simd import floats, inline, reinterpret, where
from torchtopics.core.ops.dirichlet import LOG_FLUSH

_LN2 = 0.6931471805599453
_LN2_HIGH = 45426 / 65536  # few enough bits that its product with an exponent is exact
_SQRT_HALF_BITS = 0x3F3504F3
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in the low bits


@inline
def log(x: Any) -> Any:
    """For positive x = 2^e m with m within √2 of 1: e ln 2 + 2 artanh((m - 1) / (m + 1))."""
    shifted = reinterpret(x) + (0x3F800000 - _SQRT_HALF_BITS)
    exponent = floats((shifted >> 23) - 127)
    m = reinterpret((shifted & 0x7FFFFF) + _SQRT_HALF_BITS)
    s = (m - 1.0) / (m + 1.0)
    t = s * s
    return exponent * _LN2 + s * (2.0 + t * (2 / 3 + t * (2 / 5 + t * (2 / 7 + t * (2 / 9)))))


@inline
def exp_remainder(r: Any) -> Any:
    """exp(r) - 1 - r for |r| < 0.35, without cancellation."""
    return r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040))))))


@inline
def exp(x: Any) -> Any:
    """For x = e ln 2 + r below 88: 2^e exp(r)."""
    rounded = x * (1 / _LN2) + _ROUNDER
    exponent = rounded - _ROUNDER
    r = x - exponent * _LN2_HIGH - exponent * (_LN2 - _LN2_HIGH)
    result = reinterpret(reinterpret(1.0 + r + exp_remainder(r)) + (reinterpret(rounded) << 23))
    return where(x > LOG_FLUSH, result, 0.0)
