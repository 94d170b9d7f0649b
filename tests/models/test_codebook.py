"""Seed words and examples steer topics, and cannot invent one."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from tests.support import TEXTS, planted
from torchtopics import LDA, PLSA, SAM, Checkpoint, Corpus, EmbeddingTopics, InputError, analysis, load

TRUTH = planted(600, 200, 6, 40, 0.03)
LABELS = TRUTH.corpus.labels
WORDS = np.array([*TRUTH.corpus.vocabulary, "rare"])
ROWS = sp.hstack([TRUTH.corpus.counts, (np.arange(600) % 100 == 0)[:, None].astype(int)]).toarray()
DOCUMENTS = [" ".join(np.repeat(WORDS, row)) for row in ROWS]
AXES = np.random.default_rng(0).normal(size=(len(WORDS), 64))


def encoder(texts):
    return np.array([[text.split().count(word) for word in WORDS] for text in texts]) @ AXES + 0.01


CORPUS = Corpus.from_texts(DOCUMENTS)
EMBEDDED = CORPUS.with_embeddings(ROWS @ AXES + 0.01)
EXAMPLES = {f"Subject {k}": [DOCUMENTS[row] for row in np.flatnonzero(k == LABELS)[:3]] for k in (4, 1)}
STEERED = [LDA(6), LDA(6, n_starts=1), LDA(6, method="cvb0"), EmbeddingTopics(6, encoder)]


@pytest.mark.parametrize("model", [*STEERED, PLSA(6)])
def test_a_rare_seed_makes_no_topic(model):
    model = clone(model).set_params(seed_words={"Rarities": ["rare"]}, seed_weight=1, random_state=0)
    with pytest.warns(UserWarning, match=r'no topic "Rarities".*rare \(6\)'):
        model.fit(EMBEDDED)
    assert "rare" not in model.top_words(10)[0] and "Rarities" not in model.topic_names_
    expected = model.fit_.sizes @ model.components_ * CORPUS.lengths.sum()
    assert expected[CORPUS.vocabulary.index("rare")] == pytest.approx(6, abs=1)
    assert "no topic" in model.report(EMBEDDED).html


@pytest.mark.parametrize("model", STEERED)
def test_examples_name_and_place_their_topics_and_are_not_stored(model, tmp_path):
    model = clone(model).set_params(seed_texts=EXAMPLES, random_state=0).fit(EMBEDDED)
    found = model.predict(EMBEDDED)
    assert (found[LABELS == 4] == 0).mean() > 0.9 and (found[LABELS == 1] == 1).mean() > 0.9
    model.save(tmp_path / "model")
    opened = load(tmp_path / "model")
    assert EXAMPLES["Subject 4"][0].encode() not in (tmp_path / "model").read_bytes()
    assert opened.topic_names_[:2] == list(EXAMPLES) and opened.seeding_ == model.seeding_
    assert opened.seed_texts is None and (opened.predict(EMBEDDED) == found).all()


def test_the_report_on_seed_words_is_a_count_of_the_texts():
    word = WORDS[(TRUTH.topics[2] - TRUTH.topics.mean(axis=0)).argmax()]
    model = LDA(6, seed_words={"Third": [word]}, random_state=0).fit(CORPUS)
    (outcome,), typical = model.seeding_, analysis.typical_documents(model, CORPUS, "Third", 20)
    assert outcome.frequencies == {word: " ".join(DOCUMENTS).split().count(word)}
    assert outcome.found and outcome.n_holding == sum(word in text.split() for text in typical["text"])


def test_examples_of_the_corpus_need_no_encoder_and_others_do():
    model = EmbeddingTopics(6, seed_texts=EXAMPLES, random_state=0).fit(EMBEDDED)
    assert model.weights_ == pytest.approx(model.doc_topic_.mean(axis=0), abs=0.01)
    assert model.transform(EMBEDDED) == pytest.approx(model.doc_topic_, abs=1e-3)
    with pytest.raises(InputError, match="is not in the corpus"):
        EmbeddingTopics(6, seed_texts={"A": "w1 w2"}).fit(EMBEDDED)


def test_a_description_of_an_absent_subject_gets_no_name():
    with pytest.warns(UserWarning, match='no topic "Rarities"'):
        model = EmbeddingTopics(6, encoder, seed_texts={"Rarities": "rare"}, random_state=0).fit(EMBEDDED)
    assert not any(model.fit_.given_names)


def test_words_and_examples_go_together_through_a_pipeline_and_a_merge():
    model = LDA(3, seed_words={"Ice": "puck"}, seed_texts={"Sky": "rocket orbit", "Ice": ["goalie"]})
    with_labels = make_pipeline(clone(model).set_params(n_topics=2, random_state=0)).fit(TEXTS, range(40))[0]
    assert with_labels.topic_names_ == ["Ice", "Sky"] and "puck" in with_labels.top_words(4)[0]
    merged = with_labels.merge_topics([0, 1])
    assert (merged.seed_words, merged.seed_texts) == ({"Ice": ["puck"]}, {"Ice": ["goalie", "rocket orbit"]})
    assert [(each.topic, each.name) for each in with_labels.drop_topics(0).seeding_] == [(0, "Sky")]


def test_a_checkpoint_resumes_only_with_its_examples(tmp_path):
    model, path = LDA(6, seed_texts=EXAMPLES, max_iter=12, random_state=0), tmp_path / "checkpoint"
    stopping = [Checkpoint(path, every_seconds=0), lambda progress: progress.iteration == 5]
    clone(model).set_params(callbacks=stopping).fit(CORPUS)
    assert (clone(model).fit(CORPUS, resume=path).components_ == clone(model).fit(CORPUS).components_).all()
    with pytest.raises(InputError, match="other seed_texts"):
        model.set_params(seed_texts={"Other": "w1"}).fit(CORPUS, resume=path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed_texts": ["a text"]}, "must be a dict"),
        ({"seed_texts": {"A": ["", None]}}, "nothing for the topic 'A'"),
        ({"seed_texts": {"A": "puck", " A": "ice"}}, "a name of its own"),
        ({"seed_texts": {"A": "zebra"}}, "No word of the seed texts for 'A'"),
        ({"seed_texts": {"A": "puck"}, "seed_words": [["ice"]]}, "must be a dict, so that"),
        ({"seed_texts": dict.fromkeys("ABC", "puck")}, "3 topics, but n_topics is 2"),
    ],
)
def test_a_wrong_codebook_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        LDA(2, **settings).fit(TEXTS)


def test_a_seed_of_several_words_needs_them_all():
    with pytest.warns(UserWarning, match="not in the vocabulary: birthday puck"):
        seeds = [["birthday puck", "goalie", "rocket orbit"]]
        frequencies = LDA(2, seed_words=seeds, random_state=0).fit(TEXTS).seeding_[0].frequencies
    both = sum("rocket" in text and "orbit" in text for text in TEXTS)
    assert (frequencies["birthday puck"], frequencies["rocket orbit"]) == (0, both)


def test_examples_that_share_one_word_with_the_corpus_find_nothing():
    with pytest.warns(UserWarning, match='no topic "Salads"'):
        LDA(2, seed_texts={"Salads": "rocket with walnuts, pears and cheese"}, random_state=0).fit(TEXTS)


def test_in_a_warm_start_seeds_go_to_the_topics_of_their_names():
    model = EmbeddingTopics(6, encoder, seed_texts=EXAMPLES, random_state=0, warm_start=True).fit(EMBEDDED)
    before = model.predict(EMBEDDED)
    model.set_params(seed_texts=dict(reversed(EXAMPLES.items()))).fit(EMBEDDED)
    assert model.topic_names_[:2] == list(EXAMPLES) and (model.predict(EMBEDDED) == before).mean() > 0.98
    with pytest.raises(InputError, match="'Subject 1' is topic 1"):
        model.set_params(seed_texts={"Subject 1": "w1"}).fit(EMBEDDED)


def test_a_rare_seed_has_in_sam_the_weight_that_the_texts_give_it():
    column = CORPUS.vocabulary.index("rare")
    with pytest.warns(UserWarning, match="no topic"):
        seeded = SAM(6, seed_words=[["rare"]], random_state=0).fit(CORPUS).components_[0, column]
    assert seeded < SAM(6, random_state=0).fit(CORPUS).components_[:, column].max() + 0.003
