"""Electing K topics from the pool of all members' topics.

A topic is its counts, of words or of documents, and two are as similar as the cosine of their square roots.
An elected topic represents each pooled topic by as much as their similarity exceeds a floor. The vote
seeks the K topics that together represent the pool best: it picks them greedily, and then lets each
give way to a better one. So a second copy of an elected topic gains nothing, however many members have it.

All members vote, but only the first few supply the candidates, since a topic that all of those lack has
too few votes anyway. The work then grows linearly with the members.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from torchtopics.core.ops.graphs import Replay, run_directly

Pause = Callable[[], None]  # called often, at the same points on every rank

_MOST_NOMINATING = 32  # members
_REVIEWS = 2
_COUNT_STEPS = 256.0  # the fraction to which counts are rounded
_ROOT_STEPS = 2.0**11  # and unit roots, whose products then add exactly in float32
_MOST_VALUES = {"cpu": 2**22, "cuda": 2**26}  # counts or similarities at a time
_STEPS_A_PAUSE = 16


class Elected(NamedTuple):
    counts: Tensor  # (K, N): the sum of each one's voters
    matches: Tensor  # (K, M): its similarity to the nearest topic of each member


class _Offers(NamedTuple):
    """What each candidate, or each seat's holder, offers to its nearest pooled topics; both (rows, n)."""

    merits: Tensor  # float64: how well it would represent them
    to: Tensor  # their numbers

    def best(self, n_pooled: int) -> Tensor:
        """The best offer that each pooled topic has."""
        best = self.merits.new_zeros(n_pooled)
        return best.scatter_reduce_(0, self.to.flatten(), self.merits.flatten(), "amax")


def pool_bytes(n_members: int, n_topics: int, n_things: int) -> int:
    """The election holds three copies of the pool, and two doubles for each seat and pooled topic."""
    return n_members * n_topics * (12 * n_things + 16 * n_topics)


def _block_rows(row_length: int, device: torch.device) -> int:
    return max(_MOST_VALUES[device.type] // row_length, 1)


def _unit_roots(counts: Tensor) -> Tensor:
    totals = (counts * _COUNT_STEPS).round_().sum(1, keepdim=True, dtype=torch.float64) / _COUNT_STEPS
    return (counts / totals.clamp_(min=1).float()).sqrt_().mul_(_ROOT_STEPS).round_()


def _offers(candidates: Tensor, pool: Tensor, floor: float, n_nearest: int, pause: Pause) -> _Offers:
    """Both are given by their unit roots."""
    nearest = []
    for block in candidates.split(_block_rows(len(pool), pool.device)):
        nearest.append((block @ pool.T).topk(n_nearest))
        pause()
    values, places = map(torch.cat, zip(*nearest, strict=True))
    return _Offers((values.double() - round(floor * _ROOT_STEPS**2)).clamp_(min=0), places)


def _fill_seat(offers: _Offers, seated: _Offers, holders: Tensor, seat: Tensor, n_pooled: int) -> None:
    """Give ``seat`` (1,) to the candidate that adds most to the other seats' holders, and move it on."""
    seated.merits.index_fill_(0, seat, 0)
    holders.index_fill_(0, seat, len(offers.merits))  # which stands for an empty seat
    gains = (offers.merits - seated.best(n_pooled)[offers.to]).clamp_(min=0).sum(1)
    winner = torch.nn.functional.pad(gains, (0, 1)).index_fill_(0, holders, -1).argmax(0, keepdim=True)
    holders.index_copy_(0, seat, winner)
    for own, offered in zip(seated, offers, strict=True):
        own.index_copy_(0, seat, offered[winner])
    seat.add_(1).remainder_(len(holders))


def _fill_seats(offers: _Offers, seated: _Offers, holders: Tensor, seat: Tensor, n_pooled: int) -> None:
    """As many as there are rounds, so that K of these steps make all the rounds."""
    for _ in range(1 + _REVIEWS):
        _fill_seat(offers, seated, holders, seat, n_pooled)


def _matches(counts: Tensor, roots: Tensor) -> Tensor:
    similarities = (_unit_roots(counts) @ roots.T).unflatten(1, (-1, len(counts)))
    return similarities.amax(2) / _ROOT_STEPS**2


def matches_in(members: Tensor, counts: Tensor) -> Tensor:
    """The similarity of each of these topics (K, N) to the nearest of each member (M, K, N), as (K, M)."""
    return _matches(counts, _unit_roots(members.flatten(0, 1)))


def elect(
    members: Tensor, floor: float, pause: Pause = lambda: None, replay: Replay = run_directly
) -> Elected:
    """From the members' counts, (M, K, N)."""
    n_members, n_topics, n_things = members.shape
    pool, step = members.flatten(0, 1), _block_rows(n_things, members.device)
    roots = torch.cat([_unit_roots(block) for block in pool.split(step)])
    candidates = roots[: _MOST_NOMINATING * n_topics]
    offers = _offers(candidates, roots, floor, min(2 * n_members, len(pool)), pause)

    seated = _Offers(torch.zeros_like(offers.merits[:n_topics]), offers.to[:n_topics].clone())
    holders, seat = offers.to.new_full((n_topics,), len(candidates)), offers.to.new_zeros(1)
    for turn in range(n_topics):
        replay(_fill_seats, offers, seated, holders, seat, len(pool))
        if turn % _STEPS_A_PAUSE == 0:
            pause()

    # Each elected topic is the sum of those that it represents best, and of itself.
    is_best = (seated.merits > 0) & (seated.merits == seated.best(len(pool))[seated.to])
    voters = seated.merits.new_zeros((n_topics, len(pool))).scatter_(1, seated.to, is_best.double())
    voters.scatter_(1, holders[:, None], 1.0)
    counts = voters.new_zeros((n_topics, n_things))
    for own, block in zip(voters.split(step, dim=1), pool.split(step), strict=True):
        counts.addmm_(own, (block * _COUNT_STEPS).round_().double())
    counts = (counts / _COUNT_STEPS).float()
    return Elected(counts, _matches(counts, roots))
