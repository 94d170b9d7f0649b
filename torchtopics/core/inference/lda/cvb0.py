"""LDA by collapsed variational inference of order zero (Asuncion, Welling, Smyth and Teh, 2009).

It departs from the paper in four ways, which ``ops/cvb0`` describes: the counts are frozen for a
pass, so that documents are independent; an entry remembers one topic; a document's smallest counts
are dropped; and counts are over-relaxed.

A fit from a random start is also shaken a few times: a pass takes each entry out of its topic many times
over, so that it stays only where the rest of its document and of its word agree. That frees entries which
a poor start has trapped, and leaves the fixed points as they are.
"""

from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Arrays, Footprint, Recipe, table_bytes
from torchtopics.core.inference.folding import Steps, fold_in
from torchtopics.core.inference.lda import estimates
from torchtopics.core.inference.lda.expected import ExpectedEvidence
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start, first_topics
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen
from torchtopics.core.ops.graphs import run_directly

_OMEGA = 0.9  # at 1, a count that the plain pass would settle at once swings for ever
_COMMON = 10.0  # the collection's weight in a first topic, beside its document's 1
_NOISE, _NOISY_WORDS = 0.1, 1024  # topics that start equal would stay so
_WARM_STEPS = 10  # of folding in, before a warm fit
_BATCH_STEPS = 4  # and before a batch of a stream
_WINDOW = 5  # passes; the objective does not rise at every one
_OMEGA_AFTER_SHAKING = 0.5  # the swinging that it leaves would otherwise keep `tol` from stopping the fit
# The shaken passes, and the factor, which is smaller for many topics. Chosen on 20 Newsgroups and Reuters.
_SHAKEN = range(5, 34, 4)
_SHAKE = 12.0  # a shaken pass subtracts this many times an entry's own count
_LEAST_SHAKE = 4.0
_FULLY_SHAKEN_TOPICS = 200  # beyond so many, the factor falls as 1 / K
_SHORTEST_SHAKEN = 3 * _SHAKE  # tokens in an average document; shorter ones cluster worse for it
_LEARN_FROM = 10
_FEWEST_UPDATES = 5  # of covariates' weights, before `tol` may stop a fit


class State(NamedTuple):
    """A step takes over the memory of the state that it is given, which is then spent."""

    doc_topic: list[Tensor]  # these three are each batch's `DocumentCounts`, changed in place
    topic: list[Tensor]
    share: list[Tensor]
    word_topic: Tensor  # (C, V, W) expected counts over all ranks, plus the seeds' prior counts
    spare: Tensor  # where the next ones are made; the two then change places
    sizes: Tensor  # (C, W) float64: the sums of `word_topic`
    alpha: Tensor  # (C, R, W)
    beta: Tensor  # (C,)


class CVB0:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self,
        docs: Shard[Entries],
        ops: Ops,
        settings: Settings,
        start: Start,
        corpus: CountMatrix,
        n_passes: int,
    ) -> None:
        self.n_passes = n_passes
        shakes = settings.shakes and corpus.lengths[corpus.has_words].mean() >= _SHORTEST_SHAKEN
        # The last of them must leave the counts time to settle.
        self.shaken = [each for each in _SHAKEN if shakes and each + _SHAKEN.step - 1 <= n_passes]
        self.shake = min(max(_SHAKE * _FULLY_SHAKEN_TOPICS / start.n_topics, _LEAST_SHAKE), _SHAKE)
        self.docs, self.ops, self.settings, self.start, self.corpus = docs, ops, settings, start, corpus
        self.real, self.seeds = ops.pad(torch.ones(start.n_topics)), start.seeds.counts(ops.device)
        self.shape = start.n_chains, docs.n_words, len(self.real)
        self.earlier = (
            None if start.earlier_counts is None else ops.pad(torch.from_numpy(start.earlier_counts))
        )
        self.evidence = ExpectedEvidence(docs, ops, settings.prior, corpus.lengths)
        self.replay = docs.replay(ops, start.n_chains * start.n_topics)

    def init(self) -> State:
        docs, (n_chains, _, width) = self.docs, self.shape
        word_topic, alpha = self.ops.zeros(self.shape), self.ops.pad(torch.tensor(self.settings.prior.first))
        first_topics(self.docs, self.ops, self.start, self.corpus.word_totals, word_topic, _COMMON)

        def by_entry(dtype: torch.dtype) -> list[Tensor]:
            return [docs.keep(self.ops.zeros((n_chains, len(batch.words)), dtype)) for batch in docs.batches]

        doc_topic = [
            docs.keep_table(self.ops.zeros((n_chains, batch.n_docs, width))) for batch in docs.batches
        ]
        sizes = (self._cold if self.start.topics is None else self._warm)(word_topic, doc_topic, alpha)
        return State(
            doc_topic=doc_topic,
            topic=by_entry(torch.int16),
            share=by_entry(torch.float32),
            word_topic=word_topic,
            spare=self.ops.zeros(self.shape),
            sizes=sizes,
            alpha=alpha,
            beta=torch.full((n_chains,), self.settings.beta, device=self.ops.device),
        )

    def _cold(self, word_topic: Tensor, doc_topic: list[Tensor], alpha: Tensor) -> Tensor:
        """Turn the first topics into counts of equal sizes, which are returned. Documents start empty."""
        start, size = self.start, float(self.corpus.lengths.sum()) / self.start.n_topics
        draws = (start.generator(chain).spawn(1)[0] for chain in range(start.n_chains))
        noise = np.array(
            [
                each.uniform(1 - _NOISE, 1 + _NOISE, (min(_NOISY_WORDS, self.docs.n_words), start.n_topics))
                for each in draws
            ]
        )
        factors = self.ops.pad(torch.from_numpy(noise * size / (1 + _COMMON)))
        for block in word_topic.split(_NOISY_WORDS, dim=1):
            block *= factors[:, : block.shape[1]]
        return (size * self.real.double()).repeat(start.n_chains, 1)

    def _warm(self, word_topic: Tensor, doc_topic: list[Tensor], alpha: Tensor) -> Tensor:
        """The same for earlier topics, which take the sizes of the documents folded into them."""
        sizes, no_offset = (
            torch.zeros_like(alpha[:, 0], dtype=torch.float64),
            self.ops.zeros((self.docs.n_words,)),
        )
        steps = Steps(_WARM_STEPS if self.earlier is None else _BATCH_STEPS)
        for batch, counts in self.docs.stream(doc_topic):
            theta = fold_in(self.ops, batch, word_topic, no_offset, alpha, self.start.n_topics, steps)
            lengths = self.corpus.lengths[batch.first_doc : batch.first_doc + batch.n_docs]
            counts.copy_(theta * torch.from_numpy(lengths).to(theta)[:, None])
            sizes += counts.sum(1, dtype=torch.float64)
        word_topic *= self.docs.total(sizes).float()[:, None]
        if self.earlier is None:
            return sizes
        return word_topic.add_(self.earlier).sum(1, dtype=torch.float64)

    def frozen(self, state: State) -> Frozen:
        scale = self.real / (state.sizes + self.docs.n_words * state.beta[:, None])
        return Frozen(state.word_topic, state.beta, scale.float())

    def _omega(self, iteration: int) -> float:
        if iteration == 1:  # the start's counts are no estimate to go beyond
            return 0.0
        return _OMEGA_AFTER_SHAKING if self.shaken and iteration > _SHAKEN[-1] else _OMEGA

    def step(self, state: State, iteration: int) -> tuple[State, Tensor | None]:
        """One pass; the objective is that of the incoming state, which a shaken pass does not see."""
        is_shaken = iteration in self.shaken
        frozen, new = self.frozen(state), state.spare
        omega = self._omega(iteration)
        log_weights = torch.zeros_like(state.beta, dtype=torch.float64)
        for index, (batch, *parts) in enumerate(self.docs.stream(state.doc_topic, state.topic, state.share)):
            docs = DocumentCounts(*parts)
            if is_shaken:
                with self.ops.between_kernels(0):
                    docs.share.mul_(self.shake)
            log_weights += self.ops.cvb0_pass(batch, docs, frozen, state.alpha, omega, new, index == 0)
        objective = self.evidence.log_likelihood(log_weights, state.alpha)
        self.docs.total(new)
        if self.earlier is not None:
            new += self.earlier
        if self.start.seed_words:
            new[:, self.seeds.words, self.seeds.topics] += self.seeds.counts
        sizes = self.ops.relax_words(new, frozen, omega)
        state = state._replace(word_topic=new, spare=state.word_topic, sizes=sizes)

        if self.settings.prior.is_due(iteration, _LEARN_FROM, self.n_passes):
            state = self._with_better_priors(state)
        return state, None if is_shaken else objective

    def following(self, state: State, leader: State) -> State:
        self.ops.copy(state.word_topic, leader.word_topic)
        return state._replace(sizes=leader.sizes, beta=leader.beta)

    def _with_better_priors(self, state: State) -> State:
        replay = self.replay if self.settings.prior.is_replayable else run_directly
        alpha, beta = (
            replay(self.evidence.better_alpha, state.doc_topic, state.alpha, copied=(1,)),
            state.beta,
        )
        if self.settings.learn_beta:
            beta = self.replay(self.evidence.better_beta, state.word_topic, state.sizes, beta, copied=(1, 2))
        return state._replace(alpha=alpha, beta=beta)

    def results(self, state: State) -> Arrays:
        n_topics = self.start.n_topics
        alpha = state.alpha[..., :n_topics]
        shared = {
            "components_": partial(estimates.topics, state.word_topic, n_topics, self.seeds, state.beta),
            "topic_word_counts_": partial(estimates.own_counts, state.word_topic, n_topics, self.seeds),
            **self.settings.prior.estimates(alpha),
            "beta_": state.beta,
        }
        proportions = (
            estimates.proportions(part, alpha, batch.prior_rows)
            for batch, part in self.docs.stream(state.doc_topic)
        )
        doc_counts = (part[..., :n_topics] for part in state.doc_topic)
        return Arrays(shared, {"doc_topic_": proportions, "doc_topic_counts_": doc_counts})

    def export(self, state: State) -> Arrays:
        real = slice(self.start.n_topics)
        shared = {name: getattr(state, name)[..., real] for name in ("word_topic", "sizes", "alpha")}
        doc_topic = [part[..., real] for part in state.doc_topic]
        return Arrays(
            shared | {"beta": state.beta},
            {"doc_topic": doc_topic, "topic": state.topic, "share": state.share},
        )

    def restore(self, saved: Arrays) -> State:
        shared, local, ops = saved.shared, saved.local, self.ops
        return State(
            doc_topic=[self.docs.keep_table(ops.pad(part)) for part in local["doc_topic"]],
            topic=[self.docs.keep(part) for part in local["topic"]],
            share=[self.docs.keep(part) for part in local["share"]],
            word_topic=ops.pad(shared["word_topic"]),
            spare=ops.zeros(self.shape),
            sizes=ops.pad(shared["sizes"], torch.float64),
            alpha=ops.pad(shared["alpha"]),
            beta=shared["beta"].to(ops.device),
        )


def in_one_batch(corpus: CountMatrix, ops: Ops, settings: Settings, start: Start, n_passes: int) -> Frozen:
    """The words' counts after so many passes over a corpus that every rank has whole."""
    batch, usable = ops.entries(corpus.counts), np.flatnonzero(corpus.lengths)
    docs = Shard([batch], corpus.counts, 0, usable, ops.device, total=lambda tensor: tensor)
    algorithm = CVB0(docs, ops, settings, start, corpus, n_passes)
    state = algorithm.init()
    for iteration in range(1, n_passes + 1):
        state, _ = algorithm.step(state, iteration)
    return algorithm.frozen(state)


def recipe(corpus: CountMatrix, settings: Settings, n_passes: int = _LEARN_FROM) -> Recipe:
    """``n_passes`` is the most that will be made."""
    prior = settings.prior
    n_chains, _, n_topics = prior.first.shape
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        # The counts, the next ones, and two tables of results.
        fixed=4 * row * corpus.shape[1] + settings.prior.work_bytes,
        per_element=16 + 6 * n_chains,  # an entry, with its remembered topic and share
        per_document=row,
        result_per_document=2 * row,
    )
    return Recipe(
        lambda docs, ops, start: CVB0(docs, ops, settings, start, corpus, n_passes),
        footprint,
        prior_rows=settings.prior.rows,
        window=_WINDOW,
        fewest_iterations=_LEARN_FROM + _FEWEST_UPDATES * prior.learn_every if prior.weights else 0,
    )
