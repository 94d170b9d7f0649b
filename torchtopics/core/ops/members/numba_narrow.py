"""The passes of members with few topics on the CPU. A thread takes a whole member.

It reads each entry once, and its tables stay in the cache. Such members are many, so all threads have work.
"""

from typing import Any, NamedTuple

import numpy as np

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cpu.simd import (
    LANES,
    floats,
    inline,
    kernel,
    known_width,
    load,
    pointer,
    store,
    unrolled,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room
from torchtopics.core.ops.em.numba_kernel import four_rows
from torchtopics.core.ops.members import ALPHA, BETA, Members
from torchtopics.core.ops.members.numba_rows import (
    GROUP,
    group_ratios,
    make_factor,
    renew_document,
    renew_word,
)


class _Scratch(NamedTuple):
    by_word: Any  # (V, W) for each word, the sum over its entries of ratio times factor
    new: Any  # the others are (W,): the sums of the document in hand
    factor: Any
    scale: Any
    alpha: Any  # 0 for padding
    beta: Any


@inline
def _add_group(rows: Any, sums: Any, ratios: Any, factor: Any, new: Any, width: int) -> None:
    """Add four entries to their document's sums, ``new``, and to their words' ``sums``."""
    a, b, c, d = floats(ratios[0]), floats(ratios[1]), floats(ratios[2]), floats(ratios[3])
    for k in range(0, width, LANES):
        own = load(factor, k)
        pair, other = a * load(rows[0], k) + b * load(rows[1], k), c * load(rows[2], k) + d * load(rows[3], k)
        store(new, k, load(new, k) + (pair + other))
        store(sums[0], k, load(sums[0], k) + a * own)
        store(sums[1], k, load(sums[1], k) + b * own)
        store(sums[2], k, load(sums[2], k) + c * own)
        store(sums[3], k, load(sums[3], k) + d * own)


@kernel
def _passes(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these three are fields of `Entries`
    words: Any,
    values: Any,
    word_topic: Any,  # these four are the `Members`
    doc_topic: Any,
    all_sizes: Any,
    n_topics: int,
    omegas: Any,  # for each pass
    unroll: Any,
) -> None:
    n_words, n_docs, width = word_topic.shape[1], doc_topic.shape[1], known_width(unroll, doc_topic.shape[2])
    factor, scale, new = pointer(scratch.factor, 0), pointer(scratch.scale, 0), pointer(scratch.new, 0)
    alpha, beta, counts = pointer(scratch.alpha, 0), pointer(scratch.beta, 0), pointer(word_topic, 0)
    columns, amounts = pointer(words, 0), pointer(values, 0)
    scratch.by_word[:] = scratch.alpha[:] = scratch.scale[:] = 0
    scratch.alpha[:n_topics], scratch.beta[:] = ALPHA, BETA
    for member in claims(counter):
        by_word = pointer(scratch.by_word, -member * n_words * width)  # words are numbered across the members
        sizes = pointer(all_sizes, member * width)
        for omega in omegas:
            for k in range(n_topics):
                scale[k], sizes[k] = 1 / (sizes[k] + n_words * BETA), 0
            for doc in range(member * n_docs, (member + 1) * n_docs):
                own, end, total = pointer(doc_topic, doc * width), indptr[doc + 1], np.float32(0)
                from_beta = make_factor(own, alpha, scale, width, factor, new)
                for i in range(indptr[doc], end, GROUP):
                    rows = four_rows(counts, columns, i, end - 1, width)
                    ratios = group_ratios(amounts, i, end, rows, factor, from_beta, width)
                    _add_group(
                        rows, four_rows(by_word, columns, i, end - 1, width), ratios, factor, new, width
                    )
                    total += (ratios[0] + ratios[1]) + (ratios[2] + ratios[3])
                renew_document(own, new, floats(total), factor, alpha, omega, width)
            for place in range(member * n_words * width, (member + 1) * n_words * width, width):
                renew_word(pointer(counts, place), pointer(by_word, place), beta, omega, width, sizes)


def narrow_passes(workers: Workers, batch: Entries, members: Members, omegas: np.ndarray) -> None:
    n_members, n_words, width = members.word_topic.shape
    scratch = _Scratch(float_room(n_words * width), *[float_room(width)] * 5)
    workers.run(
        _passes,
        n_members,
        scratch=scratch,
        **batch.rows,
        word_topic=members.word_topic,
        doc_topic=members.doc_topic,
        all_sizes=members.sizes,
        n_topics=members.n_topics,
        omegas=omegas,
        unroll=unrolled(width),
    )
