"""LDA by Gibbs sampling.

The default is the partially collapsed sampler of Magnusson et al. (2018). A sweep draws
φ_k ~ Dirichlet(n_k + β) and then every token's topic given Φ, with θ integrated out. Documents
are independent given Φ, so the sweep is exact in any order and on any number of ranks.

During burn-in both priors start large and fall to their true values, which lets
tokens move while the topics form. Every later sweep has the true posterior as its target, and the
estimates are means over some of those sweeps.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Arrays, Footprint, Recipe, table_bytes
from torchtopics.core.inference.lda import estimates, head_start
from torchtopics.core.inference.lda.evidence import Evidence
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start, first_topics
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.graphs import run_directly
from torchtopics.core.ops.random.reference import make_keys
from torchtopics.core.tables import SparseTable

REPORT_EVERY = 10  # sweeps between evaluations of log p(w, z), which cost a fifth of a sweep
_SPARSE_RESULTS_FROM = 256  # topics, if they also outnumber an average document's tokens
DROWNING_PRIOR = 1e6  # with which a token's topic does not depend on the rest of its document
_SETTLING = 4  # sweeps with the voted Φ held, so that the first counts do not blur it


class Sums(NamedTuple):
    """Of the samples' counts. They are floats, which cannot overflow, and add alike on every rank."""

    word_topic: Tensor
    doc_topic: list[Tensor]  # empty if the documents are not averaged
    n_samples: int


class State(NamedTuple):
    z: list[Tensor]  # (C, N) int16 for each batch
    own_counts: Tensor  # (C, V, W) int32, of those assignments
    word_topic: Tensor  # their sum over the ranks, plus the seeds' prior counts; or that very tensor
    alpha: Tensor  # (C, R, W): the table of the documents' priors
    beta: Tensor  # (C,)
    sums: Sums


def _document_counts(docs: Shard[Tokens], ops: Ops, z: list[Tensor], n_topics: int) -> Iterator[Tensor]:
    for batch, assigned in docs.stream(z):
        yield ops.count_documents(batch, assigned, ops.width(n_topics))[..., :n_topics]


class Gibbs:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self,
        docs: Shard[Tokens],
        ops: Ops,
        settings: Settings,
        schedule: Schedule,
        start: Start,
        corpus: CountMatrix,
        collapsed: bool,
    ) -> None:
        self.docs, self.ops, self.settings, self.schedule = docs, ops, settings, schedule
        self.start, self.corpus, self.collapsed = start, corpus, collapsed and not settings.follows
        self.mean_count = corpus.word_totals.sum() / (docs.n_words * start.n_topics)
        self.keys = make_keys(start.seed, start.n_chains, schedule.n_sweeps + 1).to(ops.device)
        self.topics = ops.empty_topics(start.n_chains, docs.n_words, start.n_topics)
        self.real = ops.pad(torch.ones(start.n_topics))
        self.seeds = start.seeds.counts(ops.device, torch.int32)
        self.evidence = Evidence(docs, ops, settings.prior, corpus.lengths, self.seeds)
        self.replay = docs.replay(ops, start.n_chains * start.n_topics)
        self.starts_even = bool((settings.prior.first == settings.prior.first[:, :1]).all())

    def init(self) -> State:
        """Each token takes a topic with probability proportional to its first Φ."""
        n_chains = self.start.n_chains
        if n_passes := head_start.n_passes(self.schedule, self.start):
            head_start.first_topics(
                self.corpus, self.ops, self.start, self.settings, n_passes, self.topics.weights
            )
        else:
            first_topics(self.docs, self.ops, self.start, self.corpus.word_totals, self.topics.weights)
        self.topics.scale.copy_(self.real)
        z = [
            self.docs.keep(self.ops.zeros((n_chains, len(batch.words)), torch.int16))
            for batch in self.docs.batches
        ]
        alpha = torch.tensor(self.settings.prior.first)
        flat = self.ops.pad(torch.full(alpha.shape, DROWNING_PRIOR))
        settling = make_keys(self.start.seed + 1, n_chains, _SETTLING * (not self.schedule.anneals)).to(
            self.ops.device
        )
        counts = self._counted(z)
        self.ops.sweep(self.docs.stream(z), self.topics, flat, self.keys[0], counts)
        for keys in settling:
            self.ops.sweep(self.docs.stream(z), self.topics, self.ops.pad(alpha), keys, counts)
        beta = torch.full((n_chains,), self.settings.beta, device=self.ops.device)
        return State(z, *self._totalled(counts), self.ops.pad(alpha), beta, self._no_sums())

    def step(self, state: State, iteration: int) -> tuple[State, Tensor | None]:
        schedule, keys, alpha, beta = self.schedule, self.keys[iteration], state.alpha, state.beta
        is_annealing = schedule.anneals and iteration <= schedule.burn_in
        if is_annealing:
            distinct = alpha[:, :1] if self.starts_even else alpha  # nothing is learned meanwhile
            with self.ops.between_kernels(alpha.numel()):
                distinct, beta = schedule.annealed(
                    iteration, distinct, beta, self.start.n_topics, self.mean_count
                )
                alpha = (distinct * self.real).expand_as(alpha).contiguous()
        if self.collapsed:
            assert self.ops.resample_collapsed
            for batch, z in self.docs.stream(state.z):
                self.ops.resample_collapsed(
                    batch, z, state.word_topic, alpha, self.start.n_topics, beta, keys
                )
        else:
            counts = state.own_counts, state.word_topic
            self.replay(self._sweep, state.z, *counts, alpha, beta, keys, copied=(3, 4, 5))

        first_learned = schedule.burn_in + 1 if schedule.anneals else 1
        if not is_annealing and self.settings.prior.is_due(iteration, first_learned, schedule.n_sweeps):
            state = self._with_better_priors(state)
        if schedule.n_samples > 1 and iteration in schedule.samples:
            self.replay(
                self._add_sample, state.z, state.word_topic, state.sums.word_topic, state.sums.doc_topic
            )
            state = state._replace(sums=state.sums._replace(n_samples=state.sums.n_samples + 1))
        if self.settings.follows or (iteration % REPORT_EVERY and iteration not in (1, schedule.n_sweeps)):
            return state, None
        with self.ops.between_kernels(state.alpha.numel()):
            sample = state.z, state.word_topic, state.alpha, state.beta
            return state, self.replay(self.evidence.log_likelihood, *sample, copied=(2, 3))

    def following(self, state: State, leader: State) -> State:
        return state._replace(word_topic=leader.word_topic, beta=leader.beta)

    def _with_better_priors(self, state: State) -> State:
        replay = self.replay if self.settings.prior.is_replayable else run_directly
        alpha, beta = replay(self.evidence.better_alpha, state.z, state.alpha, copied=(1,)), state.beta
        if self.settings.learn_beta:
            beta = self.replay(self.evidence.better_beta, state.word_topic, beta, copied=(1,))
        return state._replace(alpha=alpha, beta=beta)

    def _sweep(
        self, z: list[Tensor], counts: Tensor, word_topic: Tensor, alpha: Tensor, beta: Tensor, keys: Tensor
    ) -> None:
        self._draw_topics(word_topic, beta, keys)
        self.ops.sweep(self.docs.stream(z), self.topics, alpha, keys, counts)
        if word_topic is not counts and not self.settings.follows:
            self._total_into(word_topic, counts)

    def _draw_topics(self, word_topic: Tensor, beta: Tensor, keys: Tensor) -> None:
        self.ops.draw_topics(word_topic, beta[:, None] * self.real, keys, self.topics)

    def _no_sums(self) -> Sums:
        n_chains, _, width = shape = tuple(self.topics.weights.shape)
        if self.schedule.n_samples == 1:
            return Sums(self.ops.zeros((n_chains, 0, width)), [], n_samples=0)
        batches = self.docs.batches if self.settings.keep_documents else []
        tables = [self.docs.keep_table(self.ops.zeros((n_chains, batch.n_docs, width))) for batch in batches]
        return Sums(self.ops.zeros(shape), tables, n_samples=0)

    def _add_sample(self, z: list[Tensor], word_topic: Tensor, by_word: Tensor, by_doc: list[Tensor]) -> None:
        self.ops.add(by_word, word_topic)
        if by_doc:
            for batch, assigned, total in self.docs.stream(z, by_doc):
                self.ops.add_documents(batch, assigned, total)

    def _counted(self, z: list[Tensor]) -> Tensor:
        counts = self.ops.zeros(tuple(self.topics.weights.shape), torch.int32)
        for batch, assigned in self.docs.stream(z):
            self.ops.count_words(batch, assigned, counts, False)
        return counts

    def _totalled(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """The state's two tables of counts, which are one unless there are other ranks or seeds."""
        if self.docs.n_ranks == 1 and not self.start.seed_words:
            return counts, counts
        return counts, self._total_into(self.ops.zeros(counts.shape, torch.int32), counts)

    def _total_into(self, word_topic: Tensor, counts: Tensor) -> Tensor:
        self.ops.copy(word_topic, counts)
        self.docs.total(word_topic)
        if self.start.seed_words:
            word_topic[:, self.seeds.words, self.seeds.topics] += self.seeds.counts
        return word_topic

    def results(self, state: State) -> Arrays:
        """The count tables are the last sweep's, and so are the estimates until there is a sample."""
        n_topics, sums = self.start.n_topics, state.sums
        alpha, n_samples = state.alpha[..., :n_topics], max(sums.n_samples, 1)
        word_topic = sums.word_topic if sums.n_samples else state.word_topic
        shared = {
            "components_": partial(estimates.topics, word_topic, n_topics, self.seeds, state.beta, n_samples),
            "topic_word_counts_": partial(estimates.own_counts, state.word_topic, n_topics, self.seeds),
            **self.settings.prior.estimates(alpha),
            "beta_": state.beta,
        }
        last_counts = partial(_document_counts, self.docs, self.ops, state.z, n_topics)
        tables = sums.doc_topic if sums.n_samples and sums.doc_topic else last_counts()
        mean_length = self.corpus.lengths.sum() / len(self.corpus)
        is_sparse = n_topics >= max(_SPARSE_RESULTS_FROM, mean_length)

        def proportions(batch: Tokens, table: Tensor) -> Tensor | SparseTable:
            table, rows = table[..., :n_topics].to(alpha.device), batch.prior_rows
            if is_sparse:
                return SparseTable.of(table, n_samples * alpha, rows)
            return estimates.proportions(table, alpha, rows, n_samples)

        counts = map(SparseTable.of, last_counts()) if is_sparse else last_counts()
        return Arrays(
            shared, {"doc_topic_": map(proportions, self.docs.batches, tables), "doc_topic_counts_": counts}
        )

    def export(self, state: State) -> Arrays:
        n_chains, real = self.start.n_chains, slice(self.start.n_topics)
        shared = {
            "alpha": state.alpha[..., real].flatten(1),
            "beta": state.beta,
            "schedule": self.schedule.as_array(n_chains),
        }
        local: dict[str, Iterable[Tensor]] = {"z": state.z}
        if state.sums.n_samples:
            shared["word_sums"] = state.sums.word_topic[..., real]
            shared["n_samples"] = torch.full((n_chains,), state.sums.n_samples)
            if state.sums.doc_topic:
                local["doc_sums"] = (part[..., real] for part in state.sums.doc_topic)
        return Arrays(shared, local)

    def restore(self, saved: Arrays) -> State:
        shared, pad = saved.shared, self.ops.pad
        if "word_sums" in shared:
            doc_sums = [self.docs.keep_table(pad(part)) for part in saved.local.get("doc_sums", ())]
            sums = Sums(pad(shared["word_sums"]), doc_sums, int(shared["n_samples"][0]))
        else:
            sums = self._no_sums()
        z = [self.docs.keep(part) for part in saved.local["z"]]
        alpha = pad(shared["alpha"].reshape(self.settings.prior.first.shape))
        return State(z, *self._totalled(self._counted(z)), alpha, shared["beta"].to(self.ops.device), sums)


def recipe(corpus: CountMatrix, settings: Settings, schedule: Schedule, collapsed: bool = False) -> Recipe:
    n_chains, _, n_topics = settings.prior.first.shape
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        # The counts, their sum, Φ, and two tables of results.
        fixed=5 * row * corpus.shape[1] + settings.prior.work_bytes,
        per_element=8 + 2 * n_chains,  # a token's word, its place by word, and its topics
        per_document=36 + row * (schedule.n_samples > 1 and settings.keep_documents),
        result_per_document=2 * row,
    )
    return Recipe(
        build=lambda docs, ops, start: Gibbs(docs, ops, settings, schedule, start, corpus, collapsed),
        footprint=footprint,
        lay_out=partial(Ops.tokens, corpus_tokens=int(corpus.lengths.sum())),
        sizes=corpus.lengths.astype(np.int64),
        prior_rows=settings.prior.rows,
        graphs=True,
        max_iter=schedule.n_sweeps,
    )
