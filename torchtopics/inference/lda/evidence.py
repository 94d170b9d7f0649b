"""LDA's joint likelihood log p(w, z), and priors that raise it."""

import math

import numpy as np
import torch
from torch import Tensor

from torchtopics.inference.prior import INNER_STEPS, LARGEST, SMALLEST, DocumentPrior, Lengths
from torchtopics.inference.shard import Shard
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Tokens
from torchtopics.ops.count import FIXED_POINT


class Evidence:
    def __init__(
        self,
        docs: Shard[Tokens],
        ops: Ops,
        prior: DocumentPrior,
        lengths: np.ndarray,
        seed_topics: Tensor,
        seed_count: int,
    ) -> None:
        _, n_priors, n_topics = prior.first.shape
        self.docs, self.ops, self.prior, self.n_topics = docs, ops, prior, n_topics
        self.lengths = Lengths(lengths, prior.rows, n_priors, ops.device)
        self.n_seeds, self.seed_count = len(seed_topics), seed_count
        is_seeded = seed_topics[:, None] == torch.arange(n_topics, device=ops.device)
        self.seed_sizes = is_seeded.sum(0) * seed_count

    def _document_terms(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        terms = alpha.new_zeros((2, *alpha.shape), dtype=torch.int64)
        for batch, assigned in self.docs.stream(z):
            terms += self.ops.document_terms(batch, assigned, alpha)
        return self.docs.total(terms)[..., : self.n_topics].double() / FIXED_POINT

    def _word_terms(self, word_topic: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        terms, sizes = self.ops.word_terms(word_topic, beta)
        seeds = self.n_seeds * ((beta + self.seed_count).lgamma() - beta.lgamma())
        return terms - seeds, sizes[:, : self.n_topics]

    def log_likelihood(self, z: list[Tensor], word_topic: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        """log p(w, z) with θ and Φ integrated out, for each chain."""
        documents = self._document_terms(z, alpha)[0].sum((1, 2))
        documents -= self.lengths.growth(torch.lgamma, alpha.double().sum(2)).sum(1)
        words, sizes = self._word_terms(word_topic, beta.double())
        total = beta.double()[:, None] * self.docs.n_words
        return documents + words - ((sizes + total).lgamma() - (self.seed_sizes + total).lgamma()).sum(1)

    def better_alpha(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        if self.prior.update is None:
            return alpha
        slopes = self._document_terms(z, alpha)[1]
        return self.ops.pad(self.prior.update(alpha[..., : self.n_topics].double(), slopes, self.lengths))

    def better_beta(self, word_topic: Tensor, beta: Tensor) -> Tensor:
        """Minka's fixed point, as for α."""
        # β times the derivative of the word terms, by a central difference in ln β.
        better, step = beta.double(), 0.01
        above, sizes = self._word_terms(word_topic, better * math.exp(step))
        below, _ = self._word_terms(word_topic, better * math.exp(-step))
        for _ in range(INNER_STEPS):
            total = better[:, None] * self.docs.n_words
            slope = self.docs.n_words * ((sizes + total).digamma() - (self.seed_sizes + total).digamma()).sum(
                1
            )
            better = ((above - below) / (2 * step) / slope).clamp(SMALLEST, LARGEST)
        return better.float()
