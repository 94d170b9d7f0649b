import doctest
import unicodedata

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from tests.support import TEXTS
from torchtopics import LDA, Corpus, InputError, load, read_corpus
from torchtopics.corpus import corpus as corpus_module
from torchtopics.models import lda, movmf, plsa, sam


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("हिन्दी भाषा और किताबें", {"language": "hi"}, ["किताबें", "भाषा", "हिन्दी"]),
        (f"Résumé {unicodedata.normalize('NFD', 'résumé')} ＲÉＳＵＭÉ", {}, ["résumé"]),
        ("机器学习 GPU加速", {"language": None}, ["gpu", "加速", "学习", "机器"]),
        ("Die Straße und die STRASSEN", {"language": "German", "stem": True}, ["strass"]),
        ("IŞIK ışık İzmir", {"language": "tr"}, ["izmir", "ışık"]),
        ("Don't take 42 p53 x-rays", {}, ["p53", "rays", "take"]),
        ("The cat", {"stop_words": ["CAT"]}, ["the"]),
        ("New York|the|Paris", {"tokenizer": lambda text: text.split("|")}, ["New York", "Paris"]),
        ("e-mail won't stop COVID-19", {"stop_words": ["E-mail", "won't", "covid-19"]}, ["stop"]),
        ("The cat and dog", {"extra_stop_words": ["Cat"]}, ["dog"]),
        ("The system's interest bill", {"stop_words": True}, ["bill", "interest", "system"]),
        ("Jusqu’à l'aube, lorsqu'il neige", {"language": "fr"}, ["aube", "neige"]),
        ("Quest'estate nell'isola", {"language": "it", "stop_words": False}, ["estate", "isola"]),
        ("Konya'daki şey nasıl, Van’ın gölü", {"language": "tr"}, ["gölü", "konya", "van"]),
        ("إلى الكتاب أو الكِتَابُ أن الكتـــاب", {"language": "ar"}, ["الكتاب"]),
        ("Jeśli każdy kot", {"language": "pl"}, ["kot"]),
        ("Ők előtt macska", {"language": "hu"}, ["macska"]),
        ("Și după pisică", {"language": "ro"}, ["pisică"]),
        ("Αυτή είναι γάτα της", {"language": "el"}, ["γάτα"]),
        ("אבל חתול", {"language": "he"}, ["חתול"]),
        (
            '<p class="x">Caf&eacute;&nbsp;tea</p><script>a<b</script> @bob http://x.org/y',
            {"clean": True},
            ["café", "tea"],
        ),
        ("cost < price and gain > loss", {"clean": True}, ["cost", "gain", "loss", "price"]),
    ],
)
def test_words(text, options, words):
    assert Corpus.from_texts([text], **options).vocabulary == words


@pytest.mark.parametrize("pruning", [{}, {"min_df": 11}, {"max_df": 0.3}])
def test_counts_match_scikit_learn_across_chunks(pruning, monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 130)
    vectorizer, corpus = CountVectorizer(stop_words="english", **pruning), Corpus.from_texts(TEXTS, **pruning)
    assert (vectorizer.fit_transform(TEXTS) != corpus.counts).nnz == 0
    assert list(vectorizer.get_feature_names_out()) == corpus.vocabulary


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (TEXTS, {"min_df": 99}, "min_df=99 drops"),
        (["cat", "cat"], {"max_df": 0.4}, "max_df=0.4 drops"),
        (["the of"], {}, "stop_words"),
        (["1 2"], {}, "drops numbers"),
        ([], {}, "no documents"),
        (TEXTS, {"language": "klingon"}, "not known"),
        (TEXTS, {"language": "zh", "stem": True}, "no stemmer"),
        (TEXTS, {"ids": [1]}, "ids has 1"),
        (TEXTS, {"extra_stop_words": "cat"}, "must be a list"),
        (["cat", 3], {}, "must be a string"),
    ],
)
def test_the_error_names_the_cause(texts, options, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_texts(texts, **options)


def test_a_models_text_settings_read_other_texts_alike():
    model = LDA(1, max_iter=1).fit(
        Corpus.from_texts(["Les chats"], language="fr", stem=True, extra_stop_words=["chien"])
    )
    assert Corpus.from_texts(["les chats du chien"], text_settings=model.text_settings_).vocabulary == [
        "chat"
    ]


def test_the_notice_names_the_commonest_stop_words(caplog):
    with caplog.at_level("INFO"):
        Corpus.from_texts(["of the bill, and the interest, the interest of cats"])
    assert "3 stop words (the, of, and)" in caplog.text


def test_a_stem_is_shown_as_its_commonest_word(tmp_path):
    corpus = Corpus.from_texts(["energies, energy and energy"], stem=True)
    LDA(1, max_iter=2).fit(corpus).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.top_words(1) == [model.vocabulary_] == [["energi"]]
    assert ">energy<" in model._html_repr()


@pytest.mark.parametrize("module", [corpus_module, lda, plsa, sam, movmf])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


LANGUAGES = {
    "german": "Die Fähre kam zu spät, aber das Essen auf dem Schiff war sehr gut und wir hatten viel Platz.",
    "french": "Le bateau est arrivé en retard, mais nous avons très bien mangé dans une salle avec vue.",
    "russian": "Паром опоздал, но мы были очень довольны, потому что это было только один раз.",
    "english": "The ferry was late, but we had a very good meal on board and there was room for all of us.",
}


@pytest.mark.parametrize("written", LANGUAGES)
@pytest.mark.parametrize("setting", [*LANGUAGES, "none"])
def test_another_language_is_named(written, setting, caplog):
    Corpus.from_texts([LANGUAGES[written]] * 3, language=setting)
    assert (
        (f"Set language={written}" in caplog.text) == bool(caplog.text) == (setting not in (written, "none"))
    )


@pytest.mark.parametrize("written", LANGUAGES)
@pytest.mark.parametrize(
    "options", [{}, {"clean": False, "stem": True, "extra_stop_words": ["Essen", "on board"]}]
)
def test_by_default_texts_are_read_as_if_their_language_were_given(written, options, tmp_path, caplog):
    texts = [LANGUAGES[written]] * 3
    (path := tmp_path / "texts.txt").write_text("\n".join(texts), "utf-8")
    told = Corpus.from_texts(texts, language=written, **options)
    built, reused = (read_corpus(path, cache=tmp_path / "cache", **options) for _ in range(2))
    for corpus in Corpus.from_texts(texts, **options), read_corpus(path, **options), built, reused:
        assert corpus.vocabulary == told.vocabulary and corpus.origin.settings == told.origin.settings
    assert not caplog.text


def test_the_language_that_is_found_reads_the_months():
    corpus = Corpus.from_texts([LANGUAGES["german"]] * 2, metadata={"date": ["5. März 2019", "24. Mai 2019"]})
    assert list(corpus.metadata["date"].dt.month) == [3, 5]


@pytest.mark.parametrize("stop_words", [False, ["die"], "english"])
def test_a_stop_list_of_your_choice_leaves_the_language_english(stop_words):
    corpus = Corpus.from_texts([LANGUAGES["german"]], stop_words=stop_words)
    assert corpus.origin.settings.language == "english" and "aber" in corpus.vocabulary


def test_a_very_long_text_is_read_in_pieces_with_the_same_result(monkeypatch):
    text = " ".join(LANGUAGES.values())
    expected = Corpus.from_texts(["owl", text, "", text])
    monkeypatch.setattr("torchtopics.corpus.text.lexicon._NUMBERED_TOGETHER", 9)
    monkeypatch.setattr("torchtopics.corpus.text.lexicon._LONGEST_PART", 7)
    assert Corpus.from_texts(["owl", text, "", text]).fingerprint == expected.fingerprint
