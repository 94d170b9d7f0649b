"""Least squares of each topic's proportion on a design matrix, pooled over draws of the proportions.

Within a draw the variance is a sandwich. Rubin's (1987) rules add the variance between the draws, and
between the chains.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import stats

from torchtopics.analysis.sandwich import Sandwich

LEVEL, DISCOVERY = 0.95, 0.05  # of an interval, and the false discovery rate that plots go by
_TINY = 1e-100


class Intervals(NamedTuple):
    """Each is (contrasts, topics). Where the data cannot show a variance, all but the first are NaN."""

    estimate: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray
    df: np.ndarray
    p: np.ndarray

    @classmethod
    def of(cls, estimate: np.ndarray, variance: np.ndarray, df: np.ndarray) -> "Intervals":
        """By Student's t."""
        se = np.where(np.isnan(df), np.nan, np.sqrt(variance + _TINY))
        margin, p = se * stats.t.ppf((1 + LEVEL) / 2, df), 2 * stats.t.sf(abs(estimate) / se, df)
        return cls(estimate, se, estimate - margin, estimate + margin, np.broadcast_to(df, se.shape), p)


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, for all these tests together. NaN stays."""
    q, is_known = np.full(p.shape, np.nan), ~np.isnan(p)
    q[is_known] = stats.false_discovery_control(p[is_known])
    return q


def satterthwaite(*parts: tuple[np.ndarray, np.ndarray | float]) -> tuple[np.ndarray, np.ndarray]:
    """A sum of variances and its degrees of freedom, from each one's."""
    total = np.sum([variance for variance, _ in parts], axis=0) + _TINY
    return total, 1 / (np.sum([(variance / total) ** 2 / df for variance, df in parts], axis=0) + _TINY)


class PooledRegression:
    """A contrast is a row of weights for the design's terms. ``weights`` are the documents'."""

    def __init__(self, design: np.ndarray, weights: np.ndarray | None = None) -> None:
        self._scale = np.ones((len(design), 1)) if weights is None else np.sqrt(weights)[:, None]
        self._basis, triangle = np.linalg.qr(design * self._scale)
        self._to_terms = np.linalg.inv(triangle)
        self.independent = Sandwich(self._basis, np.arange(len(design)))
        self._sandwiches = [self.independent]
        self._estimates: dict[int, list[np.ndarray]] = defaultdict(list)  # by chain

    def clustered(self, clusters: np.ndarray) -> Sandwich:
        """Ask before the first draw."""
        numbers = np.unique(clusters, return_inverse=True)[1]
        if numbers.max() + 1 == len(numbers):
            return self.independent
        self._sandwiches.append(Sandwich(self._basis, numbers))
        return self._sandwiches[-1]

    def can_measure(self, contrasts: np.ndarray, sandwich: Sandwich) -> bool:
        return not np.isnan(sandwich.freedom(contrasts @ self._to_terms)).any()

    def add(self, proportions: np.ndarray, chain: int = 0) -> None:
        """One draw, (D, K)."""
        scaled = proportions * self._scale
        coordinates = self._basis.T @ scaled
        self._estimates[chain].append(self._to_terms @ coordinates)
        residuals = scaled - self._basis @ coordinates
        for sandwich in self._sandwiches:
            sandwich.add(residuals)

    @property
    def n_chains(self) -> int:
        return len(self._estimates)

    def _draws(self, contrasts: np.ndarray) -> np.ndarray:
        """(chains, draws, contrasts, K)."""
        return np.asarray(contrasts @ np.array(list(self._estimates.values())))

    def _variances(
        self, contrasts: np.ndarray, sandwich: Sandwich, reliability: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """Those beyond the sandwich's own, with their degrees of freedom; the first has the sandwich's.

        The prior knows nothing of the clusters, so it shrinks their differences by the reliability.
        """
        directions, draws = contrasts @ self._to_terms, self._draws(contrasts)
        n_chains, n_draws = draws.shape[:2]
        of_clusters = (sandwich.variances(directions) - self.independent.variances(directions)).clip(min=0)
        parts = [(of_clusters * (reliability**-2 - 1), np.nan)]
        if n_draws > 1:
            between = (1 + 1 / (n_chains * n_draws)) * draws.var(axis=1, ddof=1).mean(axis=0)
            parts.append((between, n_chains * (n_draws - 1)))
        if n_chains > 1:
            parts.append(((1 + 1 / n_chains) * draws.mean(axis=1).var(axis=0, ddof=1), n_chains - 1))
        return parts

    def intervals(self, contrasts: np.ndarray, sandwich: Sandwich, reliability: np.ndarray) -> Intervals:
        """``reliability`` (K,) is the part of the differences between documents that their words show."""
        directions = contrasts @ self._to_terms
        (shrunk, _), *between = self._variances(contrasts, sandwich, reliability)
        within = sandwich.variances(directions) + shrunk + _TINY, sandwich.freedom(directions)[:, None]
        return Intervals.of(self._draws(contrasts).mean(axis=(0, 1)), *satterthwaite(within, *between))

    def joint_p(self, contrasts: np.ndarray, sandwich: Sandwich, reliability: np.ndarray) -> np.ndarray:
        """For each topic, of the test that all these contrasts are zero.

        It is Hotelling's, with the sandwich enlarged by the other variances' mean ratio to it.
        """
        n_tested = len(contrasts)
        directions = np.linalg.qr((contrasts @ self._to_terms).T)[0].T
        contrasts, covariances = directions @ np.linalg.inv(self._to_terms), sandwich.covariances(directions)
        (shrunk, _), *between = self._variances(contrasts, sandwich, reliability)
        own = np.trace(covariances, axis1=1, axis2=2) + _TINY
        total, df = satterthwaite(
            (own + shrunk.sum(axis=0), sandwich.joint_freedom(directions)),
            *((variance.sum(axis=0), n_tested * df) for variance, df in between),
        )
        estimates = self._draws(contrasts).mean(axis=(0, 1)).T
        wald = np.einsum("ki,kij,kj->k", estimates, np.linalg.pinv(covariances), estimates) * own / total
        left = np.where(df > n_tested - 1, df - n_tested + 1, np.nan)
        return np.asarray(stats.f.sf(wald * left / (df * n_tested), n_tested, left))

    def n_agreeing(self, contrasts: np.ndarray) -> np.ndarray:
        """How many chains give each estimate the sign that all give it together."""
        by_chain = self._draws(contrasts).mean(axis=1)
        return np.asarray((np.sign(by_chain) == np.sign(by_chain.mean(axis=0))).sum(axis=0))
