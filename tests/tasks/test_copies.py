"""Copies and near copies count once as evidence, and each time in the shares."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from torchtopics import LDA, Corpus, analysis
from torchtopics.tasks import Classification, TopicQuality


def made_texts(n_docs, seed):
    """Of 30 words from six topics, with many rare words."""
    topics, rng = np.random.default_rng(0).dirichlet(np.full(4000, 0.1), 6), np.random.default_rng(seed)
    mixtures = rng.dirichlet(np.full(6, 0.05), n_docs) @ topics
    return [" ".join(f"w{word}" for word in rng.choice(4000, 30, p=each)) for each in mixtures]


TEXTS = made_texts(1500, 0)
SOURCES = np.repeat(np.arange(40), 20)
COPIES = [TEXTS[each] for each in SOURCES]
RETWEETS = [f"RT @user{i % 23}: {' '.join(text.split()[: 30 - i % 3])}" for i, text in enumerate(COPIES)]
ADDED = pytest.mark.parametrize("added", [COPIES, RETWEETS], ids=["copies", "retweets"])


@ADDED
def test_each_copy_is_traced_to_its_original_and_no_other_text_is(added):
    corpus = Corpus.from_texts([*TEXTS, *added, "", ""])
    assert corpus.originals.tolist() == [*range(1500), *SOURCES, 2300, 2301]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=3), min_size=1, max_size=12))
def test_short_documents_are_copies_if_they_are_equal(rows):
    expected = [rows.index(row) if any(row) else place for place, row in enumerate(rows)]
    assert Corpus(np.array(rows)).originals.tolist() == expected


def test_a_short_retweet_is_a_copy_though_its_mention_is_half_of_it():
    texts = ["Lost my bag", "RT @ann: Lost my bag https://t.co/a1", "Lost my seat", "@ann", "@bob"]
    assert Corpus.from_texts(texts, clean=False).originals.tolist() == [0, 0, 2, 3, 4]


def test_equal_words_with_other_embeddings_are_no_copies():
    corpus = Corpus(np.ones((4, 1), int))
    assert corpus.is_original.sum() == 1
    corpus.embeddings = np.eye(3)[[0, 1, 2, 1]]
    assert corpus.originals.tolist() == [0, 1, 2, 1]


@ADDED
def test_copies_do_not_recur_as_topics_and_are_not_held_out_from_their_original(added):
    corpus, model = Corpus.from_texts(TEXTS + added), LDA("auto", method="cvb0", random_state=0)
    task = TopicQuality(corpus)
    assert model.fit(corpus).n_topics_ == pytest.approx(6, abs=1)
    sources = np.append(np.arange(1500), SOURCES)
    assert len(task.scored) == 150 and not np.isin(sources[task.train.origin.rows], task.scored).any()
    assert "800 repeat another" in analysis.methods(model, corpus)


def test_training_on_copies_does_not_reject_ordinary_texts():
    model = LDA(6, random_state=0).fit(TEXTS[::2] * 5)
    assert (model.predict(TEXTS[1::2], reject=True) < 0).mean() < 0.1


def test_copies_do_not_give_random_labels_away():
    labels = np.random.default_rng(0).integers(2, size=200).tolist()
    task = Classification(Corpus.from_texts(TEXTS[:200] * 5, labels=labels * 5), protocol="logistic")
    assert task.run(LDA(6, method="cvb0", random_state=0))["unigram_error"] > 0.35


def test_copies_count_in_shares_but_do_not_narrow_intervals():
    model, group = LDA(6, method="cvb0", random_state=0).fit(TEXTS), ["a", "b"] * 100
    once, often = (
        analysis.prevalence(
            model, Corpus.from_texts(TEXTS[:200] * n, metadata={"g": group * n}, min_df=1), "g"
        )
        for n in (1, 6)
    )
    assert set(often["n_documents"]) == {600} and (often["se"] / once["se"]).mean() > 0.85


def test_a_text_has_one_top_topic_in_the_tables_and_in_predict():
    texts = [" ".join(text.split()[:3]) for text in TEXTS]
    texts += [f"{texts[0]} {texts[1]} {texts[2]}"] * 300
    model = LDA(12, n_starts=1, random_state=0).fit(texts)
    top = analysis.document_table(model, texts)["top_topic"]
    assert top.tolist() == model.predict(texts).tolist() and top[-300:].nunique() == 1


def test_a_text_whose_main_topic_was_dropped_has_none():
    corpus = Corpus.from_texts(TEXTS, metadata={"g": ["a", "b"] * 750})
    model = LDA(6, method="cvb0", random_state=0).fit(corpus)
    before, fewer = model.predict(corpus), model.drop_topics([0])
    assert fewer.predict(corpus).tolist() == (before - 1).tolist()
    assert analysis.document_table(fewer, corpus)["top_topic"].tolist() == (before - 1).tolist()
    shares = fewer.transform(corpus)[before > 0].mean(axis=0)
    assert analysis.topic_table(fewer, corpus)["share"].tolist() == pytest.approx(shares, abs=1e-5)
    assert analysis.topic_table(fewer)["share"].tolist() == pytest.approx(shares, abs=0.01)
    assert analysis.prevalence(fewer, corpus, "g")["n_documents"][:2].sum() == (before > 0).sum()
    assert (analysis.wording(fewer, corpus, "g")["q"] > 0.01).all()


@pytest.mark.parametrize("n_starts", [1, 4])
def test_the_separate_fit_has_the_models_settings_and_holds_out_whole_speeches(n_starts):
    speech = np.arange(1500) // 30
    columns = {"speech": [f"s{each}" for each in speech], "who": [f"p{each // 5}" for each in speech]}
    task = TopicQuality(Corpus.from_texts(TEXTS, metadata=columns))
    assert np.bincount(speech[task.scored], minlength=50).tolist().count(30) == 5 == len(task.scored) / 30
    model = LDA(9, n_starts=n_starts, max_iter=30, random_state=0)
    expected = clone(model).fit(task.train).perplexity(task.corpus[task.scored])
    assert task.run(model)["perplexity"] == pytest.approx(expected)


def test_a_large_corpus_gets_a_quick_fit_on_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr("torchtopics.tasks.topics._MOST_TOKENS_IN_FULL", 10_000)
    monkeypatch.setattr("torchtopics.tasks.topics._MOST_SAMPLED_TOKENS", 20_000)
    task, model = TopicQuality(TEXTS), LDA(6, method="cvb0", random_state=0)
    metrics = task.run(model)
    assert metrics["perplexity"] > 1.02 * clone(model).fit(task.train).perplexity(task.corpus[task.scored])
    assert "a quick fit on a sample" in model.report(TEXTS, metrics=metrics).html
