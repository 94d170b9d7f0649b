"""The fully collapsed sampler: equation 5 of Lu, Mei and Zhai (2011), with Vβ for their Nβ.

Each token depends on the one before, so only chains run in parallel.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.cpu.simd import LANES, floats, ints, kernel, load, pointer, prefetch, store
from torchtopics.core.ops.cpu.workers import Workers, claims, float_room, int_room
from torchtopics.core.ops.resample.numba_choose import fill_uniforms, pick


class _Scratch(NamedTuple):
    counts: Any  # (W,) of the document in hand
    weights: Any  # (W,) (n_dk + α_k) / (n_k + Vβ)
    running: Any  # (W,) the lanes' running sums
    uniforms: Any  # (16,)


@kernel
def _sweep(
    counter: Any,
    n_items: int,
    scratch: _Scratch,
    indptr: Any,  # these two, `first_doc` and `prior_rows` are fields of `Tokens`
    words: Any,
    z: Any,  # (C, N) is resampled
    first_doc: int,
    word_topic: Any,  # (C, V, W) these two are kept in step with it
    topic_sizes: Any,  # (C, W)
    priors: Any,  # (C, R, W)
    prior_rows: Any,
    n_topics: int,
    beta: Any,  # (C,)
    keys: Any,  # (C, 2) of the random numbers
) -> None:
    _, n_words, width = word_topic.shape
    counts = pointer(scratch.counts, 0)
    weights, running, u = (
        pointer(scratch.weights, 0),
        pointer(scratch.running, 0),
        pointer(scratch.uniforms, 0),
    )
    scratch.weights[:] = 0
    for chain in claims(counter):
        table, sizes = pointer(word_topic, chain * n_words * width), pointer(topic_sizes, chain * width)
        assigned = pointer(z, chain * len(words))
        smoothing = np.float32(n_words) * beta[chain]
        for doc in range(len(indptr) - 1):
            start, end = indptr[doc], indptr[doc + 1]
            prior = pointer(priors, (chain * priors.shape[1] + prior_rows[doc]) * width)
            for k in range(0, width, LANES):
                store(counts, k, ints(0))
            for token in range(start, end):
                counts[assigned[token]] += 1
            for k in range(n_topics):
                weights[k] = (np.float32(counts[k]) + prior[k]) / (np.float32(sizes[k]) + smoothing)
            for token in range(start, end):
                if (token - start) % LANES == 0:
                    fill_uniforms(u, pointer(keys, 2 * chain), first_doc + doc, token - start, 1)
                row = pointer(table, words[token] * width)
                upcoming = pointer(table, words[min(token + 2, end - 1)] * width)
                k = int(assigned[token])
                for change in (-1, 1):
                    if change == 1:
                        mass = floats(0.0)
                        for block in range(0, width, LANES):
                            prefetch(upcoming, block)
                            mass = mass + (floats(load(row, block)) + beta[chain]) * load(weights, block)
                            store(running, block, mass)
                        k = pick(mass, running, width, u[(token - start) % LANES])
                    row[k] += change
                    counts[k] += change
                    sizes[k] += change
                    weights[k] = (np.float32(counts[k]) + prior[k]) / (np.float32(sizes[k]) + smoothing)
                assigned[token] = k


def resample_collapsed(
    workers: Workers,
    batch: Tokens,
    z: Tensor,
    word_topic: Tensor,
    priors: Tensor,
    n_topics: int,
    beta: Tensor,
    keys: Tensor,
) -> None:
    """Resample ``z`` in place, and keep the counts ``word_topic`` (C, V, W) in step with it."""
    n_chains, _, width = priors.shape
    sizes = torch.from_numpy(word_topic.numpy().sum(axis=1, dtype=np.int64))
    scratch = _Scratch(
        counts=int_room(width),
        weights=float_room(width),
        running=float_room(width),
        uniforms=float_room(LANES),
    )
    workers.run(
        _sweep,
        n_chains,
        scratch=scratch,
        **batch.rows,
        z=z,
        word_topic=word_topic,
        topic_sizes=sizes,
        priors=priors,
        prior_rows=batch.prior_rows,
        n_topics=n_topics,
        beta=beta,
        keys=keys,
    )
