"""LDA's joint likelihood log p(w, z), and priors that raise it."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.inference.prior import DocumentPrior, Lengths, better_beta, multinomial_cost
from torchtopics.core.inference.seeds import SeedCounts
from torchtopics.core.inference.shard import Shard
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count import FIXED_POINT


class Evidence:
    def __init__(
        self, docs: Shard[Tokens], ops: Ops, prior: DocumentPrior, lengths: np.ndarray, seeds: SeedCounts
    ) -> None:
        _, n_priors, n_topics = prior.first.shape
        self.docs, self.ops, self.prior, self.n_topics = docs, ops, prior, n_topics
        prior.move_to(ops.device)
        self.lengths = Lengths(lengths, prior.rows, n_priors, ops.device)
        self.seed_counts = seeds.counts.double()
        self.seed_sizes = self.seed_counts.new_zeros(n_topics).index_add_(0, seeds.topics, self.seed_counts)

    def _document_terms(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        terms = alpha.new_zeros((2, *alpha.shape), dtype=torch.int64)
        for batch, assigned in self.docs.stream(z):
            terms += self.ops.document_terms(batch, assigned, alpha)
        return self.docs.total(terms)[..., : self.n_topics].double() / FIXED_POINT

    def _word_terms(self, word_topic: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        terms, sizes = self.ops.word_terms(word_topic, beta)
        if len(self.seed_counts):
            terms = terms - ((beta[:, None] + self.seed_counts).lgamma() - beta[:, None].lgamma()).sum(1)
        return terms, sizes[:, : self.n_topics]

    def log_likelihood(self, z: list[Tensor], word_topic: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        """log p(w, z) with θ and Φ integrated out, for each chain."""
        documents = self._document_terms(z, alpha)[0].sum((1, 2))
        documents -= self.lengths.total(
            lambda n, mass: (n + mass).lgamma() - mass.lgamma(), alpha.double().sum(2)
        ).sum(1)
        words, sizes = self._word_terms(word_topic, beta.double())
        total = beta.double()[:, None] * self.docs.n_words
        return documents + words - ((sizes + total).lgamma() - (self.seed_sizes + total).lgamma()).sum(1)

    def better_alpha(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        if self.prior.update is None:
            return alpha
        with self.ops.between_kernels(alpha.numel()):
            drawn = self._document_terms(z, alpha)[1]
            cost = partial(self.lengths.total, multinomial_cost)
            return self.ops.pad(self.prior.update(alpha[..., : self.n_topics].double(), drawn, cost))

    def better_beta(self, word_topic: Tensor, beta: Tensor) -> Tensor:
        # β times the derivative of the word terms, by a central difference in ln β.
        step = 0.01
        above, sizes = self._word_terms(word_topic, beta.double() * math.exp(step))
        below, _ = self._word_terms(word_topic, beta.double() * math.exp(-step))
        return better_beta(beta, (above - below) / (2 * step), sizes, self.docs.n_words, self.seed_sizes)
