"""Dirichlet draws with shapes ``counts + prior``, as independent gamma variables.

Both gamma samplers are exact rejection samplers that take two uniform numbers an attempt:
algorithm GS (Ahrens and Dieter, 1974) for shapes below 1, and algorithm GB (Cheng, 1977) from 1.
GS gives the logarithm of its draw directly, which matters because most Gamma(0.01) draws are
too small for float32.
"""

from typing import NamedTuple

from torch import Tensor

LOG_FLUSH = -55.0  # a weight with a smaller logarithm becomes zero, so that no product is denormal


class Topics(NamedTuple):
    """Φ as ``weights * scale``, which saves a pass over it to normalise."""

    weights: Tensor  # (C, V, W)
    scale: Tensor  # (C, W)
