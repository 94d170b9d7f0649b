"""LDA's two methods: the Gibbs sampler and CVB0."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics import checks
from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.counts import Counts
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus.budget import Budget, budget_for
from torchtopics.core.inference.consensus.words import Race, WordVoters
from torchtopics.core.inference.folding import NO_PRIOR, BlockFunction, FixedTopics, steps_for
from torchtopics.core.inference.lda import blind, cvb0, gibbs, race
from torchtopics.core.inference.lda.covariates import covariate_prior, priors_of
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.resample import SPARSE_FROM
from torchtopics.core.tables import Chain, Tables
from torchtopics.core.word_counts import Deferred, WordCounts
from torchtopics.functional.modules import FoldIn
from torchtopics.methods.base import AsLDA, Fitted, Method, OwnWords, Plan

USUAL_ITERATIONS = 200
_SWEEPS_AFTER_VOTE = 60
_SHORT_TEXT = 40  # tokens of the average document; below that, 60 sweeps ended below a single start
_FEW_TOPICS = 12  # with more, a vote and a short chain end above a single start
_FIRST_PRIORS = {"alpha_": 0.1, "beta_": 0.01}  # where learned ones start
_FEWEST_TOKENS = 200  # to learn them from; in a few sentences they grow until the topics are all alike
_TOKEN_WORK = 80  # a single start's time goes with the tokens times (80 + K)
_VOTE_WORK = 660  # times that, in the budget's units


def _has_short_texts(plan: Plan) -> bool:
    return bool(plan.corpus.lengths.sum() < _SHORT_TEXT * plan.corpus.has_words.sum())


def _settles_slowly(plan: Plan) -> bool:
    """With few topics or short texts, the priors need many sweeps, and a single start may beat the vote."""
    return plan.n_topics <= _FEW_TOPICS or _has_short_texts(plan)


def is_auto(prior: Any) -> bool:
    return isinstance(prior, str) and prior == "auto"


@dataclass(frozen=True, kw_only=True)
class _LDA(Method):
    """The model. A plan's features are covariates, of which the first is the intercept."""

    alpha: Any
    beta: Any
    fold_in_steps: int | None

    kernels: ClassVar[tuple[str, ...]] = ("numba", "triton")
    in_words: ClassVar[str]

    def _algorithm(self, plan: Plan) -> Callable[[Settings], Recipe]:
        raise NotImplementedError

    def _race(self, plan: Plan, settings: Settings) -> Race | None:
        return None

    def _budget(self, plan: Plan) -> Budget:
        work = _VOTE_WORK * plan.corpus.lengths.sum() * (_TOKEN_WORK + min(plan.n_topics, SPARSE_FROM))
        return budget_for(plan.corpus, plan.n_topics, plan.device_type, work)

    def recipe(self, plan: Plan) -> Recipe:
        corpus, first = plan.corpus, plan.earlier or _FIRST_PRIORS
        alpha = checks.alpha_table(
            first["alpha_"] if is_auto(self.alpha) else self.alpha, plan.n_chains, plan.n_topics
        )
        can_learn = bool(corpus.lengths.sum() >= _FEWEST_TOKENS)
        settings = Settings(
            DocumentPrior.shared(alpha, len(corpus), learned=can_learn and is_auto(self.alpha)),
            float(first["beta_"] if is_auto(self.beta) else self.beta),
            learn_beta=can_learn and is_auto(self.beta),
            keep_documents=plan.keep_documents,
            shakes=plan.n_starts == 1 and not plan.warm,
        )
        if plan.features is None:
            recipe = self._algorithm(plan)(settings)
        else:
            weights = np.zeros((plan.n_chains, plan.features.shape[1], plan.n_topics))
            weights[:, 0] = np.log(alpha)
            recipe = blind.recipe(self._algorithm(plan), settings, covariate_prior(plan.features, weights))
        sample = self._budget(plan).entries_a_topic
        return replace(
            recipe,
            voters=partial(WordVoters, corpus, entries_a_topic=sample, race=self._race(plan, settings)),
        )

    def census_members(self, corpus: CountMatrix, features: Any, ops: Ops, start: Start) -> WordVoters:
        return WordVoters(corpus, ops, start)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        topics, steps = FixedTopics(ops, chain.tensor("components_")), steps_for(self.fold_in_steps)
        alpha = chain.tensor("alpha_") if prior else torch.full_like(chain.tensor("alpha_"), NO_PRIOR)

        def apply(block: sp.csr_matrix, covariates: np.ndarray | None = None) -> Tensor:
            own = (
                alpha
                if covariates is None or not prior
                else torch.from_numpy(priors_of(covariates, chain["covariate_weights_"]))
            )
            return topics.proportions(Counts.of(block), own, steps)

        return apply

    def without_prior(self, chain: Chain, proportions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        alpha = np.asarray(chain["alpha_"], np.float32)
        counts = (proportions * (lengths.astype(np.float32)[:, None] + alpha.sum()) - alpha).clip(0)
        counts[lengths == 0] = alpha
        return np.asarray(counts / counts.sum(axis=1, keepdims=True).clip(1e-30))

    def module(self, chain: Chain, topics: Tensor) -> FoldIn:
        return FoldIn(topics, chain.tensor("alpha_"), topics.new_zeros(()), self.fold_in_steps)

    def as_lda(self, chain: Chain) -> AsLDA:
        beta = chain["beta_"]
        sizes = chain["topic_word_counts_"].sum(axis=1, keepdims=True) + beta * chain["components_"].shape[1]
        return AsLDA(chain["components_"] * sizes - beta, chain["alpha_"], float(beta))

    def of_new_topics(self, chain: Chain, counts: np.ndarray) -> dict[str, np.ndarray]:
        """A new topic gets the median prior, which no covariate changes."""
        arrays = {"alpha_": np.median(chain["alpha_"], keepdims=True)}
        if "covariate_weights_" in chain:
            arrays["covariate_weights_"] = np.log(arrays["alpha_"]) * np.eye(
                len(chain["covariate_weights_"]), 1
            )
        return arrays


@dataclass(frozen=True, kw_only=True)
class Gibbs(_LDA):
    burn_in: int | None
    n_samples: int | None
    may_be_short: bool  # the user left `max_iter` open

    objective_label = "log p(w, z)"
    in_words = "partially collapsed Gibbs sampling"
    is_collapsed: ClassVar[bool] = False

    def usual_starts(self, plan: Plan) -> int:
        return 1 if self.burn_in == 0 else self._budget(plan).n_members  # 0 is the textbook sampler

    def _anneals_vote(self, plan: Plan) -> bool:
        """A few topics of longer texts keep their subjects meanwhile, and place their rare words better."""
        is_long = self.max_iter >= USUAL_ITERATIONS
        return is_long and plan.n_topics <= _FEW_TOPICS and not _has_short_texts(plan)

    def _schedule(self, plan: Plan) -> Schedule:
        if "schedule" in plan.saved:  # it goes on as it began, even if the defaults have changed
            return Schedule(*plan.saved["schedule"][0].tolist())
        # Examples form the topics as a vote does, and annealing would melt them.
        if plan.warm or (not plan.has_examples and (plan.n_starts == 1 or self._anneals_vote(plan))):
            return Schedule.of(self.max_iter, self.burn_in, self.n_samples, plan.warm)
        usual = Schedule.after_vote(_SWEEPS_AFTER_VOTE, None, None)
        needed = (self.burn_in or usual.burn_in) + (self.n_samples or usual.n_samples)
        is_short = self.may_be_short and not _settles_slowly(plan) and needed <= usual.n_sweeps
        return Schedule.after_vote(
            usual.n_sweeps if is_short else self.max_iter, self.burn_in, self.n_samples
        )

    def _algorithm(self, plan: Plan) -> Callable[[Settings], Recipe]:
        return partial(gibbs.recipe, plan.corpus, schedule=self._schedule(plan), collapsed=self.is_collapsed)

    def _race(self, plan: Plan, settings: Settings) -> Race | None:
        is_due = self.max_iter >= USUAL_ITERATIONS and _settles_slowly(plan)
        return partial(race.winner, settings, self._anneals_vote(plan)) if is_due else None


class CollapsedGibbs(Gibbs):
    kernels = ("numba",)
    in_words = "collapsed Gibbs sampling"
    is_collapsed = True


class CVB0(_LDA):
    objective_label = "leave-one-out log-likelihood"
    in_words = "collapsed variational inference"

    def _algorithm(self, plan: Plan) -> Callable[[Settings], Recipe]:
        return partial(cvb0.recipe, plan.corpus, n_passes=self.max_iter)

    def remembered(self, fitted: Tables, chain: Chain) -> tuple[WordCounts, np.ndarray]:
        counts = fitted.counts_behind("topic_word_counts_") or WordCounts.of(fitted["topic_word_counts_"])
        return counts, np.full_like(fitted["beta_"], chain["beta_"])

    def batch_recipe(self, batch: OwnWords, fitted: Fitted, chain: Chain) -> Recipe:
        prior = DocumentPrior.shared(fitted["alpha_"], len(batch.corpus))
        return cvb0.recipe(batch.corpus, Settings(prior, float(chain["beta_"])))

    def counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        return learned["topic_word_counts_"]

    def from_counts(self, counts: WordCounts, batch: OwnWords, chain: Chain) -> Tables:
        beta = np.float32(chain["beta_"])

        def topics(whole: np.ndarray) -> np.ndarray:
            whole += beta
            return np.asarray(np.divide(whole, whole.sum(axis=2, keepdims=True), out=whole))

        return Tables({"components_": Deferred(counts, topics), "topic_word_counts_": Deferred(counts)})
