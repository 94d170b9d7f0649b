"""Resampling short documents on the GPU, at a cost that follows the topics that each one holds.

A token's weight for topic k is n_dk φ_kw + α_k φ_kw. The first term is zero outside the document's
topics, so only those are read from Φ. The second has a table, which is searched only if it is chosen.

A document gets a group of 1 to 32 lanes, by its number of topics, and a warp sweeps as many documents
as it has groups. The group's size sets the order in which the distribution is inverted. It depends on
the document's own assignments and prior alone, so batches, ranks and resuming do not change a draw.
"""

import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count.triton_kernel import move_counts
from torchtopics.core.ops.count.triton_tally import span_of, tally
from torchtopics.core.ops.random import TOKENS
from torchtopics.core.ops.random.triton_kernel import uniforms
from torchtopics.core.ops.resample.triton_prior import PriorTable, topic_from_prior
from torchtopics.core.ops.resample.triton_slots import (
    add_rest,
    fetch,
    group_max,
    group_sums,
    load_slots,
    recount,
    seat,
)
from torchtopics.core.ops.tiles import WARP, flat_block, launch_options
from torchtopics.core.ops.triton_jit import kernel

SLOTS = 8  # in a lane's registers
GROUP_SIZES = (2, WARP)  # the fewest and the most lanes of a document
_SPARE_SLOTS = tl.constexpr(3)  # besides a quarter of those in use, for topics that the sweep brings in
_TOKENS_A_LANE = tl.constexpr(1024)  # at most: wide groups go first, and a long document must start early
_N_LEVELS = tl.constexpr(WARP.bit_length())  # a group at level l has 2^l lanes
_MOST_PROGRAMS = 2**13  # more warps than a card runs at once; each takes documents until none are left

_TOKENS = tl.constexpr(TOKENS)
_TOPIC_BITS, _TOPIC_MASK = tl.constexpr(15), tl.constexpr(2**15 - 1)
_BELOW_ONE, _NO_MASS = tl.constexpr(1 - 2.0**-23), tl.constexpr(1e-35)


@kernel()
def enlist_kernel(
    spans: tl.tensor,  # (S, 4) the short documents, longest first. An item is one of them in one chain
    n_pairs: tl.tensor,  # (S, C) the topics that each item holds
    prior_rows: tl.tensor,  # (D,)
    prior_sums: tl.tensor,  # (C, R) Σα
    queues: tl.tensor,  # (levels, S C) is filled with each level's items, in about the same order
    queue_sizes: tl.tensor,  # (levels,) counts them, from zero
    n_items: int,
    n_chains: int,
    n_priors: int,
    width: int,
    SLOTS: tl.constexpr,
    SMALLEST: tl.constexpr,
    LARGEST: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    item = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = item < n_items
    doc, _start, length, _row = span_of(spans, item // n_chains, inside)
    held = tl.load(n_pairs + item, inside, 0)
    prior_sum = tl.load(prior_sums + item % n_chains * n_priors + tl.load(prior_rows + doc))
    spread = tl.minimum(prior_sum / 4, width).to(tl.int32)  # a large prior brings in many topics at once
    n_slots = tl.minimum(tl.maximum(held + held // 4 + _SPARE_SLOTS, spread), tl.minimum(length, width))
    n_lanes = tl.maximum(tl.cdiv(n_slots, SLOTS), tl.cdiv(length, _TOKENS_A_LANE))
    n_lanes = tl.minimum(tl.maximum(n_lanes, SMALLEST), LARGEST)
    own_level = tl.zeros_like(item)
    for level in tl.static_range(_N_LEVELS - 1):
        own_level += (n_lanes > (1 << level)).to(tl.int32)
    level = 0
    while level < _N_LEVELS:
        belongs = (inside & (own_level == level)).to(tl.int32)
        first = tl.atomic_add(queue_sizes + level, tl.sum(belongs), sem="relaxed")
        tl.store(
            queues + level * tl.cast(n_items, tl.int64) + first + tl.cumsum(belongs, 0) - 1, item, belongs > 0
        )
        level += 1


@triton.jit
def _draw(
    running: tl.tuple,
    topics: tl.tuple,
    rest: tl.tuple,
    row: tl.tensor,
    prior_mass: tl.tensor,
    u: tl.tensor,
    lane: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """One of the document's topics; whether the prior is chosen instead; and a uniform number for that.

    ``running`` holds each lane's sums of n_dk φ_kw after each of its registers.
    """
    place, size, in_registers = rest[1], rest[2], running[len(running) - 1]
    mass, _ = add_rest(row, rest, in_registers, topics[0], u, len(topics))
    before, own_mass = group_sums(mass, lane, size)
    target = u * (own_mass + prior_mass)
    in_lane, label = tl.minimum(target - before, mass * _BELOW_ONE), topics[0]
    for index in tl.static_range(1, len(topics)):
        label = tl.where(running[index - 1] <= in_lane, topics[index], label)
    _, label = add_rest(row, rest, in_registers, label, in_lane, len(topics))
    is_reached = (in_lane >= 0.0) & (mass > _NO_MASS)
    last = group_max(tl.where(is_reached, (place << _TOPIC_BITS) | label, -1), lane, size)
    in_prior = tl.minimum(tl.maximum(target - own_mass, 0.0) / tl.maximum(prior_mass, 1e-37), _BELOW_ONE)
    return last & _TOPIC_MASK, (target >= own_mass) | (last < 0), in_prior


@triton.jit
def _sweep_documents(
    document: tl.tuple, model: tl.tuple, lane: tl.tensor, size: int, width: int, SLOTS: tl.constexpr
) -> None:
    """Each lane's addresses are those of its group's document and chain."""
    doc, length, words, z, pairs, n_pairs = document
    key0, key1, phi, masses, cumulative, guide, first_row, word_topic = model
    place = lane & (size - 1)
    topics, counts = load_slots(pairs, n_pairs, place, size, SLOTS)
    n_slots = tl.maximum(n_pairs, SLOTS * size)
    most_slots = tl.max(n_slots)

    # Every load is made a step or a round before its use, so that it arrives during other work.
    word = tl.load(words, length > 0, 0)
    weights = fetch(phi + word.to(tl.int64) * width, topics, counts)
    prior_mass = tl.load(masses + first_row + word)
    olds, next_words = (
        tl.load(z + place, place < length, -1),
        tl.load(words + place + 1, place + 1 < length, 0),
    )
    first, longest = 0, tl.max(length)
    while first < longest:  # in a round, each lane reads and writes for one token
        position = first + place
        later_olds = tl.load(z + position + size, position + size < length, -1)
        later_words = tl.load(words + position + size + 1, position + size + 1 < length, 0)
        chances, _ = uniforms(key0, key1, doc, position + _TOKENS)
        news, turn = olds.to(tl.int32), 0
        while turn < size:
            source, rest = lane - place + turn, (pairs, place, size, n_slots, most_slots)
            old, next_word = tl.gather(news, source, 0), tl.gather(next_words, source, 0)
            counts = recount(topics, counts, rest, old, -1)
            running: tl.tuple = (weights[0] * counts[0],)
            for index in tl.static_range(1, SLOTS):
                running = running + (running[index - 1] + weights[index] * counts[index],)
            row, next_row = phi + word.to(tl.int64) * width, phi + next_word.to(tl.int64) * width
            weights, next_mass = fetch(next_row, topics, counts), tl.load(masses + first_row + next_word)

            u = tl.gather(chances, source, 0)
            drawn, from_prior, in_prior = _draw(running, topics, rest, row, prior_mass, u, lane)
            from_prior &= old >= 0
            if tl.max(from_prior.to(tl.int32)) > 0:
                found = topic_from_prior(cumulative, guide, first_row + word, width, in_prior, from_prior)
                drawn = tl.where(from_prior, found, drawn)
                topics, n_slots = seat(topics, counts, rest, lane, drawn, from_prior)
                most_slots = tl.max(n_slots)
                of_new = tl.load(next_row + drawn, from_prior, 0.0)
                with_new: tl.tuple = ()
                for index in tl.static_range(SLOTS):
                    is_new = from_prior & (topics[index] == drawn)
                    with_new = with_new + (tl.where(is_new, of_new, weights[index]),)
                weights = with_new
            drawn = tl.where(old >= 0, drawn, -1)
            counts = recount(topics, counts, (pairs, place, size, n_slots, most_slots), drawn, 1)
            news = tl.where(place == turn, drawn, news)
            word, prior_mass = next_word, next_mass
            turn += 1

        has_moved = news != olds
        tl.store(z + position, news.to(tl.int16), has_moved)
        move_counts(word_topic, tl.load(words + position, has_moved, 0), width, olds, news, has_moved)
        olds, next_words = later_olds, later_words
        first += size


@kernel()
def sparse_kernel(
    queues: tl.tensor,  # these two are from `enlist_kernel`
    queue_sizes: tl.tensor,
    n_taken: tl.tensor,  # (levels,) of each queue, from zero
    spans: tl.tensor,  # (S, 4)
    pairs: tl.tensor,  # these two are the documents' `Tally`, which is spent
    n_pairs: tl.tensor,
    words: tl.tensor,  # (N,)
    z: tl.tensor,  # (C, N), changed in place
    prior_rows: tl.tensor,  # (D,)
    keys: tl.tensor,  # (C, 2)
    phi: tl.tensor,  # these four are of the `PriorTable`
    masses: tl.tensor,
    cumulative: tl.tensor,
    guide: tl.tensor,
    word_topic: tl.tensor,  # (C, V, W) counts, which follow the tokens that move
    n_items: int,
    n_chains: int,
    n_tokens: tl.int64,
    n_words: int,
    n_priors: int,
    width: int,
    first_doc: int,
    LANES: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    lane, level = tl.arange(0, LANES), tl.full([], _N_LEVELS - 1, tl.int32)
    while level >= 0:
        first, n_queued = (
            tl.atomic_add(n_taken + level, LANES >> level, sem="relaxed"),
            tl.load(queue_sizes + level),
        )
        if first < n_queued:
            in_queue = first + (lane >> level)
            inside = in_queue < n_queued
            item = tl.load(queues + level * tl.cast(n_items, tl.int64) + in_queue, inside, 0)
            chain = item % n_chains
            doc, start, length, _row = span_of(spans, item // n_chains, inside)
            own, in_table = chain.to(tl.int64) * n_tokens + start, chain.to(tl.int64) * n_words * width
            n_held = tl.load(n_pairs + item, inside, 0)
            first_row = (chain * n_priors + tl.load(prior_rows + doc)) * n_words
            key0, key1 = tl.load(keys + 2 * chain), tl.load(keys + 2 * chain + 1)
            _sweep_documents(
                (doc + first_doc, length, words + start, z + own, pairs + own, n_held),
                (key0, key1, phi + in_table, masses, cumulative, guide, first_row, word_topic + in_table),
                lane,
                1 << level,
                width,
                SLOTS,
            )
        else:
            level -= 1


def resample_sparse(batch: Tokens, z: Tensor, table: PriorTable, keys: Tensor, word_topic: Tensor) -> None:
    (n_chains, n_priors, n_words, width), spans = table.cumulative.shape, batch.short_spans
    pairs, n_pairs = tally(spans, z)
    n_items = n_pairs.numel()
    queues = n_pairs.new_empty((_N_LEVELS.value, n_items))
    queue_sizes, n_taken = n_pairs.new_zeros((2, _N_LEVELS.value))
    block = flat_block(n_pairs, 256)
    enlist_kernel[(triton.cdiv(n_items, block),)](
        spans=spans,
        n_pairs=n_pairs,
        prior_rows=batch.prior_rows,
        prior_sums=table.prior_sums,
        queues=queues,
        queue_sizes=queue_sizes,
        n_items=n_items,
        n_chains=n_chains,
        n_priors=n_priors,
        width=width,
        SLOTS=SLOTS,
        SMALLEST=GROUP_SIZES[0],
        LARGEST=GROUP_SIZES[1],
        BLOCK=block,
        **launch_options(),
    )
    sparse_kernel[(min(n_items, _MOST_PROGRAMS) if z.is_cuda else 1,)](
        queues=queues,
        queue_sizes=queue_sizes,
        n_taken=n_taken,
        spans=spans,
        pairs=pairs,
        n_pairs=n_pairs,
        words=batch.words,
        z=z,
        prior_rows=batch.prior_rows,
        keys=keys,
        phi=table.phi,
        masses=table.masses,
        cumulative=table.cumulative,
        guide=table.guide,
        word_topic=word_topic,
        n_items=n_items,
        n_chains=n_chains,
        n_tokens=z.shape[1],
        n_words=n_words,
        n_priors=n_priors,
        width=width,
        first_doc=batch.first_doc,
        LANES=WARP if z.is_cuda else max(2 * block, WARP),
        SLOTS=SLOTS,
        **launch_options(),
    )
