"""What the updates of CVB0's priors need of the expected counts, on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.cpu.functions import exp, exp_remainder, log
from torchtopics.core.ops.cpu.simd import LANES, inline, kernel, load, pointer, store, where
from torchtopics.core.ops.cpu.workers import Workers, claims
from torchtopics.core.ops.cvb0 import TINY
from torchtopics.core.ops.cvb0.reference import digamma

_ROWS_PER_ITEM = 128
_MOST_SUMS = 2**22  # elements of all parts' tables; with many priors there are fewer parts
_SERIES_BELOW, _ALL_ABOVE_ZERO = 0.35, 30.0  # counts


@inline
def _digamma(x: Any) -> Any:
    shifted = x + 0.5
    return log(shifted) - 1.0 / x + 1.0 / (24.0 * shifted * shifted)


@kernel
def _drawn(
    counter: Any, n_items: int, counts: Any, priors: Any, prior_rows: Any, at_one: Any, out: Any
) -> None:
    """``at_one`` is ψ(1 + prior), and ``out`` (C, parts, R, W) is added to."""
    (_, n_parts, n_priors, width), n_rows = out.shape, counts.shape[1]
    for item in claims(counter):
        chain, part = divmod(item, n_parts)
        for row in range(part * n_rows // n_parts, (part + 1) * n_rows // n_parts):
            own, place = (
                pointer(counts, (chain * n_rows + row) * width),
                (chain * n_priors + prior_rows[row]) * width,
            )
            sums = pointer(out, (item * n_priors + prior_rows[row]) * width)
            for k in range(0, width, LANES):
                n, prior = load(own, k) + TINY, load(pointer(priors, place), k)
                minus_n = 0.0 - where(n < _ALL_ABOVE_ZERO, n, _ALL_ABOVE_ZERO)
                above_zero = where(n < _SERIES_BELOW, n - exp_remainder(minus_n), 1.0 - exp(minus_n))
                rise = _digamma(n / above_zero + prior) - load(pointer(at_one, place), k)
                store(sums, k, load(sums, k) + above_zero * (1.0 + prior * rise))


def drawn_from_prior(workers: Workers, counts: Tensor, priors: Tensor, prior_rows: Tensor) -> Tensor:
    n_parts = min(-(-counts.shape[1] // _ROWS_PER_ITEM), max(_MOST_SUMS // priors[0].numel(), 2))
    out = np.zeros((len(priors), n_parts, *priors.shape[1:]), np.float32)
    workers.run(
        _drawn,
        len(priors) * n_parts,
        counts=counts,
        priors=priors,
        prior_rows=prior_rows,
        at_one=digamma(1 + priors),
        out=out,
    )
    return torch.from_numpy(out.sum(axis=1, dtype=np.float64))
