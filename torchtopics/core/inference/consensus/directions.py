"""The members of a vote on directions: short runs of spherical k-means, on the documents' principal axes.

A member's topic is the set of its documents. Every rank makes the same members, from the same sample.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.consensus import census, merging, stability
from torchtopics.core.inference.consensus.election import Pause
from torchtopics.core.inference.consensus.vote import members_within
from torchtopics.core.inference.spherical.kmeans import sample_rows, sample_size
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import leading_axes
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.em.reference import sparse_product
from torchtopics.core.ops.members.reference import merge_topics

_FEWEST_AXES, _FOR_AXES = 64, 5000  # principal axes, and the documents that they are found from
_FIRST_STEPS, _LAST_STEPS = 4, 3
_AT_ONCE = 16  # members
_SEEDED_DOCUMENTS = 100  # whose mean is a seeded topic's direction

UnitRows = Callable[[np.ndarray], Any]  # from documents' numbers to their unit vectors, dense or sparse


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    """(M, D), for points (D, F) or (M, D, F). On a CPU, a block's cosines stay in the cache."""
    step = max((2**18 if points.is_cpu else 2**26) // centres[..., 0].numel(), 1)
    return torch.cat([(block @ centres.mT).argmax(2) for block in points.split(step, -2)], dim=1)


def _step(points: Tensor, sums: Tensor) -> Tensor:
    """From the sums of the clusters' points, (M, K, F), to the next."""
    centres = normalize(sums, dim=2)
    nearest, sums = _nearest(points, centres), 1e-6 * centres  # so that a centre with no points stays
    n_members, n_points = nearest.shape
    firsts = torch.arange(n_members, device=sums.device)[:, None] * sums.shape[1]
    clusters, order = (firsts + nearest).flatten().sort(stable=True)
    indptr = torch.searchsorted(clusters, torch.arange(len(firsts) * sums.shape[1] + 1, device=sums.device))
    rows = order if points.dim() == 3 else order % n_points
    # This product repeats exactly on a GPU, where atomic additions would not.
    return sums + sparse_product(indptr, rows, None, points.flatten(0, -2)).view(sums.shape)


def _merged(ops: Ops, sums: Tensor, n_pairs: int) -> Tensor:
    numbers = merging.cheapest_pairs(merging.cluster_costs(sums), n_pairs, ops.replay)
    n_left = sums.shape[1] - n_pairs
    return merge_topics(sums.mT, numbers, sums.new_zeros((len(sums), n_left, sums.shape[2])).mT).mT


def _documents_of(points: Tensor, sums: Tensor) -> Tensor:
    """Each cluster as the set of these points that are nearest to it, (M, K, D)."""
    nearest = _nearest(points, normalize(sums, dim=2))
    return points.new_zeros((*sums.shape[:2], nearest.shape[1])).scatter_(1, nearest[:, None], 1.0)


def _seeded(corpus: CountMatrix, unit_rows: UnitRows, words: list[int]) -> np.ndarray:
    """The sum of the documents that hold the most of these seed words."""
    hits = np.diff(corpus.counts[:, words].indptr)
    rows = np.sort(np.argsort(-hits, kind="stable")[: max(min(_SEEDED_DOCUMENTS, np.count_nonzero(hits)), 1)])
    return np.asarray(np.maximum(hits[rows], 1) ** 2 @ unit_rows(rows))


class DirectionVoters:
    """They see a sample of the ``usable`` documents, in which equal ones count once."""

    floor, at_once, calibration = 0.55, _AT_ONCE, stability.OF_DIRECTIONS
    clearly, census_sample = 0.5, 1500

    def __init__(
        self, corpus: CountMatrix, usable: np.ndarray, unit_rows: UnitRows, ops: Ops, start: Start
    ) -> None:
        usable = np.intersect1d(usable, corpus.different_rows, assume_unique=True)
        self._n_topics, self._vectors = (
            start.n_topics,
            unit_rows(sample_rows(usable, start.n_topics, start.seed)),
        )
        some = self._vectors[:: -(-self._vectors.shape[0] // _FOR_AXES)]
        n_axes = max(_FEWEST_AXES, start.n_topics)
        _, axes = leading_axes(some, n_axes, n_rounds=2, seed=start.seed % 2**32)
        self._points = normalize(torch.tensor(self._vectors @ axes.T).float()).to(ops.device)
        self.n_things = len(self._points)
        self._corpus, self._unit_rows, self._seeds, self._ops = corpus, unit_rows, start.seeds, ops

    def seeded_topics(self) -> np.ndarray:
        sums = np.array([_seeded(self._corpus, self._unit_rows, words) for words in self._seeds.words])
        return normalize(self._seeds.or_examples(torch.tensor(sums).float())).numpy()

    def fit(self, rngs: Sequence[np.random.Generator], pause: Pause) -> Tensor:
        points, n_first = self._points, merging.first_size(self._n_topics)
        firsts = [rng.choice(len(points), n_first, replace=n_first > len(points)) for rng in rngs]
        sums = points[torch.from_numpy(np.array(firsts)).to(points.device)]
        for _ in range(_FIRST_STEPS):
            sums = _step(points, sums)
        while sums.shape[1] > self._n_topics:
            pause()
            n_pairs = merging.pairs_a_round(sums.shape[1], self._n_topics)
            sums = _step(points, _merged(self._ops, sums, n_pairs))
        for _ in range(_LAST_STEPS):
            sums = _step(points, sums)
        return _documents_of(points, sums)

    @property
    def n_documents(self) -> int:
        return len(self._points)

    def plain_number(self, rng: np.random.Generator) -> None:
        return None

    def descend(self, samples: np.ndarray, first_size: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Both members of a pair are described by the documents of both."""
        firsts = np.array([rng.choice(rows, first_size, replace=False) for rows in samples])
        points, sums = (
            self._points[torch.from_numpy(each).to(self._points.device)] for each in (samples, firsts)
        )
        both_halves = points.view(len(samples) // 2, -1, points.shape[2]).repeat_interleave(2, dim=0)
        for _ in range(_FIRST_STEPS):
            sums = _step(points, sums)
        while True:
            sums = _step(points, _merged(self._ops, sums, census.pairs_a_step(sums.shape[1])))
            yield _documents_of(both_halves, sums)

    def raced(self, elected: Tensor, rng: np.random.Generator, pause: Pause) -> None:
        return None

    def first_topics(self, elected: np.ndarray) -> np.ndarray:
        """Unit vectors. A topic without votes, as with more topics than documents, takes one document."""
        votes, topics = elected.copy(), np.arange(self._n_topics)
        votes[topics, topics % len(self._points)] += 1e-3
        return normalize(torch.tensor(np.asarray(votes @ self._vectors))).float().numpy()


def affordable(corpus: CountMatrix, n_topics: int, wanted: float) -> int:
    """So many members, if there is memory for them."""
    return members_within(wanted, n_topics * min(len(corpus), sample_size(n_topics)))
