"""The one scorer: every document for a batch of queries, under one setting or a grid of them.

The parts are scored once for a query and once for each kind of its feedback. A setting is a weighted sum.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.ops.em.reference import sparse_product
from torchtopics.core.training.runtime import Runtime
from torchtopics.tasks.ranker import feedback
from torchtopics.tasks.ranker.hits import Hits, best
from torchtopics.tasks.ranker.parts import Batch, Index
from torchtopics.tasks.ranker.queries import Asked, Collection, Queries
from torchtopics.tasks.ranker.settings import Feedback, Grid, Part, Setting
from torchtopics.tasks.ranker.topic_view import TopicView

_MOST_PARTS, _MOST_SCORES, _MORE_ON_A_GPU = 2**26, 2**20, 8  # values that are held at a time
_LEAD = 0.01  # of the last text with a query's one word, in standard deviations


def _standardise(scores: Tensor) -> None:
    """Along the last axis. A spread that is only rounding counts as none."""
    mean = scores.mean(-1, keepdim=True)
    deviation = torch.linalg.vector_norm(scores.sub_(mean), dim=-1, keepdim=True) / scores.shape[-1] ** 0.5
    scores.mul_(torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation.clamp(min=1e-30), 0))


def _words_of(asked: Asked) -> np.ndarray:
    """At least one, though a query may have only an embedding."""
    return np.union1d(asked.weights.indices, [0])


def _rules(settings: Sequence[Setting]) -> list[Feedback]:
    return list(dict.fromkeys(setting.rule for setting in settings if setting.feedback))


class Scorer:
    def __init__(self, collection: Collection, topics: TopicView | None, runtime: Runtime) -> None:
        self.index, self.runtime = (
            Index(collection.corpus, collection.embeddings, runtime.device, topics),
            runtime,
        )
        self.collection = collection
        self._has_probabilities = topics is None or topics.has_probabilities
        self._room = (1 if runtime.device.type == "cpu" else _MORE_ON_A_GPU) / len(collection.corpus)

    def _mixing(self, settings: Sequence[Setting]) -> tuple[list[Part], np.ndarray]:
        """The parts, and each setting's weights of them (S, 1 + R, P): the query's, then each rule's."""
        rules, weights = _rules(settings), [each.weights(self._has_probabilities) for each in settings]
        parts = list(dict.fromkeys(part for own in weights for part in own))
        mixing = np.zeros((len(settings), 1 + len(rules), len(parts)), np.float32)
        for row, setting, own in zip(mixing, settings, weights, strict=True):
            of_parts = np.array([own.get(part, 0) for part in parts])
            row[0] = (1 - setting.feedback) * of_parts
            if setting.feedback:
                row[1 + rules.index(setting.rule)] = setting.feedback * of_parts
        return parts, mixing

    def _parts(
        self, versions: list[Asked], parts: list[Part], is_raw: bool
    ) -> Iterator[tuple[range, Tensor]]:
        """Runs of the queries, with their parts (B, 1 + R, P, D)."""
        n_queries = versions[0].weights.shape[0]
        every_word = _words_of(Asked.joined(versions))
        every_count = self.index.corpus.counts[:, every_word]  # the one look through the whole corpus
        step = max(int(_MOST_PARTS * self._room / (len(versions) * len(parts))), 1)
        for run in (range(n_queries)[first : first + step] for first in range(0, n_queries, step)):
            by_query = (np.arange(len(run))[:, None] + len(run) * np.arange(len(versions))).ravel()
            asked = Asked.joined([each.take(np.array(run)) for each in versions]).take(by_query)
            words = _words_of(asked)
            counts = every_count if step >= n_queries else every_count[:, np.searchsorted(every_word, words)]
            with self.runtime.computing():
                scores = Batch(self.index, asked, words, counts).scores(parts)
                if not is_raw:
                    _standardise(scores)
            yield run, scores.unflatten(0, (len(run), -1))

    def _holders(self, weights: sp.csr_matrix) -> dict[int, np.ndarray]:
        """For each query of one word, the documents that hold it."""
        if not len(numbers := np.flatnonzero(np.diff(weights.indptr) == 1)):
            return {}
        by_word = self.index.corpus.counts[:, weights[numbers].indices].tocsc()
        return dict(zip(numbers.tolist(), np.split(by_word.indices, by_word.indptr[1:-1]), strict=True))

    def scores(self, queries: Queries, grid: Grid) -> Iterator[tuple[slice, slice, Tensor]]:
        """Runs of the queries and of the grid's settings, with their scores (B, S, D)."""
        queries, (parts, mixing) = self.with_feedback(queries, grid), self._mixing(grid.settings)
        own, holders = queries.own, {}
        if not grid.is_textbook:
            own, holders = own._replace(weights=own.weights.sqrt()), self._holders(own.weights)
        versions = [own, *(queries.added[rule] for rule in _rules(grid.settings))]
        is_raw = grid.is_textbook and np.count_nonzero(mixing) == len(mixing)
        n_settings = min(max(int(_MOST_SCORES * self._room), 1), len(mixing))
        n_queries = max(int(_MOST_SCORES * self._room / n_settings), 1)
        for run, of_parts in self._parts(versions, parts, is_raw):
            for first, at in product(range(0, len(mixing), n_settings), range(0, len(run), n_queries)):
                settings, numbers = slice(first, first + n_settings), run[at : at + n_queries]
                with self.runtime.computing():
                    scores = self._mixed(mixing[settings], of_parts[at : at + n_queries])
                    for number, of_query in zip(numbers, scores, strict=True):
                        if number in holders:
                            self._lift(of_query, holders[number])
                        if queries.left_out[number] >= 0:
                            of_query[:, int(queries.left_out[number])] = -torch.inf
                yield slice(numbers.start, numbers.stop), settings, scores

    def _mixed(self, mixing: np.ndarray, of_parts: Tensor) -> Tensor:
        """(B, S, D)"""
        weights = mixing.reshape(len(mixing), -1)
        (settings, parts), queries = weights.nonzero(), np.arange(len(of_parts))[:, None]
        starts = np.searchsorted(
            (settings + len(weights) * queries).ravel(), np.arange(len(weights) * len(queries) + 1)
        )
        rows, values = (
            (parts + weights.shape[1] * queries).ravel(),
            np.tile(weights[settings, parts], len(queries)),
        )
        summing = (
            self.index.tensor(starts, np.int64),
            self.index.tensor(rows, np.int64),
            self.index.tensor(values),
        )
        return sparse_product(*summing, of_parts.flatten(0, 2)).unflatten(0, (len(queries), -1))

    def _lift(self, scores: Tensor, docs: np.ndarray) -> None:
        """So that whoever searches for one word finds every text that holds it before any other."""
        holds = torch.zeros(scores.shape[1], dtype=torch.bool, device=scores.device)
        holds[self.index.tensor(docs, np.int64)] = True
        highest_other = scores.masked_fill(holds, -torch.inf).amax(1, keepdim=True)
        lowest = scores.masked_fill(~holds, torch.inf).amin(1, keepdim=True)
        scores += holds * (highest_other - lowest + _LEAD).clamp(min=0)

    def with_feedback(self, queries: Queries, grid: Grid) -> Queries:
        """It is found under the grid's usual setting, unless the queries have it already."""
        if not (rules := [rule for rule in _rules(grid.settings) if rule not in queries.added]):
            return queries
        depth = max(rule.n_docs for rule in rules)
        first_pass = Grid((grid.usual._replace(feedback=0),), grid.usual)
        found = [best(scores[:, 0], depth) for _, _, scores in self.scores(queries, first_pass)]
        added = feedback.added_queries(self.index, Hits(*map(np.vstack, zip(*found, strict=True))), rules)
        return queries._replace(added={**queries.added, **added})

    def rank(self, queries: Queries, grid: Grid, depth: int) -> list[Hits]:
        """Each query's best documents, under a grid's one setting. An empty query finds none."""
        hits = [Hits(np.zeros(0, np.int64), np.zeros(0, np.float32))] * len(queries.left_out)
        asked = queries.answerable(grid)
        for run, _, scores in self.scores(queries.take(asked), grid) if len(asked) else ():
            for number, docs, values in zip(asked[run], *best(scores[:, 0], depth), strict=True):
                hits[number] = Hits(docs[values > -np.inf], values[values > -np.inf])
        return hits
