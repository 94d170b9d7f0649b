"""Dirichlet draws as tensor ops of fixed shapes, in log space."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torchtopics.core.ops.dirichlet import LOG_FLUSH, Topics
from torchtopics.core.ops.random import NEXT_ATTEMPT, PROPORTIONS, TOPICS
from torchtopics.core.ops.random.reference import threefry, to_uniform

# (attempts, share of the draws that can still be waiting). An attempt fails with probability
# 0.32 at most, so all 36 fail once in 10^18 draws.
_RETRIES = ((1, 0.4), (2, 0.15), (4, 0.03), (28, 0.002))

LogGamma = Callable[[Tensor, Tensor, Tensor, Tensor, int, Tensor], None]


def _attempt(shape: Tensor, key0: Tensor, key1: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """The logarithm of a proposal, or NaN where it was rejected."""
    u, v = (to_uniform(word) for word in threefry(key0, key1, row, column))
    log_v = v.log()

    bound = 1 + shape / math.e  # GS: x^(a-1) below 1, exp(-x) above
    head = u * bound <= 1
    log_small = torch.where(head, (u * bound).log() / shape, (shape / bound / (1 - u)).log().log())
    keep_small = log_v <= torch.where(head, -log_small.exp(), (shape - 1) * log_small)

    logit = (u / (1 - u)).log()  # GB: a log-logistic envelope
    step = logit * (2 * shape - 1).rsqrt()
    log_ratio = logit - shape * (step.expm1() - step) - math.log(4)
    keep_large = log_v + 2 * u.log() <= log_ratio

    small = shape < 1
    proposal = torch.where(small, log_small, shape.log() + step)
    proposal = torch.where(torch.where(small, keep_small, keep_large), proposal, math.nan)
    return torch.where(shape > 0, proposal, -math.inf)


def _waiting(draws: Tensor, share: float) -> Tensor:
    """Indices of rejected draws. Off the CPU their number is fixed, so the host need not wait."""
    if draws.is_cpu:
        return draws.isnan().nonzero()[:, 0]
    size = int(share * len(draws)) + 256
    return torch.nonzero_static(draws.isnan(), size=size, fill_value=0)[:, 0]


def _draw_block(shape: Tensor, rows: Tensor, keys: Tensor, stream: int) -> Tensor:
    _, n_rows, width = shape.shape
    columns = torch.arange(stream, stream + width, dtype=torch.int32, device=shape.device)
    draws = _attempt(shape, keys[:, :1, None], keys[:, 1:, None], rows[:, None], columns).view(-1)
    done = 1
    for n_attempts, share in _RETRIES:
        index = _waiting(draws, share)
        if not len(index):
            break
        attempts = torch.arange(done, done + n_attempts, dtype=torch.int32, device=shape.device)
        key = keys[index // (n_rows * width)]
        row = rows[index // width % n_rows, None]
        column = columns[index % width, None] + attempts * NEXT_ATTEMPT
        retried = _attempt(shape.view(-1)[index, None], key[:, :1], key[:, 1:], row, column)
        candidates = torch.cat([draws[index, None], retried], dim=1)
        first_kept = candidates.isnan().byte().argmin(dim=1, keepdim=True)
        draws[index] = candidates.gather(1, first_kept)[:, 0]
        done += n_attempts
    return draws.view(shape.shape)


def log_gamma(counts: Tensor, prior: Tensor, rows: Tensor, keys: Tensor, stream: int, out: Tensor) -> None:
    """Fill ``out`` (C, R, W) with log Gamma(counts + prior) draws; ``rows`` (R,) key them.

    ``prior`` has one row for all, or one for each.
    """
    n_chains, n_rows, width = counts.shape
    prior = prior.expand(counts.shape)
    step = max((2**18 if counts.is_cpu else 2**24) // (n_chains * width), 1)
    for start in range(0, n_rows, step):
        block = slice(start, start + step)
        out[:, block] = _draw_block(counts[:, block] + prior[:, block], rows[block], keys, stream)


def _exp_relative_to_largest(logs: Tensor, dim: int) -> None:
    logs -= logs.amax(dim, keepdim=True).nan_to_num(neginf=0.0)
    torch.threshold_(logs, LOG_FLUSH, -math.inf).exp_()


def exponentiate(logs: Tensor) -> Tensor:
    """In place, with each topic of (C, V, W) relative to its largest. Returns their sums, in float64."""
    _exp_relative_to_largest(logs, dim=1)
    step = max(2**24 // logs[:, 0].numel(), 1)
    return torch.stack([part.sum(1, dtype=torch.float64) for part in logs.split(step, 1)]).sum(0)


def draw_topics(
    counts: Tensor,
    prior: Tensor,
    keys: Tensor,
    out: Topics,
    log_gamma: LogGamma = log_gamma,
    exponentiate: Callable[[Tensor], Tensor] = exponentiate,
) -> None:
    """φ_k ~ Dirichlet(counts[:, k] + prior[k]) for every topic and chain."""
    words = torch.arange(counts.shape[1], dtype=torch.int32, device=counts.device)
    log_gamma(counts, prior[:, None], words, keys, TOPICS, out.weights)
    out.scale.copy_(torch.where(prior > 0, exponentiate(out.weights).reciprocal_(), 0))


def draw_proportions(
    counts: Tensor, alpha: Tensor, docs: Tensor, keys: Tensor, log_gamma: LogGamma = log_gamma
) -> Tensor:
    """θ_d ~ Dirichlet(counts[d] + alpha[d]) for non-empty documents, up to a factor for each."""
    out = torch.empty(counts.shape, dtype=torch.float32, device=counts.device)
    log_gamma(counts, alpha, docs, keys, PROPORTIONS, out)
    _exp_relative_to_largest(out, dim=2)
    return out
