"""LDA's joint likelihood log p(w, z), and priors that raise it.

Both updates are Minka's fixed-point iteration for a Dirichlet-multinomial ("Estimating a
Dirichlet distribution", 2000), with the costly numerator held while the denominator settles.
"""

import math

import numpy as np
import torch
from torch import Tensor

from torchtopics.inference.shard import Shard
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Tokens
from torchtopics.ops.count import FIXED_POINT

_INNER_STEPS = 4
_SMALLEST, _LARGEST = 1e-4, 1e4


class Evidence:
    def __init__(
        self,
        docs: Shard[Tokens],
        ops: Ops,
        n_topics: int,
        lengths: np.ndarray,
        seed_topics: Tensor,
        seed_count: int,
    ) -> None:
        self.docs, self.ops, self.n_topics = docs, ops, n_topics
        distinct, repeats = np.unique(lengths, return_counts=True)
        self.lengths, self.repeats = (
            torch.from_numpy(each).double().to(ops.device) for each in (distinct, repeats)
        )
        self.n_seeds, self.seed_count = len(seed_topics), seed_count
        self.seed_sizes = (seed_topics[:, None] == torch.arange(n_topics, device=ops.device)).sum(
            0
        ) * seed_count

    def _document_terms(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        terms = alpha.new_zeros((2, *alpha.shape), dtype=torch.int64)
        for batch, assigned in self.docs.stream(z):
            terms += self.ops.document_terms(batch, assigned, alpha)
        return self.docs.total(terms).double() / FIXED_POINT

    def _word_terms(self, word_topic: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        terms, sizes = self.ops.word_terms(word_topic, beta)
        seeds = self.n_seeds * ((beta + self.seed_count).lgamma() - beta.lgamma())
        return terms - seeds, sizes[:, : self.n_topics]

    def log_likelihood(self, z: list[Tensor], word_topic: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        """log p(w, z) with θ and Φ integrated out, for each chain."""
        total = alpha.double().sum(1, keepdim=True)
        documents = self._document_terms(z, alpha)[0].sum(1)
        documents -= (((self.lengths + total).lgamma() - total.lgamma()) * self.repeats).sum(1)
        words, sizes = self._word_terms(word_topic, beta.double())
        total = beta.double()[:, None] * self.docs.n_words
        return documents + words - ((sizes + total).lgamma() - (self.seed_sizes + total).lgamma()).sum(1)

    def better_alpha(self, z: list[Tensor], alpha: Tensor) -> Tensor:
        numerator, real = self._document_terms(z, alpha)[1], alpha > 0
        better = alpha.double()
        for _ in range(_INNER_STEPS):
            total = better.sum(1, keepdim=True)
            slope = (((self.lengths + total).digamma() - total.digamma()) * self.repeats).sum(1, keepdim=True)
            better = (numerator / slope).clamp(_SMALLEST, _LARGEST) * real
        return better.float()

    def better_beta(self, word_topic: Tensor, beta: Tensor) -> Tensor:
        # β times the derivative of the word terms, by a central difference in ln β.
        better, step = beta.double(), 0.01
        above, sizes = self._word_terms(word_topic, better * math.exp(step))
        below, _ = self._word_terms(word_topic, better * math.exp(-step))
        for _ in range(_INNER_STEPS):
            total = better[:, None] * self.docs.n_words
            slope = self.docs.n_words * ((sizes + total).digamma() - (self.seed_sizes + total).digamma()).sum(
                1
            )
            better = ((above - below) / (2 * step) / slope).clamp(_SMALLEST, _LARGEST)
        return better.float()
