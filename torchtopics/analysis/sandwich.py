"""The variance of least squares when the documents of a cluster are not independent.

It is the sandwich with the correction for leverage (CR2, which is HC2 where each document is its own
cluster). The degrees of freedom are Bell and McCaffrey's (2002), and for several contrasts together
Pustejovsky and Tipton's (2018). These stay honest with few clusters.
"""

import numpy as np
import scipy.sparse as sp

_FULL_LEVERAGE = 1 - 1e-9
_MOST_PRODUCTS = 2**24  # of pairs of clusters and contrasts; beyond it, leverage hardly matters


def _inflation(leverage: np.ndarray) -> np.ndarray:
    return np.asarray((leverage < _FULL_LEVERAGE) / np.sqrt(np.maximum(1 - leverage, 1e-12)))


def _corrected(basis: np.ndarray, members: sp.csr_matrix) -> np.ndarray:
    """The basis times (I - H)^(-1/2), for each cluster's block H of the hat matrix."""
    out = basis * _inflation((basis**2).sum(axis=1))[:, None]
    for cluster in np.flatnonzero(np.diff(members.indptr) > 1):
        rows = members.indices[members.indptr[cluster] : members.indptr[cluster + 1]]
        axes, lengths, turn = np.linalg.svd(basis[rows], full_matrices=False)
        out[rows] = axes * (lengths * _inflation(lengths**2)) @ turn
    return out


class Sandwich:
    """The mean over draws, for the coordinates in an orthonormal ``basis`` (D, P) of the design.

    A direction is a row of weights for those coordinates. ``clusters`` are numbered from 0, without gaps.
    """

    def __init__(self, basis: np.ndarray, clusters: np.ndarray) -> None:
        n_docs = len(basis)
        self._basis, self._members = basis, sp.csr_matrix((np.ones(n_docs), (clusters, np.arange(n_docs))))
        self._corrected = _corrected(basis, self._members)
        self._to_scores = None  # without clusters, the squared residuals are all that is needed
        if self._members.shape[0] < n_docs:
            self._to_scores = sp.vstack([self._members.multiply(each) for each in self._corrected.T], "csr")
        self._total, self._n_draws = np.zeros(1), 0

    def add(self, residuals: np.ndarray) -> None:
        """One draw's, (D, K)."""
        self._n_draws += 1
        if self._to_scores is None:
            self._total = self._total + residuals**2
        else:
            scores = (self._to_scores @ residuals).reshape(self._basis.shape[1], -1, residuals.shape[1])
            by_topic = np.ascontiguousarray(scores.transpose(2, 0, 1))
            self._total = self._total + by_topic @ by_topic.swapaxes(1, 2)

    def variances(self, directions: np.ndarray) -> np.ndarray:
        """(directions, K)."""
        if self._to_scores is None:
            return np.asarray((directions @ self._corrected.T) ** 2 @ self._total / self._n_draws)
        return np.asarray(((directions @ self._total) * directions).sum(axis=2).T.clip(min=0) / self._n_draws)

    def covariances(self, directions: np.ndarray) -> np.ndarray:
        """(K, directions, directions)."""
        if self._to_scores is None:
            weights = directions @ self._corrected.T
            return np.array([(weights * squares) @ weights.T for squares in self._total.T]) / self._n_draws
        return np.asarray(directions @ self._total @ directions.T / self._n_draws)

    def _freedom(self, direction: np.ndarray) -> float:
        weights = self._corrected @ direction
        own, fitted = self._members @ weights**2, self._members @ (weights[:, None] * self._basis)
        explained = (fitted**2).sum(axis=1)
        trace = own.sum() - explained.sum()
        if trace < 0.99 * direction @ direction or not direction.any():
            return np.nan
        return float(trace**2 / (own @ own - 2 * own @ explained + ((fitted.T @ fitted) ** 2).sum()))

    def freedom(self, directions: np.ndarray) -> np.ndarray:
        """Satterthwaite's, for errors of equal variance. NaN if the residuals miss part of the variance."""
        return np.array([self._freedom(each) for each in directions])

    def joint_freedom(self, directions: np.ndarray) -> float:
        """Of the Wishart distribution that varies as much as these orthonormal directions' covariances do."""
        if np.isnan(self.freedom(directions)).any():
            return np.nan
        weights, n_clusters, n = self._corrected @ directions.T, self._members.shape[0], len(directions)
        if (n_clusters * n) ** 2 > _MOST_PRODUCTS:
            return float(n * (n + 1) / (2 * ((self._members @ (weights**2).sum(axis=1)) ** 2).sum()))
        own = np.stack([self._members @ (each[:, None] * weights) for each in weights.T], axis=1)
        fitted = np.stack([self._members @ (each[:, None] * self._basis) for each in weights.T], axis=1)
        products = -np.einsum("isp,jtp->ijst", fitted, fitted, optimize=True)
        products[np.arange(n_clusters), np.arange(n_clusters)] += own
        spread = (products * products.swapaxes(2, 3)).sum() + (
            np.trace(products, axis1=2, axis2=3) ** 2
        ).sum()
        return float(n * (n + 1) / spread)
