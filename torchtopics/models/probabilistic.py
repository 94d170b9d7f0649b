"""What LDA and PLSA share: topics that are word distributions."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.corpus import Corpus
from torchtopics.inference.plsa.em import NO_PRIOR, background_offset, fold_in
from torchtopics.models import checks
from torchtopics.models.base import TopicModel
from torchtopics.models.completion import completion_perplexity
from torchtopics.models.inputs import require_counts
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries
from torchtopics.ops.em import FLOOR

_FOLD_IN_STEPS = 50


def folder(
    ops: Ops,
    topics: np.ndarray,
    prior: np.ndarray | float,
    background: tuple[np.ndarray, float] | None = None,
) -> Callable[[sp.csr_matrix], Tensor]:
    """A function that folds a block of documents into the topics (K, V)."""
    word_topic = ops.pad(torch.from_numpy(np.maximum(topics, FLOOR)).T[None])
    alpha = ops.pad(torch.from_numpy(np.full(len(topics), prior))[None])
    shares, weight = background or (np.zeros(topics.shape[1]), 0.0)
    offset = background_offset(shares, weight, ops.device)

    def apply(block: sp.csr_matrix) -> Tensor:
        batch = Entries.from_matrix(block).map(lambda tensor: tensor.to(ops.device))
        return fold_in(ops, batch, word_topic, offset, alpha, _FOLD_IN_STEPS)

    return apply


class ProbabilisticModel(TopicModel):
    _has_probabilities = True
    seed_words: Any
    seed_weight: float

    def perplexity(self, X: Any) -> float:
        """Held-out perplexity by document completion: θ from half of each document, scored on the rest."""
        counts = self._read(X)
        return completion_perplexity(counts, self._word_distributions(), self._infer)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a held-out token, which ``GridSearchCV`` maximises."""
        return -float(np.log(self.perplexity(X)))

    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The arguments of ``pyLDAvis.prepare``, for the non-empty documents of ``X``."""
        counts = self._read(X)
        counts = counts[np.diff(counts.indptr) > 0]
        topics, proportions = self.components_.astype(float), self._infer(counts).astype(float)
        return {
            "topic_term_dists": topics / topics.sum(axis=1, keepdims=True),
            "doc_topic_dists": proportions / proportions.sum(axis=1, keepdims=True),
            "doc_lengths": np.asarray(counts.sum(axis=1)).ravel(),
            "vocab": self.vocabulary_ or [str(column) for column in range(self.n_features_in_)],
            "term_frequency": np.asarray(counts.sum(axis=0)).ravel(),
        }

    def _read(self, X: Any) -> sp.csr_matrix:
        counts = super()._read(X)
        require_counts(counts, type(self).__name__, whole=False)
        return counts

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("seed_weight", self.seed_weight, 1e-6, 1)

    def _seed_count(self, corpus: Corpus) -> int:
        """The prior count of a seed word: ``seed_weight`` times the tokens of an average topic."""
        return (
            max(round(self.seed_weight * float(corpus._lengths.sum()) / self.n_topics), 1)
            if self.seed_words
            else 0
        )

    def _word_distributions(self) -> np.ndarray:
        """(K, V) rows that θ mixes into P(w|d)."""
        return self.components_

    def _fold_in(self, counts: sp.csr_matrix) -> np.ndarray:
        """Proportions by maximum likelihood, with no prior, as the retrieval protocol has them."""
        return self._by_block(counts, partial(self._folder, prior=NO_PRIOR))

    @abstractmethod
    def _folder(self, ops: Ops, prior: Any) -> Any: ...
