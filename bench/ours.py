"""Our side. The clock runs for the whole of ``fit``, from a SciPy matrix, with the kernels compiled."""

import math
import time
from functools import cache

import numpy as np

from bench.jobs import THREADS, peak_gb
from bench.quality import ALPHA, BETA, log_joint, meet, perplexity, split
from torchtopics import LDA, PLSA, SAM
from torchtopics.core.ops.resample import numba_sparse

_MOST_PASSES = 200
_FIRST_SCORED, _EVERY_PASS_UNTIL = 3, 40


def _timed(model, counts):
    """Seconds for one fit, after a small one has loaded the kernels."""
    longest = np.argsort(-np.asarray(counts.sum(axis=1)).ravel())[::1000]
    type(model)(**model.get_params() | {"max_iter": 10, "callbacks": None}).fit(counts[longest][:, ::2])
    began = time.perf_counter()
    model.fit(counts)
    return time.perf_counter() - began


def _lda(n_topics, **settings):
    return LDA(
        n_topics,
        **{"alpha": ALPHA, "beta": BETA, "n_starts": 1, "random_state": 0, "device": "cpu", "n_jobs": THREADS}
        | settings,
    )


def lda(corpus, n_topics, sweeps=200, **settings):
    train, held_out = split(corpus)
    model = _lda(n_topics, max_iter=sweeps, **settings)
    result = {"seconds": _timed(model, train), "sweeps": model.n_iter_, "peak_gb": peak_gb()}
    if model.method == "gibbs":
        result["log_joint"] = log_joint(model.doc_topic_counts_, model.topic_word_counts_)
    result["perplexity"] = perplexity(model.components_, held_out, model.alpha_, beta=0)
    return result


def ladder(corpus, n_topics, log_joint, perplexity, rungs):
    """Fits of these lengths, until each of the two targets has been met."""
    fits = []
    for sweeps in rungs:
        fits.append(lda(corpus, n_topics, sweeps))
        if meet(fits, log_joint, perplexity):
            break
    return {"fits": fits}


def cvb0(corpus, n_topics, targets, **settings):
    """For each perplexity, the shortest fit that reaches it, or None.

    One long, untimed fit suggests the lengths. A fit's last passes are not shaken, so each is checked.
    """
    (train, held_out), curve = split(corpus), {}

    def score(progress):
        passes = progress.iteration
        if passes >= _FIRST_SCORED and (passes <= _EVERY_PASS_UNTIL or passes % 5 == 0):
            curve[passes] = perplexity(progress.model().components_, held_out, beta=0)
            return curve[passes] <= min(targets)

    settings |= {"method": "cvb0", "tol": 0}
    _lda(n_topics, max_iter=_MOST_PASSES, callbacks=[score], **settings).fit(train)
    timed = cache(lambda passes: lda(corpus, n_topics, passes, **settings))

    def shortest(target):
        fits = (timed(passes) for passes in curve if curve[passes] <= target)
        return next((fit for fit in fits if fit["perplexity"] <= target), None)

    return {"fits": list(map(shortest, targets)), "best": min(curve.values())}


def sweeps(corpus, n_topics, n_sweeps=10, path=None, **settings):
    """A few sweeps from the start, where topics are least sparse; set-up is not counted."""
    if path:
        numba_sparse.SPARSE_FROM = 0 if path == "sparse" else math.inf
    ticks = []
    model = _lda(
        n_topics,
        max_iter=n_sweeps + 1,
        burn_in=0,
        n_samples=1,
        callbacks=[lambda progress: ticks.append(time.perf_counter())],
        **settings,
    )
    whole = _timed(model, split(corpus)[0])
    return {"sweeps": n_sweeps, "seconds": ticks[-1] - ticks[0], "fit_seconds": whole}


def plsa(corpus, n_topics, n_iter=40, backend="auto"):
    ticks = []
    model = PLSA(
        n_topics,
        max_iter=n_iter + 1,
        n_starts=1,
        tol=0,
        random_state=0,
        device="cpu",
        backend=backend,
        n_jobs=THREADS,
    )
    _timed(model.set_params(callbacks=[lambda progress: ticks.append(time.perf_counter())]), split(corpus)[0])
    return {"iteration_seconds": (ticks[-1] - ticks[0]) / n_iter}


def sam(corpus, n_topics, backend):
    model = SAM(n_topics, n_starts=1, random_state=0, device="cpu", backend=backend, n_jobs=THREADS)
    return {"seconds": _timed(model, split(corpus)[0]), "n_iter": model.n_iter_, "bound": model.history_[-1]}


def compiling():
    """With an empty cache: what the first fit of each model takes beyond the second."""
    counts, result = split("newsgroups")[0], {}
    for model in _lda(100, max_iter=10), PLSA(100, max_iter=2, device="cpu"):
        for sign in 1, -1:
            began = time.perf_counter()
            model.fit(counts)
            name = type(model).__name__
            result[name] = result.get(name, 0) + sign * (time.perf_counter() - began)
    return result
