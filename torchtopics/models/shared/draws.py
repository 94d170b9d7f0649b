"""Posterior draws for a model whose documents mix word distributions, by LDA's sampler.

It learns a prior that has the differences which are asked about. The topics are drawn afresh each sweep from
what training knew of them. If they learned from the sweeps, they would drift away from those that the user
has read: on real texts a broad topic can grow by a third.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.core.inference.lda import posterior
from torchtopics.core.inference.lda.covariates import covariate_prior
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.seeds import NO_SEEDS
from torchtopics.core.inference.start import Start
from torchtopics.core.training.loop import Step, Training
from torchtopics.corpus import Corpus
from torchtopics.fitted.draws import N_DRAWS, Differences, Draw, UseDraw

if TYPE_CHECKING:
    from torchtopics.models import LDA, PLSA

_SETTLING, _SWEEPS_A_DRAW = 60, 4  # sweeps


class Known(NamedTuple):
    """What training knew."""

    counts: np.ndarray  # (K, V), behind the topics
    alpha: np.ndarray  # (K,), where the prior starts
    beta: float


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
    counts = np.rint(known.counts).clip(min=0).astype(np.int32)
    recipe = posterior.recipe(corpus, Settings(prior, known.beta), counts, n_sweeps)
    start = Start(seed, 1, n_topics, NO_SEEDS, model.word_distributions()[None])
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
