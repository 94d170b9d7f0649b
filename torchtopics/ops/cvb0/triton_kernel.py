"""The CVB0 pass on the GPU: a program for each document, then one for each chunk of a word; no atomics.

The first kernel leaves three numbers for each entry, from which the second rebuilds its γ.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Entries
from torchtopics.ops.cvb0 import DEAD_COUNT, DEAD_SHARE, LARGEST_RATIO, TINY, Documents, Frozen, topic_bits
from torchtopics.ops.tiles import entry_tile

_LARGEST_RATIO, _TINY = tl.constexpr(LARGEST_RATIO), tl.constexpr(TINY)
_DEAD_COUNT, _DEAD_SHARE = tl.constexpr(DEAD_COUNT), tl.constexpr(DEAD_SHARE)


@triton.jit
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
    k = tl.arange(0, TOPICS)
    counts = tl.load(doc_topic + item * width + k, k < width, 0.0)
    counts = tl.where(counts < tl.minimum(_DEAD_SHARE * tl.max(counts, 0), _DEAD_COUNT), 0.0, counts)
    alpha = tl.load(priors + (chain * n_priors + tl.load(prior_rows + doc)) * width + k, k < width, 0.0)
    gain, smoothing = tl.load(scale + chain * width + k, k < width, 0.0), tl.load(beta + chain)
    tl.store(factors + item * width + k, (counts + alpha) * gain, k < width)
    sums, terms = tl.zeros([ROWS, TOPICS], tl.float32), tl.zeros([ROWS], tl.float64)
    while first < end:
        entry = first + tl.arange(0, ROWS)
        inside, place = entry < end, chain * n_entries + entry
        word, value = tl.load(words + entry, inside, 0), tl.load(values + entry, inside, 0.0)
        is_own = k[None, :] == tl.load(remembered + place, inside, 0)[:, None]
        taken = tl.where(is_own, tl.load(shares + place, inside, 0.0)[:, None], 0.0)
        row = tl.load(
            word_topic + (chain * n_words + word)[:, None] * width + k[None, :], (k < width)[None, :], 0.0
        )
        of_document = (tl.maximum(counts[None, :] - taken, 0.0) + alpha[None, :]) * gain[None, :]
        weights = (tl.maximum(row - taken, 0.0) + smoothing) * of_document
        total = tl.sum(weights, 1)
        largest = tl.max((weights.to(tl.int32, bitcast=True) & ~mask) | k[None, :], 1) & mask
        share = tl.sum(tl.where(k[None, :] == largest[:, None], weights, 0.0), 1) / total
        expected = weights * (value / total)[:, None]
        tl.store(new_remembered + place, largest.to(tl.int16), inside)
        tl.store(new_shares + place, share, inside)
        tl.store(ratio + place, value / total, inside)
        tl.store(own + place, tl.sum(tl.where(is_own, expected, 0.0), 1), inside)
        sums += expected
        terms += (value * tl.log(total)).to(tl.float64)
        first += ROWS
    new = tl.sum(sums, 0)
    growth = tl.minimum(
        tl.maximum((new + alpha) / (counts + alpha + _TINY), 1 / _LARGEST_RATIO), _LARGEST_RATIO
    )
    relaxed = new * (1.0 + omega * (growth - 1.0))
    tl.store(
        doc_topic + item * width + k, relaxed * (tl.sum(new, 0) / (tl.sum(relaxed, 0) + _TINY)), k < width
    )
    tl.store(log_likelihood + item, tl.sum(terms, 0))


@triton.jit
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
