"""Back ends to test on, and data with a known answer."""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.optimize import linear_sum_assignment

from torchtopics import LDA, PLSA, SAM, Corpus, MovMF
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.selection import select_device, select_ops
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.sharding import Layout
from torchtopics.methods.base import Plan

CUDA = pytest.mark.cuda
INTERPRETED = pytest.mark.skipif(
    torch.cuda.is_available() or not find_spec("triton"), reason="needs Triton, and no GPU"
)


def _where(backend, device, *marks):
    return pytest.param({"backend": backend, "device": device}, id=f"{backend}-{device}", marks=marks)


CPU = [_where("torch", "cpu"), _where("numba", "cpu")]
GPU = [_where("torch", "cuda", CUDA), _where("triton", "cuda", CUDA)]
BACKENDS = [*CPU, _where("triton", "cpu", INTERPRETED), *GPU]
TRITON = [BACKENDS[2], GPU[1]]
MODELS = [
    pytest.param(model, {"device": device}, id=f"{model.__name__}-{device}", marks=marks)
    for model in (LDA, PLSA, SAM, MovMF)
    for device, marks in (("cpu", ()), ("cuda", CUDA))
]
GROUP_PRIORS = np.array([[0.8, 0.2, 0.5, 0.5], [0.2, 0.8, 0.5, 0.5]])
TEXTS = [
    "The rocket reached orbit and the satellite left the rocket",
    "A satellite in orbit needs a rocket launch",
    "The goalie saved the puck in the hockey game",
    "Hockey players pass the puck past the goalie",
] * 10


def is_interpreted(where):
    return where == {"backend": "triton", "device": "cpu"}


def make_ops(where, n_topics=2, n_threads=2):
    return select_ops(where["backend"], select_device(where["device"]), n_threads, n_topics)


class Planted(NamedTuple):
    corpus: Corpus
    topics: np.ndarray
    proportions: np.ndarray


def planted(n_docs=300, n_words=60, n_topics=4, length=40, alpha=0.15, seed=0):
    """Documents drawn from LDA, labelled by their largest topic."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, 0.08), n_topics)
    proportions = rng.dirichlet(np.broadcast_to(alpha, n_topics), n_docs)
    counts = sp.csr_matrix(rng.multinomial(length, proportions @ topics))
    return Planted(
        Corpus(counts, [f"w{i}" for i in range(n_words)], labels=proportions.argmax(1)), topics, proportions
    )


def matched_cosines(truth, found):
    """Each true topic's cosine with its partner, and the partners."""
    truth, found = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (truth, found))
    rows, partners = linear_sum_assignment(truth @ found.T, maximize=True)
    return (truth @ found.T)[rows, partners], partners


def algorithm_of(model, corpus):
    """What ``fit`` would run, for tests that step it themselves."""
    recipe, runtime = (
        model.inference().recipe(Plan(corpus=corpus, n_topics=model.n_topics, n_chains=model.n_chains)),
        model.runtime(),
    )
    layout = Layout(corpus, recipe, model.n_chains * model.n_topics, runtime, Ranks())
    ops = runtime.ops(model.n_topics)
    return recipe.build(layout.shard(ops), ops, Start(model.random_state, model.n_chains, model.n_topics))


def two_groups(n_docs=400, length=40, seed=0):
    """Documents of the groups a and b, whose priors are the rows of ``GROUP_PRIORS``."""
    rng = np.random.default_rng(seed)
    topics, group = rng.dirichlet(np.full(80, 0.08), 4), np.arange(n_docs) % 2
    proportions = np.array([rng.dirichlet(GROUP_PRIORS[each]) for each in group])
    counts = sp.csr_matrix(rng.multinomial(length, proportions @ topics))
    metadata = {"group": np.array(["a", "b"])[group], "noise": rng.normal(size=n_docs)}
    return Planted(Corpus(counts, [f"w{i}" for i in range(80)], metadata=metadata), topics, proportions)


def embedded(n_docs=400, seed=0):
    """Texts of three words with noisy embeddings. Each has one of four topics, which is its label."""
    rng = np.random.default_rng(seed)
    topics, labels = rng.dirichlet(np.full(60, 0.15), 4), rng.integers(4, size=n_docs)
    vectors = 2 + 0.5 * rng.normal(size=(4, 32))[labels] + rng.normal(size=(n_docs, 32))
    counts = sp.csr_matrix(rng.multinomial(3, topics[labels]))
    return Corpus(counts, [f"w{i}" for i in range(60)], labels=labels, embeddings=vectors)
