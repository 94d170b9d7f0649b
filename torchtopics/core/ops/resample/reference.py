"""Resampling as tensor ops. Every shape is known on the host, so a CUDA graph can replay it."""

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.random import TOKENS
from torchtopics.core.ops.random.reference import uniform


def cumulative(weights: Tensor) -> Tensor:
    """Running sums along the last axis, which never fall, and never rise at a weight of zero."""
    upto = weights.cumsum(-1)
    if weights.is_cpu:
        return upto
    return torch.where(weights > 0, upto, 0).cummax(-1).values  # a parallel scan rounds each sum its own way


def choose(weights: Tensor, u: Tensor) -> Tensor:
    """Invert the distribution along the last axis; never an index of weight zero."""
    upto = cumulative(weights)
    total = upto[..., -1:]
    target = torch.minimum(total * u[..., None], total * (1 - 2.0**-23))
    return torch.searchsorted(upto, target, right=True)[..., 0].clamp_(max=weights.shape[-1] - 1)


def _block_rows(topics: Topics) -> int:
    return max((2**19 if topics.scale.is_cpu else 2**25) // topics.scale.numel(), 1)


def resample_short(batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor) -> None:
    """Step t resamples the t-th token of every document that has one."""
    n_chains, _, width = priors.shape
    scale = topics.scale[:, None]
    step = _block_rows(topics)
    for first in range(0, len(batch.short), step):
        docs, lengths = batch.short[first : first + step], batch.short_lengths[first : first + step]
        n_active = np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()
        # The block's tokens, position-major.
        starts = batch.indptr[docs]
        tokens = torch.cat([starts[:n] + t for t, n in enumerate(n_active)])
        rows = torch.arange(len(docs), device=z.device)
        rows = torch.cat([rows[:n] for n in n_active])
        u = uniform(keys, docs[rows] + batch.first_doc, tokens - starts[rows] + TOKENS)
        assigned = z[:, tokens].long()
        alpha = priors[:, batch.prior_rows[docs]]
        one = alpha.new_ones(())
        counts = alpha.new_zeros(n_chains, len(docs), width)
        counts.view(n_chains, -1).scatter_add_(1, rows * width + assigned, one.expand(assigned.shape))
        steps = batch.words[tokens].split(n_active), assigned.split(n_active, 1), u.split(n_active, 1)
        minus_one = -one
        for words, topic, u_step in zip(*steps, strict=True):
            active, index = counts[:, : len(words)], topic[..., None]
            active.scatter_add_(2, index, minus_one.expand(index.shape))
            weights = topics.weights.index_select(1, words).mul_(scale).mul_(active + alpha[:, : len(words)])
            topic.copy_(choose(weights, u_step))
            active.scatter_add_(2, index, one.expand(index.shape))
        z[:, tokens] = assigned.to(z.dtype)


def resample_long(batch: Tokens, z: Tensor, topics: Topics, theta: Tensor, keys: Tensor) -> None:
    theta = theta * topics.scale[:, None]
    long_tokens, long_rows = batch.long_tokens()
    docs = batch.long[long_rows]
    u = uniform(keys, docs + batch.first_doc, long_tokens - batch.indptr[docs] + TOKENS)
    step = _block_rows(topics)
    blocks = long_tokens.split(step), long_rows.split(step), u.split(step, 1)
    for tokens, rows, u_block in zip(*blocks, strict=True):
        weights = topics.weights.index_select(1, batch.words[tokens]).mul_(theta.index_select(1, rows))
        z[:, tokens] = choose(weights, u_block).to(z.dtype)
