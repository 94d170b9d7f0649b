"""Matching topics across chains."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from torchtopics.fitted.words import top_columns

_TOP_WORDS, _SHARED = 10, 0.7  # two topics are the same if they share so many of those
_VOTE_WEIGHT = 3  # a vote's estimate counts as so many chains


def match_topics(
    reference: np.ndarray, other: np.ndarray, probabilities: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each reference topic, its partner in the best one-to-one matching, and their similarity.

    That is the cosine of unit topics, or of the square roots of word distributions.
    """
    similarity = np.sqrt(reference) @ np.sqrt(other).T if probabilities else reference @ other.T
    rows, partners = linear_sum_assignment(similarity, maximize=True)
    return partners, similarity[rows, partners]


def match_chains(topics: np.ndarray, chain: int, probabilities: bool) -> np.ndarray:
    """The partners of one chain's topics in every chain, (C, K)."""
    partners = np.tile(np.arange(topics.shape[1]), (len(topics), 1))
    for other in set(range(len(topics))) - {chain}:
        partners[other] = match_topics(topics[chain], topics[other], probabilities)[0]
    return partners


def recurrence(
    topics: np.ndarray, chain: int, partners: np.ndarray, by_vote: np.ndarray | None
) -> np.ndarray:
    """The chance that one more chain would have each topic of this one.

    It is the share of the other chains that have it, drawn towards the vote's estimate, or else towards
    a half, since a few chains prove little.
    """
    tops = np.stack(
        [top_columns(own, _TOP_WORDS)[order] for own, order in zip(topics, partners, strict=True)]
    )
    shared = (tops[chain, :, :, None] == np.delete(tops, chain, axis=0)[:, :, None]).any(axis=3).mean(axis=2)
    guess, weight = (0.5, 1) if by_vote is None else (by_vote, _VOTE_WEIGHT)
    return np.asarray(((shared >= _SHARED).sum(axis=0) + weight * guess) / (len(shared) + weight), np.float32)
