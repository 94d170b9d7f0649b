"""What SAM and movMF share: documents and topics that are unit vectors."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from torchtopics import checks
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted import blocks
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.arrays import Array
from torchtopics.fitted.document_fit import mixture_cosines
from torchtopics.fitted.inputs import like
from torchtopics.methods.spherical import directions_name, projector
from torchtopics.models.shared.embedded import EmbeddingModel

WEIGHTINGS = ("tfidf", "tf", None)


class SphericalModel(EmbeddingModel):
    """Its topics are directions among weighted words, or else among embeddings, and described by words."""

    has_probabilities = False
    weighting: str | None
    word_weights_ = Array("V")

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.one_of("weighting", self.weighting, WEIGHTINGS)

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        if self.seed_words and corpus.embeddings is not None:
            raise InputError("SAM takes seed_words or embeddings, not both. EmbeddingTopics takes both.")
        if corpus.shape[1] < 2:
            raise InputError(
                f"{type(self).__name__} needs at least two words, and the data has 1 feature(s)."
            )

    def _cosines(self, counts: sp.csr_matrix, embeddings: np.ndarray | None) -> np.ndarray:
        prepare = partial(projector, self.fit_.chain)
        parts = blocks.apply_in_blocks(self.runtime(), self.n_topics_, prepare, counts, embeddings)
        return blocks.joined(parts, counts.shape[0], self.n_topics_)

    @property
    def _directions(self) -> np.ndarray:
        return np.asarray(self.fit_.chain[directions_name(self.fit_.chain)])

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
