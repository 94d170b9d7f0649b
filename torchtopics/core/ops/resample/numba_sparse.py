"""Resampling on the CPU at a cost that follows the document's topics rather than K.

The conditional is the sum of n_dk φ_kw, which is zero outside the document's topics, and of
α_k φ_kw, which documents with the same prior share. With many topics, reading Φ costs more than the
arithmetic. So a thread takes many documents and visits their tokens word by word: a row of Φ is
read once, and each token fetches only its document's short list of topics. A document's tokens
come in the same order however the documents are shared out.
"""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.cpu.simd import (
    LANES,
    bits,
    floats,
    gather,
    inline,
    ints,
    kernel,
    lane,
    load,
    lowest_bit,
    pointer,
    prefetch,
    prefix_sum,
    store,
    where,
)
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room, int_room
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.resample import SPARSE_FROM, numba_kernel
from torchtopics.core.ops.resample.numba_choose import fill_uniforms, locate
from torchtopics.core.ops.resample.numba_kernel import chain_model

_TOKENS_PER_ITEM = 2**20
_AHEAD = 4  # tokens between the prefetch of a document's list and its use


class _Scratch(NamedTuple):
    topics: Any  # each document's list of topics, from its `head`, a multiple of 16
    counts: Any  # their counts
    sizes: Any  # the length of the list, at head / 16
    prior_rows: Any  # and the document's row of the priors
    ends: Any  # (V + 1,) where each word's visits end
    visits: Any  # for each token, in the order of words: its list's head, its position, its topic
    chances: Any  # and its random number
    places: Any  # (W,) a topic's place in the list that is being made
    uniforms: Any  # for that document's tokens
    row: Any  # (W,) the word's row of Φ
    prior_running: Any  # (W,) running sums of α φ
    running: Any  # running sums over a list


@inline
def _list_topics(z: Any, length: int, topics: Any, counts: Any, places: Any) -> int:
    """A document's distinct topics and their counts. ``places`` is zero before and after."""
    for i in range(0, length + 1, LANES):
        store(topics, i, ints(0))
        store(counts, i, floats(0.0))
    n = 0
    for token in range(length):
        k = z[token]
        new = places[k] == 0
        n += new
        places[k] += n * new
        topics[places[k] - 1] = k
        counts[places[k] - 1] += 1
    for i in range(n):
        places[topics[i]] = 0
    return n


@inline
def _lay_out(docs: Any, corpus: Any, key: Any, n_words: int, scratch: _Scratch) -> None:
    """Make the lists, and sort the tokens by word; word w's visits then end at ``ends[w]``."""
    indptr, words, z, prior_rows, first_doc = corpus
    topics, counts, sizes = pointer(scratch.topics, 0), pointer(scratch.counts, 0), pointer(scratch.sizes, 0)
    ends, tokens, chances = pointer(scratch.ends, 0), pointer(scratch.visits, 0), pointer(scratch.chances, 0)
    places, u = pointer(scratch.places, 0), pointer(scratch.uniforms, 0)
    for word in range(n_words + 1):
        ends[word] = 0
    for doc in docs:
        for token in range(indptr[doc], indptr[doc + 1]):
            ends[words[token] + 1] += 1
    for word in range(n_words):
        ends[word + 1] += ends[word]
    head = 0
    for doc in docs:
        start, length = indptr[doc], indptr[doc + 1] - indptr[doc]
        own = pointer(topics, head), pointer(counts, head)
        sizes[head // LANES] = _list_topics(pointer(z, start), length, own[0], own[1], places)
        scratch.prior_rows[head // LANES] = prior_rows[doc]
        fill_uniforms(u, key, first_doc + doc, 0, length)
        for token in range(start, start + length):
            visit = ends[words[token]]
            ends[words[token]] += 1
            tokens[3 * visit], tokens[3 * visit + 1], tokens[3 * visit + 2] = head, token, z[token]
            chances[visit] = u[token - start]
        head += (length // LANES + 1) * LANES


@inline
def _find(k: int, n: int, topics: Any) -> int:
    """The place of topic k in the list, or n."""
    for i in range(0, n, LANES):
        found = bits(load(topics, i) == k)
        if found:
            return min(i + lowest_bit(found), n)
    return n


@inline
def _move(old: int, u: float, n: int, topics: Any, counts: Any, word: Any, running: Any) -> Any:
    """Draw one token's topic and mend its document's list; also returns the list's new size."""
    row, prior_mass, prior_upto, prior_running, width = word
    mass, listed, was = floats(0.0), 0, 0
    while listed < n:
        others = load(counts, listed)
        own = (load(topics, listed) == old) & (others > 0.0)
        was += (listed + lowest_bit(bits(own) | 1 << LANES)) * (bits(own) != 0)
        mass = mass + gather(row, pointer(topics, listed)) * where(own, others - 1.0, others)
        store(running, listed, mass)
        listed += LANES
    upto = prefix_sum(mass)
    in_document = lane(upto, LANES - 1)
    target = u * (in_document + lane(prior_upto, LANES - 1))
    if target < in_document:
        place = locate(mass, upto, floats(target), running, listed)
        new = np.int64(topics[place])
    else:
        new = locate(prior_mass, prior_upto, floats(target - in_document), prior_running, width)
        place = _find(new, n, topics)
    topics[place] = new
    counts[place] += 1
    counts[was] -= 1
    n += place == n
    emptied = counts[was] == 0
    source = was + (n - 1 - was) * emptied  # the last topic fills a gap, without a branch
    topics[was], count = topics[source], counts[source]
    counts[source], counts[was] = 0, count
    return new, n - emptied


@inline
def _prior_part(weights: Any, scale: Any, alpha: Any, row: Any, running: Any, width: int) -> Any:
    """Put a word's φ in ``row`` and the running sums of α φ in ``running``; the ``word`` of ``_move``."""
    mass = floats(0.0)
    for k in range(0, width, LANES):
        prefetch(weights, width + k)
        phi = load(weights, k) * load(scale, k)
        mass = mass + phi * load(alpha, k)
        store(row, k, phi)
        store(running, k, mass)
    return row, mass, prefix_sum(mass), running, width


@inline
def _visit_words(z: Any, n_words: int, model: tuple[Any, ...], scratch: _Scratch) -> None:
    phi, scale, priors, _, width = model
    topics, counts, sizes = pointer(scratch.topics, 0), pointer(scratch.counts, 0), pointer(scratch.sizes, 0)
    ends, tokens, chances = pointer(scratch.ends, 0), pointer(scratch.visits, 0), pointer(scratch.chances, 0)
    row, prior_running = pointer(scratch.row, 0), pointer(scratch.prior_running, 0)
    running = pointer(scratch.running, 0)
    prior_rows = pointer(scratch.prior_rows, 0)
    first, last = 0, ends[n_words] - 1
    for word in range(n_words):
        if first == ends[word]:
            continue
        prior_row, weights = prior_rows[tokens[3 * first] // LANES], pointer(phi, word * width)
        own = _prior_part(weights, scale, pointer(priors, prior_row * width), row, prior_running, width)
        for visit in range(first, ends[word]):
            upcoming = tokens[3 * min(visit + _AHEAD, last)]
            for i in range(upcoming, upcoming + sizes[upcoming // LANES], LANES):
                prefetch(topics, i)
                prefetch(counts, i)
            head, token, old = tokens[3 * visit], tokens[3 * visit + 1], tokens[3 * visit + 2]
            if prior_rows[head // LANES] != prior_row:
                prior_row = prior_rows[head // LANES]
                own = _prior_part(
                    weights, scale, pointer(priors, prior_row * width), row, prior_running, width
                )
            document = sizes[head // LANES], pointer(topics, head), pointer(counts, head)
            z[token], sizes[head // LANES] = _move(
                old, chances[visit], document[0], document[1], document[2], own, running
            )
        first = ends[word]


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
    priors: Any,  # (C, R, W)
    keys: Any,  # (C, 2) of the random numbers
) -> None:
    n_chains, n_words, width = phi.shape
    n_parts = n_items // n_chains
    scratch.places[:] = 0
    for item in claims(counter):
        chain, part = divmod(item, n_parts)
        assigned, model = pointer(z, chain * len(words)), chain_model(phi, scale, priors, keys, chain, width)
        corpus = pointer(indptr, 0), pointer(words, 0), assigned, pointer(prior_rows, 0), first_doc
        _lay_out(docs[part::n_parts], corpus, model[3], n_words, scratch)
        _visit_words(assigned, n_words, model, scratch)


def resample_short(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor
) -> None:
    n_chains, n_words, width = topics.weights.shape
    padded = (batch.short_lengths // LANES + 1) * LANES  # a list has at least one spare place
    rounds = -(-int(padded.sum()) // (_TOKENS_PER_ITEM * workers.n_threads))
    n_parts = min(rounds * workers.n_threads, len(padded))
    room = int(padded[::n_parts].sum())  # the first part is the largest
    scratch = _Scratch(
        topics=int_room(room),
        counts=float_room(room),
        sizes=int_room(room // LANES),
        prior_rows=int_room(room // LANES),
        ends=int_room(n_words + 1),
        visits=int_room(3 * room),
        chances=float_room(room),
        places=int_room(width),
        uniforms=float_room(int(padded[0])),
        row=float_room(width),
        prior_running=float_room(width),
        running=float_room(width + LANES),
    )
    workers.run(
        _short,
        n_chains * n_parts,
        scratch=scratch,
        docs=batch.short,
        **batch.rows,
        z=z,
        prior_rows=batch.prior_rows,
        phi=topics.weights,
        scale=topics.scale,
        priors=priors,
        keys=keys,
    )


def resample_dense_or_sparse(
    workers: Workers, batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor
) -> None:
    """Whichever is faster. The sparse kernel pays for each change of prior."""
    _, n_priors, width = priors.shape
    resample = resample_short if width >= SPARSE_FROM and n_priors == 1 else numba_kernel.resample_short
    resample(workers, batch, z, topics, priors, keys)
