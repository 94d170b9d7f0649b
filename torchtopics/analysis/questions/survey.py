"""All the questions that a run or a report asks of some columns and a formula."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from torchtopics.analysis.clusters import AUTO
from torchtopics.analysis.questions.asking import Question, Sample, answer
from torchtopics.analysis.questions.correlations import Correlations
from torchtopics.analysis.questions.effects import MOST_CURVES, Effects, Predictions
from torchtopics.analysis.questions.prevalence import Prevalence
from torchtopics.analysis.questions.wording import Wording, why_no_wording
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.corpus.metadata.variables import kind_of, variable
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_N_TOP_WORDS = 10


@dataclass(frozen=True)
class Asked:
    """``TopicModel.report`` describes these."""

    by: Sequence[str] = ()
    formula: str | None = None
    cluster: str | None = AUTO
    period: str | None = None
    weights: str | None = None
    correlations: bool = False

    def check(self) -> None:
        """Refuse what would do nothing."""
        if self.period and not self.by:
            raise InputError("period needs a column of dates to divide, as in by=date.")
        if self.weights and not (self.by or self.formula):
            raise InputError(
                "weights is for the shares of by or the effects of a formula, and neither is set."
            )
        if self.cluster not in (None, AUTO) and not (self.by or self.formula or self.correlations):
            raise InputError("cluster is for the intervals of by or of a formula, and neither is set.")


@dataclass(frozen=True)
class Findings:
    """The dictionaries have a table for each column."""

    effects: "DataFrame | None" = None
    correlations: "DataFrame | None" = None
    shares: dict[str, "DataFrame"] = field(default_factory=dict)
    predictions: dict[str, "DataFrame"] = field(default_factory=dict)
    wording: dict[str, "DataFrame"] = field(default_factory=dict)
    top_words: dict[str, "DataFrame"] = field(default_factory=dict)
    columns: Sequence[str] = ()  # of the metadata, that were asked about

    @property
    def tables(self) -> list["DataFrame"]:
        """Those with intervals."""
        tables = [self.effects, *self.predictions.values(), *self.shares.values(), *self.wording.values()]
        return [each for each in (*tables, self.correlations) if each is not None]


def _curves(sample: Sample, text: str) -> dict[str, Predictions]:
    """Over each of the formula's dates and numbers, by its first column of a few groups."""
    formula = Formula(text)
    columns = {name: variable(sample.corpus, name) for name in formula.columns}
    measured = [
        name
        for name, values in columns.items()
        if kind_of(values) != "groups" and values.nunique() > 2 and name in formula.numeric | formula.bare
    ]
    few = [
        name for name, values in columns.items() if name not in measured and values.nunique() <= MOST_CURVES
    ]
    return {name: Predictions(sample, text, name, few[0] if few else None) for name in measured}


class Survey:
    def __init__(self, corpus: Corpus, has_topics: np.ndarray, asked: Asked, seed: int) -> None:
        self._seed, self._single, self._shares = seed, dict[str, Question](), dict[str, Question]()
        self._curves, self._wording = dict[str, Predictions](), dict[str, Wording]()
        self._columns = list(
            dict.fromkeys([*asked.by, *(Formula(asked.formula).columns if asked.formula else ())])
        )
        if not (asked.by or asked.formula or asked.correlations):
            return
        unweighted = Sample(corpus, has_topics, asked.cluster)
        sample = Sample(corpus, has_topics, asked.cluster, asked.weights) if asked.weights else unweighted
        if asked.formula:
            self._single["effects"] = Effects(sample, asked.formula)
            self._curves = _curves(sample, asked.formula)
        if asked.correlations:
            self._single["correlations"] = Correlations(unweighted)
        dated = [name for name in asked.by if kind_of(variable(corpus, name)) == "dates"] or asked.by
        for name in asked.by:
            period = asked.period if name in dated else None
            self._shares[name] = Prevalence(sample, name, period)
            if (wording := Wording(unweighted, name, period, seed)).is_possible:
                self._wording[name] = wording

    def answer(self, applied: Applied) -> Findings:
        wording = {} if why_no_wording(applied) else self._wording
        kinds = self._single, self._shares, self._curves, wording
        questions: list[Question] = [question for kind in kinds for question in kind.values()]
        tables = iter(answer(applied, questions, self._seed) if questions else ())
        single, shares, curves, words = ({name: next(tables) for name in kind} for kind in kinds)
        top_words = {name: wording[name].top_words(table, _N_TOP_WORDS) for name, table in words.items()}
        return Findings(
            single.get("effects"), single.get("correlations"), shares, curves, words, top_words, self._columns
        )
