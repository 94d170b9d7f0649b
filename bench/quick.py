"""``make bench-quick``: ratios of speed that need no other topic library, each beside its target.

Both sides of a ratio are measured in turn, in this run. It prints a table, and keeps nothing.
"""

import logging
import subprocess
import sys
import time

import numpy as np

from bench import online, ours, peers, scale
from bench.corpora import named
from bench.jobs import machine, table
from torchtopics import Corpus

_ROUNDS = 3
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


def rows():
    for section in commands, tokenising, beside_scikit_learn:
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
    print(machine(), table(["Time", "Ratio", "Target", ""], rows()), sep="\n\n")
