"""First directions for dense unit vectors: the best of a few runs of k-means on a sample.

Every rank has the whole corpus and draws the same sample, so all get the same start.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

_SAMPLE, _SAMPLE_A_TOPIC = 20_000, 50  # documents
_AXES, _FOR_AXES = 64, 5000  # principal axes, and the documents that they are found from
_ROUNDS = 12


def sample_size(n_topics: int) -> int:
    return max(_SAMPLE, _SAMPLE_A_TOPIC * n_topics)


def sample_rows(pool: np.ndarray, n_topics: int, seed: int) -> np.ndarray:
    size = sample_size(n_topics)
    return (
        pool if len(pool) <= size else np.sort(np.random.default_rng(seed).choice(pool, size, replace=False))
    )


def _spread_out(points: Tensor, fixed: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): of some far points, take the one that helps most."""
    centres = list(fixed) or [points[int(rng.integers(len(points)))]]
    distances = (1 - (torch.stack(centres) @ points.T).amax(0)).clamp_(min=1e-9)
    draws = torch.from_numpy(rng.random((n, 2 + int(2 * math.log(n))))).to(points.device)
    for uniform in draws[len(centres) :]:
        ends = distances.double().cumsum(0)
        candidates = points[torch.searchsorted(ends, uniform * ends[-1]).clamp_(max=len(points) - 1)]
        closer = torch.minimum(distances, (1 - candidates @ points.T).clamp_(min=1e-9))
        best = closer.sum(1).argmin(0, keepdim=True)
        centres.append(candidates[best][0])
        distances = closer[best][0]
    return torch.stack(centres)


def _settled(points: Tensor, centres: Tensor, n_fixed: int) -> tuple[Tensor, Tensor]:
    """Lloyd's rounds. Also gives the points' total cosine with their nearest centres."""
    for _ in range(_ROUNDS):
        cosines, nearest = (points @ centres.T).max(1)
        sums = 1e-6 * centres  # so that a centre with no points stays
        if points.is_cpu:
            sums.index_add_(0, nearest, points)
        else:  # this call repeats exactly on a GPU
            sums.index_put_((nearest,), points, accumulate=True)
        centres = torch.cat([centres[:n_fixed], normalize(sums[n_fixed:])])
    return centres, cosines.double().sum()


def first_directions(
    points: Tensor, n: int, rng: np.random.Generator, n_runs: int, fixed: Tensor | None = None
) -> Tensor:
    """(n, F) unit vectors, of which the first are ``fixed``. The runs use the principal axes, for speed."""
    fixed = points[:0] if fixed is None else fixed
    some = points[:: -(-len(points) // _FOR_AXES)]
    axes = torch.linalg.eigh(some.T @ some).eigenvectors[:, -max(_AXES, n) :].contiguous()
    flat, flat_fixed = normalize(points @ axes), normalize(fixed @ axes)
    runs = [_settled(flat, _spread_out(flat, flat_fixed, n, rng), len(fixed)) for _ in range(n_runs)]
    return torch.cat([fixed, max(runs, key=lambda run: float(run[1]))[0][len(fixed) :] @ axes.T])
