"""The prior's part of a token's conditional, α_k φ_kw, which is tabulated once a sweep."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.tiles import grid, table_tile
from torchtopics.core.ops.triton_jit import kernel

_CELLS = tl.constexpr(64)  # of a guide; a word has far fewer likely topics, so most cells hold just one
_WHOLE = tl.constexpr(2.0**30)  # a word's shares are added as whole multiples of its inverse


class PriorTable(NamedTuple):
    phi: Tensor  # (C, V, W) Φ, normalised
    masses: Tensor  # (C, R, V) Σ_k α_k φ_kw, for each row of the priors
    cumulative: Tensor  # (C, R, V, W) the running shares of that sum, which end at 1
    guide: Tensor  # (C, R, V, 65) int32: the first topic whose running share is above j / 64
    prior_sums: Tensor  # (C, R) Σα


@kernel("weights", "scale", "priors", "phi", "cumulative", "width")
def prior_table_kernel(
    weights: tl.tensor,  # (C, V, W) and
    scale: tl.tensor,  # (C, W) are the fields of `Topics`
    priors: tl.tensor,  # (C, R, W)
    phi: tl.tensor,  # these three are written, as `PriorTable` describes them
    masses: tl.tensor,
    cumulative: tl.tensor,
    n_rows: tl.int64,  # C R V
    n_priors: int,
    n_words: int,
    width: int,
    ROWS: tl.constexpr,
    TOPICS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    k = tl.arange(0, TOPICS)[None, :]
    inside, prior = (row < n_rows) & (k < width), row // n_words
    chain = prior // n_priors
    in_phi = (chain * n_words + row % n_words) * width + k
    of_word = tl.load(weights + in_phi, inside, 0.0) * tl.load(scale + chain * width + k, inside, 0.0)
    tl.store(phi + in_phi, of_word, inside & (prior % n_priors == 0))

    terms = of_word * tl.load(priors + prior * width + k, inside, 0.0)
    mass = tl.sum(terms, 1, keep_dims=True)
    tl.store(masses + row, mass, row < n_rows)
    # The scan is of whole numbers, since a parallel scan of floats can fall, or rise at a weight of zero.
    shares = (terms / tl.maximum(mass, 1e-37) * _WHOLE + 0.5).to(tl.int32)
    upto, whole = tl.cumsum(shares, 1), tl.sum(shares, 1, keep_dims=True)
    running = tl.minimum(upto.to(tl.float32) * (1.0 / tl.maximum(whole, 1).to(tl.float32)), 1.0)
    tl.store(cumulative + row * width + k, tl.where(upto == whole, 1.0, running), inside)


def prior_table(topics: Topics, priors: Tensor) -> PriorTable:
    (n_chains, n_words, width), n_priors = topics.weights.shape, priors.shape[1]
    phi, masses = torch.empty_like(topics.weights), priors.new_empty((n_chains, n_priors, n_words))
    cumulative = priors.new_empty((*masses.shape, width))
    _, tile = table_tile((n_chains * n_priors, n_words, width), priors.is_cuda)
    prior_table_kernel[grid(masses.numel(), tile)](
        weights=topics.weights,
        scale=topics.scale,
        priors=priors,
        phi=phi,
        masses=masses,
        cumulative=cumulative,
        n_rows=masses.numel(),
        n_priors=n_priors,
        n_words=n_words,
        width=width,
        **tile,
    )
    edges = torch.arange(_CELLS.value + 1, device=priors.device) / _CELLS.value
    edges = edges.expand(*masses.shape, -1).contiguous()
    guide = torch.searchsorted(cumulative, edges, right=True, out_int32=True)
    return PriorTable(phi, masses, cumulative, guide, priors.sum(2))


@triton.jit
def topic_from_prior(
    cumulative: tl.tensor, guide: tl.tensor, row: tl.tensor, width: int, u: tl.tensor, wanted: tl.tensor
) -> tl.tensor:
    """The first topic of a table's ``row`` whose running share is above ``u``, which is below 1."""
    cell = guide + row.to(tl.int64) * (_CELLS + 1) + (u * _CELLS).to(tl.int32)
    low, high = tl.load(cell, wanted, 0), tl.load(cell + 1, wanted, 0)
    shares = cumulative + row.to(tl.int64) * width
    while tl.max(high - low) > 0:
        middle = (low + high) >> 1
        is_passed = tl.load(shares + middle, low < high, 1.0) <= u
        low, high = tl.where(is_passed, middle + 1, low), tl.where(is_passed, high, middle)
    return low
