"""Topics' shares and typical documents, gathered from the proportions a block at a time."""

import numpy as np

from torchtopics.analysis.fit import DocumentFit
from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks, rows
from torchtopics.corpus.text.markup import cleaned
from torchtopics.models import TopicModel

_SHORT = 10.0  # a document of this many different words counts half as typical as a very long one
_STAND_IN_WORDS = 25


def _is_first_copy(corpus: Corpus) -> np.ndarray:
    """False where an earlier document has the same counts. Equal rows have equal random projections."""
    direction = np.random.default_rng(0).random(corpus.shape[1])
    projections = np.concatenate([block @ direction for block in row_blocks(corpus.counts)])
    is_first = np.zeros(len(corpus), bool)
    is_first[np.unique(projections, return_index=True)[1]] = True
    return is_first


class DocumentSummary:
    """A typical document has much of the topic and is not short; with embeddings, it also fits well."""

    def __init__(self, model: TopicModel, corpus: Corpus, n_typical: int = 6) -> None:
        sizes, n_topics = np.diff(corpus.counts.indptr), len(model.components_)
        self._fit = DocumentFit(model, corpus) if model.reads_embeddings else None
        self._has_words = sizes > 0
        self._weights = _is_first_copy(corpus) * (self._has_words if self._fit else sizes / (sizes + _SHORT))
        self._totals, self._n_typical, self._done = np.zeros(n_topics), n_typical, 0
        self._merit, self._shares = np.zeros((2, 0, n_topics))
        self._docs = np.zeros((0, n_topics), np.int64)

    def add(self, proportions: np.ndarray) -> None:
        """The next documents'."""
        block = slice(self._done, self._done + len(proportions))
        self._totals += proportions[self._has_words[block]].sum(axis=0, dtype=np.float64)
        merit = proportions * self._weights[block, None]
        if self._fit:
            merit = merit * (1 + self._fit(block, proportions))[:, None]
        n_best = min(self._n_typical, len(merit))
        best = np.argpartition(-merit, n_best - 1, axis=0)[:n_best]
        merit = np.concatenate([self._merit, np.take_along_axis(merit, best, 0)])
        shares = np.concatenate([self._shares, np.take_along_axis(proportions, best, 0)])
        docs = np.concatenate([self._docs, best + self._done])
        order = np.argsort(-merit, axis=0, kind="stable")[: self._n_typical]
        self._merit, self._shares = (np.take_along_axis(each, order, 0) for each in (merit, shares))
        self._docs = np.take_along_axis(docs, order, 0)
        self._done = block.stop

    @property
    def shares(self) -> np.ndarray:
        """Each topic's mean proportion in the non-empty documents."""
        return np.asarray(self._totals / max(self._totals.sum(), 1e-30))

    def typical(self, topic: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the corpus and their shares of the topic, largest first. None is empty or a copy."""
        order = np.argsort(-self._shares[:, topic], kind="stable")
        order = order[self._merit[order, topic] > 0]
        return self._docs[order, topic], self._shares[order, topic]


def text_of(corpus: Corpus, row: int) -> str:
    """Where there are only counts, the most frequent words stand in for the text."""
    if corpus.origin.texts is None:
        entries = rows(corpus.counts, row, row + 1)
        words = entries.indices[np.argsort(-entries.data, kind="stable")[:_STAND_IN_WORDS]]
        return ", ".join(corpus.vocabulary[word] for word in words) if corpus.vocabulary else ""
    given, settings = corpus.origin.texts[row], corpus.origin.settings
    text = given if isinstance(given, str) else " ".join(given)
    return cleaned(text) if settings and settings.clean else text


def excerpt(text: str, length: int) -> str:
    """On one line. It ends at a word, unless the script has no spaces."""
    text = " ".join(text[: 20 * length].split())
    if len(text) <= length:
        return text
    end = text.rfind(" ", length // 2, length + 1)
    return text[: length if end < 0 else end] + "…"
