"""Questions about topics and metadata. Making one checks it; one set of draws can answer several."""

import logging
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from torchtopics import checks
from torchtopics.analysis.groups import grouping
from torchtopics.analysis.regression import Intervals, PooledRegression
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.design import Design, learn_design, require_independent
from torchtopics.corpus.metadata.variables import kind_of, variable
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_MOST_GROUPS = 2000
_NOTABLE_SHRINKAGE = 0.05
_OWN_COLUMNS = ("topic", "name", "share", "se", "low", "high", "n_documents")


class Question(Protocol):
    about: str  # the formula or columns, for messages

    def add(self, proportions: np.ndarray) -> None: ...

    def table(self, names: list[str]) -> "DataFrame": ...

    def is_modelled(self, design: Design | None) -> bool:
        """Whether the model's prior allows for the differences that are asked about."""


def _with_words(corpus: Corpus) -> np.ndarray:
    rows = np.flatnonzero(corpus.has_words)
    if len(rows) < 2:
        raise InputError("An interval needs at least two documents with words that the model knows.")
    return rows


def _clusters(corpus: Corpus, cluster: str | None) -> np.ndarray:
    if cluster is None:
        return np.arange(len(corpus))
    numbers = variable(corpus, cluster).factorize()[0]
    if not numbers.max():
        raise InputError(f"cluster={cluster} puts every document in one cluster.")
    return np.asarray(numbers)


def _long_table(names: list[str], rows: "DataFrame", intervals: Intervals) -> "DataFrame":
    """A row for each topic with each of the ``rows``."""
    import pandas as pd

    topics = pd.DataFrame({"topic": range(len(names)), "name": names})
    table = topics.merge(rows, how="cross")
    return table.assign(**{name: values.T.ravel() for name, values in intervals._asdict().items()})


def _warn_of_gaps(intervals: Intervals, labels: Sequence[object]) -> None:
    lacking = [str(label) for label, row in zip(labels, intervals.se, strict=True) if np.isnan(row[0])]
    if lacking:
        warnings.warn(
            f"{len(lacking):,} of {len(labels):,} estimates have no interval, since they rest on a single "
            f"document or cluster; the first is {lacking[0]}.",
            stacklevel=5,
        )


class Effects:
    def __init__(self, corpus: Corpus, formula: str, cluster: str | None = None) -> None:
        self.about, self._corpus, self._rows = formula, corpus, _with_words(corpus)
        design, self._matrix = learn_design(formula, corpus)
        require_independent(self._matrix[self._rows], design.terms)
        self._terms = design.terms
        self._regression = PooledRegression(self._matrix[self._rows], _clusters(corpus, cluster)[self._rows])

    def add(self, proportions: np.ndarray) -> None:
        self._regression.add(proportions[self._rows])

    def table(self, names: list[str]) -> "DataFrame":
        import pandas as pd

        intervals = self._regression.intervals()
        _warn_of_gaps(intervals, self._terms)
        return _long_table(names, pd.DataFrame({"term": self._terms}), intervals)

    def is_modelled(self, design: Design | None) -> bool:
        if design is None:
            return bool(np.ptp(self._matrix, axis=0).max() == 0)
        own = design.matrix(self._corpus)
        left = self._matrix - own @ np.linalg.lstsq(own, self._matrix)[0]
        return bool((left.var(axis=0) <= 0.01 * self._matrix.var(axis=0) + 1e-12).all())


class Prevalence:
    def __init__(
        self, corpus: Corpus, by: str | Sequence[str], cluster: str | None = None, period: str | None = None
    ) -> None:
        import pandas as pd

        self._by = [by] if isinstance(by, str) else list(by) if np.iterable(by) else []
        if not self._by or not all(isinstance(each, str) for each in self._by):
            raise InputError(f"by must name a column of the metadata, or list several; not {by!r:.60}.")
        self.about, rows = " + ".join(self._by), _with_words(corpus)
        clusters = _clusters(corpus, cluster)
        frame = pd.DataFrame(
            {
                f"{name}_" if name in _OWN_COLUMNS else name: grouping(
                    corpus, name, period, clusters.max() + 1
                )
                for name in self._by
            }
        ).iloc[rows]
        if period is not None and not any(kind_of(values) == "dates" for _, values in frame.items()):
            raise InputError(f"period={period} would do nothing, since {self.about} holds no dates.")
        groups = frame.groupby(list(frame.columns), observed=True)
        if groups.ngroups > _MOST_GROUPS:
            raise InputError(
                f"{self.about} makes {groups.ngroups:,} groups, and the limit is {_MOST_GROUPS:,}."
            )
        self._groups = groups.size().rename("n_documents").reset_index()
        in_order = rows[np.argsort(groups.ngroup().to_numpy(), kind="stable")]
        self._members = np.split(in_order, np.cumsum(self._groups["n_documents"].to_numpy())[:-1])
        self._means = [PooledRegression(np.ones((len(each), 1)), clusters[each]) for each in self._members]

    def add(self, proportions: np.ndarray) -> None:
        for mean, members in zip(self._means, self._members, strict=True):
            mean.add(proportions[members])

    def table(self, names: list[str]) -> "DataFrame":
        parts = zip(*(mean.intervals() for mean in self._means), strict=True)
        intervals = Intervals(*map(np.vstack, parts))
        _warn_of_gaps(intervals, self._groups.iloc[:, :-1].astype(str).agg(", ".join, axis=1).tolist())
        intervals = intervals._replace(low=intervals.low.clip(0, 1), high=intervals.high.clip(0, 1))
        return _long_table(names, self._groups, intervals).rename(columns={"estimate": "share"})

    def is_modelled(self, design: Design | None) -> bool:
        return design is not None and set(self._by) <= set(design.kinds)


class _Shrinkage:
    """The share of the differences between documents that their words leave to the prior.

    It is one less the correlation of a document's proportions in two far-apart draws.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self.share = rows, 0.0
        self._first: np.ndarray | None = None

    def add(self, proportions: np.ndarray) -> None:
        centred = proportions[self._rows] - proportions[self._rows].mean(axis=0)
        self._first = centred if self._first is None else self._first
        self.share = float(((self._first - centred) ** 2).sum() / (2 * (centred**2).sum() + 1e-30))


def answer(applied: Applied, questions: Sequence[Question], seed: int) -> list["DataFrame"]:
    """A table for each question. The questions are about the same corpus."""
    checks.whole("random_state", seed, 0, 2**32 - 1)
    model, corpus = applied.model, applied.corpus
    rows = _with_words(corpus)
    if len(rows) < len(corpus):
        logger.warning(
            f"{len(corpus) - len(rows):,} documents with no known words are left out of the estimates."
        )
    shrinkage = _Shrinkage(rows)

    def use(proportions: np.ndarray) -> None:
        shrinkage.add(proportions)
        for question in questions:
            question.add(proportions)

    applied.for_each_draw(seed, use)
    for question in questions:
        if shrinkage.share > _NOTABLE_SHRINKAGE and not question.is_modelled(model.fit_.design):
            warnings.warn(
                f"The documents are short, and the model's covariates lack {question.about}, so differences "
                f"can shrink by about {shrinkage.share:.0%} and intervals may miss the truth. "
                f'Fit LDA with covariates="{question.about}".',
                stacklevel=3,
            )
    return [question.table(model.topic_names_) for question in questions]


class Findings(NamedTuple):
    effects: "DataFrame | None"
    shares: dict[str, "DataFrame"]  # by each column


class Survey:
    """The effects of a formula, and the shares by each of some columns in turn. Either may be left out."""

    def __init__(
        self, corpus: Corpus, formula: str | None, by: Sequence[str], cluster: str | None, period: str | None
    ) -> None:
        self._effects = [Effects(corpus, formula, cluster)] if formula else []
        dated = [name for name in by if kind_of(variable(corpus, name)) == "dates"] or by
        self._shares = {
            name: Prevalence(corpus, name, cluster, period if name in dated else None) for name in by
        }

    def answer(self, applied: Applied, seed: int) -> Findings:
        questions: list[Question] = [*self._shares.values(), *self._effects]
        tables = answer(applied, questions, seed) if questions else []
        return Findings(tables.pop() if self._effects else None, dict(zip(self._shares, tables, strict=True)))
