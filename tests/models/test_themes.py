"""Themes, marks, dropping, names and ``predict``: from topics to a taxonomy."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, InputError, analysis, load
from torchtopics.taxonomy import themes
from torchtopics.taxonomy.marks import marks_of
from torchtopics.taxonomy.naming import Namer


def nested(seed=0):
    """Three subjects of three topics. Siblings share a third of their words, and often a document."""
    rng = np.random.default_rng(seed)
    topics = np.hstack([np.kron(np.eye(9), np.ones(10)), np.kron(np.eye(3), np.ones((3, 5)))]) / 15
    own = rng.integers(9, size=540)
    mixtures = 0.8 * topics[own] + 0.2 * topics[own // 3 * 3 + rng.integers(3, size=540)]
    vectors = np.hstack([np.eye(9)[own], np.eye(3)[own // 3]]) + 0.1 * rng.normal(size=(540, 12))
    words = [f"w{i}" for i in range(105)]
    metadata = {"side": rng.choice(["left", "right"], 540)}
    return (
        Corpus(sp.csr_matrix(rng.multinomial(40, mixtures)), words, metadata=metadata),
        topics,
        vectors,
        own,
    )


CORPUS, TOPICS, VECTORS, OWN = nested()


@pytest.fixture(scope="module")
def fitted():
    return LDA(9, random_state=0, n_starts=4).fit(CORPUS)


@pytest.fixture
def model(fitted):
    return LDA(9, random_state=0).adopt(fitted.fit_)


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, EmbeddingTopics])
def test_themes_are_the_planted_subjects_and_sum_their_topics(kind):
    corpus = CORPUS.with_embeddings(VECTORS if kind is EmbeddingTopics else None)
    model = kind(9, random_state=0, n_starts=4).fit(corpus).set_themes(3)
    themes, members = model.themes(), np.eye(3)[model.topic_themes_]
    assert adjusted_rand_score(OWN // 3, themes.predict(corpus)) > 0.98
    assert themes.transform(corpus[:50]) == pytest.approx(model.transform(corpus[:50]) @ members, abs=1e-6)

    topics, own = analysis.topic_table(model, corpus), analysis.topic_table(themes, corpus)
    assert topics["theme_share"].to_numpy() == pytest.approx(own["share"][topics["theme"]].to_numpy())
    assert topics["theme_name"].tolist() == own["name"][topics["theme"]].tolist()
    assert analysis.theme_table(model, corpus)["share"].to_numpy() == pytest.approx(own["share"].to_numpy())
    documents = analysis.document_table(model, corpus)
    assert documents[["theme_0", "theme_1", "theme_2"]].to_numpy() == pytest.approx(
        themes.transform(corpus), abs=1e-6
    )
    assert documents["theme"].tolist() == model.topic_themes_[documents["top_topic"]].tolist()
    if kind is EmbeddingTopics:
        assert sorted(topics["documents"]) == sorted(np.bincount(OWN))
    else:
        assert "documents" not in topics


def test_analysis_of_themes_adds_up_that_of_topics(model):
    by_topic = analysis.prevalence(model, CORPUS, by="side")
    by_theme = analysis.prevalence(model.themes(3), CORPUS, by="side")
    summed = by_topic.groupby([model.set_themes(3).topic_themes_[by_topic["topic"]], "side"])["share"].sum()
    assert by_theme["share"].to_numpy() == pytest.approx(summed.to_numpy(), abs=1e-5)


def slowly(vectors, shares):
    """The same joins, with every cosine computed afresh from the branches' own sums."""
    branches, joins = {k: [k] for k in range(len(vectors))}, []

    def merit(pair):
        first, second = (vectors[branches[each]].sum(axis=0) for each in pair)
        smaller = min(shares[branches[each]].sum() for each in pair)
        return first @ second / np.linalg.norm(first) / np.linalg.norm(second) + 0.3 * max(
            1 - smaller / 0.02, 0
        )

    while len(branches) > 1:
        joins.append(max(((a, b) for a in branches for b in branches if a < b), key=merit))
        branches[joins[-1][0]] += branches.pop(joins[-1][1])
    return joins


@given(st.integers(0, 1000), st.integers(1, 14))
def test_the_tree_is_that_of_a_plain_search_and_its_cuts_are_nested(seed, n_topics):
    rng = np.random.default_rng(seed)
    vectors, shares = rng.normal(size=(n_topics, 5)), rng.dirichlet(np.full(n_topics, 0.5))
    grown = themes.grown(vectors @ vectors.T, shares)
    assert grown.joins == slowly(vectors, shares) and sorted(grown.leaves) == list(range(n_topics))
    for n in range(1, n_topics):
        assert len(set(zip(grown.theme_of(n + 1), grown.theme_of(n), strict=True))) == n + 1


@given(st.integers(0, 1000), st.sets(st.integers(0, 9), max_size=9))
def test_dropping_topics_leaves_the_others_in_their_themes(seed, dropped):
    vectors = np.random.default_rng(seed).normal(size=(10, 5))
    whole = themes.grown(vectors @ vectors.T, np.full(10, 0.1))._replace(names=list("abcd"))
    fewer = whole.without(dropped)
    expected = [whole.names[theme] for topic, theme in enumerate(whole.theme_of()) if topic not in dropped]
    assert [fewer.names[theme] for theme in fewer.theme_of()] == expected


def test_the_tree_and_the_themes_names_are_saved_and_outlast_training(model, tmp_path, monkeypatch):
    model.name_topics({0: "A topic"}).set_themes(3, {1: "Second"}).save(tmp_path / "model")
    monkeypatch.setattr(themes, "grown", None)
    again = load(tmp_path / "model")
    assert again.theme_names_ == model.theme_names_ == again.themes().topic_names_
    assert again.theme_names_[1] == "Second" and "A topic" not in again.theme_names_
    assert again.set_params(warm_start=True, max_iter=2).fit(CORPUS).theme_names_[1] == "Second"
    assert again.themes(9).topic_names_[0] == "A topic"
    with pytest.raises(InputError, match="number of themes"):
        again.themes(10)


def test_a_merged_model_keeps_the_themes_and_has_its_own_form_of_output(model):
    pair = np.flatnonzero(
        model.set_themes(3, list("ABC")).set_output(transform="default").topic_themes_ == 2
    )[:2]
    merged = model.merge_topics(pair.tolist()).set_output(transform="pandas")
    assert merged.topic_themes_.tolist() == np.delete(model.topic_themes_, pair[1]).tolist()
    assert merged.theme_names_ == list("ABC") and isinstance(model.transform(CORPUS[:1]), np.ndarray)


def test_a_model_too_large_for_a_tree_still_has_its_tables_and_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(themes, "MOST_TOPICS", 8)
    model.save(tmp_path / "model")
    assert "theme" not in analysis.topic_table(model) and "theme" not in analysis.document_table(
        model, CORPUS
    )
    with pytest.raises(InputError, match="up to 8 topics"):
        analysis.theme_table(model)


def test_the_plot_of_the_tree_keeps_each_themes_topics_together(model, monkeypatch):
    def labels():
        return [each.get_text() for each in analysis.plot_tree(model.set_themes(3)).axes[0].get_yticklabels()]

    themes = [model.topic_themes_[int(text.partition("(")[2][0])] for text in labels()]
    assert len(themes) == 9 and np.count_nonzero(np.diff(themes)) == 2
    monkeypatch.setattr("torchtopics.analysis.plots.themes._MOST_LEAVES", 3)
    assert ["(3 topics)" in text for text in labels()] == [True] * 3


def test_dropped_topics_leave_the_others_their_proportions(model, tmp_path):
    model.name_topics({8: "Last"}).drop_topics([0, 4]).save(tmp_path / "model")
    fewer, kept = load(tmp_path / "model"), [1, 2, 3, 5, 6, 7, 8]
    assert fewer.topic_names_ == [model.topic_names_[k] for k in kept]
    counts = torch.tensor(CORPUS.counts[:20].toarray())
    for ours, whole in [
        (fewer.doc_topic_, model.doc_topic_),
        (fewer.transform(CORPUS[:20]), model.transform(CORPUS[:20])),
        (fewer.as_module()(counts).numpy(), model.as_module()(counts).numpy()),
    ]:
        assert ours == pytest.approx(whole[:, kept] / whole[:, kept].sum(axis=1, keepdims=True), abs=1e-5)
    assert fewer.themes(2).transform(CORPUS[:5]).sum(axis=1) == pytest.approx(1)
    words = analysis.wording(fewer, CORPUS, by="side").groupby("topic")["count"].sum()
    assert words.to_numpy() == pytest.approx(fewer.topic_word_counts_.sum(axis=1), rel=0.15)
    assert "dropped 2 of the topics" in analysis.methods(fewer, CORPUS)
    for wrong in list(range(9)), [9], "one":
        with pytest.raises(InputError):
            model.drop_topics(wrong)


def test_a_topic_of_two_documents_is_marked_and_has_no_coherence():
    attachment = np.vstack([np.full((2, 10), 60), np.zeros((538, 10), int)])
    corpus = Corpus(sp.hstack([CORPUS.counts, attachment]))
    model = LDA(10, random_state=0, n_starts=8).fit(corpus)
    table, few = analysis.topic_table(model, corpus), model.components_[:, -1].argmax()
    assert table["mark"][table["mark"] != ""].to_dict() == {few: "few documents"}
    assert table["coherence"].isna().tolist() == [k == few for k in range(10)]


def test_general_talk_in_any_language_has_common_words_and_leads_no_document():
    """The last three topics have one of those traits, the other, and both."""
    own = np.eye(7)[np.arange(700) % 7]
    proportions = np.hstack([0.8 * own, np.full((700, 2), 0.1)])
    lifts = np.array([20] * 6 + [2, 20, 2])[:, None]
    moments = np.array([(proportions**power).sum(axis=0) for power in (1, 2, 4)])
    marks = marks_of(
        [["mot"] * 10] * 9, np.full((9, 10), 0.05), 0.05 / lifts, moments, 700, (), np.zeros((9, 10), bool)
    )
    assert marks == [""] * 8 + ["general talk"]


CARDS = [
    f"{opening} {subject}"
    for opening in ("Send my", "Replace the", "Is it a", "Block that", "Order one", "Find your")
    for subject in ("physical card", "physical card, or two cards", "exchange rate. The rates vary", "top up")
] * 3
TALK = ["people just think they know", "I think people really know, like, just that"] * 10


@pytest.fixture(scope="module")
def cards():
    """Which opening goes to the fifth topic is chance, so one back end makes these."""
    seeds = [["card"], ["rate"], ["top"], ["people"]]
    return LDA(5, seed_words=seeds, alpha=0.05, random_state=0, device="cpu").fit(CARDS + TALK)


def test_names_have_phrases_and_one_form_of_a_word(cards, tmp_path):
    cards.save(tmp_path / "model")
    names = [name.split(", ") for name in load(tmp_path / "model").topic_names_]
    assert [each[0] for each in names[:3]] == ["physical card", "exchange rate", "top up"]
    assert {"card", "cards", "physical", "rate", "rates"}.isdisjoint(names[0] + names[1])
    assert cards.topic_marks_[:4] == ["", "", "", "general talk"]


def test_forms_that_the_stemmer_leaves_apart_are_one_word_too():
    words = ["verify", "verification", "stolen", "stole", "transfer", "transaction"]
    assert Namer(None, ()).names([words, words[4:]], [[], []]) == [
        "verify, stolen, transfer",
        "transfer, transaction",
    ]


def test_a_pair_of_words_from_a_few_texts_is_not_stored(tmp_path):
    texts = [f"Ann Smithers wrote on day {day}" for day in "abc"] * 5 + CARDS
    LDA(3, random_state=0, max_iter=10).fit(texts).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert b"exchange rate" in content and b"ann smithers" not in content


def test_an_example_is_a_sentence_of_the_corpus_that_is_passed(cards):
    new = ["It rained. My physical card\nnever came in the post! Oh well.", "Your exchange rate is not fair."]
    examples = analysis.topic_table(cards, new)["example"]
    assert examples[:2].tolist() == ["My physical card never came in the post!", new[1]]
    assert "example" not in analysis.topic_table(cards)


def test_a_function_names_topics_and_themes_from_their_words_and_texts(cards):
    model, heard = LDA(5).adopt(cards.fit_), []

    def shout(words, texts):
        heard.append(texts)
        return words[0].upper()

    model.name_topics(shout, CARDS + TALK)
    assert model.topic_names_ == [words[0].upper() for words in model.top_words(1)]
    assert len(heard[2]) == 5 and all(text in CARDS and "top up" in text for text in heard[2])
    assert all(name.isupper() for name in model.set_themes(2, shout, CARDS).theme_names_)
    with pytest.raises(InputError, match="pass the corpus"):
        model.name_topics(shout)


def test_predict_gives_numbers_and_pandas_gives_names(cards):
    texts = ["top up", "", None, "zebra", "two cards"]
    assert cards.predict(texts).tolist() == [2, -1, -1, -1, 0]
    assert analysis.document_table(cards, texts)["top_topic"].tolist() == [2, -1, -1, -1, 0]
    model = LDA(5).adopt(cards.fit_).name_topics({0: "Cards", 1: "Same", 2: "Same"})
    frame = model.set_output(transform="pandas").transform(["top up"])
    assert isinstance(frame, pd.DataFrame) and list(frame.columns[:3]) == ["Cards", "Same (1)", "Same (2)"]
    assert model.predict(["top up"]).tolist() == [2]


def test_with_embeddings_only_a_blank_text_has_no_topic():
    texts, vectors = ["cats nap", "rockets fly", "\N{CAT}", " "], [[1, 0], [0, 1], [1, 0.1], [1, 1]]
    model = EmbeddingTopics(2, random_state=0).fit(texts, embeddings=vectors)
    cats, rockets, emoji, blank = model.predict(texts, embeddings=vectors)
    assert cats == emoji != rockets and blank == -1
    assert analysis.topic_table(model, texts)["documents"].sum() == 3
