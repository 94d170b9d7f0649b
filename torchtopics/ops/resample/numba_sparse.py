"""Resampling on the CPU at a cost that follows the document's topics rather than K.

The conditional is the sum of n_dk φ_kw, which is zero outside the document's topics, and of
α_k φ_kw, which does not depend on the document. A first pass goes word by word, reading Φ once,
and gives every token a candidate drawn from the second part. The pass over documents then only
chooses between that candidate and the document's own topics.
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
    lane_numbers,
    load,
    pointer,
    prefetch,
    prefix_sum,
    store,
)
from torchtopics.ops.cpu.workers import Workers, claims
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.random import TOKENS
from torchtopics.ops.random.numba_kernel import uniforms
from torchtopics.ops.resample.numba_choose import fill_uniforms, locate
from torchtopics.ops.resample.numba_kernel import chain_model

_ROWS_PER_ITEM = 64
_AHEAD = 3  # tokens between the prefetch of a word's weights and their use


@kernel
def _second_uniforms(
    counter: Any, n_items: int, real: Any, whole: Any, indptr: Any, first_doc: int, keys: Any, out: Any
) -> None:
    for item in claims(counter):
        chain, part = divmod(item, n_items // len(out))
        for doc in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, len(indptr) - 1)):
            start, length = indptr[doc], indptr[doc + 1] - indptr[doc]
            for first in range(0, length, LANES):
                _, v = uniforms(pointer(keys, 2 * chain), first_doc + doc, lane_numbers() + (TOKENS + first))
                for i in range(min(LANES, length - first)):
                    out[chain, start + first + i] = lane(v, i)


@kernel
def _draw_candidates(
    counter: Any,
    n_items: int,
    real: Any,
    whole: Any,
    word_indptr: Any,
    by_word: Any,
    phi: Any,
    prior: Any,
    candidates: Any,
    totals: Any,
) -> None:
    """Replace each token's uniform number by a topic; ``totals`` gets Σ_k α_k φ_kw."""
    n_chains, n_words, width = phi.shape
    running, last = pointer(real, 0), len(by_word) - 1
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        weights, drawn = pointer(prior, chain * width), pointer(candidates, chain * len(by_word))
        for word in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_words)):
            if word_indptr[word] == word_indptr[word + 1]:
                continue
            row, mass = pointer(phi, (chain * n_words + word) * width), floats(0.0)
            for k in range(0, width, LANES):
                mass = mass + load(row, k) * load(weights, k)
                store(running, k, mass)
            upto = prefix_sum(mass)
            total = totals[chain, word] = lane(upto, LANES - 1)
            for i in range(word_indptr[word], word_indptr[word + 1]):
                prefetch(drawn, by_word[min(i + 16, last)])
                drawn[by_word[i]] = locate(mass, upto, floats(total * drawn[by_word[i]]), running, width)


@inline
def _add(k: int, n: int, lists: Any, scale: Any) -> int:
    counts, topics, places, weights = lists
    new = counts[k] == 0
    topics[n] = k  # past the end, with weight zero, unless the topic is new
    places[k] += (n - places[k]) * new
    counts[k] += 1
    weights[places[k]] = np.float32(counts[k]) * scale[k]
    return n + new


@inline
def _remove(k: int, n: int, lists: Any, scale: Any) -> int:
    counts, topics, places, weights = lists
    counts[k] -= 1
    place = places[k]
    weights[place] = np.float32(counts[k]) * scale[k]
    if counts[k]:
        return n
    topics[place], weights[place] = topics[n - 1], weights[n - 1]
    places[topics[place]], weights[n - 1] = place, 0
    return n - 1


@inline
def _resample_document(tokens: Any, length: int, model: Any, totals: Any, lists: Any, running: Any) -> None:
    """The document's topics are ``topics[:n]``, with weights n_dk scale_k; ``places`` finds one there.

    Counts and weights are all zero on entry and on return.
    """
    words, z, candidates, u = tokens
    phi, scale, _, _, width = model
    counts, topics, _, weights = lists
    n = 0
    for token in range(length):
        n = _add(z[token], n, lists, scale)
    for token in range(-_AHEAD, length):
        if token + _AHEAD < length:
            upcoming = pointer(phi, words[token + _AHEAD] * width)
            for i in range(n):
                prefetch(upcoming, topics[i])
            for i in range(max(token, 0), token + _AHEAD):
                prefetch(upcoming, np.int64(candidates[i]))
        if token < 0:
            continue
        n = _remove(z[token], n, lists, scale)
        row, mass, listed = pointer(phi, words[token] * width), floats(0.0), 0
        while listed < n:
            mass = mass + gather(row, pointer(topics, listed)) * load(weights, listed)
            store(running, listed, mass)
            listed += LANES
        upto = prefix_sum(mass)
        target = u[token] * (lane(upto, LANES - 1) + totals[words[token]])
        if target < lane(upto, LANES - 1):
            z[token] = topics[locate(mass, upto, floats(target), running, listed)]
        else:
            z[token] = np.int64(candidates[token])
        n = _add(z[token], n, lists, scale)
    for i in range(n):
        counts[topics[i]], weights[i] = 0, 0
    for i in range(0, n + LANES, LANES):  # spare lanes then read one line of a row, not many
        store(topics, i, ints(0))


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
    keys: Any,
    candidates: Any,
    totals: Any,
) -> None:
    n_chains, n_words, width = phi.shape
    size = width + 2 * LANES
    whole[: 3 * size], real[:size] = 0, 0
    lists = pointer(whole, 0), pointer(whole, size), pointer(whole, 2 * size), pointer(real, 0)
    running, u = pointer(real, size), pointer(real, 2 * size)
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        model = chain_model(phi, scale, scale, keys, chain, width)
        for doc in docs[part * _ROWS_PER_ITEM : (part + 1) * _ROWS_PER_ITEM]:
            start, length = indptr[doc], indptr[doc + 1] - indptr[doc]
            fill_uniforms(u, pointer(keys, 2 * chain), first_doc + doc, 0, length)
            place = chain * len(words) + start
            tokens = pointer(words, start), pointer(z, place), pointer(candidates, place), u
            _resample_document(tokens, length, model, pointer(totals, chain * n_words), lists, running)


def resample_short(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, alpha: Tensor, keys: Tensor
) -> None:
    n_chains, n_words, width = topics.weights.shape
    candidates, totals = np.empty(z.shape, np.float32), np.empty((n_chains, n_words), np.float32)

    def items(n_rows: int) -> int:
        return n_chains * -(-n_rows // _ROWS_PER_ITEM)

    workers.run(_second_uniforms, items(batch.n_docs), batch.indptr, batch.first_doc, keys, candidates)
    by_word = batch.word_indptr, batch.by_word, topics.weights, alpha * topics.scale
    workers.run(_draw_candidates, items(n_words), *by_word, candidates, totals, scratch=width)
    corpus = batch.short, batch.indptr, batch.words, z, batch.first_doc
    scratch = 3 * (width + 2 * LANES) + int(batch.short_lengths[0])
    workers.run(_short, items(len(batch.short)), *corpus, *topics, keys, candidates, totals, scratch=scratch)
