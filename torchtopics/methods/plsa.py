"""PLSA's method, EM."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.counts import Counts
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus.budget import Budget, budget_for
from torchtopics.core.inference.consensus.words import WordVoters
from torchtopics.core.inference.folding import (
    NO_PRIOR,
    BlockFunction,
    FixedTopics,
    background_offset,
    steps_for,
)
from torchtopics.core.inference.plsa import em
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.em import FLOOR
from torchtopics.core.tables import Chain, Tables
from torchtopics.core.word_counts import Deferred, WordCounts
from torchtopics.functional.modules import FoldIn
from torchtopics.methods.base import AsLDA, Fitted, Method, OwnWords, Plan

_WEAK_ALPHA = 0.1  # with these two priors, PLSA is LDA and has a posterior
_WEAK_BETA = 0.01
_ENTRY_WORK = 40  # a single start's time goes with the entries times (40 + K)
_VOTE_WORK = 400  # times that, in the budget's units


@dataclass(frozen=True, kw_only=True)
class EM(Method):
    background: float
    tempering: float
    fold_in_steps: int | None

    kernels = ("numba", "triton")

    def _budget(self, plan: Plan) -> Budget:
        work = _VOTE_WORK * plan.corpus.counts.nnz * (_ENTRY_WORK + plan.n_topics)
        return budget_for(plan.corpus, plan.n_topics, plan.device_type, work)

    def usual_starts(self, plan: Plan) -> int:
        return self._budget(plan).n_members

    def recipe(self, plan: Plan) -> Recipe:
        recipe = em.recipe(
            plan.corpus, em.Settings(self.background, self.tempering), plan.n_chains, plan.n_topics
        )
        voters = partial(WordVoters, plan.corpus, entries_a_topic=self._budget(plan).entries_a_topic)
        return replace(recipe, voters=voters)

    def census_members(self, corpus: CountMatrix, features: Any, ops: Ops, start: Start) -> WordVoters:
        return WordVoters(corpus, ops, start)

    def _offset(self, chain: Chain) -> Tensor:
        return background_offset(chain.tensor("background_"), self.background)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        topics = FixedTopics(ops, components := chain.tensor("components_"), self._offset(chain))
        none, steps = torch.full((len(components),), NO_PRIOR), steps_for(self.fold_in_steps)
        return lambda block: topics.proportions(Counts.of(block), none, steps)

    def module(self, chain: Chain, topics: Tensor) -> FoldIn:
        return FoldIn(topics, topics.new_zeros(()), self._offset(chain), self.fold_in_steps)

    def word_distributions(self, chain: Chain) -> Tensor:
        topics = chain.tensor("components_")
        if not self.background:
            return topics
        return (1 - self.background) * topics + self.background * chain.tensor("background_").to(topics)

    def as_lda(self, chain: Chain) -> AsLDA:
        sizes = chain["topic_sizes_"][:, None] / (1 - self.background)
        counts = self.word_distributions(chain).cpu().numpy() * sizes
        return AsLDA(counts, np.full(len(counts), _WEAK_ALPHA, np.float32), _WEAK_BETA)

    def of_new_topics(self, chain: Chain, counts: np.ndarray) -> dict[str, np.ndarray]:
        return {"topic_sizes_": counts.sum(axis=1) * (1 - self.background)}

    def remembered(self, fitted: Tables, chain: Chain) -> tuple[WordCounts, np.ndarray]:
        sizes = fitted["topic_sizes_"]
        counts = fitted.counts_behind("components_") or WordCounts.of(
            fitted["components_"] * sizes[..., None]
        )
        return counts, np.zeros(len(sizes), np.float32)

    def _word_shares_with(self, batch: OwnWords, chain: Chain) -> np.ndarray:
        totals, shares = batch.whole.word_totals.copy(), chain["background_"]
        totals[: len(shares)] += shares * chain["topic_sizes_"].sum() / (1 - self.background)
        return np.asarray(totals / totals.sum())

    def batch_recipe(self, batch: OwnWords, fitted: Fitted, chain: Chain) -> Recipe:
        shares = np.append(self._word_shares_with(batch, chain)[batch.words], 1.0)  # none has the last column
        settings = em.Settings(self.background, self.tempering, word_shares=shares)
        return em.recipe(batch.corpus, settings, *fitted["topic_sizes_"].shape)

    def counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        return np.asarray(learned["components_"] * (earlier_sizes + learned["topic_sizes_"])[..., None])

    def from_counts(self, counts: WordCounts, batch: OwnWords, chain: Chain) -> Tables:
        sizes = counts.sizes.astype(np.float32) + FLOOR
        topics = Deferred(counts, lambda whole: np.maximum(whole / sizes[..., None], FLOOR, out=whole))
        shares = np.tile(self._word_shares_with(batch, chain), (len(sizes), 1))
        return Tables({"components_": topics, "topic_sizes_": sizes, "background_": shares})
