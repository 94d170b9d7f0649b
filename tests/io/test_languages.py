"""The right words in any language: stop lists, scripts without spaces, names, and code pages."""

import logging

import numpy as np
import pandas as pd
import pytest

from torchtopics import LDA, Corpus, EmbeddingTopics, analysis, load, read_corpus
from torchtopics.corpus.text.stop_lists import function_words, listed_languages
from torchtopics.models.shared.encoders import MULTILINGUAL_ENCODER, USUAL_ENCODER

ENGLISH = ["The ferry was late and the war was over", "We had the bread at the corner, and it was fresh"]
GERMAN = ["Die Fähre war spät und das Deck ist voll", "Das Brot wurde an der Ecke für uns gebacken"]
CHINESE = ["这个房间很干净，交通也方便。", "图书馆的环境很安静，但是座位太少了。"]
JAPANESE = [
    "温泉がとても気持ちよかったので、また泊まりたいと思いました。",
    "ごみが多かったのですが、掃除はしてありました。",
]


def numbered(texts, n=10):
    return [f"{text} {number}" for number in range(n) for text in texts]


def words(texts, **settings):
    return set(Corpus.from_texts(texts, **settings).vocabulary)


@pytest.mark.parametrize(
    ("language", "text", "subjects"),
    [
        ("es", "No hay trabajo ni empleo en este estado", "trabajo empleo estado"),
        ("fr", "L'état et la droite ont des avions", "état droite avions"),
        ("it", "Il lavoro dello stato non è per noi", "lavoro stato"),
        ("pt", "O trabalho do estado não foi para nós", "trabalho estado"),
        ("de", "Es wurde Arbeit gesucht und ist gefunden worden", "arbeit gesucht gefunden"),
        ("pl", "Nie ma pracy dla nas", "pracy"),
        ("ar", "قوة العمل في هذا اليوم", "قوة العمل اليوم"),
        ("zh", "我们的问题是服务", "问题 服务"),
    ],
)
def test_only_function_words_are_stopped(language, text, subjects):
    assert words([text], language=language) == set(subjects.split())


@pytest.mark.parametrize("language", listed_languages())
def test_every_list_stops_its_own_words(language):
    assert words([f"{' '.join(function_words(language)[:20])} zebra"], language=language) <= {
        "zebra",
        *"我们你",
    }


def test_a_published_list_is_still_there_by_name():
    assert words(["el trabajo y el paro"], language="es", stop_words="spanish") == {"paro"}


@pytest.mark.parametrize(
    ("texts", "language", "some"),
    [
        (CHINESE, "chinese", "房间 干净 交通 环境 座位"),
        (JAPANESE, "japanese", "温泉 ごみ 掃除"),
        (["배송이 너무 늦었어요 그리고 포장 불량"], "korean", "포장 불량"),
        (["ห้องพักสะอาดและอาหารอร่อย"], "thai", "สะอาด อาหาร อร่อย"),
    ],
)
def test_scripts_are_detected_and_divided_into_words(texts, language, some):
    corpus = Corpus.from_texts(texts)
    assert corpus.origin.settings.languages == (language,) and set(some.split()) <= set(corpus.vocabulary)
    assert not {"的", "间很", "ので", "した", "あり", "그리고", "และ"} & set(corpus.vocabulary)


def test_separated_words_stay_whole_but_separated_clauses_do_not(tmp_path):
    model = LDA(2, max_iter=2).fit(numbered(["这台 洗衣机 的 噪音 很 大 ， 快递员 也 不 及时"]))
    model.save(tmp_path / "model")
    assert {"洗衣机", "快递员"} <= set(model.vocabulary_) and load(
        tmp_path / "model"
    ).text_settings_.is_separated
    assert {"房间", "交通"} <= words(numbered(["房间很干净 交通很方便 房东很热情"]))


def test_a_functions_spaces_and_punctuation_are_no_words():
    assert words(numbered(["房间的灯，。！"], 1), tokenizer=list) == {"房", "间", "灯", "0"}


def test_several_languages_are_found_and_keep_each_others_subjects(tmp_path):
    corpus = Corpus.from_texts(numbered(ENGLISH, 30) + numbered(GERMAN, 5) + numbered(CHINESE, 3))
    assert corpus.origin.settings.languages == ("english", "german", "chinese")
    assert "war" in corpus.vocabulary and not {"das", "und", "the", "的"} & set(corpus.vocabulary)
    LDA(2, max_iter=2).fit(corpus).save(tmp_path / "model")
    assert load(tmp_path / "model").text_settings_ == corpus.origin.settings
    assert not {"das", "the"} & words(ENGLISH + GERMAN, language=["en", "German"])


def test_a_named_language_gets_a_warning_of_another(caplog):
    Corpus.from_texts(numbered(ENGLISH, 30) + numbered(GERMAN), language="english")
    assert "Set language=[english,german]" in caplog.text


def test_noise_names_and_code_are_no_further_language():
    rng = np.random.default_rng(0)
    noise = [
        " ".join("".join(rng.choice(list("adeilmnorstu"), rng.integers(2, 7))) for _ in range(12))
        for _ in range(200)
    ]
    names = numbered(["De la Hoya beat Van der Berg in Los Angeles, and it was the end of his career"])
    for texts in noise, numbered(ENGLISH) + names:
        assert Corpus.from_texts(texts).origin.settings.languages == ("english",)


def test_short_names_are_words_where_they_are_used_as_such(tmp_path):
    adverts = numbered(
        ["Our IT team writes C++, c# and R, and it helps us.", "Python/R skills for IT support"], 400
    )
    corpus = Corpus.from_texts(adverts)
    totals = dict(zip(corpus.vocabulary, corpus.word_totals, strict=True))
    assert [totals[name] for name in ("IT", "c++", "c#", "r")] == [800, 400, 400, 800]
    LDA(2, max_iter=2).fit(corpus).save(tmp_path / "model")
    assert analysis.document_table(load(tmp_path / "model"), ["IT R C++ owl it"])["unknown_share"][0] == 0.25
    assert words(numbered(["JUST DO IT NOW, said John R. Smith of R&D (C) about it"])) == {
        "said",
        "john",
        "smith",
    }


@pytest.mark.parametrize(
    ("texts", "settings", "encoder"),
    [
        (ENGLISH, {}, USUAL_ENCODER),
        (CHINESE, {}, MULTILINGUAL_ENCODER),
        (GERMAN, {"stop_words": False}, MULTILINGUAL_ENCODER),
        (ENGLISH * 3 + GERMAN, {}, MULTILINGUAL_ENCODER),
        (["ბორანი დააგვიანდა", "პური ახალია"], {}, MULTILINGUAL_ENCODER),  # which has no list
    ],
)
def test_the_default_encoder_follows_the_language_and_is_stored(
    texts, settings, encoder, monkeypatch, tmp_path
):
    used = []

    def encode(name, prompt, corpus, runtime, remember=False):
        used.append(name)
        return np.random.default_rng(0).normal(size=(len(corpus), 4))

    monkeypatch.setattr("torchtopics.models.shared.embedded.encode_texts", encode)
    EmbeddingTopics(2, max_iter=2).fit(Corpus.from_texts(numbered(texts), **settings)).save(
        tmp_path / "model"
    )
    load(tmp_path / "model").transform(ENGLISH)
    assert used == [encoder] * 2


def test_general_talk_is_marked_in_german():
    talk, match = "Leute sagen heute eigentlich gut einfach wirklich", "Trainer Spiel Tor Liga Verein Saison"
    corpus = Corpus.from_texts(numbered([talk, match], 40), language="de")
    model = LDA(2, alpha=0.1, random_state=0).fit(corpus)
    assert model.topic_marks_[model.predict([talk])[0]] == "general talk" and "" in model.topic_marks_


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Die Fähre war spät, und die Kabine größer"),
        ("cp1252", "The fare of £5 didn’t include the café"),
        ("cp1250", "A szállítás késő volt, de működik az eszköz"),
        ("cp1254", "Ürün güzel değil, kargo çok yavaş"),
        ("cp1251", "Паром опоздал на час"),
        ("cp932", "温泉がとても気持ちよかった①"),
        ("cp949", "배송이 너무 늦었어요"),
        ("gb18030", "这台洗衣机的噪音很大"),
    ],
)
@pytest.mark.parametrize("n_plain", [0, 20_000])
def test_a_code_page_is_recognised_wherever_it_first_shows(encoding, text, n_plain, tmp_path, caplog):
    (tmp_path / "a.txt").write_text("plain words here\n" * n_plain + f"{text}\n" * 5, encoding)
    assert read_corpus(tmp_path / "a.txt").origin.texts[-1] == text and "not all Unicode" in caplog.text


def test_a_stray_byte_spoils_no_other_line(tmp_path):
    line = "The ferry’s café was “late” again"
    (tmp_path / "a.txt").write_bytes(f"{line}\n".encode() * 9 + b"the caf\xe9 is shut\n")
    assert read_corpus(tmp_path / "a.txt").origin.texts == [line] * 9 + ["the café is shut"]


def test_an_accent_stored_in_two_ways_makes_one_group(tmp_path):
    towns = ["M\xe1laga", "Ma\u0301laga"]
    frame = pd.DataFrame({"text": ENGLISH, "town": towns, "label": towns})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for corpus in read_corpus(tmp_path / "a.csv"), Corpus.from_frame(frame):
        assert set(corpus.metadata["town"]) == set(corpus.labels) == {towns[0]}


def test_a_plot_takes_a_font_that_has_its_letters_or_says_so(tmp_path, caplog):
    from matplotlib import font_manager
    from matplotlib.text import Text

    figure = analysis.plot_tree(LDA(3, max_iter=5, random_state=0).fit(numbered(CHINESE + JAPANESE)))
    with caplog.at_level(logging.WARNING):
        figure.savefig(tmp_path / "tree.png")
    label = next(each for each in figure.findobj(Text) if not each.get_text().isascii())
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties([name])))
        for name in label.get_fontfamily()
    ]
    is_covered = all(any(font.get_char_index(ord(each)) for font in fonts) for each in label.get_text())
    assert is_covered != ("No installed font" in caplog.text)


@pytest.mark.parametrize(
    ("name", "kept", "stopped"),
    [
        ("german", "regierung polizei prozent", "wurde worden seien"),
        ("chinese", "房间 地铁 问题", "的 非常 间很"),
        ("japanese", "経済 国民 改革", "ます した あり"),
        ("turkish", "ürün kargo kaliteli", "bir çok için"),
    ],
)
def test_real_corpora(name, kept, stopped, data_dir):
    corpus = read_corpus(data_dir / "languages" / f"{name}.csv.gz")
    commonest = {corpus.vocabulary[column] for column in corpus.word_totals.argsort()[-100:]}
    assert corpus.origin.settings.language == name
    assert set(kept.split()) <= commonest and not set(stopped.split()) & set(corpus.vocabulary)
