"""Two questions of a formula: each term's effect, and the share that it predicts along a date or number."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.clusters import Clusters
from torchtopics.analysis.groups import heading
from torchtopics.analysis.questions.asking import Answered, Question, Sample, long_table, warn_of_gaps
from torchtopics.analysis.regression import Intervals, PooledRegression, q_values
from torchtopics.analysis.sandwich import Sandwich
from torchtopics.analysis.terms import Term, Terms
from torchtopics.corpus.metadata.design import INTERCEPT, learn_design, require_independent
from torchtopics.corpus.metadata.variables import in_years, kind_of, variable
from torchtopics.errors import InputError
from torchtopics.fitted.draws import Differences, Draw

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_N_POINTS, MOST_CURVES = 50, 20
_MOST_AVERAGED = 200  # values of the other covariates
_MOST_CROSSED = 20  # terms that the prior may cross with the weights


class _OfFormula(Question):
    pools_chains = True

    def __init__(self, sample: Sample, formula: str) -> None:
        self._sample, (self._design, matrix) = sample, learn_design(formula, sample.corpus)
        self._matrix, self._terms = matrix[sample.rows], Terms(self._design)
        require_independent(self._matrix, self._design.terms)
        self._regression = PooledRegression(self._matrix, sample.weights)
        self._sandwiches: dict[str | None, Sandwich] = {}
        allowed = self._matrix
        if sample.weighted_by:  # documents with other weights may have other topics
            crossed = allowed if allowed.shape[1] <= _MOST_CROSSED else np.ones((len(allowed), 1))
            allowed = np.hstack([allowed, crossed * np.log(sample.weights / sample.weights.mean())[:, None]])
        self.differences = Differences(design=sample.spread(allowed))

    def _candidates(self, terms: Iterable[Term]) -> list[Clusters]:
        """An interaction with party compares presidents too, though it varies within each."""
        choice, found = self._sample.clusters, list[Clusters]()
        for term in terms:
            found += choice.for_term(self._matrix[:, term.places], term.reads)
            for name in term.reads if len(term.reads) > 1 else ():
                found += (each for each in choice.for_column(name) if each.column not in term.reads)
        return sorted(found or [choice.for_no_term()], key=lambda each: each.size)

    def _chosen(self, candidates: list[Clusters], contrasts: np.ndarray) -> Clusters:
        """The coarsest that gives these contrasts an interval."""
        for clusters in candidates:
            if clusters.column not in self._sandwiches:
                self._sandwiches[clusters.column] = self._regression.clustered(clusters.numbers)
            if self._regression.can_measure(contrasts, self._sandwiches[clusters.column]):
                break
        return clusters

    def add(self, draw: Draw, chain: int) -> None:
        self._regression.add(draw.proportions[self._sample.rows], chain)


class Effects(_OfFormula):
    def __init__(self, sample: Sample, formula: str) -> None:
        super().__init__(sample, formula)
        self._each, terms = np.eye(len(self._design.terms)), self._terms.gathered()
        self._clusters = [
            (term.places, self._chosen(self._candidates([term]), self._each[term.places])) for term in terms
        ]
        if INTERCEPT in self._design.terms:
            self._clusters.append(([0], self._chosen(self._candidates(terms), self._each[:1])))

    def table(self, answered: Answered) -> "DataFrame":
        import pandas as pd

        terms, shape = self._design.terms, (len(self._each), len(answered.names))
        intervals, joint_p = Intervals(*np.zeros((len(Intervals._fields), *shape))), np.full(shape, np.nan)
        described: list[Any] = [None] * len(terms)
        for places, clusters in self._clusters:
            asked = self._each[places], self._sandwiches[clusters.column], answered.reliability
            for whole, part in zip(intervals, self._regression.intervals(*asked), strict=True):
                whole[places] = part
            joint_p[places] = self._regression.joint_p(*asked) if len(places) > 1 else intervals.p[places]
            for place in places:
                described[place] = clusters.described
        warn_of_gaps(intervals.se, terms)
        q = np.array([q_values(row) for row in intervals.p])
        values = intervals._asdict() | {"q": q, "joint_p": joint_p}
        values |= {"label": self._terms.labels(), **pd.DataFrame(described).to_dict("list")}
        if (n_chains := self._regression.n_chains) > 1:
            values |= {"chains_agreeing": self._regression.n_agreeing(self._each), "n_chains": n_chains}
        table = long_table(answered.names, pd.DataFrame({"term": terms}), values)
        return self._sample.noted(table, self._design.formula)


def _points(values: "Series") -> "Series":
    """Its own values if they are few, or else evenly spaced ones."""
    import pandas as pd

    if values.nunique() <= _N_POINTS:
        return values.drop_duplicates().sort_values()
    if kind_of(values) == "dates":
        return pd.Series(pd.date_range(values.min(), values.max(), _N_POINTS))
    return pd.Series(np.linspace(values.min(), values.max(), _N_POINTS))


class Predictions(_OfFormula):
    """Each group has a curve over its own range. The other covariates keep their values, and are averaged."""

    def __init__(self, sample: Sample, formula: str, over: str, by: str | None) -> None:
        import pandas as pd

        super().__init__(sample, formula)
        self._over, self._by, kinds = over, by, self._design.kinds
        for name in [over] if by is None else [over, by]:
            if name not in kinds:
                raise InputError(f"The formula has no column {name!r}. It has: {', '.join(kinds)}.")
        if kinds[over] == "groups" or over == by:
            raise InputError(f"over={over} must be a column of dates or numbers, other than that of by.")
        frame = self._design.frame(sample.corpus).iloc[sample.rows]
        along = variable(sample.corpus, over).iloc[sample.rows]
        groups = frame[by] if by else pd.Series(0, frame.index)
        if groups.nunique() > MOST_CURVES:
            raise InputError(f"by={by} has {groups.nunique():,} values, and the limit is {MOST_CURVES}.")
        points, parts, contrasts = _points(along), [], []
        for level, own in along.groupby(groups, observed=True):
            shown = points[points.between(own.min(), own.max())] if own.nunique() > 1 else own[:1]
            parts.append(pd.DataFrame({"level": level, "point": shown}))
            contrasts.append(self._mean_rows(frame, level, shown))
        self._rows, self._contrasts = pd.concat(parts, ignore_index=True), np.vstack(contrasts)

        # Where the first group has the same point, or -1.
        first = pd.Index(parts[0]["point"]).get_indexer(self._rows["point"])
        self._compared = np.flatnonzero((first >= 0) & (self._rows.index >= len(parts[0])))
        self._gaps = self._contrasts[self._compared] - self._contrasts[first[self._compared]]
        terms = [term for term in self._terms.gathered() if {over, by} & set(term.reads)]
        self._clusters = self._chosen(self._candidates(terms), np.vstack([self._contrasts, self._gaps]))

    def _mean_rows(self, frame: "DataFrame", level: Any, points: "Series") -> np.ndarray:
        """For each point, the mean row of the design if every document had that value and this level."""
        weights, alike = self._sample.weights, np.zeros(len(frame), int)
        if others := [name for name in frame if name not in (self._over, self._by)]:
            alike = frame.groupby(others, observed=True).ngroup().to_numpy()
        firsts, shares = np.unique(alike, return_index=True)[1], np.bincount(alike, weights) / weights.sum()
        if len(firsts) > _MOST_AVERAGED:  # their quantiles stand in for them
            quantiles = (np.arange(_MOST_AVERAGED) + 0.5) / _MOST_AVERAGED
            firsts = firsts[np.searchsorted(shares.cumsum(), quantiles)]
            shares = np.full(_MOST_AVERAGED, 1 / _MOST_AVERAGED)
        made = frame.iloc[np.tile(firsts, len(points))].copy()
        along = in_years(points) if kind_of(points) == "dates" else points
        made[self._over] = np.repeat(along.to_numpy(), len(firsts))
        if self._by:
            made.loc[:, self._by] = level
        return np.asarray(shares @ self._design.matrix_of(made).reshape(len(points), len(firsts), -1))

    def table(self, answered: Answered) -> "DataFrame":
        asked = self._sandwiches[self._clusters.column], answered.reliability
        shares = self._regression.intervals(self._contrasts, *asked)
        values: dict[str, Any] = {"share": shares.estimate.clip(0, 1), "se": shares.se}
        values |= {"low": shares.low.clip(0, 1), "high": shares.high.clip(0, 1)}
        rows = self._rows.set_axis([heading(self._by or ""), heading(self._over)], axis=1)
        if self._by:
            gaps = self._regression.intervals(self._gaps, *asked)
            for name, each in ("gap", gaps.estimate), ("gap_low", gaps.low), ("gap_high", gaps.high):
                values[name] = np.full_like(shares.se, np.nan)
                values[name][self._compared] = each
            values["against"] = self._rows["level"][0]
        shown = rows if self._by else rows.iloc[:, 1:]
        table = long_table(answered.names, shown, values | self._clusters.described)
        return self._sample.noted(table, self._design.formula)


def has_changing_gap(table: "DataFrame") -> bool:
    """Of predictions. Without an interaction each gap is constant, which a chart would show as a finding."""
    if "gap" not in table:
        return False
    gaps = table.groupby(["topic", table.columns[2]], observed=True)["gap"]
    return bool((gaps.max() - gaps.min() > 1e-9).any())
