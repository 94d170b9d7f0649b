"""EM on the GPU: a program for each document, then one for each chunk of a word, and no atomics."""

import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR, LARGEST_RATIO, DocumentPass
from torchtopics.core.ops.tiles import entry_tile
from torchtopics.core.ops.triton_entries import document_launches, load_rows, own_document
from torchtopics.core.ops.triton_jit import kernel

_FLOOR, _LARGEST_RATIO = tl.constexpr(FLOOR), tl.constexpr(LARGEST_RATIO)


@triton.jit
def _moved_on(theta: tl.tensor, earlier: tl.tensor, momentum: float) -> tl.tensor:
    ratio = tl.minimum(tl.maximum(theta / tl.maximum(earlier, _FLOOR), 1 / _LARGEST_RATIO), _LARGEST_RATIO)
    ahead = theta * (1.0 + momentum * (ratio - 1.0))
    return ahead / tl.sum(ahead)


@kernel("doc_topic", "word_topic", "priors", "out", "width")
def documents_kernel(
    indptr: tl.tensor,  # these five are fields of `Entries`
    long: tl.tensor,
    words: tl.tensor,
    values: tl.tensor,
    prior_rows: tl.tensor,
    doc_topic: tl.tensor,  # (C, D, W) Θ
    word_topic: tl.tensor,  # (C, V, W) Φ
    offset: tl.tensor,  # (V,)
    priors: tl.tensor,  # (C, R, W)
    out: tl.tensor,  # these three are the `DocumentPass` that is written
    ratio: tl.tensor,
    log_likelihood: tl.tensor,
    momentum: float,
    n_steps: int,
    n_topics: int,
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
    """θ ∝ θ ∘ Σ_w φ_w c(w, d) / (θ·φ_w + offset_w) + α, ``n_steps`` times."""
    chain, doc, start, end, is_foreign = own_document(indptr, long, n_listed, LONG)
    if is_foreign:
        return
    item, k, row = chain * n_docs + doc, tl.arange(0, TOPICS), tl.arange(0, ROWS)
    alpha_at = priors + (chain * n_priors + tl.load(prior_rows + doc)) * width
    theta = tl.load(doc_topic + item * width + k, k < width, 0.0)
    # Were this `theta` itself, the compiler would take `earlier = theta` below for no change, and drop it.
    earlier = tl.maximum(theta, _FLOOR)
    terms, step = tl.zeros([ROWS], tl.float64), 0
    while step < n_steps:
        if (step > 0) & (momentum > 0):
            theta, earlier = _moved_on(theta, earlier, momentum), theta
        back, terms = tl.zeros([ROWS, TOPICS], tl.float32), tl.zeros([ROWS], tl.float64)
        first, word = start, tl.load(words + start + row, start + row < end, 0)
        while first < end:
            entry = first + row
            inside = entry < end
            phi = load_rows(word_topic, chain * n_words + word, k, width)
            value, background = tl.load(values + entry, inside, 0.0), tl.load(offset + word, inside, 1.0)
            word = tl.load(words + entry + ROWS, entry + ROWS < end, 0)  # it arrives during this round
            probability = tl.sum(phi * theta[None, :], 1) + background
            tl.store(ratio + chain * n_entries + entry, value / probability, inside)
            back += phi * (value / probability)[:, None]
            terms += (value * tl.log(probability)).to(tl.float64)
            first += ROWS
        counts = theta * tl.sum(back, 0) + tl.load(alpha_at + k, k < width, 0.0)
        theta = tl.where(k < n_topics, tl.maximum(counts / tl.sum(counts), _FLOOR), 0.0)
        step += 1
    tl.store(out + item * width + k, theta, k < width)
    tl.store(log_likelihood + item, tl.sum(terms))


@kernel("doc_topic", "parts", "width")
def words_kernel(
    chunk_indptr: tl.tensor,  # these three are fields of `Entries`
    by_word: tl.tensor,
    docs_by_word: tl.tensor,
    ratio: tl.tensor,  # (C, E) R
    doc_topic: tl.tensor,  # (C, D, W) Θ
    parts: tl.tensor,  # (chunks, C, W) is filled with each chunk's part of ΘᵀR
    n_chains: int,
    n_docs: int,
    n_entries: tl.int64,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64)
    chunk, chain = item // n_chains, item % n_chains
    first, end = tl.load(chunk_indptr + chunk), tl.load(chunk_indptr + chunk + 1)
    k = tl.arange(0, TOPICS)
    back = tl.zeros([ROWS, TOPICS], tl.float32)
    while first < end:
        entry = first + tl.arange(0, ROWS)
        inside = entry < end
        factor = tl.load(ratio + chain * n_entries + tl.load(by_word + entry, inside, 0), inside, 0.0)
        doc = chain * n_docs + tl.load(docs_by_word + entry, inside, 0)
        back += load_rows(doc_topic, doc, k, width) * factor[:, None]
        first += ROWS
    tl.store(parts + item * width + k, tl.sum(back, 0), k < width)


def update_documents(
    batch: Entries,
    doc_topic: Tensor,
    word_topic: Tensor,
    offset: Tensor,
    priors: Tensor,
    n_topics: int,
    n_steps: int,
    out: DocumentPass,
    momentum: float = 0.0,
) -> None:
    n_chains, n_words, width = word_topic.shape
    for grid, launch in document_launches(batch, n_chains, width, lean=True):
        documents_kernel[grid](
            words=batch.words,
            values=batch.values,
            prior_rows=batch.prior_rows,
            doc_topic=doc_topic,
            word_topic=word_topic,
            offset=offset,
            priors=priors,
            out=out.doc_topic,
            ratio=out.ratio,
            log_likelihood=out.log_likelihood,
            momentum=momentum,
            n_steps=n_steps,
            n_topics=n_topics,
            n_priors=priors.shape[1],
            n_docs=batch.n_docs,
            n_entries=len(batch.words),
            n_words=n_words,
            width=width,
            **launch,
        )


def accumulate_words(
    batch: Entries, ratio: Tensor, doc_topic: Tensor, word_topic: Tensor, out: Tensor, first: bool
) -> None:
    if first:
        out.zero_()
    n_chains, _, width = word_topic.shape
    parts = out.new_empty((len(batch.chunk_words), n_chains, width))
    words_kernel[(len(parts) * n_chains,)](
        chunk_indptr=batch.chunk_indptr,
        by_word=batch.by_word,
        docs_by_word=batch.docs_by_word,
        ratio=ratio,
        doc_topic=doc_topic,
        parts=parts,
        n_chains=n_chains,
        n_docs=batch.n_docs,
        n_entries=len(batch.words),
        width=width,
        **entry_tile(width, out.is_cuda, lean=True),
    )
    out.addcmul_(batch.sum_chunks(parts).transpose(0, 1), word_topic)
