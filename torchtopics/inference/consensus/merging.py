"""Choosing which topics to merge, for a batch of members at once."""

import math

import torch
from torch import Tensor

_GROWTH, _MOST_TOPICS = 3, 8192  # a member starts with this many times the topics, within Triton's limit
_MERGED_SHARE = 0.2  # of its topics, in one round
_ROOT_STEPS = 256.0  # a count's square root is rounded to this fraction
_MOST_VALUES = 2**22  # of a table, that are in float64 at a time


def first_size(n_wanted: int) -> int:
    return max(min(_GROWTH * n_wanted, _MOST_TOPICS), n_wanted)


def pairs_a_round(n_topics: int, n_wanted: int) -> int:
    """At most half of those that remain, since a topic that is split in three needs two rounds."""
    return math.ceil(min(_MERGED_SHARE * n_topics, (n_topics - n_wanted) / 2))


def _overlaps(counts: Tensor) -> Tensor:
    """Σ √(n_i n_j) over the rows of (C, rows, K), for each pair of topics: (C, K, K)."""
    n_members, _, n_topics = counts.shape
    total = counts.new_zeros((n_members, n_topics, n_topics), dtype=torch.float64)
    for block in counts.split(max(_MOST_VALUES // (n_members * n_topics), 1), dim=1):
        roots = block.sqrt().mul_(_ROOT_STEPS).round_().double()
        total.baddbmm_(roots.mT, roots)
    return total / _ROOT_STEPS**2


def merge_costs(word_topic: Tensor, doc_topic: Tensor, sizes: Tensor) -> Tensor:
    """What the likelihood loses if two topics are merged, (C, K, K), up to a constant factor.

    With J(a, b) = (a + b) ln(a + b) - a ln a - b ln b, the loss is J of their sizes, less the sum of J over
    their counts by word and by document. J(a, b) is close to 2 ln 2 √(ab), which makes those sums
    matrix products. Members did no worse with it than with a closer approximation.
    """
    return (sizes[:, :, None] * sizes[:, None]).sqrt() - _overlaps(word_topic) - _overlaps(doc_topic)


def cluster_costs(sums: Tensor) -> Tensor:
    """The same for clusters of unit vectors, from their sums (C, K, F): the total cosine that is lost."""
    products = sums.double() @ sums.double().mT
    squares = products.diagonal(dim1=1, dim2=2)
    together = (squares[:, :, None] + squares[:, None] + (products + products.mT)).clamp_(min=0).sqrt_()
    return squares.sqrt()[:, :, None] + squares.sqrt()[:, None] - together


def cheapest_pairs(costs: Tensor, n_pairs: int, n_seeded: int = 0) -> tuple[Tensor, int]:
    """Each topic's number, (C, K), once the cheapest disjoint pairs are merged; and how many topics are left.

    The pairs are those of a greedy choice, but found many at a time: two topics that are each other's
    cheapest partner are sure to be chosen. A pair takes its lower number's place. The first ``n_seeded``
    topics do not merge with each other, which may leave fewer pairs than were asked for.
    """
    n_topics = costs.shape[1]
    topics = torch.arange(n_topics, device=costs.device).expand(costs.shape[:2])
    is_seeded = topics[0] < n_seeded
    costs = (costs + costs.mT).masked_fill_(
        (topics[0, :, None] == topics[0]) | (is_seeded[:, None] & is_seeded), torch.inf
    )
    partners, paid = topics, torch.full_like(costs[:, 0], torch.inf)  # a pair's cost, at its higher number
    while True:
        cheapest, nearest = costs.min(2)
        if (paid.kthvalue(n_pairs, 1).values <= cheapest.amin(1)).all():
            break
        mutual = (nearest.gather(1, nearest) == topics) & cheapest.isfinite()
        partners = torch.where(mutual, nearest, partners)
        paid = torch.where(mutual & (nearest < topics), cheapest, paid)
        costs.masked_fill_(mutual[:, :, None] | mutual[:, None], torch.inf)
    n_pairs = min(n_pairs, int(paid.isfinite().sum(1).min()))
    leaves = paid.argsort(dim=1, stable=True).argsort(dim=1) < n_pairs
    places = (~leaves).cumsum(1) - 1
    return places.gather(1, torch.where(leaves, partners, topics)), n_topics - n_pairs


def merged(table: Tensor, numbers: Tensor, n_left: int) -> Tensor:
    """(C, rows, K) with the columns added up that have the same new number."""
    out = table.new_zeros((*table.shape[:2], n_left))
    return out.scatter_add_(2, numbers[:, None].expand_as(table), table)
