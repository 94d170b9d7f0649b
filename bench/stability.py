"""``make bench-stability``: how many topics two seeds share, for us and for the peers."""

import time
from itertools import permutations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from bench.embeddings import bertopic
from bench.jobs import THREADS, WORK, job, machine, table, write_page
from bench.quality import ALPHA, BETA, found_again, perplexity
from bench.speed import GIBBS_PEERS, NEWSGROUPS, scored
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF, read_corpus
from torchtopics.analysis.coherence import npmi
from torchtopics.datasets import load_dataset
from torchtopics.datasets.download import data_folder
from torchtopics.fitted.words import top_columns
from torchtopics.functional import Counts, fold_in
from torchtopics.tasks.clustering import nmi

N_SEEDS, PEER_SEEDS, DROPPED, FIRM = 8, 3, 0.05, 0.9
MESSAGES = 3333  # of Banking77, which leaves 3,000 to train on
MODELS = {kind.__name__: kind for kind in (LDA, PLSA, SAM, MovMF, EmbeddingTopics)}
PEERS = {
    "tomotopy": "tomotopy",
    "mallet": "MALLET",
    "topica": "topica",
    "topica_ensemble": "topica's `ensemble`",
    "gensim_ensemble": "gensim's `EnsembleLda`",
    "bertopic": "BERTopic",
}
SHORT = {"survey": "gadarian/gadarian.csv", "titles": "stackoverflow/title_StackOverflow.txt.gz"}
CASES = [
    ("LDA", "speeches", 20, (*GIBBS_PEERS, "topica_ensemble", "gensim_ensemble")),
    ("LDA", "reuters", 30, (*GIBBS_PEERS, "topica_ensemble", "gensim_ensemble")),
    ("LDA", "ap", 50, GIBBS_PEERS),
    ("LDA", "20newsgroups", 20, ("tomotopy",)),
    ("LDA", "20newsgroups", 50, ()),
    ("LDA", "survey", 10, ()),
    ("LDA", "titles", 20, ()),
    ("PLSA", "speeches", 20, ()),
    ("SAM", "speeches", 20, ()),
    ("MovMF", "speeches", 20, ()),
    ("EmbeddingTopics", "banking77", 60, ("bertopic",)),
]


class Fit(NamedTuple):
    """Of a shuffled corpus."""

    topics: np.ndarray
    clusters: np.ndarray  # each document's largest topic
    seconds: float
    perplexity: float = np.nan
    stability: np.ndarray | None = None


def _corpus(name):
    if name == "speeches":
        return read_corpus(data_folder(None) / "sotu" / "passages.csv.gz", min_df=5)
    if name in SHORT:
        return read_corpus(data_folder(None) / SHORT[name])
    if name == "banking77":
        whole = EmbeddingTopics().embedded(read_corpus(data_folder(None) / name / "train.csv.gz"))
        return whole[np.random.default_rng(0).permutation(len(whole))[:MESSAGES]]
    return load_dataset(name).corpus


def same_documents(first, second):
    """The share of the documents in both fits whose largest topics are matched with each other."""
    in_both = (first >= 0) & (second >= 0)
    together = contingency_matrix(first[in_both], second[in_both])
    return together[linear_sum_assignment(together, maximize=True)].sum() / in_both.sum()


def _agreement(name, fit_of, n_seeds, dropped=0.0):
    """Each seed gets the documents and the words in another order."""
    corpus = _corpus(name)
    is_held_out = np.arange(len(corpus)) % 10 == 0
    train, fits, scores = corpus[~is_held_out], [], []
    for seed in range(n_seeds):
        rng = np.random.default_rng([seed, 1])
        docs, words = (
            rng.permutation(len(train))[int(dropped * len(train)) :],
            rng.permutation(corpus.shape[1]),
        )
        shuffled = Corpus(train.counts[docs][:, words], embeddings=train[docs].embeddings)
        fit = fit_of(shuffled, corpus.counts[is_held_out][:, words], seed)
        if fit is None:
            return {"failed": True}
        clusters = np.full(len(train), -1)
        clusters[docs] = fit.clusters
        fits.append(fit._replace(topics=fit.topics[:, words.argsort()], clusters=clusters))
        scores.append(
            {
                "found": len(fit.topics),
                "perplexity": fit.perplexity,
                "npmi": npmi(top_columns(fits[-1].topics, 10), train.counts).mean(),
                "nmi": np.nan if train.labels is None else nmi(train.labels[docs], fit.clusters),
                "seconds": fit.seconds,
            }
        )
    pairs = list(permutations(fits, 2))
    found = np.concatenate([found_again(one.topics, other.topics) for one, other in pairs])
    rated = [] if fits[0].stability is None else np.concatenate([one.stability for one, _ in pairs])
    is_firm = np.asarray(rated) >= FIRM
    return {key: np.median([each[key] for each in scores]) for key in scores[0]} | {
        "topics": found.mean(),
        "documents": np.mean([same_documents(one.clusters, other.clusters) for one, other in pairs]),
        "rated": np.mean(rated) if len(rated) else np.nan,
        "firm": is_firm.mean() if len(rated) else np.nan,
        "firm_found": found[is_firm].mean() if is_firm.any() else np.nan,
    }


def ours(model, name, n_topics, dropped=0.0, n_seeds=N_SEEDS, **settings):
    def fit_of(corpus, held_out, seed):
        fitted = MODELS[model](n_topics, random_state=seed, device="cpu", n_jobs=THREADS, **settings)
        began = time.perf_counter()
        fitted.fit(corpus)
        seconds = time.perf_counter() - began
        score = fitted.perplexity(held_out) if fitted.has_probabilities else np.nan
        return Fit(
            fitted.components_, fitted.doc_topic_.argmax(axis=1), seconds, score, fitted.topic_stability_
        )

    return _agreement(name, fit_of, n_seeds, dropped)


def peer(library, name, n_topics):
    def by_bertopic(corpus, held_out, seed):
        clusters, words, seconds = bertopic(corpus, n_topics, seed)
        topics = np.zeros((len(words), corpus.shape[1]))
        np.put_along_axis(topics, words, 1 / words.shape[1], axis=1)
        return Fit(topics, clusters, seconds)

    def by_lda(corpus, held_out, seed):
        sp.save_npz(WORK / f"{name}-{seed}.npz", corpus.counts, compressed=False)
        run = job(f"peers.{library}", corpus=f"{name}-{seed}", n_topics=n_topics, seed=seed + 1)
        if "missing" in run:
            raise ModuleNotFoundError(name=run["missing"])
        with np.load(WORK / run["topics"]) as kept:
            topics = kept["topic_word"] + np.float32(kept.get("beta", BETA))
        if not len(topics):
            return None
        topics /= topics.sum(axis=1, keepdims=True)
        proportions = fold_in(Counts.of(corpus.counts), torch.tensor(topics).float(), ALPHA)
        return Fit(
            topics, proportions.argmax(1).numpy(), run["seconds"], perplexity(topics, held_out, beta=0)
        )

    return _agreement(name, by_bertopic if library == "bertopic" else by_lda, PEER_SEEDS)


def _cells(run, figures):
    if "missing" in run or "failed" in run:
        return ["not installed" if "missing" in run else "no stable topic", *[""] * (len(figures) - 1)]
    return ["" if np.isnan(run[key]) else format(run[key], form) for key, form in figures.values()]


AGREEMENT = {
    "Same topics": ("topics", ".2f"),
    "Same documents": ("documents", ".2f"),
    "Perplexity": ("perplexity", ",.0f"),
    "NPMI": ("npmi", ".3f"),
    "NMI": ("nmi", ".3f"),
    "Seconds": ("seconds", ".1f"),
}
RATINGS = {
    "Mean rating": ("rated", ".2f"),
    "Found again": ("topics", ".2f"),
    f"Rated {FIRM} or more": ("firm", ".0%"),
    "Of those, found again": ("firm_found", ".2f"),
}
COSTS = {"Seconds": ("seconds", ".1f"), "Perplexity": ("perplexity", ",.0f"), "Peak GB": ("peak_gb", ".2f")}


def agreement_rows():
    for model, name, n_topics, peers in CASES:
        size = {"name": name, "n_topics": n_topics}
        fits = {
            "`n_starts=1`": {"n_starts": 1},
            "**default**": {},
            "default, 5% dropped": {"dropped": DROPPED},
        }
        if model == "LDA":
            fits = {"`n_starts=1`, fixed priors": {"n_starts": 1, "alpha": ALPHA, "beta": BETA}} | fits
        for title, settings in fits.items():
            run = job("stability.ours", model=model, **size, **settings)
            yield [f"{name}, {n_topics}", f"{model}, {title}", *_cells(run, AGREEMENT)]
        for library in peers:
            run = job("stability.peer", library=library, **size)
            fewer = (
                f", which keeps {run['found']:.0f} topics" if run.get("found", n_topics) != n_topics else ""
            )
            yield [f"{name}, {n_topics}", PEERS[library] + fewer, *_cells(run, AGREEMENT)]


def many_topics_section():
    yield "## Many topics"
    yield f"These are LDA's default fits of 20 Newsgroups, with {PEER_SEEDS} seeds. A GPU has a larger vote."
    runs = {
        k: job("stability.ours", model="LDA", name="20newsgroups", n_topics=k, n_seeds=PEER_SEEDS)
        for k in (100, 400)
    }
    yield table(["Topics", *AGREEMENT], [[k, *_cells(run, AGREEMENT)] for k, run in runs.items()])


def rating_rows():
    for model, name, n_topics, _ in CASES:
        run = job("stability.ours", model=model, name=name, n_topics=n_topics)
        yield [f"{name}, {n_topics}", model, *_cells(run, RATINGS)]


def cost_rows():
    learned, voted = {"alpha": "auto", "beta": "auto"}, {"n_starts": "auto", "sweeps": None}
    for n_topics in 20, 100, 400, 1000:
        size = {"corpus": NEWSGROUPS, "n_topics": n_topics}
        runs = {
            "LDA, `n_starts=1`": job("ours.lda", **size, **learned),
            "LDA, **default**": job("ours.lda", **size, **learned, **voted),
        }
        if n_topics <= 400:
            runs |= {PEERS[library]: scored(library, **size) for library in GIBBS_PEERS}
            runs["topica, averaged"] = scored("topica_averaged", **size)
        yield from ([n_topics, title, *_cells(run, COSTS)] for title, run in runs.items())


METHOD = (
    f"Our models are fitted with {N_SEEDS} random seeds, and the other libraries with {PEER_SEEDS}. "
    "Each seed gets the documents and words in another order, and every tenth document is held out. In the "
    "rows with 5% dropped, each seed also lacks a random 5% of the documents.",
    "The topics of two seeds are matched one to one. **Same topics** is the share of topics whose match has "
    "seven of their ten top words. **Same documents** is the share of documents whose largest topics are "
    "matched. Those two columns are means over the pairs of seeds, and the others are medians.",
    f"The fixed priors are α = {ALPHA} and β = {BETA}, and the other libraries use them too. Their samplers "
    "run 200 sweeps. An ensemble has eight fits, and each of gensim's runs five passes. BERTopic has its "
    "defaults, with its topics reduced to the stated number. Banking77 is a sample of 3,000 messages. The "
    "vote's settings and the weights of the stability ratings were chosen on these corpora, with other "
    "seeds. The exceptions are the survey, which is Gadarian and Albertson's 341 answers, and the 20,000 "
    "titles from Stack Overflow.",
)

if __name__ == "__main__":
    write_page(
        "stability.md",
        "# Agreement between seeds",
        f"Written by `make bench-stability`. {machine()}.",
        *METHOD,
        table(["Corpus, topics", "Fit", *AGREEMENT], agreement_rows()),
        *many_topics_section(),
        "## `topic_stability_` against what recurs",
        table(["Corpus, topics", "Model", *RATINGS], rating_rows()),
        "## Time and memory on 20 Newsgroups",
        "Each row is one fit, with the corpus and the scoring of [the speed benchmark](speed.md).",
        table(["Topics", "Fit", *COSTS], cost_rows()),
    )
