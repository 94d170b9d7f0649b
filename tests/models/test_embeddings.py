"""Models that read embeddings."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.cluster import KMeans

from tests.models.test_storage import assert_same
from tests.support import CUDA, embedded
from torchtopics import SAM, Checkpoint, Corpus, EmbeddingTopics, InputError, MovMF, analysis, load
from torchtopics.tasks import Classification, Clustering, TopicQuality
from torchtopics.tasks.clustering import nmi

CORPUS = embedded()
WORDS, VECTORS = Corpus(CORPUS.counts, CORPUS.vocabulary, labels=CORPUS.labels), CORPUS.embeddings
KINDS = pytest.mark.parametrize("kind", [EmbeddingTopics, MovMF, SAM])
DEVICES = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@DEVICES
def test_a_step_is_the_plain_em_step(device):
    before, after = (
        EmbeddingTopics(4, max_iter=n, tol=0, random_state=0, batch_size=5000, device=device).fit(CORPUS)
        for n in (1, 2)
    )
    e, counts = unit(VECTORS - VECTORS.mean(axis=0)), CORPUS.counts.toarray()
    scores = 10 * e @ before.directions_.T + 0.7 * counts @ np.log(before.components_).T
    r = softmax(scores + np.log(before.weights_), axis=1)
    assert before.doc_topic_ == pytest.approx(r, abs=2e-3)
    assert before.doc_fit_ == pytest.approx((e * before.directions_[r.argmax(1)]).sum(1), abs=2e-3)
    words = r.T @ counts + 0.1
    assert after.components_ == pytest.approx(words / words.sum(1, keepdims=True), abs=2e-4)
    assert after.directions_ == pytest.approx(unit(r.T @ e), abs=2e-3)
    assert after.weights_ == pytest.approx(r.mean(axis=0), abs=2e-4)


def test_words_and_embeddings_together_beat_either_alone():
    both = nmi(CORPUS.labels, EmbeddingTopics(4, random_state=0).fit(CORPUS).doc_topic_.argmax(1))
    vectors_alone = nmi(CORPUS.labels, KMeans(4, n_init=5, random_state=0).fit_predict(VECTORS))
    words_alone = EmbeddingTopics(4, kappa=1e-3, random_state=0).fit(CORPUS).doc_topic_.argmax(1)
    assert both > max(vectors_alone, nmi(CORPUS.labels, words_alone)) + 0.03


@KINDS
@DEVICES
def test_topics_are_described_by_words_and_applied_to_new_texts(kind, device, tmp_path):
    pytest.importorskip("pandas")  # `make test-gpu` does without it
    model = kind(4, n_chains=2, random_state=0, device=device).fit(WORDS, embeddings=torch.tensor(VECTORS))
    assert WORDS.embeddings is None and model.directions_.shape == (4, VECTORS.shape[1])
    owners = [CORPUS.labels[model.doc_topic_[:, k].argsort()[-30:]] for k in range(4)]
    for words, labels in zip(model.top_words(3), owners, strict=True):
        commonest = CORPUS.counts[CORPUS.labels == np.bincount(labels).argmax()].sum(axis=0).argmax()
        assert f"w{commonest}" in words
    model.save(tmp_path / "model")
    opened = load(tmp_path / "model")
    assert_same(model, opened)
    assert opened.transform(WORDS[:9], embeddings=VECTORS[:9]) == pytest.approx(
        model.doc_topic_[:9], abs=0.02
    )
    unknown = Corpus.from_texts(["zebra", "w1"])
    unknown.embeddings = model.embedding_mean_ + model.directions_[[2, 3]]
    assert analysis.document_table(opened, unknown)["top_topic"][0] == 2
    remembered, computed = (analysis.document_table(opened, each) for each in (WORDS, CORPUS))
    assert remembered["fit"].tolist() == pytest.approx(computed["fit"].tolist(), abs=0.02)


@KINDS
def test_it_resumes_and_starts_warm(kind, tmp_path):
    model, path = kind(4, max_iter=6, tol=0, random_state=0), tmp_path / "checkpoint"
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 3]).fit(CORPUS)
    assert_same(clone(model).fit(CORPUS, resume=path), model.fit(CORPUS))
    with pytest.raises(InputError, match="other covariates or embeddings"):
        clone(model).fit(WORDS, embeddings=VECTORS[::-1], resume=path)
    earlier = model.directions_
    assert (model.set_params(warm_start=True).fit(CORPUS[::2]).directions_ @ earlier.T).argmax(
        1
    ).tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="which had embeddings"):
        model.fit(WORDS)


@KINDS
def test_the_tasks_take_it(kind):
    model = kind(4, random_state=0)
    clustering = Clustering(CORPUS).run(model)
    k_means = KMeans(4, n_init=10, random_state=0).fit_predict(VECTORS)
    assert clustering["embedding_kmeans_nmi"] == nmi(CORPUS.labels, k_means)
    assert clustering["nmi"] > (0.4 if kind is SAM else clustering["embedding_kmeans_nmi"] - 0.03)
    assert (
        Classification(WORDS, train_fraction=0.2, repeats=1, features=["topics"]).evaluate(model)["error"]
        < 0.3
    )
    quality = TopicQuality(CORPUS).run(model)
    assert quality.get("perplexity", 0) < quality.get("unigram_perplexity", 1)


@pytest.mark.parametrize("seed", range(3))
def test_seed_words_choose_the_first_topics(seed):
    commonest = [f"w{CORPUS.counts[CORPUS.labels == label].sum(axis=0).argmax()}" for label in (3, 1)]
    model = EmbeddingTopics(4, seed_words=[[word] for word in commonest], random_state=seed).fit(CORPUS)
    assert [np.bincount(CORPUS.labels[model.doc_topic_.argmax(1) == k]).argmax() for k in (0, 1)] == [3, 1]


def test_the_embeddings_place_and_scale_do_not_matter():
    model = EmbeddingTopics(4, random_state=0)
    moved = model.fit(WORDS, embeddings=7 * VECTORS + 30).doc_topic_
    assert model.fit(CORPUS).doc_topic_ == pytest.approx(moved, abs=5e-3)


@pytest.mark.parametrize(
    ("embeddings", "message"),
    [
        (None, "only counts. Give embeddings"),
        (VECTORS[1:], "400 documents, but 399 rows"),
        (VECTORS[:, 0], "shape"),
        (np.where(np.arange(400)[:, None] == 17, np.nan, VECTORS), "Row 17 .* NaN"),
        (np.where(np.arange(400)[:, None] == 17, 0, VECTORS), "Row 17 .* all zeros"),
        (VECTORS * np.where(np.arange(400)[:, None] == 17, 1e3, 1), "Row 17 .* as long"),
        (VECTORS * np.where(np.arange(400)[:, None] == 17, 1e-3, 1), "Row 17 .* as short"),
        (np.ones((400, 3)), "the same embedding"),
        ("vectors.npy", "must be numbers"),
    ],
)
def test_wrong_embeddings_are_refused(embeddings, message):
    with pytest.raises(InputError, match=message):
        EmbeddingTopics(4).fit(WORDS, embeddings=embeddings)


def test_new_texts_need_embeddings_like_the_old():
    model = EmbeddingTopics(4, max_iter=1).fit(CORPUS)
    with pytest.raises(InputError, match="Pass embeddings="):
        model.transform(["w1"])
    with pytest.raises(InputError, match="have 3 dimensions"):
        model.transform(["w1"], embeddings=[[1, 2, 3]])
    with pytest.raises(InputError, match="words alone"):
        MovMF(4, max_iter=1).fit(WORDS).transform(WORDS, embeddings=VECTORS)


def test_typical_texts_are_those_near_their_topics_direction():
    model = EmbeddingTopics(4, random_state=0).fit(CORPUS)
    typical = analysis.typical_documents(model, WORDS, 2, n=5).index
    assert model.doc_fit_[typical].min() > np.quantile(model.doc_fit_[model.doc_topic_.argmax(1) == 2], 0.8)


@KINDS
def test_a_topic_of_texts_without_words_has_its_share_and_no_borrowed_name(kind):
    kinds = np.arange(60) % 3
    texts = [["🎉" * (1 + i % 4), "owls hunt mice", "ferries cross bays"][k] for i, k in enumerate(kinds)]
    vectors = np.eye(3)[kinds] + 0.01 * np.random.default_rng(0).normal(size=(60, 3))
    corpus = Corpus.from_texts(texts, metadata={"half": np.arange(60) // 30}).with_embeddings(vectors)
    model = kind(3, random_state=0).fit(corpus)
    topic = int(model.doc_topic_[0].argmax())
    for table in analysis.topic_table(model), analysis.topic_table(model, corpus):
        assert table["share"].tolist() == pytest.approx([1 / 3] * 3, abs=0.02)
        assert table.loc[topic, ["name", "words"]].tolist() == ["(no words)", []]
    assert analysis.prevalence(model, corpus, "half")["share"].tolist() == pytest.approx(
        [1 / 3] * 6, abs=0.02
    )
    assert set(analysis.typical_documents(model, corpus, topic, 4)["text"]) == set(texts[::3])
