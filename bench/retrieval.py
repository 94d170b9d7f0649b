"""``make bench-retrieval``: the command's defaults beside BM25, and the speed of ranking."""

import json
import subprocess
import sys
import time

import numpy as np

from bench.corpora import spelled, zipfian
from bench.jobs import fresh_folder, job, machine, table, write_page

COLLECTIONS = {
    "med": "MED",
    "cranfield": "Cranfield",
    "cacm": "CACM",
    "vaswani": "Vaswani",
    "scifact": "SciFact",
}
BASELINES = {
    "no_topics_map": "The same without topics",
    "bm25_feedback_map": "BM25 with tuned feedback",
    "bm25_map": "BM25",
    "baseline_map": "Query likelihood",
}


def command(name, model):
    """Means of three seeds."""
    runs = []
    for seed in range(3):
        folder = fresh_folder("retrieval")
        settings = f"task=retrieval model={model} dataset={name} seed={seed}".split()
        subprocess.run(
            [sys.executable, "-m", "torchtopics.run", *settings, f"output_dir={folder}"],
            check=True,
            capture_output=True,
        )
        runs.append(json.loads((folder / "metrics.json").read_text()))
    return {key: np.mean([run[key] for run in runs]) for key in runs[0]}


def ranking(n_docs=500_000, n_words=100_000):
    from torchtopics import LDA, Corpus, Ranker

    corpus, rng = Corpus(zipfian(n_docs, n_words, 100), spelled(n_words)), np.random.default_rng(0)
    queries = [
        " ".join(corpus.vocabulary[word] for word in rng.choice(corpus.counts[doc].indices, 4))
        for doc in rng.choice(n_docs, 50)
    ]
    model, began = LDA(100, random_state=0, device="cpu").fit(corpus[:10_000]), time.perf_counter()
    ranker, folded = Ranker(model, corpus), time.perf_counter()
    ranker.rank(queries, k=1000)
    return {"fold_in": folded - began, "seconds": time.perf_counter() - folded}


def sections():
    yield "## Mean average precision"
    yield (
        "`task=retrieval` runs with its defaults, so its settings are cross-validated over the queries. Each "
        "figure is the mean of three random seeds."
    )
    runs = {
        model: [job("retrieval.command", name=name, model=model) for name in COLLECTIONS]
        for model in ("lda", "lda_cvb0")
    }
    rows = [[f"`model={model}`", *(f"{run['map']:.3f}" for run in runs[model])] for model in runs]
    rows += [[label, *(f"{run[key]:.3f}" for run in runs["lda"])] for key, label in BASELINES.items()]
    yield table(["", *COLLECTIONS.values()], rows)
    yield "The grid of settings and the rule for feedback were chosen with these five collections in view."
    yield "## Speed"
    yield (
        "`Ranker` answers 50 queries of four words over 500,000 generated documents of 100 words, to "
        "depth 1,000, in {seconds:.1f} s. Before that, finding the documents' proportions of 100 topics "
        "takes {fold_in:.0f} s. The process's memory peaks at {peak_gb:.2f} GB."
    ).format(**job("retrieval.ranking"))


if __name__ == "__main__":
    write_page("retrieval.md", "# Retrieval", f"Written by `make bench-retrieval`. {machine()}.", *sections())
