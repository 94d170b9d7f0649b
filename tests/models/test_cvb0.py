"""LDA by collapsed variational inference."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone

from tests.support import BACKENDS, CPU, GPU, is_interpreted, matched_cosines, planted
from torchtopics import LDA, Checkpoint, InputError, load
from torchtopics.core.ops.cvb0.plain import sequential_pass
from torchtopics.core.training.sharding import Layout


def cvb0(n_topics=4, **settings):
    return LDA(n_topics, **{"method": "cvb0", "random_state": 0} | settings)


@pytest.mark.parametrize("where", BACKENDS)
def test_it_ends_where_the_published_algorithm_ends(where):
    truth = planted(12, 10, 2, 30, seed=3) if is_interpreted(where) else planted(40, 24, 3, 40, seed=2)
    entries, n_topics = truth.corpus.counts.tocoo(), len(truth.topics)
    docs, words, counts = (torch.tensor(each).long() for each in (entries.row, entries.col, entries.data))
    gamma = torch.tensor(truth.proportions[entries.row] * truth.topics.T[entries.col])
    gamma /= gamma.sum(1, keepdim=True)
    for _ in range(25):
        sequential_pass(docs, words, counts, gamma, torch.full((n_topics,), 0.1), 0.01, entries.shape[1])
    by_word, by_doc = np.full((entries.shape[1], n_topics), 0.01), np.full((entries.shape[0], n_topics), 0.1)
    for table, rows in (by_word, entries.col), (by_doc, entries.row):
        np.add.at(table, rows, entries.data[:, None] * gamma.numpy())
    phi, theta = (by_word / by_word.sum(0)).T, by_doc / by_doc.sum(1, keepdims=True)

    length = {"max_iter": 15} if is_interpreted(where) else {"max_iter": 60, "n_chains": 4}
    model = cvb0(n_topics, tol=0, **length, **where).fit(truth.corpus)
    order = matched_cosines(phi, model.components_)[1]
    assert np.abs(model.components_[order] - phi).sum(1).max() < 0.03
    assert np.abs(model.doc_topic_[:, order] - theta).mean() < 0.01


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_expected_counts_add_up_and_give_the_estimates(where):
    corpus = planted().corpus
    model, counts = cvb0(5, alpha=0.2, beta=0.05, max_iter=9, **where).fit(corpus), corpus.counts.toarray()
    assert model.topic_word_counts_.sum(0) == pytest.approx(counts.sum(0), rel=1e-4)
    assert model.doc_topic_counts_.sum(1) == pytest.approx(counts.sum(1), rel=1e-4)
    phi, theta = model.topic_word_counts_ + 0.05, model.doc_topic_counts_ + 0.2
    assert model.components_ == pytest.approx(phi / phi.sum(1, keepdims=True), rel=1e-5)
    assert model.doc_topic_ == pytest.approx(theta / theta.sum(1, keepdims=True), rel=1e-5)


@pytest.mark.parametrize("n_topics", [17, 170])
@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_threads_change_nothing_and_batches_or_streaming_only_the_rounding(where, n_topics, monkeypatch):
    counts = planted(n_words=700).corpus.counts
    counts = sp.vstack([counts, 0 * counts[0], 700 * counts[1]], format="csr")  # one empty, one long
    model = cvb0(n_topics, alpha="auto", beta="auto", max_iter=12, tol=0, n_chains=2, **where)
    one, threaded = (clone(model).set_params(n_jobs=n).fit(counts) for n in (1, 3))
    for name in "components_", "doc_topic_", "alpha_", "beta_":
        assert np.array_equal(getattr(one, name), getattr(threaded, name)), name

    whole, lay_out = clone(model).set_params(max_iter=3).fit(counts), Layout.shard

    def streamed(layout, ops):
        layout.streamed = True
        return lay_out(layout, ops)

    monkeypatch.setattr(Layout, "shard", streamed)
    batched = model.set_params(max_iter=3, batch_size=counts.nnz // 3).fit(counts)
    assert np.abs(batched.doc_topic_ - whole.doc_topic_).mean() < 1e-5


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_it_learns_the_planted_priors(where):
    truth = planted(1000, 200, length=80, alpha=[0.1, 0.2, 0.4, 0.8])
    model = cvb0(alpha="auto", beta="auto", max_iter=150, tol=0, n_chains=3, **where).fit(truth.corpus)
    cosines, order = matched_cosines(truth.topics, model.components_)
    assert cosines.min() > 0.99
    assert model.alpha_[order] == pytest.approx([0.1, 0.2, 0.4, 0.8], rel=0.35)
    assert 0.04 < model.beta_ < 0.16  # planted: 0.08


def test_tol_stops_it_once_the_objective_is_level():
    model = cvb0().fit(planted().corpus)
    moves = np.ptp(np.lib.stride_tricks.sliding_window_view(model.history_, 6), axis=1) / -model.history_[5:]
    assert model.n_iter_ < 60 and moves[-1] <= 5e-4 < moves[:-1].min()
    assert cvb0(tol=0, max_iter=70).fit(planted().corpus).n_iter_ == 70


def test_seeds_fix_the_order_and_a_warm_start_keeps_it():
    truth = planted()
    seeds = [[f"w{word}"] for word in (truth.topics - truth.topics.mean(0)).argmax(1)]
    model = cvb0(seed_words=seeds).fit(truth.corpus)
    assert matched_cosines(truth.topics, model.components_)[1].tolist() == [0, 1, 2, 3]
    assert model.topic_word_counts_.sum() == pytest.approx(truth.corpus.counts.sum(), rel=1e-3)
    model.set_params(seed_words=None, warm_start=True, max_iter=2, random_state=9).fit(truth.corpus[:100])
    cosines, order = matched_cosines(truth.topics, model.components_)
    assert order.tolist() == [0, 1, 2, 3] and cosines.min() > 0.98


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_a_resumed_fit_equals_an_uninterrupted_one(where, tmp_path):
    corpus, path = planted().corpus, tmp_path / "checkpoint"
    model = cvb0(alpha="auto", beta="auto", max_iter=16, tol=0, n_chains=2, batch_size=900, **where)
    stop = [Checkpoint(path, 0), lambda progress: progress.iteration == 11]
    clone(model).set_params(callbacks=stop).fit(corpus)
    whole, resumed = clone(model).fit(corpus), clone(model).fit(corpus, resume=path)
    assert load(path).method == "cvb0"
    for name in "components_", "doc_topic_", "alpha_", "history_":
        assert np.array_equal(getattr(whole, name), getattr(resumed, name)), name


def test_short_texts_whose_counts_all_start_small_are_still_learned():
    truth = planted(2000, 400, 40, length=5, alpha=0.005)
    model = cvb0(40, alpha=0.01, beta=0.01).fit(truth.corpus[200:])
    sampled = LDA(40, alpha=0.01, beta=0.01, burn_in=0, random_state=0).fit(truth.corpus[200:])
    assert model.perplexity(truth.corpus[:200]) < 1.1 * sampled.perplexity(truth.corpus[:200])


@pytest.mark.parametrize(
    "settings", [{"tol": 0.1}, {"method": "cvb0", "burn_in": 5}, {"method": "cvb0", "sampler": "collapsed"}]
)
def test_a_setting_of_the_other_method_is_refused(settings):
    with pytest.raises(InputError, match="would do nothing"):
        LDA(2, **settings).fit(np.eye(3))


def test_shaking_predicts_real_text_better_and_stays_out_of_the_history(monkeypatch, data_dir):
    from torchtopics.datasets import load_dataset

    corpus, model = load_dataset("ap", data_dir).corpus, cvb0(30, max_iter=45, tol=0)
    shaken = model.fit(corpus[200:]).perplexity(corpus[:200])
    assert set(range(1, 46)) - set(model.history_iter_) == {5, 9, 13, 17, 21, 25, 29, 33}
    monkeypatch.setattr("torchtopics.core.inference.lda.cvb0._SHAKE", 1.0)
    assert shaken < 0.995 * model.fit(corpus[200:]).perplexity(corpus[:200])


def test_last_passes_short_texts_and_earlier_topics_are_not_shaken():
    model = cvb0(max_iter=11, tol=0, warm_start=True).fit(planted().corpus)
    assert model.history_iter_.tolist() == [1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    assert len(model.fit(planted().corpus).history_) == 11
    assert len(clone(model).fit(planted(length=20).corpus).history_) == 11
