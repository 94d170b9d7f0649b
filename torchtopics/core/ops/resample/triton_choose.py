"""A categorical draw in one warp, as ``numba_choose`` makes it in vector lanes.

Weights come as a tuple of blocks, each (ROWS, LANES). A lane keeps a running sum over the blocks in
its own registers, so only one scan crosses lanes. With 128 lanes the distribution is inverted in
the order 0, 128, 256, ..., 1, 129, ..., which is as exact as any other.
"""

import triton
import triton.language as tl

_LABEL_BITS = tl.constexpr(15)
_LABEL_MASK = tl.constexpr(2**15 - 1)
_BELOW_ONE = tl.constexpr(1 - 2.0**-23)


@triton.jit
def choose(running: tl.tuple, labels: tl.tuple, u: tl.tensor, lane: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Each row's chosen lane, and the label of its chosen block there; never a weight of zero.

    ``running`` holds the sums after each block, ``u`` is (ROWS, 1), and so are the results.
    """
    mass = running[len(running) - 1]
    upto = tl.cumsum(mass, 1)
    # Positive floats are ordered as their bits are, and a warp's integer maximum is one instruction.
    total = tl.max(upto.to(tl.int32, bitcast=True), 1, keep_dims=True).to(tl.float32, bitcast=True)
    rest = total * u - (upto - mass)
    reached = (rest >= 0.0) & (mass > 1e-35)
    rest = tl.minimum(rest, mass * _BELOW_ONE)
    label = labels[0]
    for block in tl.static_range(1, len(running)):
        label = tl.where(running[block - 1] <= rest, labels[block], label)
    last = tl.max(tl.where(reached, (lane << _LABEL_BITS) | label, 0), 1, keep_dims=True)
    return last >> _LABEL_BITS, last & _LABEL_MASK


@triton.jit
def choose_topic(weights: tl.tuple, u: tl.tensor, lane: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    running: tl.tuple = (weights[0],)
    firsts: tl.tuple = (0,)
    for block in tl.static_range(1, len(weights)):
        running, firsts = running + (running[block - 1] + weights[block],), firsts + (block * LANES,)
    chosen, first = choose(running, firsts, u, lane)
    return first + chosen


@triton.jit
def load_topics(
    row: tl.tensor, lane: tl.tensor, width: int, LANES: tl.constexpr, BLOCKS: tl.constexpr
) -> tl.tuple:
    """A row of ``width`` floats for each address in ``row`` (ROWS, 1), as blocks."""
    blocks: tl.tuple = ()
    for block in tl.static_range(BLOCKS - 1):
        blocks = blocks + (tl.load(row + (block * LANES + lane)),)
    last = (BLOCKS - 1) * LANES + lane
    return blocks + (tl.load(row + last, last < width, 0.0),)
