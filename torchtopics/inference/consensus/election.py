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
_MOST_ON_HOST = 2**16  # merits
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


def _represented(offers: Tensor, to: Tensor, n_pooled: int) -> Tensor:
    """The best offer that each pooled topic has."""
    return offers.new_zeros(n_pooled).scatter_reduce_(0, to.flatten(), offers.flatten(), "amax")


def _seated(merits: Tensor, neighbours: Tensor, n_seats: int) -> Tensor:
    """The pooled topic in each seat. A seat is many tiny steps, so a small pool is seated on the host."""
    device = merits.device
    if merits.numel() <= _MOST_ON_HOST:
        merits, neighbours = merits.cpu(), neighbours.cpu()
    elected = neighbours.new_full((n_seats,), len(merits))  # which stands for an empty seat
    offers, to = torch.zeros_like(merits[:n_seats]), torch.zeros_like(neighbours[:n_seats])
    gains = merits.new_empty(len(merits) + 1)
    for seat in [*range(n_seats)] * (1 + _REVIEWS):
        offers[seat], elected[seat] = 0, len(merits)
        beyond = (merits - _represented(offers, to, len(merits))[neighbours]).clamp_(min=0)
        torch.sum(beyond, 1, out=gains[:-1])
        winner = gains.index_fill_(0, elected, -1).argmax(0, keepdim=True)
        elected[seat], offers[seat], to[seat] = winner[0], merits[winner][0], neighbours[winner][0]
    return elected.to(device)


def elect(members: Tensor, floor: float) -> Elected:
    """From the members' counts, (M, K, N)."""
    n_members, n_topics, n_things = members.shape
    rows = max(_MOST_VALUES // n_things, 1)
    pool, roots = (
        members.flatten(0, 1),
        torch.cat([_unit_roots(part) for part in members.flatten(0, 1).split(rows)]),
    )
    merits, neighbours = _neighbours(roots, floor, min(2 * n_members, len(pool)))
    elected = _seated(merits, neighbours, n_topics)

    # Each elected topic is the sum of those that it represents best, and of itself.
    offers = merits[elected]
    is_best = (offers > 0) & (
        offers == _represented(offers, neighbours[elected], len(pool))[neighbours[elected]]
    )
    voters = merits.new_zeros((n_topics, len(pool))).scatter_(1, neighbours[elected], is_best.double())
    voters.scatter_(1, elected[:, None], 1.0)
    counts = voters.new_zeros((n_topics, pool.shape[1]))
    for own, member in zip(voters.split(n_topics, dim=1), members, strict=True):
        counts.addmm_(own, (member * _COUNT_STEPS).round_().double())
    counts = (counts / _COUNT_STEPS).float()
    similarities = (_unit_roots(counts) @ roots.T).view(n_topics, n_members, n_topics)
    return Elected(counts, similarities.amax(2) / _ROOT_STEPS**2)
