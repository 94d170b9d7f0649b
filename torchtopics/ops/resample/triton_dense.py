"""Resampling on the GPU with every topic in registers.

A row of a tile is one (document, chain) pair, so many chains of a small corpus fill the card as
one large corpus would. Documents come longest first.
"""

import triton
import triton.language as tl

from torchtopics.ops.random import TOKENS
from torchtopics.ops.random.triton_kernel import uniforms
from torchtopics.ops.resample.triton_choose import choose_topic, load_topics
from torchtopics.ops.triton_jit import kernel

_TOKENS = tl.constexpr(TOKENS)


@triton.jit
def own_documents(
    docs: tl.tensor, indptr: tl.tensor, n_items: tl.int64, n_chains: int, ROWS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The chain, document, first token and length of each of this program's rows, as (ROWS, 1)."""
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    inside = item < n_items
    doc = tl.load(docs + item // n_chains, inside, 0)
    start = tl.load(indptr + doc)
    return item % n_chains, doc, start, tl.where(inside, tl.load(indptr + doc + 1) - start, 0).to(tl.int32)


@kernel()
def chances_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    keys: tl.tensor,
    chances: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    first_doc: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Each token's random number. Made here, it costs one lane's work and not a whole warp's."""
    chain, doc, start, length = own_documents(docs, indptr, n_items, n_chains, ROWS)
    key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
    first, longest = 0, tl.max(length)
    while first < longest:
        position = first + tl.arange(0, LANES)[None, :]
        u, _ = uniforms(key0, key1, doc + first_doc, position + _TOKENS)
        tl.store(chances + chain * n_tokens + start + position, u, position < length)
        first += LANES


@triton.jit
def _recount(
    counts: tl.tuple, topic: tl.tensor, change: tl.constexpr, lane: tl.tensor, LANES: tl.constexpr
) -> tl.tuple:
    changed: tl.tuple = ()
    for block in tl.static_range(len(counts)):
        changed = changed + (tl.where(topic - lane == block * LANES, counts[block] + change, counts[block]),)
    return changed


@kernel("phi", "scale", "scaled_priors", "phi_stride", "width")
def short_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    z: tl.tensor,
    chances: tl.tensor,
    phi: tl.tensor,
    scale: tl.tensor,
    scaled_priors: tl.tensor,
    prior_rows: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    phi_stride: tl.int64,
    n_priors: int,
    width: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCKS: tl.constexpr,
) -> None:
    chain, doc, start, length = own_documents(docs, indptr, n_items, n_chains, ROWS)
    lane, longest = tl.arange(0, LANES)[None, :], tl.max(length)
    gain = load_topics(scale + chain * width, lane, width, LANES, BLOCKS)
    prior_row = chain * n_priors + tl.load(prior_rows + doc)
    prior = load_topics(scaled_priors + prior_row * width, lane, width, LANES, BLOCKS)
    own = chain * n_tokens + start
    words, z, chances, phi = words + start, z + own, chances + own, phi + chain * phi_stride

    counts: tl.tuple = ()
    for _ in tl.static_range(BLOCKS):
        counts = counts + (tl.zeros([ROWS, LANES], tl.float32),)
    position = 0
    while position < longest:
        counts = _recount(counts, tl.load(z + position, position < length, -1), 1.0, lane, LANES)
        position += 1

    position = 0
    word = tl.load(words, length > 0, 0)
    while position < longest:
        active = position < length
        row = load_topics(phi + word.to(tl.int64) * width, lane, width, LANES, BLOCKS)
        word = tl.load(words + position + 1, position + 1 < length, 0)  # it arrives during this draw
        counts = _recount(counts, tl.load(z + position, active, -1), -1.0, lane, LANES)
        weights: tl.tuple = ()
        for block in tl.static_range(BLOCKS):
            weights = weights + (row[block] * (counts[block] * gain[block] + prior[block]),)
        drawn = choose_topic(weights, tl.load(chances + position, active, 0.0), lane, LANES)
        counts = _recount(counts, drawn, 1.0, lane, LANES)
        tl.store(z + position, drawn.to(tl.int16), active)
        position += 1


@kernel("phi", "theta", "width")
def long_kernel(
    docs: tl.tensor,
    tokens: tl.tensor,
    rows: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    z: tl.tensor,
    phi: tl.tensor,
    theta: tl.tensor,
    keys: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    n_words: int,
    n_docs: int,
    width: int,
    first_doc: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCKS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    inside, chain, lane = item < n_items, item % n_chains, tl.arange(0, LANES)[None, :]
    token, row = tl.load(tokens + item // n_chains, inside, 0), tl.load(rows + item // n_chains, inside, 0)
    doc, word = tl.load(docs + row), tl.load(words + token)
    of_word = load_topics(phi + (chain * n_words + word) * width, lane, width, LANES, BLOCKS)
    of_document = load_topics(theta + (chain * n_docs + row) * width, lane, width, LANES, BLOCKS)
    weights: tl.tuple = ()
    for block in tl.static_range(BLOCKS):
        weights = weights + (of_word[block] * of_document[block],)
    position = (token - tl.load(indptr + doc)).to(tl.int32)
    key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
    u, _ = uniforms(key0, key1, doc + first_doc, position + _TOKENS)
    tl.store(z + chain * n_tokens + token, choose_topic(weights, u, lane, LANES).to(tl.int16), inside)
