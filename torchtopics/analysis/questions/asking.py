"""What all questions share: their documents, their draws and the shape of their tables."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from torchtopics import checks
from torchtopics.analysis.clusters import DOCUMENTS, SHARE_OF, ClusterChoice
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.variables import kind_of, variable
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import Differences, Draw

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_LEAST_RELIABLE = 0.3  # corrections divide by it, and lower estimates are mostly noise
_INFERRED = ("se", "low", "high", "df", "p", "q", "joint_p", "gap_low", "gap_high")


class Sample:
    """The documents that count: those that have topics, and a weight above 0."""

    def __init__(
        self, corpus: Corpus, has_topics: np.ndarray, cluster: str | None, weights: str | None = None
    ) -> None:
        self.corpus, self.rows = corpus, np.flatnonzero(has_topics)
        self.weights, self.weighted_by = np.ones(len(self.rows)), weights
        if weights is not None:
            values = variable(corpus, weights)
            if kind_of(values) != "numbers" or (values < 0).any():
                raise InputError(f"weights={weights} must be a column of numbers, none of them negative.")
            self.rows = self.rows[values.to_numpy()[self.rows] > 0]
            self.weights = values.to_numpy(float)[self.rows]
        if len(self.rows) < 2:
            raise InputError("An interval needs at least two documents with words that the model knows.")
        self.clusters = ClusterChoice(corpus, self.rows, cluster, ignored=weights)

    def noted(self, table: "DataFrame", formula: str | None = None) -> "DataFrame":
        """With what the methods paragraph needs and the columns do not say."""
        table.attrs = {"formula": formula, "weights": self.weighted_by}
        return table

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A row for every document of the corpus. Those that do not count get the first one's."""
        out = np.repeat(values[:1], len(self.corpus), axis=0)
        out[self.rows] = values
        return out


class Answered(NamedTuple):
    """What a question needs for its table, besides the draws."""

    names: list[str]  # the topics'
    reliability: np.ndarray  # (K,): the part of the differences between documents that their words show


class Question:
    pools_chains = False  # or else it is about the reported one
    differences = Differences()

    def prepare(self, applied: Applied) -> None:
        """Before the first draw."""

    def add(self, draw: Draw, chain: int) -> None:
        raise NotImplementedError

    def table(self, answered: Answered) -> "DataFrame":
        raise NotImplementedError


def long_table(names: list[str], rows: "DataFrame", values: dict[str, Any]) -> "DataFrame":
    """A row for each topic with each of the ``rows``. An array of ``values`` is (rows, K) or (rows,)."""
    import pandas as pd

    table = pd.DataFrame({"topic": range(len(names)), "name": names}).merge(rows, how="cross")
    for name, each in values.items():
        if np.ndim(each) == 2:
            table[name] = each.T.ravel()
        else:
            table[name] = np.tile(each, len(names)) if np.ndim(each) else each
    return table


def warn_of_gaps(se: np.ndarray, labels: Sequence[object]) -> None:
    lacking = [str(label) for label, row in zip(labels, se, strict=True) if np.isnan(row[0])]
    if lacking:
        warnings.warn(
            f"{len(lacking):,} of {len(labels):,} estimates have no interval, since they rest on a single "
            f"document or cluster; the first is {lacking[0]}.",
            stacklevel=5,
        )


class _Reliability:
    """The correlation between two draws of how far a document lies from its prior."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self._n_draws = rows, 0
        self._sum, self._squares = np.zeros(1, np.float32), np.zeros(1)

    def add(self, draw: Draw) -> None:
        residuals = (draw.proportions - draw.expected)[self._rows]
        self._sum, self._squares = self._sum + residuals, self._squares + (residuals**2).sum(axis=0)
        self._n_draws += 1

    def value(self) -> np.ndarray:
        if self._n_draws == 1:
            return np.ones(len(self._squares))
        products = ((self._sum**2).sum(axis=0) - self._squares) / (self._n_draws - 1)
        return np.asarray((products / (self._squares + 1e-30)).clip(_LEAST_RELIABLE, 1))


def _draw_for(applied: Applied, questions: list[Question], chain: int, seed: int) -> np.ndarray:
    """The questions have the same differences. Returns the draws' reliability."""
    reliability = _Reliability(np.flatnonzero(applied.has_topics))

    def use(draw: Draw) -> None:
        reliability.add(draw)
        for question in questions:
            question.add(draw, chain)

    applied.for_each_draw(questions[0].differences, seed + chain, use)
    return reliability.value()


def answer(applied: Applied, questions: Sequence[Question], seed: int) -> list["DataFrame"]:
    """A table for each question, which is the same whatever else is asked."""
    checks.whole("random_state", seed, 0, 2**32 - 1)
    model, best = applied.model, applied.model.fit_.best
    if n_empty := int((~applied.has_topics).sum()):
        or_dropped = ", or whose main topic was dropped," * model.fit_.has_dropped
        logger.warning(
            f"{n_empty:,} documents with no known words{or_dropped} are left out of the estimates."
        )
    alike, answered = defaultdict(list), {}
    for question in questions:
        question.prepare(applied)
        alike[question.differences.key].append(question)
    chains = list(applied.chains()) if model.fit_.n_chains > 1 else [applied]
    for key, together in alike.items():
        answered[key] = Answered(model.topic_names_, _draw_for(chains[best], together, 0, seed))
        if pooling := [each for each in together if each.pools_chains]:
            for number, other in enumerate(chains[:best] + chains[best + 1 :], 1):
                _draw_for(other, pooling, number, seed)
    tables = [question.table(answered[question.differences.key]) for question in questions]
    if model.has_one_topic_a_text:
        tables = [each.assign(**{SHARE_OF: DOCUMENTS}) for each in tables]
    if applied.can_draw:
        return tables
    needs = " without the documents' embeddings" * model.reads_embeddings
    logger.warning(f"There are no intervals, since {type(model).__name__} cannot be trained further{needs}.")
    return [table.assign(**{name: np.nan for name in _INFERRED if name in table}) for table in tables]
