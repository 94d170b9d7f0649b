"""How many topics two seeds share, with one start and with a vote."""

import time
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from bench.jobs import THREADS, job, machine, table, write_page
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF, read_corpus
from torchtopics.analysis.coherence import npmi
from torchtopics.datasets import load_dataset
from torchtopics.datasets.download import data_folder
from torchtopics.fitted.matching import match_topics
from torchtopics.fitted.words import top_columns
from torchtopics.tasks.clustering import nmi

N_SEEDS = 8
MODELS = {kind.__name__: kind for kind in (LDA, PLSA, SAM, MovMF, EmbeddingTopics)}
CASES = [
    ("LDA", "speeches", 20),
    ("LDA", "reuters", 30),
    ("LDA", "ap", 50),
    ("LDA", "20newsgroups", 20),
    ("PLSA", "speeches", 20),
    ("SAM", "speeches", 20),
    ("MovMF", "speeches", 20),
    ("EmbeddingTopics", "banking77", 60),
]


def _corpus(name):
    if name == "speeches":
        return read_corpus(data_folder(None) / "sotu" / "passages.csv.gz", min_df=5)
    if name == "banking77":
        return EmbeddingTopics().embedded(read_corpus(data_folder(None) / name / "train.csv.gz"))
    return load_dataset(name).corpus


def same_topics(first, second, probabilities):
    """The share of topics whose match has seven of the same ten top words."""
    partners, _ = match_topics(first, second, probabilities)
    pairs = zip(top_columns(first, 10), top_columns(second, 10)[partners], strict=True)
    return np.mean([len(set(one) & set(other)) >= 7 for one, other in pairs])


def same_documents(first, second):
    """The share of documents whose largest topics are matched with each other."""
    together = contingency_matrix(first, second)
    return together[linear_sum_assignment(together, maximize=True)].sum() / len(first)


def seeds(model, name, n_topics, n_starts):
    """Each seed gets the documents and the words in another order."""
    corpus, kind = _corpus(name), MODELS[model]
    is_held_out = np.arange(len(corpus)) % 10 == 0
    train, topics, clusters, runs = corpus[~is_held_out], [], [], []
    for seed in range(N_SEEDS):
        rng = np.random.default_rng([seed, 1])
        docs, words = rng.permutation(len(train)), rng.permutation(corpus.shape[1])
        shuffled = Corpus(train.counts[docs][:, words], embeddings=train[docs].embeddings)
        fitted = kind(n_topics, n_starts=n_starts, random_state=seed, device="cpu", n_jobs=THREADS)
        began = time.perf_counter()
        fitted.fit(shuffled)
        seconds = time.perf_counter() - began
        topics.append(fitted.components_[:, words.argsort()])
        clusters.append(fitted.doc_topic_.argmax(axis=1)[docs.argsort()])
        held_out = corpus.counts[is_held_out][:, words]
        runs.append(
            {
                "perplexity": fitted.perplexity(held_out) if kind.has_probabilities else np.nan,
                "npmi": npmi(top_columns(topics[-1], 10), train.counts).mean(),
                "nmi": np.nan if train.labels is None else nmi(train.labels, clusters[-1]),
                "seconds": seconds,
            }
        )
    return {key: np.median([run[key] for run in runs]) for key in runs[0]} | {
        "topics": np.mean([same_topics(*pair, kind.has_probabilities) for pair in combinations(topics, 2)]),
        "documents": np.mean([same_documents(*pair) for pair in combinations(clusters, 2)]),
    }


FIGURES = {
    "Same topics": ("topics", ".2f"),
    "Same documents": ("documents", ".2f"),
    "Perplexity": ("perplexity", ",.0f"),
    "NPMI": ("npmi", ".3f"),
    "NMI": ("nmi", ".3f"),
    "Seconds": ("seconds", ".1f"),
}
METHOD = (
    f"Each row is of {N_SEEDS} seeds, each with the documents and words in another order, and with every "
    "tenth document held out. Two seeds' topics are matched one to one. A topic is the same if its match has "
    "seven of its ten top words, and a document if its largest topics are matched. Those two columns are "
    "means over the pairs of seeds, and the others are medians. The vote's settings were chosen on the "
    "speeches, 20 Newsgroups and Banking77."
)


def rows():
    for model, name, n_topics in CASES:
        for n_starts in 1, 16:
            run = job("stability.seeds", model=model, name=name, n_topics=n_topics, n_starts=n_starts)
            figures = ("" if np.isnan(run[key]) else format(run[key], form) for key, form in FIGURES.values())
            yield [model, f"{name}, {n_topics}", n_starts, *figures]


if __name__ == "__main__":
    results = table(["Model", "Corpus, topics", "`n_starts`", *FIGURES], rows())
    write_page(
        "stability.md",
        "# Agreement between seeds",
        f"Written by `make bench-stability`. {machine()}.",
        METHOD,
        results,
    )
