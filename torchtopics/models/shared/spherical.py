"""What SAM and movMF share: documents and topics that are unit vectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics import checks
from torchtopics.core.inference.algorithm import Algorithm, Footprint, Recipe, table_bytes
from torchtopics.core.inference.consensus import directions
from torchtopics.core.inference.embedded import described
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.inference.folding import BlockFunction, FeatureFunction
from torchtopics.core.inference.products import project
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical.sphere import by_word, unit_rows
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import document_frequencies
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted import blocks
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.arrays import Array
from torchtopics.fitted.document_fit import mixture_cosines
from torchtopics.fitted.inputs import like
from torchtopics.models.shared.embedded import EmbeddingModel

WEIGHTINGS = ("tfidf", "tf", None)


def word_weights(counts: sp.csr_matrix, weighting: str | None) -> np.ndarray:
    """scikit-learn's smoothed idf, or ones."""
    weights = np.ones(counts.shape[1])
    if weighting == "tfidf":
        frequency = document_frequencies(counts)
        weights += np.log((1 + counts.shape[0]) / (1 + frequency))
    return weights


def recipe(
    build: Callable[[Shard[Entries], Ops, Start], Algorithm],
    rows: Corpus,
    weights: np.ndarray,
    n_chains: int,
    n_topics: int,
) -> Recipe:
    """For an algorithm that takes the documents as unit rows."""
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        fixed=10 * row * (len(weights) + n_topics),  # the topics and their products, as a step copies them
        per_element=16,
        per_document=3 * row,
        result_per_document=row,
    )
    return Recipe(
        build,
        footprint,
        lambda ops, part, first: ops.entries(unit_rows(part, weights), first),
        voters=partial(
            directions.DirectionVoters,
            rows,
            np.flatnonzero(rows.has_words),
            lambda chosen: unit_rows(rows.counts[chosen], weights),
        ),
    )


def one_chain(values: Any, ops: Ops) -> Tensor:
    return torch.tensor(values, device=ops.device)[None]


# From a batch of unit rows and their cosines with the topics, (1, D, K), to a row for each.
Finish = Callable[[Entries, Tensor], Tensor]


def _cosines_alone(batch: Entries, cosines: Tensor) -> Tensor:
    return cosines


class SphericalModel(EmbeddingModel):
    """Its topics are directions among weighted words, or else among embeddings, and described by words."""

    has_probabilities = False
    weighting: str | None
    word_weights_ = Array("V")

    def _algorithm(
        self, rows: Corpus, weights: np.ndarray, embedded: bool
    ) -> Callable[[Shard[Entries], Ops, Start], Algorithm]:
        """For these rows, with their columns scaled by ``weights``."""
        raise NotImplementedError

    def _finish(self, ops: Ops) -> Finish:
        """The step from cosines to proportions."""
        raise NotImplementedError

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.one_of("weighting", self.weighting, WEIGHTINGS)

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        if corpus.shape[1] < 2:
            raise InputError(
                f"{type(self).__name__} needs at least two words, and the data has 1 feature(s)."
            )

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        return replace(self._recipe_on(corpus), n_starts=self._n_starts(corpus, warm))

    def _recipe_on(self, corpus: Corpus) -> Recipe:
        weights, embeddings = word_weights(corpus.counts, self.weighting), corpus.embeddings
        if embeddings is None:
            return recipe(
                self._algorithm(corpus, weights, False), corpus, weights, self.n_chains, self.n_topics
            )
        if self.seed_words:
            raise InputError("SAM takes seed_words or embeddings, not both. EmbeddingTopics takes both.")
        mean, ones = self._centre(embeddings), np.ones(embeddings.shape[1])
        vectors = Corpus(centred(embeddings, mean))
        inner = recipe(self._algorithm(vectors, ones, True), vectors, ones, self.n_chains, self.n_topics)
        return replace(described.recipe(inner, vectors, corpus, weights, mean), features=embeddings)

    @property
    def _directions(self) -> np.ndarray:
        return np.asarray(self.directions_ if self.reads_embeddings else self.components_)

    def _projector(self, ops: Ops, finish: Finish) -> Callable[..., Tensor]:
        """For a block of counts, with its embeddings if the model reads them."""
        word_topic = by_word(one_chain(self._directions, ops))

        def apply(block: sp.csr_matrix, embeddings: np.ndarray | None = None) -> Tensor:
            if embeddings is None:
                rows = unit_rows(block, self.word_weights_)
            else:
                rows = sp.csr_matrix(centred(embeddings, self.embedding_mean_))
            batch = ops.entries(rows, index_words=False)
            return finish(batch, project(batch, word_topic))

        return apply

    def _proportions(self, ops: Ops) -> BlockFunction:
        assert not self.reads_embeddings
        return self._projector(ops, self._finish(ops))

    def _proportions_given(self, ops: Ops) -> FeatureFunction:
        return self._projector(ops, self._finish(ops))

    def _cosines(self, counts: sp.csr_matrix, embeddings: np.ndarray | None) -> np.ndarray:
        prepare, n_topics = partial(self._projector, finish=_cosines_alone), len(self.components_)
        parts = blocks.apply_in_blocks(self.runtime(), n_topics, prepare, counts, embeddings)
        return blocks.joined(parts, counts.shape[0], n_topics)

    def cosines(self, X: Any, *, embeddings: Any = None) -> Any:
        """The cosine of each document with each topic, (D, K)."""
        applied = Applied(self, X, embeddings)
        return like(X, self._cosines(applied.corpus.counts, applied.features))

    def score(self, X: Any, y: Any = None, *, embeddings: Any = None) -> float:
        """The mean cosine between a document and its mixture of topics."""
        applied = Applied(self, X, embeddings)
        given = applied.corpus.counts, applied.features
        return float(mixture_cosines(self._directions, self.infer(*given), self._cosines(*given)).mean())

    def fit_of(self, embeddings: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        cosines = centred(embeddings, self.embedding_mean_) @ self.directions_.T
        return mixture_cosines(self.directions_, proportions, cosines)
