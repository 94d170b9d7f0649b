"""The report, driven in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
import Stemmer

from tests.support import planted, two_groups
from torchtopics import LDA, SAM, Corpus, analysis
from torchtopics.experiment.config.names import NamesFile
from torchtopics.report.page import Report

ENGLISH = [
    "The probability of scaling is probably small, and prob is short for probabilities",
    "Scales and scaled probabilities are useful for health care",
    "Pass the password to us, since users use passwords and passing is used",
    "A user passes a password when using health care",
] * 5
GERMAN = ["Die Häuser der Straße sind größer als das Haus", "Bäume und ein Baum wachsen in Wäldern"] * 5


def stemmed(texts, language):
    corpus = Corpus.from_texts(texts, language=language, stem=True, phrases=["health care"])
    return LDA(2, n_chains=4, random_state=0).fit(corpus), corpus


def searched(page, text):
    page.fill("#query", text)
    return page.inner_text("#found")


def chosen(page):
    return int(page.inner_text("#name").split()[1])


@pytest.fixture(scope="module")
def many():
    corpus = planted(200, 300, 30).corpus
    return LDA(60, max_iter=10, random_state=0).fit(corpus).report(corpus)


@pytest.mark.parametrize(("texts", "language"), [(ENGLISH, "english"), (GERMAN, "german")])
def test_search_agrees_with_the_real_stemmer(visit, texts, language):
    model, corpus = stemmed(texts, language)
    page, stem = visit(model.report(corpus)), Stemmer.Stemmer(language).stemWord
    for word in sorted(set(re.findall(r"\w\w+", " ".join(texts))) - {"health", "care"}):
        message = searched(page, word.upper())
        if word.casefold() in model.text_settings_.stop_words:
            assert "a stop word" in message and not page.locator("#list button").count()
            continue
        assert stem(re.search("of “(.*?)”", message)[1]) == stem(word.casefold()), word
        weights = model.components_[
            :, model.vocabulary_.index(stem(word.casefold()))
        ] * model.doc_topic_.mean(0)
        assert weights[chosen(page)] > 0.98 * weights.max()


def test_several_words_phrases_and_beginnings(visit):
    model, corpus = stemmed(ENGLISH, "english")
    page = visit(model.report(corpus))
    message = searched(page, "the Health  care, scaling zebras")
    assert re.search(r"of “health_care”, “scal\w+”\..* “the”: a stop word.* “zebras”: not among", message)
    assert "not among" in searched(page, "zebr") and not page.locator("#list button").count()
    assert "Did you mean" in searched(page, "passw")
    page.click("#found .word")
    assert page.input_value("#query") == "password"
    marked = {word.lower() for word in page.locator("#documents mark").all_inner_texts()}
    assert {"passwords", "health", "care"} <= marked and "us" not in marked
    assert page.locator("#documents article").count() == 4


def test_a_script_without_spaces_is_searched_by_its_words(visit):
    texts = ["東京大学の研究", "京都の天気予報"] * 5
    page = visit(LDA(2, random_state=0).fit(texts).report(texts))
    assert "“東京”, “大学”." in searched(page, "東京大学")


def test_negative_bars_have_the_positive_ones_scale(visit):
    corpus = planted().corpus
    model = SAM(4, random_state=0).fit(corpus)
    page, topic = visit(model.report(corpus), "#1"), model.components_[1]
    widths = [
        page.locator(f"#{part} .bar i:last-child").nth(place).bounding_box()["width"]
        for part, place in (("words", 0), ("negative", 0))
    ]
    assert widths[1] / widths[0] == pytest.approx(-topic.min() / topic.max(), abs=0.01)


def test_themes_open_into_their_topics(visit):
    corpus = planted(200, 300, 12).corpus
    model = LDA(12, max_iter=10, random_state=0).fit(corpus).set_themes(3, {0: "<b>First</b>"})
    page, themes = visit(model.report(corpus)), analysis.theme_table(model, corpus)
    assert page.locator("#list summary").count() == 3 and not page.locator("#list .topic:visible").count()
    first = page.locator("#list details", has_text="<b>First</b>")
    assert float(first.inner_text().partition("%")[0]) == pytest.approx(100 * themes["share"][0], abs=0.06)
    first.locator("summary").click()
    assert list(map(int, page.locator("#list .topic:visible b").all_inner_texts())) == themes["topics"][0]
    page.evaluate(f"location.hash = '#{themes['topics'][1][0]}'")
    page.locator(f'#list [data-topic="{themes["topics"][1][0]}"]').wait_for()
    assert page.input_value("#retheme") == themes["name"][1]


def test_links_history_and_keys(visit, many):
    page = visit(many, "#map")
    order = [int(each) for each in page.locator("#list b").all_text_contents()]
    assert chosen(page) == order[0] and len(order) == 60
    page.evaluate(f"location.hash = '#{order[-1]}'")
    page.locator(f"#name:text-is('Topic {order[-1]}')").wait_for()
    box, frame = (page.locator(each).bounding_box() for each in ('#list [aria-current="true"]', "#list"))
    assert frame["y"] <= box["y"] <= frame["y"] + frame["height"] - box["height"] + 1
    page.click("#list summary >> nth=0")
    page.click(f'#list [data-topic="{order[3]}"]')
    for key in "ArrowDown", "ArrowDown", "ArrowUp":
        page.keyboard.press(key)
    assert chosen(page) == order[4] and page.url.endswith(f"#{order[4]}")
    for topic in order[3], order[-1]:
        page.go_back()
        page.locator(f"#name:text-is('Topic {topic}')").wait_for()


def test_the_slider_and_its_words_agree_after_leaving_and_returning(visit, many):
    page = visit(many, "#5")
    words = {"10": page.inner_text("#words")}
    page.fill("#relevance", "0")
    words["0"] = page.inner_text("#words")
    page.goto("about:blank")
    page.go_back()
    assert words["0"] != words["10"] and page.inner_text("#words") == words[page.input_value("#relevance")]


def test_on_a_phone_a_tap_shows_its_topic(visit, many):
    page = visit(many, viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    page.tap("#list summary >> nth=0")
    page.tap("#list button >> nth=2")
    assert 0 <= page.locator("#name").bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_typed_on_the_page_reach_the_model(visit, tmp_path):
    model, corpus = stemmed(ENGLISH, "english")
    page, name, other = (
        visit(model.report(corpus), "#1"),
        '=Ünï, "x" <img src=x onerror=alert(1)>',
        model.topic_names_[0],
    )
    page.fill("#rename", name)
    assert name in page.inner_text("#list") and not page.locator("img").count()
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "names.csv")
    assert pd.read_csv(tmp_path / "names.csv")["name"][1] == f"'{name}"
    NamesFile(str(tmp_path / "names.csv")).apply(model)
    assert model.topic_names_ == [other, name]


def test_shares_and_effects_are_those_of_the_tables(visit):
    corpus = two_groups(200).corpus
    corpus.metadata = corpus.metadata.assign(
        date=pd.to_datetime(np.repeat(["2001", "2002", "2003", "2004"], 50))
    )
    model = LDA(4, covariates="group + date", max_iter=40, random_state=0).fit(corpus)
    page = visit(model.report(corpus, by=["group", "date"]), "#2")
    hints = page.locator(".shares title, .effects title").all_text_contents()
    found = [
        [float(each) for each in re.search(r": (\S+?)(?:%| points), from (\S+) to (\S+)", hint).groups()]
        for hint in hints
    ]
    tables = [
        analysis.prevalence(model, corpus, by).rename(columns={"share": "estimate"})
        for by in ("group", "date")
    ]
    tables.append(analysis.effects(model, corpus, "group + date").query("term != 'Intercept'"))
    expected = pd.concat(tables).query("topic == 2")[["estimate", "low", "high"]].to_numpy()
    assert np.array(found) == pytest.approx(100 * expected, abs=0.006) and hints[2].startswith("2001:")
    assert hints[-2].startswith("b, against a:") and "different documents as independent" in page.inner_text(
        ".effects"
    )
    assert page.locator(".predictions polyline").count() == 2  # the formula makes their gap constant
    words = analysis.top_words(model, corpus, "group").query("topic == 2")["words"].iloc[0]
    assert page.locator(".wording summary").first.inner_text() == f"a {', '.join(words)}"
    assert "regressions of each topic's share on group + date" in page.inner_text("#methods")


def test_it_works_in_a_notebooks_frame(visit, many):
    frame = visit(Report(many._repr_html_())).frame_locator("iframe")
    frame.locator('#list details:has([data-topic="7"]) summary').click()
    frame.locator('#list [data-topic="7"]').click()
    assert frame.locator("#name").inner_text() == "Topic 7"
