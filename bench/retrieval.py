"""``make bench-retrieval``: the command's defaults beside BM25, and the speed of ranking."""

import json
import subprocess
import sys
import time
from timeit import timeit

import numpy as np

from bench.corpora import spelled, zipfian
from bench.jobs import fresh_folder, job, machine, table, write_page

COLLECTIONS = {
    "med": "MED",
    "cranfield": "Cranfield",
    "cacm": "CACM",
    "vaswani": "Vaswani",
    "scifact": "SciFact",
    "scipy_docs": "`scipy_docs`",
}
BASELINES = {
    "no_topics_map": "The same task without topics",
    "bm25_feedback_map": "BM25 with tuned feedback",
    "bm25_map": "BM25",
    "baseline_map": "Query likelihood",
}


SEEDS = range(3)
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def _run(*settings):
    folder = fresh_folder("retrieval")
    arguments = [sys.executable, "-m", "torchtopics.run", "task=retrieval", *settings, f"output_dir={folder}"]
    subprocess.run(arguments, check=True, capture_output=True)
    return json.loads((folder / "metrics.json").read_text())


def command(name, settings):
    """Means over the seeds, and the largest p."""
    runs = [_run(f"dataset={name}", f"seed={seed}", *settings) for seed in SEEDS]
    return {key: (max if "p_value" in key else np.mean)([run[key] for run in runs]) for key in runs[0]}


def untuned(name, settings):
    from torchtopics import LDA, Ranker
    from torchtopics.datasets import load_dataset
    from torchtopics.tasks import Retrieval
    from torchtopics.tasks.ranker.hits import measure

    data, maps = load_dataset(name), []
    qrels = Retrieval(data.corpus, data.queries, data.qrels).qrels
    for seed in SEEDS:
        model = LDA(100, random_state=seed, **settings).fit(data.corpus)
        hits = Ranker(model, data.corpus).rank(data.queries, k=1000)
        run = {
            query: dict(zip(own["id"], -1.0 * own["rank"], strict=True))
            for query, own in hits.groupby("query")
        }
        maps.append(measure(run, qrels)["map"].mean())
    return {"map": np.mean(maps)}


def whole_command():
    """Medians of five interleaved rounds, after one that fills the caches."""
    importing = [sys.executable, "-c", "import torch, sklearn.base"]
    steps = {
        "command": lambda: _run("model=lda", "alpha=0.5"),
        "importing": lambda: subprocess.run(importing, check=True),
    }
    rounds = [{name: timeit(step, number=1) for name, step in steps.items()} for _ in range(6)][1:]
    return {name: np.median([each[name] for each in rounds]) for name in steps}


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


def _row(label, runs, key="map", form=".3f"):
    return [label, *(format(run[key], form) for run in runs)]


def _each(function, settings):
    return [job(f"retrieval.{function}", name=name, settings=settings) for name in COLLECTIONS]


def sections():
    header = ["", *COLLECTIONS.values()]
    yield "## Mean average precision"
    yield (
        "`task=retrieval` runs with its defaults, so its settings are cross-validated over the queries. "
        "`Ranker` has its own defaults, and sees no judgments. Each figure is the mean of three random "
        "seeds, and each p is the largest of the three."
    )
    tuned = _each("command", ["model=lda"])
    rows = [
        _row("`task=retrieval`", tuned),
        _row("The same with `model=lda_cvb0`", _each("command", ["model=lda_cvb0"])),
        _row(
            "`Ranker`, from `LDA(100, n_chains=8, max_iter=25)`",
            _each("untuned", {"n_chains": 8, "max_iter": 25}),
        ),
        _row("`Ranker`, from `LDA(100)`, which has one chain", _each("untuned", {})),
        *(_row(label, tuned, key) for key, label in BASELINES.items()),
        _row("p of `task=retrieval` against the same without topics", tuned, "no_topics_p_value", ".2g"),
    ]
    yield table(header, rows)
    yield "The defaults and the grid were chosen with these six collections in view, on other seeds."
    yield "## With embeddings"
    yield f"The same task has `task.encoder={ENCODER}`, so both searches blend in the embeddings' score."
    dense = _each("command", ["model=lda", f"task.encoder={ENCODER}"])
    rows = [_row("With topics", dense), _row("Without topics", dense, "no_topics_map")]
    yield table(header, [*rows, _row("p", dense, "no_topics_p_value", ".2g")])
    yield "## Speed"
    seconds = job("retrieval.whole_command")
    yield (
        f"`model=lda task=retrieval alpha=0.5` takes {seconds['command']:.1f} s in all, which is "
        f"{seconds['command'] / seconds['importing']:.2f} times as long as `import torch, sklearn.base`."
    )
    yield (
        "`Ranker` answers 50 queries of four words over 500,000 generated documents of 100 words, to "
        "depth 1,000, in {seconds:.1f} s. Before that, finding the documents' proportions of 100 topics "
        "takes {fold_in:.0f} s. The process's memory peaks at {peak_gb:.2f} GB."
    ).format(**job("retrieval.ranking"))


if __name__ == "__main__":
    write_page("retrieval.md", "# Retrieval", f"Written by `make bench-retrieval`. {machine()}.", *sections())
