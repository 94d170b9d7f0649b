"""What a reader does with the page: naming, searching, the keyboard, a phone and the documents' map."""

import logging
import warnings

import numpy as np
import pandas as pd
import pytest

from tests.report.test_in_browser import chosen, searched
from tests.support import planted, two_groups
from torchtopics import LDA, Corpus, analysis
from torchtopics.errors import MachineWarning
from torchtopics.report.cautions import gathering_cautions
from torchtopics.report.page import Report

PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
SCORES = {
    "map": 0.6,
    "bm25_feedback_map": 0.5,
    "bm25_feedback_p_value": 0.01,
    "bm25_feedback_ndcg_cut_10": 0.4,
}
NAME = '</script><!-- Ünï & "co"'


@pytest.fixture(scope="module")
def fitted():
    corpus = planted(200, 300, 30).corpus
    corpus.metadata = {"party": ["left", "right"] * 100, "secret": [f"p{n}@mail" for n in range(200)]}
    return LDA(45, max_iter=10, random_state=0).fit(corpus), corpus


@pytest.fixture(scope="module")
def report(fitted):
    return fitted[0].report(fitted[1], by="party", map=True, metrics=SCORES)


def test_names_outlast_a_reload_and_travel_in_a_copy(visit, report, fitted, tmp_path):
    page = visit(report, "#3")
    page.fill("#rename", NAME)
    page.reload()
    assert page.input_value("#rename") == NAME
    with page.expect_download() as download:
        page.click("#copy")
    download.value.save_as(tmp_path / "copy.html")
    page.fill("#rename", "")
    page.reload()
    assert page.input_value("#rename") == fitted[0].topic_names_[3]

    sent = visit(Report((tmp_path / "copy.html").read_text("utf-8")), "#3")  # in another browser
    assert sent.input_value("#rename") == NAME and sent.locator("#list .topic").count() == 45
    assert sent.locator("#metrics tr").count() == page.locator("#metrics tr").count()
    assert "name of the first topic matches" in searched(sent, "ÜNÏ") and sent.locator(
        "#list b"
    ).all_inner_texts() == ["3"]


def test_a_frame_that_cannot_keep_names_says_so(visit, report):
    frame = visit(Report(report._repr_html_())).frame_locator("iframe")
    frame.locator("#rename").fill("Mine")
    assert "cannot keep your names" in frame.locator("#naming").inner_text()


def test_search_lists_every_topic_that_shows_the_word(visit, report, fitted):
    page, firsts = visit(report), [words[0] for words in fitted[0].top_words(1)]
    for word in set(firsts):
        searched(page, word)
        found = set(map(int, page.locator("#list b").all_inner_texts()))
        assert found >= {k for k, top in enumerate(fitted[0].top_words(10)) if word in top}
    assert "Type letters" in searched(page, "???") and page.locator("#list .topic").count() == 45


def test_search_finds_a_words_other_forms(visit):
    texts = ["vaccination clinic doctor", "vaccinations school children", "rocket orbit launch"] * 8
    model = LDA(3, n_chains=4, random_state=0).fit(texts)
    page = visit(model.report(texts))
    assert "“vaccination”" in searched(page, "vaccinated") and page.locator("#list .topic").count() >= 2
    assert "of “rocket”" in searched(page, "Rockets") and chosen(page) == model.predict(["rocket"])[0]


def test_the_keyboard_reaches_the_slider_soon_and_keeps_its_place(visit, report):
    page = visit(report, "#5")
    page.keyboard.press("ArrowDown")
    assert chosen(page) == 5
    page.focus("#query")
    stops = []
    while not stops or stops[-1] != "relevance":
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.id || document.activeElement.dataset.topic"))
    assert stops == ["by-theme", "5", "rename", "retheme", "relevance"]
    for button in "#similar button", "#words button":
        page.locator(button).first.press("Enter")
        assert page.evaluate("document.activeElement.tagName") != "BODY"


def test_a_link_to_a_topic_that_is_not_there_says_so(visit, report):
    page = visit(report, "#999")
    assert "There is no topic 999" in page.inner_text("#missing")
    page.locator("#similar button").first.click()
    assert not page.inner_text("#missing")


def test_a_phone_shows_the_linked_topic_and_readable_charts(visit, report):
    page = visit(report, "#40", **PHONE)
    assert 0 <= page.locator("#name").bounding_box()["y"] < 100
    sizes = page.evaluate(
        "[...document.querySelectorAll('svg text')].map("
        "(each) => parseFloat(getComputedStyle(each).fontSize) * each.getScreenCTM().a)"
    )
    card, table = (page.locator(each).bounding_box() for each in ("#results", "#results table"))
    assert min(sizes) >= 11 and table["x"] + table["width"] <= card["x"] + card["width"] <= 390


def test_charts_and_documents_say_which_period_group_and_value(visit):
    corpus = two_groups(200).corpus
    corpus.metadata = corpus.metadata.assign(
        date=pd.to_datetime([f"{1900 + n // 2}-03-01" for n in range(200)])
    )
    model = LDA(4, max_iter=20, random_state=0).fit(corpus)
    page = visit(model.report(corpus, by=["group", "date"]), "#1")
    by_group, by_date = (
        analysis.prevalence(model, corpus, by).query("topic == 1") for by in ("group", "date")
    )
    assert page.locator(".shares .value").all_text_contents() == [f"{each:.2%}" for each in by_group["share"]]
    peak = by_date.loc[by_date["share"].idxmax()]
    assert f"Each dot is a decade. It is highest in the {peak['date'].year}s" in page.inner_text(".peak")
    about = page.locator("#documents .quiet").first.inner_text()
    row = corpus.metadata.iloc[int(about.split("id ")[1])]
    assert f"group: {row['group']} · date: {row['date']:%Y-%m-%d}" in about and "noise" not in about


def test_the_map_shows_a_documents_text_and_leads_to_its_topic(visit, report, fitted):
    page, points = visit(report), analysis.document_map(*fitted)
    dot = page.locator("#dots circle").nth(7)
    dot.click(force=True)
    shown = page.inner_text("#pointed")
    assert (
        f"id {points['id'][7]} ·" in shown
        and points["text"][7] in shown
        and chosen(page) == points["topic"][7]
    )
    assert page.locator("#colours .key").count() == points["theme"].nunique() and "@mail" not in report.html


def test_warnings_about_the_findings_are_on_the_page(visit):
    corpus = Corpus.from_texts(["cats purr", "rockets orbit", "the"] * 8, metadata={"group": list("ab") * 12})
    page = visit(LDA(2, max_iter=4).fit(corpus).report(corpus, by="group"))
    assert "8 documents with no known words are left out" in page.inner_text("#cautions")


def test_warnings_about_the_machine_are_not_and_all_are_still_shown(caplog):
    with pytest.warns(UserWarning) as shown, gathering_cautions() as cautions:
        warnings.warn("slow", MachineWarning, stacklevel=1)
        logging.getLogger("torchtopics.io.embedding_cache").warning("no cache")
        logging.getLogger("torchtopics.io.files").warning("cut")
    assert cautions == ["cut"] and len(shown) == 1 and caplog.messages == ["no cache", "cut"]
    assert np.all([type(each).__name__ != "Cautions" for each in logging.getLogger("torchtopics").handlers])


def test_each_chart_names_its_topic_and_the_list_stays_beside_it(visit, report, fitted):
    page = visit(report, "#3")
    page.fill("#rename", "Mine")
    assert set(page.locator(".subject").all_inner_texts()) == {"Topic 3: Mine"}
    page.fill("#rename", "")
    page.focus("#query")
    assert page.input_value("#rename") == fitted[0].topic_names_[3]
    page.evaluate("scrollBy(0, document.getElementById('name').getBoundingClientRect().bottom + 100)")
    assert page.locator("#name").bounding_box()["y"] < 0 < page.locator("#query").bounding_box()["y"]


def test_search_finds_the_start_of_a_name_and_ignores_a_possessive(visit):
    texts = ["vaccination clinic doctor", "rocket orbit launch"] * 8
    model = LDA(2, n_chains=4, random_state=0).fit(texts)
    page = visit(model.report(texts))
    for query, word in ("vacc", "clinic"), ("rocket's", "rocket"):
        assert "not among" not in searched(page, query) and chosen(page) == model.predict([word])[0]


@pytest.mark.parametrize(("formula", "is_free"), [("group + age", False), ("group * age", True)])
def test_a_gap_is_charted_only_if_the_formula_lets_it_change(visit, formula, is_free):
    corpus = two_groups(100).corpus
    corpus.metadata = corpus.metadata.assign(age=np.arange(100) // 2)
    page = visit(LDA(4, max_iter=10, random_state=0).fit(corpus).report(corpus, formula=formula))
    shown = page.inner_text("#findings")
    assert ("The gap between groups" in shown, "assumes so" in shown) == (is_free, not is_free)


def test_groups_that_do_not_overlap_are_not_called_parallel(visit):
    corpus = two_groups(100).corpus
    is_later = corpus.metadata["group"] == "b"
    corpus.metadata = corpus.metadata.assign(age=np.arange(100) // 5 + 30 * is_later)
    page = visit(LDA(4, max_iter=10, random_state=0).fit(corpus).report(corpus, formula="group * age"))
    assert page.locator(".predictions polyline").count() == 2
    assert "assumes so" not in page.inner_text("#findings")
