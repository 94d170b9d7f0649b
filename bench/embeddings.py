"""``make bench-embeddings``: topics of short texts, beside k-means and BERTopic on the same embeddings."""

import gzip
import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from bench.corpora import zipfian
from bench.jobs import job, machine, table, write_page
from torchtopics import LDA, SAM, Corpus, EmbeddingTopics, MovMF, read_corpus
from torchtopics.analysis.coherence import npmi
from torchtopics.datasets.download import data_folder
from torchtopics.fitted.words import top_columns
from torchtopics.tasks.classifiers import logistic_error
from torchtopics.tasks.clustering import nmi

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CORPORA, SEEDS = ("stackoverflow", "banking77"), range(3)
OURS = {"EmbeddingTopics": EmbeddingTopics, "movMF": MovMF, "SAM": SAM}


def short_texts(name):
    folder = data_folder(None) / name
    if name == "banking77":
        corpus = read_corpus(
            folder / "train.csv.gz",
            text_column="text",
            label_column="category",
            min_df=2,
            stop_words="english",
        )
    else:
        titles, labels = (
            gzip.decompress((folder / f"{part}_StackOverflow.txt.gz").read_bytes())
            .decode()
            .strip()
            .split("\n")
            for part in ("title", "label")
        )
        corpus = Corpus.from_texts(titles, labels=labels, min_df=2, stop_words="english")
    return EmbeddingTopics(encoder=ENCODER).embedded(corpus)


def _words_of_clusters(corpus, clusters):
    sums = np.array([corpus.counts[clusters == each].sum(axis=0).A1 for each in np.unique(clusters)])
    return top_columns(sums.astype(np.float32), 10)


def bertopic(corpus, n_topics, seed):
    """Its defaults, over our vocabulary. Outliers go to the nearest topic, which raises its NMI."""
    from bertopic import BERTopic
    from sklearn.feature_extraction.text import CountVectorizer

    np.random.seed(seed)  # a seed given to UMAP itself would hold it to one thread
    texts = [" ".join(f"w{word}" for word in np.repeat(row.indices, row.data)) for row in corpus.counts]
    began = time.perf_counter()
    model = BERTopic(nr_topics=n_topics + 1, vectorizer_model=CountVectorizer())  # one is for the outliers
    clusters, _ = model.fit_transform(texts, corpus.embeddings)
    seconds = time.perf_counter() - began
    clusters = model.reduce_outliers(texts, clusters, strategy="embeddings", embeddings=corpus.embeddings)
    words = [[word for word, _ in model.get_topic(topic)] for topic in sorted(set(clusters))]
    return np.array(clusters), np.array([[int(w[1:]) for w in row] for row in words if all(row)]), seconds


def _one_fit(method, corpus, n_topics, seed):
    """Each document's cluster, each topic's top words, and the seconds."""
    if method == "BERTopic":
        return bertopic(corpus, n_topics, seed)
    began = time.perf_counter()
    if method.startswith("k-means"):
        n_init = 10 if "ten" in method else 1
        clusters = KMeans(n_topics, n_init=n_init, random_state=seed).fit_predict(corpus.embeddings)
        return clusters, _words_of_clusters(corpus, clusters), time.perf_counter() - began
    model = OURS.get(method, LDA)(n_topics, n_starts=1, random_state=seed).fit(corpus)
    return model.doc_topic_.argmax(axis=1), top_columns(model.components_, 10), time.perf_counter() - began


def clustering(name, method):
    """Means over the seeds, after a first fit that compiles whatever needs it."""
    corpus, rows = short_texts(name), []
    n_topics = len(set(corpus.labels))
    _one_fit(method, corpus[: 5000 if method == "BERTopic" else 500], n_topics, 0)
    for seed in SEEDS:
        clusters, words, seconds = _one_fit(method, corpus, n_topics, seed)
        rows.append([nmi(corpus.labels, clusters), npmi(words, corpus.counts).mean(), seconds])
    return dict(zip(("nmi", "npmi", "seconds"), np.mean(rows, axis=0), strict=True))


def classification(name):
    """The error of logistic regression on 50 topics, with a tenth of the labels."""
    corpus = short_texts(name)
    words, classes = Corpus(corpus.counts), np.unique(corpus.labels, return_inverse=True)[1]
    splits = list(StratifiedShuffleSplit(3, train_size=0.1, random_state=0).split(classes, classes))

    def error(features):
        return np.mean([logistic_error(features, classes, *split) for split in splits])

    def scaled(features):
        return StandardScaler().fit_transform(features.astype(float)) / np.sqrt(features.shape[1])

    movmf = MovMF(50, n_starts=1, random_state=0).fit(corpus)
    reduced = {
        "SAM on embeddings": SAM(50, n_starts=1, random_state=0).fit(corpus).doc_topic_,
        "movMF on embeddings, its posteriors": movmf.doc_topic_,
        "movMF on embeddings, its cosines": movmf.cosines(corpus),
        "EmbeddingTopics": EmbeddingTopics(50, n_starts=1, random_state=0).fit(corpus).doc_topic_,
        "50 principal components of the embeddings": PCA(50, random_state=0).fit_transform(corpus.embeddings),
        "The whole embeddings": corpus.embeddings,
        "SAM on words": SAM(50, n_starts=1, random_state=0).fit(words).doc_topic_,
        "LDA": LDA(50, alpha=0.1, beta=0.01, n_starts=1, random_state=0).fit(words).doc_topic_,
    }
    errors = {label: error(scaled(features)) for label, features in reduced.items()}
    return {"errors": errors | {"tf-idf": error(TfidfTransformer().fit_transform(corpus.counts))}}


def million():
    rng = np.random.default_rng(0)
    centres, embeddings = rng.standard_normal((100, 384), np.float32), np.empty((10**6, 384), np.float32)
    for block in np.array_split(embeddings, 100):
        block[:] = centres[rng.integers(100, size=len(block))] + 3 * rng.standard_normal(
            block.shape, np.float32
        )
    corpus, began = Corpus(zipfian(10**6, 30_000, 10)), time.perf_counter()
    model = EmbeddingTopics(100, tol=0, n_starts=1, random_state=0, device="cpu").fit(
        corpus, embeddings=embeddings
    )
    return {"seconds": time.perf_counter() - began, "n_iter": model.n_iter_}


def sections():
    yield "## Clustering"
    yield (
        f"The embeddings are {ENCODER}'s, and there are as many topics as labels. Figures are means of three "
        "seeds, and times are after encoding. NMI is normalised by the larger entropy, and NPMI is of each "
        "topic's ten top words. BERTopic's outliers are given to their nearest topics, which is not timed."
    )
    rows = []
    for method in *OURS, "k-means, one start", "k-means, best of ten", "BERTopic", "LDA on words":
        row = [method]
        for run in (job("embeddings.clustering", name=name, method=method) for name in CORPORA):
            missing = "missing" in run
            row += (
                ["missing"] * 3
                if missing
                else [f"{run['nmi']:.3f}", f"{run['npmi']:.3f}", f"{run['seconds']:.1f}"]
            )
        rows.append(row)
    yield table(["", "Stack Overflow: NMI", "NPMI", "Seconds", "Banking77: NMI", "NPMI", "Seconds"], rows)
    yield "## Topics as features"
    yield (
        "The figures are the error rates of logistic regression that is trained on a tenth of the labels, as "
        "means over three splits. The models have 50 topics."
    )
    runs = [job("embeddings.classification", name=name)["errors"] for name in CORPORA]
    rows = [[label, *(f"{run[label]:.1%}" for run in runs)] for label in runs[0]]
    yield table(["Features", "Stack Overflow", "Banking77"], rows)
    yield "## A million texts"
    yield (
        "`EmbeddingTopics` fits 100 topics to a million generated texts in {seconds:.0f} s, with {n_iter} "
        "iterations. Each text has ten words and a vector of 384 dimensions. The process's memory peaks at "
        "{peak_gb:.2f} GB, of which the vectors take 1.54 GB."
    ).format(**job("embeddings.million"))
    yield (
        "The Stack Overflow titles and their tags are from Xu et al. (2015), by way of Kaggle. "
        "Banking77 is from Casanueva et al. (2020), PolyAI, under CC BY 4.0."
    )


if __name__ == "__main__":
    heading = f"Written by `make bench-embeddings`. {machine()}."
    write_page("embeddings.md", "# Short texts with embeddings", heading, *sections())
