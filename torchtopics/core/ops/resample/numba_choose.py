"""A categorical draw in vector lanes, without a branch.

Weights come in blocks of 16. Each lane keeps a running sum over the blocks; a prefix sum across
the lanes finds the lane, and that lane's running sums find the block. The distribution is thus
inverted in the order 0, 16, 32, ..., 1, 17, ..., which is as exact as any other.
"""

from typing import Any

import numpy as np

from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    gather,
    highest_bit,
    inline,
    ints,
    lane,
    lane_numbers,
    load_columns,
    lowest_bit,
    prefix_sum,
    store,
    where,
)
from torchtopics.core.ops.random import TOKENS
from torchtopics.core.ops.random.numba_kernel import uniforms


@inline
def at_most(value: np.float32, limit: np.float32) -> int:
    """1 or 0. LLVM would turn a scalar comparison into a branch that cannot be predicted."""
    return bits(floats(value) <= limit) >> (LANES - 1)


@inline
def locate(mass: Any, upto: Any, target: Any, running: Any, width: int) -> int:
    """The index at which the cumulative weight passes ``target``; never one of weight zero.

    ``mass`` is each lane's total, ``upto`` its prefix sum, ``running`` the sums after each block.
    """
    live = bits(mass > 1e-35)
    last_live = 1 << highest_bit(live | 1)  # rounding may put the target past the end
    chosen = lowest_bit((bits(upto > target) & live) | last_live)
    rest, most = target - (upto - mass), mass * (1 - 2.0**-23)
    rest = lane(where(rest < most, where(rest > 0.0, rest, 0.0), most), chosen)
    span = width >> 4
    while span > 1:
        half = span >> 1
        chosen += LANES * half * at_most(running[chosen + LANES * (half - 1)], rest)
        span -= half
    return chosen


@inline
def pick(mass: Any, running: Any, width: int, u: np.float32) -> int:
    upto = prefix_sum(mass)
    return locate(mass, upto, floats(lane(upto, LANES - 1)) * u, running, width)


@inline
def pick_sixteen(masses: Any, running: Any, width: int, u: Any, out: Any) -> None:
    """Sixteen draws at once, each in a lane, which shares out the cost of the search.

    Draw i has its lanes' totals in row i of ``masses`` and its running sums in row i of ``running``.
    """
    columns = load_columns(masses)
    total = floats(0.0)
    for i in range(LANES):
        total = total + columns[i]
    target = total * u  # below the total, since u is at most 1 - 2^-24
    chosen, before, mass, upto = ints(0), floats(0.0), columns[0], floats(0.0)
    for i in range(1, LANES):
        upto = upto + columns[i - 1]
        passed = upto <= target
        chosen, before = where(passed, i, chosen), where(passed, upto, before)
        mass = where(passed, columns[i], mass)
    rest, most = target - before, mass * (1 - 2.0**-23)
    rest = where(rest < most, rest, most)
    span = width >> 4
    while span > 1:
        half = span >> 1
        store(out, 0, lane_numbers() * width + chosen + LANES * (half - 1))
        chosen = where(gather(running, out) <= rest, chosen + LANES * half, chosen)
        span -= half
    store(out, 0, where(total > 0.0, chosen, 0))


@inline
def fill_uniforms(out: Any, key: Any, doc: int, first: int, n: int) -> None:
    """The random numbers of ``n`` tokens from position ``first``, rounded up to whole vectors."""
    for i in range(0, n, LANES):
        store(out, i, uniforms(key, doc, lane_numbers() + (TOKENS + first + i))[0])
