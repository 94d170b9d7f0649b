"""Resampling on the CPU with every topic in vector lanes.

One token's draw is a long chain of dependent instructions, so sixteen are made together: from
sixteen short documents of nearly equal length, or from one long document.
"""

from typing import Any, NamedTuple

from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.cpu.simd import (
    LANES,
    floats,
    inline,
    ints,
    kernel,
    known_width,
    lane_numbers,
    load,
    pointer,
    prefetch,
    store,
    unrolled,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room, int_room
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.random import TOKENS
from torchtopics.core.ops.random.numba_kernel import uniforms
from torchtopics.core.ops.resample.numba_choose import pick_sixteen

_SPANS_PER_ITEM = 32


class _Scratch(NamedTuple):
    """For the sixteen slots, each of which makes one draw at a time."""

    masses: Any  # (16, 16) each slot's totals by lane
    running: Any  # (16, W) and its running sums
    counts: Any  # (16, W) its document's topics
    docs: Any  # (16,) its document, numbered in the whole corpus
    prior_starts: Any  # (16,) where that document's prior starts in the chain's table
    positions: Any  # (16,) its length
    words: Any  # (longest + 1, 16) the documents' tokens, position-major, with one spare position
    topics: Any  # and their topics


def _scratch(width: int, longest: int) -> _Scratch:
    by_topic, by_token = float_room(LANES * width), int_room(LANES * (longest + 1))
    return _Scratch(
        masses=float_room(LANES * LANES),
        running=by_topic,
        counts=by_topic,
        docs=int_room(LANES),
        prior_starts=int_room(LANES),
        positions=int_room(LANES),
        words=by_token,
        topics=by_token,
    )


@inline
def _resample_group(group: Any, n_docs: int, scratch: _Scratch, corpus: Any, model: tuple[Any, ...]) -> None:
    indptr, words, z, prior_rows, first_doc = corpus
    phi, scale, priors, key, width = model
    masses, running, counts = (
        pointer(scratch.masses, 0),
        pointer(scratch.running, 0),
        pointer(scratch.counts, 0),
    )
    docs, lengths = pointer(scratch.docs, 0), pointer(scratch.positions, 0)
    all_words, all_topics = pointer(scratch.words, 0), pointer(scratch.topics, 0)
    prior_starts = pointer(scratch.prior_starts, 0)
    longest = indptr[group[0] + 1] - indptr[group[0]]
    for i in range(0, LANES * LANES, LANES):
        store(masses, i, floats(0.0))
    for i in range(0, LANES * width, LANES):
        store(counts, i, floats(0.0))
    for slot in range(n_docs):
        prefetch(words, indptr[group[slot]])
        prefetch(z, indptr[group[slot]])
    for slot in range(n_docs):
        start, end = indptr[group[slot]], indptr[group[slot] + 1]
        docs[slot], lengths[slot] = first_doc + group[slot], end - start
        prior_starts[slot] = prior_rows[group[slot]] * width
        for position in range(end - start):
            all_words[position * LANES + slot] = words[start + position]
            all_topics[position * LANES + slot] = z[start + position]
            counts[slot * width + z[start + position]] += 1
        all_words[(end - start) * LANES + slot] = all_topics[(end - start) * LANES + slot] = 0
        counts[slot * width + z[start]] -= 1

    active = n_docs
    for position in range(longest):
        while lengths[active - 1] <= position:
            active -= 1
        step_words, topics = pointer(all_words, position * LANES), pointer(all_topics, position * LANES)
        for slot in range(active):
            row, next_row, own = step_words[slot] * width, step_words[LANES + slot] * width, slot * width
            mass, prior = floats(0.0), pointer(priors, prior_starts[slot])
            for k in range(0, width, LANES):
                prefetch(phi, next_row + k)
                mass = mass + load(phi, row + k) * (load(counts, own + k) * load(scale, k) + load(prior, k))
                store(running, own + k, mass)
            store(masses, slot * LANES, mass)
            counts[own + topics[LANES + slot]] -= 1  # take out the next token already
        pick_sixteen(masses, running, width, uniforms(key, load(docs, 0), TOKENS + position)[0], topics)
        for slot in range(active):
            counts[slot * width + topics[slot]] += 1

    for slot in range(n_docs):
        out = pointer(z, indptr[group[slot]])
        for position in range(lengths[slot]):
            out[position] = all_topics[position * LANES + slot]


@inline
def chain_model(phi: Any, scale: Any, priors: Any, keys: Any, chain: int, width: int) -> Any:
    """Pointers to one chain's Φ, its scale, its table of priors and its key, then the width."""
    rows = pointer(phi, chain * phi.shape[1] * width)
    table = pointer(priors, chain * priors.shape[1] * width)
    return rows, pointer(scale, chain * width), table, pointer(keys, 2 * chain), width


@kernel
def _short(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    docs: Any,  # all up to `first_doc` but `z` are fields of `Tokens`; this one is `short`
    indptr: Any,
    words: Any,
    z: Any,  # (C, N) is resampled
    prior_rows: Any,
    first_doc: int,
    phi: Any,  # these two are the `Topics`
    scale: Any,
    scaled_priors: Any,  # (C, R, W) times that scale
    keys: Any,  # (C, 2) of the random numbers
    unroll: Any,
) -> None:
    width = known_width(unroll, phi.shape[2])
    for item in claims(counter):
        chain, part = divmod(item, n_items // len(z))
        assigned = pointer(z, chain * len(words))
        corpus = pointer(indptr, 0), pointer(words, 0), assigned, pointer(prior_rows, 0), first_doc
        model = chain_model(phi, scale, scaled_priors, keys, chain, width)
        n_docs = min(LANES, len(docs) - part * LANES)
        _resample_group(pointer(docs, part * LANES), n_docs, scratch, corpus, model)


@kernel
def _long(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    spans: Any,  # the long documents' pieces. These three and `first_doc` are fields of `Tokens`
    indptr: Any,
    words: Any,
    z: Any,  # (C, N) is resampled
    first_doc: int,
    phi: Any,  # (C, V, W) the topics' weights
    theta: Any,  # (C, L, W) times the topics' scale
    keys: Any,  # (C, 2) of the random numbers
    unroll: Any,
) -> None:
    width = known_width(unroll, phi.shape[2])
    masses, running = pointer(scratch.masses, 0), pointer(scratch.running, 0)
    drawn = pointer(scratch.topics, 0)
    for item in claims(counter):
        chain, part = divmod(item, n_items // len(z))
        topics = pointer(phi, chain * phi.shape[1] * width)
        for span in range(part * _SPANS_PER_ITEM, min((part + 1) * _SPANS_PER_ITEM, len(spans))):
            doc, start, end = spans[span, 0], spans[span, 1], spans[span, 1] + spans[span, 2]
            weights, last = (
                pointer(theta, (chain * theta.shape[1] + spans[span, 3]) * width),
                indptr[doc + 1] - 1,
            )
            for first in range(start, end, LANES):
                for slot in range(LANES):
                    token = min(first + slot, last)
                    row, next_row = words[token] * width, words[min(token + LANES, last)] * width
                    mass = floats(0.0)
                    for k in range(0, width, LANES):
                        prefetch(topics, next_row + k)
                        mass = mass + load(topics, row + k) * load(weights, k)
                        store(running, slot * width + k, mass)
                    store(masses, slot * LANES, mass)
                positions = lane_numbers() + (first - indptr[doc] + TOKENS)
                u, _ = uniforms(pointer(keys, 2 * chain), ints(first_doc + doc), positions)
                pick_sixteen(masses, running, width, u, drawn)
                for slot in range(min(LANES, end - first)):
                    z[chain, first + slot] = drawn[slot]


def resample_short(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor
) -> None:
    n_chains, _, width = priors.shape
    workers.run(
        _short,
        n_chains * -(-len(batch.short) // LANES),
        scratch=_scratch(width, int(batch.short_lengths[0])),
        docs=batch.short,
        **batch.rows,
        z=z,
        prior_rows=batch.prior_rows,
        phi=topics.weights,
        scale=topics.scale,
        scaled_priors=priors * topics.scale[:, None],
        keys=keys,
        unroll=unrolled(width),
    )


def resample_long(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, theta: Tensor, keys: Tensor
) -> None:
    n_chains, _, width = theta.shape
    n_items = n_chains * -(-len(batch.long_spans) // _SPANS_PER_ITEM)
    workers.run(
        _long,
        n_items,
        scratch=_scratch(width, 0),
        spans=batch.long_spans,
        **batch.rows,
        z=z,
        phi=topics.weights,
        theta=theta.numpy() * topics.scale.numpy()[:, None],
        keys=keys,
        unroll=unrolled(width),
    )
