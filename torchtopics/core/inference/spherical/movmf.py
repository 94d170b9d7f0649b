"""A mixture of von Mises-Fisher distributions by EM (Banerjee et al., 2005)."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.algorithm import Arrays
from torchtopics.core.inference.products import project, project_back
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical import kmeans, vmf
from torchtopics.core.inference.spherical.sphere import (
    by_word,
    mean_direction,
    present,
    random_documents,
    unit,
    unit_rows,
)
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.batch import Entries

_KMEANS_RUNS, _KMEANS_ROUNDS = 10, 10
_WIDEST_DENSE = 4096  # columns
_DENSE = 0.9  # the share of non-zero values from which rows count as dense
_LONGEST_MEAN = 0.999  # or a cluster of one document would have infinite κ


class State(NamedTuple):
    means: Tensor  # (C, T, V)
    kappa: Tensor  # (C, T) float64
    weights: Tensor  # (C, T) float64


def expect(batch: Entries, cosines: Tensor, state: State) -> tuple[Tensor, Tensor]:
    """Posteriors (C, D, T), which are the weights for an all-zero row, and the log-likelihood (C,)."""
    log_scale = state.weights.log() + vmf.log_normalizer(state.means.shape[2], state.kappa)
    joint = log_scale[:, None] + state.kappa[:, None] * cosines
    posterior = torch.where(present(batch)[:, None], joint.softmax(-1), state.weights[:, None])
    return posterior.float(), (joint.logsumexp(-1) * present(batch)).sum(1)


def _nearest(batch: Entries, cosines: Tensor, state: State) -> tuple[Tensor, Tensor]:
    one_hot = torch.zeros_like(cosines).scatter_(-1, cosines.argmax(-1, keepdim=True), 1.0)
    return one_hot, cosines.new_zeros(())


class MixtureEM:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self,
        docs: Shard[Entries],
        start: Start,
        weights: np.ndarray,
        whole: sp.csr_matrix,
        one_kappa: bool = False,
    ) -> None:
        self.docs, self.start, self.weights, self.whole = docs, start, weights, whole
        self.one_kappa = one_kappa
        # Relative to a uniform density, whose huge constant would make any tolerance look met.
        self.uniform = len(docs.usable) * float(vmf.log_normalizer(docs.n_words, 0.0))

    def init(self) -> State:
        """Spherical k-means. Sparse rows start it from random documents: k-means++ would pick outliers."""
        start, docs = self.start, self.docs
        draws = (start.generator(chain) for chain in range(start.n_chains))
        if (
            start.topics is None
            and self.whole.nnz > _DENSE * len(docs.usable) * docs.n_words
            and docs.n_words <= _WIDEST_DENSE
        ):
            sample = unit_rows(
                self.whole[kmeans.sample_rows(docs.usable, start.n_topics, start.seed)], self.weights
            )
            points = torch.from_numpy(sample.astype(np.float32).toarray()).to(docs.device)
            means = torch.stack(
                [kmeans.first_directions(points, start.n_topics, rng, _KMEANS_RUNS) for rng in draws]
            )
        elif start.topics is None:
            means = torch.stack(
                [random_documents(docs, self.weights, docs.usable, start.n_topics, rng) for rng in draws]
            )
            means = unit(means + mean_direction(docs), means)
        else:
            means = unit(torch.tensor(start.topics, device=docs.device))
        ones = means.new_ones(means.shape[:2], dtype=torch.float64)
        state = State(means, ones, ones)
        for _ in range(_KMEANS_ROUNDS if start.topics is None else 1):
            state, _ = self._update(state, _nearest)
        return state

    def step(self, state: State, iteration: int) -> tuple[State, Tensor]:
        """One EM iteration; the log-likelihood is that of the incoming state."""
        state, log_likelihood = self._update(state, expect)
        return state, log_likelihood - self.uniform

    def _update(self, state: State, assign: Callable[..., tuple[Tensor, Tensor]]) -> tuple[State, Tensor]:
        word_topic = by_word(state.means)
        sums = torch.zeros_like(word_topic)
        sizes = torch.zeros_like(state.kappa)
        objective = torch.zeros_like(state.kappa[:, 0])
        for (batch,) in self.docs.stream():
            posterior, value = assign(batch, project(batch, word_topic), state)
            posterior = torch.threshold(posterior, 1e-12, 0.0) * present(batch)[:, None]
            sums += project_back(batch, posterior)
            sizes += posterior.double().sum(1)
            objective += value
        sums, sizes = self.docs.total(sums).mT.contiguous(), self.docs.total(sizes).clamp(min=1e-30)
        length = (sums.norm(dim=-1) / sizes).clamp(1e-6, _LONGEST_MEAN)
        weights = sizes / sizes.sum(1, keepdim=True)
        if self.one_kappa:
            length = (weights * length).sum(1, keepdim=True).expand_as(length)
        kappa = vmf.concentration(self.docs.n_words, length)
        return State(unit(sums, state.means), kappa, weights), self.docs.total(objective)

    def results(self, state: State) -> Arrays:
        word_topic = by_word(state.means)
        posteriors = (expect(batch, project(batch, word_topic), state)[0] for (batch,) in self.docs.stream())
        word_weights = torch.from_numpy(self.weights).expand(len(state.means), -1)
        shared = {
            "components_": state.means,
            "kappa_": state.kappa,
            "weights_": state.weights,
            "word_weights_": word_weights,
        }
        return Arrays(shared, {"doc_topic_": posteriors})

    def export(self, state: State) -> Arrays:
        return Arrays(state._asdict(), {})

    def restore(self, saved: Arrays) -> State:
        return State(**{name: value.to(self.docs.device) for name, value in saved.shared.items()})
