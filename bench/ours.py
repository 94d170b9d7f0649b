"""Our side. The clock runs for the whole of ``fit``, from a SciPy matrix, with the kernels compiled."""

import time

import numpy as np

from bench.jobs import THREADS, peak_gb
from bench.quality import ALPHA, BETA, log_joint, perplexity, split
from torchtopics import LDA, PLSA
from torchtopics.inference.lda import gibbs

# The annealing spans max_iter, so each point of our curve is a fit of its own.
LADDER = (3, 5, 10, 20, 30, 40, 50, 65, 80, 100, 125, 160, 200, 250, 320, 400, 500, 640)


def _timed(model, counts):
    """Seconds for one fit, after a small one has loaded the kernels."""
    longest = np.argsort(-np.asarray(counts.sum(axis=1)).ravel())[::1000]
    type(model)(**model.get_params() | {"max_iter": 2, "callbacks": None}).fit(counts[longest][:, ::2])
    began = time.perf_counter()
    model.fit(counts)
    return time.perf_counter() - began


def _lda(n_topics, seed=0, **settings):
    return LDA(
        n_topics,
        **{"alpha": ALPHA, "beta": BETA, "random_state": seed, "device": "cpu", "n_jobs": THREADS} | settings,
    )


def lda(corpus, n_topics, seed=0, sweeps=200, **settings):
    train, held_out = split(corpus)
    model = _lda(n_topics, seed, max_iter=sweeps, **settings)
    result = {"sweeps": sweeps, "seconds": _timed(model, train), "peak_gb": peak_gb()}
    counts = model.doc_topic_counts_, model.topic_word_counts_
    return result | {
        "log_joint": log_joint(*counts),
        "perplexity": perplexity(counts[1], held_out, model.alpha_, model.beta_),
    }


def ladder(corpus, n_topics, seed=0, log_joint=-100.0, perplexity=1e9, rungs=LADDER, **settings):
    """Ever longer fits, until both targets are met."""
    fits = []
    for sweeps in rungs:
        fits.append(lda(corpus, n_topics, seed, sweeps, **settings))
        if fits[-1]["log_joint"] >= log_joint and fits[-1]["perplexity"] <= perplexity:
            break
    return {"fits": fits, "peak_gb": fits[0]["peak_gb"]}


def sweeps(corpus, n_topics, n_sweeps=10, path=None, **settings):
    """A few sweeps from the start, where topics are least sparse; set-up is not counted."""
    if path:
        gibbs._SPARSE_FROM = 0 if path == "sparse" else n_topics + 1
    ticks = []
    model = _lda(
        n_topics,
        max_iter=n_sweeps + 1,
        callbacks=[lambda progress: ticks.append(time.perf_counter())],
        **settings,
    )
    whole = _timed(model, split(corpus)[0])
    return {"sweeps": n_sweeps, "seconds": ticks[-1] - ticks[0], "fit_seconds": whole}


def plsa(corpus, n_topics, seed=0, n_iter=40, backend="auto"):
    ticks = []
    model = PLSA(
        n_topics, max_iter=n_iter + 1, tol=0, random_state=seed, device="cpu", backend=backend, n_jobs=THREADS
    )
    _timed(model.set_params(callbacks=[lambda progress: ticks.append(time.perf_counter())]), split(corpus)[0])
    return {"iteration_seconds": (ticks[-1] - ticks[0]) / n_iter}


def compiling():
    """With an empty cache: what the first fit of each model takes beyond the second."""
    counts, result = split("newsgroups")[0], {}
    for model in _lda(100, max_iter=2), PLSA(100, max_iter=2, device="cpu"):
        for sign in 1, -1:
            began = time.perf_counter()
            model.fit(counts)
            name = type(model).__name__
            result[name] = result.get(name, 0) + sign * (time.perf_counter() - began)
    return result
