"""A user's script for torchrun."""

import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.support import embedded, planted
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, InputError, MovMF
from torchtopics.core.training.ranks import Ranks
from torchtopics.models.callbacks import Checkpoint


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


def check_refusals(rank):
    counts, texts = planted().corpus, embedded()
    order = np.roll(np.arange(len(counts)), rank)
    vectors = texts.with_embeddings(np.roll(texts.embeddings, rank, axis=0))
    for kind, documents in (LDA, counts[order]), (EmbeddingTopics, vectors):
        with pytest.raises(InputError, match="in the same order"):
            kind(4, distributed=True, device="cpu").fit(documents)


def check_slow_checkpoints(rank):
    """Every rank's clock moves only while the first one writes."""
    clock, saves = SimpleNamespace(now=0.0, is_writing=False), []

    def on_any_rank(flag):
        clock.now += 100 * ranks.any(clock.is_writing)
        clock.is_writing = False
        return ranks.any(flag)

    def save(path):
        saves.append(path)
        clock.is_writing = rank == 0

    ranks, checkpoint = Ranks.join(torch.device("cpu")), Checkpoint("unused", 10)
    with patch("torchtopics.models.callbacks.time", SimpleNamespace(monotonic=lambda: clock.now)):
        for iteration in range(6):
            clock.now += 10 * (iteration == 1)
            checkpoint(SimpleNamespace(on_any_rank=on_any_rank, save_checkpoint=save))
    assert len(saves) == 1


if __name__ == "__main__":
    for name, model in fit_all(True, *sys.argv[1:]).items():
        model.save(f"{name}-{os.environ['RANK']}.safetensors")
    check_refusals(int(os.environ["RANK"]))
    check_slow_checkpoints(int(os.environ["RANK"]))
