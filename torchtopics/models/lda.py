"""Latent Dirichlet allocation."""

import warnings
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.core.inference.folding import steps_for
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.design import INTERCEPT, Design, learn_design
from torchtopics.corpus.metadata.formulas import Formula
from torchtopics.errors import InputError
from torchtopics.fitted.arrays import Array, Group, add
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import from_fit
from torchtopics.methods.base import Online
from torchtopics.methods.lda import CVB0, USUAL_ITERATIONS, CollapsedGibbs, Gibbs, is_auto
from torchtopics.models.base import TopicModel, estimator
from torchtopics.models.shared.codebook import SeedTexts, SeedWords
from torchtopics.models.shared.online import OnlineModel

_LONGEST_DOCUMENT = 2**28 - 1  # a token's position shares a 32-bit counter with the stream
_CVB0_TOL = 1e-4
_FEWEST_STAND_IN_SWEEPS = 40
_STAND_IN_WORK = 2e9  # tokens times topics times sweeps: about a second on a CPU
# The settings that each method has no use for, with their defaults.
UNUSED_BY: dict[str, dict[str, Any]] = {
    "gibbs": {"tol": None},
    "cvb0": {"burn_in": None, "n_samples": None, "sampler": "partial"},
}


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
    for the sampler after a vote on over 12 topics and texts of 40 tokens or more, unless ``burn_in`` and
    ``n_samples`` need more.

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

    topic_word_counts_ = Array("KV", merge=add, gives_sizes=True)
    doc_topic_counts_ = Array("DK", merge=add)
    alpha_ = Array("K", merge=add)
    beta_ = Array("")
    covariate_weights_ = Array("PK", merge=_sum_of_priors, optional=True)
    design_ = from_fit("design")

    def inference(self) -> Gibbs | CVB0:
        shared: dict[str, Any] = {"alpha": self.alpha, "beta": self.beta, "fold_in_steps": self.fold_in_steps}
        shared["max_iter"] = USUAL_ITERATIONS if self.max_iter is None else self.max_iter
        if self.method == "cvb0":
            return CVB0(**shared, tol=_CVB0_TOL if self.tol is None else self.tol)
        kind = CollapsedGibbs if self.sampler == "collapsed" else Gibbs
        return kind(
            **shared,
            tol=0.0,
            burn_in=self.burn_in,
            n_samples=self.n_samples,
            may_be_short=self.max_iter is None,
        )

    def _check_settings(self) -> None:
        checks.one_of("method", self.method, UNUSED_BY)
        checks.one_of("sampler", self.sampler, ("partial", "collapsed"))
        for name, default in UNUSED_BY[self.method].items():
            if getattr(self, name) != default:
                raise InputError(f"With method={self.method}, {name}={getattr(self, name)} would do nothing.")
        elsewhere = (
            self.distributed or self.backend in ("torch", "triton") or str(self.device).startswith("cuda")
        )
        if self.sampler == "collapsed" and elsewhere:
            raise InputError(
                "sampler=collapsed is sequential: it runs in one process, on the CPU, with backend=numba."
            )
        super()._check_settings()
        if self.finds_number and np.ndim(self.alpha) and np.shape(self.alpha)[-1] > 1:
            raise InputError('With an alpha for each topic, n_topics must be their number, and not "auto".')
        if not is_auto(self.alpha):
            checks.alpha_table(self.alpha, self.n_chains, 1 if self.finds_number else self.n_topics)
        if not is_auto(self.beta):
            checks.number("beta", self.beta, 1e-6, 1e6)
        steps_for(self.fold_in_steps)
        if self.covariates is not None:
            Formula(self.covariates)
        if self.burn_in is not None:
            checks.whole("burn_in", self.burn_in, 0, self.inference().max_iter - 1)
        if self.n_samples is not None:
            checks.whole("n_samples", self.n_samples, 1, self.inference().max_iter - (self.burn_in or 0))

    @property
    def method_in_words(self) -> str:
        alpha = f"a mean α of {self.alpha_.mean():.3g}" + " (learned)" * is_auto(self.alpha)
        if self.design_:
            alpha = f"α regressed on {self.design_.formula} (Mimno and McCallum, 2008)"
        beta = f"β = {self.beta_:.3g}" + " (learned)" * is_auto(self.beta)
        method = self.inference().in_words
        return f"latent Dirichlet allocation (Blei et al., 2003) and {method}, with {alpha} and {beta}"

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

    def training_features(
        self, corpus: Corpus, stopped: Fit | None
    ) -> tuple[np.ndarray | None, Design | None]:
        if self.covariates is None:
            return None, None
        if stopped and stopped.design:
            return stopped.design.matrix(corpus), stopped.design
        design, matrix = learn_design(self.covariates, corpus)
        if design.terms[0] != INTERCEPT:
            raise InputError(
                f"covariates needs the intercept. Take the 0 or the -1 out of {design.formula!r}."
            )
        return matrix, design

    def stand_in(self, quick: bool = False) -> TopicModel:
        """A quick one's sampler gets fewer sweeps, down to a fifth."""
        model = super().stand_in(quick)
        if quick and self.method == "gibbs" and self.burn_in is None and self.n_samples is None:
            affordable = int(_STAND_IN_WORK / (self.topic_word_counts_.sum(dtype=float) * self.n_topics_))
            most = self.inference().max_iter
            model.set_params(max_iter=min(most, max(most // 5, affordable, _FEWEST_STAND_IN_SWEEPS)))
        return model

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        self._check_corpus(corpus)
        super().draw_proportions(corpus, differences, seed, use)

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        design = self.design_
        if design is None:
            return None
        if not corpus.has_metadata and corpus.labels is None:
            warnings.warn(
                f"These documents have no metadata for {design.formula!r}, so each is taken for an "
                "average training document. To use covariates, pass a Corpus or DataFrame that has them.",
                stacklevel=4,
            )
            return None
        return design.matrix(corpus)

    def why_not_online(self) -> str | None:
        if self.covariates is not None:
            return "partial_fit takes no covariates. Use fit, with warm_start=True."
        return None if isinstance(self.inference(), Online) else 'partial_fit needs LDA(method="cvb0").'
