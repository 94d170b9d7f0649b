"""What users of other topic-model libraries report."""

import logging
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.exceptions import NotFittedError

from tests.support import MODELS, TEXTS, planted
from torchtopics import LDA, PLSA, SAM, Corpus, InputError, MovMF

pytestmark = pytest.mark.filterwarnings("ignore:The topics have merged")


def assert_valid(model, counts):
    topics = model.components_
    size = topics.sum(1, dtype=float) if isinstance(model, LDA | PLSA) else np.linalg.norm(topics, axis=1)
    assert np.isfinite(topics).all() and size == pytest.approx(1, abs=1e-4)
    for theta in model.doc_topic_, model.transform(counts):
        assert (theta >= 0).all() and theta.sum(1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_many_topics_many_words_and_tiny_priors(kind, where):
    counts = sp.hstack([planted(30).corpus.counts, sp.csr_matrix((30, 99_940))], format="csr")
    priors = {LDA: {"alpha": 0.001, "beta": 0.001}, SAM: {"alpha": 0.001}}.get(kind, {})
    n_topics = (
        1000 if kind in (LDA, PLSA) or where["device"] == "cuda" else 100
    )  # a spherical step costs V K²
    model = kind(n_topics, max_iter=2, random_state=0, **priors, **where).fit(counts)
    assert_valid(model, counts)
    assert kind not in (LDA, PLSA) or model.components_.min() > 0


@pytest.mark.parametrize(
    ("n_topics", "counts"),
    [
        (1, [[1, 2, 0], [0, 3, 1]]),
        (7, [[1, 2, 0], [0, 3, 1]]),
        (3, [[4, 0, 1]]),
        (3, [[200_000, 90_000, 1], [1, 0, 0]]),
    ],
    ids=["one topic", "more topics than documents", "one document", "one huge document"],
)
@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_degenerate_shapes_give_a_valid_model(kind, where, n_topics, counts):
    assert_valid(kind(n_topics, max_iter=6, random_state=0, **where).fit(counts), counts)


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_empty_documents_keep_their_rows_get_the_prior_and_are_counted(kind, where, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("torchtopics"), "propagate", True)
    blanks = ["", None, float("nan"), "the and of", " 12 "]
    corpus = Corpus.from_texts([*blanks, *TEXTS], ids=[f"d{i}" for i in range(45)])
    model = kind(
        2, max_iter=10, random_state=0, **({"alpha": [1, 3]} if kind in (LDA, SAM) else {}), **where
    ).fit(corpus)
    prior = [0.25, 0.75] if kind in (LDA, SAM) else model.weights_ if kind is MovMF else [0.5, 0.5]
    assert corpus.ids[:2] == ["d0", "d1"] and "5 of 45 documents have no known words" in caplog.text
    assert model.doc_topic_[:5] == pytest.approx(np.tile(prior, (5, 1)), abs=1e-6)
    assert model.transform([*blanks, "zebra"]) == pytest.approx(np.tile(prior, (6, 1)), abs=1e-6)


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_a_document_gets_the_same_row_alone_in_a_batch_reordered_or_twice(kind, where):
    counts = planted().corpus.counts
    model, order = kind(4, max_iter=10, random_state=0, **where).fit(counts), [7, 3, 7, 250]
    together = model.transform(counts)
    assert model.transform(counts[7]) == pytest.approx(together[[7]], abs=1e-6)
    assert model.transform(counts[order]) == pytest.approx(together[order], abs=1e-6)


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_wrong_input_is_refused_and_words_are_aligned(kind, where):
    corpus, model = planted().corpus, kind(3, max_iter=3, random_state=0, **where)
    with pytest.raises(NotFittedError):
        model.transform(corpus)
    bad_index = torch.sparse_csr_tensor([0, 1], [9], [1.0], (1, 2), check_invariants=False)
    cases = [
        ([[1, np.nan]], "NaN"),
        ([[1, np.inf]], "infinity"),
        (np.zeros((2, 2)), "Every document is empty"),
        ("a text", "one string"),
        (bad_index, "ind"),
    ]
    cases += [([[1, -1]], "Negative")] * (kind in (LDA, PLSA)) + [([[1, 0.5]], "whole-number")] * (
        kind is LDA
    )
    for data, message in cases:
        with pytest.raises(InputError, match=message):
            model.fit(data)
    model.fit(corpus)
    with pytest.raises(InputError, match="expecting 60"):
        model.transform(np.ones((1, 59)))
    with pytest.raises(InputError, match="no word in common"):
        model.transform(Corpus(corpus.counts, [f"x{i}" for i in range(60)]))
    reversed_words = Corpus(corpus.counts[:, ::-1], corpus.vocabulary[::-1])
    assert (model.transform(reversed_words) == model.transform(corpus)).all()


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF])
def test_a_job_that_cannot_fit_is_refused_with_its_size(kind):
    counts = sp.csr_matrix(([1], ([0], [0])), (2, 5_000_000))
    with pytest.raises(InputError, match=r"need about [\d,.]+ GB"):
        kind(30_000, n_chains=100, device="cpu").fit(counts)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LDA(alpha=-1), "alpha must be a positive"),
        (LDA(alpha=[1, 2]), "10 numbers"),
        (LDA(beta=0), "beta"),
        (LDA(0), "n_topics"),
        (LDA(2.5), "n_topics"),
        (LDA(burn_in=200), "burn_in"),
        (LDA(sampler="collapsed", backend="torch"), "sequential"),
        (LDA(device="gpu"), "device=gpu"),
        (PLSA(background=1), "background"),
        (MovMF(backend="triton"), "tensor ops only"),
        (MovMF(backend="numba"), "tensor ops only"),
        (SAM(learn=["beta"]), "learn"),
        (MovMF(weighting="bm25"), "weighting"),
        (PLSA(distributed=True), "torchrun"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(TEXTS)


def test_perplexity_is_best_near_the_true_number_of_topics():
    corpus = planted(600, 150, 6, 60).corpus
    scores = {
        k: LDA(k, max_iter=80, n_chains=3, random_state=0).fit(corpus[:450]).perplexity(corpus[450:])
        for k in (2, 4, 6, 16, 40)
    }
    assert min(scores, key=scores.get) == 6


@pytest.mark.parametrize("kind", [LDA, PLSA])
def test_perplexity_is_v_for_a_uniform_model_and_ignores_doubling(kind):
    counts = planted().corpus.counts
    model = kind(4, max_iter=20, random_state=0).fit(counts[:200])
    assert model.perplexity(sp.vstack([counts[200:], counts[200:]])) == pytest.approx(
        model.perplexity(counts[200:]), rel=1e-9
    )
    model.components_ = np.full_like(model.components_, 1 / 60)
    assert model.perplexity(counts[200:]) == pytest.approx(60, rel=1e-5)


@pytest.mark.parametrize("size", [1e7, 1e15])
def test_a_huge_count_is_scored_without_writing_out_its_tokens(size):
    model, shares = PLSA(1).fit([[1, 3, 4]]), np.array([1, 3, 4]) / 8
    tracemalloc.start()
    score = model.score([[1, 1, 0], size * shares])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(shares @ np.log(shares), abs=1e-3) and peak < 1e7
