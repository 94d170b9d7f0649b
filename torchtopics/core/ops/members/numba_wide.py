"""The passes of members with many topics on the CPU: a kernel over the documents, then one over the words.

Such members are few, so all threads share each one's rows.
"""

from typing import Any, NamedTuple

import numpy as np

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cpu.simd import LANES, floats, kernel, pointer, store
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room
from torchtopics.core.ops.em.numba_kernel import add_rows, four_rows, sum_postings
from torchtopics.core.ops.members import ALPHA, BETA, Members
from torchtopics.core.ops.members.numba_rows import (
    GROUP,
    group_ratios,
    make_factor,
    renew_document,
    renew_word,
)

_DOCUMENTS_PER_ITEM, _WORDS_PER_ITEM = 32, 64


class _Scratch(NamedTuple):
    new: Any  # (W,) the sums of the document or word in hand
    ratios: Any  # (GROUP,) of the entries in hand


@kernel
def _by_document(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these three are fields of `Entries`
    words: Any,
    values: Any,
    word_topic: Any,  # (M, V, W)
    doc_topic: Any,  # (M, D, W), replaced
    scales: Any,  # (M, W) 1 / (n_k + Vβ)
    alphas: Any,  # (W,)
    omega: float,
    factors: Any,  # (M, D, W) is filled with the documents' factors
    ratio: Any,  # (E,) and this with the entries' ratios
) -> None:
    n_members, n_docs, width = doc_topic.shape
    columns, amounts, counts = pointer(words, 0), pointer(values, 0), pointer(word_topic, 0)
    alpha, new = pointer(alphas, 0), pointer(scratch.new, 0)
    for item in claims(counter):
        member, part = divmod(item, n_items // n_members)
        scale, first = pointer(scales, member * width), member * n_docs + part * _DOCUMENTS_PER_ITEM
        for doc in range(first, min(first + _DOCUMENTS_PER_ITEM, (member + 1) * n_docs)):
            own, factor = pointer(doc_topic, doc * width), pointer(factors, doc * width)
            from_beta, end, total = (
                make_factor(own, alpha, scale, width, factor, new),
                indptr[doc + 1],
                np.float32(0),
            )
            for i in range(indptr[doc], end, GROUP):
                rows = four_rows(counts, columns, i, end - 1, width)
                ratios = group_ratios(amounts, i, end, rows, factor, from_beta, width)
                add_rows(
                    new, rows, ratios, four_rows(counts, columns, i + GROUP, len(words) - 1, width), width
                )
                for j in range(min(GROUP, end - i)):
                    ratio[i + j], total = ratios[j], total + ratios[j]
            renew_document(own, new, floats(total), factor, alpha, omega, width)


@kernel
def _by_word(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    word_indptr: Any,  # these three are fields of `Entries`
    by_word: Any,
    docs_by_word: Any,
    factors: Any,  # these two are from `_by_document`
    ratio: Any,
    word_topic: Any,  # (M, V, W), replaced
    betas: Any,  # (W,)
    omega: float,
    sizes: Any,  # (M, parts, W) is filled with each part's sums of the new counts
) -> None:
    n_members, n_words, width = word_topic.shape
    postings = pointer(by_word, 0), pointer(docs_by_word, 0), len(by_word) - 1
    new, ratios = pointer(scratch.new, 0), pointer(scratch.ratios, 0)
    for item in claims(counter):
        member, part = divmod(item, n_items // n_members)
        size, first = pointer(sizes, item * width), member * n_words + part * _WORDS_PER_ITEM
        for k in range(0, width, LANES):
            store(size, k, floats(0.0))
        for word in range(first, min(first + _WORDS_PER_ITEM, (member + 1) * n_words)):
            start, end = word_indptr[word], word_indptr[word + 1]
            sum_postings(postings, start, end, pointer(ratio, 0), pointer(factors, 0), width, ratios, new)
            renew_word(pointer(word_topic, word * width), new, pointer(betas, 0), omega, width, size)


def wide_passes(workers: Workers, batch: Entries, members: Members, omegas: np.ndarray) -> None:
    (n_members, n_words, width), n_docs = members.word_topic.shape, members.doc_topic.shape[1]
    real, sizes = (np.arange(width) < members.n_topics).astype(np.float32), members.sizes.numpy()
    factors = workers.between_kernels("factors", members.doc_topic.shape)
    ratio = workers.between_kernels("ratio", batch.values.shape)
    parts = np.empty((n_members, -(-n_words // _WORDS_PER_ITEM), width), np.float32)
    scratch = _Scratch(float_room(width), float_room(GROUP))
    both: dict[str, Any] = {
        "scratch": scratch,
        "word_topic": members.word_topic,
        "factors": factors,
        "ratio": ratio,
    }
    betas = np.full(width, BETA, np.float32)
    for omega in omegas:
        workers.run(
            _by_document,
            n_members * -(-n_docs // _DOCUMENTS_PER_ITEM),
            **batch.rows,
            doc_topic=members.doc_topic,
            scales=real / (sizes + n_words * BETA),
            alphas=ALPHA * real,
            omega=omega,
            **both,
        )
        workers.run(
            _by_word, parts[..., 0].size, **batch.postings, betas=betas, omega=omega, sizes=parts, **both
        )
        parts.sum(axis=1, out=sizes)
