"""Scoring every document for one query. Only the query's own words are ever made dense."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks
from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.tasks import protocol
from torchtopics.tasks.protocol import Topics

_BM25_K1, _BM25_B = 1.2, 0.75


class Query(NamedTuple):
    words: np.ndarray  # (Q,) columns of the corpus
    weights: np.ndarray  # (Q,) their counts in the query
    frequencies: np.ndarray  # (Q, D) their counts in the documents


# Scores (len(lambdas), D) from a query's Dirichlet-smoothed probabilities (Q, D) and the lambdas.
Mixer = Callable[[np.ndarray, Sequence[float]], np.ndarray]


class Index:
    """The columns that any query needs."""

    def __init__(self, corpus: Corpus, queries: sp.csr_matrix) -> None:
        known = corpus.word_totals > 0
        self.queries = sp.csr_matrix(queries.multiply(known))
        self.queries.eliminate_zeros()
        self._words = np.unique(self.queries.indices)
        self._postings = sp.vstack([block[:, self._words] for block in row_blocks(corpus.counts)]).T.tocsr()
        self._lengths = corpus.lengths.astype(np.float32)
        self._background = (corpus.word_totals / corpus.word_totals.sum()).astype(np.float32)

    def query(self, number: int) -> Query:
        row = self.queries[number]
        frequencies = self._postings[np.searchsorted(self._words, row.indices)].astype(np.float32).toarray()
        return Query(row.indices, row.data.astype(np.float32), frequencies)

    def dirichlet(self, query: Query, mu: float) -> np.ndarray:
        """P(w|d) with Dirichlet smoothing (Zhai and Lafferty, 2001), (Q, D)."""
        return np.asarray(
            (query.frequencies + mu * self._background[query.words, None]) / (self._lengths + mu)
        )

    def bm25(self, query: Query) -> np.ndarray:
        n_docs, n_with = len(self._lengths), np.count_nonzero(query.frequencies, axis=1)
        idf = np.log1p((n_docs - n_with + 0.5) / (n_with + 0.5))
        saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * self._lengths / self._lengths.mean())
        return weighted_sum(query.weights * idf, query.frequencies / (query.frequencies + saturation))


def weighted_sum(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Without BLAS, which can round equal documents differently and so break their tie."""
    return np.asarray(np.einsum("q,qd->d", weights, rows))


def _standardised(scores: np.ndarray) -> np.ndarray:
    return np.asarray((scores - scores.mean()) / max(scores.std(), 1e-12))


class TopicScorer:
    """A fitted model's view of each document, averaged over its chains."""

    def __init__(self, model: Topics, corpus: Corpus, fold_in: bool) -> None:
        self._probabilities = model.has_probabilities
        self._word_weights = getattr(model, "word_weights_", np.ones(corpus.shape[1]))
        self._chains = []
        for chain in model.chains_:
            theta = (
                chain.infer(corpus.counts, chain.features_of(corpus), prior=False)
                if fold_in
                else protocol.training_proportions(chain, corpus)
            )
            if self._probabilities:
                self._chains.append((np.asarray(theta, np.float32), protocol.word_probabilities(chain)))
            else:  # scaled so that each document's mixture of topics has length 1
                topics = chain.components_
                lengths = np.sqrt(
                    np.maximum(np.einsum("dk,dk->d", theta @ (topics @ topics.T), theta), 1e-30)
                )
                self._chains.append((theta / lengths[:, None], topics))

    def mixer(self, query: Query) -> Mixer:
        if self._probabilities:  # equation 8 of Lu, Mei and Zhai
            topical = sum(topics[:, query.words].T @ theta.T for theta, topics in self._chains) / len(
                self._chains
            )
            return lambda lexical, lambdas: np.stack(
                [
                    weighted_sum(query.weights, np.log((1 - each) * lexical + each * topical))
                    for each in lambdas
                ]
            )
        row = sp.csr_matrix(
            (query.weights, query.words, [0, len(query.words)]), (1, self._chains[0][1].shape[1])
        )
        direction = unit_rows(row, self._word_weights).data.astype(np.float32)
        cosine = _standardised(
            np.sum([theta @ (topics[:, query.words] @ direction) for theta, topics in self._chains], axis=0)
        )

        def mix(lexical: np.ndarray, lambdas: Sequence[float]) -> np.ndarray:
            words = _standardised(weighted_sum(query.weights, np.log(lexical)))
            return np.stack([(1 - each) * words + each * cosine for each in lambdas])

        return mix
