"""Latent Dirichlet allocation."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus import budget, words
from torchtopics.core.inference.folding import (
    NO_PRIOR,
    BlockFunction,
    FeatureFunction,
    folder,
    folder_with_priors,
    steps_for,
)
from torchtopics.core.inference.lda import blind, cvb0, gibbs, race
from torchtopics.core.inference.lda.covariates import covariate_prior, priors_of
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.modules import FoldIn
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.resample import SPARSE_FROM
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.design import INTERCEPT, Design, learn_design
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.errors import InputError
from torchtopics.fitted.arrays import Array, Group, add
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import from_fit
from torchtopics.models.base import TopicModel, estimator
from torchtopics.models.shared import draws
from torchtopics.models.shared.codebook import SeedTexts, SeedWords
from torchtopics.models.shared.extending import NewTopics, new_word_topics
from torchtopics.models.shared.online import Batch, Fitted, OnlineModel

_LONGEST_DOCUMENT = 2**28 - 1  # a token's position shares a 32-bit counter with the stream
_USUAL_ITERATIONS, _SWEEPS_AFTER_VOTE = 200, 60
_FEW_TOPICS = 12  # with more, a vote and a short chain end above a single start
_VOTE_WORK, _TOKEN_WORK = 660, 80  # a single start's time goes with the tokens times (80 + K)
_CVB0_TOL = 1e-4
_FIRST_ALPHA, _FIRST_BETA = 0.1, 0.01  # where learned priors start
_FEWEST_TOKENS = 200  # to learn them from; in a few sentences they grow until the topics are all alike
_FEWEST_STAND_IN_SWEEPS = 40
_STAND_IN_WORK = 2e9  # tokens times topics times sweeps: about a second on a CPU
# The settings that each method has no use for, with their defaults.
UNUSED_BY: dict[str, dict[str, Any]] = {
    "gibbs": {"tol": None},
    "cvb0": {"burn_in": None, "n_samples": None, "sampler": "partial"},
}


def _is_auto(prior: Any) -> bool:
    return isinstance(prior, str) and prior == "auto"


def _regression(design: Design, matrix: np.ndarray, alpha: np.ndarray) -> DocumentPrior:
    """A prior that starts at ``alpha`` (C, K) for every document."""
    if design.terms[0] != INTERCEPT:
        raise InputError(f"covariates needs the intercept. Take the 0 or the -1 out of {design.formula!r}.")
    weights = np.zeros((len(alpha), len(design.terms), alpha.shape[1]))
    weights[:, 0] = np.log(alpha)
    return covariate_prior(matrix, weights)


def _sum_of_priors(weights: np.ndarray, group: Group) -> np.ndarray:
    """The weights (P,) of a sum of priors (n, P), exact in value and slope at the average document."""
    assert group.design
    alpha = np.exp(weights @ group.design.means)
    mixed = (alpha / alpha.sum()) @ weights
    mixed[0] += np.log(alpha.sum()) - mixed @ group.design.means
    return np.asarray(mixed)


@estimator
class LDA(OnlineModel):
    """Latent Dirichlet allocation by exact Gibbs sampling or by collapsed variational inference.

    For the sampler, an iteration is one sweep over all tokens, and ``history_`` is log p(w, z) after the
    first, every tenth and the last. For CVB0 it is one pass, and ``history_`` is the leave-one-out
    log-likelihood at the start of each pass that is not shaken. ``max_iter=None`` means 200, or 60
    for the sampler after a vote on over 12 topics, unless ``burn_in`` and ``n_samples`` need more.

    Parameters
    ----------
    method : "gibbs" or "cvb0"
        The sampler is exact, and clusters better. CVB0 is an approximation. It is several times as fast,
        and its held-out perplexity is usually within a few percent of the sampler's.
    tol : float, optional
        For CVB0: stop when, over five passes, the objective moves by less than this share of itself
        a pass. By default 0.0001; 0 never stops.
    alpha : float, K floats, or "auto"
        The prior on a document's topics. "auto" learns one for each topic. A row
        for each chain, such as ``[[0.1], [0.5]]``, runs a sweep over α as one batch.
    covariates : str, optional
        A formula over ``corpus.metadata``, such as ``"party + bs(date, df=5)"``. Each document's α is
        then exp of a linear function of its terms, which is learned, starting from ``alpha``.
    beta : float or "auto"
        The prior on a topic's words. "auto" learns it.
    burn_in : int, optional
        The number of first sweeps, which give no samples. After a single start the priors are annealed over
        them, and 0 is the textbook sampler. By default half of ``max_iter``, a quarter after a vote,
        and 0 for a warm start.
    n_samples : int, optional
        ``components_`` and ``doc_topic_`` are means over this many sweeps, evenly spaced after
        burn-in; by default up to 45. With 1 they come from the last sweep alone.
    sampler : "partial" or "collapsed"
        "collapsed" is the classic sequential sampler, and runs on the CPU, a thread a chain.
    seed_words : list of lists of words, or dict from names to such lists, optional
        Ties the first topics to these words.
    seed_texts : dict from names to texts, optional
        Ties a topic of each name to a few examples, or to a description. A model file keeps only the names.
    seed_weight : float
        Each seed's prior count, as a share of the tokens of an average topic, up to its frequency.
    fold_in_steps : int, optional
        ``transform`` makes so many plain steps of EM. By default it makes 8 with momentum, which come about
        as near to EM's limit as 16 plain ones.

    Attributes
    ----------
    alpha_ : (K,) array
        With covariates, the mean over the training documents.
    covariate_weights_ : (P, K) array
        Only with covariates: each term's weight in ln α. ``design_.terms`` names the rows.
    beta_ : float
    topic_word_counts_ : (K, V) array
    doc_topic_counts_ : (D, K) array
        The counts of the last sweep, as integers; for CVB0, expected counts.

    Examples
    --------
    >>> texts = ["cats purr, cats nap", "rockets orbit, rockets land"] * 20
    >>> model = LDA(n_topics=2, random_state=0).fit(texts)
    >>> sorted(model.top_words(1))
    [['cats'], ['rockets']]
    >>> model.transform(["Cats nap."]).shape
    (1, 2)
    """

    max_iter: int | None = None
    method: str = "gibbs"
    alpha: Any = "auto"
    beta: float | str = "auto"
    covariates: str | None = None
    tol: float | None = None
    burn_in: int | None = None
    n_samples: int | None = None
    sampler: str = "partial"
    seed_words: SeedWords | None = None
    seed_texts: SeedTexts | None = None
    seed_weight: float = 0.01
    fold_in_steps: int | None = None

    has_posterior = can_count = True
    _kernels = ("numba", "triton")
    topic_word_counts_ = Array("KV", merge=add, gives_sizes=True)
    doc_topic_counts_ = Array("DK", merge=add)
    alpha_ = Array("K", merge=add)
    beta_ = Array("")
    covariate_weights_ = Array("PK", merge=_sum_of_priors, optional=True)
    design_ = from_fit("design")

    def _check_settings(self) -> None:
        checks.one_of("method", self.method, ("gibbs", "cvb0"))
        super()._check_settings()
        for name, default in UNUSED_BY[self.method].items():
            if getattr(self, name) != default:
                raise InputError(f"With method={self.method}, {name}={getattr(self, name)} would do nothing.")
        self._priors(warm=False)
        steps_for(self.fold_in_steps)
        if self.covariates is not None:
            Formula(self.covariates)
        checks.one_of("sampler", self.sampler, ("partial", "collapsed"))
        if self.burn_in is not None:
            checks.whole("burn_in", self.burn_in, 0, self.iteration_limit - 1)
        if self.n_samples is not None:
            checks.whole("n_samples", self.n_samples, 1, self.iteration_limit - (self.burn_in or 0))
        elsewhere = (
            self.distributed or self.backend in ("torch", "triton") or str(self.device).startswith("cuda")
        )
        if self.sampler == "collapsed" and elsewhere:
            raise InputError(
                "sampler=collapsed is sequential: it runs in one process, on the CPU, with backend=numba."
            )

    @property
    def iteration_limit(self) -> int:
        return _USUAL_ITERATIONS if self.max_iter is None else self.max_iter

    @property
    def objective_label(self) -> str:
        return "log p(w, z)" if self.method == "gibbs" else "leave-one-out log-likelihood"

    @property
    def method_in_words(self) -> str:
        sampler = "partially collapsed" if self.sampler == "partial" else "collapsed"
        method = f"{sampler} Gibbs sampling" if self.method == "gibbs" else "collapsed variational inference"
        alpha = f"a mean α of {self.alpha_.mean():.3g}" + " (learned)" * _is_auto(self.alpha)
        if self.design_:
            alpha = f"α regressed on {self.design_.formula} (Mimno and McCallum, 2008)"
        beta = f"β = {self.beta_:.3g}" + " (learned)" * _is_auto(self.beta)
        return f"latent Dirichlet allocation (Blei et al., 2003) and {method}, with {alpha} and {beta}"

    def _tolerance(self) -> Any:
        return (_CVB0_TOL if self.method == "cvb0" else 0.0) if self.tol is None else self.tol

    def _priors(self, warm: bool) -> tuple[np.ndarray, float]:
        alpha = (self.alpha_ if warm else _FIRST_ALPHA) if _is_auto(self.alpha) else self.alpha
        beta = (self.beta_ if warm else _FIRST_BETA) if _is_auto(self.beta) else self.beta
        if self.finds_number and np.ndim(alpha) and np.shape(alpha)[-1] > 1:
            raise InputError('With an alpha for each topic, n_topics must be their number, and not "auto".')
        table = checks.alpha_table(alpha, self.n_chains, 1 if self.finds_number else self.n_topics)
        return table, checks.number("beta", beta, 1e-6, 1e6)

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        values = corpus.counts.data
        if values.dtype.kind == "f" and (values != np.rint(values)).any():
            raise InputError(
                "LDA needs whole-number counts, and these have fractions. For tf-idf, use PLSA or SAM."
            )
        if corpus.lengths.max() > _LONGEST_DOCUMENT:
            raise InputError(
                f"A document has {corpus.lengths.max():,.0f} tokens; LDA's limit is {_LONGEST_DOCUMENT:,}."
            )
        if corpus.word_totals.max() >= 2**30:
            raise InputError(
                f"A word occurs {corpus.word_totals.max():,.0f} times; LDA's limit is {2**30 - 1:,}."
            )

    def _backend(self) -> str:
        return "numba" if self.sampler == "collapsed" else self.backend

    def _resumed_recipe(self, corpus: Corpus, warm: bool, stopped: Fit) -> Recipe:
        return self._recipe(corpus, warm, stopped)

    def _recipe(self, corpus: Corpus, warm: bool, stopped: Fit | None = None) -> Recipe:
        design, state = (stopped.design, stopped.result.shared_state) if stopped else (None, {})
        can_learn = corpus.lengths.sum() >= _FEWEST_TOKENS
        learn_alpha, learn_beta = (bool(can_learn and _is_auto(each)) for each in (self.alpha, self.beta))
        alpha, beta = self._priors(self._is_warm())
        n_starts, matrix = self._n_starts(corpus, warm), None
        prior = DocumentPrior.shared(alpha, len(corpus), learn_alpha)
        settings = Settings(prior, beta, learn_beta, self.keep_documents, shakes=n_starts == 1 and not warm)
        if self.method == "cvb0":
            of_method = partial(cvb0.recipe, corpus, n_passes=self.iteration_limit)
        else:
            schedule = self._schedule(warm, voted=n_starts > 1 or (bool(self.seed_texts) and not warm))
            if "schedule" in state:  # it goes on as it began, even if the defaults have changed
                schedule = Schedule(*state["schedule"][0].tolist())
            of_method = partial(
                gibbs.recipe, corpus, schedule=schedule, collapsed=self.sampler == "collapsed"
            )
        if self.covariates is None:
            recipe = of_method(settings)
        else:
            design, matrix = (
                (design, design.matrix(corpus)) if design else learn_design(self.covariates, corpus)
            )
            recipe = blind.recipe(of_method, settings, _regression(design, matrix, alpha))
        voters = partial(words.WordVoters, corpus, entries_a_topic=self._budget(corpus).entries_a_topic)
        is_thorough = self.method == "gibbs" and self.iteration_limit >= _USUAL_ITERATIONS
        if is_thorough and self.n_topics <= _FEW_TOPICS:
            voters = partial(voters, race=partial(race.winner, settings))
        return replace(recipe, features=matrix, design=design, n_starts=n_starts, voters=voters)

    def _usual_starts(self, corpus: Corpus) -> int:
        if self.method == "cvb0" or self.burn_in == 0:  # the quick look, and the textbook sampler
            return 1
        return self._budget(corpus).n_members

    def _budget(self, corpus: Corpus) -> budget.Budget:
        work = _VOTE_WORK * corpus.lengths.sum() * (_TOKEN_WORK + min(self.n_topics, SPARSE_FROM))
        return budget.budget_for(corpus, self.n_topics, self.runtime().device.type, work)

    def _census_members(self, corpus: Corpus, ops: Ops, start: Start) -> words.WordVoters:
        return words.WordVoters(corpus, ops, start)

    def _schedule(self, warm: bool, voted: bool) -> Schedule:
        """Examples form the topics as a vote does, and annealing would melt them too."""
        if not voted:
            return Schedule.of(self.iteration_limit, self.burn_in, self.n_samples, warm)
        usual = Schedule.after_vote(_SWEEPS_AFTER_VOTE, None, None)
        needed = (self.burn_in or usual.burn_in) + (self.n_samples or usual.n_samples)
        is_short = self.max_iter is None and self.n_topics > _FEW_TOPICS and needed <= usual.n_sweeps
        n_sweeps = usual.n_sweeps if is_short else self.iteration_limit
        return Schedule.after_vote(n_sweeps, self.burn_in, self.n_samples)

    def stand_in(self, quick: bool = False) -> TopicModel:
        """A quick one's sampler gets fewer sweeps, down to a fifth."""
        model = super().stand_in(quick)
        if quick and self.method == "gibbs" and self.burn_in is None and self.n_samples is None:
            affordable = int(_STAND_IN_WORK / (self.topic_word_counts_.sum(dtype=float) * self.n_topics_))
            most = self.iteration_limit
            model.set_params(max_iter=min(most, max(most // 5, affordable, _FEWEST_STAND_IN_SWEEPS)))
        return model

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        self._check_corpus(corpus)
        sizes = self.topic_word_counts_.sum(axis=1, keepdims=True) + self.beta_ * self.n_features_in_
        known = draws.Known(self.components_ * sizes - self.beta_, self.alpha_, float(self.beta_))
        draws.sample(self, known, corpus, differences, seed, use)

    def _new_topics(self, corpus: Corpus) -> NewTopics:
        """A new topic gets the median prior, which no covariate changes."""
        counts = new_word_topics(self, corpus, self.topic_word_counts_, self.alpha_, float(self.beta_))
        arrays = {"alpha_": np.median(self.alpha_, keepdims=True)}
        if self.design_:
            arrays["covariate_weights_"] = np.log(arrays["alpha_"]) * np.eye(len(self.design_.terms), 1)
        return NewTopics(counts, float(self.beta_), arrays)

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        design = self.design_
        if design is None:
            return None
        if not corpus.has_metadata and corpus.labels is None:
            warnings.warn(
                f"These documents have no metadata for {design.formula!r}, so each gets the prior of an "
                "average training document. To use covariates, pass a Corpus or DataFrame that has them.",
                stacklevel=4,
            )
            return None
        return design.matrix(corpus)

    def _proportions_given(self, ops: Ops) -> FeatureFunction:
        fold = folder_with_priors(ops, self.components_, steps_for(self.fold_in_steps))
        return lambda block, design: fold(block, priors_of(design, self.covariate_weights_))

    def why_not_online(self) -> str | None:
        if self.covariates is not None:
            return "partial_fit takes no covariates. Use fit, with warm_start=True."
        return None if self.method == "cvb0" else 'partial_fit needs LDA(method="cvb0").'

    def _remembered(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        return fitted["topic_word_counts_"].astype(np.float32), np.full_like(fitted["beta_"], self.beta_)

    def _batch_recipe(self, batch: Batch, fitted: Fitted) -> Recipe:
        prior = DocumentPrior.shared(fitted["alpha_"], len(batch.corpus))
        return cvb0.recipe(batch.corpus, Settings(prior, float(self.beta_)))

    def _counts_of_batch(self, learned: Fitted, earlier_sizes: np.ndarray) -> np.ndarray:
        return learned["topic_word_counts_"]

    def _from_counts(self, counts: np.ndarray, batch: Batch, fitted: Fitted) -> Fitted:
        topics = counts + np.float32(self.beta_)
        topics /= topics.sum(axis=2, keepdims=True)
        return {"components_": topics, "topic_word_counts_": counts}

    def _module(self) -> FoldIn:
        return FoldIn(self.components_, self.alpha_, steps_for(self.fold_in_steps))

    def _proportions(self, ops: Ops) -> BlockFunction:
        return folder(ops, self.components_, self.alpha_, steps_for(self.fold_in_steps))

    def _proportions_without_prior(self, ops: Ops) -> BlockFunction:
        return folder(ops, self.components_, NO_PRIOR, steps_for(self.fold_in_steps))
