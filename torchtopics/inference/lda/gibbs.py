"""LDA by Gibbs sampling.

The default is the partially collapsed sampler of Magnusson et al. (2018). A sweep draws
φ_k ~ Dirichlet(n_k + β) and then every token's topic given Φ, with θ integrated out. Documents
are independent given Φ, so the sweep is exact in any order and on any number of ranks.

During burn-in both priors start large and fall to their true values, which lets
tokens move while the topics form. Every later sweep has the true posterior as its target.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.corpus import Corpus
from torchtopics.inference.algorithm import Arrays, Footprint, Recipe, table_bytes
from torchtopics.inference.lda.evidence import Evidence
from torchtopics.inference.prior import DocumentPrior
from torchtopics.inference.shard import Shard
from torchtopics.inference.start import Start, first_topics
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Tokens
from torchtopics.ops.random.reference import make_keys

REPORT_EVERY = 10  # sweeps between evaluations of log p(w, z), which cost a fifth of a sweep
_LEARN_EVERY = 2
_SPARSE_FROM = 576  # topics; the measured crossover is 520 for posts and 590 for single lines
_FIRST_ALPHA = 0.4
_FIRST_BETA = 0.6  # times the mean count of a word in a topic


@dataclass(frozen=True)
class Settings:
    prior: DocumentPrior
    beta: float
    n_sweeps: int
    burn_in: int
    collapsed: bool = False
    learn_beta: bool = False
    seed_count: int = 0  # added to the prior of each seed word in its topic


class State(NamedTuple):
    z: list[Tensor]  # (C, N) int16 for each batch
    word_topic: Tensor  # (C, V, W) int32 counts over all ranks, plus the seeds' prior counts
    alpha: Tensor  # (C, R, W): the table of the documents' priors
    beta: Tensor  # (C,)


class Gibbs:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self,
        docs: Shard[Tokens],
        ops: Ops,
        settings: Settings,
        start: Start,
        word_totals: np.ndarray,
        lengths: np.ndarray,
    ) -> None:
        self.docs, self.ops, self.settings, self.start = docs, ops, settings, start
        self.word_totals = word_totals
        self.first_beta = _FIRST_BETA * word_totals.sum() / (docs.n_words * start.n_topics)
        self.keys = make_keys(start.seed, start.n_chains, settings.n_sweeps + 1).to(ops.device)
        self.topics = ops.empty_topics(start.n_chains, docs.n_words, start.n_topics)
        self.real = ops.pad(torch.ones(start.n_topics))
        self.seeds = start.seed_places(ops.device)
        self.evidence = Evidence(docs, ops, settings.prior, lengths, self.seeds[1], settings.seed_count)
        self.resample_short = ops.resample_short
        one_prior = settings.prior.first.shape[1] == 1  # the sparse path pays for each change of prior
        if ops.resample_sparse and start.n_topics >= _SPARSE_FROM and one_prior:
            self.resample_short = ops.resample_sparse

    def init(self) -> State:
        """Each token takes a topic with probability proportional to its first Φ."""
        n_chains = self.start.n_chains
        first_topics(self.docs, self.ops, self.start, self.word_totals, self.topics.weights)
        self.topics.scale.copy_(self.real)
        z = [
            self.docs.keep(self.ops.zeros((n_chains, len(batch.words)), torch.int16))
            for batch in self.docs.batches
        ]
        alpha = torch.tensor(self.settings.prior.first)
        flat = self.ops.pad(torch.full(alpha.shape, 1e6))  # a prior that drowns the documents' counts
        for batch, assigned in self.docs.stream(z):
            self._resample(batch, assigned, flat, self.keys[0])
        beta = torch.full((n_chains,), self.settings.beta)
        return self.restore(Arrays({"alpha": alpha, "beta": beta}, {"z": z}))

    def step(self, state: State, iteration: int) -> tuple[State, Tensor | None]:
        settings, keys = self.settings, self.keys[iteration]
        alpha, beta = self._annealed(state, iteration)
        if settings.collapsed:
            assert self.ops.resample_collapsed
            for batch, z in self.docs.stream(state.z):
                self.ops.resample_collapsed(
                    batch, z, state.word_topic, alpha, self.start.n_topics, beta, keys
                )
        else:
            self.ops.draw_topics(state.word_topic, beta[:, None] * self.real, keys, self.topics)
            for index, (batch, z) in enumerate(self.docs.stream(state.z)):
                self._resample(batch, z, alpha, keys)
                self.ops.count_words(batch, z, state.word_topic, index == 0)
            self._finish_counts(state.word_topic)

        if iteration > settings.burn_in and iteration % _LEARN_EVERY == 0:
            state = state._replace(alpha=self.evidence.better_alpha(state.z, state.alpha))
            if settings.learn_beta:
                state = state._replace(beta=self.evidence.better_beta(state.word_topic, state.beta))
        due = iteration % REPORT_EVERY == 0 or iteration in (1, settings.n_sweeps)
        return state, self.evidence.log_likelihood(*state) if due else None

    def _resample(self, batch: Tokens, z: Tensor, alpha: Tensor, keys: Tensor) -> None:
        if len(batch.short):
            self.resample_short(batch, z, self.topics, alpha, keys)
        if len(batch.long):
            counts = self.ops.count_long(batch, z, alpha.shape[2])
            own_priors = alpha.index_select(1, batch.prior_rows[batch.long])
            theta = self.ops.draw_proportions(counts, own_priors, batch.long + batch.first_doc, keys)
            self.ops.resample_long(batch, z, self.topics, theta, keys)

    def _annealed(self, state: State, iteration: int) -> tuple[Tensor, Tensor]:
        if iteration > self.settings.burn_in:
            return state.alpha, state.beta
        # Words stop moving once β is small, so it stays high for most of the burn-in.
        done = (iteration - 1) / self.settings.burn_in
        alpha = state.alpha.clamp(min=_FIRST_ALPHA) ** (1 - done) * state.alpha**done * self.real
        return alpha, state.beta.clamp(min=self.first_beta) ** (1 - done**3) * state.beta ** (done**3)

    def _finish_counts(self, word_topic: Tensor) -> None:
        self.docs.total(word_topic)
        if self.start.seed_words:
            word_topic[:, self.seeds[0], self.seeds[1]] += self.settings.seed_count

    def results(self, state: State) -> Arrays:
        """Equations 6 and 7 of Lu, Mei and Zhai (2011), from the last sweep."""
        n_topics, width = self.start.n_topics, len(self.real)
        counts = state.word_topic[..., :n_topics].transpose(1, 2).clone(memory_format=torch.contiguous_format)
        topics = counts + state.beta[:, None, None]
        topics /= (
            counts.sum(2, keepdim=True) + state.beta.double()[:, None, None] * self.docs.n_words
        ).float()
        counts[:, self.seeds[1], self.seeds[0]] -= self.settings.seed_count
        alpha = state.alpha[..., :n_topics]

        def doc_counts() -> Iterator[Tensor]:
            for batch, z in self.docs.stream(state.z):
                yield self.ops.count_documents(batch, z, width)[..., :n_topics]

        def proportions() -> Iterator[Tensor]:
            for batch, z in self.docs.stream(state.z):
                smoothed = (
                    self.ops.count_documents(batch, z, width)[..., :n_topics] + alpha[:, batch.prior_rows]
                )
                yield smoothed.div_(smoothed.sum(2, keepdim=True))

        return Arrays(
            {
                "components_": topics,
                "topic_word_counts_": counts,
                "alpha_": self.settings.prior.mean(alpha),
                "beta_": state.beta,
            },
            {"doc_topic_": proportions(), "doc_topic_counts_": doc_counts()},
        )

    def export(self, state: State) -> Arrays:
        alpha = state.alpha[..., : self.start.n_topics].flatten(1)
        return Arrays({"alpha": alpha, "beta": state.beta}, {"z": state.z})

    def restore(self, saved: Arrays) -> State:
        z = [self.docs.keep(part) for part in saved.local["z"]]
        word_topic = self.ops.zeros(tuple(self.topics.weights.shape), torch.int32)
        for batch, assigned in self.docs.stream(z):
            self.ops.count_words(batch, assigned, word_topic, False)
        self._finish_counts(word_topic)
        alpha = saved.shared["alpha"].reshape(self.settings.prior.first.shape)
        return State(z, word_topic, self.ops.pad(alpha), saved.shared["beta"].to(self.ops.device))


def recipe(corpus: Corpus, settings: Settings) -> Recipe:
    n_chains, _, n_topics = settings.prior.first.shape
    lengths, row = corpus.lengths.astype(np.int64), table_bytes(n_chains, n_topics)
    footprint = Footprint(
        fixed=4 * row * corpus.shape[1],  # the counts and Φ, and both again as results
        per_element=8 + 2 * n_chains,  # a token's word, its place by word, and its topics
        per_document=20,
        result_per_document=2 * row,
    )
    return Recipe(
        build=lambda docs, ops, start: Gibbs(docs, ops, settings, start, corpus.word_totals, lengths),
        footprint=footprint,
        lay_out=Ops.tokens,
        sizes=lengths,
        prior_rows=settings.prior.rows,
        graphs=True,
    )
