import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchtopics import LDA, Corpus, Ranker, load, read_corpus
from torchtopics.corpus.text import phrases
from torchtopics.corpus.text.settings import spelled

RNG = np.random.default_rng(0)
PARTS = ["Health care", "the bills of rights", "storms. Harbours"]
TEXTS = [" ".join([*(f"w{n}" for n in RNG.integers(200, size=8)), PARTS[i % 3]]) for i in range(90)]


def joined(corpus):
    return [word for word in corpus.vocabulary if "_" in word]


def test_phrases_are_learned_within_clauses_and_never_end_in_a_stop_word():
    corpus = Corpus.from_texts(TEXTS, phrases=True)
    assert joined(corpus) == ["bills_of_rights", "health_care"] and "health" not in corpus.vocabulary
    assert corpus.word_totals[corpus.vocabulary.index("health_care")] == 30


def test_the_result_is_the_same_in_small_runs_and_on_disk(monkeypatch, tmp_path):
    expected = Corpus.from_texts(TEXTS, phrases=True, stem=True)
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 200)
    monkeypatch.setattr(phrases, "_MOST_PAIRS", 150)
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    for _ in "built", "reused":
        corpus = read_corpus(tmp_path / "a.txt", phrases=True, stem=True, cache=tmp_path / "cache")
        assert (
            corpus.fingerprint == expected.fingerprint and corpus.origin.settings == expected.origin.settings
        )
        assert spelled(joined(corpus), corpus.origin.settings) == ["bills_of_rights", "health_care"]


def test_a_model_repeats_its_phrases_and_cleaning(tmp_path):
    corpus = Corpus.from_texts(TEXTS, phrases=True, clean=True, stem=True)
    LDA(3, max_iter=5, seed_words=[["health care"]]).fit(corpus).save(tmp_path / "model")
    model, counts = load(tmp_path / "model"), np.zeros((1, corpus.shape[1]))
    counts[0, corpus.vocabulary.index("health_care")] = 1
    assert np.array_equal(model.transform(["<w1 id=1>HEALTH <b>cares</b> @w2"]), model.transform(counts))


def test_a_users_phrases_may_hold_numbers_and_the_longest_wins():
    own = ["new york", "New York City", "covid-19", "york_minster"]
    corpus = Corpus.from_texts(["New York City, COVID-19, covid 20", "new", "York Minster"], phrases=own)
    assert corpus.vocabulary == ["covid", "covid_19", "new", "new_york_city", "york_minster"]


WORD = st.sampled_from(["ant", "bee", "cod"])


@given(st.lists(st.lists(WORD, min_size=1), min_size=1), st.lists(st.lists(WORD, min_size=2, max_size=3)))
def test_joining_is_replacing_one_phrase_after_another(documents, own):
    corpus = Corpus.from_tokens(documents, phrases=own)
    for document, row in zip(documents, corpus.counts.toarray(), strict=True):
        text = f" {'  '.join(document)} "
        for phrase in sorted(own, key=len, reverse=True):
            text = text.replace(f" {'  '.join(phrase)} ", f" {'_'.join(phrase)} ")
        assert sorted(text.split()) == list(np.repeat(corpus.vocabulary, row))


def test_the_state_of_the_union(data_dir):
    corpus = read_corpus(data_dir / "sotu" / "passages.csv.gz", phrases=True)
    found, stop_words = joined(corpus), set(corpus.origin.settings.stop_words)
    assert {"health_care", "social_security", "united_states"} <= set(found)
    assert not stop_words & {word.split("_")[end] for word in found for end in (0, -1)}


@pytest.mark.parametrize("mark", ["।", "،", "؟", "\uff01", "»", "…", "\n\n", "\r\n \r\n"])
def test_no_phrase_crosses_the_end_of_a_clause(mark):
    texts = [text.replace(". ", mark) for text in TEXTS]
    assert joined(Corpus.from_texts(texts, phrases=True)) == ["bills_of_rights", "health_care"]


@pytest.mark.parametrize("stem", [False, True])
def test_a_word_finds_the_texts_that_hold_it_within_a_phrase(stem):
    corpus = Corpus.from_texts([*TEXTS, "w1 w2 care"], phrases=True, stem=stem)
    ranker = Ranker(LDA(3, max_iter=20, random_state=0).fit(corpus), corpus, lam=0)  # the topics are noise
    with_phrase = {str(row) for row in range(0, 90, 3)}
    assert set(ranker.rank("care", 31)["id"]) == {*with_phrase, "90"}
    assert set(ranker.rank("health", 30)["id"]) == set(ranker.rank("health care", 30)["id"]) == with_phrase


@pytest.mark.parametrize("min_df", [1, 3])
@pytest.mark.parametrize("n_chains", [1, 8])
def test_a_search_for_one_word_ranks_every_text_that_holds_it_first(min_df, n_chains):
    with_phrase = [f"w{n}, solar panels, roof, installer, bill" for n in range(6)]
    alike = [f"roof, installer, bill, w{n}" for n in range(20)]
    alone = "a solar eclipse, " + ", ".join(TEXTS[:5])
    corpus = Corpus.from_texts([*with_phrase, alone, *alike, *TEXTS], phrases=True, min_df=min_df)
    assert "solar_panels" in corpus.vocabulary
    model = LDA(4, n_chains=n_chains, max_iter=20, random_state=0).fit(corpus)
    assert sorted(Ranker(model, corpus).rank("solar", 7)["id"]) == list("0123456")


@pytest.mark.parametrize("option", ["stop_words", "extra_stop_words"])
@pytest.mark.parametrize("phrases", [False, True])
def test_a_stop_phrase_leaves_its_words_elsewhere(option, phrases, tmp_path):
    texts = ["Owl sightings. Terms Of Use apply", "Use terms sparingly, follow-up", "follow owl e-mail"] * 9
    corpus = Corpus.from_texts(texts, phrases=phrases, **{option: ["terms of use", "follow-up", "e-mail"]})
    LDA(2, max_iter=2).fit(corpus).save(tmp_path / "model")
    again = Corpus.from_texts(texts, text_settings=load(tmp_path / "model").text_settings_)
    for each in corpus, again:
        found = ["_".join(np.repeat(each.vocabulary, row)).split("_") for row in each.counts[:3].toarray()]
        assert list(map(sorted, found)) == [
            ["apply", "owl", "sightings"], ["sparingly", "terms", "use"], ["follow", "owl"],
        ]  # fmt: skip
