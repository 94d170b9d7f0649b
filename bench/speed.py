"""The speed benchmark's measurements: us and the peers, interleaved."""

import shutil

import numpy as np

from bench.jobs import WORK, job, vector_unit
from bench.ours import LADDER
from bench.quality import perplexity, split

GIBBS_PEERS = ("tomotopy", "mallet", "topica")
VARIATIONAL_PEERS = ("gensim", "sklearn_lda")
SEEDS = {20: (0, 1, 2), 100: (0, 1, 2), 400: (0,), 1000: (0,)}
MARGIN = 0.01
HELD_OUT = "newsgroups/90"
AVX2 = "AVX2", "haswell", "+avx2,+avx,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+sse4.2,+sse4.1,+ssse3,+sse3"
SSE = "128-bit vectors (SSE4.2)", "nehalem", "+sse4.2,+popcnt"
NARROWER = {"AVX-512": (AVX2, SSE), "AVX2": (SSE,)}


def scored(peer, corpus=HELD_OUT, **arguments):
    run = job(f"peers.{peer}", corpus=corpus, **arguments)
    if "topics" in run:
        with np.load(WORK / run["topics"]) as kept:
            run["perplexity"] = perplexity(held_out=split(corpus)[1], **kept)
    return run


def time_to_quality(n_topics, seed):
    runs = {peer: scored(peer, n_topics=n_topics, seed=seed) for peer in GIBBS_PEERS}
    hardest = max((run["log_joint"] for run in runs.values() if "missing" not in run), default=-100) - MARGIN
    rungs = LADDER[3:] if n_topics <= 100 else LADDER[8::2]
    return runs | {
        "ours": job(
            "ours.ladder", corpus=HELD_OUT, n_topics=n_topics, seed=seed, log_joint=hardest, rungs=rungs
        )
    }


def variational(n_topics):
    runs = {peer: scored(peer, n_topics=n_topics) for peer in VARIATIONAL_PEERS}
    best = min(run.get("perplexity", 1e9) for run in runs.values())
    for backend, target in ("numba", best), ("torch", runs["gensim"].get("perplexity", 1e9)):
        runs[backend] = job(
            "ours.ladder",
            corpus=HELD_OUT,
            n_topics=n_topics,
            perplexity=target,
            backend=backend,
            rungs=LADDER[:13],
        )
    return runs


def whole_corpus():
    problem = {"corpus": "newsgroups", "n_topics": 100, "seed": 0}
    order = "ours.lda", "peers.tomotopy", "ours.plsa", "peers.kl_nmf", "peers.enstop"
    return {name.partition(".")[2]: job(name, **problem) for name in order}


def few_sweeps(corpus, n_topics):
    runs = {"ours": job("ours.sweeps", corpus=corpus, n_topics=n_topics, n_sweeps=3)}
    if corpus == "lines" or n_topics == 100:
        runs["tomotopy"] = job("peers.tomotopy", corpus=corpus, n_topics=n_topics, seed=0, sweeps=3)
    return runs


def variants():
    problem = {"corpus": "newsgroups", "n_topics": 100}
    runs = {
        "Numba": (job("ours.sweeps", n_sweeps=40, **problem), job("ours.plsa", seed=0, **problem)),
        "Tensor ops": (
            job("ours.sweeps", n_sweeps=4, backend="torch", **problem),
            job("ours.plsa", n_iter=4, backend="torch", **problem),
        ),
        'Numba, `sampler="collapsed"` (one thread)': (
            job("ours.sweeps", sampler="collapsed", **problem),
            None,
        ),
    }
    for name, cpu, features in NARROWER.get(vector_unit(), ()):
        target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
        runs[f"Numba, built for {name}"] = (
            job("ours.sweeps", target, n_sweeps=40, **problem),
            job("ours.plsa", target, **problem),
        )
    return runs


def measure():
    shutil.rmtree(WORK / "empty-cache", ignore_errors=True)
    corpora = {name: job("jobs.describe", name=name) for name in ("newsgroups", "lines", "zipf2m", "zipf20m")}
    priors = {"corpus": HELD_OUT, "n_topics": 100, "seed": 0}
    return {
        "corpora": corpora,
        "compiling": job("ours.compiling", {"NUMBA_CACHE_DIR": str(WORK / "empty-cache")}),
        "quality": {k: [time_to_quality(k, seed) for seed in seeds] for k, seeds in SEEDS.items()},
        "whole": whole_corpus(),
        "variational": {k: variational(k) for k in (20, 100)},
        "sweeps": {(corpus, k): few_sweeps(corpus, k) for corpus in ("lines", "zipf20m") for k in SEEDS},
        "scaling": {
            corpus: job("ours.lda", corpus=corpus, n_topics=100, sweeps=30)
            for corpus in ("zipf2m", "zipf20m")
        },
        "paths": {
            path: job("ours.sweeps", corpus="lines", n_topics=1000, path=path) for path in ("dense", "sparse")
        },
        "variants": variants(),
        "priors": {
            "tomotopy, its own optimisation of α": scored("tomotopy", learn=True, **priors),
            "torchtopics, fixed priors": job("ours.lda", **priors),
            'torchtopics, `alpha="auto"`': job("ours.lda", alpha="auto", **priors),
            'torchtopics, `alpha="auto", beta="auto"`': job("ours.lda", alpha="auto", beta="auto", **priors),
        },
    }
