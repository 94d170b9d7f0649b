"""A tree of a model's topics, whose branches are its themes."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

MOST_TOPICS = 4096  # a tree takes memory with the square of their number
_MOST_THEMES, _MOST_DOCUMENTS = 10, 20_000
_TINY, _HEAD_START = 0.02, 0.3  # a branch under this share is joined sooner, or it would end as a theme


def likeness(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The cosines (K, K) of the rows, as seen from what they have in common."""
    own = np.subtract(rows, centre, dtype=np.float32)
    own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-12)
    return np.asarray(own @ own.T, float)


def likeness_by_documents(proportions: np.ndarray) -> np.ndarray:
    """The correlation of the shares."""
    shares = proportions[:: -(-len(proportions) // _MOST_DOCUMENTS)].T
    return likeness(shares, shares.mean(axis=1, keepdims=True))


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


class Tree(NamedTuple):
    """A branch goes by its lowest topic."""

    joins: Sequence[Sequence[int]]  # K - 1 pairs of branches, the most alike first
    n_themes: int  # that the tables and the report show
    names: Sequence[str] = ()  # the user's for those, with "" for a theme that has none; or empty

    @classmethod
    def grown(cls, similarity: np.ndarray, shares: np.ndarray) -> Self:
        n_topics = len(similarity)
        return cls(_joins(similarity, shares), min(round(math.sqrt(n_topics)) + 1, _MOST_THEMES, n_topics))

    def _branches(self, n: int) -> list[list[int]]:
        """In the order of their lowest topics. Within each, neighbours in the tree stand together."""
        branches = {topic: [topic] for topic in range(len(self.joins) + 1)}
        for low, high in self.joins[: len(branches) - n]:
            branches[low] += branches.pop(high)
        return list(branches.values())

    def groups(self, n: int | None = None) -> list[list[int]]:
        """The topics of each of ``n`` themes."""
        return list(map(sorted, self._branches(n or self.n_themes)))

    def given_names(self, n: int | None = None) -> list[str]:
        """For each of ``n`` themes: the user's name for that very branch, if it has one."""
        named = dict(zip(map(tuple, self.groups()), self.names, strict=False))
        return [named.get(tuple(group), "") for group in self.groups(n)]

    def theme_of(self, n: int | None = None) -> np.ndarray:
        """For each topic."""
        themes = np.zeros(len(self.joins) + 1, np.int64)
        for theme, topics in enumerate(self.groups(n)):
            themes[topics] = theme
        return themes

    def without(self, dropped: Collection[int]) -> Self:
        """The other topics, numbered without gaps, keep their themes."""
        kept = [topic for topic in range(len(self.joins) + 1) if topic not in dropped]
        lowest, joins = {topic: place for place, topic in enumerate(kept)}, []  # by branch, of what is left
        for low, high in self.joins:
            if left := sorted(lowest.pop(branch) for branch in (low, high) if branch in lowest):
                lowest[low] = left[0]
                joins += [left] * (len(left) - 1)
        names = self.given_names()
        firsts = (min(set(group).difference(dropped), default=None) for group in self.groups())
        themes = sorted((first, name) for first, name in zip(firsts, names, strict=True) if first is not None)
        return type(self)(joins, len(themes), [name for _, name in themes])

    def with_themes_of_one(self, n: int) -> Self:
        """With ``n`` further topics, each a theme."""
        joins = [(0, len(self.joins) + 1 + topic) for topic in range(n)]
        return type(self)([*self.joins, *joins], self.n_themes + n, [*self.given_names(), *[""] * n])

    @property
    def leaves(self) -> list[int]:
        return self._branches(1)[0]
