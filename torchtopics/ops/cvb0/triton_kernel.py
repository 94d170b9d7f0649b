"""The CVB0 pass on the GPU: a program for each document, then one for each chunk of a word; no atomics.

The first kernel leaves three numbers for each entry, from which the second rebuilds its γ.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Entries
from torchtopics.ops.cvb0 import DEAD_COUNT, DEAD_SHARE, LARGEST_RATIO, TINY, Documents, Frozen, topic_bits
from torchtopics.ops.tiles import entry_tile, grid, table_tile
from torchtopics.ops.triton_jit import kernel, own_parts

_LARGEST_RATIO, _TINY = tl.constexpr(LARGEST_RATIO), tl.constexpr(TINY)
_DEAD_COUNT, _DEAD_SHARE = tl.constexpr(DEAD_COUNT), tl.constexpr(DEAD_SHARE)


@triton.jit
def _row_sum(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tile, 1, keep_dims=True)


@triton.jit
def _row_max(tile: tl.tensor) -> tl.tensor:
    return tl.max(tile, 1, keep_dims=True)


@triton.jit
def _alive(counts: tl.tensor, least: tl.tensor) -> tl.tensor:
    return tl.where(counts < least, 0.0, counts)


@triton.jit
def _over_relaxed(new: tl.tensor, old: tl.tensor, prior: tl.tensor, omega: float) -> tl.tensor:
    growth = (new + prior) / (old + prior + _TINY)
    relaxed = new * (1.0 + omega * (tl.minimum(tl.maximum(growth, 1 / _LARGEST_RATIO), _LARGEST_RATIO) - 1.0))
    return relaxed * (_row_sum(new) / (_row_sum(relaxed) + _TINY))


@kernel("doc_topic", "word_topic", "scale", "priors", "factors", "width")
def cvb0_documents_kernel(
    indptr: tl.tensor,
    words: tl.tensor,
    values: tl.tensor,
    prior_rows: tl.tensor,
    doc_topic: tl.tensor,
    remembered: tl.tensor,
    shares: tl.tensor,
    word_topic: tl.tensor,
    beta: tl.tensor,
    scale: tl.tensor,
    priors: tl.tensor,
    factors: tl.tensor,
    ratio: tl.tensor,
    own: tl.tensor,
    new_remembered: tl.tensor,
    new_shares: tl.tensor,
    log_likelihood: tl.tensor,
    omega: float,
    mask: int,
    n_priors: int,
    n_docs: int,
    n_entries: tl.int64,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64)
    chain, doc = item // n_docs, item % n_docs
    first, end = tl.load(indptr + doc), tl.load(indptr + doc + 1)
    k = tl.arange(0, TOPICS)[None, :]
    counts_at, gain_at = doc_topic + item * width, scale + chain * width
    alpha_at = priors + (chain * n_priors + tl.load(prior_rows + doc)) * width
    # The tensor comes first: Triton 3.8's interpreter makes a constant of a constant times a tensor.
    least = tl.minimum(tl.max(tl.load(counts_at + k, k < width, 0.0)) * _DEAD_SHARE, _DEAD_COUNT)
    of_document = _alive(tl.load(counts_at + k, k < width, 0.0), least) + tl.load(
        alpha_at + k, k < width, 0.0
    )
    of_document *= tl.load(gain_at + k, k < width, 0.0)
    tl.store(factors + item * width + k, of_document, k < width)
    smoothing = tl.load(beta + chain)
    sums, terms = tl.zeros([ROWS, TOPICS], tl.float32), tl.zeros([ROWS, 1], tl.float64)
    while first < end:
        entry = first + tl.arange(0, ROWS)[:, None]
        inside, place = entry < end, chain * n_entries + entry
        word, value = tl.load(words + entry, inside, 0), tl.load(values + entry, inside, 0.0)
        row_at = word_topic + (chain * n_words + word) * width
        # The remembered topic's weight is made apart, so that only one row need stay in registers.
        topic, taken = (
            tl.load(remembered + place, inside, 0).to(tl.int32),
            tl.load(shares + place, inside, 0.0),
        )
        own_weight = tl.maximum(_alive(tl.load(counts_at + topic), least) - taken, 0.0) + tl.load(
            alpha_at + topic
        )
        own_weight *= tl.load(gain_at + topic)
        own_weight *= tl.maximum(tl.load(row_at + topic) - taken, 0.0) + smoothing
        weights = (tl.load(row_at + k, k < width, 0.0) + smoothing) * of_document
        weights = tl.where(k == topic, own_weight, weights)
        total = _row_sum(weights)
        largest = _row_max((weights.to(tl.int32, bitcast=True) & ~mask) | k) & mask
        tl.store(new_remembered + place, largest.to(tl.int16), inside)
        tl.store(new_shares + place, _row_sum(tl.where(k == largest, weights, 0.0)) / total, inside)
        tl.store(ratio + place, value / total, inside)
        tl.store(own + place, own_weight * (value / total), inside)
        sums += weights * (value / total)
        terms += (value * tl.log(total)).to(tl.float64)
        first += ROWS
    new = tl.sum(sums, 0, keep_dims=True)
    counts, alpha = (
        _alive(tl.load(counts_at + k, k < width, 0.0), least),
        tl.load(alpha_at + k, k < width, 0.0),
    )
    tl.store(counts_at + k, _over_relaxed(new, counts, alpha, omega), k < width)
    tl.store(log_likelihood + item, tl.sum(terms))


@kernel("factors", "word_topic", "parts", "width")
def cvb0_words_kernel(
    chunk_indptr: tl.tensor,
    chunk_words: tl.tensor,
    by_word: tl.tensor,
    docs_by_word: tl.tensor,
    ratio: tl.tensor,
    own: tl.tensor,
    remembered: tl.tensor,
    factors: tl.tensor,
    word_topic: tl.tensor,
    beta: tl.tensor,
    parts: tl.tensor,
    n_chains: int,
    n_docs: int,
    n_entries: tl.int64,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64)
    chunk, chain = item // n_chains, item % n_chains
    first, end = tl.load(chunk_indptr + chunk), tl.load(chunk_indptr + chunk + 1)
    word = chain * n_words + tl.load(chunk_words + chunk)
    k = tl.arange(0, TOPICS)
    of_word = tl.load(word_topic + word * width + k, k < width, 0.0) + tl.load(beta + chain)
    sums = tl.zeros([ROWS, TOPICS], tl.float32)
    while first < end:
        entry = first + tl.arange(0, ROWS)
        inside = entry < end
        place = chain * n_entries + tl.load(by_word + entry, inside, 0)
        doc = chain * n_docs + tl.load(docs_by_word + entry, inside, 0)
        weights = (
            tl.load(factors + doc[:, None] * width + k[None, :], (k < width)[None, :], 0.0) * of_word[None, :]
        )
        is_own = k[None, :] == tl.load(remembered + place, inside, 0)[:, None]
        expected = weights * tl.load(ratio + place, inside, 0.0)[:, None]
        sums += tl.where(is_own, tl.load(own + place, inside, 0.0)[:, None], expected)
        first += ROWS
    tl.store(parts + item * width + k, tl.sum(sums, 0), k < width)


@kernel("new", "old", "sizes", "width")
def relax_kernel(
    new: tl.tensor,
    old: tl.tensor,
    beta: tl.tensor,
    sizes: tl.tensor,
    omega: float,
    n_chains: int,
    n_parts: int,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item, chain, word = own_parts(n_chains, n_parts, ROWS)
    k = tl.arange(0, TOPICS)[None, :]
    own, prior = (item < n_chains * n_parts) & (k < width), tl.load(beta + chain)
    done, total = 0, tl.zeros([ROWS, TOPICS], tl.float32)
    while done < n_words:
        place, inside = (chain * n_words + word + done) * width + k, own & (word + done < n_words)
        counts = _over_relaxed(
            tl.load(new + place, inside, 0.0), tl.load(old + place, inside, 0.0), prior, omega
        )
        tl.store(new + place, counts, inside)
        total += counts
        done += n_parts
    tl.store(sizes + item * width + k, total, own)


def relax_words(new: Tensor, frozen: Frozen, omega: float) -> Tensor:
    (n_chains, n_words, width), (n_parts, tile) = new.shape, table_tile(new.shape, new.is_cuda)
    sizes = new.new_empty((n_chains, n_parts, width))
    relax_kernel[grid(n_chains * n_parts, tile)](
        new, frozen.counts, frozen.beta, sizes, omega, n_chains, n_parts, n_words, width, **tile
    )
    return sizes.sum(1, dtype=torch.float64)


def cvb0_pass(
    batch: Entries, docs: Documents, frozen: Frozen, priors: Tensor, omega: float, out: Tensor, first: bool
) -> Tensor:
    if first:
        out.zero_()
    n_chains, n_words, width = out.shape
    factors = torch.empty_like(docs.counts)  # (n_dk + α_dk) / (n_k + Vβ)
    ratio, own = torch.empty_like(docs.share), torch.empty_like(docs.share)
    topic, share = torch.empty_like(docs.topic), torch.empty_like(docs.share)
    objective = out.new_empty((n_chains, batch.n_docs), dtype=torch.float64)
    sizes, tile = ((batch.n_docs, len(batch.words), n_words, width), entry_tile(width, out.is_cuda))

    corpus = batch.indptr, batch.words, batch.values, batch.prior_rows
    written = factors, ratio, own, topic, share, objective
    cvb0_documents_kernel[(n_chains * batch.n_docs,)](
        *corpus, *docs, *frozen, priors, *written, omega, topic_bits(width), priors.shape[1], *sizes, **tile
    )
    postings = batch.chunk_indptr, batch.chunk_words, batch.by_word, batch.docs_by_word
    parts = out.new_empty((len(batch.chunk_words), n_chains, width))
    cvb0_words_kernel[(len(parts) * n_chains,)](
        *postings,
        ratio,
        own,
        docs.topic,
        factors,
        frozen.counts,
        frozen.beta,
        parts,
        n_chains,
        *sizes,
        **tile,
    )
    out += batch.sum_chunks(parts).transpose(0, 1)
    docs.topic.copy_(topic)
    docs.share.copy_(share)
    return objective.sum(1)
