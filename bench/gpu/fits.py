"""Whole fits on a GPU, as a user waits for them: from a corpus on the host to results on the host."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import permutations

import numpy as np
from torch.profiler import ProfilerActivity, profile

from bench.gpu.clock import DEVICE, SMOKE, iteration_seconds, now, seconds_of
from bench.jobs import ROOT
from bench.quality import found_again
from torchtopics import LDA, SAM, Corpus
from torchtopics.corpus.corpus import Origin, unchecked

FITS = {"The default": {}, "One start": {"n_starts": 1}, "CVB0": {"method": "cvb0"}}
FIRST_FITS = """
import time, torch
from bench.jobs import matrix
from torchtopics import LDA, Corpus
corpus = Corpus(matrix("newsgroups"))
torch.zeros(1, device="cuda")
for n_topics in {sizes}:
    began = time.perf_counter()
    LDA(n_topics, random_state=0).fit(corpus)
    print(time.perf_counter() - began)
"""


def lda(n_topics, **settings):
    tiny = {"max_iter": 3, "n_starts": settings.get("n_starts", 2), "backend": "auto"} if SMOKE else {}
    return LDA(n_topics, device=DEVICE, **{"random_state": 0, "backend": "triton"} | settings | tiny)


def _compile_for(model, corpus):
    if not SMOKE:
        model.set_params(n_starts=2 if model.method == "gibbs" else 1).fit(corpus[:500])


def fit_row(name, corpus, n_topics, fit, transforms=True):
    """The rate is of all iterations but the first, with all that they learn, evaluate and add up."""
    _compile_for(lda(n_topics, **FITS[fit]), corpus)
    ticks, fresh = [], unchecked(corpus.counts, None, Origin())  # which has no totals or hashes yet

    def tick(progress):
        if progress.iteration == 1 or progress.last:
            ticks.append(now())

    model = lda(n_topics, callbacks=[tick], **FITS[fit])
    seconds = seconds_of(partial(model.fit, fresh))
    rate = fresh.lengths.sum() * (model.n_iter_ - 1) / (ticks[1] - ticks[0]) / 1e9
    applying = f"{seconds_of(partial(model.transform, fresh)):.2f}" if transforms else ""
    return [
        name,
        f"{n_topics:,}",
        fit,
        model.n_starts_,
        model.n_iter_,
        f"{rate:.1f}",
        f"{seconds:.2f}",
        applying,
    ]


def textbook_rate(corpus, n_topics):
    """Millions of tokens a second in sweeps 3 to 22, with the priors that CuLDA_CGS has."""
    model = lda(n_topics, alpha=50 / n_topics, beta=0.01, burn_in=0, n_samples=1)
    return corpus.lengths.sum() / iteration_seconds(model, corpus, 20) / 1e6


def agreement_row(corpus, n_topics, n_seeds):
    """Each seed gets the documents and the words in another order."""
    _compile_for(lda(n_topics), corpus)
    topics, seconds = [], []
    for seed in range(n_seeds):
        docs, words = map(np.random.default_rng([seed, 1]).permutation, corpus.shape)
        model, shuffled = lda(n_topics, random_state=seed), Corpus(corpus.counts[docs][:, words])
        seconds.append(seconds_of(partial(model.fit, shuffled)))
        topics.append(model.components_[:, words.argsort()])
    shared = np.mean([found_again(*pair) for pair in permutations(topics, 2)])
    rated = model.topic_stability_.mean()
    return [n_topics, model.n_starts_, f"{shared:.0%}", f"{rated:.0%}", f"{np.median(seconds):.2f}"]


def launch_rows(corpus):
    for model in LDA(100, random_state=0), SAM(50, random_state=0):
        model.fit(corpus)
        seconds = seconds_of(partial(model.fit, corpus))
        with profile(activities=[ProfilerActivity.CUDA]) as trace:
            model.fit(corpus)
        calls = (each for each in trace.key_averages() if each.key.startswith("cu"))
        launches = sum(
            each.count for each in calls if any(n in each.key for n in ("Launch", "Memcpy", "Memset"))
        )
        yield [f"`{type(model).__name__}({model.n_topics})`", f"{launches:,}", f"{seconds:.2f}"]


def first_fits_sentence():
    with tempfile.TemporaryDirectory() as cache:

        def seconds(*sizes):
            script, environment = FIRST_FITS.format(sizes=sizes), os.environ | {"TRITON_CACHE_DIR": cache}
            output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
            return [f"{float(line):.1f} s" for line in output.split()]

        (first, again, larger, larger_again), (later,) = seconds(20, 20, 100, 100), seconds(20)
    return (
        f"With an empty cache, the first `LDA(20)` on the posts takes {first}, and the next {again}. "
        f"`LDA(100)` then takes {larger} the first time, and {larger_again} after that. "
        f"In a later process the first `LDA(20)` takes {later}."
    )
