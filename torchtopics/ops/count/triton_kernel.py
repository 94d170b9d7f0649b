"""Counting on the GPU. Integer atomics give the same sums in any order."""

import triton
import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Tokens
from torchtopics.ops.tiles import flat_block


@triton.jit
def count_kernel(
    words: tl.tensor,
    z: tl.tensor,
    out: tl.tensor,
    size: tl.int64,
    n_tokens: int,
    n_words: int,
    width: int,
    BLOCK: tl.constexpr,
) -> None:
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside, chain = place < size, place // n_tokens
    word = tl.load(words + (place - chain * n_tokens), inside, 0)
    topic = tl.load(z + place, inside, 0)
    tl.atomic_add(out + (chain * n_words + word) * width + topic, 1, inside, sem="relaxed")


def count_words(batch: Tokens, z: Tensor, out: Tensor, first: bool) -> None:
    if first:
        out.zero_()
    if z.numel():
        block = flat_block(z, 1024)
        grid = (triton.cdiv(z.numel(), block),)
        count_kernel[grid](batch.words, z, out, z.numel(), z.shape[1], *out.shape[1:], BLOCK=block)
