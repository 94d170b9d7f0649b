"""One suite for every estimator."""

import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from tests.support import BACKENDS, CPU, CUDA, GPU, MODELS, TEXTS, is_interpreted, matched_cosines, planted
from torchtopics import LDA, PLSA, SAM, Corpus, MovMF
from torchtopics.core.inference.lda import estimates
from torchtopics.core.ops.backends import Ops


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_every_kind_of_input_gives_the_same_model(kind, where):
    corpus = Corpus.from_texts(TEXTS)
    dense = corpus.counts.toarray()
    tokens = [
        [word for word, n in zip(corpus.vocabulary, row, strict=True) for _ in range(n)] for row in dense
    ]
    tensor = torch.tensor(dense, dtype=torch.float32, device=where["device"])
    model = kind(2, max_iter=10, random_state=0, **where)
    expected = clone(model).fit_transform(corpus)
    for data in TEXTS, np.array(TEXTS), tokens, dense, dense.tolist(), sp.coo_array(dense):
        assert (clone(model).fit_transform(data) == expected).all()
    for data in TEXTS, tokens:  # an iterator can be read only once
        assert (clone(model).fit_transform(iter(data)) == expected).all()
        assert (clone(model).fit(iter(data)).transform(iter(data)) == expected).all()
    # A card's tensor goes through the module, which rounds differently. SAM's search magnifies that.
    tolerance = 0 if not tensor.is_cuda else 1e-3 if kind is SAM else 1e-6
    for data in tensor, tensor.to_sparse():
        result = clone(model).fit_transform(data)
        assert result.device == tensor.device
        assert result.cpu().numpy() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_the_best_chain_is_reported_and_each_is_a_model(kind, where):
    corpus = planted(n_topics=12).corpus  # with too few topics, the chains end apart
    model = kind(4, max_iter=15, n_chains=3, random_state=0, **where).fit(corpus)
    finals = [chain.history_[-1] for chain in model.chains_]
    best = model.chains_[np.argmax(finals)]
    assert len(set(finals)) > 1
    assert (model.components_ == best.components_).all() and (model.doc_topic_ == best.doc_topic_).all()
    assert (model.transform(corpus) == best.transform(corpus)).all()
    assert model.topic_stability_.shape == (4,) and best.topic_stability_ is None
    assert len(model.history_) == len(model.history_iter_) and model.history_iter_[-1] == model.n_iter_


@pytest.mark.parametrize("kind", [LDA, PLSA])
@pytest.mark.parametrize("where", BACKENDS)
def test_planted_topics_are_recovered(kind, where):
    truth, n_iter = (
        (planted(24, 12, 2, 6, alpha=0.05, seed=3), 12) if is_interpreted(where) else (planted(), 60)
    )
    model = kind(
        len(truth.topics),
        max_iter=n_iter,
        n_chains=1 if is_interpreted(where) else 3,
        random_state=0,
        **where,
    )
    if is_interpreted(where) and kind is LDA:  # so few sweeps leave no room to anneal
        model.set_params(burn_in=0)
    model.fit(truth.corpus)
    cosines, order = matched_cosines(truth.topics, model.components_)
    assert cosines.min() > (0.9 if is_interpreted(where) else 0.99)
    assert np.abs(model.doc_topic_[:, order] - truth.proportions).mean() < (
        0.15 if is_interpreted(where) else 0.05
    )
    assert model.backend_ == where["backend"]


@pytest.mark.parametrize("kind", [LDA, PLSA])
@pytest.mark.parametrize("where", BACKENDS)
def test_threads_and_batches_do_not_change_the_result(kind, where):
    counts = (planted(4, 10, length=3) if is_interpreted(where) else planted(n_words=700)).corpus.counts
    counts = sp.vstack([counts, 0 * counts[0], 700 * counts[1]], format="csr")  # one empty, one long

    def fit(**settings):
        return kind(
            17, max_iter=2 if is_interpreted(where) else 6, n_chains=2, random_state=0, **where, **settings
        ).fit(counts)

    one, batched = fit(n_jobs=1), fit(n_jobs=1, batch_size=counts.nnz // 3)
    if not is_interpreted(where):
        threaded = fit(n_jobs=3)
        assert (one.components_ == threaded.components_).all() and (
            one.doc_topic_ == threaded.doc_topic_
        ).all()
    tolerance = 0 if kind is LDA else 1e-5
    assert np.abs(one.components_ - batched.components_).max() <= tolerance
    assert np.abs(one.doc_topic_ - batched.doc_topic_).max() <= tolerance


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_streaming_batches_through_the_device_does_not_change_the_result(kind, where, monkeypatch):
    from torchtopics.core.training.sharding import Layout

    corpus, model = planted().corpus, kind(4, max_iter=6, random_state=0, **where)
    resident, lay_out = clone(model).fit(corpus), Layout.shard

    def streamed(layout, batches):
        layout.streamed = True
        return lay_out(layout, batches)

    monkeypatch.setattr(Layout, "shard", streamed)
    assert model.set_params(batch_size=1500).fit(corpus).doc_topic_ == pytest.approx(
        resident.doc_topic_, abs=0 if kind is LDA else 2e-3
    )


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_lda_conserves_counts_and_follows_equations_6_and_7(where):
    counts = planted().corpus.counts
    model = LDA(5, alpha=[0.1, 0.2, 0.3, 0.4, 0.5], beta=0.05, max_iter=5, n_samples=1, **where).fit(counts)
    assert (model.topic_word_counts_.sum(0) == counts.toarray().sum(0)).all()
    assert (model.doc_topic_counts_.sum(1) == counts.toarray().sum(1)).all()
    assert (model.doc_topic_counts_.sum(0) == model.topic_word_counts_.sum(1)).all()
    phi, theta = model.topic_word_counts_ + 0.05, model.doc_topic_counts_ + np.arange(1, 6) / 10
    assert model.components_ == pytest.approx(phi / phi.sum(1, keepdims=True), rel=1e-5)
    assert model.doc_topic_ == pytest.approx(theta / theta.sum(1, keepdims=True), rel=1e-5)


def test_a_sweep_over_alpha_as_chains_equals_the_single_fits():
    corpus, settings = planted().corpus, {"max_iter": 8, "n_chains": 2, "random_state": 0}
    swept = LDA(4, alpha=[[0.1], [2.0]], **settings).fit(corpus)
    for chain, alpha in enumerate([0.1, 2.0]):
        single = LDA(4, alpha=alpha, **settings).fit(corpus)
        # `chains_` have their topics in the order of the reported chain, which may be another.
        assert sorted(swept.chains_[chain].components_.tolist()) == sorted(
            single.chains_[chain].components_.tolist()
        )


def test_the_collapsed_sampler_and_the_sparse_path_do_not_depend_on_threads_or_batches():
    corpus = planted().corpus
    for model in LDA(4, sampler="collapsed", n_chains=3), LDA(700):
        first, second = (
            clone(model).set_params(max_iter=4, random_state=0, **each).fit(corpus)
            for each in ({"n_jobs": 1}, {"n_jobs": 3, "batch_size": 999})
        )
        assert (first.doc_topic_counts_ == second.doc_topic_counts_).all()
        assert (first.topic_word_counts_.sum(0) == corpus.counts.toarray().sum(0)).all()


@pytest.mark.parametrize(("device", "every"), [("cpu", 1), pytest.param("cuda", 10, marks=CUDA)])
def test_a_callback_sees_each_iteration_and_can_stop(device, every):
    """Without ``tol`` a GPU's objective is read less often, since the host must wait for it."""
    seen = []
    callbacks = [lambda progress: seen.append(progress.objective) or progress.iteration == 24]
    model = PLSA(3, tol=0, device=device, callbacks=callbacks).fit(TEXTS)
    reported = [
        value if iteration % every == 0 else None for iteration, value in enumerate(model.history_, 1)
    ]
    assert model.n_iter_ == 24 and seen == reported


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF])
def test_scikit_learn_tools_work(kind):
    labels, rng = [0, 0, 1, 1] * 10, np.random.default_rng(0)
    # All different: a cluster of copies of one text would be movMF's most likely solution.
    texts = [" ".join(rng.choice(TEXTS[2 * label].split(), 30)) for label in labels]
    pipeline = make_pipeline(
        CountVectorizer(stop_words="english"),
        kind(n_chains=3, max_iter=20, random_state=0),
        LogisticRegression(),
    )
    search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__n_topics": [1, 2]}, cv=2).fit(texts, labels)
    model = search.best_estimator_[1]
    assert search.best_score_ == 1 and model.n_topics == 2
    assert list(model.get_feature_names_out()) == [f"{kind.__name__.lower()}{k}" for k in range(2)]
    assert list(pickle.loads(pickle.dumps(search)).predict(texts)) == labels
    alone = GridSearchCV(kind(n_chains=3, max_iter=20, random_state=0), {"n_topics": [1, 4]}, cv=2).fit(
        planted().corpus
    )
    assert alone.best_params_ == {"n_topics": 4}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF])
def test_scikit_learns_estimator_checks_pass(kind, monkeypatch):
    """None is waived. LDA is given whole numbers, by the tag that makes the checks round their data."""
    if kind is LDA:
        tags = LDA.__sklearn_tags__

        def categorical(self):
            result = tags(self)
            result.input_tags.categorical = True
            return result

        monkeypatch.setattr(LDA, "__sklearn_tags__", categorical)
    results = estimator_checks.check_estimator(kind(2, max_iter=5, random_state=0), on_fail=None)
    assert len(results) > 40
    assert [
        (each["check_name"], str(each["exception"])[:300]) for each in results if each["status"] == "failed"
    ] == []


def test_a_fitted_model_shows_its_topics_as_an_escaped_table():
    page = LDA(2, max_iter=2).fit([["<b>x</b>", "cat"], ["dog"]])._repr_html_()
    assert page.count("<tr") == 3 and "&lt;b&gt;x" in page and "<b>" not in page


def test_fitting_a_matrix_loads_no_optional_library():
    script = """
import sys, numpy as np
absent = "hydra omegaconf pytrec_eval tensorboard matplotlib regex Stemmer stop_words charset_normalizer"
for name in [*absent.split(), "pooch", "rich"]:
    sys.modules[name] = None
import torchtopics as t
models = t.LDA, t.PLSA, t.SAM, t.MovMF
print([m(2, max_iter=2).fit(np.eye(4) + 1).transform(np.eye(4)).shape for m in models])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == str([(4, 2)] * 4), done.stderr


def test_a_finished_fit_frees_its_state_before_its_results_are_made(monkeypatch):
    tables, alive, topics = [], [], estimates.topics

    def watched(word_topic, *arguments):
        alive.append(tables[0]() is not None)
        return topics(word_topic, *arguments)

    def empty_topics(ops, *shape, make=Ops.empty_topics):
        made = make(ops, *shape)
        tables.append(weakref.ref(made.weights))
        return made

    monkeypatch.setattr(estimates, "topics", watched)
    monkeypatch.setattr(Ops, "empty_topics", empty_topics)
    LDA(3, max_iter=4, device="cpu").fit(planted().corpus)
    assert alive == [False]


@pytest.mark.parametrize("kind", [LDA, PLSA])
def test_folding_in_over_a_blocks_own_words_changes_nothing(kind, monkeypatch):
    corpus = planted(n_words=300).corpus
    model = kind(4, max_iter=5, random_state=0, **({"background": 0.3} if kind is PLSA else {})).fit(corpus)
    over_own = model.transform(corpus[:3])
    monkeypatch.setattr("torchtopics.core.inference.folding._FEW_ENTRIES", 0)
    assert np.array_equal(over_own, model.transform(corpus[:3]))
