import csv
import sys
from itertools import combinations, permutations

import numpy as np
import pytest
import pytrec_eval
import scipy.sparse as sp
from scipy.stats import entropy
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from tests.support import planted
from torchtopics import LDA, PLSA, SAM, Corpus, InputError, MovMF
from torchtopics.analysis.coherence import npmi
from torchtopics.datasets import load_dataset
from torchtopics.tasks import (
    Classification,
    Clustering,
    Retrieval,
    TopicQuality,
    score_intrusion_sheet,
    search,
    write_intrusion_sheet,
)
from torchtopics.tasks.ranker.tuning import cross_validated

TRUTH = planted(200, 120, length=15)
CORPUS = TRUTH.corpus
QUERIES = {
    f"q{k}.{i}": f"w{word} w{word} w0"
    for k in range(4)
    for i, word in enumerate(np.argsort(-TRUTH.topics[k])[2:5])
} | {"q0.none": "zebra"}
QRELS = {query: {str(doc): 1 for doc in np.flatnonzero(CORPUS.labels == int(query[1]))} for query in QUERIES}


def test_retrieval_follows_equation_8_and_averages_chains(tmp_path):
    task, model = (
        Retrieval(CORPUS, QUERIES, QRELS, mu=20, lambdas=0.4, bm25=0, feedback=0),
        LDA(4, n_chains=2, random_state=0),
    )
    metrics, counts = task.run(model), CORPUS.counts.toarray()
    lexical = (counts + 20 * counts.sum(0) / counts.sum()) / (counts.sum(1, keepdims=True) + 20)
    topical = np.mean([chain.doc_topic_ @ chain.components_ for chain in model.chains_], axis=0)

    def mean_precision(probability):
        total = 0
        for query, text in QUERIES.items():
            words = [
                int(word[1:]) for word in text.split() if word[0] == "w" and counts[:, int(word[1:])].any()
            ]
            if words:
                hits = CORPUS.labels[
                    np.argsort(-np.log(probability[:, words]).sum(1).round(9), kind="stable")
                ] == int(query[1])
                total += np.mean(np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1))
        return total / len(QUERIES)

    assert metrics["n_queries"] == 13
    for key, probability in {
        "map": 0.6 * lexical + 0.4 * topical,
        "baseline_map": lexical,
        "topics_only_map": topical,
    }.items():
        assert metrics[key] == pytest.approx(mean_precision(probability), abs=2e-3), key
    task.write_run(tmp_path / "run")
    results = pytrec_eval.RelevanceEvaluator(QRELS, {"map"}).evaluate(
        pytrec_eval.parse_run((tmp_path / "run").read_text().splitlines())
    )
    assert sum(each["map"] for each in results.values()) / 13 == pytest.approx(metrics["map"])


def test_a_query_never_chooses_its_own_setting():
    precision = np.zeros((10, 2))
    precision[:, 0], precision[3, 1] = 0.1, 5
    assert cross_validated(precision).tolist() == [1, 1, 1, 0, 1, 1, 1, 1, 0, 1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        *(kind(4, n_chains=3, random_state=0) for kind in (LDA, PLSA, SAM, MovMF)),
        NMF(4, random_state=0),
        LatentDirichletAllocation(4, max_iter=20, random_state=1),
        TruncatedSVD(4, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_model_helps_on_every_task_when_topics_are_planted(model):
    found = Retrieval(CORPUS, QUERIES, QRELS, sample=0.6).run(model)
    assert (
        found["map"] > found["baseline_map"] + 0.05
        and found["p_value"] < 0.05
        and found["map_oracle"] >= found["map"]
    )
    assert Clustering(CORPUS).run(model)["accuracy"] > 0.6
    assert Classification(CORPUS, train_fraction=0.2, repeats=2).evaluate(model)["error"] < 0.3
    quality = TopicQuality(CORPUS).run(model)
    assert ("perplexity" in quality) == (not isinstance(model, SAM | MovMF | TruncatedSVD))
    assert quality["npmi"] > -0.5
    assert quality.get("perplexity", 0) < quality.get("unigram_perplexity", 1)


def test_clustering_metrics_match_their_definitions():
    labels = ["" if doc < 10 else label for doc, label in enumerate(CORPUS.labels)]
    task, model = (
        Clustering(Corpus(CORPUS.counts, labels=labels), consensus=True),
        LDA(7, n_chains=3, max_iter=30, random_state=0),
    )
    metrics, classes, clusters = task.run(model), CORPUS.labels[10:], model.doc_topic_.argmax(1)[10:]
    assert metrics["nmi"] == pytest.approx(
        mutual_info_score(classes, clusters) / max(entropy(np.bincount(each)) for each in (classes, clusters))
    )
    assert metrics["purity"] == pytest.approx(
        sum(np.bincount(classes[clusters == k]).max() for k in set(clusters)) / 190
    )
    matchings = permutations(range(7), 4)  # a cluster for each class
    assert metrics["accuracy"] == pytest.approx(
        max(np.mean(np.array(each)[classes] == clusters) for each in matchings)
    )
    assert metrics["nmi_min"] <= metrics["nmi"] <= metrics["nmi_max"]
    assert metrics["consensus_nmi"] > metrics["nmi_min"] - 0.05 and task.n_classes == 4


def test_the_logistic_protocol_matches_cross_val_score():
    model = SAM(4, random_state=0)
    error = Classification(CORPUS, protocol="logistic").run(model)["error"]
    features, folds = (
        (model.doc_topic_ - model.doc_topic_.mean(0)) / model.doc_topic_.std(0) / 2,
        RepeatedStratifiedKFold(n_splits=10, n_repeats=1, random_state=0),
    )
    assert error == pytest.approx(
        1 - cross_val_score(LogisticRegression(C=100), features, CORPUS.labels, cv=folds).mean(), abs=0.006
    )


def test_tuning_on_the_test_part_is_optimistic_and_says_so():
    model = LDA(4, random_state=0).fit(CORPUS)
    honest, tuned = (
        Classification(CORPUS, train_fraction=0.1, tune_on_test=each).evaluate(model)
        for each in (False, True)
    )
    assert (
        tuned["unigram_error"] <= honest["unigram_error"]
        and tuned["tuned_on_test"]
        and "tuned_on_test" not in honest
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_training_error_is_that_of_the_tuned_svm():
    task = Classification(CORPUS, train_fraction=0.5, repeats=1, tune_on_test=True)
    model, ((train, test),) = LDA(2, random_state=0).fit(CORPUS), task._splits()
    theta, labels = model.doc_topic_.astype(float), CORPUS.labels
    svms = [
        LinearSVC(C=c, multi_class="crammer_singer", tol=0.1, random_state=0).fit(theta[train], labels[train])
        for c in (1, 10, 100, 1000)
    ]
    best = max(svms, key=lambda svm: svm.score(theta[test], labels[test]))
    assert 0 < task.training_error(model) == pytest.approx(1 - best.score(theta[train], labels[train]))


def test_npmi_matches_its_definition_and_survives_missing_words():
    occurs = np.random.default_rng(0).random((50, 5)) < 0.4
    occurs[:, 4], occurs[:5] = False, False

    def pair(first, second):
        joint = (occurs[:, first] & occurs[:, second]).mean()
        return (
            np.log(joint / occurs[:, first].mean() / occurs[:, second].mean()) / -np.log(joint)
            if joint
            else -1
        )

    top = np.array([[0, 1, 2], [4, 3, 0]])
    assert npmi(top, sp.csr_matrix(3 * occurs)) == pytest.approx(
        [np.mean([pair(*each) for each in combinations(words, 2)]) for words in top]
    )


def test_a_task_refuses_data_that_lacks_what_it_needs():
    bare = Corpus(CORPUS.counts)
    twice = Corpus(CORPUS.counts, CORPUS.vocabulary, ids=[0] * 200)
    cases = {
        "needs labels": lambda: Clustering(bare),
        "needs classes": lambda: Classification(Corpus(CORPUS.counts, labels=range(200))),
        "needs queries": lambda: Retrieval(CORPUS, None, None),
        "needs words": lambda: Retrieval(bare, QUERIES, QRELS),
        "occurs twice": lambda: Retrieval(twice, QUERIES, QRELS),
        "is expecting 3 features": lambda: Clustering(CORPUS).evaluate(LDA(max_iter=1).fit(np.eye(3))),
    }
    for message, action in cases.items():
        with pytest.raises(InputError, match=message):
            action()


def test_the_search_finds_a_planted_number_of_topics():
    corpus = planted(1000, 300, 8, 60).corpus
    result = search(
        LDA(max_iter=100, random_state=0), corpus, n_topics=[3, 5, 8, 10, 16, 32], alpha=[0.15, 2.0]
    )
    assert 6 <= result.best["n_topics"] <= 10 and result.best["alpha"] == 0.15 and len(result.table) == 12
    assert (
        result.model.doc_topic_.shape == (1000, result.best["n_topics"])
        and len(result.plot().axes[0].lines) == 3
    )
    assert result.test_metrics["perplexity"] != min(row["perplexity"] for row in result.table)
    assert search(PLSA(random_state=0), Clustering(CORPUS), n_topics=[2, 4, 20]).best == {"n_topics": 4}
    with pytest.raises(InputError, match="has no alpha"):
        search(PLSA(), corpus, alpha=[1])


def test_an_intrusion_sheet_is_scored_as_a_spreadsheet_returns_it(tmp_path):
    model, sheet, key = LDA(4, random_state=0).fit(CORPUS), tmp_path / "sheet.csv", tmp_path / "key.csv"
    write_intrusion_sheet(model, sheet, key)
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    odd = [
        next(
            word for word in row[1:7] if any(set(row[1:7]) - {word} == set(top) for top in model.top_words(5))
        )
        for row in rows
    ]
    rows[0][7], rows[1][7], rows[2][7] = (
        f" {odd[0].upper()}",
        str(rows[1].index(odd[1])),
        next(word for word in rows[2][1:7] if word != odd[2]),
    )
    sheet.write_text(
        "Rater A\n\n" + "\n".join(";".join(row) for row in [[name.title() for name in header], *rows])
    )
    scores = score_intrusion_sheet(sheet, key)
    assert (scores["precision"], scores["n_answers"], scores["n_blank"]) == (pytest.approx(2 / 3), 3, 1)
    with pytest.raises(InputError, match="may hold answers"):
        write_intrusion_sheet(model, sheet, key)


@pytest.mark.parametrize(
    ("name", "baseline", "bm25", "least"),
    [
        ("cranfield", 0.304, 0.318, 0),
        ("med", 0.509, 0.538, 0.58),
        ("cacm", 0.345, 0.352, 0),
        ("vaswani", 0.279, 0.291, 0),
    ],
)
def test_retrieval_agrees_with_other_libraries_on_real_collections(data_dir, name, baseline, bm25, least):
    data = load_dataset(name, data_dir)
    metrics = Retrieval(data.corpus, data.queries, data.qrels).run(
        LDA(100, alpha=0.5, n_starts=1, random_state=0)
    )
    assert (metrics["baseline_map_oracle"], metrics["bm25_map"]) == pytest.approx((baseline, bm25), abs=0.015)
    assert metrics["map"] > max(metrics["baseline_map"], least)


def test_retrieval_without_its_scorer_says_so_before_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytrec_eval", None)
    with pytest.raises(InputError, match=r"torchtopics\[retrieval\]"):
        Retrieval(CORPUS, {"q": "w1"}, {"q": {"0": 1}})


def test_the_second_baseline_is_the_svm_on_tfidf():
    corpus = planted(200, 600).corpus  # over so many words that no two documents are nearly alike
    weighted = Corpus(TfidfTransformer().fit_transform(corpus.counts), labels=corpus.labels)
    as_topics = FunctionTransformer(lambda rows: rows.toarray())
    as_topics.components_ = -np.eye(corpus.shape[1])
    expected = Classification(weighted, train_fraction=0.1, features=["topics"]).run(as_topics)["error"]
    assert Classification(corpus, train_fraction=0.1).run(PLSA(2, max_iter=1))[
        "tfidf_error"
    ] == pytest.approx(expected, abs=0.005)
