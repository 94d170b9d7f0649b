"""Whether a word's rate within a topic differs between a group and the other groups.

The statistic is Poisson's likelihood ratio, divided by how much more than Poisson the clusters of a group
vary. Counts of words are too bursty for any formula to give its tail. So the groups are dealt to the
clusters at random, and all words' statistics under those deals are the null distribution.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import betaincinv, logit, ndtri, xlogy

from torchtopics.analysis.regression import LEVEL
from torchtopics.core.ops.cpu.simd import kernel
from torchtopics.core.threads import ordered_map

_N_DEALS, _DEALS_FOR_LEVEL = 200, 20
_PRIOR_TOKENS = 2.0  # that vary as Poisson's do, so that a rare word has a dispersion
_PRIOR_FREEDOM = 4.0
_TINY = 1e-9


class Ratios(NamedTuple):
    """Each is (groups, pairs of a topic and a word)."""

    tokens: np.ndarray
    rate: np.ndarray  # of the topic's tokens in the group
    log_ratio: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


class _Sums(NamedTuple):
    tokens: np.ndarray  # (G, M)
    exposure: np.ndarray  # (G, M): the tokens of the word's topic
    dispersion: np.ndarray  # (M,)


@kernel
def _add_by_group(
    indptr: Any, pairs: Any, counts: Any, sizes: Any, topics: Any, groups: Any, out: Any
) -> None:
    """For each group and pair: its tokens, and the sum over its clusters of those times the topic's."""
    for cluster in range(len(groups)):
        for entry in range(indptr[cluster], indptr[cluster + 1]):
            pair = np.uint32(pairs[entry])
            out[groups[cluster], pair, 0] += counts[entry]
            out[groups[cluster], pair, 1] += counts[entry] * sizes[cluster, np.uint32(topics[pair])]


class _Clustered:
    def __init__(self, counts: sp.csr_matrix, sizes: np.ndarray, topics: np.ndarray) -> None:
        self._counts, self._sizes, self._topics = counts, sizes, topics
        self.totals, self._squares = (
            np.asarray(each.sum(axis=0)).ravel() + _TINY for each in (counts, counts.power(2))
        )
        n_clusters_with_word = self.totals**2 / self._squares  # in effect, since their counts differ
        self.freedom = n_clusters_with_word + _PRIOR_FREEDOM

    def sums(self, groups: np.ndarray) -> _Sums:
        members = sp.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        sums, counts = np.zeros((members.shape[0], len(self._topics), 2)), self._counts
        _add_by_group(counts.indptr, counts.indices, counts.data, self._sizes, self._topics, groups, sums)
        tokens, products = sums[..., 0], sums[..., 1]
        exposure = (members @ self._sizes)[:, self._topics] + _TINY
        size_squares, rates = (members @ self._sizes**2)[:, self._topics], tokens / exposure
        residual = self._squares + (rates**2 * size_squares - 2 * rates * products).sum(axis=0)
        by_poisson = (tokens * (1 - size_squares / exposure**2)).sum(axis=0)
        return _Sums(
            tokens, exposure, np.maximum((residual + _PRIOR_TOKENS) / (by_poisson + _PRIOR_TOKENS), 1)
        )

    def statistic(self, sums: _Sums) -> np.ndarray:
        """(G, M). It is drawn in as a t statistic would be, where few clusters have the word."""
        expected = self.totals * (sums.exposure / sums.exposure.sum(axis=0)).clip(_TINY, 1 - _TINY)
        rest = (self.totals - sums.tokens).clip(min=0)
        deviance = 2 * (
            xlogy(sums.tokens, sums.tokens / expected) + xlogy(rest, rest / (self.totals - expected))
        )
        return np.asarray(self.freedom * np.log1p(deviance.clip(min=0) / sums.dispersion / self.freedom))


def _calibrated(
    data: _Clustered, groups: np.ndarray, observed: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """The p-values, and the statistic at which they pass the level."""
    generator, order = np.random.default_rng(seed), np.argsort(observed, axis=None)
    ascending, n_as_large, levels = observed.ravel()[order] * (1 - _TINY), np.zeros(observed.size), []

    def under(dealt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        null = np.sort(data.statistic(data.sums(dealt)), axis=None)
        return null, len(null) - np.searchsorted(null, ascending)

    for deal, (null, n) in enumerate(ordered_map(under, map(generator.permutation, [groups] * _N_DEALS))):
        n_as_large[order] += n
        levels += [null] * (deal < _DEALS_FOR_LEVEL)
    p = (1 + n_as_large.reshape(observed.shape)) / (1 + _N_DEALS * observed.size)
    return p, float(np.quantile(levels, LEVEL))


def compare(
    counts: sp.csr_matrix, sizes: np.ndarray, topics: np.ndarray, groups: np.ndarray, seed: int
) -> Ratios:
    """``counts`` (C, M) has each cluster's tokens of each pair, whose topics are ``topics``.

    ``sizes`` (C, K) has its tokens of each topic, and ``groups`` its group.
    """
    data = _Clustered(counts, sizes, topics)
    tokens, exposure, dispersion = sums = data.sums(groups)
    p, critical = _calibrated(data, groups, data.statistic(sums), seed)

    # Given the word's total, a group's tokens are binomial. The dispersion says how many count as one.
    share = (exposure / exposure.sum(axis=0)).clip(_TINY, 1 - _TINY)
    rest, offset = (data.totals - tokens).clip(min=0), logit(share)
    log_ratio = logit((tokens + dispersion * share) / (data.totals + dispersion)) - offset
    widening = data.freedom * np.expm1(max(critical, 1) / data.freedom) / ndtri((1 + LEVEL) / 2) ** 2
    shapes = tokens / (dispersion * widening) + 0.5, rest / (dispersion * widening) + 0.5
    low, high = (logit(betaincinv(*shapes, (1 + side * LEVEL) / 2)) - offset for side in (-1, 1))
    return Ratios(
        tokens, tokens / exposure, log_ratio, np.minimum(low, log_ratio), np.maximum(high, log_ratio), p
    )
