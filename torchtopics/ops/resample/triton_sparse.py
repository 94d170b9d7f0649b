"""Resampling on the GPU at a cost that follows the document's length rather than K.

The conditional is α_k φ_kw plus, for each other token of the document, φ_kw at that token's topic.
So a token either copies another token's topic or takes one from the prior. Φ is fixed for the sweep,
so every token's topic from the prior is drawn beforehand, all at once. The document's topics stay in
registers as they are, one for each token, and only their part of a row of Φ is read.
"""

import triton.language as tl

from torchtopics.ops.random import TOKENS
from torchtopics.ops.random.triton_kernel import uniforms
from torchtopics.ops.resample.triton_choose import choose
from torchtopics.ops.resample.triton_dense import own_documents
from torchtopics.ops.triton_jit import kernel

_TOKENS = tl.constexpr(TOKENS)
_WHOLE = tl.constexpr(2.0**30)  # a word's running sums end near this


@kernel("weights", "scale", "priors", "phi", "cumulative", "width")
def prior_table_kernel(
    weights: tl.tensor,
    scale: tl.tensor,
    priors: tl.tensor,
    phi: tl.tensor,
    cumulative: tl.tensor,
    masses: tl.tensor,
    n_rows: tl.int64,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    """For each word and chain: its row of Φ, the sum of α_k φ_kw, and the running sums of their shares.

    Those are whole numbers, since a parallel scan of floats can fall, or rise at a weight of zero.
    """
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    k = tl.arange(0, TOPICS)[None, :]
    inside, place, topic = (row < n_rows) & (k < width), row * width + k, row // n_words * width + k
    of_word = tl.load(weights + place, inside, 0.0) * tl.load(scale + topic, inside, 0.0)
    from_prior = of_word * tl.load(priors + topic, inside, 0.0)
    mass = tl.sum(from_prior, 1, keep_dims=True)
    shares = (from_prior / tl.maximum(mass, 1e-37) * _WHOLE + 0.5).to(tl.int32)
    tl.store(phi + place, of_word, inside)
    tl.store(cumulative + place, tl.cumsum(shares, 1), inside)
    tl.store(masses + row, mass, row < n_rows)


@kernel()
def from_prior_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    keys: tl.tensor,
    cumulative: tl.tensor,
    masses: tl.tensor,
    chances: tl.tensor,
    prior_topics: tl.tensor,
    prior_masses: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    n_words: int,
    width: int,
    first_doc: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    STEPS: tl.constexpr,
) -> None:
    """Each token's random number, its topic from the prior, and that choice's weight Σ_k α_k φ_kw."""
    chain, doc, start, length = own_documents(docs, indptr, n_items, n_chains, ROWS)
    key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
    first, longest = 0, tl.max(length)
    while first < longest:
        position = first + tl.arange(0, LANES)[None, :]
        inside, place = position < length, chain * n_tokens + start + position
        u, v = uniforms(key0, key1, doc + first_doc, position + _TOKENS)
        word = chain * n_words + tl.load(words + start + position, inside, 0)
        row, topic = cumulative + word * width, tl.zeros([ROWS, LANES], tl.int32)
        whole = tl.load(row + width - 1)
        target = tl.minimum((v * whole).to(tl.int32), whole - 1)
        for step in tl.static_range(STEPS - 1, -1, -1):  # a binary search
            further = tl.minimum(topic + (1 << step), width)
            topic = tl.where(tl.load(row + further - 1) <= target, further, topic)
        tl.store(chances + place, u, inside)
        tl.store(prior_topics + place, topic.to(tl.int16), inside)
        tl.store(prior_masses + place, tl.load(masses + word), inside)
        first += LANES


@kernel()
def sparse_kernel(
    docs: tl.tensor,
    indptr: tl.tensor,
    words: tl.tensor,
    z: tl.tensor,
    chances: tl.tensor,
    prior_topics: tl.tensor,
    prior_masses: tl.tensor,
    phi: tl.tensor,
    n_items: tl.int64,
    n_chains: int,
    n_tokens: tl.int64,
    phi_stride: tl.int64,
    width: int,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCKS: tl.constexpr,
) -> None:
    """For documents of at most BLOCKS · LANES tokens. Here ``phi`` is normalised."""
    chain, _, start, length = own_documents(docs, indptr, n_items, n_chains, ROWS)
    lane, longest, own = tl.arange(0, LANES)[None, :], tl.max(length), chain * n_tokens + start
    words, z, phi = words + start, z + own, phi + chain * phi_stride
    chances, prior_topics, prior_masses = chances + own, prior_topics + own, prior_masses + own
    topics: tl.tuple = ()
    for block in tl.static_range(BLOCKS):
        slot = block * LANES + lane
        topics = topics + (tl.load(z + slot, slot < length, 0).to(tl.int32),)

    position = 0
    word = tl.load(words, length > 0, 0)
    while position < longest:
        active, row = position < length, phi + word.to(tl.int64) * width
        word = tl.load(words + position + 1, position + 1 < length, 0)  # it arrives during this draw
        prior_topic = tl.load(prior_topics + position, active, 0).to(tl.int32)
        prior_mass = tl.load(prior_masses + position, active, 0.0)
        # The token's own slot stands for the prior.
        mass = tl.zeros([ROWS, LANES], tl.float32)
        running: tl.tuple = ()
        offered: tl.tuple = ()
        for block in tl.static_range(BLOCKS):
            is_own = position - lane == block * LANES
            weight = tl.load(row + topics[block], length - lane > block * LANES, 0.0)
            mass += tl.where(is_own, prior_mass, weight)
            running, offered = running + (mass,), offered + (tl.where(is_own, prior_topic, topics[block]),)
        _lane, drawn = choose(running, offered, tl.load(chances + position, active, 0.0), lane)
        moved: tl.tuple = ()
        for block in tl.static_range(BLOCKS):
            moved = moved + (tl.where(position - lane == block * LANES, drawn, topics[block]),)
        topics = moved
        position += 1

    for block in tl.static_range(BLOCKS):
        slot = block * LANES + lane
        tl.store(z + slot, topics[block].to(tl.int16), slot < length)
