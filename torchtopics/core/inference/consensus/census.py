"""How many topics a corpus has: as many as recur in quick fits on separate documents.

Pairs of members, on disjoint halves, start with too many topics and merge down. At each size, a topic recurs
as far as the other half has one match for it and no second. Beyond a corpus's own number, topics are split
at random, and so have two partial matches. ``recurrence.py`` reads the number from that curve.
The plain cases need no fits, and ``spectrum.py`` settles those first.
"""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from torchtopics.core.inference.consensus.recurrence import Census, Curve

_N_PAIRS, _PAIRS_IF_RISING = 4, 2  # a peak is found with fewer than a slope
FIRST_SIZES = 64, 192, 384  # a larger one is tried only if the last may have been too small
_LAST_PART = 6  # a later descent ends at this fraction of its first size, where the earlier ones take over
_MERGED_SHARE = 0.1  # of a member's topics, from one size to the next
_FEWEST_DOCUMENTS = 24  # of a corpus whose topics are counted
_DOCUMENTS_A_TOPIC = 8  # for each of a member's first topics
_SAMPLE_A_TOPIC = 10  # a member's documents, if that is more than its kind's sample
_LOW_MERIT = (
    0.35  # a first descent settles a peak if its largest sizes have less than this share of the best merit
)
_LOW_IF_RISING = 0.7  # or than this, if the curve rises to the peak
_HIGH_MERIT = 0.9  # a later descent settles it below this share
_USUAL_GUESS = 20  # topics, if none recur
_DOCUMENTS_A_GUESS = 50  # a small corpus gets one for so many documents


class Descending(Protocol):
    """A kind of member that topics can be counted with."""

    clearly: float  # the recurrence from which its topics are plainly the corpus's own
    census_sample: int  # a member's documents. It is fixed, so that a large corpus does not mean more topics

    @property
    def n_documents(self) -> int: ...

    def plain_number(self, rng: np.random.Generator) -> int | None:
        """The number of topics, if that can be seen without any fit. It is 1 where there are none."""

    def descend(self, samples: np.ndarray, first_size: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """The topics (M, K, N) of a member for each row of documents, after each round of merges."""


def pairs_a_step(n_topics: int) -> int:
    return math.ceil(_MERGED_SHARE * n_topics)


def _halves(voters: Descending, first_size: int, n_pairs: int, rng: np.random.Generator) -> np.ndarray:
    """Rows 0 and 1 are disjoint, and so are 2 and 3."""
    size = min(voters.n_documents // 2, max(voters.census_sample, _SAMPLE_A_TOPIC * first_size))
    pairs = [rng.choice(voters.n_documents, 2 * size, replace=False) for _ in range(n_pairs)]
    return np.sort(np.reshape(pairs, (-1, size)))


def recurrence_of(topics: Tensor) -> float:
    """How far a topic's best match is from its second best towards a perfect one, on average."""
    unit = normalize(topics.double(), dim=2)
    cosines = unit[::2] @ unit[1::2].mT
    best, second = torch.cat([cosines, cosines.mT]).topk(2).values.unbind(2)
    return float(((best - second) / (1 - second).clamp(min=1e-6)).mean())


def _descent(
    voters: Descending, first_size: int, last_size: int, rng: np.random.Generator, n_pairs: int = _N_PAIRS
) -> dict[int, float]:
    """The recurrence at each size."""
    by_size = {}
    for topics in voters.descend(_halves(voters, first_size, n_pairs, rng), first_size, rng):
        by_size[topics.shape[1]] = recurrence_of(topics)
        if topics.shape[1] <= last_size:
            break
    return by_size


def guess_for(n_documents: int) -> int:
    return int(np.clip(n_documents // _DOCUMENTS_A_GUESS, min(n_documents, 2), _USUAL_GUESS))


def count_topics(members: Callable[[], Descending], n_documents: int, seed: int) -> Census:
    guess = guess_for(n_documents)
    if n_documents < _FEWEST_DOCUMENTS:
        return Census.guessed(guess)
    voters, rng = members(), np.random.default_rng([seed, 0, 1])
    if plain := voters.plain_number(np.random.default_rng([seed, 0, 2])):
        return Census.guessed(guess, None) if plain == 1 else Census(plain, plain, plain, None, "clear")
    largest = max(voters.n_documents // _DOCUMENTS_A_TOPIC, _LAST_PART)
    first_size, *later_sizes = sorted({min(size, largest) for size in FIRST_SIZES})
    by_size = _descent(voters, first_size, 2, rng)
    curve = Curve(by_size, voters.clearly)
    if curve.may_only_sink():  # a slope shows its noise more than a peak does, so it is measured twice
        again = _descent(voters, first_size, 2, rng)
        return Curve({size: (by_size[size] + again[size]) / 2 for size in again}, voters.clearly).census(
            guess
        )

    # Members are poor near their first size, so the first descent settles only a peak far below it.
    is_settled = curve.has_peak and curve.merit_near_end() < (_LOW_IF_RISING if curve.rises else _LOW_MERIT)
    for size in later_sizes:
        if is_settled:
            break
        later = _descent(voters, size, size // _LAST_PART, rng, _PAIRS_IF_RISING if curve.rises else _N_PAIRS)
        by_size = {each: value for each, value in by_size.items() if each < min(later)} | later
        curve = Curve(by_size, voters.clearly)
        is_settled = not curve.has_peak or curve.merit_near_end() < _HIGH_MERIT
    return curve.census(guess)
