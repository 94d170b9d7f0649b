"""What the default priors and text settings gain over the other candidates."""

import time

import numpy as np

from bench.jobs import THREADS, job, machine, table, write_page
from torchtopics import LDA, read_corpus
from torchtopics.datasets import load_dataset
from torchtopics.datasets.download import data_folder
from torchtopics.tasks import Clustering, TopicQuality

FILES = {
    "gadarian": "gadarian/gadarian.csv",
    "speeches": "sotu/passages.csv.gz",
    "banking77": "banking77/train.csv.gz",
}
TOPICS = {"gadarian": 3, "speeches": 20, "banking77": 77, "reuters": 10, "tdt2": 10, "20newsgroups": 20}
PRIORS = [("auto", "auto"), ("auto", 0.01), (0.1, 0.01), (0.01, 0.01)]
READINGS = {
    "The defaults": {"stop_words": True, "min_df": "auto"},
    "`min_df=1`": {"stop_words": True, "min_df": 1},
    '`stop_words="english"`': {"stop_words": "english", "min_df": "auto"},
}


def fits(name, n_topics, priors=("auto", "auto"), reading=None):
    """Means of three seeds."""
    if name in FILES:
        corpus = read_corpus(data_folder(None) / FILES[name], **reading or {})
    else:
        corpus = load_dataset(name, **reading or {}).corpus
    task, runs = TopicQuality(corpus), []
    LDA(n_topics, max_iter=10).fit(corpus[:50])  # loads the kernels
    for seed in range(3):
        model = LDA(
            n_topics,
            alpha=priors[0],
            beta=priors[1],
            n_starts=1,
            random_state=seed,
            device="cpu",
            n_jobs=THREADS,
        )
        began = time.perf_counter()
        model.fit(task.train)
        runs.append({"seconds": time.perf_counter() - began, "words": corpus.shape[1]} | task.evaluate(model))
        runs[-1]["nmi"] = (
            np.nan if corpus.labels is None else Clustering(task.train).measure(model).metrics["nmi"]
        )
    return {key: np.mean([run[key] for run in runs]) for key in runs[0]}


def separate_fit(name, n_topics):
    """Mean perplexities of the default fit, and of the quicker fit that is scored in its place."""
    task, runs = TopicQuality(load_dataset(name).corpus), []
    for seed in range(3):
        model = LDA(n_topics, random_state=seed, device="cpu", n_jobs=THREADS).fit(task.train)
        quick = model.stand_in(quick=True).fit(task.train)
        runs.append([task.evaluate(each)["perplexity"] for each in (model, quick)])
    return dict(zip(("default", "separate"), np.mean(runs, axis=0), strict=True))


def _cell(run):
    return f"{run['perplexity']:,.0f}" + ("" if np.isnan(run["nmi"]) else f"; {run['nmi']:.3f}")


def sections():
    yield "## LDA's priors"
    yield "Each cell has the held-out perplexity and, where there are labels, the NMI of the clusters."
    rows = []
    for name, n_topics in TOPICS.items():
        runs = [job("defaults.fits", name=name, n_topics=n_topics, priors=each) for each in PRIORS]
        rows.append([f"{name}, {n_topics}", *map(_cell, runs), f"{runs[0]['unigram_perplexity']:,.0f}"])
    names = ["Both learned (the default)", *(f"α = {alpha}, β = {beta}" for alpha, beta in PRIORS[1:])]
    yield table(["Corpus, topics", *names, "No topics"], rows)
    yield "## Text settings"
    yield "Perplexities over different vocabularies cannot be compared, so this table has none."
    rows = []
    for name in "banking77", "reuters", "20newsgroups":
        for label, reading in READINGS.items():
            run = job("defaults.fits", name=name, n_topics=TOPICS[name], reading=reading)
            figures = (
                f"{run['words']:,.0f}",
                f"{run['nmi']:.3f}",
                f"{run['npmi']:.3f}",
                f"{run['seconds']:.1f}",
            )
            rows.append([name, label, *figures])
    yield table(["Corpus", "Read with", "Words", "NMI", "NPMI", "Seconds to fit"], rows)
    yield "## The separate fit for perplexity"
    yield (
        "On a large corpus, `task=topics` scores [a quicker fit](../tasks.md#topics) in place of the model. "
        "Here both leave out the same documents, and the default fit has its vote."
    )
    rows = []
    for name, n_topics in ("reuters", 20), ("reuters", 100), ("20newsgroups", 20), ("20newsgroups", 100):
        run = job("defaults.separate_fit", name=name, n_topics=n_topics)
        default, separate = run["default"], run["separate"]
        rows.append(
            [f"{name}, {n_topics}", f"{default:,.0f}", f"{separate:,.0f}", f"{separate / default - 1:+.1%}"]
        )
    yield table(
        ["Corpus, topics", "Perplexity of the default fit", "Of the separate fit", "Difference"], rows
    )


if __name__ == "__main__":
    method = "Means of three seeds of the Gibbs sampler, with a tenth of the documents held out."
    write_page(
        "defaults.md",
        "# The defaults",
        f"Written by `make bench-defaults`. {machine()}. {method}",
        *sections(),
    )
