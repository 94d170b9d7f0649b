"""Threefry in Triton."""

import triton
import triton.language as tl

from torchtopics.core.ops.random import PARITY

_PARITY = tl.constexpr(PARITY)


@triton.jit
def _round(x: tl.tensor, y: tl.tensor, shift: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    x = x + y
    return x, ((y << shift) | (y >> (32 - shift))) ^ x


@triton.jit
def _four_rounds(
    x: tl.tensor, y: tl.tensor, a: tl.constexpr, b: tl.constexpr, c: tl.constexpr, d: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    x, y = _round(x, y, a)
    x, y = _round(x, y, b)
    x, y = _round(x, y, c)
    return _round(x, y, d)


@triton.jit
def uniforms(
    key0: tl.tensor, key1: tl.tensor, row: tl.tensor, column: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Two uniform numbers for each element; the arguments are int32 blocks of one shape."""
    key0, key1 = key0.to(tl.uint32), key1.to(tl.uint32)
    key2 = key0 ^ key1 ^ _PARITY
    x, y = _four_rounds(key0 + row.to(tl.uint32), key1 + column.to(tl.uint32), 13, 15, 26, 6)
    x, y = _four_rounds(x + key1, y + key2 + 1, 17, 29, 16, 24)
    x, y = _four_rounds(x + key2, y + key0 + 2, 13, 15, 26, 6)
    x, y = _round(x + key0, y + key1 + 3, 17)
    first, second = (x & 0x7FFFFF).to(tl.float32), (y & 0x7FFFFF).to(tl.float32)
    return (first + 0.5) / 8388608.0, (second + 0.5) / 8388608.0
