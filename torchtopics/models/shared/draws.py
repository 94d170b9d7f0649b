"""Plausible proportions: by LDA's sampler if documents mix word distributions, or else by the bootstrap.

The sampler learns a prior that has the differences which are asked about. The topics are drawn afresh each
sweep from what training knew of them. If they learned from the sweeps, they would drift away from those that
the user has read: on real texts a broad topic can grow by a third.
"""

import warnings
from copy import copy
from dataclasses import replace

import numpy as np

from torchtopics.core.inference.lda import posterior
from torchtopics.core.inference.lda.covariates import covariate_prior
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.seeds import NO_SEEDS
from torchtopics.core.inference.start import Start
from torchtopics.core.training.loop import Step, Training
from torchtopics.corpus import Corpus
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import N_DRAWS, Differences, Draw, UseDraw
from torchtopics.fitted.model import FittedModel
from torchtopics.methods.base import AsLDA

_SETTLING = 60  # sweeps before the first draw
_SWEEPS_A_DRAW = 4
_ITERATIONS = 10  # of the bootstrap, from the fitted topics, which are close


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
    model: FittedModel, known: AsLDA, corpus: Corpus, differences: Differences, seed: int, use: UseDraw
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


def _draw(model: FittedModel, corpus: Corpus, proportions: np.ndarray) -> Draw:
    """With embeddings, a document has one topic, and so have its words."""
    token_topics = None
    if model.has_probabilities and model.reads_embeddings and corpus.counts.dtype.kind == "i":
        token_topics = np.repeat(proportions.argmax(axis=1), corpus.lengths.astype(np.int64))
    return Draw(proportions, np.broadcast_to(proportions.mean(axis=0), proportions.shape), token_topics)


def resample(model: FittedModel, corpus: Corpus, seed: int, use: UseDraw) -> None:
    """Each draw reads all documents by topics that were trained further on a resample of them.

    Training on other documents would change what the topics mean, so there the one draw is the model's own.
    So it is for topics that examples define.
    """
    applied = Applied(model, corpus)
    if not applied.was_trained_on or model.fit_.has_examples:
        return use(_draw(model, corpus, applied.proportions()))
    features, generator = applied.features, np.random.default_rng(seed)
    counts, usable = corpus.counts, np.flatnonzero(applied.has_topics)
    sources = np.unique(corpus.sources()[usable], return_inverse=True)[1]  # each is drawn with its copies
    n_sources = sources.max() + 1
    quiet = {"warm_start": True, "max_iter": _ITERATIONS, "callbacks": None, "verbose": False}
    quiet |= {"distributed": False, "keep_documents": False, "random_state": seed}
    settings = {name: quiet[name] for name in quiet.keys() & model.get_params()}
    for _ in range(N_DRAWS):
        times = np.bincount(generator.integers(n_sources, size=n_sources), minlength=n_sources)
        rows = np.repeat(usable, times[sources])
        again = Corpus(
            counts[rows], corpus.vocabulary, embeddings=None if features is None else features[rows]
        )
        with warnings.catch_warnings(action="ignore"):  # the fit itself gave them
            refitted = copy(model).set_params(**settings).fit(again)
        use(_draw(model, corpus, refitted.infer(counts, features)))
