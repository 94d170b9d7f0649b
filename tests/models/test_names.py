"""Naming and merging topics, and chains that come aligned."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from tests.support import TEXTS, embedded, matched_cosines, planted, two_groups
from torchtopics import LDA, PLSA, SAM, EmbeddingTopics, InputError, MovMF, analysis, load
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
    assert merged.topic_names_[1:] == ["Last", "Third"] and model.n_topics_ == 4
    assert merged.doc_topic_ == pytest.approx(model.doc_topic_ @ adding, abs=1e-6)
    assert merged.transform(CORPUS[:50]) == pytest.approx(model.transform(CORPUS[:50]) @ adding, abs=1e-6)
    for whole, parts in zip(merged.chains_, model.chains_, strict=True):
        assert whole.transform(CORPUS[:9]) == pytest.approx(parts.transform(CORPUS[:9]) @ adding, abs=1e-5)
    assert np.linalg.norm(merged.components_, 1 if kind.has_probabilities else 2, 1) == pytest.approx(1, 1e-4)
    assert clone(merged).set_params(max_iter=2).fit(CORPUS).components_.shape == (3, 60)
    for wrong in [1], [[0, 1], [1, 2]], [0, 4], "01", {0: 1, 2: 3}:
        with pytest.raises(InputError):
            model.merge_topics(wrong)


def test_merging_twice_sums_the_first_topics_in_every_result():
    corpus, adding = two_groups().corpus, np.eye(2)[[0, 1, 0, 0, 1]]
    model = LDA(5, max_iter=30, random_state=0).fit(corpus)
    merged = model.merge_topics([[0, 3], [1, 4]]).merge_topics([0, 2])
    counts = torch.tensor(corpus.counts[:20].toarray())
    assert merged.as_module()(counts).numpy() == pytest.approx(
        model.transform(corpus[:20]) @ adding, abs=1e-4
    )
    before, after = (analysis.prevalence(each, corpus, "group")["share"] for each in (model, merged))
    assert after.to_numpy().reshape(2, 2) == pytest.approx(
        adding.T @ before.to_numpy().reshape(5, 2), abs=1e-5
    )


@pytest.mark.parametrize("kind", [EmbeddingTopics, MovMF, SAM])
def test_a_new_text_gets_the_merged_topic_that_holds_its_own(kind):
    corpus, adding = embedded(), np.eye(2)[[0, 0, 1, 0]]
    model, new = kind(4, random_state=0).fit(corpus[:300]), corpus[300:]
    merged = model.merge_topics([0, 1, 3])
    assert merged.transform(new) == pytest.approx(model.transform(new) @ adding, abs=1e-6)
    for documents in corpus[:300], new:
        before, after = (analysis.document_table(each, documents)["fit"].tolist() for each in (model, merged))
        assert after == pytest.approx(before)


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


def test_a_column_transformer_names_the_topics_of_a_column_of_texts():
    frame = pd.DataFrame({"t": TEXTS})
    steps = ColumnTransformer([("t", LDA(2, random_state=0), "t")]).fit(frame)
    names = LDA(2, random_state=0).fit(TEXTS).topic_names_
    assert steps.get_feature_names_out().tolist() == [f"t__{name}" for name in names]
