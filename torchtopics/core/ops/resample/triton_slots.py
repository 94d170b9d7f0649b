"""A document's counts as (topic, count) pairs, in the slots of a group of neighbouring lanes.

A group has ``size`` lanes, a power of two, and the lane at ``place`` in it owns the slots ``place``,
``place + size`` and so on. Its first few are registers, held as the tuples ``topics`` and ``counts``.
A document with more topics than that keeps the rest where its tally put them, in ``pairs``. Few do, so
the loops over those slots are nearly always empty. A slot keeps its topic when its count falls to zero.

``rest`` describes the slots in memory: (pairs, place, size, the document's number of slots, and the
largest such number in the program).
"""

import triton
import triton.language as tl

from torchtopics.core.ops.count.triton_tally import packed, unpacked

_NO_TOPIC = tl.constexpr(-2)  # of an unused slot; a document that has ended resamples the topic -1
_SLOT_MASK = tl.constexpr(2**16 - 1)
_EMPTY, _OWN = tl.constexpr(2**16), tl.constexpr(2**17)  # how well a slot suits a topic that needs one


@triton.jit
def group_sums(values: tl.tensor, lane: tl.tensor, size: int) -> tuple[tl.tensor, tl.tensor]:
    """For each lane, the sum over the lanes before it in its group, and over the whole group."""
    before, reach = tl.zeros_like(values), 1
    while reach < size:
        other = tl.gather(values, lane ^ reach, 0)
        before += tl.where((lane & reach) != 0, other, 0.0)
        values += other
        reach *= 2
    return before, values


@triton.jit
def group_max(values: tl.tensor, lane: tl.tensor, size: int) -> tl.tensor:
    reach = 1
    while reach < size:
        values = tl.maximum(values, tl.gather(values, lane ^ reach, 0))
        reach *= 2
    return values


@triton.jit
def load_slots(
    pairs: tl.tensor, n_pairs: tl.tensor, place: tl.tensor, size: int, SLOTS: tl.constexpr
) -> tuple[tl.tuple, tl.tuple]:
    topics: tl.tuple = ()
    counts: tl.tuple = ()
    for index in tl.static_range(SLOTS):
        slot = index * size + place
        topic, count = unpacked(tl.load(pairs + slot, slot < n_pairs, 0))
        topics, counts = topics + (tl.where(count > 0, topic, _NO_TOPIC),), counts + (count.to(tl.float32),)
    return topics, counts


@triton.jit
def fetch(row: tl.tensor, topics: tl.tuple, counts: tl.tuple) -> tl.tuple:
    """A word's φ_kw at the topics in the registers."""
    values: tl.tuple = ()
    for index in tl.static_range(len(topics)):
        values = values + (tl.load(row + topics[index], counts[index] > 0, 0.0),)
    return values


@triton.jit
def recount(
    topics: tl.tuple, counts: tl.tuple, rest: tl.tuple, topic: tl.tensor, change: tl.constexpr
) -> tl.tuple:
    changed: tl.tuple = ()
    for index in tl.static_range(len(topics)):
        changed = changed + (tl.where(topics[index] == topic, counts[index] + change, counts[index]),)
    pairs, place, size, n_slots, most_slots = rest
    first = len(topics) * size
    while first < most_slots:
        is_used = first + place < n_slots
        held, count = unpacked(tl.load(pairs + first + place, is_used, 0))
        tl.store(pairs + first + place, packed(held, count + change), is_used & (held == topic))
        first += size
    return changed


@triton.jit
def add_rest(
    row: tl.tensor, rest: tl.tuple, mass: tl.tensor, label: tl.tensor, target: tl.tensor, SLOTS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Go on through memory with a lane's sum of n_dk φ_kw, and the topic at which it passes ``target``."""
    pairs, place, size, n_slots, most_slots = rest
    first = SLOTS * size
    while first < most_slots:
        topic, count = unpacked(tl.load(pairs + first + place, first + place < n_slots, 0))
        weight = tl.load(row + topic, count > 0, 0.0) * count.to(tl.float32)
        label = tl.where((mass <= target) & (weight > 0), topic, label)
        mass += weight
        first += size
    return mass, label


@triton.jit
def seat(
    topics: tl.tuple, counts: tl.tuple, rest: tl.tuple, lane: tl.tensor, topic: tl.tensor, wanted: tl.tensor
) -> tuple[tl.tuple, tl.tensor]:
    """Give ``topic`` a slot: its own, the first empty one, or a new one. Returns the topics and ``n_slots``.

    A new slot is needed only if each holds another token, so ``pairs`` has room for it.
    """
    pairs, place, size, n_slots, most_slots = rest
    best = tl.zeros_like(topic)
    for index in tl.static_range(len(topics)):
        merit = tl.where(topics[index] == topic, _OWN, tl.where(counts[index] == 0, _EMPTY, 0))
        best = tl.maximum(best, merit + (_SLOT_MASK - place - index * size))
    first = len(topics) * size
    while first < most_slots:
        is_used = first + place < n_slots
        held, count = unpacked(tl.load(pairs + first + place, is_used, 0))
        merit = tl.where(held == topic, _OWN, tl.where(count == 0, _EMPTY, 0))
        best = tl.maximum(best, tl.where(is_used, merit + (_SLOT_MASK - place - first), 0))
        first += size
    best = group_max(best, lane, size)

    is_full = best < _EMPTY
    slot = tl.where(wanted & (best < _OWN), tl.where(is_full, n_slots, _SLOT_MASK - (best & _SLOT_MASK)), -1)
    seated: tl.tuple = ()
    for index in tl.static_range(len(topics)):
        seated = seated + (tl.where(slot == index * size + place, topic, topics[index]),)
    tl.store(pairs + slot, packed(topic, 0), (slot >= len(topics) * size) & ((slot & (size - 1)) == place))
    return seated, n_slots + (wanted & is_full).to(tl.int32)
