"""A user's script for torchrun."""

import os
import sys
from importlib.util import find_spec

import scipy.sparse as sp

from tests.support import embedded, planted
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF


def fit_all(distributed, device="cpu"):
    corpus = planted().corpus
    corpus = Corpus(
        sp.vstack([corpus.counts, 0 * corpus.counts[0], 60 * corpus.counts[1]]), corpus.vocabulary
    )
    common = {
        "max_iter": 8,
        "n_chains": 2,
        "random_state": 0,
        "device": device,
        "n_jobs": 1,
        "distributed": distributed,
    }
    seeds = [[corpus.vocabulary[corpus.counts[0].argmax()]]]
    models = (
        LDA(4, alpha="auto", seed_words=seeds, **common),
        PLSA(4, **common),
        SAM(4, seed_words=seeds, **common),
        MovMF(4, **common),
    )
    variational = LDA(
        4, method="cvb0", alpha="auto", beta="auto", seed_words=seeds, **common | {"max_iter": 12}
    )
    named = {type(model).__name__: model for model in models} | {"CVB0": variational}
    named["Voted"] = LDA(4, n_starts=3, seed_words=seeds, **common)
    if find_spec("formulaic"):  # `make test-gpu` does without it
        corpus.metadata = {"place": range(len(corpus))}
        named["DMR"] = LDA(4, covariates="place", **common)
    fitted = {name: model.fit(corpus) for name, model in named.items()}
    with_vectors = {
        "Embedding": EmbeddingTopics(4, seed_words=seeds, **common),
        "Described": MovMF(4, **common),
    }
    return fitted | {name: model.fit(embedded()) for name, model in with_vectors.items()}


if __name__ == "__main__":
    for name, model in fit_all(True, *sys.argv[1:]).items():
        model.save(f"{name}-{os.environ['RANK']}.safetensors")
