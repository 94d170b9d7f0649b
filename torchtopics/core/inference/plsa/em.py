"""PLSA by EM (Hofmann, 1999; equations 2 and 3 of Lu, Mei and Zhai, 2011).

Three options change the textbook step. A fixed background takes a share of every document's
words. Tempering raises θφ to a power below 1 in the E-step. Seed words add prior counts to Φ,
which the results leave out.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Arrays, Footprint, Recipe, table_bytes
from torchtopics.core.inference.folding import NO_PRIOR, Steps, background_offset, document_pass, fold_in
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start, first_topics
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import DocumentPass

_ABSENT_COUNT = 0.01  # a word that was never seen has this many occurrences' probability


@dataclass(frozen=True)
class Settings:
    background: float = 0.0
    tempering: float = 1.0
    word_shares: np.ndarray | None = None  # of the background, if it is not this corpus alone


class State(NamedTuple):
    """A step takes over the memory of the state that it is given, which is then spent."""

    doc_topic: list[Tensor]  # (C, D, W) for each batch, changed in place
    word_topic: Tensor  # (C, V, W)
    spare: Tensor  # (C, V, W) where the next Φ is made; the two then change places


class EM:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self, docs: Shard[Entries], ops: Ops, settings: Settings, start: Start, corpus: CountMatrix
    ) -> None:
        self.docs, self.ops, self.settings, self.start = docs, ops, settings, start
        self.lengths, word_totals = corpus.lengths, corpus.word_totals
        self.word_totals, self.n_tokens = word_totals, float(word_totals.sum())
        self.shares = word_totals / self.n_tokens if settings.word_shares is None else settings.word_shares
        self.earlier = (
            None if start.earlier_counts is None else ops.pad(torch.from_numpy(start.earlier_counts))
        )
        self.offset = background_offset(torch.from_numpy(self.shares), settings.background).to(ops.device)
        self.prior = ops.pad(torch.full((start.n_chains, 1, start.n_topics), NO_PRIOR))
        self.seeds = start.seeds.counts(ops.device)
        # Work space for the largest batch.
        n_docs = max(batch.n_docs for batch in docs.batches)
        n_entries = max(len(batch.words) for batch in docs.batches)
        self.space = document_pass(ops, start.n_chains, n_docs, n_entries, self.prior.shape[2])
        self.shape = start.n_chains, docs.n_words, ops.width(start.n_topics)

    def init(self) -> State:
        start, word_topic = self.start, self.ops.zeros(self.shape)
        first_topics(self.docs, self.ops, start, self.word_totals, word_topic)
        if start.topics is None:  # EM cannot separate topics that start equal
            for chain, topics in enumerate(word_topic[..., : start.n_topics]):
                noise = start.generator(chain).random(tuple(topics.shape), np.float32)
                topics *= torch.from_numpy(noise).to(self.ops.device).add_(0.5)
        self.ops.normalize_topics(word_topic)
        steps = Steps(1 if start.topics is None else 20)
        parts = (
            fold_in(self.ops, batch, word_topic, self.offset, self.prior, start.n_topics, steps)
            for (batch,) in self.docs.stream()
        )
        return State([self.docs.keep(part) for part in parts], word_topic, self.ops.zeros(self.shape))

    def _expect(self, state: State) -> Tensor:
        """The E-step, which puts the words' expected counts in ``spare`` and the next Θ in place.

        Returns the log-likelihood of the incoming state.
        """
        power, expected = self.settings.tempering, state.spare
        word_topic, offset = state.word_topic, self.offset
        prior = self.prior, self.start.n_topics
        if power != 1:
            word_topic, offset = word_topic**power, offset**power
        log_likelihood = self.prior.new_zeros(len(self.prior), dtype=torch.float64)
        for index, (batch, doc_topic) in enumerate(self.docs.stream(state.doc_topic)):
            out = self._space_for(batch, doc_topic)
            self.ops.update_documents(batch, doc_topic, state.word_topic, self.offset, *prior, 1, out)
            log_likelihood += out.log_likelihood.sum(1)
            if power != 1:
                self.ops.update_documents(batch, doc_topic.pow_(power), word_topic, offset, *prior, 1, out)
            self.ops.accumulate_words(batch, out.ratio, doc_topic, word_topic, expected, index == 0)
            self.ops.copy(doc_topic, out.doc_topic)
        self.docs.total(expected)
        if self.earlier is not None:
            expected += self.earlier
        return self.docs.total(log_likelihood) + self.n_tokens * np.log1p(-self.settings.background)

    def step(self, state: State, iteration: int) -> tuple[State, Tensor]:
        log_likelihood, expected = self._expect(state), state.spare
        if self.start.seed_words:  # EM then climbs the likelihood plus the log of this prior
            words, topics, counts = self.seeds
            expected[:, words, topics] += counts
            log_likelihood += (counts * state.word_topic[:, words, topics].double().log()).sum(1)
        self.ops.normalize_topics(expected)
        return State(state.doc_topic, word_topic=expected, spare=state.word_topic), log_likelihood

    def _space_for(self, batch: Entries, doc_topic: Tensor) -> DocumentPass:
        shapes = doc_topic.shape, torch.Size([len(doc_topic), len(batch.words)]), doc_topic.shape[:2]
        return DocumentPass(
            *(
                part.view(-1)[: shape.numel()].view(shape)
                for part, shape in zip(self.space, shapes, strict=True)
            )
        )

    def _sizes(self, state: State) -> Tensor:
        """Σ_d n_d θ_dk over the topics' share of the tokens, (C, K)."""
        sizes = self.prior.new_zeros(self.prior[:, 0].shape, dtype=torch.float64)
        for batch, doc_topic in self.docs.stream(state.doc_topic):
            lengths = torch.tensor(self.lengths[batch.first_doc : batch.first_doc + batch.n_docs]).to(
                doc_topic
            )
            sizes += (doc_topic * lengths[:, None]).sum(1, dtype=torch.float64)
        return (self.docs.total(sizes)[:, : self.start.n_topics] * (1 - self.settings.background)).float()

    def results(self, state: State) -> Arrays:
        if (
            self.start.seed_words
        ):  # one more iteration, on a copy, gives topics of the documents' counts alone
            state = state._replace(doc_topic=[self.docs.keep(part.clone()) for part in state.doc_topic])
            self._expect(state)
            self.ops.normalize_topics(state.spare)
            state = state._replace(word_topic=state.spare)
        shared, local = self.export(state)
        absent = torch.from_numpy((self.shares == 0) * (_ABSENT_COUNT / max(self.n_tokens, 1))).float()
        topics = (shared["word_topic"].transpose(1, 2) + absent.to(self.ops.device)).contiguous()
        shares = torch.from_numpy(self.shares).expand(len(topics), -1)
        return Arrays(
            {
                "components_": topics.div_(topics.sum(2, keepdim=True)),
                "background_": shares,
                "topic_sizes_": self._sizes(state),
            },
            {"doc_topic_": local["doc_topic"]},
        )

    def export(self, state: State) -> Arrays:
        n_topics = self.start.n_topics
        doc_topic = [part[..., :n_topics] for part in state.doc_topic]
        return Arrays({"word_topic": state.word_topic[..., :n_topics]}, {"doc_topic": doc_topic})

    def restore(self, saved: Arrays) -> State:
        doc_topic = [self.docs.keep(self.ops.pad(part)) for part in saved.local["doc_topic"]]
        return State(doc_topic, self.ops.pad(saved.shared["word_topic"]), self.ops.zeros(self.shape))


def recipe(corpus: CountMatrix, settings: Settings, n_chains: int, n_topics: int) -> Recipe:
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        fixed=4 * row * corpus.shape[1],  # Φ, the next Φ, and two copies for the results
        per_element=16,
        per_document=row,
        result_per_document=row,
    )
    return Recipe(lambda docs, ops, start: EM(docs, ops, settings, start, corpus), footprint)
