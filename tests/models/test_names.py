"""Naming and merging topics, and chains that come aligned."""

import numpy as np
import pytest
from sklearn.base import clone

from tests.support import TEXTS, matched_cosines, planted, two_groups
from torchtopics import LDA, PLSA, SAM, InputError, MovMF, load
from torchtopics.models import NMF, VariationalLDA

CORPUS = planted().corpus


def test_a_default_name_is_the_three_most_relevant_words():
    model = LDA(4, random_state=0).fit(CORPUS)
    scores = np.log(model.components_) - 0.4 * np.log((CORPUS.word_totals + 0.04) / CORPUS.word_totals.sum())
    assert model.topic_names_ == [", ".join(f"w{w}" for w in np.argsort(-row)[:3]) for row in scores]


def test_names_are_saved_and_last_while_the_topics_keep_their_numbers(tmp_path):
    model = PLSA(2, n_chains=2, random_state=0).fit(TEXTS)
    words = model.topic_names_
    model.name_topics({1: " <b>Space\n travel "}).save(tmp_path / "model")
    opened = load(tmp_path / "model")
    assert opened.topic_names_ == [words[0], "<b>Space travel"] and "&lt;b&gt;Space" in opened._repr_html_()
    assert {chain.topic_names_[1] for chain in opened.chains_} == {"<b>Space travel"}
    assert (
        opened.partial_fit(TEXTS).set_params(warm_start=True).fit(TEXTS).topic_names_[1] == "<b>Space travel"
    )
    assert opened.set_params(warm_start=False).fit(TEXTS).topic_names_ == words
    assert model.name_topics(["Ice", ""]).topic_names_ == ["Ice", words[1]]
    for wrong in "ab", ["one"], {2: "third"}, {0: 5}:
        with pytest.raises(InputError):
            model.name_topics(wrong)


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF])
def test_chains_come_in_the_reported_order(kind):
    model = kind(4, n_chains=3, max_iter=40, random_state=0).fit(CORPUS)
    for chain in model.chains_:
        if chain.history_[-1] > model.history_[-1] - 0.01 * abs(model.history_[-1]):
            assert matched_cosines(model.components_, chain.components_)[1].tolist() == [0, 1, 2, 3]
        assert np.abs(chain.transform(CORPUS) - chain.doc_topic_).mean() < 0.03


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF, NMF, VariationalLDA])
def test_a_merged_model_is_still_a_model(kind, tmp_path):
    chains = {"n_chains": 2} if "n_chains" in kind().get_params() else {}
    model = kind(4, max_iter=20, random_state=0, **chains).fit(CORPUS).name_topics({3: "Last", 2: "Third"})
    model.merge_topics([3, 1]).save(tmp_path / "merged")
    merged, adding = load(tmp_path / "merged"), np.eye(3)[[0, 1, 2, 1]]
    assert merged.topic_names_[1:] == ["Last", "Third"] and len(model.components_) == 4
    assert merged.doc_topic_ == pytest.approx(model.doc_topic_ @ adding, abs=1e-6)
    assert (merged.transform(CORPUS).argmax(1) == merged.doc_topic_.argmax(1)).mean() > 0.85
    assert np.linalg.norm(merged.components_, 1 if kind.has_probabilities else 2, 1) == pytest.approx(1, 1e-4)
    assert clone(merged).set_params(max_iter=2).fit(CORPUS).components_.shape == (3, 60)
    for wrong in [1], [[0, 1], [1, 2]], [0, 4], "01", {0: 1, 2: 3}:
        with pytest.raises(InputError):
            model.merge_topics(wrong)


def test_merged_lda_topics_are_those_of_the_summed_counts():
    corpus, seeds = two_groups().corpus, [["w1"], ["w2"], ["w3"]]
    model = LDA(4, beta=1e-6, n_samples=1, covariates="group", max_iter=40, random_state=0).fit(corpus)
    merged = model.set_params(seed_words=seeds).merge_topics([0, 2])
    counts = model.topic_word_counts_[[0, 2]].sum(axis=0)
    assert merged.components_[0] == pytest.approx(counts / counts.sum(), abs=1e-6)
    before, after = (np.exp([1, 0.5] @ each.covariate_weights_) for each in (model, merged))
    assert after == pytest.approx([before[0] + before[2], before[1], before[3]])
    assert merged.seed_words == [["w1", "w3"], ["w2"]]


def test_pyldavis_is_told_to_keep_our_numbers():
    arguments = PLSA(2).fit(TEXTS).to_pyldavis(TEXTS)
    assert (arguments["sort_topics"], arguments["start_index"]) == (False, 0)
