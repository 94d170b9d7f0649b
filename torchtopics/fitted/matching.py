"""Matching topics across chains."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match_topics(
    reference: np.ndarray, other: np.ndarray, probabilities: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each reference topic, its partner in the best one-to-one matching, and their similarity.

    That is the cosine of unit topics, or of the square roots of word distributions.
    """
    similarity = np.sqrt(reference) @ np.sqrt(other).T if probabilities else reference @ other.T
    rows, partners = linear_sum_assignment(similarity, maximize=True)
    return partners, similarity[rows, partners]


def match_chains(topics: np.ndarray, chain: int, probabilities: bool) -> tuple[np.ndarray, np.ndarray]:
    """The partners of one chain's topics in every chain, (C, K), and their mean similarity in the others."""
    partners, similarities = np.tile(np.arange(topics.shape[1]), (len(topics), 1)), []
    for other in set(range(len(topics))) - {chain}:
        partners[other], similarity = match_topics(topics[chain], topics[other], probabilities)
        similarities.append(similarity)
    return partners, np.clip(np.mean(similarities, axis=0), 0, 1)
