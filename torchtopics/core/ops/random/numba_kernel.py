"""Threefry on 16 lanes."""

from typing import Any

from torchtopics.core.ops.cpu.simd import floats, inline, ints
from torchtopics.core.ops.random import PARITY


@inline
def _round(x: Any, y: Any, shift: int) -> Any:
    x = x + y
    return x, ((y << shift) | (y >> (32 - shift))) ^ x


@inline
def _four_rounds(x: Any, y: Any, a: int, b: int, c: int, d: int) -> Any:
    x, y = _round(x, y, a)
    x, y = _round(x, y, b)
    x, y = _round(x, y, c)
    return _round(x, y, d)


@inline
def uniforms(key: Any, row: Any, column: Any) -> Any:
    """Two uniform numbers in each lane; ``key`` points at the key's two words."""
    key0, key1 = ints(key[0]), ints(key[1])
    key2 = key0 ^ key1 ^ PARITY
    x, y = _four_rounds(key0 + row, key1 + column, 13, 15, 26, 6)
    x, y = _four_rounds(x + key1, y + (key2 + 1), 17, 29, 16, 24)
    x, y = _four_rounds(x + key2, y + (key0 + 2), 13, 15, 26, 6)
    x, y = _round(x + key0, y + (key1 + 3), 17)
    return floats(x & 0x7FFFFF) * 2.0**-23 + 2.0**-24, floats(y & 0x7FFFFF) * 2.0**-23 + 2.0**-24
