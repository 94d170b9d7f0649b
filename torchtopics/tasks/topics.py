"""The quality of the topics themselves: held-out perplexity, coherence and diversity."""

import logging
import warnings
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from torchtopics import checks
from torchtopics.analysis.clusters import AUTO, ClusterChoice
from torchtopics.analysis.coherence import absent, npmi
from torchtopics.core.matrices import has_negatives
from torchtopics.corpus import Corpus
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.completion import completion_perplexity, perplexity_of
from torchtopics.fitted.inputs import aligned_corpus
from torchtopics.fitted.words import top_columns
from torchtopics.io.files import quietly
from torchtopics.models import TopicModel
from torchtopics.tasks.base import FEWEST_SCORED, Metrics, Result, Task

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 5000
_MOST_TOKENS_IN_FULL = 10**6  # of a corpus. A larger one's quick fit has at least as many
_TOKENS_A_TOPIC, _MOST_SAMPLED_TOKENS = 10**4, 10**7  # of that fit
_UNKNOWN_HISTORY = (
    "It is not known which documents this model has seen, so the perplexity is that of a separate fit on the "
    "task's own documents. If all of them are new to the model, use model.perplexity(documents)."
)


class _Trial(NamedTuple):
    """A model, held-out documents that it has not seen, and the words' counts in those that it has."""

    model: TopicModel
    held_out: Corpus
    word_totals: np.ndarray


def _whole_clusters(numbers: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The places of random clusters: about so many, and at least one cluster but not all."""
    order = rng.permutation(numbers.max() + 1)
    totals = np.bincount(numbers)[order].cumsum()[:-1]
    return np.flatnonzero(np.isin(numbers, order[: np.abs(totals - size).argmin() + 1]))


def _drawn(corpus: Corpus, counted: np.ndarray, share: float, cluster: str | None, seed: int) -> np.ndarray:
    """That share of the documents, in whole clusters; or else of those that are ``counted``, one by one."""
    signed = has_negatives(corpus.counts)
    usable, rng = np.flatnonzero((corpus.lengths >= 2) & counted & (not signed)), np.random.default_rng(seed)
    size = min(int(share * len(corpus)), _MOST_HELD_OUT, max(len(usable) - 1, 0))
    if cluster is not None and size:
        clusters = ClusterChoice(corpus, np.arange(len(corpus)), cluster).for_holding_out()
        if clusters.column:
            logger.info(f"Whole clusters are held out, by {clusters.column} ({clusters.size:,} clusters).")
            return _whole_clusters(clusters.numbers, size, rng)
    return np.sort(rng.choice(usable, min(size, max(int(share * counted.sum()), 1)), replace=False))


def _train_before_7(held_out: float, cluster: str | None, seed: int, corpus: Corpus) -> Corpus:
    """What a checkpoint of an earlier format was trained on, when copies and clusters went unnoticed."""
    drawn = _drawn(corpus, np.ones(len(corpus), bool), held_out, None if cluster == AUTO else cluster, seed)
    return corpus[np.delete(np.arange(len(corpus)), drawn)]


class TopicQuality(Task):
    """Perplexity by document completion, if the model has word probabilities; NPMI; diversity.

    Perplexity is never measured on a document that the model has seen. If it has seen most of the held-out
    ones, as after ``run``, a separate fit with its settings is made without them, and scored in its place.
    The metrics then hold ``perplexity_from_separate_fit``. Above a million tokens that is a quick fit on a
    sample, and they also hold ``perplexity_from_quick_fit``. A text is held out with its copies.

    Parameters
    ----------
    held_out : float
        The share of documents that perplexity is measured on, 5,000 at most. With 0 there is none.
    n_top : int
        The top words of a topic that NPMI and diversity look at.
    cluster : "auto", a column or None
        A column, such as the speech of each passage, whose documents are held out together. "auto" looks
        for one.
    """

    headline = "perplexity"

    def __init__(
        self,
        corpus: Any,
        *,
        held_out: float = 0.1,
        n_top: int = 10,
        cluster: str | None = AUTO,
        seed: int = 0,
    ) -> None:
        super().__init__(corpus, seed)
        self.held_out = checks.number("held_out", held_out, 0, 0.9)
        self.n_top = checks.whole("n_top", n_top, 2, 100)
        self.cluster, originals = cluster, self.corpus.originals
        drawn = _drawn(self.corpus, self.corpus.is_original, self.held_out, cluster, self.seed)
        self._held_out = np.flatnonzero(np.isin(originals, originals[drawn]))
        if len(self._held_out) == len(self.corpus):  # the other clusters hold nothing but copies
            self._held_out = drawn = drawn[:0]
        different = np.sort(drawn[np.unique(originals[drawn], return_index=True)[1]])
        scored = different if len(different) >= FEWEST_SCORED else self._held_out
        self.scored = scored[self.corpus.lengths[scored] >= 2]

    def _without_held_out(self, corpus: Corpus) -> Corpus:
        return corpus[np.delete(np.arange(len(corpus)), self._held_out)] if len(self._held_out) else corpus

    @cached_property
    def train(self) -> Corpus:
        train = self._without_held_out(self.corpus)
        if train is not self.corpus:
            train.origin = replace(
                train.origin,
                cut_from=(self.corpus, partial(_train_before_7, self.held_out, self.cluster, self.seed)),
            )
        return train

    @property
    def final_train(self) -> Corpus:
        return self.corpus

    @property
    def _is_large(self) -> bool:
        return bool(self.corpus.lengths.sum() > _MOST_TOKENS_IN_FULL)

    def _separately(self, model: TopicModel, corpus: Corpus, held_out: Corpus) -> _Trial:
        logger.info(
            f"Making a {'quick' if self._is_large else 'separate'} fit without {len(self._held_out):,} "
            "documents, to measure perplexity."
        )
        if model.reads_embeddings and corpus.embeddings is None:
            corpus = corpus.with_embeddings(model.features_of(corpus))
        rows = np.random.default_rng(self.seed).permutation(np.delete(np.arange(len(corpus)), self._held_out))
        n_tokens = np.clip(_TOKENS_A_TOPIC * model.n_topics_, _MOST_TOKENS_IN_FULL, _MOST_SAMPLED_TOKENS)
        n_sampled = corpus.lengths[rows].cumsum().searchsorted(n_tokens) + 1
        others = corpus[np.sort(rows[:n_sampled])]
        others.origin = replace(others.origin, texts=None)  # its topics need no names
        with (
            warnings.catch_warnings(action="ignore"),
            quietly(),
        ):  # the model's own fit gave those that matter
            return _Trial(model.stand_in(quick=self._is_large).fit(others), held_out, others.word_totals)

    def _trial(self, model: TopicModel, corpus: Corpus, may_fit: bool = True) -> _Trial | None:
        """``corpus`` is the task's, over the model's words."""
        if not len(self.scored) or not model.has_probabilities:
            return None
        held_out, trained = corpus[self.scored], model.fit_.trained
        totals = corpus.word_totals - corpus[self._held_out].word_totals
        if trained.fingerprint != corpus.fingerprint and not trained.continued:
            others = self.train if corpus is self.corpus else self._without_held_out(corpus)
            if trained.fingerprint == others.fingerprint:
                return _Trial(model, held_out, totals)
        # Another tokenizer's counts do not show which of these texts they came from.
        is_comparable = model.text_settings_ or model.vocabulary_ in (None, self.corpus.vocabulary)
        seen = trained.has_seen(held_out) if is_comparable else None
        if seen is not None and seen.mean() < 0.5:
            return _Trial(model, held_out[~seen], totals)
        if not may_fit:
            return None
        if seen is None and trained.fingerprint != corpus.fingerprint:
            warnings.warn(_UNKNOWN_HISTORY, stacklevel=1)
        return self._once(model.fit_, lambda: self._separately(model, corpus, held_out))

    def prepare(self, model: TopicModel) -> None:
        self._trial(model, aligned_corpus(self.corpus, model))

    def _metrics(self, model: TopicModel, may_fit: bool) -> Metrics:
        corpus, metrics = aligned_corpus(self.corpus, model), {}
        if trial := self._trial(model, corpus, may_fit):
            metrics["perplexity"] = perplexity_of(Applied(trial.model, trial.held_out))
            if trial.model is not model:
                metrics["perplexity_from_separate_fit"] = 1.0
                metrics |= {"perplexity_from_quick_fit": 1.0} if self._is_large else {}
        with (runtime := model.runtime()).computing():
            top = top_columns(model.components_, self.n_top, runtime.device)
        metrics["npmi"] = float(npmi(top, corpus.counts).mean())
        metrics["npmi_absent_words"] = float(absent(top, corpus).sum())
        metrics["diversity"] = len(np.unique(top)) / top.size
        return metrics

    def quick_metrics(self, model: TopicModel) -> Metrics:
        return self._metrics(model, may_fit=False)

    def measure(self, model: TopicModel) -> Result:
        return Result(self._metrics(model, may_fit=True))

    def baselines(self, model: TopicModel) -> Metrics:
        if not (trial := self._trial(model, aligned_corpus(self.corpus, model))):
            return {}
        totals = trial.word_totals[None] + 0.5
        perplexity = completion_perplexity(
            trial.held_out.counts, totals / totals.sum(), lambda seen: np.ones((seen.shape[0], 1))
        )
        return {"unigram_perplexity": perplexity}
