"""Dirichlet-multinomial regression (Mimno and McCallum, 2008): α_dk = exp(x_d · w_k).

Documents with the same covariates share a row of the table of priors. The table is the whole state:
the weights are read back from its logarithm. The paper improves them by L-BFGS. Here they take
Newton steps on Minka's lower bound, which for each topic is a Poisson regression.
"""

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.inference.prior import BYTES_A_PRIOR, Cost, DocumentPrior
from torchtopics.core.memory import require_memory

# Standard deviations of the weights' Gaussian prior: for a term over its whole range, and the intercept.
_TERM_SCALE, _INTERCEPT_SCALE = 3.0, 10.0
_LOG_LIMITS = (-30.0, 14.0)  # of a prior, to stay within float32
_LONGEST_STEP = 1.5  # in the logarithm of any prior
_STEPS = 2
_LEARN_EVERY, _LEARN_LARGE_EVERY = 4, 10  # iterations
_LARGE = 2**16  # elements of a table whose update costs more than an iteration
# With more terms, a step comes from so many conjugate gradients, and no topic needs a matrix of its own.
_MOST_TERMS_INVERTED, _GRADIENTS = 32, 12
_BLOCK = 2**24  # elements of the products that the curvature is summed from


def priors_of(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """α, (..., D, K), from the design matrix (D, P) and the weights (..., P, K)."""
    return np.asarray(np.exp((design @ weights).clip(*_LOG_LIMITS)), np.float32)


class Regression:
    """For the distinct rows (R, P) of a design matrix whose first column is the intercept."""

    def __init__(self, rows: np.ndarray) -> None:
        # Inside, terms are centred and span 1, so that their units do not matter.
        spans = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1.0)
        scaling = np.diag(1 / spans)
        scaling[0, 1:] = -(rows.mean(axis=0) / spans)[1:]
        self._scaling, self._rows = torch.from_numpy(scaling), torch.from_numpy(rows @ scaling)
        self._inverse = torch.from_numpy(np.linalg.pinv(rows @ scaling))
        self._precision = torch.full((len(spans), 1), _TERM_SCALE**-2, dtype=torch.float64)
        self._precision[0] = _INTERCEPT_SCALE**-2
        self._pairs = torch.triu_indices(len(spans), len(spans))
        self._origin = torch.from_numpy(scaling[0] * (np.arange(len(spans)) > 0))  # where each term's 0 lies

    def move_to(self, device: torch.device) -> None:
        self._scaling, self._rows = self._scaling.to(device), self._rows.to(device)
        self._inverse, self._precision = self._inverse.to(device), self._precision.to(device)
        self._pairs, self._origin = self._pairs.to(device), self._origin.to(device)

    def weights(self, table: Tensor) -> Tensor:
        """(C, P, K), for the design matrix's own columns."""
        return self._scaling @ self._inverse @ table.double().log()

    def bound(self, weights: Tensor, drawn: Tensor, costs: Tensor) -> Tensor:
        """Has the gradient of the log posterior where ``drawn`` (C, R, K) and ``costs`` (C, R) were taken."""
        log_table = self._rows @ weights
        fit = (drawn * log_table).sum() - (costs * log_table.exp().sum(2)).sum()
        return fit - (self._precision * weights**2).sum() / 2

    def _curvature(self, rates: Tensor) -> Tensor:
        """Minus the bound's Hessian for each topic, (C, K, P, P)."""
        n_terms = self._rows.shape[1]
        step = max(_BLOCK // n_terms**2, 1)
        upper = rates.new_zeros((len(rates), rates.shape[2], n_terms, n_terms))
        for rows, part in zip(self._rows.split(step), rates.split(step, 1), strict=True):
            products = torch.cat([rows[:, term, None] * rows[:, term:] for term in range(n_terms)], dim=1)
            upper[:, :, self._pairs[0], self._pairs[1]] += part.mT @ products
        return upper + upper.triu(1).mT + torch.diag(self._precision[:, 0])

    def _by_gradients(self, rates: Tensor, slope: Tensor) -> Tensor:
        """Newton's step, (C, P, K), nearly. A factor's levels do not overlap, so the diagonal guides it."""
        diagonal = (self._rows - self._origin).square().T @ rates + self._precision
        step, left = torch.zeros_like(slope), slope
        direction = left / diagonal
        size = (left * direction).sum(1, keepdim=True)
        for _ in range(_GRADIENTS):
            bent = self._rows.T @ (rates * (self._rows @ direction)) + self._precision * direction
            length = size / (direction * bent).sum(1, keepdim=True).clamp(min=1e-300)
            step, left = step + length * direction, left - length * bent
            size, earlier = (left * left / diagonal).sum(1, keepdim=True), size
            direction = left / diagonal + size / earlier.clamp(min=1e-300) * direction
        return step

    def update(self, table: Tensor, drawn: Tensor, cost: Cost) -> Tensor:
        weights, inverse = self._inverse @ table.log(), None
        for _ in range(_STEPS):
            costs = cost(table.sum(2))
            with torch.enable_grad():
                leaf = weights.detach().requires_grad_()
                (slope,) = torch.autograd.grad(self.bound(leaf, drawn, costs), leaf)
            if len(self._precision) > _MOST_TERMS_INVERTED:
                step = self._by_gradients(costs[..., None] * table, slope)
            else:
                if inverse is None:
                    inverse = torch.linalg.inv_ex(self._curvature(costs[..., None] * table)).inverse
                step = (inverse @ slope.mT[..., None])[..., 0].mT
            longest = (self._rows @ step).abs().amax(1, keepdim=True)
            weights = weights + step / (longest / _LONGEST_STEP).clamp(min=1)
            table = (self._rows @ weights).clamp(*_LOG_LIMITS).exp()
        return table


def covariate_prior(design: np.ndarray, weights: np.ndarray) -> DocumentPrior:
    """For the design matrix (D, P), starting from these weights (C, P, K)."""
    whole_rows = np.ascontiguousarray(design).view(f"V{design.shape[1] * design.itemsize}").ravel()
    _, firsts, rows = np.unique(whole_rows, return_index=True, return_inverse=True)
    n_chains, n_terms, n_topics = weights.shape
    # A topic's matrices of curvature, or its vectors of conjugate gradients.
    regression_bytes = (
        n_chains * n_topics * n_terms * (32 * n_terms if n_terms <= _MOST_TERMS_INVERTED else 96)
    )
    require_memory(
        BYTES_A_PRIOR * n_chains * len(firsts) * n_topics + regression_bytes,
        f"The priors of {len(firsts):,} different rows of covariates",
        "Use fewer topics or chains, or round the covariates.",
    )
    regression = Regression(design[firsts])
    return DocumentPrior(
        first=priors_of(design[firsts], weights),
        rows=rows.astype(np.int32),
        update=regression.update,
        weights=regression.weights,
        move_to=regression.move_to,
        regression_bytes=regression_bytes,
        learn_every=_LEARN_EVERY if len(firsts) * weights.shape[2] < _LARGE else _LEARN_LARGE_EVERY,
    )
