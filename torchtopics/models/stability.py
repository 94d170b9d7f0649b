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


def aligned(chains: np.ndarray, reference: np.ndarray, probabilities: bool) -> np.ndarray:
    """Each chain's topics, (C, K, V), in the order of their partners in the reference."""
    return np.stack([topics[match_topics(reference, topics, probabilities)[0]] for topics in chains])


def topic_stability(topics: np.ndarray, chain: int, probabilities: bool) -> np.ndarray:
    """The mean similarity of each of one chain's topics to its partners in the other chains."""
    others = [
        match_topics(topics[chain], each, probabilities)[1] for c, each in enumerate(topics) if c != chain
    ]
    return np.clip(np.mean(others, axis=0), 0, 1)
