"""A tree of a model's topics, whose branches are its themes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np


class Tree(NamedTuple):
    """A branch goes by its lowest topic."""

    joins: Sequence[Sequence[int]]  # K - 1 pairs of branches, the most alike first
    n_themes: int  # that the tables and the report show
    names: Sequence[str] = ()  # the user's for those, with "" for a theme that has none; or empty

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
