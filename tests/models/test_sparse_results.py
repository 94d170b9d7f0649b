"""With many topics, the sampler keeps only each document's non-zero counts."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from tests.support import planted
from torchtopics import LDA, load

CORPUS = planted(300, 60, 4, length=10).corpus
CORPUS.metadata = {"group": ["a", "b", "c"] * 100}
MODEL = LDA(256, max_iter=6, n_starts=1, random_state=0)


def dense_fit(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("torchtopics.core.inference.lda.gibbs._SPARSE_RESULTS_FROM", np.inf)
        return clone(model).fit(CORPUS)


@pytest.mark.parametrize("settings", [{}, {"n_chains": 2, "batch_size": 500}, {"covariates": "group"}])
def test_they_read_as_the_dense_ones_do_however_they_were_kept(settings, monkeypatch, tmp_path):
    model = clone(MODEL).set_params(**settings).fit(CORPUS)
    expected = dense_fit(model, monkeypatch)
    model.save(tmp_path / "model")
    for found in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model:
        np.testing.assert_allclose(found.as_tensor("doc_topic_"), expected.doc_topic_, atol=1e-6)
        np.testing.assert_allclose(found.chains_[-1].doc_topic_, expected.chains_[-1].doc_topic_, atol=1e-6)
        np.testing.assert_array_equal(found.doc_topic_counts_, expected.doc_topic_counts_)
        assert found.topic_marks_ == expected.topic_marks_


def test_they_take_little_room_in_the_file(monkeypatch, tmp_path):
    clone(MODEL).fit(CORPUS).save(tmp_path / "sparse")
    dense_fit(MODEL, monkeypatch).save(tmp_path / "dense")
    assert (tmp_path / "sparse").stat().st_size < (tmp_path / "dense").stat().st_size / 2


def test_they_can_be_merged_and_left_out():
    model = clone(MODEL).fit(CORPUS)
    merged = model.merge_topics([[0, 1]])
    np.testing.assert_allclose(merged.doc_topic_[:, 0], model.doc_topic_[:, :2].sum(1), atol=1e-6)
    assert model.set_params(keep_documents=False).fit(CORPUS).doc_topic_.shape == (0, 256)
