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

from torchtopics.inference.prior import DocumentPrior, Lengths, better_beta, multinomial_cost
from torchtopics.inference.shard import Shard
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries
from torchtopics.ops.cvb0 import TINY
from torchtopics.ops.cvb0.reference import add_rows


def _block_rows(table: Tensor) -> int:
    """How many rows of (C, rows, K) to work on together: on a CPU, so few that they stay in the cache."""
    return max((2**16 if table.is_cpu else 2**23) // table[:, 0].numel(), 1)


def _digamma(x: Tensor) -> Tensor:
    """Within 0.002 for x ≥ 1, and several times as fast as torch's on a CPU."""
    shifted = x + 0.5
    return shifted.log() - x.reciprocal() + shifted.square_().reciprocal_().div_(24)


def _drawn_from_prior(counts: Tensor, prior: Tensor) -> Tensor:
    """The mean of prior · (ψ(n + prior) - ψ(prior)), for counts n with these expectations."""
    counts, prior = counts + TINY, prior + TINY
    above_zero = -(-counts).expm1()
    return above_zero * (1 + prior * (_digamma(counts / above_zero + prior) - _digamma(1 + prior)))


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
        table = alpha[..., : self.n_topics]
        drawn, step = torch.zeros_like(table, dtype=torch.float64), _block_rows(table)
        cost = partial(self.lengths.total, multinomial_cost)
        with self.ops.between_kernels(alpha.numel()):
            for batch, counts in self.docs.stream(doc_topic):
                blocks = counts[..., : self.n_topics].split(step, 1)
                for block, rows in zip(blocks, batch.prior_rows.long().split(step), strict=True):
                    if table.shape[1] == 1:  # a GPU would add the rows of one index one after another
                        drawn += _drawn_from_prior(block, table).sum(1, keepdim=True, dtype=torch.float64)
                    else:
                        add_rows(drawn, rows, _drawn_from_prior(block, table.index_select(1, rows)).double())
            return self.ops.pad(self.prior.update(table.double(), self.docs.total(drawn), cost))

    def better_beta(self, word_topic: Tensor, sizes: Tensor, beta: Tensor) -> Tensor:
        blocks = word_topic[..., : self.n_topics].split(_block_rows(word_topic), dim=1)
        parts = [_drawn_from_prior(each, beta[:, None, None]).sum(1, dtype=torch.float64) for each in blocks]
        return better_beta(
            beta, torch.stack(parts).sum(0).sum(1), sizes[:, : self.n_topics], self.docs.n_words
        )
