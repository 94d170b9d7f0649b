"""Measurements of the models' results on real data."""

import time

import numpy as np
import torch

from torchtopics import LDA, SAM
from torchtopics.core.inference.products import project, project_back
from torchtopics.core.inference.spherical import vmf
from torchtopics.core.inference.spherical.sam_bound import document_bound, prior_bound, topic_products
from torchtopics.core.inference.spherical.sphere import by_word, unit
from torchtopics.core.inference.start import Start
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.sharding import Layout
from torchtopics.datasets import load_dataset
from torchtopics.methods.base import Plan
from torchtopics.tasks import Classification, Clustering


def clustering(name):
    task = Clustering(load_dataset(name).corpus, consensus=True)
    return task.run(LDA(10, alpha=0.1, beta=0.01, n_chains=8, n_starts=1, random_state=0))


def sam(name, positive):
    corpus = load_dataset(name).corpus
    task, runs = Classification(corpus, protocol="logistic", features=["topics"]), []
    for seed in range(3):
        began = time.perf_counter()
        model = SAM(50, positive=positive, n_starts=1, random_state=seed, device="cpu").fit(corpus)
        seconds = time.perf_counter() - began
        cosines = (model.components_ @ model.components_.T)[np.triu_indices(50, 1)]
        runs.append(
            [1 - task.evaluate(model)["error"], model.mean_cosine_, cosines.mean(), model.n_iter_, seconds]
        )
    return dict(zip(("accuracy", "rho", "cosine", "n_iter", "seconds"), np.mean(runs, axis=0), strict=True))


def sam_on_all_groups():
    corpus, began = load_dataset("20newsgroups", min_df=3).corpus, time.perf_counter()
    model = SAM(50, n_starts=1, random_state=0, device="cpu").fit(corpus)
    return {"seconds": time.perf_counter() - began, "n_iter": model.n_iter_, "words": corpus.shape[1]}


class _Project(torch.autograd.Function):
    """Adam gets the same sparse products as our steps."""

    @staticmethod
    def forward(context, topics, batch):
        context.batch = batch
        return project(batch, by_word(topics))

    @staticmethod
    def backward(context, gradient):
        return project_back(context.batch, gradient).mT, None


def _adam_seconds(algorithm, target, gamma_rate, topic_rate, limit):
    """Adam on ln γ and on M, renormalised, from our start; infinite if it takes over ``limit`` seconds."""
    state, (batch,) = algorithm.init(), algorithm.docs.batches
    model, began = state.model, time.perf_counter()
    log_gamma, raw = state.gamma[0].log().requires_grad_(), model.topics.clone().requires_grad_()
    optimizer = torch.optim.Adam(
        [{"params": [log_gamma], "lr": gamma_rate}, {"params": [raw], "lr": topic_rate}], maximize=True
    )
    weight = vmf.concentration(raw.shape[2], model.a) * model.a
    while time.perf_counter() - began < limit:
        topics = raw / raw.norm(dim=-1, keepdim=True)
        mean = unit(10 * model.prior_mean + weight.float()[:, None] * topics.detach().sum(1))
        fit = document_bound(
            log_gamma.exp(),
            _Project.apply(topics, batch),
            topic_products(topics @ topics.mT, model.a),
            model.hyper,
        )
        bound = (
            fit.double().sum()
            + prior_bound(
                topics, algorithm.a0 * mean[:, None], mean, model.prior_mean, weight, 10 * algorithm.a0
            ).sum()
        )
        if bound.item() >= target:
            return time.perf_counter() - began
        optimizer.zero_grad()
        bound.backward()
        optimizer.step()
    return np.inf


def _sam_algorithm(model, corpus):
    recipe, runtime = (
        model.inference().recipe(Plan(corpus=corpus, n_topics=model.n_topics, n_chains=model.n_chains)),
        model.runtime(),
    )
    ops, layout = runtime.ops(model.n_topics), Layout(corpus, recipe, model.n_topics, runtime, Ranks())
    return recipe.build(layout.shard(ops), ops, Start(model.random_state, 1, model.n_topics))


def sam_against_adam(limit=8.0):
    """The time to the bound at which our fit stops: medians of five interleaved rounds."""
    corpus, ours = load_dataset("news_different").corpus, []
    adam = {rates: [] for rates in ((0.1, 0.001), (0.1, 0.003), (0.3, 0.003), (0.3, 0.01))}
    for _ in range(5):
        ticks = []
        model = SAM(50, n_starts=1, random_state=0, device="cpu")
        model.set_params(callbacks=[lambda progress, ticks=ticks: ticks.append(time.perf_counter())]).fit(
            corpus
        )
        ours.append((ticks[-1] - ticks[0]) * len(ticks) / (len(ticks) - 1))
        algorithm = _sam_algorithm(model, corpus)
        for rates, seconds in adam.items():
            seconds.append(_adam_seconds(algorithm, model.history_[-1], *rates, limit))
    return {"ours": np.median(ours), "adam": min(map(np.median, adam.values())), "limit": limit}


SEEDS = {
    "sci.space": ["space", "orbit"],
    "rec.sport.hockey": ["hockey", "goalie"],
    "sci.crypt": ["encryption", "clipper"],
    "talk.politics.mideast": ["israel", "arab"],
}


def seeding():
    """In how many of ten starts each seeded topic has more weight in its group than in any other."""
    corpus = load_dataset("20newsgroups").corpus
    groups = np.unique(corpus.labels)
    model = LDA(
        20,
        alpha=0.1,
        beta=0.01,
        max_iter=100,
        seed_words=list(SEEDS.values()),
        n_chains=10,
        n_starts=1,
        random_state=0,
    ).fit(corpus)
    landed = [
        groups[((corpus.labels == groups[:, None]) @ chain.doc_topic_[:, : len(SEEDS)]).argmax(0)]
        == list(SEEDS)
        for chain in model.chains_
    ]
    return {
        "each": dict(zip(SEEDS, np.sum(landed, axis=0).tolist(), strict=True)),
        "all": int(np.all(landed, axis=1).sum()),
    }
