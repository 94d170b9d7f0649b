"""The sampler's posterior means, and its head start."""

import numpy as np
import pytest
from sklearn.base import clone

from tests.support import CPU, GPU, planted
from torchtopics import LDA, Checkpoint, InputError
from torchtopics.core.inference.lda import head_start


@pytest.mark.parametrize(
    ("settings", "sweeps"),
    [
        ({}, range(7, 13)),
        ({"burn_in": 0}, range(7, 13)),
        ({"burn_in": 3, "n_samples": 3}, [6, 9, 12]),
        ({"n_samples": 10, "sampler": "collapsed", "backend": "numba", "device": "cpu"}, range(3, 13)),
    ],
)
@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_the_estimates_are_equations_6_and_7_of_the_mean_counts(where, settings, sweeps):
    seen = {}
    model = LDA(5, alpha=0.2, beta=0.05, max_iter=12, random_state=0, batch_size=5000, **where | settings)
    model.set_params(callbacks=[lambda progress: seen.update({progress.iteration: progress.model()})])
    model.fit(planted().corpus)
    phi = np.mean([seen[sweep].topic_word_counts_ for sweep in sweeps], axis=0) + 0.05
    theta = np.mean([seen[sweep].doc_topic_counts_ for sweep in sweeps], axis=0) + 0.2
    assert model.components_ == pytest.approx(phi / phi.sum(1, keepdims=True), rel=1e-5)
    assert model.doc_topic_ == pytest.approx(theta / theta.sum(1, keepdims=True), rel=1e-5)
    assert np.array_equal(model.topic_word_counts_, seen[12].topic_word_counts_)
    assert model.doc_topic_counts_.dtype == np.int32


def test_averaging_leaves_the_chain_alone_and_comes_closer_to_the_truth():
    truth = planted(length=15)
    mean, last = (LDA(4, alpha=0.15, n_samples=n, random_state=0).fit(truth.corpus) for n in (None, 1))
    assert np.array_equal(mean.doc_topic_counts_, last.doc_topic_counts_)
    order = (truth.topics @ mean.components_.T).argmax(1)
    errors = [np.square(model.doc_topic_[:, order] - truth.proportions).mean() for model in (mean, last)]
    assert errors[0] < 0.9 * errors[1]


def test_a_fit_that_is_stopped_among_its_samples_resumes_exactly(tmp_path):
    corpus, path = planted().corpus, tmp_path / "checkpoint"
    model = LDA(4, max_iter=20, n_chains=2, random_state=0)
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 15]).fit(corpus)
    whole, resumed = clone(model).fit(corpus), model.set_params(batch_size=999).fit(corpus, resume=path)
    assert np.array_equal(whole.components_, resumed.components_)
    assert np.array_equal(whole.doc_topic_, resumed.doc_topic_)


def test_a_head_start_on_a_sample_of_the_documents_still_finds_the_topics(monkeypatch):
    monkeypatch.setattr(head_start, "_MOST_ENTRIES", 600)
    truth = planted()
    model = LDA(4, max_iter=60, n_chains=3, random_state=0).fit(truth.corpus)
    assert np.abs(model.components_[:, None] - truth.topics).sum(2).min(0).max() < 0.15


def test_more_samples_than_sweeps_after_burn_in_are_refused():
    with pytest.raises(InputError, match="n_samples"):
        LDA(2, max_iter=10, burn_in=8, n_samples=3).fit(np.eye(3))
