"""Online learning: three epochs of batches over 20 Newsgroups, beside scikit-learn's online LDA."""

import time

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

from bench.jobs import THREADS
from bench.quality import ALPHA, BETA, perplexity, split
from torchtopics import LDA, PLSA

_EPOCHS = 3


def _model(name, n_topics, n_docs, batch_size):
    ours = {"n_starts": 1, "random_state": 0, "device": "cpu", "n_jobs": THREADS}
    if name == "CVB0":
        return LDA(n_topics, method="cvb0", alpha=ALPHA, beta=BETA, **ours)
    if name == "PLSA":
        return PLSA(n_topics, **ours)
    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": BETA}
    return LatentDirichletAllocation(
        n_topics, total_samples=n_docs, batch_size=batch_size, random_state=0, **priors
    )


def epochs(name, n_topics, batch_size):
    """Every model gets the same shuffled batches, after a copy of it has loaded its kernels."""
    train, held_out = split("newsgroups/90")
    n_docs = train.shape[0]
    order = np.random.default_rng(0).permutation(n_docs)
    batches = [train[order[first : first + batch_size]] for first in range(0, n_docs, batch_size)]
    _model(name, n_topics, n_docs, batch_size).partial_fit(batches[0]).partial_fit(batches[1])
    model, began = _model(name, n_topics, n_docs, batch_size), time.perf_counter()
    for batch in batches * _EPOCHS:
        model.partial_fit(batch)
    seconds = time.perf_counter() - began
    topics = model.word_distributions() if name == "PLSA" else model.components_
    return {"seconds": seconds, "perplexity": perplexity(topics, held_out, beta=0)}
