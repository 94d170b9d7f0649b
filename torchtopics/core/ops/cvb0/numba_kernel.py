"""The CVB0 pass on the CPU: threads own documents, then words, so that no addition is atomic.

The first kernel leaves a note for each entry and a list of live topics for each document, from which
the second rebuilds γ. A document's factor (n_dk + α_dk) / (n_k + Vβ) is a floor that all documents
share, plus what is on its list. The remembered topic is left out of each sum and added on its own.
Subtracting it afterwards would lose all precision where the entry is most of its word's count.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cpu.functions import log
from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    inline,
    ints,
    kernel,
    known_width,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    lowest_bit,
    pointer,
    prefetch,
    reinterpret,
    store,
    unrolled,
    where,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room
from torchtopics.core.ops.cvb0 import (
    DEAD_COUNT,
    DEAD_SHARE,
    LARGEST_RATIO,
    TINY,
    DocumentCounts,
    Frozen,
    topic_bits,
)

_ROWS_PER_ITEM = 64
_WORDS_PER_SUM = 256
_GROUP = 4  # entries that share each load and store of the sums
_SPARSE_COST = 6  # topics of a whole row that are added in the time of one from a list
_SPARSE_FROM = 160  # topics; below this every list is a whole row
_NOTE = 3  # an entry's count over its total weight; its expected count at the remembered topic; that topic


class _Scratch(NamedTuple):
    sums: Any  # (W,) the new counts of the document or word in hand
    doc_factor: Any  # (W,)
    remembered: Any  # (W,) a word's new counts at its entries' remembered topics
    left_out: Any  # (W,) and the ratios of those entries
    weights: Any  # (_GROUP, W) of γ
    factors: Any  # the others are (16,), for the entries in hand
    totals: Any
    counts: Any


class _Lists(NamedTuple):
    """Each document's live topics. A work item packs its documents' lists together, for the cache."""

    spans: Any  # (C, D, 2) where a list starts and ends
    topics: Any  # (C, D, W) int16
    excess: Any  # (C, D, W) the document's factor, less the floor


@inline
def clear_dead(counts: Any, width: int) -> None:
    largest = floats(0.0)
    for k in range(0, width, LANES):
        largest = where(load(counts, k) > largest, load(counts, k), largest)
    largest = reinterpret(ints(lane_max(reinterpret(largest)))) * DEAD_SHARE
    least = where(largest < DEAD_COUNT, largest, DEAD_COUNT)
    for k in range(0, width, LANES):
        store(counts, k, where(load(counts, k) < least, 0.0, load(counts, k)))


@inline
def _list_live(factor: Any, floor: Any, width: int, lists: _Lists, end: int) -> int:
    """Append a document's list at ``end``, and return the new end. A long one is kept as a whole row."""
    topics, excess = pointer(lists.topics, end), pointer(lists.excess, end)
    size, longest = 0, width // _SPARSE_COST if width >= _SPARSE_FROM else -1
    for first in range(0, width, LANES):
        live = bits(load(factor, first) > load(floor, first))
        while live and size <= longest:
            k = first + lowest_bit(live)
            topics[size], excess[size] = k, factor[k] - floor[k]
            size, live = size + 1, live & (live - 1)
    if size <= longest:
        return end + size
    for k in range(0, width, LANES):
        store(excess, k, load(factor, k) - load(floor, k))
    return end + width


@inline
def _weigh(
    row: Any, ahead: Any, beta: float, factor: Any, topic: int, own: float, mask: int, width: int, out: Any
) -> Any:
    """Write an entry's weights, with ``own`` at ``topic``. Returns their sum, and where they are largest."""
    total, largest, topics = floats(0.0), ints(0), lane_numbers()
    for k in range(0, width, LANES):
        prefetch(ahead, k)
        weights = where(topics == topic, own, (load(row, k) + beta) * load(factor, k))
        store(out, k, weights)
        keyed = (reinterpret(weights) & ~mask) | topics
        total, largest, topics = total + weights, where(keyed > largest, keyed, largest), topics + LANES
    return lane_sum(total), lane_max(largest) & mask


@inline
def _update_entries(
    entries: Any, words_side: Any, document: Any, mask: int, width: int, scratch: _Scratch
) -> float:
    """Sum one document's γ into ``scratch.sums``, and return its part of the objective."""
    words, values, topics, shares, notes, n, last = entries
    table, beta, scale = words_side
    counts, alpha, factor = document
    sums, weights, factors = (
        pointer(scratch.sums, 0),
        pointer(scratch.weights, 0),
        pointer(scratch.factors, 0),
    )
    totals, repeats, zero = pointer(scratch.totals, 0), pointer(scratch.counts, 0), np.float32(0)
    objective = 0.0
    for first in range(0, n, _GROUP):
        for slot in range(_GROUP):
            i = first + slot
            if i >= n:
                factors[slot] = 0
                continue
            row, ahead = (
                pointer(table, words[i] * width),
                pointer(table, words[min(i + _GROUP, last)] * width),
            )
            k, share, out = topics[i], shares[i], pointer(weights, slot * width)
            own = (max(row[k] - share, zero) + beta) * ((max(counts[k] - share, zero) + alpha[k]) * scale[k])
            total, largest = _weigh(row, ahead, beta, factor, k, own, mask, width, out)
            inverse = np.float32(1) / total
            topics[i], shares[i] = largest, out[largest] * inverse
            factors[slot] = ratio = values[i] * inverse
            notes[_NOTE * i], notes[_NOTE * i + 1], notes[_NOTE * i + 2] = ratio, ratio * own, k
            totals[i % LANES], repeats[i % LANES] = total, values[i]
        a, b, c, d = floats(factors[0]), floats(factors[1]), floats(factors[2]), floats(factors[3])
        for k in range(0, width, LANES):
            pair = a * load(weights, k) + b * load(weights, width + k)
            other = c * load(weights, 2 * width + k) + d * load(weights, 3 * width + k)
            store(sums, k, load(sums, k) + (pair + other))
        done = min(first + _GROUP, n)
        if done % LANES == 0 or done == n:
            filled = lane_numbers() <= (done - 1) % LANES
            objective += lane_sum(where(filled, load(repeats, 0) * log(load(totals, 0)), 0.0))
    return objective


@inline
def over_relax(new: Any, old: Any, prior: Any, omega: float, width: int, relaxed: Any) -> float:
    """Fill ``relaxed``, and return the factor that scales it back to the total of ``new``."""
    before = after = floats(0.0)
    for k in range(0, width, LANES):
        ratio = (load(new, k) + load(prior, k)) / (load(old, k) + load(prior, k) + TINY)
        ratio = where(ratio > 1 / LARGEST_RATIO, ratio, 1 / LARGEST_RATIO)
        ratio = where(ratio < LARGEST_RATIO, ratio, LARGEST_RATIO)
        store(relaxed, k, load(new, k) * (1.0 + omega * (ratio - 1.0)))
        before, after = before + load(new, k), after + load(relaxed, k)
    return lane_sum(before) / (lane_sum(after) + TINY)


@kernel
def _by_document(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these four are fields of `Entries`
    words: Any,
    values: Any,
    prior_rows: Any,
    doc_topic: Any,  # these three are the `DocumentCounts`, which are replaced
    topics: Any,
    shares: Any,
    word_topic: Any,  # these three are the `Frozen` counts
    beta: Any,
    scales: Any,
    priors: Any,  # (C, R, W)
    omega: float,
    mask: int,  # from `topic_bits`
    floors: Any,  # (C, W): the part of a factor that all documents share
    lists: _Lists,  # these two are filled for `_by_word`
    notes: Any,
    objective: Any,  # is filled with each item's part
    unroll: Any,
) -> None:
    n_chains, n_docs, width = len(doc_topic), doc_topic.shape[1], known_width(unroll, doc_topic.shape[2])
    sums, factor = pointer(scratch.sums, 0), pointer(scratch.doc_factor, 0)
    scratch.weights[:] = 0  # a group's spare slots are multiplied by zero
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        scale = pointer(scales, chain * width)
        words_side = pointer(word_topic, chain * word_topic.shape[1] * width), beta[chain], scale
        end = (chain * n_docs + part * _ROWS_PER_ITEM) * width
        for doc in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_docs)):
            place, start = (chain * n_docs + doc) * width, indptr[doc]
            counts = pointer(doc_topic, place)
            clear_dead(counts, width)
            alpha = pointer(priors, (chain * priors.shape[1] + prior_rows[doc]) * width)
            for k in range(0, width, LANES):
                store(factor, k, (load(counts, k) + load(alpha, k)) * load(scale, k))
                store(sums, k, floats(0.0))
            lists.spans[chain, doc, 0] = end
            lists.spans[chain, doc, 1] = end = _list_live(
                factor, pointer(floors, chain * width), width, lists, end
            )
            own = chain * len(words) + start
            entries = (
                pointer(words, start),
                pointer(values, start),
                pointer(topics, own),
                pointer(shares, own),
                pointer(notes, _NOTE * own),
                indptr[doc + 1] - start,
                len(words) - 1 - start,
            )
            objective[item] += _update_entries(
                entries, words_side, (counts, alpha, factor), mask, width, scratch
            )
            restore = over_relax(sums, counts, alpha, omega, width, counts)
            for k in range(0, width, LANES):
                store(counts, k, load(counts, k) * restore)


@inline
def _add_postings(postings: Any, first: int, end: int, lists: _Lists, width: int, scratch: _Scratch) -> Any:
    """Sum one word's entries into the scratch space. Returns the sum of their ratios."""
    docs, places, last, notes, spans = postings
    topics, excess = pointer(lists.topics, 0), pointer(lists.excess, 0)
    sums, remembered = pointer(scratch.sums, 0), pointer(scratch.remembered, 0)
    left_out, ratios = pointer(scratch.left_out, 0), np.float32(0)
    for i in range(first, end):
        prefetch(notes, _NOTE * places[min(i + 24, last)])
        upcoming, note = spans[2 * docs[min(i + 6, last)]], pointer(notes, _NOTE * places[i])
        ratio, own, start, stop = note[0], np.int32(note[2]), spans[2 * docs[i]], spans[2 * docs[i] + 1]
        if width < _SPARSE_FROM or stop - start == width:
            numbers = lane_numbers()
            for k in range(0, width, LANES):
                prefetch(excess, upcoming + k)
                store(
                    sums,
                    k,
                    load(sums, k) + where(numbers == own, 0.0, floats(ratio)) * load(excess, start + k),
                )
                numbers = numbers + LANES
        else:
            prefetch(topics, upcoming)
            prefetch(excess, upcoming)
            prefetch(excess, upcoming + LANES)
            untouched = sums[own]
            for j in range(start, stop):
                sums[topics[j]] += ratio * excess[j]
            sums[own] = untouched
        remembered[own] += note[1]
        left_out[own] += ratio
        ratios += ratio
    return ratios


@kernel
def _by_word(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    word_indptr: Any,  # these three are fields of `Entries`
    by_word: Any,
    docs_by_word: Any,
    notes: Any,  # these three are as `_by_document` left them
    lists: _Lists,
    floors: Any,
    word_topic: Any,  # (C, V, W) frozen counts
    beta: Any,  # (C,)
    out: Any,  # (C, V, W) is added to, or replaced by the `first` batch
    first: bool,
    unroll: Any,
) -> None:
    n_chains, n_words, width = len(out), out.shape[1], known_width(unroll, out.shape[2])
    sums, remembered = pointer(scratch.sums, 0), pointer(scratch.remembered, 0)
    left_out = pointer(scratch.left_out, 0)
    scratch.sums[:] = scratch.remembered[:] = scratch.left_out[:] = 0
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        floor = pointer(floors, chain * width)
        postings = (
            pointer(docs_by_word, 0),
            pointer(by_word, 0),
            len(by_word) - 1,
            pointer(notes, _NOTE * chain * len(by_word)),
            pointer(lists.spans, 2 * chain * lists.spans.shape[1]),
        )
        for word in range(part * _ROWS_PER_ITEM, min((part + 1) * _ROWS_PER_ITEM, n_words)):
            ratios = _add_postings(postings, word_indptr[word], word_indptr[word + 1], lists, width, scratch)
            place = (chain * n_words + word) * width
            old, new = pointer(word_topic, place), pointer(out, place)
            for k in range(0, width, LANES):
                factors = load(sums, k) + load(floor, k) * (ratios - load(left_out, k))
                expected = factors * (load(old, k) + beta[chain]) + load(remembered, k)
                store(new, k, expected if first else load(new, k) + expected)
                for used in sums, remembered, left_out:
                    store(used, k, floats(0.0))


@kernel
def _relax_words(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    new: Any,  # (C, V, W) is over-relaxed away from `old`
    old: Any,
    beta: Any,  # (C,)
    omega: float,
    sizes: Any,  # (items, W) is filled with each item's sums
) -> None:
    n_chains, n_words, width = new.shape
    prior, relaxed = pointer(scratch.remembered, 0), pointer(scratch.sums, 0)
    for item in claims(counter):
        chain, part = divmod(item, n_items // n_chains)
        scratch.remembered[:] = beta[chain]
        total = pointer(sizes, item * width)
        for word in range(part * _WORDS_PER_SUM, min((part + 1) * _WORDS_PER_SUM, n_words)):
            place = (chain * n_words + word) * width
            row = pointer(new, place)
            restore = over_relax(row, pointer(old, place), prior, omega, width, relaxed)
            for k in range(0, width, LANES):
                store(row, k, load(relaxed, k) * restore)
                store(total, k, load(total, k) + load(row, k))


def _scratch(width: int) -> _Scratch:
    by_topic, by_entry = float_room(width), float_room(LANES)
    return _Scratch(
        sums=by_topic,
        doc_factor=by_topic,
        remembered=by_topic,
        left_out=by_topic,
        weights=float_room(_GROUP * width),
        factors=by_entry,
        totals=by_entry,
        counts=by_entry,
    )


def relax_words(workers: Workers, new: Tensor, frozen: Frozen, omega: float) -> Tensor:
    n_chains, n_words, width = new.shape
    sizes = np.zeros((n_chains * -(-n_words // _WORDS_PER_SUM), width), np.float32)
    workers.run(
        _relax_words,
        len(sizes),
        scratch=_scratch(width),
        new=new,
        old=frozen.counts,
        beta=frozen.beta,
        omega=np.float32(omega),
        sizes=sizes,
    )
    return torch.from_numpy(sizes.reshape(n_chains, -1, width).sum(axis=1, dtype=np.float64))


def cvb0_pass(
    workers: Workers,
    batch: Entries,
    docs: DocumentCounts,
    frozen: Frozen,
    priors: Tensor,
    omega: float,
    out: Tensor,
    first: bool,
) -> Tensor:
    n_chains, n_words, width = out.shape
    scratch = _scratch(width)
    floors = priors.numpy().min(axis=1) * frozen.scale.numpy()
    lists = _Lists(
        spans=np.empty((n_chains, batch.n_docs, 2), np.int64),
        topics=workers.between_kernels("topics", docs.counts.shape, torch.int16),
        excess=workers.between_kernels("excess", docs.counts.shape),
    )
    notes = workers.between_kernels("notes", (*docs.share.shape, _NOTE))

    objective = np.zeros(n_chains * -(-batch.n_docs // _ROWS_PER_ITEM))
    both: dict[str, Any] = {"scratch": scratch, "word_topic": frozen.counts, "beta": frozen.beta}
    both |= {"floors": floors, "lists": lists, "notes": notes, "unroll": unrolled(width)}
    workers.run(
        _by_document,
        len(objective),
        **batch.rows,
        prior_rows=batch.prior_rows,
        doc_topic=docs.counts,
        topics=docs.topic,
        shares=docs.share,
        scales=frozen.scale,
        priors=priors,
        omega=np.float32(omega),
        mask=topic_bits(width),
        objective=objective,
        **both,
    )
    n_items = n_chains * -(-n_words // _ROWS_PER_ITEM)
    workers.run(_by_word, n_items, **batch.postings, out=out, first=first, **both)
    return torch.from_numpy(objective.reshape(n_chains, -1).sum(axis=1))
