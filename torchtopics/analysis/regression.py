"""Least squares of each topic's proportion on a design matrix, pooled over draws of the proportions.

Within a draw the variance is the sandwich with the correction for leverage (CR2, which is HC2 where
each document is its own cluster), with Bell and McCaffrey's (2002) degrees of freedom. These stay
honest with few clusters. Rubin's (1987) rules add the variance between the draws.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import t as student

LEVEL = 0.95
_FULL_LEVERAGE = 1 - 1e-9


class Intervals(NamedTuple):
    """Each is (terms, topics). Where the data cannot show a term's variance, all but the first are NaN."""

    estimate: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _inflation(leverage: np.ndarray) -> np.ndarray:
    return np.asarray((leverage < _FULL_LEVERAGE) / np.sqrt(np.maximum(1 - leverage, 1e-12)))


def _corrected(basis: np.ndarray, weights: np.ndarray, members: sp.csr_matrix) -> np.ndarray:
    """``weights`` (D, P) times (I - H)^(-1/2), for each cluster's block H of the hat matrix."""
    out = weights * _inflation((basis**2).sum(axis=1))[:, None]
    for cluster in np.flatnonzero(np.diff(members.indptr) > 1):
        rows = members.indices[members.indptr[cluster] : members.indptr[cluster + 1]]
        axes, lengths, _ = np.linalg.svd(basis[rows], full_matrices=False)
        out[rows] = weights[rows] + axes * (_inflation(lengths**2) - 1) @ (axes.T @ weights[rows])
    return out


class PooledRegression:
    """``clusters`` numbers each document's cluster; by default each is its own."""

    def __init__(self, design: np.ndarray, clusters: np.ndarray | None = None) -> None:
        n_docs = len(design)
        numbers = np.arange(n_docs) if clusters is None else np.unique(clusters, return_inverse=True)[1]
        self._members = sp.csr_matrix((np.ones(n_docs), (numbers, np.arange(n_docs))))
        self._basis, triangle = np.linalg.qr(design)
        self._to_terms = np.linalg.inv(triangle)
        self._weights = self._basis @ self._to_terms.T  # of each document in each term's estimate
        self._corrected = _corrected(self._basis, self._weights, self._members)
        self._estimates: list[np.ndarray] = []
        self._variances: list[np.ndarray] = []

    def add(self, proportions: np.ndarray) -> None:
        """One draw, (D, K)."""
        coordinates = self._basis.T @ proportions
        residuals = proportions - self._basis @ coordinates
        self._estimates.append(self._to_terms @ coordinates)
        if self._members.shape[0] == len(residuals):
            self._variances.append((self._corrected**2).T @ residuals**2)
        else:
            scores = (self._members.multiply(weights).tocsr() @ residuals for weights in self._corrected.T)
            self._variances.append(np.array([(each**2).sum(axis=0) for each in scores]))

    def _degrees_of_freedom(self, term: int) -> float:
        """Satterthwaite's, for errors of equal variance. NaN if the residuals miss part of the variance."""
        weights = self._corrected[:, term]
        own, fitted = self._members @ weights**2, self._members @ (weights[:, None] * self._basis)
        explained = (fitted**2).sum(axis=1)
        trace = own.sum() - explained.sum()
        if trace < 0.99 * (self._weights[:, term] ** 2).sum():
            return np.nan
        return float(trace**2 / (own @ own - 2 * own @ explained + ((fitted.T @ fitted) ** 2).sum()))

    def intervals(self) -> Intervals:
        n_draws = len(self._estimates)
        estimate, within = np.mean(self._estimates, axis=0), np.mean(self._variances, axis=0) + 1e-100
        between = (1 + 1 / n_draws) * np.var(self._estimates, axis=0, ddof=min(n_draws - 1, 1))
        of_sample = np.array([self._degrees_of_freedom(term) for term in range(len(estimate))])[:, None]
        freedom = (within + between) ** 2 / (within**2 / of_sample + between**2 / max(n_draws - 1, 1))
        se = np.where(np.isnan(freedom), np.nan, np.sqrt(within + between))
        margin = se * student.ppf((1 + LEVEL) / 2, freedom)
        return Intervals(estimate, se, estimate - margin, estimate + margin)
