"""Learning from one batch after another.

The model remembers each topic's expected word counts. A batch is fitted for a few iterations with
those counts added to its own, over its own words only, so the work hardly grows with the vocabulary.
The fitted tables are made from the counts when they are next read.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.metaestimators import available_if
from torch.utils.data import DataLoader

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import used_columns
from torchtopics.core.training.loop import Training
from torchtopics.corpus import Corpus
from torchtopics.corpus.documents import first_field
from torchtopics.corpus.vocabulary import NoWords
from torchtopics.fitted.arrays import Array, add
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.inputs import extend_vocabulary, to_corpus
from torchtopics.fitted.trained import Trained
from torchtopics.methods.base import Fitted, Online, OwnWords
from torchtopics.models.base import TopicModel
from torchtopics.models.shared.first_topics import require_same_number
from torchtopics.models.workbench import carried_over, without_stale_names

logger = logging.getLogger(__name__)

_ITERATIONS = 2
_WORTH_THREADS = 2**20  # entries times topics; a smaller batch takes longer to hand round than to fit
# Early batches were assigned by poor topics. So a topic's size grows by only this share of the tokens
# that it gets, and its counts are scaled to that. A topic that a batch does not use forgets nothing.
_GROWTH = 0.25
_NOTABLE_DRIFT = 0.02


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


def _over_own_words(corpus: Corpus) -> OwnWords:
    words, places = used_columns(corpus.counts.indices, corpus.shape[1])
    narrow = sp.csr_matrix((corpus.counts.data, places, corpus.counts.indptr), (len(corpus), len(words) + 1))
    return OwnWords(CountMatrix(narrow), words, corpus)


def _with_names_checked(fit: Fit, drift: float) -> Fit:
    """That takes the whole table of topics, so it waits until one of them may have moved."""
    return replace(fit, drift=drift) if drift < _NOTABLE_DRIFT else without_stale_names(fit)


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
            corpus = extend_vocabulary(to_corpus(documents, self, min_df=1), self)
        if not corpus.counts.nnz:
            raise NoWords
        if is_first:
            self.fit(corpus)
        else:
            self._check_corpus(corpus)
            self._learn_batch(corpus, cast(Online, self.inference()))

    def _totals_with(
        self, learned: Fitted, batch: OwnWords, sizes: np.ndarray, gained: np.ndarray
    ) -> np.ndarray:
        """``topic_totals_`` after this batch, in which topics of these sizes gained so many tokens."""
        fit = self.fit_
        if learned["doc_topic_"].size and fit.n_documents:
            first = fit.moments()[0]
            added = learned["doc_topic_"][:, batch.whole.has_words].sum(axis=1, dtype=float)
        else:
            first, added = sizes.astype(float), gained
        return np.asarray(fit.arrays.get("topic_totals_", first) + added)

    def _learn_batch(self, whole: Corpus, method: Online) -> None:
        require_same_number(self.fit_, self.n_topics)
        fit, result, batch = self.fit_, self.fit_.result, _over_own_words(whole)
        counts, prior = method.remembered(result.fitted, fit.chain)
        counts, (n_chains, n_topics, _) = counts.widened(whole.shape[1]), counts.shape
        sizes, own = counts.sizes.astype(np.float32), counts.of_words(batch.words)
        # The last column also takes the other words' priors, less the one that it gets anyway.
        others_priors = prior[:, None] * (counts.shape[2] - len(batch.words) - 1)
        others = np.maximum(sizes - own.sum(axis=2), 0) + others_priors
        earlier = np.concatenate([own, np.maximum(others, 0)[..., None]], axis=2, dtype=np.float32)
        topics = earlier + prior[:, None, None]
        topics /= topics.sum(axis=2, keepdims=True) + 1e-30

        start = Start(result.seed, n_chains, n_topics, topics=topics, earlier_counts=earlier.swapaxes(1, 2))
        recipe = replace(
            method.batch_recipe(batch, result.fitted, fit.chain), keep_documents=self.keep_documents
        )
        runtime = self.runtime()
        if batch.corpus.counts.nnz * n_chains * n_topics < _WORTH_THREADS:
            runtime = replace(runtime, n_threads=1)
        learned = Training(recipe, batch.corpus, start, runtime).run(_ITERATIONS, 0, lambda step: False)

        grown = method.counts_of_batch(learned.fitted, sizes)[..., :-1]
        gains = grown.sum(axis=2, dtype=np.float64) - own.sum(axis=2, dtype=np.float64)
        gained = np.maximum(gains, 0)
        factors = (sizes + _GROWTH * gained + 1e-30) / (sizes + gained + 1e-30)
        counts = counts.changed(batch.words, grown, gains, factors)
        history = result.fitted["history_"]
        totals = self._totals_with(learned.fitted, batch, sizes, gained)
        history = np.hstack([history, history[:, -1:] + learned.fitted["history_"][:, -1:]])
        fitted = (
            learned.fitted
            | method.from_counts(counts, batch, fit.chain)
            | {"topic_totals_": totals, "history_": history}
        )
        steps = np.append(result.history_iter, result.n_iter + 1)
        result = replace(learned, fitted=fitted, history_iter=steps, n_iter=result.n_iter + 1)
        trained = Trained.on(whole, None).after(fit.trained if self.keep_documents else Trained())
        notes = replace(
            carried_over(fit), phrases=fit.notes.phrases, moved=fit.notes.moved, seeding=self.seeding_
        )
        text, source = whole.origin.settings or fit.text, whole.origin.source
        new = Fit(result, whole.vocabulary, text, trained, source=source, notes=notes)
        self.adopt(_with_names_checked(new, float((gained / (sizes + gained + 1e-30)).max()) + fit.drift))
        self.fit_.take_index(fit)
