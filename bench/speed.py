"""The speed benchmark's measurements: us and the peers, interleaved."""

from typing import NamedTuple

import numpy as np

from bench.jobs import ROOT, WORK, job
from bench.quality import meet, perplexity, split

GIBBS_PEERS = ("tomotopy", "mallet", "topica")
SAMPLERS = (*GIBBS_PEERS, "topica_averaged")
YARDSTICK_SWEEPS = 10  # of topica, by which `bench.quick` tells this machine's speed from another's
MANY_TOPICS = ["task=topics", "dataset=20newsgroups", "n_topics=1000"]
FIRST_RELEASE = "cfe8127"
REFERENCE = ROOT / "bench" / "reference.json"
MARGIN = 0.01
RUNGS = (20, 30, 40, 50, 65, 80, 100, 125, 160, 200, 250, 320, 400)  # sweeps
FEW_RUNGS = (30, 40, 50, 80, 125, 200, 320)  # where a fit takes minutes
NEWSGROUPS = "newsgroups/90"


class Problem(NamedTuple):
    corpus: str
    n_topics: int
    cvb0_passes: int = 0  # of topica's, which holds K numbers for each entry and takes too long at large K
    rungs: tuple[int, ...] = RUNGS
    others: tuple[str, ...] = ()  # variational libraries


PROBLEMS = (
    Problem(NEWSGROUPS, 20, cvb0_passes=200, others=("gensim", "sklearn_lda")),
    Problem(NEWSGROUPS, 100, cvb0_passes=40),
    Problem(NEWSGROUPS, 400, rungs=FEW_RUNGS),
    Problem(NEWSGROUPS, 1000, rungs=FEW_RUNGS),
    Problem("ap/90", 50, cvb0_passes=200),
    Problem("reuters/90", 200, cvb0_passes=40),
)


def scored(peer, corpus, **arguments):
    run = job(f"peers.{peer}", corpus=corpus, **arguments)
    if "topics" in run:
        with np.load(WORK / run["topics"]) as kept:
            run["perplexity"] = perplexity(held_out=split(corpus)[1], **kept)
    return run


def ladder(problem, default_fit, **targets):
    """Ever longer fits of the sampler, until the targets are met. Its schedule spans the whole fit."""
    size = {"corpus": problem.corpus, "n_topics": problem.n_topics}
    shorter = [sweeps for sweeps in problem.rungs if sweeps < default_fit["sweeps"]]
    longer = [sweeps for sweeps in problem.rungs if sweeps > default_fit["sweeps"]]
    fits = [*job("ours.ladder", rungs=shorter, **targets, **size)["fits"], default_fit]
    for sweeps in longer:
        if not meet(fits, targets["log_joint"], targets["perplexity"]):
            fits.append(job("ours.lda", sweeps=sweeps, **size))
    return fits


def compare(problem):
    size = {"corpus": problem.corpus, "n_topics": problem.n_topics}
    peers = {peer: scored(peer, **size) for peer in GIBBS_PEERS[:2]}
    defaults = {method: job("ours.lda", method=method, **size) for method in ("gibbs", "cvb0")}
    peers |= {peer: scored(peer, **size) for peer in (*GIBBS_PEERS[2:], "topica_averaged", *problem.others)}
    if problem.cvb0_passes:
        peers["topica_cvb0"] = scored("topica_cvb0", passes=problem.cvb0_passes, **size)
    present = {peer: run for peer, run in peers.items() if "missing" not in run}
    if present.keys().isdisjoint(SAMPLERS):
        return {"peers": peers, "defaults": defaults, "cvb0": {}, "ladder": []}
    cvb0 = job("ours.cvb0", targets=[run["perplexity"] for run in present.values()], **size)
    hardest = max(run.get("log_joint", -100) for run in present.values()) - MARGIN
    best = min(present[peer]["perplexity"] for peer in SAMPLERS if peer in present)
    return {
        "yardstick": job("peers.topica", sweeps=YARDSTICK_SWEEPS, **size),
        "peers": peers,
        "defaults": defaults,
        "cvb0": dict(zip(present, cvb0["fits"], strict=True)),
        "cvb0_best": cvb0["best"],
        "ladder": ladder(problem, defaults["gibbs"], log_joint=hardest, perplexity=best),
    }


def measure():
    whole, size = {"corpus": "newsgroups", "n_topics": 100}, {"corpus": NEWSGROUPS, "n_topics": 100}
    learned = {"alpha": "auto", "beta": "auto"}
    return {
        "lda": {problem: compare(problem) for problem in PROBLEMS},
        "plsa": {
            "torchtopics": job("ours.plsa", **whole),
            "scikit-learn KL-NMF, float32": job("peers.kl_nmf", **whole),
            "enstop": job("peers.enstop", **whole),
        },
        "sam": {
            f"K = {n_topics}, {name}": job(
                "ours.sam", corpus="newsgroups", n_topics=n_topics, backend=backend
            )
            for n_topics in (20, 50)
            for name, backend in (("fused", "numba"), ("tensor ops", "torch"))
        },
        "first_release": job("scale.command_of_release", commit=FIRST_RELEASE, arguments=MANY_TOPICS),
        "priors": {
            "tomotopy, its own optimisation of α": scored("tomotopy", learn=True, **size),
            "torchtopics, the sampler, α and β learned": job("ours.lda", **learned, **size),
            "torchtopics, CVB0, α and β learned": job("ours.lda", method="cvb0", **learned, **size),
        },
    }
