"""The CVB0 pass on the GPU: a program for each document, then one for each chunk of a word; no atomics.

The first kernel leaves three numbers for each entry, from which the second rebuilds its γ.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cvb0 import (
    DEAD_COUNT,
    DEAD_SHARE,
    LARGEST_RATIO,
    TINY,
    DocumentCounts,
    Frozen,
    topic_bits,
)
from torchtopics.core.ops.tiles import entry_tile, grid, table_tile
from torchtopics.core.ops.triton_entries import document_launches, load_rows, own_document
from torchtopics.core.ops.triton_jit import kernel, own_parts

_LARGEST_RATIO, _TINY = tl.constexpr(LARGEST_RATIO), tl.constexpr(TINY)
_DEAD_COUNT, _DEAD_SHARE = tl.constexpr(DEAD_COUNT), tl.constexpr(DEAD_SHARE)


@triton.jit
def _alive(counts: tl.tensor, least: tl.tensor) -> tl.tensor:
    return tl.where(counts < least, 0.0, counts)


@triton.jit
def _over_relaxed(new: tl.tensor, old: tl.tensor, prior: tl.tensor, omega: float) -> tl.tensor:
    growth = (new + prior) / (old + prior + _TINY)
    relaxed = new * (1.0 + omega * (tl.minimum(tl.maximum(growth, 1 / _LARGEST_RATIO), _LARGEST_RATIO) - 1.0))
    return relaxed * (tl.sum(new, -1, keep_dims=True) / (tl.sum(relaxed, -1, keep_dims=True) + _TINY))


@kernel("doc_topic", "word_topic", "scale", "priors", "factors", "width")
def cvb0_documents_kernel(
    indptr: tl.tensor,  # these five are fields of `Entries`
    long: tl.tensor,
    words: tl.tensor,
    values: tl.tensor,
    prior_rows: tl.tensor,
    doc_topic: tl.tensor,  # these three are the `DocumentCounts`, changed in place
    remembered: tl.tensor,
    shares: tl.tensor,
    word_topic: tl.tensor,  # these three are `Frozen`
    beta: tl.tensor,
    scale: tl.tensor,
    priors: tl.tensor,  # (C, R, W)
    factors: tl.tensor,  # (C, D, W) is filled with (n_dk + α_dk) / (n_k + Vβ)
    ratio: tl.tensor,  # (C, E) with each entry's count over the sum of its weights
    own_topic: tl.tensor,  # (C, E) with the topic that it remembered
    own_count: tl.tensor,  # (C, E) and with its new count there
    log_likelihood: tl.tensor,  # (C, D)
    omega: float,
    mask: int,  # from `topic_bits`
    n_priors: int,
    n_docs: int,
    n_listed: int,
    n_entries: tl.int64,
    n_words: int,
    width: int,
    LONG: tl.constexpr,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    chain, doc, first, end, is_foreign = own_document(indptr, long, n_listed, LONG)
    if is_foreign:
        return
    item, k, row = chain * n_docs + doc, tl.arange(0, TOPICS), tl.arange(0, ROWS)
    counts_at, gain_at = doc_topic + item * width, scale + chain * width
    alpha_at = priors + (chain * n_priors + tl.load(prior_rows + doc)) * width
    counts = tl.load(counts_at + k, k < width, 0.0)
    # The tensor comes first: Triton 3.8's interpreter makes a constant of a constant times a tensor.
    least = tl.minimum(tl.max(counts) * _DEAD_SHARE, _DEAD_COUNT)
    of_document = _alive(counts, least) + tl.load(alpha_at + k, k < width, 0.0)
    of_document *= tl.load(gain_at + k, k < width, 0.0)
    tl.store(factors + item * width + k, of_document, k < width)

    smoothing, own = tl.load(beta + chain), chain * n_entries
    sums, terms = tl.zeros([ROWS, TOPICS], tl.float32), tl.zeros([ROWS], tl.float64)
    word = tl.load(words + first + row, first + row < end, 0)
    topic = tl.load(remembered + own + first + row, first + row < end, 0).to(tl.int32)
    while first < end:
        entry = first + row
        inside, place, own_row = entry < end, own + entry, chain * n_words + word
        value, taken = tl.load(values + entry, inside, 0.0), tl.load(shares + place, inside, 0.0)
        word = tl.load(words + entry + ROWS, entry + ROWS < end, 0)  # these two arrive during this round
        next_topic = tl.load(remembered + place + ROWS, entry + ROWS < end, 0).to(tl.int32)
        # The remembered topic's weight is made apart, so that only one row need stay in registers.
        own_weight = tl.maximum(_alive(tl.load(counts_at + topic), least) - taken, 0.0)
        own_weight = (own_weight + tl.load(alpha_at + topic)) * tl.load(gain_at + topic)
        own_weight *= tl.maximum(tl.load(word_topic + own_row * width + topic) - taken, 0.0) + smoothing
        weights = (load_rows(word_topic, own_row, k, width) + smoothing) * of_document[None, :]
        weights = tl.where(k[None, :] == topic[:, None], own_weight[:, None], weights)
        total = tl.sum(weights, 1)
        bits = weights.to(tl.int32, bitcast=True)
        largest = tl.max((bits & ~mask) | k[None, :], 1) & mask
        tl.store(remembered + place, largest.to(tl.int16), inside)
        tl.store(shares + place, tl.max(bits, 1).to(tl.float32, bitcast=True) / total, inside)
        tl.store(ratio + place, value / total, inside)
        tl.store(own_topic + place, topic.to(tl.int16), inside)
        tl.store(own_count + place, own_weight * (value / total), inside)
        sums += weights * (value / total)[:, None]
        terms += (value * tl.log(total)).to(tl.float64)
        topic = next_topic
        first += ROWS
    counts, alpha = tl.load(counts_at + k, k < width, 0.0), tl.load(alpha_at + k, k < width, 0.0)
    new = _over_relaxed(tl.sum(sums, 0), _alive(counts, least), alpha, omega)
    tl.debug_barrier()  # every warp has read the counts
    tl.store(counts_at + k, new, k < width)
    tl.store(log_likelihood + item, tl.sum(terms))


@kernel("factors", "word_topic", "parts", "width")
def cvb0_words_kernel(
    chunk_indptr: tl.tensor,  # these four are fields of `Entries`
    chunk_words: tl.tensor,
    by_word: tl.tensor,
    docs_by_word: tl.tensor,
    factors: tl.tensor,  # these four are from `cvb0_documents_kernel`
    ratio: tl.tensor,
    own_topic: tl.tensor,
    own_count: tl.tensor,
    word_topic: tl.tensor,  # these two are of `Frozen`
    beta: tl.tensor,
    parts: tl.tensor,  # (chunks, C, W) is filled with each chunk's part of the new n_wk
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
        weights = load_rows(factors, doc, k, width) * of_word[None, :]
        is_own = k[None, :] == tl.load(own_topic + place, inside, 0)[:, None]
        expected = weights * tl.load(ratio + place, inside, 0.0)[:, None]
        sums += tl.where(is_own, tl.load(own_count + place, inside, 0.0)[:, None], expected)
        first += ROWS
    tl.store(parts + item * width + k, tl.sum(sums, 0), k < width)


@kernel("new", "old", "sizes", "width")
def relax_kernel(
    new: tl.tensor,  # (C, V, W) this pass's n_wk, over-relaxed in place
    old: tl.tensor,  # (C, V, W) the last pass's
    beta: tl.tensor,  # (C,)
    sizes: tl.tensor,  # (C, parts, W) is filled with each part's sums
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
        new=new,
        old=frozen.counts,
        beta=frozen.beta,
        sizes=sizes,
        omega=omega,
        n_chains=n_chains,
        n_parts=n_parts,
        n_words=n_words,
        width=width,
        **tile,
    )
    return sizes.sum(1, dtype=torch.float64)


def cvb0_pass(
    batch: Entries,
    docs: DocumentCounts,
    frozen: Frozen,
    priors: Tensor,
    omega: float,
    out: Tensor,
    first: bool,
) -> Tensor:
    n_chains, n_words, width = out.shape
    objective = out.new_empty((n_chains, batch.n_docs), dtype=torch.float64)
    shared = {
        "factors": torch.empty_like(docs.counts),
        "ratio": torch.empty_like(docs.share),
        "own_topic": torch.empty_like(docs.topic),
        "own_count": torch.empty_like(docs.share),
        "word_topic": frozen.counts,
        "beta": frozen.beta,
        "n_docs": batch.n_docs,
        "n_entries": len(batch.words),
        "n_words": n_words,
        "width": width,
    }
    for programs, launch in document_launches(batch, n_chains, width):
        cvb0_documents_kernel[programs](
            words=batch.words,
            values=batch.values,
            prior_rows=batch.prior_rows,
            doc_topic=docs.counts,
            remembered=docs.topic,
            shares=docs.share,
            scale=frozen.scale,
            priors=priors,
            log_likelihood=objective,
            omega=omega,
            mask=topic_bits(width),
            n_priors=priors.shape[1],
            **shared,
            **launch,
        )
    parts = out.new_empty((len(batch.chunk_words), n_chains, width))
    cvb0_words_kernel[(len(parts) * n_chains,)](
        chunk_indptr=batch.chunk_indptr,
        chunk_words=batch.chunk_words,
        by_word=batch.by_word,
        docs_by_word=batch.docs_by_word,
        parts=parts,
        n_chains=n_chains,
        **shared,
        **entry_tile(width, out.is_cuda),
    )
    (out.copy_ if first else out.add_)(batch.sum_chunks(parts).transpose(0, 1))
    return objective.sum(1)
