"""Electing K topics from the pool of all members' topics.

A topic is its counts, of words or of documents, and two are as similar as the cosine of their square roots.
An elected topic represents each pooled topic by as much as their similarity exceeds a floor. The vote
seeks the K topics that together represent the pool best: it picks them greedily, and then lets each
give way to a better one. So a second copy of an elected topic gains nothing, however many members have it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_REVIEWS = 2
_COUNT_STEPS = 256.0  # the fraction to which counts are rounded
_ROOT_STEPS = 2.0**11  # and unit roots, whose products then add exactly in float32
_MOST_VALUES = 2**22  # similarities at a time


class Elected(NamedTuple):
    counts: Tensor  # (K, N): the sum of each one's voters
    matches: Tensor  # (K, M): its similarity to the nearest topic of each member


def _unit_roots(counts: Tensor) -> Tensor:
    totals = (counts * _COUNT_STEPS).round_().sum(1, keepdim=True, dtype=torch.float64) / _COUNT_STEPS
    return (counts / totals.clamp_(min=1).float()).sqrt_().mul_(_ROOT_STEPS).round_()


def _neighbours(roots: Tensor, floor: float, n: int) -> tuple[Tensor, Tensor]:
    """How well each pooled topic would represent its ``n`` nearest, and which those are; both (P, n)."""
    blocks = roots.split(max(_MOST_VALUES // len(roots), 1))
    values, places = zip(*((block @ roots.T).topk(n) for block in blocks), strict=True)
    merits = torch.cat(values).double() - round(floor * _ROOT_STEPS**2)
    return merits.clamp_(min=0), torch.cat(places)


def elect(members: Tensor, floor: float) -> Elected:
    """From the members' counts, (M, K, N)."""
    n_members, n_topics, _ = members.shape
    pool, roots = members.flatten(0, 1), torch.cat([_unit_roots(member) for member in members])
    merits, neighbours = _neighbours(roots, floor, min(2 * n_members, len(pool)))
    elected = torch.zeros(n_topics, dtype=torch.int64, device=pool.device)
    is_filled = torch.zeros(n_topics, dtype=torch.bool, device=pool.device)

    def represented() -> Tensor:
        """How well each pooled topic is, by the seats that are filled."""
        offers = merits[elected] * is_filled[:, None]
        return merits.new_zeros(len(pool)).scatter_reduce_(
            0, neighbours[elected].flatten(), offers.flatten(), "amax"
        )

    for seat in [*range(n_topics)] * (1 + _REVIEWS):
        is_filled[seat] = False
        gains = (merits - represented()[neighbours]).clamp_(min=0).sum(1)
        is_taken = elected.new_zeros(len(pool)).scatter_add_(0, elected, is_filled.long()) > 0
        elected[seat] = gains.masked_fill_(is_taken, -1).argmax()
        is_filled[seat] = True

    # Each elected topic is the sum of those that it represents best, and of itself.
    offers = merits[elected]
    is_best = (offers > 0) & (offers == represented()[neighbours[elected]])
    voters = merits.new_zeros((n_topics, len(pool))).scatter_(1, neighbours[elected], is_best.double())
    voters.scatter_(1, elected[:, None], 1.0)
    counts = voters.new_zeros((n_topics, pool.shape[1]))
    for own, member in zip(voters.split(n_topics, dim=1), members, strict=True):
        counts.addmm_(own, (member * _COUNT_STEPS).round_().double())
    counts = (counts / _COUNT_STEPS).float()
    similarities = (_unit_roots(counts) @ roots.T).view(n_topics, n_members, n_topics)
    return Elected(counts, similarities.amax(2) / _ROOT_STEPS**2)
