"""The one scorer: every document for a batch of queries, under one setting or a grid of them.

Only the batch's own words are made dense, for a run of documents at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.matrices import document_frequencies, rows
from torchtopics.core.ops.em.reference import sparse_product
from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.tasks.ranker.hits import Hits, best
from torchtopics.tasks.ranker.queries import Queries
from torchtopics.tasks.ranker.topic_view import TopicView

_BM25_K1, _BM25_B = 1.2, 0.75
_MOST_SCORES, _MORE_ON_A_GPU = 2**22, 16  # of a batch of queries
_FEWEST_QUERIES = 8  # in a batch, which has to look through the whole corpus
_FEEDBACK_SHARPNESS = 0.5  # a document counts e to this power less for each deviation below the best


class Setting(NamedTuple):
    mu: float = 300.0
    lam: float = 0.3
    bm25: float = 0.3
    feedback: float = 0.0
    feedback_docs: int = 10
    feedback_words: int = 20


@dataclass(frozen=True)
class Grid:
    """Every combination, with the last of the four lists varying fastest."""

    mus: tuple[float, ...]
    lambdas: tuple[float, ...]
    bm25s: tuple[float, ...]
    feedbacks: tuple[float, ...]
    feedback_docs: int = Setting().feedback_docs
    feedback_words: int = Setting().feedback_words

    @classmethod
    def of(cls, one: Setting) -> "Grid":
        return cls((one.mu,), (one.lam,), (one.bm25,), (one.feedback,), one.feedback_docs, one.feedback_words)

    @property
    def settings(self) -> list[Setting]:
        values = product(self.mus, self.lambdas, self.bm25s, self.feedbacks)
        return [Setting(*each, self.feedback_docs, self.feedback_words) for each in values]

    @property
    def is_bm25_alone(self) -> bool:
        return self.bm25s == (1,)


class _Parts(NamedTuple):
    """What scores are mixed from. N rows are the batch's queries, and then any feedback's words."""

    likelihood: Tensor  # (μ, λ, N, D); for signed topics, without them and (μ, 1, N, D)
    bm25: Tensor  # (N, D)
    cosine: Tensor | None  # (N, D), for signed topics


def saturated(counts: Any, relative_lengths: Any) -> Any:
    """BM25's weight for these counts, as arrays or tensors, in documents of these lengths over the mean."""
    return counts / (counts + _BM25_K1 * (1 - _BM25_B + _BM25_B * relative_lengths))


def _standardised(scores: Tensor) -> Tensor:
    centred = scores - scores.mean(-1, keepdim=True)
    deviation = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) / scores.shape[-1] ** 0.5
    return centred.div_(deviation.clamp_(min=1e-12))


class Scorer:
    """Without ``topics``, λ must be 0."""

    def __init__(self, corpus: Corpus, topics: TopicView | None, runtime: Runtime) -> None:
        self.corpus, self.topics, self.runtime = corpus, topics, runtime
        self.background = corpus.word_totals / corpus.word_totals.sum()

    @cached_property
    def idf(self) -> np.ndarray:
        n_with = document_frequencies(self.corpus.counts)
        return np.asarray(np.log1p((len(self.corpus) - n_with + 0.5) / (n_with + 0.5)))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(values, np.float32, "W")).to(self.runtime.device)

    def _summing(self, weights: sp.csr_matrix) -> tuple[Tensor, Tensor, Tensor]:
        """For ``sparse_product``, which gives equal documents equal sums, as BLAS may not."""
        indptr, columns = (
            torch.tensor(each).long().to(self.runtime.device) for each in (weights.indptr, weights.indices)
        )
        return indptr, columns, self._tensor(weights.data)

    def _parts(self, queries: sp.csr_matrix, grid: Grid) -> _Parts:
        words, topics, n_docs = np.unique(queries.indices), self.topics, len(self.corpus)
        weights, device = queries[:, words], self.runtime.device
        uses_topics = topics is not None and any(grid.lambdas) and not grid.is_bm25_alone
        is_signed = topics is not None and not topics.has_probabilities
        mus, lambdas = () if grid.is_bm25_alone else grid.mus, (0.0,) if is_signed else grid.lambdas
        shape = queries.shape[0], n_docs
        out = _Parts(
            likelihood=torch.empty((len(mus), len(lambdas), *shape), device=device),
            bm25=torch.empty(shape, device=device),
            cosine=torch.zeros(shape, device=device) if is_signed else None,
        )
        by_count, by_idf = self._summing(weights), self._summing(weights.multiply(self.idf[words]).tocsr())
        background = self._tensor(self.background[words])[:, None]
        if topics and uses_topics:
            word_topic = self._tensor(topics.word_topic[words])
            by_direction = self._summing(unit_rows(weights, topics.word_weights[words]))
        step, mean_length = (
            max((2**19 if device.type == "cpu" else 2**25) // len(words), 64),
            self.corpus.lengths.mean(),
        )
        for docs in (slice(first, min(first + step, n_docs)) for first in range(0, n_docs, step)):
            counts = self._tensor(
                rows(self.corpus.counts, docs.start, docs.stop)[:, words]
                .T.astype(np.float32)
                .toarray(order="C")
            )
            lengths = self._tensor(self.corpus.lengths[docs])
            out.bm25[:, docs] = sparse_product(*by_idf, saturated(counts, lengths / mean_length))
            if topics and uses_topics:
                topical = word_topic @ self._tensor(topics.doc_topic[docs]).T
                if out.cosine is not None:
                    out.cosine[:, docs] = sparse_product(*by_direction, topical)
            for i, mu in enumerate(mus):  # Dirichlet smoothing (Zhai and Lafferty, 2001)
                lexical = (counts + mu * background).div_(lengths + mu)
                for j, lam in enumerate(lambdas):  # equation 8 of Lu, Mei and Zhai
                    logs = lexical.lerp(topical, lam).log_() if lam else lexical.log()
                    out.likelihood[i, j, :, docs] = sparse_product(*by_count, logs)
        return out

    def _feedback_documents(self, queries: Queries, grid: Grid) -> sp.csr_matrix:
        """(Q, D): what each query's best documents count for, by the token.

        They are found under one fixed setting, so that a whole grid can share them.
        """
        usual = Setting(bm25=1) if grid.is_bm25_alone else Setting(lam=Setting().lam if self.topics else 0)
        parts, lengths = [], self.corpus.lengths
        for _, _, scores in self.scores(queries, Grid.of(usual)):
            with self.runtime.computing():
                finite = scores[:, 0].nan_to_num(neginf=torch.nan)
                spread = (finite - finite.nanmean(1, keepdim=True)).square_().nanmean(1, keepdim=True).sqrt_()
                docs, values = best(scores[:, 0], grid.feedback_docs)
            below = (values - values[:, :1]) / spread.clamp(min=1e-12).cpu().numpy()
            merit = (
                np.exp(_FEEDBACK_SHARPNESS * below) * (lengths[docs] > 0) / np.maximum(lengths[docs], 1e-30)
            )
            ends = docs.shape[1] * np.arange(len(docs) + 1)
            parts.append(
                sp.csr_matrix((np.nan_to_num(merit).ravel(), docs.ravel(), ends), (len(docs), len(lengths)))
            )
        return sp.vstack(parts, format="csr")

    def feedback_words(self, queries: Queries, grid: Grid) -> sp.csr_matrix:
        """For each query, the words of its best documents, by frequency and idf. They weigh as much as it."""
        documents = self._feedback_documents(queries, grid)
        used = np.unique(documents.indices)
        shares = (documents[:, used] @ self.corpus.counts[used]).tocoo()
        weights = shares.data * self.idf[shares.col]
        order = np.lexsort((shares.col, -weights, shares.row))
        owners = shares.row[order]
        kept = order[np.arange(len(order)) - np.searchsorted(owners, owners) < grid.feedback_words]
        heaviest = sp.csr_matrix((weights[kept], (shares.row[kept], shares.col[kept])), shares.shape)
        totals, wanted = (np.asarray(each.sum(axis=1)) for each in (heaviest, queries.counts))
        scaled = heaviest.multiply(wanted / np.maximum(totals, 1e-300)) + queries.counts.multiply(totals == 0)
        return sp.csr_matrix(scaled)

    def with_feedback(self, queries: Queries, grid: Grid) -> Queries:
        if queries.added is not None or not any(grid.feedbacks):
            return queries
        return queries._replace(added=self.feedback_words(queries, grid))

    def _mixed(self, parts: _Parts, mu: int, grid: Grid, n_queries: int) -> Tensor:
        """(B, λ, BM25's weight, feedback's weight, D) for one μ."""

        def with_feedback(part: Tensor) -> Tensor:
            """From (..., N, D) to (..., feedback, B, D)."""
            own, added = part[..., :n_queries, :], part[..., n_queries:, :]
            return torch.stack([own.lerp(added, each) if each else own for each in grid.feedbacks], dim=-3)

        bm25 = with_feedback(parts.bm25)
        out = bm25.new_empty((len(grid.lambdas), len(grid.bm25s), *bm25.shape))
        if grid.is_bm25_alone:
            return out.copy_(bm25).movedim(3, 0)
        model = with_feedback(parts.likelihood[mu])
        if parts.cosine is not None:
            words, cosine = _standardised(model[0]), _standardised(with_feedback(parts.cosine))
            model = torch.stack([words.lerp(cosine, lam) for lam in grid.lambdas])
        both = (_standardised(model), _standardised(bm25)) if any(grid.bm25s) else (model, bm25)
        for place, weight in enumerate(grid.bm25s):
            out[:, place] = both[0].lerp(both[1], weight) if weight else model
        return out.movedim(3, 0)

    def scores(self, queries: Queries, grid: Grid) -> Iterator[tuple[slice, slice, Tensor]]:
        """Runs of the queries, none empty, and of ``grid.settings``, with their scores (B, S, D)."""
        n_mixed = len(grid.settings) // len(grid.mus)
        n_parts = len(grid.mus) * len(grid.lambdas) * (1 + any(grid.feedbacks))
        fitting = _MOST_SCORES / (max(n_parts, n_mixed) * len(self.corpus))
        on_cpu = min(max(fitting, _FEWEST_QUERIES), _FEWEST_QUERIES * fitting)
        step = max(int(on_cpu if self.runtime.device.type == "cpu" else _MORE_ON_A_GPU * fitting), 1)
        queries = self.with_feedback(queries, grid)
        for run in (slice(first, first + step) for first in range(0, len(queries.left_out), step)):
            counts, left_out, added = queries.take(run)
            asked = [counts, added] if any(grid.feedbacks) else [counts]
            with self.runtime.computing():
                parts = self._parts(sp.vstack(asked, format="csr", dtype=np.float64), grid)
            for mu in range(len(grid.mus)):
                with self.runtime.computing():
                    scores = self._mixed(parts, mu, grid, len(left_out)).flatten(1, 3)
                    for query in np.flatnonzero(left_out >= 0).tolist():
                        scores[query, :, int(left_out[query])] = -torch.inf
                yield run, slice(mu * n_mixed, (mu + 1) * n_mixed), scores

    def rank(self, queries: Queries, setting: Setting, depth: int) -> list[Hits]:
        """Each query's best documents. One with no known word finds none."""
        hits = [Hits(np.zeros(0, np.int64), np.zeros(0, np.float32))] * len(queries.left_out)
        asked = np.flatnonzero(np.diff(queries.counts.indptr))
        for run, _, scores in self.scores(queries.take(asked), Grid.of(setting)) if len(asked) else ():
            for number, docs, values in zip(asked[run], *best(scores[:, 0], depth), strict=True):
                hits[number] = Hits(docs[values > -np.inf], values[values > -np.inf])
        return hits
