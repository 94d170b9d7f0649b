"""Counting on the GPU. Integer atomics give the same sums in any order."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Tokens
from torchtopics.ops.count import FIXED_POINT, SMALLEST_PRIOR
from torchtopics.ops.resample.triton_dense import own_documents
from torchtopics.ops.tiles import flat_block, grid, launch_options, table_tile, token_tile
from torchtopics.ops.triton_jit import kernel, own_parts

_FIXED_POINT, _SMALLEST_PRIOR = tl.constexpr(FIXED_POINT), tl.constexpr(SMALLEST_PRIOR)
_MOST_COPIES, _COPIES_ROOM = 256, 2**21  # of the sums, so that atomics seldom meet; their elements in all
_TABULATED = tl.constexpr(256)  # counts; from there, Stirling's series is right to 1e-10
_WORD_TOPICS = 128  # that one program of the words' terms takes


@kernel()
def count_kernel(
    words: tl.tensor,
    z: tl.tensor,
    out: tl.tensor,
    size: tl.int64,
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
            batch.words, z, out, z.numel(), z.shape[1], *out.shape[1:], BLOCK=block, **launch_options()
        )


@kernel()
def terms_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    z: tl.tensor,
    priors: tl.tensor,
    prior_rows: tl.tensor,
    seen: tl.tensor,
    terms: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    n_docs: int,
    n_priors: int,
    n_copies: int,
    width: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """An atomic count tells a token how many of its topic came before. Any order gives the same sums."""
    chain, doc, start, length = own_documents(docs, indptr, n_items, n_chains, ROWS)
    prior_row = chain * n_priors + tl.load(prior_rows + doc)
    sums = terms + 2 * ((doc % n_copies).to(tl.int64) * n_chains * n_priors + prior_row) * width
    first, longest = 0, tl.max(length)
    while first < longest:
        position = first + tl.arange(0, LANES)[None, :]
        inside = position < length
        topic = tl.load(z + chain * n_tokens + start + position, inside, 0).to(tl.int32)
        before = tl.atomic_add(seen + (chain * n_docs + doc) * width + topic, 1, inside, sem="relaxed")
        alpha = tl.maximum(tl.load(priors + prior_row * width + topic), _SMALLEST_PRIOR).to(tl.float64)
        shape = alpha + tl.where(inside, before, 0).to(tl.float64)
        log_term, slope_term = tl.log(shape) * _FIXED_POINT, alpha / shape * _FIXED_POINT
        tl.atomic_add(sums + 2 * topic, tl.floor(log_term + 0.5).to(tl.int64), inside, sem="relaxed")
        tl.atomic_add(sums + 2 * topic + 1, tl.floor(slope_term + 0.5).to(tl.int64), inside, sem="relaxed")
        first += LANES


def document_terms(batch: Tokens, z: Tensor, priors: Tensor) -> Tensor:
    n_chains, n_priors, width = priors.shape
    n_items, n_copies = n_chains * batch.n_docs, min(max(_COPIES_ROOM // priors.numel(), 1), _MOST_COPIES)
    docs = torch.arange(batch.n_docs, dtype=torch.int32, device=z.device)
    seen = z.new_zeros((n_chains, batch.n_docs, width), dtype=torch.int32)
    terms = z.new_zeros((n_copies, *priors.shape, 2), dtype=torch.int64)
    sizes, tile = (
        (n_items, n_chains, z.shape[1], batch.n_docs, n_priors, n_copies, width),
        token_tile(n_items, z.is_cuda),
    )
    terms_kernel[grid(n_items, tile)](
        docs, batch.indptr, z, priors, batch.prior_rows, seen, terms, *sizes, **tile
    )
    return terms.sum(0).permute(3, 0, 1, 2).contiguous()


@kernel()
def word_terms_kernel(
    counts: tl.tensor,
    beta: tl.tensor,
    table: tl.tensor,
    terms: tl.tensor,
    sizes: tl.tensor,
    n_chains: int,
    n_parts: int,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    """``table`` has lnΓ(n + β) for the small counts, which are nearly all."""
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
        counts, beta, table, terms, sizes, n_chains, n_parts, n_words, width, **tile
    )
    return terms.sum((1, 2)), sizes.sum(1)
