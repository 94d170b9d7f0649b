"""Choosing which topics to merge, for a batch of members at once."""

import math
from itertools import count

import torch
from torch import Tensor

from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.graphs import Replay, run_directly
from torchtopics.core.ops.members import Members

_MERGED_SHARE = 0.2  # of a member's topics, in one round
_FEWEST_MERGED = 0.05  # but at least this share of the topics that are wanted
_ROUNDS_A_WAIT = 4
_LANES = 16  # of a vector register, which a member's topics fill
_MOST_TOPICS = 8192  # of a member, whose costs of merging grow with their square


def first_size(n_wanted: int) -> int:
    """The topics that a member starts with: four times as many for few, and half as many again for many.

    They fill the kernels' vectors, which costs nothing.
    """
    size = max(min(4 * n_wanted, 80), min(3 * n_wanted, n_wanted + 200), 1.5 * n_wanted)
    return max(min(_LANES * math.ceil(size / _LANES), _MOST_TOPICS), n_wanted)


def sizes_on_the_way(n_wanted: int) -> tuple[int, ...]:
    """The further powers of two that a member's topics are padded to, each of which needs its own kernels."""
    smallest, largest = (max(n - 1, _LANES - 1).bit_length() for n in (n_wanted, first_size(n_wanted)))
    return tuple(2**power for power in range(smallest + 1, largest + 1))


def pairs_a_round(n_topics: int, n_wanted: int) -> int:
    """Half of those that remain, since a topic that is split in three needs two rounds."""
    excess = n_topics - n_wanted
    return math.ceil(min(_MERGED_SHARE * n_topics, max(excess / 2, _FEWEST_MERGED * n_wanted), excess))


def merge_costs(ops: Ops, members: Members) -> Tensor:
    """What the likelihood loses if two topics are merged, (C, K, K), up to a constant factor.

    With J(a, b) = (a + b) ln(a + b) - a ln a - b ln b, the loss is J of their sizes, less the sum of J over
    their counts by word and by document. J(a, b) is close to 2 ln 2 √(ab), which makes those sums
    matrix products. Members did no worse with it than with a closer approximation.
    """
    roots = members.sizes.double().sqrt()
    costs = (
        roots[:, :, None] * roots[:, None]
        - ops.overlaps(members.word_topic)
        - ops.overlaps(members.doc_topic)
    )
    return costs[:, : members.n_topics, : members.n_topics]


def cluster_costs(sums: Tensor) -> Tensor:
    """The same for clusters of unit vectors, from their sums (C, K, F): the total cosine that is lost."""
    products = sums.double() @ sums.double().mT
    squares = products.diagonal(dim1=1, dim2=2)
    together = (squares[:, :, None] + squares[:, None] + (products + products.mT)).clamp_(min=0).sqrt_()
    return squares.sqrt()[:, :, None] + squares.sqrt()[:, None] - together


def _pair_off(costs: Tensor, partners: Tensor, paid: Tensor, n_pairs: int, is_done: Tensor) -> None:
    """Pair the topics that are each other's cheapest, in place, and note if enough were paired before."""
    topics, (cheapest, nearest) = torch.arange(costs.shape[1], device=costs.device), costs.min(2)
    torch.all(paid.kthvalue(n_pairs, 1).values <= cheapest.amin(1), out=is_done)
    mutual = (nearest.gather(1, nearest) == topics) & cheapest.isfinite()
    torch.where(mutual, nearest, partners, out=partners)
    torch.where(mutual & (nearest < topics), cheapest, paid, out=paid)
    costs.masked_fill_(mutual[:, :, None] | mutual[:, None], torch.inf)


def cheapest_pairs(costs: Tensor, n_pairs: int, replay: Replay = run_directly) -> Tensor:
    """Each topic's number, (C, K), once the cheapest disjoint pairs are merged. They are at most K / 2.

    The pairs are those of a greedy choice, but found many at a time: two topics that are each other's
    cheapest partner are sure to be chosen. A pair takes its lower number's place.
    """
    topics = torch.arange(costs.shape[1], device=costs.device).expand(costs.shape[:2])
    costs = (costs + costs.mT).contiguous().masked_fill_(topics[0, :, None] == topics[0], torch.inf)
    partners = topics.clone(memory_format=torch.contiguous_format)
    paid = costs.new_full(topics.shape, torch.inf)  # a pair's cost, at its higher number
    is_done = costs.new_zeros((), dtype=torch.bool)
    for round_ in count(1):  # further rounds change nothing, so a GPU is not waited for after each
        replay(_pair_off, costs, partners, paid, n_pairs, is_done)
        if (costs.is_cpu or round_ % _ROUNDS_A_WAIT == 0) and is_done:
            break
    leaves = paid.argsort(dim=1, stable=True).argsort(dim=1) < n_pairs
    places = (~leaves).cumsum(1) - 1
    return places.gather(1, torch.where(leaves, partners, topics))
