"""SAM or movMF on embeddings, with topics that are described by words.

The algorithm runs unchanged, on the centred unit embeddings in place of the documents. A topic's
description is the sum of the documents' weighted words, each by its share of the topic, less the
corpus's own direction: the words that set its documents apart.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Algorithm, Arrays, Recipe
from torchtopics.core.inference.products import project
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical.sphere import by_word, unit, unit_rows
from torchtopics.core.matrices import rows
from torchtopics.core.ops.batch import Entries


class Described:
    def __init__(
        self,
        inner: Algorithm,
        docs: Shard[Entries],
        words: CountMatrix,
        word_weights: np.ndarray,
        mean: np.ndarray,
    ) -> None:
        self._inner, self._docs, self._words, self._weights, self._mean = (
            inner,
            docs,
            words,
            word_weights,
            mean,
        )
        self.objective = inner.objective

    def init(self) -> Any:
        return self._inner.init()

    def step(self, state: Any, iteration: int) -> tuple[Any, Tensor | None]:
        return self._inner.step(state, iteration)

    def export(self, state: Any) -> Arrays:
        return self._inner.export(state)

    def restore(self, saved: Arrays) -> Any:
        return self._inner.restore(saved)

    def _descriptions(self, proportions: list[Tensor]) -> Tensor:
        n_chains, _, n_topics = proportions[0].shape
        sums = torch.zeros((n_chains, n_topics, len(self._weights)), dtype=torch.float64)
        sizes = torch.zeros((n_chains, n_topics, 1), dtype=torch.float64)
        for batch, part in zip(self._docs.batches, proportions, strict=True):
            words = unit_rows(
                rows(self._words.counts, batch.first_doc, batch.first_doc + batch.n_docs), self._weights
            )
            sums += torch.from_numpy(np.stack([chain.T @ words for chain in part.numpy()]))
            sizes += part.sum(1)[..., None]
        sums, sizes = self._docs.total(sums), self._docs.total(sizes)
        overall = sums.sum(1, keepdim=True) / sizes.sum(1, keepdim=True)
        apart = sums - sizes * overall if n_topics > 1 else sums
        return unit(apart, unit(overall)).float()

    def _fits(self, proportions: list[Tensor], directions: Tensor) -> Iterator[Tensor]:
        for (batch,), part in zip(self._docs.stream(), proportions, strict=True):
            yield mixture_cosines(
                part.to(directions.device), project(batch, by_word(directions)), directions
            )[..., None]

    def results(self, state: Any) -> Arrays:
        shared, local = self._inner.results(state)
        directions, proportions = shared["components_"], [part.cpu() for part in local["doc_topic_"]]
        described = {
            "components_": self._descriptions(proportions),
            "directions_": directions,
            "word_weights_": torch.from_numpy(self._weights).expand(len(directions), -1),
            "embedding_mean_": torch.from_numpy(self._mean).expand(len(directions), -1),
        }
        return Arrays(
            shared | described, {"doc_topic_": proportions, "doc_fit_": self._fits(proportions, directions)}
        )


def mixture_cosines(proportions: Tensor, cosines: Tensor, directions: Tensor) -> Tensor:
    """Of each document with its mixture of topics, (C, D)."""
    squares = ((proportions @ (directions @ directions.mT)) * proportions).sum(2)
    return (proportions * cosines).sum(2) / squares.clamp(min=1e-30).sqrt()


def recipe(
    inner: Recipe, vectors: CountMatrix, words: CountMatrix, word_weights: np.ndarray, mean: np.ndarray
) -> Recipe:
    """``inner`` is for ``vectors``, the corpus of the centred embeddings."""
    return replace(
        inner,
        build=lambda docs, ops, start: Described(
            inner.build(docs, ops, start), docs, words, word_weights, mean
        ),
        corpus=vectors,
    )
