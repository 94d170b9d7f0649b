"""Measurements of size: text input, the whole command, several ranks, and corpora on disk."""

import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from bench.corpora import spelled, write_texts
from bench.jobs import ROOT, WORK, fresh_folder, matrix


def text_file(n_docs, n_words, length):
    path = WORK / f"texts-{n_docs}-{length}.csv"
    if not path.exists():
        write_texts(path.with_suffix(".part"), n_docs, n_words, length)
        path.with_suffix(".part").rename(path)
    return {"path": str(path)}


def _iteration_seconds(folder):
    """Of the delivered model, from the times at which TensorBoard got its first and last likelihood."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    first, *_, last = EventAccumulator(str(folder)).Reload().Scalars("train/log_likelihood")
    return (last.wall_time - first.wall_time) * last.step / (last.step - first.step)


def command(arguments, runs=1, source=ROOT):
    """The last of ``runs`` runs of the whole command, start-up included."""
    for _ in range(runs):
        folder, began = fresh_folder("run"), time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "torchtopics.run", *arguments, f"output_dir={folder}"],
            cwd=source,
            check=True,
            capture_output=True,
        )
    seconds = time.perf_counter() - began
    trained = 0 if "task=transform" in arguments else _iteration_seconds(folder)
    return {"seconds": seconds, "other_seconds": seconds - trained}


def command_of_release(commit, arguments):
    """The same with an earlier commit's code, whose kernels a short run compiles first."""
    source = fresh_folder("release")
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    command([*arguments, "model.max_iter=10"], source=source)
    return command(arguments, source=source)


def _sweep_seconds(corpus, n_sweeps=20, **settings):
    from torchtopics import LDA

    ticks = []
    LDA(
        100,
        alpha=0.1,
        beta=0.01,
        max_iter=n_sweeps + 2,
        burn_in=0,
        n_samples=1,
        random_state=0,
        device="cpu",
        callbacks=[lambda progress: ticks.append(time.perf_counter())],
        **settings,
    ).fit(corpus)
    return (ticks[-1] - ticks[1]) / n_sweeps


def _on_ranks(n_ranks):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={n_ranks}",
        "--master-addr=127.0.0.1",
        "-m",
        "bench.scale",
    ]
    return json.loads(
        subprocess.run(launch, check=True, capture_output=True, text=True).stdout.splitlines()[-1]
    )["seconds"]


def ranks():
    matrix("zipf20m")
    return {"seconds": np.median([[_on_ranks(1), _on_ranks(2)] for _ in range(5)], axis=0).tolist()}


class AnonymousPeak:
    """Memory that no file backs, sampled 50 times a second."""

    def __init__(self):
        self.gb = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        while True:
            self.gb = max(
                self.gb,
                int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9,
            )
            time.sleep(0.02)


def on_disk(path):
    """Tokenise into a cache and train from it; then train on the same counts in memory."""
    from torchtopics import Corpus, read_corpus

    peak, began = AnonymousPeak(), time.perf_counter()
    corpus = read_corpus(path, cache=fresh_folder("cache"))
    result = {
        "read_seconds": time.perf_counter() - began,
        "tokens": corpus.lengths.sum(),
        "documents": len(corpus),
    }
    result |= {"disk_seconds": _sweep_seconds(corpus, 5), "anonymous_gb": peak.gb}
    return result | {"memory_seconds": _sweep_seconds(Corpus(corpus.counts), 5)}


def retrieval(n_docs=500_000, n_words=100_000):
    """Learn on 10,000 documents, fold all in, and score 50 queries with the default grid and baselines."""
    from bench.corpora import zipfian
    from torchtopics import LDA, Corpus
    from torchtopics.tasks import Retrieval

    corpus, rng = Corpus(zipfian(n_docs, n_words, 100), spelled(n_words)), np.random.default_rng(0)
    sources = rng.choice(n_docs, 50, replace=False)
    queries = {
        str(doc): " ".join(corpus.vocabulary[word] for word in rng.choice(corpus.counts[doc].indices, 4))
        for doc in sources
    }
    began = time.perf_counter()
    metrics = Retrieval(corpus, queries, {doc: {doc: 1} for doc in queries}, sample=10_000).run(
        LDA(100, alpha=0.1, beta=0.01, n_starts=1, random_state=0, device="cpu")
    )
    return {
        "seconds": time.perf_counter() - began,
        "tokens": corpus.lengths.sum(),
        "n_queries": metrics["n_queries"],
    }


if __name__ == "__main__":  # one rank of `ranks`
    import os

    seconds = _sweep_seconds(matrix("zipf20m"), distributed=True, n_jobs=1)
    if os.environ["RANK"] == "0":
        print(json.dumps({"seconds": seconds}))
