"""The tables of topics and documents."""

import numpy as np
import pandas as pd
import pytest

from tests.support import TEXTS, planted
from torchtopics import LDA, PLSA, SAM, Corpus, InputError
from torchtopics.analysis import document_table, methods, topic_table, typical_documents
from torchtopics.tasks import TopicQuality, search


def test_words_are_ranked_as_each_definition_says():
    corpus = planted().corpus
    model = LDA(4, n_chains=2, random_state=0).fit(corpus)
    phi, table = model.components_.astype(float), topic_table(model, corpus)
    assert table["words"].tolist() == model.top_words(10) and table["weights"][0] == sorted(phi[0])[:-11:-1]
    assert table["coherence"].mean() == pytest.approx(
        TopicQuality(corpus, held_out=0).evaluate(model)["npmi"]
    )
    assert table["share"].tolist() == pytest.approx(model.transform(corpus).mean(axis=0), abs=1e-6)
    assert table["stability"].tolist() == model.topic_stability_.tolist()
    relevant = topic_table(model, n_words=3, rank_by="relevance")
    assert relevant["words"].str.join(", ").tolist() == model.topic_names_
    ecdfs = [(each[0][:, None] >= each[0]).mean(axis=1) for each in (phi, phi / phi.sum(axis=0))]
    frex = 1 / (0.5 / ecdfs[0] + 0.5 / ecdfs[1])
    found = [int(word[1:]) for word in topic_table(model, rank_by="frex")["words"][0]]
    assert frex[found] == pytest.approx(np.sort(frex)[:-11:-1])
    with pytest.raises(InputError, match="FREX needs probabilities"):
        topic_table(SAM(4, max_iter=2).fit(corpus), rank_by="frex")


def test_top_words_that_the_reference_lacks_are_counted():
    corpus = Corpus.from_texts(TEXTS)
    model = PLSA(2, n_chains=4, random_state=0).fit(corpus)
    space = set(Corpus.from_texts(TEXTS[:2]).vocabulary)
    lacking = [len(set(words) - space) for words in model.top_words(10)]
    assert topic_table(model, TEXTS[:2])["absent_words"].tolist() == lacking
    assert TopicQuality(corpus[:2], held_out=0).evaluate(model)["npmi_absent_words"] == sum(lacking)


@pytest.mark.parametrize("kind", [LDA, SAM])
def test_strays_and_unknown_words_show(kind):
    model = kind(2, n_chains=4, random_state=0).fit(TEXTS)
    texts = ["rocket orbit satellite", "rocket puck orbit goalie", "the rocket zebra yak yak", "zebra", ""]
    frame = pd.DataFrame({"id": list("abcde"), "text": texts, "fit": range(5), "topic_0": 1})
    table = document_table(model, frame)
    assert " ".join(table) == (
        "id fit_ topic_0_ text top_topic top_name theme theme_name fit unknown_share "
        "theme_0 theme_1 topic_0 topic_1"
    )
    assert table["unknown_share"].tolist() == pytest.approx([0, 0, 0.75, 1, np.nan], nan_ok=True)
    assert table["fit"][0] > table["fit"][1] + 0.05 and (table["top_topic"] < 0).tolist() == [0, 0, 0, 1, 1]
    pruned = Corpus.from_texts(texts, min_df=2)
    assert document_table(model, pruned)["unknown_share"].equals(table["unknown_share"])
    if kind is LDA:
        words = [model.vocabulary_.index(word) for word in texts[0].split()]
        logs = np.log(model.transform(texts[:1])[0] @ model.components_)
        assert table["fit"][0] == pytest.approx(logs[words].mean(), abs=1e-5)


def test_typical_documents_come_once_and_in_order():
    model = LDA(2, n_chains=4, random_state=0).fit(TEXTS)
    space = int(model.transform(["rocket"]).argmax())
    table = typical_documents(model.name_topics({space: "Space"}), [*TEXTS, ""], "Space")
    assert set(table["text"][:2]) == set(TEXTS[:2]) and sorted(table.index) == [0, 1, 2, 3]
    assert table["share"].is_monotonic_decreasing


def test_a_search_says_when_its_winner_is_at_the_edge(recwarn):
    corpus, model = planted().corpus, PLSA(max_iter=30, random_state=0)
    with pytest.warns(UserWarning, match="n_topics, 3, is the largest tried"):
        search(model, corpus, n_topics=[2, 3])
    assert search(model, corpus, n_topics=[2, 4, 40]).best == {"n_topics": 4} and not recwarn


@pytest.mark.parametrize("by", [None, "side"])
def test_near_copies_appear_once_among_typical_documents(by):
    post = "owls hunt voles over the frozen moor when the moon is high"
    copies = [f"RT @fan{i}: {post} https://example.org/{i}" for i in range(40)] + [post, f"So true! {post}"]
    others = ["owls hunt at night", "voles fear owls", "the moor has owls and voles"]
    texts = [*copies, *others, *["ferries cross bays"] * 20]
    corpus = Corpus.from_texts(texts, metadata={"side": ["a"] * len(texts)})
    model = LDA(1, max_iter=2).fit(corpus)
    found = typical_documents(model, corpus, 0, 6, by=by)["text"].tolist()
    assert sum(post in text for text in found) == 1 and set(others) < set(found)


def test_methods_say_that_rare_words_were_dropped_however_the_texts_are_read_again():
    texts = [f"{'cats purr' if n % 2 else 'rockets orbit'} rare{'x' * n}" for n in range(12)]
    model = LDA(2, max_iter=3, random_state=0).fit(Corpus.from_texts(texts, min_df=6))
    again = methods(model, Corpus.from_texts(texts, min_df=1))
    assert "the model's vocabulary, each of which occurs in at least 6 documents." in again
    assert "kept only the terms of the model's vocabulary." in methods(model, ["cats bark", "rockets"])
