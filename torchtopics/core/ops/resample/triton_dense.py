"""Resampling on the GPU with every topic in registers.

It takes the pieces of long documents, and short documents with more priors than can be tabulated.
A row of a tile is one span in one chain.
"""

import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count.triton_kernel import move_counts
from torchtopics.core.ops.count.triton_tally import own_spans
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.random import TOKENS
from torchtopics.core.ops.random.triton_kernel import uniforms
from torchtopics.core.ops.resample.triton_choose import choose_topic, load_topics
from torchtopics.core.ops.tiles import grid, topic_tile
from torchtopics.core.ops.triton_jit import kernel

_TOKENS = tl.constexpr(TOKENS)


@triton.jit
def _recount(
    counts: tl.tuple, topic: tl.tensor, change: tl.constexpr, lane: tl.tensor, LANES: tl.constexpr
) -> tl.tuple:
    changed: tl.tuple = ()
    for block in tl.static_range(len(counts)):
        changed = changed + (tl.where(topic - lane == block * LANES, counts[block] + change, counts[block]),)
    return changed


@kernel("weights", "scale", "priors", "width")
def dense_kernel(
    spans: tl.tensor,  # (S, 4)
    indptr: tl.tensor,  # (D + 1,)
    words: tl.tensor,  # (N,)
    z: tl.tensor,  # (C, N), changed in place
    prior_rows: tl.tensor,  # (D,)
    keys: tl.tensor,  # (C, 2)
    weights: tl.tensor,  # (C, V, W) and
    scale: tl.tensor,  # (C, W) are the fields of `Topics`
    priors: tl.tensor,  # (C, R, W) α; or, unless COLLAPSED, each long document's θ
    word_topic: tl.tensor,  # (C, V, W) counts, which follow the tokens that move
    n_items: int,
    n_chains: int,
    n_tokens: tl.int64,
    n_words: int,
    n_priors: int,
    width: int,
    first_doc: int,
    COLLAPSED: tl.constexpr,  # whether θ is integrated out, so that the document's counts add to α
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCKS: tl.constexpr,
) -> None:
    _item, chain, doc, start, length, row = own_spans(spans, n_items, n_chains, ROWS)
    lane, longest = tl.arange(0, LANES)[None, :], tl.max(length)
    key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
    first_position = (start - tl.load(indptr + doc)).to(tl.int32)
    words, z = words + start, z + chain * n_tokens + start
    weights, word_topic = weights + chain * n_words * width, word_topic + chain * n_words * width
    if COLLAPSED:
        row = tl.load(prior_rows + doc)
    gain = load_topics(scale + chain * width, lane, width, LANES, BLOCKS)
    prior = load_topics(priors + (chain * n_priors + row) * width, lane, width, LANES, BLOCKS)
    scaled: tl.tuple = ()
    counts: tl.tuple = ()
    for block in tl.static_range(BLOCKS):
        scaled, counts = scaled + (prior[block] * gain[block],), counts + (tl.zeros_like(gain[block]),)
    if COLLAPSED:
        position = 0
        while position < longest:
            counts = _recount(counts, tl.load(z + position, position < length, -1), 1.0, lane, LANES)
            position += 1

    position = 0
    word = tl.load(words, length > 0, 0)
    while position < longest:
        active = position < length
        of_word = load_topics(weights + word.to(tl.int64) * width, lane, width, LANES, BLOCKS)
        next_word = tl.load(words + position + 1, position + 1 < length, 0)  # it arrives during this draw
        old = tl.load(z + position, active, -1)
        u, _ = uniforms(key0, key1, doc + first_doc, first_position + position + _TOKENS)
        if COLLAPSED:
            counts = _recount(counts, old, -1.0, lane, LANES)
        terms: tl.tuple = ()
        for block in tl.static_range(BLOCKS):
            of_document = counts[block] * gain[block] + scaled[block] if COLLAPSED else scaled[block]
            terms = terms + (of_word[block] * of_document,)
        drawn = choose_topic(terms, u, lane, LANES)
        if COLLAPSED:
            counts = _recount(counts, drawn, 1.0, lane, LANES)
        has_moved = active & (drawn != old)
        tl.store(z + position, drawn.to(tl.int16), has_moved)
        move_counts(word_topic, word, width, old, drawn, has_moved)
        word = next_word
        position += 1


def resample_dense(
    batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor, word_topic: Tensor, *, long: bool
) -> None:
    """The short documents, given ``priors``; or the ``long`` ones, given their θ in its place."""
    spans, (n_chains, n_words, width) = batch.long_spans if long else batch.short_spans, topics.weights.shape
    n_items = len(spans) * n_chains
    tile = topic_tile(width, n_items, z.is_cuda)
    dense_kernel[grid(n_items, tile)](
        spans=spans,
        indptr=batch.indptr,
        words=batch.words,
        z=z,
        prior_rows=batch.prior_rows,
        keys=keys,
        weights=topics.weights,
        scale=topics.scale,
        priors=priors,
        word_topic=word_topic,
        n_items=n_items,
        n_chains=n_chains,
        n_tokens=z.shape[1],
        n_words=n_words,
        n_priors=priors.shape[1],
        width=width,
        first_doc=batch.first_doc,
        COLLAPSED=not long,
        **tile,
    )
