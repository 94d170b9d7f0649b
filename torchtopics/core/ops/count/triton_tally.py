"""The topics that each span of tokens holds, as (topic, count) pairs in the order of the topics.

A span holds far fewer topics than there are, and at most one for each token. So its pairs are stored at
its tokens' own positions, and the kernels that read them touch nothing of the size of documents times topics.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.tiles import grid, span_tile
from torchtopics.core.ops.triton_jit import kernel

_COUNT_BITS, _COUNT_MASK = tl.constexpr(16), tl.constexpr(2**16 - 1)
_NO_TOPIC = tl.constexpr(2**15)  # above all
TALLY_LANES = 128


class Tally(NamedTuple):
    pairs: Tensor  # (C, N) int32, of which each span fills only its first few
    n_pairs: Tensor  # (S, C) int32


@triton.jit
def packed(topic: tl.tensor, count: tl.tensor) -> tl.tensor:
    return (topic << _COUNT_BITS) | count


@triton.jit
def unpacked(pair: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return pair >> _COUNT_BITS, pair & _COUNT_MASK


@triton.jit
def span_of(spans: tl.tensor, index: tl.tensor, inside: tl.tensor) -> tuple[tl.tensor, ...]:
    """The four columns of ``Tokens.spans``. Outside, a span has no tokens."""
    fields = spans + 4 * index.to(tl.int64)
    doc, start = tl.load(fields, inside, 0), tl.load(fields + 1, inside, 0)
    return doc, start, tl.load(fields + 2, inside, 0), tl.load(fields + 3, inside, 0)


@triton.jit
def own_spans(spans: tl.tensor, n_items: int, n_chains: int, ROWS: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The item and the chain of each of this program's rows, and then its span; each is (ROWS, 1)."""
    item = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    doc, start, length, row = span_of(spans, item // n_chains, item < n_items)
    return item, (item % n_chains).to(tl.int64), doc, start, length, row


@kernel()
def tally_kernel(
    spans: tl.tensor,  # (S, 4)
    z: tl.tensor,  # (C, N)
    pairs: tl.tensor,  # these two are written, as `Tally` describes them
    n_pairs: tl.tensor,
    n_items: int,  # S C
    n_chains: int,
    n_tokens: tl.int64,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Each pass over a span counts one topic, and finds the next higher one."""
    item, chain, _doc, start, length, _row = own_spans(spans, n_items, n_chains, ROWS)
    lane, longest, own = tl.arange(0, LANES)[None, :], tl.max(length), chain * n_tokens + start
    head = tl.load(z + own + lane, lane < length, -1).to(tl.int32)  # all of most spans
    topic, n_found = tl.full([ROWS, 1], -1, tl.int32), tl.zeros([ROWS, 1], tl.int32)
    while tl.min(topic) < _NO_TOPIC:
        equal, higher = (head == topic).to(tl.int32), tl.where(head > topic, head, _NO_TOPIC)
        first = LANES
        while first < longest:
            more = tl.load(z + own + first + lane, first + lane < length, -1).to(tl.int32)
            equal += (more == topic).to(tl.int32)
            higher = tl.minimum(higher, tl.where(more > topic, more, _NO_TOPIC))
            first += LANES
        is_held = (topic >= 0) & (topic < _NO_TOPIC)
        tl.store(pairs + own + n_found, packed(topic, tl.sum(equal, 1, keep_dims=True)), is_held)
        topic, n_found = tl.min(higher, 1, keep_dims=True), n_found + is_held.to(tl.int32)
    tl.store(n_pairs + item, n_found, item < n_items)


def tally(spans: Tensor, z: Tensor) -> Tally:
    out = Tally(torch.empty_like(z, dtype=torch.int32), spans.new_empty((len(spans), len(z))))
    n_items = out.n_pairs.numel()
    tile = span_tile(n_items, z.is_cuda, TALLY_LANES, 1)
    tally_kernel[grid(n_items, tile)](
        spans=spans, z=z, **out._asdict(), n_items=n_items, n_chains=len(z), n_tokens=z.shape[1], **tile
    )
    return out
