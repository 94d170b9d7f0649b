"""Posterior draws for a model whose documents mix word distributions, by LDA's sampler.

It continues from the fitted topics, and learns a prior that has the differences which are asked about. On
the training documents the topics move too, as in training. On other documents they are drawn afresh each
sweep from what training knew of them, so they keep their meaning.
"""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.fitted.draws import N_DRAWS, Differences, Draw, UseDraw
from torchtopics.inference.lda import posterior
from torchtopics.inference.lda.covariates import covariate_prior
from torchtopics.inference.lda.settings import Settings
from torchtopics.inference.prior import DocumentPrior
from torchtopics.inference.seeds import NO_SEEDS
from torchtopics.inference.start import Start
from torchtopics.training.loop import Step, Training

if TYPE_CHECKING:
    from torchtopics.models import LDA, PLSA

_ANCHORED, _SETTLING, _SWEEPS_A_DRAW = 20, 60, 4  # sweeps
_MOST_UNSEEN = 0.25  # tokens beyond the training ones, such as held-out documents', as a share of those


class Known(NamedTuple):
    """What training knew."""

    counts: np.ndarray  # (K, V), behind the topics
    alpha: np.ndarray  # (K,), where the prior starts
    beta: float
    learns_beta: bool
    may_move: bool  # whether the sampler would find these topics in the training documents


def holds_training_documents(corpus: Corpus, trained_totals: np.ndarray) -> bool:
    has_all = (corpus.word_totals >= 0.999 * trained_totals - 0.5).all()
    return bool(has_all and corpus.word_totals.sum() <= (1 + _MOST_UNSEEN) * trained_totals.sum())


def _prior(differences: Differences, alpha: np.ndarray, n_docs: int) -> DocumentPrior:
    if differences.groups is not None:
        return DocumentPrior.by_group(alpha[None], differences.groups)
    if differences.design is None:
        return DocumentPrior.shared(alpha[None], n_docs, learned=True)
    design = np.column_stack([np.ones(n_docs), differences.design[:, np.ptp(differences.design, axis=0) > 0]])
    weights = np.zeros((1, design.shape[1], len(alpha)))
    weights[:, 0] = np.log(alpha)
    return replace(covariate_prior(design, weights), learn_every=2)


def sample(
    model: "LDA | PLSA", known: Known, corpus: Corpus, differences: Differences, seed: int, use: UseDraw
) -> None:
    n_topics, n_sweeps = len(known.counts), _SETTLING + N_DRAWS * _SWEEPS_A_DRAW
    prior = _prior(differences, known.alpha, len(corpus))
    settings = Settings(prior, known.beta, known.learns_beta)
    with warnings.catch_warnings(action="ignore"):  # the fit itself gave them
        seeds = model.steering(corpus).seeds(n_topics) if known.may_move else NO_SEEDS
    counts = np.rint(known.counts).clip(min=0).astype(np.int32)
    recipe = posterior.recipe(corpus, settings, counts, n_sweeps, _ANCHORED if known.may_move else n_sweeps)
    start = Start(seed, 1, n_topics, seeds, model.word_distributions()[None])
    generator = np.random.default_rng(seed)

    def observe(step: Step) -> bool:
        if step.iteration > _SETTLING and step.iteration % _SWEEPS_A_DRAW == 0:
            result = step.result(True)
            alpha = result.shared_state["alpha"].reshape(-1, n_topics)[prior.rows]
            gammas = generator.standard_gamma(result.fitted["doc_topic_counts_"][0] + alpha, dtype=np.float32)
            proportions = gammas / np.maximum(gammas.sum(axis=1, keepdims=True), 1e-30)
            use(Draw(proportions, alpha / alpha.sum(axis=1, keepdims=True), result.local_state["z"][0]))
        return False

    Training(recipe, corpus, start, replace(model.runtime(), distributed=False)).run(n_sweeps, 0, observe)
