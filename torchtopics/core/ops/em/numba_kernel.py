"""EM on the CPU. Both passes take four entries at a time, which share each load and store."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cpu.functions import log
from torchtopics.core.ops.cpu.simd import (
    LANES,
    floats,
    inline,
    kernel,
    known_width,
    lane_numbers,
    lane_sum,
    load,
    pointer,
    prefetch,
    store,
    unrolled,
    where,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room
from torchtopics.core.ops.em import FLOOR, LARGEST_RATIO, DocumentPass

_ROWS_PER_ITEM = 64
_WORDS_PER_SUM = 256
_CHUNK = 16  # entries whose rows stay in the first-level cache between their two uses


class _Scratch(NamedTuple):
    back: Any  # (W,) a row of RΦᵀ or of ΘᵀR
    earlier: Any  # (W,) a document's θ before its last step
    probability: Any  # the others are (_CHUNK,), for the entries in hand
    counts: Any
    factors: Any


def _scratch(width: int) -> _Scratch:
    row, chunk = float_room(width), float_room(_CHUNK)
    return _Scratch(back=row, earlier=row, probability=chunk, counts=chunk, factors=chunk)


@inline
def four_rows(table: Any, index: Any, i: int, last: int, width: int) -> Any:
    """Rows ``index[i:i + 4]`` of a table; the last one repeats past the end."""
    return (
        pointer(table, index[min(i, last)] * width),
        pointer(table, index[min(i + 1, last)] * width),
        pointer(table, index[min(i + 2, last)] * width),
        pointer(table, index[min(i + 3, last)] * width),
    )


@inline
def add_rows(total: Any, rows: Any, factors: Any, ahead: Any, width: int) -> None:
    a, b, c, d = floats(factors[0]), floats(factors[1]), floats(factors[2]), floats(factors[3])
    for k in range(0, width, LANES):
        for row in ahead:
            prefetch(row, k)
        pair = a * load(rows[0], k) + b * load(rows[1], k)
        store(total, k, load(total, k) + (pair + (c * load(rows[2], k) + d * load(rows[3], k))))


@inline
def _document_step(entries: Any, theta: Any, phi: Any, offset: Any, width: int, scratch: _Scratch) -> float:
    """Fill ``scratch.back`` with RΦᵀ and the document's part of R; return its log-likelihood."""
    words, values, ratio, n, last = entries
    back, probability = pointer(scratch.back, 0), pointer(scratch.probability, 0)
    counts, factors = pointer(scratch.counts, 0), pointer(scratch.factors, 0)
    for k in range(0, width, LANES):
        store(back, k, floats(0.0))
    log_likelihood = 0.0
    for first in range(0, n, _CHUNK):
        size = min(_CHUNK, n - first)
        for i in range(0, size, 4):
            rows = four_rows(phi, words, first + i, n - 1, width)
            a = b = c = d = floats(0.0)
            for k in range(0, width, LANES):
                weight = load(theta, k)
                a, b = a + weight * load(rows[0], k), b + weight * load(rows[1], k)
                c, d = c + weight * load(rows[2], k), d + weight * load(rows[3], k)
            probability[i], probability[i + 1] = lane_sum(a), lane_sum(b)
            probability[i + 2], probability[i + 3] = lane_sum(c), lane_sum(d)
        for i in range(size):
            probability[i] += offset[words[first + i]]
            counts[i] = values[first + i]
        present = lane_numbers() < size
        p, x = where(present, load(probability, 0), 1.0), where(present, load(counts, 0), 0.0)
        store(factors, 0, x / p)
        log_likelihood += lane_sum(x * log(p))
        for i in range(size):
            ratio[first + i] = factors[i]
        for i in range(0, size, 4):
            rows = four_rows(phi, words, first + i, n - 1, width)
            ahead = four_rows(phi, words, first + i + size, last, width)
            add_rows(back, rows, pointer(factors, i), ahead, width)
    return log_likelihood


@inline
def _move_on(theta: Any, earlier: Any, momentum: float, width: int) -> None:
    """Make ``theta`` the next step's start, and ``earlier`` what ``theta`` was."""
    total = floats(0.0)
    for k in range(0, width, LANES):
        last, before = load(theta, k), load(earlier, k)
        ratio = last / where(before > FLOOR, before, FLOOR)
        ratio = where(
            ratio > 1 / LARGEST_RATIO, where(ratio < LARGEST_RATIO, ratio, LARGEST_RATIO), 1 / LARGEST_RATIO
        )
        store(earlier, k, last)
        store(theta, k, last * (1.0 + (ratio - 1.0) * momentum))
        total = total + load(theta, k)
    inverse = np.float32(1) / lane_sum(total)
    for k in range(0, width, LANES):
        store(theta, k, load(theta, k) * inverse)


@kernel
def _update_documents(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these three are fields of `Entries`
    words: Any,
    values: Any,
    doc_topic: Any,  # (C, D, W) Θ
    word_topic: Any,  # (C, V, W) Φ
    offset: Any,  # (V,)
    priors: Any,  # (C, R, W)
    prior_rows: Any,  # (D,)
    n_topics: int,
    n_steps: int,
    momentum: float,
    out: Any,  # these three are the `DocumentPass` that is written
    ratio: Any,
    log_likelihood: Any,
    unroll: Any,
) -> None:
    n_chains, n_docs, width = len(out), out.shape[1], known_width(unroll, out.shape[2])
    back, earlier = pointer(scratch.back, 0), pointer(scratch.earlier, 0)
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        phi = pointer(word_topic, chain * word_topic.shape[1] * width)
        for doc in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_docs)):
            start, place = indptr[doc], (chain * n_docs + doc) * width
            entries = (
                pointer(words, start),
                pointer(values, start),
                pointer(ratio, chain * len(words) + start),
                indptr[doc + 1] - start,
                len(words) - 1 - start,
            )
            alpha = pointer(priors, (chain * priors.shape[1] + prior_rows[doc]) * width)
            theta, new = pointer(doc_topic, place), pointer(out, place)
            for step in range(n_steps):
                if momentum and step:
                    _move_on(new, earlier, momentum, width)
                elif momentum:
                    for k in range(0, width, LANES):
                        store(earlier, k, load(theta, k))
                log_likelihood[chain, doc] = _document_step(
                    entries, theta, phi, pointer(offset, 0), width, scratch
                )
                total = floats(0.0)
                for k in range(0, width, LANES):
                    store(back, k, load(theta, k) * load(back, k) + load(alpha, k))
                    total = total + load(back, k)
                inverse = np.float32(1) / lane_sum(total)
                for k in range(0, width, LANES):
                    share = load(back, k) * inverse
                    real = lane_numbers() + k < n_topics
                    store(new, k, where(real, where(share > FLOOR, share, FLOOR), 0.0))
                theta = new


@inline
def sum_postings(
    postings: Any, start: int, end: int, ratio: Any, doc_rows: Any, width: int, factors: Any, out: Any
) -> None:
    """One word's row of ΘᵀR. ``factors`` is room for four numbers."""
    places, docs, last = postings
    for k in range(0, width, LANES):
        store(out, k, floats(0.0))
    for i in range(start, end, 4):
        for j in range(4):
            prefetch(ratio, places[min(i + j + 32, last)])
            factors[j] = ratio[places[min(i + j, last)]] * np.float32(i + j < end)
        ahead = four_rows(doc_rows, docs, i + 8, last, width)
        add_rows(out, four_rows(doc_rows, docs, i, end - 1, width), factors, ahead, width)


@kernel
def _accumulate_words(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    word_indptr: Any,  # these three are fields of `Entries`
    by_word: Any,
    docs_by_word: Any,
    ratio: Any,  # (C, E) R
    doc_topic: Any,  # (C, D, W) Θ
    word_topic: Any,  # (C, V, W) Φ
    out: Any,  # (C, V, W) is added to, or replaced by the `first` batch
    first: bool,
    unroll: Any,
) -> None:
    n_chains, n_words, width = len(out), out.shape[1], known_width(unroll, out.shape[2])
    back, factors = pointer(scratch.back, 0), pointer(scratch.factors, 0)
    postings = pointer(by_word, 0), pointer(docs_by_word, 0), len(by_word) - 1
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        theta = pointer(doc_topic, chain * doc_topic.shape[1] * width)
        values = pointer(ratio, chain * len(by_word))
        for word in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_words)):
            sum_postings(
                postings, word_indptr[word], word_indptr[word + 1], values, theta, width, factors, back
            )
            place = (chain * n_words + word) * width
            phi, total = pointer(word_topic, place), pointer(out, place)
            for k in range(0, width, LANES):
                expected = load(back, k) * load(phi, k)
                store(total, k, expected if first else load(total, k) + expected)


@kernel
def _sum_or_scale(counter: Any, n_items: int, counts: Any, columns: Any, scaling: bool) -> None:
    """Scale ``counts`` (C, V, W) by ``columns`` (C, W), or else fill those with each item's sums."""
    n_chains, n_words, width = counts.shape
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        column = pointer(columns, (chain if scaling else item) * width)
        for word in range(part * _WORDS_PER_SUM, min((part + 1) * _WORDS_PER_SUM, n_words)):
            row = pointer(counts, (chain * n_words + word) * width)
            for k in range(0, width, LANES):
                if scaling:
                    share = load(row, k) * load(column, k)
                    store(row, k, where(share > FLOOR, share, FLOOR))
                else:
                    store(column, k, load(column, k) + load(row, k))


def update_documents(
    workers: Workers,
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
    n_chains, n_docs, width = doc_topic.shape
    workers.run(
        _update_documents,
        n_chains * -(-n_docs // _ROWS_PER_ITEM),
        scratch=_scratch(width),
        **batch.rows,
        doc_topic=doc_topic,
        word_topic=word_topic,
        offset=offset,
        priors=priors,
        prior_rows=batch.prior_rows,
        n_topics=n_topics,
        n_steps=n_steps,
        momentum=np.float32(momentum),
        out=out.doc_topic,
        ratio=out.ratio,
        log_likelihood=out.log_likelihood,
        unroll=unrolled(width),
    )


def accumulate_words(
    workers: Workers,
    batch: Entries,
    ratio: Tensor,
    doc_topic: Tensor,
    word_topic: Tensor,
    out: Tensor,
    first: bool,
) -> None:
    n_chains, n_words, width = word_topic.shape
    workers.run(
        _accumulate_words,
        n_chains * -(-n_words // _ROWS_PER_ITEM),
        scratch=_scratch(width),
        **batch.postings,
        ratio=ratio,
        doc_topic=doc_topic,
        word_topic=word_topic,
        out=out,
        first=first,
        unroll=unrolled(width),
    )


def normalize_topics(workers: Workers, counts: Tensor) -> None:
    n_chains, n_words, width = counts.shape
    n_items = n_chains * -(-n_words // _WORDS_PER_SUM)
    sums = np.zeros((n_items, width), np.float32)
    workers.run(_sum_or_scale, n_items, counts=counts, columns=sums, scaling=False)
    total = sums.reshape(n_chains, -1, width).sum(axis=1, dtype=np.float64)
    scale = (total > 0) / np.maximum(total, 1e-30)
    workers.run(_sum_or_scale, n_items, counts=counts, columns=scale.astype(np.float32), scaling=True)
