"""Choosing the scorer's setting for each query by cross-validation over the queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.tasks.ranker.hits import DEPTH, Hits, precision_sums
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
    asked = asked[np.argsort([len(relevant[k].docs) for k in asked.tolist()], kind="stable")]  # to pad less
    for run, settings, scores in scorer.scores(queries.take(asked), grid) if len(asked) else ():
        with scorer.runtime.computing():
            sums = precision_sums(scores, [relevant[number].docs for number in asked[run].tolist()])
        out[asked[run], settings] = sums.cpu().numpy()
    return np.asarray(out / np.array([[max(each.total, 1)] for each in relevant]))


def _with_feedback(scorer: Scorer, queries: Queries, grid: Grid) -> Queries:
    """Found once for the grid and for the rankings. A query without words gets none."""
    asked = np.flatnonzero(np.diff(queries.counts.indptr))
    if not len(asked) or (added := scorer.with_feedback(queries.take(asked), grid).added) is None:
        return queries
    return queries._replace(added=sp.eye(len(queries.left_out), format="csc")[:, asked].tocsr() @ added)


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
        by_grid = [(_with_feedback(scorer, queries, grid), grid) for grid in grids]
        self._by_setting = [own for own, grid in by_grid for _ in grid.settings]
        self.precision = np.hstack([_precision(scorer, own, relevant, grid) for own, grid in by_grid])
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
            found = self.scorer.rank(self._by_setting[choice].take(numbers), self.settings[choice], DEPTH)
            hits |= zip(numbers.tolist(), found, strict=True)
        return [hits[number] for number in range(len(hits))]
