"""``make bench-stability``: the number of topics, their themes, and cleaning."""

import gzip
import time

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score

from bench.embeddings import bertopic
from bench.jobs import THREADS, job, machine, table, write_page
from torchtopics import LDA, PLSA, Corpus, EmbeddingTopics, read_corpus
from torchtopics.datasets import load_dataset
from torchtopics.datasets.download import data_folder
from torchtopics.io.paths import files_in
from torchtopics.models.shared.encoders import USUAL_ENCODER

MODELS = {kind.__name__: kind for kind in (LDA, PLSA, EmbeddingTopics)}
SEEDS = range(100, 105)
PLANTED = 5, 10, 20, 40, 80
LONG = "speeches", "posts", "reuters", "ap", "20newsgroups"
SHORT = {"banking77": 77, "banking77, 3,000": 77, "stackoverflow": 20, "stackoverflow, 3,000": 20}
HEADER_WORDS = {"subject", "organization", "lines", "nntp", "host", "writes", "article", "edu", "com", "ax"}


def _posts(seed, **settings):
    """4,000 newsgroup posts as they were sent, with their headers."""
    files = files_in(data_folder(None) / "20newsgroups" / "20news-bydate.tar.gz")
    posts = [(file.read().decode("latin-1"), file.name.split("/")[-2]) for file in files]
    chosen = [posts[row] for row in np.random.default_rng(seed).permutation(len(posts))[:4000]]
    return Corpus.from_texts([text for text, _ in chosen], labels=[group for _, group in chosen], **settings)


def _short_texts(name):
    folder = data_folder(None) / name.partition(",")[0]
    if name.startswith("banking77"):
        whole = read_corpus(folder / "train.csv.gz")
        texts, labels = whole.origin.texts, whole.labels
    else:
        texts, labels = (
            gzip.decompress((folder / f"{part}_StackOverflow.txt.gz").read_bytes())
            .decode()
            .split("\n")[:20_000]
            for part in ("title", "label")
        )
    rows = np.random.default_rng(1).permutation(len(texts))[: 3000 if "," in name else None]
    return Corpus.from_texts([texts[row] for row in rows], labels=[labels[row] for row in rows])


def real_corpus(name):
    if name == "speeches":
        return read_corpus(data_folder(None) / "sotu" / "passages.csv.gz")
    if name == "posts":
        return _posts(1)
    return EmbeddingTopics().embedded(_short_texts(name)) if name in SHORT else load_dataset(name).corpus


def _planted(n_topics, is_short):
    rng = np.random.default_rng([n_topics, 7])
    topics = rng.dirichlet(np.full(2000, 0.03), n_topics)
    if not is_short:
        mixtures = rng.dirichlet(np.full(n_topics, 0.1), 3000) @ topics
        return Corpus(sp.csr_matrix(rng.multinomial(100, mixtures / mixtures.sum(axis=1, keepdims=True))))
    own = rng.integers(n_topics, size=3000)
    vectors = rng.normal(size=(n_topics, 384))[own] + 1.5 * rng.normal(size=(3000, 384))
    return Corpus(sp.csr_matrix(rng.multinomial(8, topics[own])), embeddings=vectors)


def _timed(model, corpus, n_topics, seed, **settings):
    began = time.perf_counter()
    fitted = MODELS[model](n_topics, random_state=seed, device="cpu", n_jobs=THREADS, **settings).fit(corpus)
    return fitted, time.perf_counter() - began


def _nmi(labels, model):
    return normalized_mutual_info_score(labels, model.doc_topic_.argmax(axis=1))


def count(model, name):
    """``name`` is a corpus, or a number of topics to plant. The first seed's fit is timed."""
    corpus = _planted(name, model == "EmbeddingTopics") if isinstance(name, int) else real_corpus(name)
    _timed(model, corpus[:200], "auto", 0)  # which compiles the kernels
    first, seconds = _timed(model, corpus, "auto", SEEDS[0])
    brief = {} if name in SHORT else {"max_iter": 1}
    fits = [first, *(_timed(model, corpus, "auto", seed, **brief)[0] for seed in SEEDS[1:])]
    result = {"found": [each.n_topics_ for each in fits], "firmness": first.census_.firmness}
    result |= {"seconds": seconds, "ratio": seconds / _timed(model, corpus, first.n_topics_, SEEDS[0])[1]}
    if name in SHORT:
        told = [_timed(model, corpus, SHORT[name], seed)[0] for seed in SEEDS]
        result |= {
            key: np.mean([_nmi(corpus.labels, each) for each in models])
            for key, models in (("nmi", fits), ("told", told))
        }
    return result


def _subjects(corpus):
    """Computers, recreation, science, for sale, politics and religion."""
    return [
        "religion" if "religion" in each or "atheism" in each else each.split(".")[0]
        for each in corpus.labels
    ]


def themes():
    corpus = real_corpus("20newsgroups")
    subjects, fits = _subjects(corpus), {"themes": [], "direct": []}
    for seed in SEEDS[:3]:
        fits["themes"].append(_nmi(subjects, _timed("LDA", corpus, 60, seed)[0].themes(6)))
        fits["direct"].append(_nmi(subjects, _timed("LDA", corpus, 6, seed)[0]))
    return fits


def reduced_by_bertopic():
    """It embeds each post's beginning, as it does by default."""
    import bertopic as _  # noqa: F401 (if it is missing, nothing is encoded)
    from sentence_transformers import SentenceTransformer

    corpus = real_corpus("20newsgroups")
    corpus.embeddings = SentenceTransformer(USUAL_ENCODER, device="cpu").encode(list(corpus.origin.texts))
    return {"nmi": normalized_mutual_info_score(_subjects(corpus), bertopic(corpus, 6, 0)[0])}


def cleaning(clean):
    """A topic is of headers or attachments if two of its first five words are theirs."""
    scores, junk = [], []
    for seed in SEEDS[:3]:
        corpus = _posts(seed, clean=clean)
        model = _timed("LDA", corpus, 20, seed)[0]
        scores.append(_nmi(corpus.labels, model))
        junk.append(sum(len(HEADER_WORDS.intersection(words)) >= 2 for words in model.top_words(5)))
    return {"nmi": scores, "junk": junk}


def removed(name):
    corpus = _short_texts(name)
    return {
        "share": 1
        - corpus.whole_lengths.sum() / Corpus.from_texts(corpus.origin.texts, clean=False).whole_lengths.sum()
    }


def _listed(values, form=""):
    return ", ".join(format(each, form) for each in values)


def count_rows(cases):
    for model, name in cases:
        run = job("taxonomy.count", model=model, name=name)
        row = [
            name,
            model,
            _listed(run["found"]),
            run["firmness"],
            f"{run['seconds']:.1f}",
            f"{run['ratio']:.1f}",
        ]
        yield row + [f"{run[key]:.3f}" for key in ("nmi", "told") if key in run]


def theme_rows():
    ours, theirs = job("taxonomy.themes"), job("taxonomy.reduced_by_bertopic")
    yield ["Six themes of LDA's 60 topics", _listed(ours["themes"], ".3f")]
    yield ["LDA with six topics", _listed(ours["direct"], ".3f")]
    yield [
        "BERTopic, reduced to six topics",
        "not installed" if "missing" in theirs else f"{theirs['nmi']:.3f}",
    ]


def cleaning_rows():
    for title, clean in ("By default", "auto"), ("`clean=False`", False):
        run = job("taxonomy.cleaning", clean=clean)
        yield [title, _listed(run["junk"]), _listed(run["nmi"], ".3f")]


if __name__ == "__main__":
    columns = ["Model", "Found by five seeds", "Firmness", "Seconds", "Time relative to a fixed number"]
    lost = [f"{job('taxonomy.removed', name=name)['share']:.1%}" for name in ("banking77", "stackoverflow")]
    write_page(
        "taxonomy.md",
        "# The number of topics, themes and cleaning",
        f"Written by `make bench-stability`. {machine()}.",
        "NMI on this page is normalised by the mean of the two entropies. The rules for counting, for the "
        "tree and for cleaning were chosen on these corpora, and partly on these seeds. `posts` is "
        "4,000 newsgroup posts with their headers.",
        '## `n_topics="auto"`',
        "A planted corpus is generated from a known number of topics. It has a vocabulary of 2,000 words and "
        "3,000 documents. Each document has 100 words, or for `EmbeddingTopics` eight words and an "
        "embedding.",
        table(["Planted topics", *columns], count_rows((model, k) for model in MODELS for k in PLANTED)),
        table(["Corpus", *columns], count_rows(("LDA", name) for name in LONG)),
        "On short texts, the last column is the NMI of a fit that is told the number of labels, 77 or 20.",
        table(
            ["Corpus", *columns, "NMI", "When told"],
            count_rows(
                [
                    *(("EmbeddingTopics", name) for name in SHORT),
                    *(("LDA", name) for name in SHORT if "," in name),
                ]
            ),
        ),
        "## Themes",
        "The figures are the NMI between a post's largest theme and the six subjects of 20 Newsgroups. Our "
        "models have three random seeds, and BERTopic has one.",
        table(["Fit", "NMI"], theme_rows()),
        "## Cleaning",
        "LDA is fitted with 20 topics on three samples of raw posts. A topic counts as one of headers or "
        f"attachments if two of its first five words are among: {', '.join(sorted(HEADER_WORDS))}.",
        table(["Texts", "Topics of headers or attachments", "NMI"], cleaning_rows()),
        f"Cleaning removes {lost[0]} of Banking77's words, and {lost[1]} of the Stack Overflow titles'.",
    )
