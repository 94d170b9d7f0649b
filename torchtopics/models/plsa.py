"""Probabilistic latent semantic analysis."""

from dataclasses import replace
from functools import partial

import numpy as np

from torchtopics import checks
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus import budget, words
from torchtopics.core.inference.folding import NO_PRIOR, BlockFunction, folder, steps_for
from torchtopics.core.inference.modules import FoldIn
from torchtopics.core.inference.plsa import em
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.em import FLOOR
from torchtopics.corpus import Corpus
from torchtopics.fitted.arrays import Array, add
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.models.base import estimator
from torchtopics.models.shared import draws
from torchtopics.models.shared.codebook import SeedWords
from torchtopics.models.shared.extending import NewTopics, new_word_topics
from torchtopics.models.shared.online import Batch, Fitted, OnlineModel

_WEAK_ALPHA, _WEAK_BETA = 0.1, 0.01
_VOTE_WORK, _ENTRY_WORK = 400, 40  # a single start's time goes with the entries times (40 + K)


@estimator
class PLSA(OnlineModel):
    """Probabilistic latent semantic analysis by EM. Counts may be fractional.

    ``history_`` is the log-likelihood at the start of each iteration.

    Parameters
    ----------
    tol : float
        Stop when the log-likelihood changes by less than this share of itself; 0 never stops.
    background : float
        The share of every document that the collection's word distribution explains. At 0.9,
        common words leave the topics without a stop list.
    tempering : float
        The power of θφ in the E-step. Values such as 0.9 overfit less than plain EM, which is 1.
    seed_words : list of lists of words, or dict from names to such lists, optional
        Ties the first topics to these words.
    seed_weight : float
        Each seed's prior count, as a share of the tokens of an average topic, up to its frequency.
    fold_in_steps : int, optional
        ``transform`` makes so many plain steps of EM. By default it makes 8 with momentum, which come about
        as near to EM's limit as 16 plain ones.

    Attributes
    ----------
    background_ : (V,) array
        The collection's word distribution.
    topic_sizes_ : (K,) array
        The tokens behind each topic, by which ``partial_fit`` weighs it against a new batch.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> sorted(PLSA(n_topics=2, tol=0, random_state=0).fit(texts).top_words(1))
    [['cats'], ['rockets']]
    """

    tol: float = 1e-5
    background: float = 0.0
    tempering: float = 1.0
    seed_words: SeedWords | None = None
    seed_weight: float = 0.01
    fold_in_steps: int | None = None

    has_posterior = can_count = True
    _kernels = ("numba", "triton")
    background_ = Array("V")
    topic_sizes_ = Array("K", merge=add, gives_sizes=True)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("background", self.background, 0, 0.999)
        checks.number("tempering", self.tempering, 0.1, 1)
        steps_for(self.fold_in_steps)

    @property
    def method_in_words(self) -> str:
        return "probabilistic latent semantic analysis (Hofmann, 1999) and EM"

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        settings = em.Settings(self.background, self.tempering)
        recipe = em.recipe(corpus, settings, self.n_chains, self.n_topics)
        n_starts = self._n_starts(corpus, warm)
        voters = partial(words.WordVoters, corpus, entries_a_topic=self._budget(corpus).entries_a_topic)
        return replace(recipe, n_starts=n_starts, voters=voters)

    def _usual_starts(self, corpus: Corpus) -> int:
        return self._budget(corpus).n_members

    def _budget(self, corpus: Corpus) -> budget.Budget:
        work = _VOTE_WORK * corpus.counts.nnz * (_ENTRY_WORK + self.n_topics)
        return budget.budget_for(corpus, self.n_topics, self.runtime().device.type, work)

    def _census_members(self, corpus: Corpus, ops: Ops, start: Start) -> words.WordVoters:
        return words.WordVoters(corpus, ops, start)

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        """PLSA is LDA without priors. With weak ones it has a posterior, if the counts are whole."""
        if corpus.counts.dtype.kind != "i":
            return super().draw_proportions(corpus, differences, seed, use)
        counts = self.word_distributions() * self.topic_sizes_[:, None] / (1 - self.background)
        known = draws.Known(counts, np.full(len(counts), _WEAK_ALPHA, np.float32), _WEAK_BETA)
        return draws.sample(self, known, corpus, differences, seed, use)

    def _new_topics(self, corpus: Corpus) -> NewTopics:
        old = self.word_distributions() * self.topic_sizes_[:, None] / (1 - self.background)
        counts = new_word_topics(self, corpus, old, np.full(len(old), _WEAK_ALPHA), _WEAK_BETA)
        return NewTopics(counts, _WEAK_BETA, {"topic_sizes_": counts.sum(axis=1) * (1 - self.background)})

    def _remembered(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        sizes = fitted["topic_sizes_"]
        return fitted["components_"] * sizes[..., None], np.zeros(len(sizes), np.float32)

    def _word_shares_with(self, batch: Batch) -> np.ndarray:
        totals = batch.whole.word_totals.copy()
        totals[: len(self.background_)] += self.background_ * self.topic_sizes_.sum() / (1 - self.background)
        return np.asarray(totals / totals.sum())

    def _batch_recipe(self, batch: Batch, fitted: Fitted) -> Recipe:
        shares = np.append(self._word_shares_with(batch)[batch.words], 1.0)  # no document has the last column
        settings = em.Settings(self.background, self.tempering, word_shares=shares)
        return em.recipe(batch.corpus, settings, *fitted["topic_sizes_"].shape)

    def _counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        return np.asarray(learned["components_"] * (earlier_sizes + learned["topic_sizes_"])[..., None])

    def _from_counts(self, counts: np.ndarray, batch: Batch, fitted: Fitted) -> Fitted:
        sizes = counts.sum(axis=2) + FLOOR
        topics = np.maximum(counts / sizes[..., None], FLOOR, out=counts)
        shares = np.tile(self._word_shares_with(batch), (len(sizes), 1))
        return {"components_": topics, "topic_sizes_": sizes, "background_": shares}

    def word_distributions(self) -> np.ndarray:
        if not self.background:
            return super().word_distributions()
        return np.asarray(
            (1 - self.background) * self.components_ + self.background * self.background_, np.float32
        )

    def _module(self) -> FoldIn:
        offset = self.background_ * self.background / (1 - self.background)
        return FoldIn(self.components_, NO_PRIOR, steps_for(self.fold_in_steps), offset)

    def _proportions(self, ops: Ops) -> BlockFunction:
        steps = steps_for(self.fold_in_steps)
        return folder(ops, self.components_, NO_PRIOR, steps, (self.background_, self.background))
