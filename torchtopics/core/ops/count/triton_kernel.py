"""The words' counts on the GPU. Integer atomics give the same sums in any order."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.tiles import flat_block, grid, launch_options, table_tile
from torchtopics.core.ops.triton_jit import kernel, own_parts

_TABULATED = tl.constexpr(256)  # counts; from there, Stirling's series is right to 1e-10
_WORD_TOPICS = 128  # that one program of the words' terms takes


@kernel()
def count_kernel(
    words: tl.tensor,  # (N,)
    z: tl.tensor,  # (C, N)
    out: tl.tensor,  # (C, V, W) is added to
    size: tl.int64,  # C N
    n_tokens: tl.int64,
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
        block = flat_block(z, 128)
        count_kernel[(triton.cdiv(z.numel(), block),)](
            words=batch.words,
            z=z,
            out=out,
            size=z.numel(),
            n_tokens=z.shape[1],
            n_words=out.shape[1],
            width=out.shape[2],
            BLOCK=block,
            **launch_options(),
        )


@triton.jit
def move_counts(
    word_topic: tl.tensor, word: tl.tensor, width: int, old: tl.tensor, new: tl.tensor, has_moved: tl.tensor
) -> None:
    """For the sweep's kernels. Most tokens keep their topic, so this costs less than counting again."""
    row = word_topic + word.to(tl.int64) * width
    tl.atomic_add(row + old, -1, has_moved, sem="relaxed")
    tl.atomic_add(row + new, 1, has_moved, sem="relaxed")


@kernel()
def word_terms_kernel(
    counts: tl.tensor,  # (C, V, W)
    beta: tl.tensor,  # (C,)
    table: tl.tensor,  # (C, 256) lnΓ(n + β) for the small counts, which are nearly all
    terms: tl.tensor,  # (C, parts, W) is filled with each part's Σ lnΓ(n + β) - lnΓ(β)
    sizes: tl.tensor,  # (C, parts, W) and with its Σ n
    n_chains: int,
    n_parts: int,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item, chain, word = own_parts(n_chains, n_parts, ROWS)
    k = tl.program_id(1) * TOPICS + tl.arange(0, TOPICS)[None, :]
    own, prior = (item < n_chains * n_parts) & (k < width), tl.load(beta + chain)
    if_unused = tl.load(table + chain * _TABULATED)
    done, total, size = 0, tl.zeros([ROWS, TOPICS], tl.float64), tl.zeros([ROWS, TOPICS], tl.int64)
    while done < n_words:
        n = tl.load(counts + (chain * n_words + word + done) * width + k, own & (word + done < n_words), 0)
        log_gamma = tl.load(table + chain * _TABULATED + tl.minimum(n, _TABULATED - 1))
        if tl.max(n) >= _TABULATED:
            x = n + prior
            series = (x - 0.5) * tl.log(x) - x + 0.9189385332046727 + 1 / (12 * x)
            log_gamma = tl.where(n < _TABULATED, log_gamma, series)
        total += log_gamma - if_unused
        size += n
        done += n_parts
    tl.store(terms + item * width + k, total, own)
    tl.store(sizes + item * width + k, size, own)


def word_terms(counts: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    n_chains, n_words, width = counts.shape
    n_parts, tile = table_tile((n_chains, n_words, min(width, _WORD_TOPICS)), counts.is_cuda)
    beta = beta.double().contiguous()
    table = (beta[:, None] + torch.arange(_TABULATED.value, device=beta.device)).lgamma_()
    terms = table.new_empty((n_chains, n_parts, width))
    sizes = torch.empty_like(terms, dtype=torch.int64)
    word_terms_kernel[*grid(n_chains * n_parts, tile), triton.cdiv(width, tile["TOPICS"])](
        counts=counts,
        beta=beta,
        table=table,
        terms=terms,
        sizes=sizes,
        n_chains=n_chains,
        n_parts=n_parts,
        n_words=n_words,
        width=width,
        **tile,
    )
    return terms.sum((1, 2)), sizes.sum(1)
