"""EM on the GPU: a program for each document, then one for each chunk of a word, and no atomics."""

import triton.language as tl
from torch import Tensor

from torchtopics.ops.batch import Entries
from torchtopics.ops.em import FLOOR, DocumentPass
from torchtopics.ops.tiles import entry_tile
from torchtopics.ops.triton_jit import kernel

_FLOOR = tl.constexpr(FLOOR)


@kernel("doc_topic", "word_topic", "priors", "out", "width")
def documents_kernel(
    indptr: tl.tensor,
    words: tl.tensor,
    values: tl.tensor,
    doc_topic: tl.tensor,
    word_topic: tl.tensor,
    offset: tl.tensor,
    priors: tl.tensor,
    prior_rows: tl.tensor,
    out: tl.tensor,
    ratio: tl.tensor,
    log_likelihood: tl.tensor,
    n_steps: int,
    n_topics: int,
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
    start, end = tl.load(indptr + doc), tl.load(indptr + doc + 1)
    k = tl.arange(0, TOPICS)[None, :]
    theta = tl.load(doc_topic + item * width + k, k < width, 0.0)
    alpha = tl.load(priors + (chain * n_priors + tl.load(prior_rows + doc)) * width + k, k < width, 0.0)
    terms = tl.zeros([ROWS, 1], tl.float64)
    step = 0
    while step < n_steps:
        back = tl.zeros([ROWS, TOPICS], tl.float32)
        terms = tl.zeros([ROWS, 1], tl.float64)
        first = start
        while first < end:
            entry = first + tl.arange(0, ROWS)[:, None]
            inside = entry < end
            word, value = tl.load(words + entry, inside, 0), tl.load(values + entry, inside, 0.0)
            phi = tl.load(word_topic + (chain * n_words + word) * width + k, inside & (k < width), 0.0)
            probability = tl.sum(phi * theta, 1, keep_dims=True) + tl.load(offset + word, inside, 1.0)
            tl.store(ratio + chain * n_entries + entry, value / probability, inside)
            back += phi * (value / probability)
            terms += (value * tl.log(probability)).to(tl.float64)
            first += ROWS
        counts = theta * tl.sum(back, 0, keep_dims=True) + alpha
        theta = tl.where(k < n_topics, tl.maximum(counts / tl.sum(counts, 1, keep_dims=True), _FLOOR), 0.0)
        step += 1
    tl.store(out + item * width + k, theta, k < width)
    tl.store(log_likelihood + item, tl.sum(terms))


@kernel("doc_topic", "parts", "width")
def words_kernel(
    chunk_indptr: tl.tensor,
    by_word: tl.tensor,
    docs_by_word: tl.tensor,
    ratio: tl.tensor,
    doc_topic: tl.tensor,
    parts: tl.tensor,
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
    k = tl.arange(0, TOPICS)[None, :]
    back = tl.zeros([ROWS, TOPICS], tl.float32)
    while first < end:
        entry = first + tl.arange(0, ROWS)[:, None]
        inside = entry < end
        factor = tl.load(ratio + chain * n_entries + tl.load(by_word + entry, inside, 0), inside, 0.0)
        doc = chain * n_docs + tl.load(docs_by_word + entry, inside, 0)
        back += tl.load(doc_topic + doc * width + k, k < width, 0.0) * factor
        first += ROWS
    tl.store(parts + item * width + k, tl.sum(back, 0, keep_dims=True), k < width)


def update_documents(
    batch: Entries,
    doc_topic: Tensor,
    word_topic: Tensor,
    offset: Tensor,
    priors: Tensor,
    n_topics: int,
    n_steps: int,
    out: DocumentPass,
) -> None:
    n_chains, n_words, width = word_topic.shape
    documents_kernel[(n_chains * batch.n_docs,)](
        batch.indptr,
        batch.words,
        batch.values,
        doc_topic,
        word_topic,
        offset,
        priors,
        batch.prior_rows,
        *out,
        n_steps,
        n_topics,
        priors.shape[1],
        batch.n_docs,
        len(batch.words),
        n_words,
        width,
        **entry_tile(width, priors.is_cuda),
    )


def accumulate_words(
    batch: Entries, ratio: Tensor, doc_topic: Tensor, word_topic: Tensor, out: Tensor, first: bool
) -> None:
    if first:
        out.zero_()
    n_chains, _, width = word_topic.shape
    parts = out.new_empty((len(batch.chunk_words), n_chains, width))
    postings, sizes = (
        (batch.chunk_indptr, batch.by_word, batch.docs_by_word),
        (batch.n_docs, len(batch.words)),
    )
    words_kernel[(len(parts) * n_chains,)](
        *postings, ratio, doc_topic, parts, n_chains, *sizes, width, **entry_tile(width, out.is_cuda)
    )
    out.addcmul_(batch.sum_chunks(parts).transpose(0, 1), word_topic)
