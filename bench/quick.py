"""``make bench-quick``: the project's ratios of speed, each beside its target.

The peers' fits take too long for it. So their times are those of the last ``make bench``, scaled by what ten
sweeps of topica take now and took then. Both sides of every other ratio are measured in turn, in this run.
"""

import json
import logging
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np

from bench import online, ours, peers, scale
from bench.corpora import named
from bench.jobs import fresh_job, machine, table
from bench.speed import MANY_TOPICS, REFERENCE, YARDSTICK_SWEEPS
from bench.speed_report import CORPORA
from torchtopics import Corpus

_ROUNDS = 3
_ROUNDING = 1.003  # on another processor a fit differs as two seeds do
_CVB0_LEADS = {"20 Newsgroups": 40, "Reuters": 20}
_CARD = "model=lda", "task=retrieval", "alpha=0.5"


def _medians(actions):
    """Seconds for each, over interleaved rounds."""
    seconds = np.zeros((_ROUNDS, len(actions)))
    for row in seconds:
        for place, action in enumerate(actions):
            began = time.perf_counter()
            action()
            row[place] = time.perf_counter() - began
    return np.median(seconds, axis=0)


def _python(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True)


def commands():
    imports, card, asking, mistyped = _medians(
        [
            _python("-c", "import torch, sklearn.base"),
            lambda: scale.command(_CARD),
            _python("-m", "torchtopics.run", "--help"),
            _python("-m", "torchtopics.run", "alhpa=1"),
        ]
    )
    yield f"`{' '.join(_CARD)}`, over importing torch and scikit-learn", card / imports, 2.5, True
    yield "`--help`, over the same", asking / imports, 0.35, True
    yield "A mistyped key, over the same", mistyped / imports, 0.35, True


def tokenising():
    plain = [text.encode("ascii", "ignore").decode() for text in named("20newsgroups").origin.texts]
    accented = [text.replace("er", "ér") for text in plain]
    for clean in False, "auto":
        base, accents, phrases = _medians(
            [
                lambda clean=clean: Corpus.from_texts(plain, clean=clean),
                lambda clean=clean: Corpus.from_texts(accented, clean=clean),
                lambda clean=clean: Corpus.from_texts(plain, clean=clean, phrases=True),
            ]
        )
        yield f"Tokenising 20 Newsgroups with accents, over ASCII, `clean={clean}`", accents / base, 1.2, True
        yield "The same with phrases", phrases / base, 1.5, True


def beside_scikit_learn():
    own, theirs = (each("newsgroups", 100)["iteration_seconds"] for each in (ours.plsa, peers.kl_nmf))
    yield "An iteration of KL-NMF, over PLSA's", theirs / own, 70, False
    own, theirs = (online.epochs(name, 20, 128)["seconds"] for name in ("CVB0", "scikit-learn"))
    yield "Online LDA in batches of 128, over our `partial_fit`", theirs / own, 10, False


def _leads(problem, slowdown):
    """A fit that misses the peer's perplexity has no lead."""
    size, corpus = {key: problem[key] for key in ("corpus", "n_topics")}, CORPORA[problem["corpus"]]
    is_largest, where = size["n_topics"] == 1000, f"{corpus}, K = {size['n_topics']:,}"
    methods = {
        "cvb0": (f"CVB0's smallest lead: {where}", 30 if is_largest else _CVB0_LEADS[corpus], {"tol": 0}),
        "gibbs": ("The sampler's, at the best perplexity over the fastest peer", 4, {}),
    }
    for method, (name, target, settings) in methods.items():
        peer = problem[method]
        fit = fresh_job("ours.lda", method=method, sweeps=peer["sweeps"], **settings, **size)
        is_as_good = fit["perplexity"] <= peer["perplexity"] * _ROUNDING
        yield name, is_as_good * slowdown * peer["seconds"] / fit["seconds"], target, False
    if is_largest:
        yield "That fit's peak memory, in GB", fit["peak_gb"], 1.0, True


def beside_peers():
    if not find_spec("topica"):
        return print("The rows on other topic libraries need topica.")
    reference, slowdowns = json.loads(REFERENCE.read_text()), []
    for problem in reference["problems"]:
        if CORPORA[problem["corpus"]] in _CVB0_LEADS:
            now = peers.topica(problem["corpus"], problem["n_topics"], YARDSTICK_SWEEPS)["seconds"]
            slowdowns.append(now / problem["yardstick"])
            yield from _leads(problem, slowdowns[-1])
    ratio = scale.command(MANY_TOPICS)["other_seconds"] / (np.mean(slowdowns) * reference["first_release"])
    yield f"`{' '.join(MANY_TOPICS)}` outside its iterations, over the first release", ratio, 0.33, True


def rows():
    for section in commands, tokenising, beside_scikit_learn, beside_peers:
        for name, ratio, target, is_limit in section():
            is_met = ratio <= target if is_limit else ratio >= target
            yield (
                name,
                f"{ratio:.2f}",
                f"{'at most' if is_limit else 'at least'} {target}",
                "met" if is_met else "missed",
            )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(machine(), table(["", "Measured", "Target", ""], rows()), sep="\n\n")
