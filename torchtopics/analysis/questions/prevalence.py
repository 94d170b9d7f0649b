"""Each topic's mean share in each group or period.

A group that rests on too few clusters cannot show how much they vary, so it borrows that. In a trend it
takes the scatter of the nearest clusters about their line, and otherwise their scatter in the other groups.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from torchtopics.analysis.clusters import Clusters
from torchtopics.analysis.groups import Groups, trend_column
from torchtopics.analysis.questions.asking import Answered, Question, Sample, long_table, warn_of_gaps
from torchtopics.analysis.regression import Intervals, PooledRegression
from torchtopics.corpus.metadata.variables import as_numbers
from torchtopics.fitted.draws import Differences, Draw

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST_IN_TREND, _FEWEST_IN_GROUP = 5, 2  # clusters, for an interval of its own
_NEIGHBOURS = 15  # clusters that lend their scatter
_FEWEST_FREE = 3  # degrees of freedom, for that scatter
_MEAN = np.ones((1, 1))


class _Cells:
    """The part of each cluster that lies in each group."""

    def __init__(self, groups: np.ndarray, clusters: Clusters, weights: np.ndarray) -> None:
        cells, self.groups = clusters.cells(groups)
        sizes = np.bincount(cells, weights)
        self.counts = np.bincount(self.groups)
        self._to_means = sp.csr_matrix((weights / sizes[cells], (cells, np.arange(len(cells)))))
        # The variance of each group's mean, if each of its cells' is 1.
        self.variances = np.bincount(self.groups, (sizes / np.bincount(groups, weights)[self.groups]) ** 2)
        self._total, self._n_draws = np.zeros(1), 0

    def add(self, proportions: np.ndarray) -> None:
        self._total, self._n_draws = self._total + self._to_means @ proportions, self._n_draws + 1

    def means(self, of_groups: np.ndarray, reliability: np.ndarray) -> np.ndarray:
        """Without the pull of the prior, which is towards the group's mean."""
        centres = of_groups[self.groups]
        return np.asarray(centres + (self._total / self._n_draws - centres) / reliability)


def _scatter_about_line(places: np.ndarray, means: np.ndarray, at: float) -> tuple[np.ndarray, int]:
    """Of the nearest cells, with its degrees of freedom."""
    nearest = np.argsort(abs(places - at), kind="stable")[:_NEIGHBOURS]
    line = np.column_stack([np.ones(len(nearest)), places[nearest] - at])
    weights, _, rank, _ = np.linalg.lstsq(line, means[nearest])
    df = len(nearest) - int(rank)
    return ((means[nearest] - line @ weights) ** 2).sum(axis=0) / max(df, 1), df


class Prevalence(Question):
    def __init__(self, sample: Sample, by: str | Sequence[str], period: str | None = None) -> None:
        self._sample, self._groups = sample, Groups(sample.corpus, sample.rows, by, period)
        groups, weights = self._groups, sample.weights
        self._along = trend_column(groups.table.iloc[:, :-1])
        for self._clusters in sample.clusters.for_term(groups.numbers, groups.columns):
            if self._along or self._clusters.size >= len(groups) + _FEWEST_FREE:
                break
        self._members = groups.members()
        self._means = [PooledRegression(np.ones((len(each), 1)), weights[each]) for each in self._members]
        self._sandwiches = [
            mean.clustered(self._clusters.numbers[each])
            for mean, each in zip(self._means, self._members, strict=True)
        ]
        self._cells = _Cells(groups.numbers, self._clusters, weights)
        fewest = _FEWEST_IN_TREND if self._along else _FEWEST_IN_GROUP
        self._thin = np.flatnonzero(self._cells.counts < fewest)
        strata = groups.numbers
        if sample.weighted_by:  # documents with other weights may have other topics
            strata = np.unique(2 * strata + (weights > np.median(np.unique(weights))), return_inverse=True)[1]
        self.differences = Differences(groups=sample.spread(strata))

    def add(self, draw: Draw, chain: int) -> None:
        proportions = draw.proportions[self._sample.rows]
        for mean, members in zip(self._means, self._members, strict=True):
            mean.add(proportions[members])
        if len(self._thin):
            self._cells.add(proportions)

    def _scatters(self, shares: np.ndarray, reliability: np.ndarray) -> list[tuple[np.ndarray, int]]:
        """For each thin group: the variance of a cluster's mean, and its degrees of freedom."""
        cells, means, table = self._cells, self._cells.means(shares, reliability), self._groups.table
        if self._along is None:
            df = len(means) - len(shares)
            return [(((means - shares[cells.groups]) ** 2).sum(axis=0) / max(df, 1), df)] * len(self._thin)
        along, others = table[self._along], list(table.columns.drop([self._along, "n_documents"]))
        places = as_numbers(along)
        series = table.groupby(others, observed=True).ngroup().to_numpy() if others else np.zeros(len(table))
        scatters = []
        for group in self._thin:
            own = series[cells.groups] == series[group]
            scatters.append(_scatter_about_line(places[cells.groups[own]], means[own], places[group]))
        return scatters

    def table(self, answered: Answered) -> "DataFrame":
        means, reliability = self._means, answered.reliability
        parts = (
            mean.intervals(_MEAN, each, reliability)
            for mean, each in zip(means, self._sandwiches, strict=True)
        )
        shares, se, _, _, df, _ = map(np.vstack, zip(*parts, strict=True))
        bands = np.full(len(means), "own", object)
        scatters = self._scatters(shares, reliability) if len(self._thin) else []
        for group, (scatter, free) in zip(self._thin, scatters, strict=True):
            if free >= _FEWEST_FREE:
                least = means[group].intervals(_MEAN, means[group].independent, reliability).se[0]
                se[group], df[group] = np.fmax(np.sqrt(scatter * self._cells.variances[group]), least), free
                bands[group] = "trend" if self._along else "other groups"
        intervals, table = Intervals.of(shares, se**2, df), self._groups.table
        warn_of_gaps(intervals.se, table.iloc[:, :-1].astype(str).agg(", ".join, axis=1).tolist())
        values: dict[str, object] = {
            "share": shares,
            "se": intervals.se,
            "low": intervals.low.clip(0, 1),
            "high": intervals.high.clip(0, 1),
        }
        values |= self._clusters.described | {"band": bands} | self._groups.described
        return self._sample.noted(long_table(answered.names, table, values))
