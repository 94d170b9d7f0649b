"""Resampling on the CPU at a cost that follows the document's topics rather than K.

The conditional is the sum of n_dk φ_kw, which is zero outside the document's topics, and of
α_k φ_kw, which is the same for every token of a word. The second is summed once a sweep, block
by block, so a draw from it reads that table and one block of Φ.
"""

from typing import Any

import numpy as np
from torch import Tensor

from torchtopics.ops.batch import Tokens
from torchtopics.ops.cpu.simd import (
    LANES,
    floats,
    gather,
    inline,
    ints,
    kernel,
    lane,
    lane_sum,
    load,
    pointer,
    prefetch,
    prefix_sum,
    store,
)
from torchtopics.ops.cpu.workers import Workers, claims
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.resample.numba_choose import at_most, fill_uniforms, locate
from torchtopics.ops.resample.numba_kernel import chain_model

_WORDS_PER_ITEM = 256
_DOCS_PER_ITEM = 16


@kernel
def _tabulate(counter: Any, n_items: int, real: Any, whole: Any, phi: Any, prior: Any, table: Any) -> None:
    """``table[c, w, b]`` is the sum of α_k φ_kw up to and including block b."""
    n_chains, n_words, width = phi.shape
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        weights = pointer(prior, chain * width)
        for word in range(part * _WORDS_PER_ITEM, min((part + 1) * _WORDS_PER_ITEM, n_words)):
            row = pointer(phi, (chain * n_words + word) * width)
            sums = pointer(table, (chain * n_words + word) * (width // LANES))
            total = np.float32(0)
            for block in range(width // LANES):
                total += lane_sum(load(row, block * LANES) * load(weights, block * LANES))
                sums[block] = total


@inline
def _draw_from_prior(row: Any, sums: Any, prior: Any, n_blocks: int, target: Any, running: Any) -> int:
    target = min(target, sums[n_blocks - 1] * np.float32(1 - 2.0**-23))
    block, span = 0, n_blocks
    while span > 1:
        half = span >> 1
        block += half * at_most(sums[block + half - 1], target)
        span -= half
    below = sums[block - 1] if block else np.float32(0)
    mass = load(row, block * LANES) * load(prior, block * LANES)
    return block * LANES + locate(mass, prefix_sum(mass), floats(target - below), running, LANES)


@inline
def _resample_document(
    words: Any, z: Any, length: int, u: Any, model: Any, table: Any, real: Any, whole: Any
) -> None:
    phi, scale, prior, _, width = model
    n_blocks, size = width // LANES, width + LANES
    # The document's topics are listed in `topics[:n]` with weights n_dk scale_k, and `places`
    # finds a topic in the list. Counts and weights are all zero on entry and on return.
    counts, topics, places = whole, pointer(whole, size), pointer(whole, 2 * size)
    weights, running = real, pointer(real, size)
    n = 0
    for turn in range(2 * length):  # first add every token, then take each out and redraw it
        token = turn if turn < length else turn - length
        k = np.int64(z[token])
        if turn >= length:
            counts[k] -= 1
            place = places[k]
            weights[place] = np.float32(counts[k]) * scale[k]
            if counts[k] == 0:
                n -= 1
                topics[place], weights[place] = topics[n], weights[n]
                places[topics[n]] = place
                weights[n] = 0

            following = words[min(token + 2, length - 1)]
            if following != words[min(token + 1, length - 1)]:
                prefetch(table, following * n_blocks + n_blocks - 1)
                for i in range(n):
                    prefetch(phi, following * width + topics[i])
            row, sums = pointer(phi, words[token] * width), pointer(table, words[token] * n_blocks)
            mass, listed = floats(0.0), 0
            while listed < n:
                mass = mass + gather(row, pointer(topics, listed)) * load(weights, listed)
                store(running, listed, mass)
                listed += LANES
            upto = prefix_sum(mass)
            in_document = lane(upto, LANES - 1)
            target = u[token] * (in_document + sums[n_blocks - 1])
            if target < in_document:
                k = np.int64(topics[locate(mass, upto, floats(target), running, listed)])
            else:
                k = _draw_from_prior(row, sums, prior, n_blocks, target - in_document, running)
            z[token] = k
        if counts[k] == 0:
            topics[n], places[k] = k, n
            n += 1
        counts[k] += 1
        weights[places[k]] = np.float32(counts[k]) * scale[k]
    for i in range(n):
        counts[topics[i]], weights[i] = 0, 0


@kernel
def _short(
    counter: Any,
    n_items: int,
    real: Any,
    whole: Any,
    docs: Any,
    indptr: Any,
    words: Any,
    z: Any,
    first_doc: int,
    phi: Any,
    scale: Any,
    prior: Any,
    keys: Any,
    table: Any,
) -> None:
    n_chains, n_words, width = phi.shape
    lists, weights, u = pointer(whole, 0), pointer(real, 0), pointer(real, 2 * (width + LANES))
    for i in range(0, 2 * (width + LANES), LANES):
        store(lists, i, ints(0))
        store(weights, i, floats(0.0))
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        model = chain_model(phi, scale, prior, keys, chain, width)
        sums = pointer(table, chain * n_words * (width // LANES))
        for doc in docs[part * _DOCS_PER_ITEM : (part + 1) * _DOCS_PER_ITEM]:
            start, length = indptr[doc], indptr[doc + 1] - indptr[doc]
            fill_uniforms(u, pointer(keys, 2 * chain), first_doc + doc, 0, length)
            assigned = pointer(z, chain * len(words) + start)
            _resample_document(pointer(words, start), assigned, length, u, model, sums, weights, lists)


def resample_short(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, alpha: Tensor, keys: Tensor
) -> None:
    n_chains, n_words, width = topics.weights.shape
    prior = alpha.numpy() * topics.scale.numpy()
    table = np.empty((n_chains, n_words, width // LANES), np.float32)
    workers.run(_tabulate, n_chains * -(-n_words // _WORDS_PER_ITEM), topics.weights, prior, table)
    n_items = n_chains * -(-len(batch.short) // _DOCS_PER_ITEM)
    corpus = batch.short, batch.indptr, batch.words, z, batch.first_doc
    scratch = 3 * (width + LANES) + int(batch.short_lengths[0])
    workers.run(_short, n_items, *corpus, *topics, prior, keys, table, scratch=scratch)
