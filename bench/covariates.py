"""The second half of ``make bench-covariates``: whether covariates mislead, and what they cost."""

import logging
import time
import warnings

import numpy as np
import torch

from bench.jobs import THREADS, job, machine, table, write_page
from torchtopics import LDA, Corpus, read_corpus
from torchtopics.analysis import effects
from torchtopics.datasets import load_dataset
from torchtopics.datasets.download import data_folder
from torchtopics.fitted.completion import completion_perplexity
from torchtopics.functional import Counts, fold_in

FORMULAS = {
    "sotu": "party + bs(date, df=5)",
    "newsgroups": "label",
    "newsgroups+length": "label + log(length)",
}


def _split(name):
    """Every tenth document is held out, and words that only those have are dropped."""
    if name == "sotu":
        corpus = read_corpus(data_folder(None) / "sotu" / "passages.csv.gz", stop_words="english", min_df=5)
    else:
        corpus = load_dataset("20newsgroups").corpus
        corpus.metadata = {"length": corpus.lengths + np.random.default_rng(0).random(len(corpus))}
    corpus = corpus[corpus.lengths > 0]
    held_out = np.arange(len(corpus)) % 10 == 9
    used = np.unique(corpus.counts[~held_out].indices)
    corpus = Corpus(corpus.counts[:, used], labels=corpus.labels, metadata=corpus.metadata)
    return corpus[~held_out], corpus[held_out]


def placebo(n_runs):
    """The shares of fits with any effect at q < .05: of the real treatment, and of shuffled ones."""
    corpus = read_corpus(data_folder(None) / "gadarian" / "gadarian.csv")
    logging.disable(logging.WARNING)  # every fit would mention the same empty answers
    real = corpus.metadata["treatment"].to_numpy()

    def has_effect(treatment, seed):
        corpus.metadata = {"treatment": treatment}
        model = LDA(6, covariates="treatment", random_state=seed, device="cpu", n_jobs=THREADS).fit(corpus)
        return (effects(model, corpus, "treatment").query("term != 'Intercept'")["q"] < 0.05).any()

    shuffled = [has_effect(np.random.default_rng(seed).permutation(real), seed) for seed in range(n_runs)]
    return {"real": np.mean([has_effect(real, seed) for seed in range(20)]), "placebo": np.mean(shuffled)}


def placebo_section():
    run = job("covariates.placebo", n_runs=200)
    yield "## A placebo"
    yield (
        '`LDA(6, covariates="treatment")` is fitted to the answers in Gadarian and Albertson\'s experiment. '
        f"With the real treatment, {run['real']:.0%} of 20 seeds find an effect with q < .05. With the "
        f"treatment shuffled anew for each of 200 fits, {run['placebo']:.1%} do."
    )


def _timed(model, corpus):
    began = time.perf_counter()
    model.fit(corpus)
    return time.perf_counter() - began


def cost(name, n_topics, method):
    """Medians of interleaved rounds."""
    train, _ = _split(name)
    models = [
        LDA(
            n_topics,
            alpha=0.1,
            beta=0.01,
            method=method,
            covariates=each,
            n_starts=1,
            random_state=0,
            device="cpu",
            n_jobs=THREADS,
        )
        for each in (None, FORMULAS[name])
    ]
    LDA(n_topics, alpha=0.1, beta=0.01, method=method, covariates=FORMULAS[name], max_iter=12).fit(
        train
    )  # loads the kernels
    rounds = [[_timed(model, train) for model in models] for _ in range(7 if name == "sotu" else 3)]
    return dict(zip(("plain", "covariates"), np.median(rounds, axis=0), strict=True))


def tomotopy_dmr(name, n_topics):
    """200 sweeps with its own defaults. Its covariates are groups, so both get the group alone."""
    import tomotopy

    warnings.simplefilter("ignore")
    train, held_out = _split(name)
    groups = [each.metadata["president"] if name == "sotu" else each.labels for each in (train, held_out)]
    model = tomotopy.DMRModel(k=n_topics, alpha=0.1, eta=0.01, seed=1)
    for row, group in zip(train.counts, groups[0], strict=True):
        model.add_doc(np.repeat(row.indices, row.data).astype(str).tolist(), metadata=str(group))
    model.train(0)
    began = time.perf_counter()
    model.train(200, workers=THREADS)
    seconds = time.perf_counter() - began
    topics = np.zeros((n_topics, train.shape[1]), np.float32)
    topics[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(k) for k in range(n_topics)]
    priors = np.array([model.get_topic_prior(str(group), raw=False) for group in groups[1]], np.float32)
    perplexity = completion_perplexity(
        held_out.counts,
        topics,
        lambda seen, own: fold_in(Counts.of(seen), torch.tensor(topics), torch.tensor(own)).numpy(),
        priors,
    )
    return {"seconds": seconds, "perplexity": perplexity}


def time_to(name, n_topics, method, perplexity):
    """The first of ever longer fits that is as good."""
    (train, held_out), formula = _split(name), "president" if name == "sotu" else "label"
    LDA(n_topics, alpha=0.1, beta=0.01, method=method, covariates=formula, max_iter=12).fit(train)
    for max_iter in (10, 14, 20, 28, 40, 56, 80, 120, 200):
        model = LDA(
            n_topics,
            alpha=0.1,
            beta=0.01,
            method=method,
            covariates=formula,
            max_iter=max_iter,
            n_starts=1,
            random_state=0,
            n_jobs=THREADS,
        )
        seconds = _timed(model, train)
        if model.perplexity(held_out) <= perplexity:
            return {"seconds": np.median([seconds, _timed(model, train), _timed(model, train)])}
    return {"seconds": None}


def speed_section():
    yield "## What covariates cost"
    yield (
        "The times are for whole fits from a single start. "
        "With `length` each post has its own prior, which is the costliest case."
    )
    rows = []
    for name, formula in FORMULAS.items():
        for n_topics, method in (20, "gibbs"), (20, "cvb0"), (100, "gibbs"), (100, "cvb0"):
            run = job("covariates.cost", name=name, n_topics=n_topics, method=method)
            times = [
                f"{each:.2f}" for each in (run["plain"], run["covariates"], run["covariates"] / run["plain"])
            ]
            rows.append([name.partition("+")[0], f"`{formula}`", n_topics, method, *times])
    yield table(["Corpus", "Formula", "K", "Method", "Plain, s", "With covariates, s", "Ratio"], rows)
    yield "## Time to the held-out perplexity of tomotopy's DMR"
    yield (
        "tomotopy's Dirichlet-multinomial regression runs 200 sweeps. The covariate is the president or the "
        "newsgroup. The same code computes the perplexity of every model."
    )
    rows = []
    for name, n_topics in ("sotu", 20), ("sotu", 100), ("newsgroups", 20), ("newsgroups", 100):
        peer = job("covariates.tomotopy_dmr", name=name, n_topics=n_topics)
        if "missing" in peer:
            yield "tomotopy is not installed."
            return
        row = [name, n_topics, f"{peer['perplexity']:,.0f}", f"{peer['seconds']:.1f}"]
        for method in "gibbs", "cvb0":
            arguments = {
                "name": name,
                "n_topics": n_topics,
                "method": method,
                "perplexity": peer["perplexity"],
            }
            ours = job("covariates.time_to", **arguments)["seconds"]
            row.append(
                "not reached" if ours is None else f"{ours:.2f} ({peer['seconds'] / ours:.1f} times sooner)"
            )
        rows.append(row)
    yield table(["Corpus", "K", "Its perplexity", "Its seconds", "Our sampler, s", "Our CVB0, s"], rows)


if __name__ == "__main__":
    heading = f"Written by `make bench-covariates`. {machine()}."
    write_page("covariates.md", "# Training with covariates", heading, *placebo_section(), *speed_section())
