"""The members of a vote on directions: short runs of spherical k-means, on the documents' principal axes.

A member's topic is the set of its documents. Every rank makes the same members, from the same sample.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn.functional import normalize

from torchtopics.corpus import Corpus
from torchtopics.inference.consensus import merging, voting
from torchtopics.inference.spherical.kmeans import sample_rows
from torchtopics.inference.start import Start
from torchtopics.ops.backends import Ops

_FEWEST_AXES, _FOR_AXES = 64, 5000  # principal axes, and the documents that they are found from
_FIRST_STEPS, _LAST_STEPS = 4, 3
_FLOOR = 0.55  # of the similarity at which one set of documents begins to represent another
_SEEDED_DOCUMENTS = 100  # whose mean is a seeded topic's direction

UnitRows = Callable[[np.ndarray], Any]  # from documents' numbers to their unit vectors, dense or sparse


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    """(M, D). On a CPU, a block's cosines stay in the cache."""
    step = max((2**18 if points.is_cpu else 2**26) // centres[..., 0].numel(), 1)
    return torch.cat([(block @ centres.mT).argmax(2) for block in points.split(step)], dim=1)


def _step(points: Tensor, sums: Tensor, seeded: Tensor) -> Tensor:
    """From the sums of the clusters' points, (M, K, F), to the next. Seeded centres stay where they are."""
    centres = normalize(sums, dim=2)
    centres[:, : len(seeded)] = seeded
    nearest, sums = _nearest(points, centres), 1e-6 * centres  # so that a centre with no points stays
    for own, clusters in zip(sums, nearest, strict=True):
        if points.is_cpu:
            own.index_add_(0, clusters, points)
        else:  # this call repeats exactly on a GPU
            own.index_put_((clusters,), points, accumulate=True)
    return sums


def _members(points: Tensor, seeded: Tensor, start: Start, rng: np.random.Generator) -> Tensor:
    """Which documents each member's clusters have, (M, K, D)."""
    n_topics, n_first = start.n_topics, merging.first_size(start.n_topics)
    firsts = [rng.choice(len(points), n_first, replace=n_first > len(points)) for _ in range(start.n_members)]
    sums = points[torch.from_numpy(np.array(firsts)).to(points.device)]
    for _ in range(_FIRST_STEPS):
        sums = _step(points, sums, seeded)
    while sums.shape[1] > n_topics:
        n_pairs = merging.pairs_a_round(sums.shape[1], n_topics)
        numbers, n_left = merging.cheapest_pairs(merging.cluster_costs(sums), n_pairs, len(seeded))
        sums = _step(points, merging.merged(sums.mT, numbers, n_left).mT, seeded)
    for _ in range(_LAST_STEPS):
        sums = _step(points, sums, seeded)
    nearest = _nearest(points, normalize(sums, dim=2))
    return points.new_zeros((len(sums), n_topics, len(points))).scatter_(1, nearest[:, None], 1.0)


def _seeded(corpus: Corpus, unit_rows: UnitRows, words: list[int]) -> np.ndarray:
    """The sum of the documents that hold the most of these seed words."""
    hits = np.diff(corpus.counts[:, words].indptr)
    rows = np.sort(np.argsort(-hits, kind="stable")[: max(min(_SEEDED_DOCUMENTS, np.count_nonzero(hits)), 1)])
    return np.asarray(np.maximum(hits[rows], 1) ** 2 @ unit_rows(rows))


def voted_directions(
    corpus: Corpus, usable: np.ndarray, unit_rows: UnitRows, ops: Ops, start: Start
) -> np.ndarray:
    """Unit vectors (C, K, F) to start from. Each chain has its own vote, among the ``usable`` documents."""
    vectors = unit_rows(sample_rows(usable, start.n_topics, start.seed))
    some = vectors[:: -(-vectors.shape[0] // _FOR_AXES)]
    axes = randomized_svd(some, max(_FEWEST_AXES, start.n_topics), n_iter=2, random_state=start.seed % 2**32)[
        2
    ]
    seeds = np.array([_seeded(corpus, unit_rows, words) for words in start.seed_words]).reshape(
        -1, axes.shape[1]
    )
    points, seeded = (
        normalize(torch.tensor(each @ axes.T).float()).to(ops.device) for each in (vectors, seeds)
    )

    chains = []
    for chain in range(start.n_chains):
        members = _members(points, seeded, start, start.generator(chain))
        votes = voting.elect(members, _FLOOR, len(seeded)).cpu().numpy()
        # A topic without votes, as when there are more topics than documents, takes one document.
        votes[np.arange(start.n_topics), np.arange(start.n_topics) % len(points)] += 1e-3
        chains.append(np.asarray(votes @ vectors))
    return normalize(torch.tensor(np.array(chains)), dim=2).float().numpy()
