"""CVB0's objective, and its priors, from expected counts.

The objective is the log probability of each token given all the others, as far as the remembered
part of γ' can leave a token out.

The priors follow the sampler's fixed point (Minka, 2000), which needs the mean of a function of each
count that bends sharply at zero. So a count is taken to be zero with a Poisson's probability, and
otherwise to be its mean above zero, after Teh, Kurihara and Welling (2008). Putting the expected
count itself into the function makes α too large, and raising the objective makes it far too small.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.inference.prior import DocumentPrior, Lengths, better_beta, multinomial_cost
from torchtopics.core.inference.shard import Shard
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries


class ExpectedEvidence:
    def __init__(self, docs: Shard[Entries], ops: Ops, prior: DocumentPrior, lengths: np.ndarray) -> None:
        _, n_priors, self.n_topics = prior.first.shape
        self.docs, self.ops, self.prior = docs, ops, prior
        prior.move_to(ops.device)
        self.lengths = Lengths(lengths, prior.rows, n_priors, ops.device)

    def log_likelihood(self, log_weights: Tensor, alpha: Tensor) -> Tensor:
        """From the passes' sum of the logarithms of γ's total weight."""
        with self.ops.between_kernels(alpha.numel()):
            masses = alpha.double().sum(2)
            scales = self.lengths.total(lambda n, mass: n * ((n - 1).clamp(min=0) + mass).log(), masses)
        return self.docs.total(log_weights) - scales.sum(1)

    def better_alpha(self, doc_topic: list[Tensor], alpha: Tensor) -> Tensor:
        if self.prior.update is None:
            return alpha
        drawn = torch.zeros_like(alpha, dtype=torch.float64)
        cost = partial(self.lengths.total, multinomial_cost)
        with self.ops.between_kernels(alpha.numel()):
            for batch, counts in self.docs.stream(doc_topic):
                drawn += self.ops.drawn_from_prior(counts, alpha, batch.prior_rows)
            table, drawn = alpha[..., : self.n_topics].double(), self.docs.total(drawn)[..., : self.n_topics]
            return self.ops.pad(self.prior.update(table, drawn, cost))

    def better_beta(self, word_topic: Tensor, sizes: Tensor, beta: Tensor) -> Tensor:
        _, n_words, width = word_topic.shape
        with self.ops.between_kernels(sizes.numel()):
            priors, rows = beta[:, None, None].repeat(1, 1, width), beta.new_zeros(n_words, dtype=torch.int32)
            drawn = self.ops.drawn_from_prior(word_topic, priors, rows)[:, 0, : self.n_topics].sum(1)
            return better_beta(beta, drawn, sizes[:, : self.n_topics], n_words)
