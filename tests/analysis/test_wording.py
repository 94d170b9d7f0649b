"""How groups word a topic, against what was planted."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import embedded, matched_cosines, planted
from torchtopics import LDA, SAM, Corpus, EmbeddingTopics, InputError
from torchtopics.analysis import plot_top_words, plot_wording, top_words, typical_documents, wording

TOPICS = np.pad(planted(n_words=200, n_topics=4).topics, [(0, 0), (0, 1)])
OLD, NEW = (TOPICS[0] - TOPICS[1:].sum(axis=0)).argmax(), 200
AUTHOR = np.arange(800) // 50


@pytest.fixture(scope="module")
def corpus():
    """Every author has favourite words. The second side has more of a topic, and swaps one of its words."""
    rng, rows = np.random.default_rng(0), []
    for author in range(16):
        own = TOPICS * rng.gamma(6, size=TOPICS.shape)
        own[0, [OLD, NEW]] = own[0, [NEW, OLD] if author % 2 else [OLD, NEW]]
        proportions = rng.dirichlet([0.2 + 0.4 * (author % 2), 0.3, 0.3, 0.3], 50)
        rows.append(rng.multinomial(60, proportions @ (own / own.sum(axis=1, keepdims=True))))
    metadata = {
        "side": np.array(["a", "b"])[AUTHOR % 2],
        "author": AUTHOR,
        "date": [f"{1985 + each}-05-01" for each in AUTHOR],
    }
    return Corpus(sp.csr_matrix(np.vstack(rows)), [f"w{each}" for each in range(201)], metadata=metadata)


@pytest.fixture(scope="module")
def model(corpus):
    return LDA(4, n_starts=4, random_state=0).fit(corpus)


def first_topic(model):
    return matched_cosines(TOPICS, model.components_)[1][0]


def test_a_swapped_word_is_found_and_little_else(model, corpus):
    table = wording(model, corpus, "side")
    found = table.query("q < 0.05 and low > 0")
    planted_rows = {(first_topic(model), f"w{OLD}", "a"), (first_topic(model), f"w{NEW}", "b")}
    assert planted_rows <= set(found[["topic", "word", "side"]].itertuples(False, None)) and len(found) <= 4
    assert set(table["n_clusters"]) == {16} and np.isfinite(table[["log_ratio", "low", "high"]]).all(
        axis=None
    )
    assert table[table["word"] == f"w{NEW}"]["count"].sum() == pytest.approx(
        corpus.word_totals[NEW], rel=0.02
    )
    names = [each.get_text() for each in plot_wording(table, first_topic(model)).axes[0].get_yticklabels()]
    assert f"b: w{NEW}" in names


def test_authors_dealt_at_random_differ_only_if_their_documents_count_as_independent(model, corpus):
    dealt, n_found = corpus[:], {"auto": 0, None: 0}
    for seed in range(4):
        sides = np.random.default_rng(seed).permuted(np.arange(16).reshape(8, 2).T // 2 % 2, axis=1).T.ravel()
        dealt.metadata = {"side": sides[AUTHOR], "author": AUTHOR}
        for cluster in n_found:
            n_found[cluster] += len(wording(model, dealt, "side", cluster).query("q < 0.05 and side == 0"))
    assert n_found["auto"] <= 2 and n_found[None] > 20


def test_a_merged_topic_has_the_tokens_of_its_parts(model, corpus):
    apart, merged = (wording(each, corpus, "side") for each in (model, model.merge_topics([[0, 2]])))
    tokens = [
        (each["count"] / each["rate"]).groupby([each["topic"], each["side"]]).median()
        for each in (apart, merged)
    ]
    assert tokens[1][0].tolist() == pytest.approx((tokens[0][0] + tokens[0][2]).tolist())


def test_each_group_has_its_top_words_and_typical_documents(model, corpus):
    topic = first_topic(model)
    table = top_words(model, corpus, "side", 8)
    a, b = table[table["topic"] == topic].itertuples()
    assert f"w{OLD}" in a.words and f"w{NEW}" in b.words and f"w{NEW}" not in a.words and len(a.words) == 8
    assert AUTHOR[int(b.typical_id)] % 2 == 1 and model.doc_topic_[int(b.typical_id), topic] > 0.8
    assert plot_top_words(table, topic).axes[0].texts[0].get_text() == ", ".join(a.words)
    typical = typical_documents(model, corpus, topic, 2, by="date", period="decade")
    assert typical["group"].tolist() == ["1980s"] * 2 + ["1990s"] * 2 + ["2000s"] * 2
    assert AUTHOR[typical.index[4:]].tolist() == [15, 15] and typical["share"].min() > 0.7


def test_with_embeddings_a_word_has_its_documents_topic():
    corpus = embedded(300)
    corpus.metadata = {"side": np.arange(300) % 2}
    model = EmbeddingTopics(4, random_state=0).fit(corpus)
    row = wording(model, corpus, "side").nlargest(1, "count").iloc[0]
    own = (model.doc_topic_.argmax(axis=1) == row["topic"]) & (np.arange(300) % 2 == row["side"])
    assert row["count"] == pytest.approx(
        corpus.counts[own, corpus.vocabulary.index(row["word"])].sum(), abs=2
    )


def test_what_has_no_wording_is_refused(model, corpus):
    with pytest.raises(InputError, match="gives words no topics"):
        wording(SAM(4, max_iter=2).fit(corpus), corpus, "side")
    with pytest.raises(InputError, match="2 to 100 groups"):
        wording(model, corpus[:50], "side")
