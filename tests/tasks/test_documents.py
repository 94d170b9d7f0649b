"""A result is about the documents that were asked about, and held-out text is really held out."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import CountVectorizer

from tests.support import embedded, planted, two_groups
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, InputError, Ranker, analysis, load
from torchtopics.fitted.applied import Applied
from torchtopics.tasks import Classification, Clustering, Retrieval, TopicQuality

CORPUS = planted(alpha=0.02).corpus
ORDER = np.random.default_rng(0).permutation(len(CORPUS))
SPARSE = planted(200, 600, length=12).corpus  # on which a model that has seen a document has a great lead


class Remembering(NMF):
    """Another library's estimator that keeps the rows of its training documents."""

    def fit(self, X, y=None):
        self.doc_topic_ = self.fit_transform(X)
        return self


@pytest.mark.parametrize("model", [LDA(4, n_chains=2), PLSA(4, n_chains=4), SAM(4, n_chains=2)], ids=repr)
@pytest.mark.parametrize("training", [CORPUS, CORPUS.counts], ids=["corpus", "matrix"])
def test_clusters_follow_their_documents_into_another_order(model, training):
    model = clone(model).set_params(random_state=0).fit(training)
    expected = model.transform(CORPUS).argmax(axis=1)[ORDER]
    assert (Clustering(CORPUS[ORDER]).clusters(model) == expected).all()
    assert Clustering(CORPUS[ORDER], consensus=True).evaluate(model)["consensus_nmi"] > 0.9
    assert Classification(CORPUS[ORDER], train_fraction=0.2).evaluate(model)["error"] < 0.05


def test_so_do_those_of_another_librarys_estimator():
    model = Remembering(4, random_state=0, max_iter=500).fit(CORPUS.counts.astype(float))
    assert Clustering(CORPUS[ORDER]).evaluate(model)["nmi"] > 0.9


def test_retrieval_and_the_tables_follow_them_too():
    model = LDA(4, random_state=0).fit(CORPUS)
    queries = {k: CORPUS.vocabulary[CORPUS.counts[CORPUS.labels == k].sum(axis=0).argmax()] for k in range(4)}
    qrels = {k: dict.fromkeys(np.flatnonzero(CORPUS.labels == k), 1) for k in range(4)}
    plain, shuffled = (Retrieval(each, queries, qrels).evaluate(model) for each in (CORPUS, CORPUS[ORDER]))
    assert shuffled["topics_only_map"] == pytest.approx(plain["topics_only_map"], abs=0.02)
    found = Ranker(model, CORPUS[ORDER], lam=1, bm25=0).rank({"q": queries[0]})["id"].astype(int)
    assert (CORPUS.labels[found] == 0).all()
    table = analysis.document_table(model, CORPUS[ORDER])
    assert table.filter(like="topic_").to_numpy() == pytest.approx(model.transform(CORPUS)[ORDER], abs=1e-5)


def test_the_same_words_with_other_embeddings_are_other_documents():
    whole = embedded()
    blank = Corpus(np.ones((len(whole), 2)), labels=whole.labels, embeddings=whole.embeddings)
    model, order = EmbeddingTopics(4, random_state=0).fit(blank), np.arange(len(whole))[::-1]
    assert (Clustering(blank[order]).clusters(model) == model.doc_topic_.argmax(axis=1)[order]).all()
    with pytest.raises(InputError, match="needs the documents' embeddings"):
        Clustering(Corpus(np.full((len(whole), 2), 2), labels=whole.labels)).evaluate(model)


def test_a_corpus_over_other_words_is_aligned():
    model, columns = LDA(4, random_state=0).fit(CORPUS), np.arange(60)[::-1]
    other = Corpus(CORPUS.counts[:, columns], np.array(CORPUS.vocabulary)[columns], labels=CORPUS.labels)
    assert (Clustering(other).clusters(model) == model.doc_topic_.argmax(axis=1)).all()


@pytest.mark.parametrize("how", ["all", "shuffled", "saved", "no rows", "warm", "online", "merged"])
def test_perplexity_is_not_measured_on_documents_that_were_trained_on(how, tmp_path):
    task, model = TopicQuality(SPARSE, held_out=0.3), LDA(8, method="cvb0", beta=0.01, random_state=0)
    model.set_params(keep_documents=how != "no rows").fit(SPARSE[::-1] if how == "shuffled" else SPARSE)
    if how == "saved":
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")
    elif how == "warm":
        model.set_params(warm_start=True).fit(task.train)
    elif how == "online":
        model.partial_fit(task.train)
    elif how == "merged":
        model = model.merge_topics([0, 1])
    held_out, metrics = SPARSE[task.scored], task.evaluate(model)
    truth = clone(model).fit(task.train).perplexity(held_out)
    assert metrics["perplexity"] == pytest.approx(truth) and metrics["perplexity_from_separate_fit"] == 1
    assert how == "warm" or model.perplexity(held_out) < 0.8 * truth


def test_a_model_is_scored_itself_on_the_documents_that_it_has_not_seen():
    model, task = LDA(4, random_state=0).fit(SPARSE[:110]), TopicQuality(SPARSE[100:], held_out=0.9)
    metrics, unseen = task.evaluate(model), task.scored[task.scored >= 10]
    assert len(unseen) < len(task.scored) and "perplexity_from_separate_fit" not in metrics
    assert metrics["perplexity"] == pytest.approx(model.perplexity(task.corpus[unseen]))


def test_run_fits_the_model_on_every_document_and_says_how_it_was_scored():
    task, model = TopicQuality(SPARSE, held_out=0.3), LDA(4, random_state=0)
    metrics = task.run(model)
    assert (model.components_ == clone(model).fit(SPARSE).components_).all()
    truth = clone(model).fit(task.train).perplexity(SPARSE[task.scored])
    assert metrics["perplexity"] == pytest.approx(truth, rel=0.05)
    assert "a separate fit with its" in model.report(SPARSE, metrics=metrics).html


@pytest.mark.filterwarnings("ignore:It is not known which documents")
def test_another_librarys_estimator_gets_a_separate_fit_too():
    task, model = TopicQuality(SPARSE, held_out=0.3), NMF(4, random_state=0, max_iter=500)
    seen, unseen = (task.evaluate(clone(model).fit(each.counts)) for each in (SPARSE, task.train))
    assert seen["perplexity"] == unseen["perplexity"] == pytest.approx(task.run(model)["perplexity"])


@pytest.mark.parametrize("how", ["online", "warm", "another tokenizer"])
@pytest.mark.filterwarnings("ignore:It is not known which documents")
def test_texts_are_recognised_though_their_counts_have_changed(how):
    counts = planted(1200, 3000, length=30).corpus.counts
    texts = [" ".join(f"w{word}" for word in row.indices) for row in counts]
    model = LDA(4, method="cvb0", max_iter=10, random_state=0)
    if how == "another tokenizer":
        words = CountVectorizer(max_df=0.05)
        model.fit(Corpus(words.fit_transform(texts[:600]), words.vocabulary_))
    else:  # the second part brings back words that the first one's pruning dropped
        model.fit(Corpus.from_texts(texts[:600], min_df=8)).set_params(warm_start=True)
        (model.partial_fit if how == "online" else model.fit)(texts[600:])
    assert "perplexity_from_separate_fit" in TopicQuality(texts[:600]).evaluate(model)


def test_a_model_without_its_documents_knows_them_until_it_is_saved(tmp_path):
    model, task = LDA(4, keep_documents=False, random_state=0).fit(SPARSE[:100]), TopicQuality(SPARSE[100:])
    assert task.evaluate(model)["perplexity"] == model.perplexity(task.corpus[task.scored])
    model.save(tmp_path / "model")
    with pytest.warns(UserWarning, match=r"not known which documents .* use model\.perplexity"):
        assert "perplexity_from_separate_fit" in task.evaluate(load(tmp_path / "model"))


def test_the_same_texts_with_other_covariates_are_folded_in():
    corpus = two_groups(length=4).corpus
    model, swapped = LDA(4, covariates="group", max_iter=40, random_state=0).fit(corpus), corpus[:]
    swapped.metadata = {"group": ["b", "a"] * 200}
    assert np.array_equal(Applied(model, corpus).proportions(), model.doc_topic_)
    assert np.array_equal(Applied(model, swapped).proportions(), model.transform(swapped))
