"""Plausible proportions for a model without a posterior, by the bootstrap."""

import warnings
from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import N_DRAWS, Draw, UseDraw

if TYPE_CHECKING:
    from torchtopics.models.base import TopicModel

_ITERATIONS = 10  # from the fitted topics, which are close


def _draw(model: "TopicModel", corpus: Corpus, proportions: np.ndarray) -> Draw:
    """With embeddings, a document has one topic, and so have its words."""
    token_topics = None
    if model.has_probabilities and model.reads_embeddings and corpus.counts.dtype.kind == "i":
        token_topics = np.repeat(proportions.argmax(axis=1), corpus.lengths.astype(np.int64))
    return Draw(proportions, np.broadcast_to(proportions.mean(axis=0), proportions.shape), token_topics)


def resample(model: "TopicModel", corpus: Corpus, seed: int, use: UseDraw) -> None:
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
