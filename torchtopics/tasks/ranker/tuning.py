"""Choosing the scorer's setting for each query by cross-validation over the queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchtopics.tasks.ranker.hits import DEPTH, Hits, precision_sums
from torchtopics.tasks.ranker.queries import Queries
from torchtopics.tasks.ranker.scoring import Scorer
from torchtopics.tasks.ranker.settings import Grid, Setting

_N_FOLDS = 5


class Relevant(NamedTuple):
    docs: list[int]  # those of a query's relevant documents that the corpus has
    total: int


def _best_setting(precision: np.ndarray, usual: int | None) -> int:
    """The one with the largest mean gain over the ``usual`` one, less the standard error of that gain."""
    if usual is None:
        return int(precision.mean(axis=0).argmax())
    gains = precision - precision[:, usual, None]
    merits = gains.mean(axis=0) - gains.std(axis=0) / np.sqrt(max(len(gains) - 1, 1))
    return int(merits.argmax()) if merits.max() > 0 else usual


def cross_validated(precision: np.ndarray, usual: int | None = None) -> np.ndarray:
    """For each query, the setting that is best on the other folds; for a lone query, a fixed one."""
    folds = np.arange(len(precision)) % _N_FOLDS
    if len(precision) == 1:
        return np.array([precision.shape[1] // 2 if usual is None else usual])
    return np.array([_best_setting(precision[folds != fold], usual) for fold in range(_N_FOLDS)])[folds]


class Tried:
    """A grid, with each query's average precision under each of its settings."""

    def __init__(self, scorer: Scorer, queries: Queries, relevant: Sequence[Relevant], grid: Grid) -> None:
        self.scorer, self.grid, self.queries = scorer, grid, scorer.with_feedback(queries, grid)
        sums, asked = np.zeros((len(relevant), len(grid.settings))), queries.answerable(grid)
        asked = asked[
            np.argsort([len(relevant[k].docs) for k in asked.tolist()], kind="stable")
        ]  # to pad less
        for run, settings, scores in scorer.scores(self.queries.take(asked), grid) if len(asked) else ():
            with scorer.runtime.computing():
                found = precision_sums(scores, [relevant[number].docs for number in asked[run].tolist()])
            sums[asked[run], settings] = found.cpu().numpy()
        self.precision = sums / np.array([[max(each.total, 1)] for each in relevant])

    def rank(self, queries: Queries, setting: Setting) -> list[Hits]:
        return self.scorer.rank(queries, self.grid._replace(settings=(setting,)), DEPTH)


class Tuned:
    """The best of several grids. ``cautious`` leaves the first one's usual setting only for a clear gain."""

    def __init__(self, family: Sequence[Tried], cautious: bool) -> None:
        self.family = family
        self._candidates = [(tried, setting) for tried in family for setting in tried.grid.settings]
        self.precision = np.hstack([tried.precision for tried in family])
        self._usual = family[0].grid.settings.index(family[0].grid.usual) if cautious else None
        self.oracle = self._candidates[_best_setting(self.precision, None)][1]

    def rankings(self) -> list[Hits]:
        """Each query's, under the setting that the other folds chose."""
        hits, choices = dict[int, Hits](), cross_validated(self.precision, self._usual)
        for choice in np.unique(choices):
            (tried, setting), numbers = self._candidates[choice], np.flatnonzero(choices == choice)
            hits |= zip(numbers.tolist(), tried.rank(tried.queries.take(numbers), setting), strict=True)
        return [hits[number] for number in range(len(hits))]

    def rank_new(self, queries: Queries) -> list[Hits]:
        """Under the setting that all the judged queries choose."""
        tried, setting = self._candidates[_best_setting(self.precision, self._usual)]
        return tried.rank(queries, setting)
