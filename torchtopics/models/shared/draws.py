"""Posterior draws of every document's proportions under a fitted LDA, one set after another.

The sampler continues from the fitted topics, and relearns any covariates' weights as it goes. On the
training documents the topics move too, as in training. On other documents they are drawn afresh each
sweep from what training knew of them, so they keep their meaning.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.inference.lda import posterior
from torchtopics.inference.lda.covariates import covariate_prior, priors_of
from torchtopics.inference.lda.settings import Settings
from torchtopics.inference.prior import DocumentPrior
from torchtopics.inference.start import Start
from torchtopics.models.shared.seeds import seed_columns, seed_count
from torchtopics.training.loop import Step, Training

if TYPE_CHECKING:
    from torchtopics.models.lda import LDA

N_DRAWS = 25
_ANCHORED, _SETTLING, _SWEEPS_A_DRAW = 20, 60, 4  # sweeps
_MOST_UNSEEN = 0.25  # tokens beyond the training ones, such as held-out documents', as a share of those


def _holds_training_documents(model: "LDA", corpus: Corpus) -> bool:
    trained = model.topic_word_counts_.sum(axis=0, dtype=np.float64)
    has_all = (corpus.word_totals >= 0.999 * trained - 0.5).all()
    return bool(has_all and corpus.word_totals.sum() <= (1 + _MOST_UNSEEN) * trained.sum())


def _mean_counts(model: "LDA") -> np.ndarray:
    """The whole counts behind ``components_``."""
    sizes = model.topic_word_counts_.sum(axis=1, keepdims=True) + model.beta_ * model.n_features_in_
    return np.asarray(np.rint(model.components_ * sizes - model.beta_).clip(min=0), np.int32)


def sample(model: "LDA", corpus: Corpus, seed: int, use: Callable[[np.ndarray], None]) -> None:
    n_topics, design = len(model.components_), model.features_of(corpus)
    prior = DocumentPrior.shared(model.alpha_[None], len(corpus))
    if design is not None:
        prior = replace(covariate_prior(design, model.covariate_weights_[None]), learn_every=2)
    n_sweeps, is_training = _SETTLING + N_DRAWS * _SWEEPS_A_DRAW, _holds_training_documents(model, corpus)
    seeds = model.seed_words if is_training else None
    settings = Settings(
        prior, float(model.beta_), seed_count=seed_count(seeds, model.seed_weight, corpus, n_topics)
    )
    recipe = posterior.recipe(
        corpus, settings, _mean_counts(model), n_sweeps, _ANCHORED if is_training else n_sweeps
    )
    start = Start(seed, 1, n_topics, seed_columns(seeds, corpus, n_topics), model.components_[None])
    generator = np.random.default_rng(seed)

    def observe(step: Step) -> bool:
        if step.iteration > _SETTLING and step.iteration % _SWEEPS_A_DRAW == 0:
            fitted = step.result(False).fitted
            alpha = model.alpha_ if design is None else priors_of(design, fitted["covariate_weights_"][0])
            gammas = generator.standard_gamma(fitted["doc_topic_counts_"][0] + alpha, dtype=np.float32)
            use(gammas / np.maximum(gammas.sum(axis=1, keepdims=True), 1e-30))
        return False

    Training(recipe, corpus, start, replace(model.runtime(), distributed=False)).run(n_sweeps, 0, observe)
