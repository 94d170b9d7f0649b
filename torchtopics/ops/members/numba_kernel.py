"""The members' passes on the CPU. A thread takes a whole member, whose tables then stay in its cache."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.ops.batch import Entries
from torchtopics.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    inline,
    kernel,
    known_width,
    lane_sum,
    load,
    lowest_bit,
    pointer,
    sqrt,
    store,
    unrolled,
    where,
)
from torchtopics.ops.cpu.workers import Workers, aligned_zeros, claims, float_room
from torchtopics.ops.cvb0.numba_kernel import clear_dead, over_relax
from torchtopics.ops.members import ALPHA, BETA, OMEGA, SMALLEST_OVERLAP, Members

_GROUP = 4  # entries that share each load of the document's factor


class _Scratch(NamedTuple):
    by_word: Any  # (V, W) for each word, the sum over its entries of ratio times factor
    new: Any  # the others are (W,): the new counts of the document or word in hand
    factor: Any  # the document's (n_dk + α) / (n_k + Vβ)
    scale: Any
    alpha: Any  # 0 for padding
    beta: Any


@inline
def _add_entries(entries: Any, start: int, end: int, tables: Any, width: int, scratch: _Scratch) -> None:
    """Make one document's new counts, and add to its words' sums.

    An entry's ratio is its count over its total weight.
    """
    words, values = entries
    counts, by_word = tables
    factor, new = pointer(scratch.factor, 0), pointer(scratch.new, 0)
    from_beta = ratios = floats(0.0)
    for k in range(0, width, LANES):
        from_beta = from_beta + BETA * load(factor, k)
        store(new, k, floats(0.0))
    for i in range(start, end, _GROUP):
        # A group that passes the document's end repeats its last entry, with a count of zero.
        j, m, n = min(i + 1, end - 1), min(i + 2, end - 1), min(i + 3, end - 1)
        a, b, c, d = words[i] * width, words[j] * width, words[m] * width, words[n] * width
        of_a = of_b = of_c = of_d = from_beta
        for k in range(0, width, LANES):
            own = load(factor, k)
            of_a, of_b = of_a + own * load(counts, a + k), of_b + own * load(counts, b + k)
            of_c, of_d = of_c + own * load(counts, c + k), of_d + own * load(counts, d + k)
        by_a = floats(values[i] / lane_sum(of_a))
        by_b = floats(values[j] * np.float32(j > i) / lane_sum(of_b))
        by_c = floats(values[m] * np.float32(m > j) / lane_sum(of_c))
        by_d = floats(values[n] * np.float32(n > m) / lane_sum(of_d))
        ratios = ratios + ((by_a + by_b) + (by_c + by_d))
        for k in range(0, width, LANES):
            own = load(factor, k)
            pair = by_a * load(counts, a + k) + by_b * load(counts, b + k)
            other = by_c * load(counts, c + k) + by_d * load(counts, d + k)
            store(new, k, load(new, k) + (pair + other))
            store(by_word, a + k, load(by_word, a + k) + by_a * own)
            store(by_word, b + k, load(by_word, b + k) + by_b * own)
            store(by_word, c + k, load(by_word, c + k) + by_c * own)
            store(by_word, d + k, load(by_word, d + k) + by_d * own)
    for k in range(0, width, LANES):
        store(new, k, (load(new, k) + BETA * ratios) * load(factor, k))


@inline
def _replace(old: Any, new: Any, prior: Any, omega: float, width: int) -> None:
    restore = over_relax(new, old, prior, omega, width, old)
    for k in range(0, width, LANES):
        store(old, k, load(old, k) * restore)


@inline
def _renew_words(counts: Any, sizes: Any, n_words: int, omega: float, width: int, scratch: _Scratch) -> None:
    """Replace the words' counts, clear their sums, and add up the topics' sizes."""
    new = pointer(scratch.new, 0)
    for k in range(0, width, LANES):
        store(sizes, k, floats(0.0))
    for word in range(n_words):
        row, sums = pointer(counts, word * width), pointer(scratch.by_word, word * width)
        for k in range(0, width, LANES):
            store(new, k, load(sums, k) * (load(row, k) + BETA))
            store(sums, k, floats(0.0))
        _replace(row, new, pointer(scratch.beta, 0), omega, width)
        for k in range(0, width, LANES):
            store(sizes, k, load(sizes, k) + load(row, k))


@kernel
def _passes(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,
    words: Any,
    values: Any,
    word_topic: Any,
    doc_topic: Any,
    all_sizes: Any,
    n_topics: int,
    omegas: Any,
    unroll: Any,
) -> None:
    n_words, n_docs, width = word_topic.shape[1], doc_topic.shape[1], known_width(unroll, doc_topic.shape[2])
    factor, scale = pointer(scratch.factor, 0), pointer(scratch.scale, 0)
    alpha = pointer(scratch.alpha, 0)
    entries = pointer(words, 0), pointer(values, 0)
    scratch.by_word[:] = scratch.alpha[:] = scratch.scale[:] = 0
    scratch.alpha[:n_topics], scratch.beta[:] = ALPHA, BETA
    for member in claims(counter):
        first = member * n_words * width  # the batch numbers its words across the members
        tables = pointer(word_topic, 0), pointer(scratch.by_word, -first)
        counts, sizes = pointer(word_topic, first), pointer(all_sizes, member * width)
        for omega in omegas:
            for k in range(n_topics):
                scale[k] = 1 / (sizes[k] + n_words * BETA)
            for doc in range(member * n_docs, (member + 1) * n_docs):
                own = pointer(doc_topic, doc * width)
                clear_dead(own, width)
                for k in range(0, width, LANES):
                    store(factor, k, (load(own, k) + load(alpha, k)) * load(scale, k))
                _add_entries(entries, indptr[doc], indptr[doc + 1], tables, width, scratch)
                _replace(own, pointer(scratch.new, 0), alpha, omega, width)
            _renew_words(counts, sizes, n_words, omega, width, scratch)


def member_passes(workers: Workers, batch: Entries, members: Members, n_passes: int, cold: bool) -> None:
    n_members, n_words, width = members.word_topic.shape
    omegas = np.full(n_passes, OMEGA, np.float32)
    omegas[0] *= not cold
    scratch = _Scratch(float_room(n_words * width), *[float_room(width)] * 5)
    corpus = batch.indptr, batch.words, batch.values
    workers.run(_passes, n_members, *corpus, *members, omegas, unrolled(width), scratch=scratch)


class _Row(NamedTuple):
    roots: Any  # (W,)


@kernel
def _overlaps(counter: Any, n_items: int, scratch: _Row, counts: Any, out: Any) -> None:
    """Only the blocks on and above the diagonal."""
    n_rows, width = counts.shape[1:]
    roots = pointer(scratch.roots, 0)
    for member in claims(counter):
        for row in range(member * n_rows, (member + 1) * n_rows):
            for k in range(0, width, LANES):
                values = load(pointer(counts, row * width), k)
                store(roots, k, where(values < SMALLEST_OVERLAP, 0.0, sqrt(values)))
            for first in range(0, width, LANES):
                live = bits(load(roots, first) > 0.0)
                while live:
                    topic, live = first + lowest_bit(live), live & (live - 1)
                    root, total = floats(roots[topic]), pointer(out, (member * width + topic) * width)
                    for k in range(first, width, LANES):
                        store(total, k, load(total, k) + root * load(roots, k))


def overlaps(workers: Workers, counts: Tensor) -> Tensor:
    n_members, _, width = counts.shape
    out = aligned_zeros((n_members, width, width))
    workers.run(_overlaps, n_members, counts, out, scratch=_Row(float_room(width)))
    return torch.from_numpy(np.triu(out.numpy()) + np.triu(out.numpy(), 1).swapaxes(1, 2)).double()
