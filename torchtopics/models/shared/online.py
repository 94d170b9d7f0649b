"""Learning from one batch after another.

The model remembers each topic's expected word counts. A batch is fitted for a few iterations with
those counts added to its own, over its own words only, so the work hardly grows with the vocabulary.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from torch.utils.data import DataLoader

from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import over_own_words
from torchtopics.core.training.loop import Training
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, unchecked
from torchtopics.corpus.documents import first_field
from torchtopics.corpus.vocabulary import NoWords
from torchtopics.fitted.arrays import Array, add
from torchtopics.fitted.changes import meanings_of, without_stale_names
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.inputs import extend_vocabulary, to_corpus
from torchtopics.fitted.trained import Trained
from torchtopics.models.base import TopicModel

logger = logging.getLogger(__name__)

_ITERATIONS = 2
_WORTH_THREADS = 2**20  # entries times topics; a smaller batch takes longer to hand round than to fit
# Early batches were assigned by poor topics. So a topic's size grows by only this share of the tokens
# that it gets, and its counts are scaled to that. A topic that a batch does not use forgets nothing.
_GROWTH = 0.25

Fitted = dict[str, np.ndarray]  # attributes by name, each with a leading chain axis


class Batch(NamedTuple):
    """Documents over the words that they use, and a last column that stands for all other words."""

    corpus: Corpus
    words: np.ndarray
    whole: Corpus  # over the model's vocabulary


def _is_matrix(data: Any) -> bool:
    return isinstance(data, Corpus) or getattr(data, "ndim", 1) == 2


def _batches_of(data: Any) -> Iterator[Any]:
    """A DataLoader is a stream of batches, and so are several matrices or corpora. All else is one batch."""
    if isinstance(data, DataLoader):
        return map(first_field, data)
    if isinstance(data, Iterator):
        first = next(data, None)
        if first is None:
            return iter(())
        return chain([first], data) if _is_matrix(first) else iter([[first, *data]])
    if isinstance(data, list | tuple) and data and all(map(_is_matrix, data)):
        return iter(data)
    return iter([first_field(data)])


def _over_own_words(corpus: Corpus) -> Batch:
    narrow, words = over_own_words(corpus.counts, n_spare=1)
    return Batch(unchecked(narrow, None, Origin()), words, corpus)


def _is_online(model: "OnlineModel") -> bool:
    if reason := model.why_not_online():
        raise AttributeError(reason)
    return True


class OnlineModel(TopicModel):
    """A model that has ``partial_fit``."""

    # Each topic's summed share of all batches' documents or, if the model keeps none, of their tokens.
    topic_totals_ = Array("K", merge=add, optional=True)

    def why_not_online(self) -> str | None:
        return None

    def _remembered(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        """A new array of the topics' expected word counts, (C, K, V), and each count's prior, (C,)."""
        raise NotImplementedError

    def _batch_recipe(self, batch: Batch, fitted: Fitted) -> Recipe:
        raise NotImplementedError

    def _counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        """The earlier counts plus the batch's, over the batch's columns."""
        raise NotImplementedError

    def _from_counts(self, counts: np.ndarray, batch: Batch, fitted: Fitted) -> Fitted:
        """The attributes that follow from the new counts."""
        raise NotImplementedError

    @available_if(_is_online)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch of documents, and keep what the earlier ones taught.

        ``X`` may also be a ``DataLoader``, or several matrices or corpora; each is then a batch. The
        first batch of an unfitted model goes to ``fit``, so seed words and learned priors come from
        it alone. Afterwards new words are appended to the vocabulary, ``doc_topic_`` is the last
        batch's, ``n_iter_`` grows by one a batch, and ``history_`` sums the batches' objectives. A batch
        without words is skipped.
        """
        self._check_settings()
        for documents in _batches_of(X):
            try:
                self._take_batch(documents)
            except NoWords:
                logger.warning("A batch has no words that count, and is skipped.")
        return self

    def _take_batch(self, documents: Any) -> None:
        is_first = not self.__sklearn_is_fitted__()
        if is_first:
            corpus = to_corpus(documents)
        else:  # a word that is rare in one batch need not be rare in the stream
            corpus = extend_vocabulary(to_corpus(documents, self.text_settings_, min_df=1), self)
        if not corpus.counts.nnz:
            raise NoWords
        if is_first:
            self.fit(corpus)
        else:
            self._check_corpus(corpus)
            self._learn_batch(_over_own_words(corpus))

    def _totals_with(self, learned: Fitted, batch: Batch, gained: np.ndarray) -> np.ndarray:
        """``topic_totals_`` after this batch, in which the topics gained so many tokens."""
        fit = self.fit_
        if learned["doc_topic_"].size and fit.arrays["doc_topic_"].size:
            first = fit.document_totals()
            added = learned["doc_topic_"][:, batch.whole.has_words].sum(axis=1, dtype=float)
        else:
            first, added = self._remembered(fit.arrays)[0].sum(axis=2, dtype=float), gained
        return np.asarray(fit.arrays.get("topic_totals_", first) + added)

    def _learn_batch(self, batch: Batch) -> None:
        self._require_same_topics()
        result = self.fit_.result
        counts, prior = self._remembered(result.fitted)
        n_chains, n_topics, n_known = counts.shape
        if n_known < batch.whole.shape[1]:
            counts = np.pad(counts, [(0, 0), (0, 0), (0, batch.whole.shape[1] - n_known)])
        sizes, own = counts.sum(axis=2), counts.take(batch.words, axis=2)
        # The last column also takes the other words' priors, less the one that it gets anyway.
        others_priors = prior[:, None] * (counts.shape[2] - len(batch.words) - 1)
        others = np.maximum(sizes - own.sum(axis=2), 0) + others_priors
        earlier = np.concatenate([own, np.maximum(others, 0)[..., None]], axis=2, dtype=np.float32)
        topics = earlier + prior[:, None, None]
        topics /= topics.sum(axis=2, keepdims=True) + 1e-30

        start = Start(result.seed, n_chains, n_topics, topics=topics, earlier_counts=earlier.swapaxes(1, 2))
        recipe = replace(self._batch_recipe(batch, result.fitted), keep_documents=self.keep_documents)
        runtime = self.runtime()
        if batch.corpus.counts.nnz * n_chains * n_topics < _WORTH_THREADS:
            runtime = replace(runtime, n_threads=1)
        learned = Training(recipe, batch.corpus, start, runtime).run(_ITERATIONS, 0, lambda step: False)

        grown = self._counts_of_batch(learned.fitted, sizes)[..., :-1]
        gained = np.maximum(grown.sum(axis=2) - own.sum(axis=2), 0)
        counts[..., batch.words] = grown
        counts *= ((sizes + _GROWTH * gained + 1e-30) / (sizes + gained + 1e-30))[..., None]
        history = result.fitted["history_"]
        fitted = learned.fitted | self._from_counts(counts, batch, result.fitted)
        fitted["topic_totals_"] = self._totals_with(learned.fitted, batch, gained)
        fitted["history_"] = np.hstack([history, history[:, -1:] + learned.fitted["history_"][:, -1:]])
        steps = np.append(result.history_iter, result.n_iter + 1)
        result = replace(learned, fitted=fitted, history_iter=steps, n_iter=result.n_iter + 1)
        whole, fit = batch.whole, self.fit_
        trained = Trained.on(whole, None).after(fit.trained)
        grown_fit = Fit(result, whole.vocabulary, whole.origin.settings or fit.text, trained, fit.names)
        kept: dict[str, Any] = {"phrases": fit.phrases, "kept_tree": fit.named_tree, "moved": fit.moved}
        kept["seeding"] = self.seeding_
        self.adopt(without_stale_names(replace(grown_fit, meanings=meanings_of(fit), **kept)))
