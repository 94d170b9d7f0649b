"""SAM's document step, fused. Its reference is ``inference/spherical/sam_documents.py``, which uses autograd.

Each document takes preconditioned steps in ln γ, of a size of its own. A step that raises its bound is
kept and makes the next one longer; any other is discarded, and halves the next.
"""

import math
from typing import NamedTuple

from torch import Tensor

SMALLEST_GAMMA, LARGEST_GAMMA = 1e-6, 1e7
GROWTH, SHORTEST_STEP, LONGEST_STEP = 1.2, 1e-3, 1.5
LEAST_CURVATURE = 0.5  # in the overall scale of γ
_LEFT_OUT = 4 - math.log(2 * math.pi) / 2  # of each term of the KL, by the kernels' series


class Posteriors(NamedTuple):
    gamma: Tensor  # (C, D, T)
    step: Tensor  # (C, D, 1): each document's own step size
    kl: Tensor  # (C, D, 1): KL_d, which the topic step needs and cannot change


class Hyper(NamedTuple):
    """For each chain. ``a`` is A_V(ξ), the expected cosine between a topic and its mean M_t."""

    alpha: Tensor  # (C, T)
    kappa: Tensor  # (C,)
    a: Tensor  # (C,)


def kl_constants(alpha: Tensor) -> Tensor:
    """The part of each chain's KL that the kernels add last, since it does not depend on γ; in float64."""
    alpha = alpha.double()
    return alpha.lgamma().sum(1) - alpha.sum(1).lgamma() + (alpha.shape[1] - 1) * _LEFT_OUT
