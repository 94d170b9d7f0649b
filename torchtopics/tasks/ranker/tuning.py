"""Choosing the scorer's setting for each query by cross-validation over the queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchtopics.tasks.ranker.hits import DEPTH, Hits, average_precision, rank
from torchtopics.tasks.ranker.queries import Queries
from torchtopics.tasks.ranker.scoring import Grid, Scorer, Setting

_N_FOLDS = 5


class Relevant(NamedTuple):
    docs: list[int]  # those of a query's relevant documents that the corpus has
    total: int


def _best_setting(precision: np.ndarray, plain: np.ndarray | None) -> int:
    """One that is not ``plain`` must beat the best plain one by a standard error."""
    means = precision.mean(axis=0)
    if plain is None or not plain.any():
        return int(means.argmax())
    winner, fallback = int(means.argmax()), int(np.where(plain, means, -1).argmax())
    gains = precision[:, winner] - precision[:, fallback]
    return winner if gains.mean() > gains.std() / np.sqrt(max(len(gains) - 1, 1)) else fallback


def cross_validated(precision: np.ndarray, plain: np.ndarray | None = None) -> np.ndarray:
    """For each query, the setting that is best on the other folds; a middle one for a lone query."""
    folds = np.arange(len(precision)) % _N_FOLDS
    if len(precision) == 1:
        allowed = np.flatnonzero(plain) if plain is not None and plain.any() else range(precision.shape[1])
        return np.array([allowed[len(allowed) // 2]])
    return np.array([_best_setting(precision[folds != fold], plain) for fold in range(_N_FOLDS)])[folds]


def _precision(scorer: Scorer, queries: Queries, relevant: Sequence[Relevant], grid: Grid) -> np.ndarray:
    """Each query's average precision under each setting."""
    out, asked = np.zeros((len(relevant), len(grid.settings))), np.flatnonzero(np.diff(queries.counts.indptr))
    for run, settings, scores in scorer.scores(queries.take(asked), grid) if len(asked) else ():
        for number, own in zip(asked[run], scores, strict=True):
            is_relevant = np.zeros(len(scorer.corpus), bool)
            is_relevant[relevant[number].docs] = True
            out[number, settings] = average_precision(rank(own), is_relevant, relevant[number].total)
    return out


class Tuned:
    """``cautious`` takes feedback only where it clearly helps, since it often wins by luck."""

    def __init__(
        self,
        scorer: Scorer,
        queries: Queries,
        relevant: Sequence[Relevant],
        grids: Sequence[Grid],
        cautious: bool = True,
    ) -> None:
        self.scorer, self._queries = scorer, queries
        self.settings = [setting for grid in grids for setting in grid.settings]
        self.precision = np.hstack([_precision(scorer, queries, relevant, grid) for grid in grids])
        plain = np.array([not setting.feedback for setting in self.settings]) if cautious else None
        self.choices = cross_validated(self.precision, plain)
        self.oracle = self.settings[_best_setting(self.precision, None)]
        self.for_new_queries = self.settings[_best_setting(self.precision, plain)]

    def under(self, setting: Setting) -> list[Hits]:
        return self.scorer.rank(self._queries, setting, DEPTH)

    def rankings(self) -> list[Hits]:
        """Each query's, under the setting that the other folds chose."""
        hits: dict[int, Hits] = {}
        for choice in np.unique(self.choices):
            numbers = np.flatnonzero(self.choices == choice)
            found = self.scorer.rank(self._queries.take(numbers), self.settings[choice], DEPTH)
            hits |= zip(numbers.tolist(), found, strict=True)
        return [hits[number] for number in range(len(hits))]
