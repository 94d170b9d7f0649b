"""Growing the tree of a model's topics, whose branches are its themes."""

import math

import numpy as np

from torchtopics.fitted.tree import Tree

MOST_TOPICS = 4096  # a tree takes memory with the square of their number
_MOST_THEMES = 10
_TINY = 0.02  # a branch under this share is joined sooner, or it would end as a theme
_HEAD_START = 0.3  # by up to so much of a cosine


def likeness(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The cosines (K, K) of the rows, as seen from what they have in common."""
    own = np.subtract(rows, centre, dtype=np.float32)
    own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-12)
    return np.asarray(own @ own.T, float)


def _joins(products: np.ndarray, shares: np.ndarray) -> list[tuple[int, int]]:
    """Again and again, join the two branches whose sums of vectors have the largest cosine."""
    products, shares, is_open = products.copy(), shares.copy(), np.ones(len(products), bool)

    def cosines(rows: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(products.diagonal().clip(min=1e-12))
        found = np.where(is_open, products[rows] / lengths[rows, None] / lengths, -np.inf)
        found += _HEAD_START * (1 - np.minimum(shares[rows, None], shares) / _TINY).clip(min=0)
        found[np.arange(len(rows)), rows] = -np.inf
        return found.round(6)  # so that rounding does not choose between equals

    every = np.arange(len(products))
    first = cosines(every)
    nearest, best, joins = first.argmax(axis=1), first.max(axis=1), []
    for _ in every[1:]:
        low, high = sorted((int(best.argmax()), int(nearest[best.argmax()])))
        joins.append((low, high))
        products[low] += products[high]
        products[:, low] += products[:, high]
        shares[low] += shares[high]
        is_open[high], best[high] = False, -np.inf
        is_nearer = cosines(every[low : low + 1])[0] > best
        stale = every[is_open & ((nearest == low) | (nearest == high) | is_nearer | (every == low))]
        again = cosines(stale)
        nearest[stale], best[stale] = again.argmax(axis=1), again.max(axis=1)
    return joins


def grown(similarity: np.ndarray, shares: np.ndarray) -> Tree:
    n_topics = len(similarity)
    return Tree(_joins(similarity, shares), min(round(math.sqrt(n_topics)) + 1, _MOST_THEMES, n_topics))
