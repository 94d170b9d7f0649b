"""The scores that a ranking is mixed from, of every document for a batch of queries at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.ops.em import FLOOR
from torchtopics.core.ops.em.reference import sparse_product
from torchtopics.corpus import Corpus
from torchtopics.tasks.ranker.queries import Asked
from torchtopics.tasks.ranker.settings import Part
from torchtopics.tasks.ranker.topic_view import TopicView

_BM25_K1, _BM25_B = 1.2, 0.75
_BLOCK = {"cpu": 2**19, "cuda": 2**25}  # words times documents that are dense at a time
_FEWEST_DOCS = 64  # in such a block


def saturated(counts: Any, relative_lengths: Any) -> Any:
    """BM25's weight for these counts, as arrays or tensors, in documents of these lengths over the mean."""
    return counts / (counts + _BM25_K1 * (1 - _BM25_B + _BM25_B * relative_lengths))


class Index:
    """What is known of the documents. Without ``topics`` λ must be 0, and without embeddings ``dense``."""

    def __init__(
        self, corpus: Corpus, embeddings: np.ndarray | None, device: torch.device, topics: TopicView | None
    ) -> None:
        self.corpus, self.embeddings, self.device, self.topics = corpus, embeddings, device, topics
        self.background = np.maximum(corpus.word_totals / corpus.word_totals.sum(), FLOOR)

    @cached_property
    def idf(self) -> np.ndarray:
        n_with = self.corpus.document_frequencies
        return np.asarray(np.log1p((len(self.corpus) - n_with + 0.5) / (n_with + 0.5)))

    def tensor(self, values: np.ndarray, dtype: type = np.float32) -> Tensor:
        return torch.from_numpy(np.require(values, dtype, "W")).to(self.device)

    def summing(self, weights: sp.csr_matrix) -> tuple[Tensor, Tensor, Tensor]:
        """For ``sparse_product``, which gives equal documents equal sums, as BLAS may not."""
        return (
            self.tensor(weights.indptr, np.int64),
            self.tensor(weights.indices, np.int64),
            self.tensor(weights.data),
        )


class Batch:
    """N queries, and the documents' ``counts`` of their W ``words``. Every score is (N, D)."""

    def __init__(self, index: Index, asked: Asked, words: np.ndarray, counts: sp.csr_matrix) -> None:
        self._index, self._words, self._weights, self._vectors = (
            index,
            words,
            asked.weights[:, words],
            asked.vectors,
        )
        self._starts = counts.indptr
        self._indptr, self._columns, self._counts = index.summing(counts)
        self._docs = torch.repeat_interleave(self._indptr.diff())
        self._lengths, self._background = (
            index.tensor(index.corpus.lengths),
            index.tensor(index.background[words]),
        )

    @cached_property
    def _by_word(self) -> Tensor:
        """(W, N)"""
        return self._index.tensor(self._weights.T.toarray(order="C"))

    def _over_matches(self, values: Tensor) -> Tensor:
        """The weighted sums of a value for each word that a document holds."""
        return sparse_product(self._indptr, self._columns, values, self._by_word).T

    def _bm25(self) -> Tensor:
        idf, relative_lengths = (
            self._index.tensor(self._index.idf[self._words]),
            self._lengths / self._lengths.mean(),
        )
        return self._over_matches(idf[self._columns] * saturated(self._counts, relative_lengths[self._docs]))

    def _likelihood_of_words(self, mu: float) -> Tensor:
        """Dirichlet smoothing, in the form that needs only the matches (Zhai and Lafferty, 2001)."""
        added = mu * self._background
        unmatched = added.log() @ self._by_word
        by_length = torch.outer(self._by_word.sum(0), (self._lengths + mu).log())
        return self._over_matches((self._counts / added[self._columns]).log1p()) + (
            unmatched[:, None] - by_length
        )

    def _likelihoods_with_topics(self, topics: TopicView, outs: dict[Part, Tensor]) -> None:
        """Equation 8 of Lu, Mei and Zhai, for a block of documents at a time."""
        index, n_docs = self._index, len(self._lengths)
        word_topic, by_weight = index.tensor(topics.word_topic[self._words]), index.summing(self._weights)
        step = max(_BLOCK.get(index.device.type, _BLOCK["cuda"]) // len(self._words), _FEWEST_DOCS)
        for first in range(0, n_docs, step):
            docs = slice(first, min(first + step, n_docs))
            matches = slice(self._starts[docs.start], self._starts[docs.stop])
            places = self._columns[matches], self._docs[matches] - first
            topical = word_topic @ index.tensor(topics.doc_topic[docs]).T
            mixed = torch.empty_like(topical)
            for (_, mu, lam), out in outs.items():
                of_a_token = (1 - lam) / (self._lengths[docs] + mu)
                torch.addr(topical, mu * self._background, of_a_token, beta=lam, out=mixed)
                mixed[places] += self._counts[matches] * of_a_token[places[1]]
                out[:, docs] = sparse_product(*by_weight, mixed.log_())

    def _signed_topics(self, topics: TopicView) -> Tensor:
        """The cosine between the query and the document's mixture of topics."""
        index, directions = self._index, unit_rows(self._weights, topics.word_weights[self._words])
        return index.tensor(directions @ topics.word_topic[self._words]) @ index.tensor(topics.doc_topic).T

    def scores(self, parts: Sequence[Part]) -> Tensor:
        """(N, P, D)"""
        index, topics = self._index, self._index.topics
        out = torch.empty((self._weights.shape[0], len(parts), len(self._lengths)), device=index.device)
        for part, own in zip(parts, out.unbind(1), strict=True):
            if part.kind == "bm25":
                own[:] = self._bm25()
            elif part.kind == "dense" and self._vectors is not None and index.embeddings is not None:
                own[:] = index.tensor(self._vectors) @ index.tensor(index.embeddings).T
            elif part.kind == "signed_topics" and topics:
                own[:] = self._signed_topics(topics)
            elif not part.lam:
                own[:] = self._likelihood_of_words(part.mu)
        if topics and (with_topics := {part: out[:, at] for at, part in enumerate(parts) if part.lam}):
            self._likelihoods_with_topics(topics, with_topics)
        return out
