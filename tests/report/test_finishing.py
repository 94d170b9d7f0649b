"""What a manager does to finish the job: names that travel, firmness, answers in words, and paper."""

import io
import re
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.report.test_in_browser import chosen, searched
from tests.support import planted, two_groups
from torchtopics import LDA, Corpus, InputError, analysis
from torchtopics.experiment.config.names import NamesFile
from torchtopics.report.gaps import clearest_gaps
from torchtopics.report.page import Report

LEVEL = {
    "map": 0.59,
    "no_topics_map": 0.58,
    "no_topics_p_value": 0.3,
    "ndcg_cut_10": 0.7,
    "bm25_ndcg_cut_10": 0.6,
}


@pytest.fixture(scope="module")
def corpus():
    return planted(200, 300, 30).corpus


def fitted(corpus):
    return LDA(45, n_starts=4, max_iter=10, random_state=0).fit(corpus)


@pytest.fixture(scope="module")
def model(corpus):
    return fitted(corpus)


@pytest.fixture(scope="module")
def report(model, corpus):
    return model.report(corpus, map=True, metrics=LEVEL)


def saved(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def second_tab(page, fragment):
    other = page.context.new_page()
    other.goto(page.url.partition("#")[0] + fragment)
    return other


def test_names_of_topics_and_themes_go_round_through_the_sheet(visit, report, corpus, model, tmp_path):
    page, again, theme = visit(report, "#3"), fitted(corpus), model.topic_themes_[3]
    page.fill("#rename", "Third")
    page.fill("#retheme", '=A, "B"')
    page.reload()
    assert page.locator("#list summary", has_text='=A, "B"').count() == 1
    NamesFile(str(saved(page, "#save", tmp_path / "names.csv"))).apply(again)
    assert again.topic_names_ == [*model.topic_names_[:3], "Third", *model.topic_names_[4:]]
    assert again.theme_names_ == [*model.theme_names_[:theme], '=A, "B"', *model.theme_names_[theme + 1 :]]
    assert visit(again.report(corpus), "#3").input_value("#retheme") == '=A, "B"'


def test_a_copy_has_both_tabs_names_and_a_cleared_one_stays_cleared(visit, report, model, tmp_path):
    first = visit(report, "#1")
    first.fill("#rename", "One")
    second = second_tab(first, "#2")
    second.fill("#rename", "Two")
    second.fill("#retheme", "Theme")
    first.locator("#list", has_text="Two").wait_for(state="attached")
    copy = Report(saved(first, "#copy", tmp_path / "copy.html").read_text("utf-8"))
    first.fill("#rename", "")
    second.locator(f'#list [data-topic="1"] strong:text-is("{model.topic_names_[1]}")').wait_for(
        state="attached"
    )
    second.fill("#rename", "Second")
    first.reload()
    assert first.input_value("#rename") == model.topic_names_[1]
    sent = visit(copy, "#2")
    assert (sent.input_value("#rename"), sent.input_value("#retheme")) == ("Two", "Theme")
    assert sent.is_visible("#save")  # for the analyst who gets it


def test_two_topics_of_one_name_are_refused_on_the_page_and_in_the_sheet(visit, report, model, tmp_path):
    page = visit(report, "#1")
    page.fill("#rename", model.topic_names_[2].upper())
    assert "Topics 1 and 2 are both called" in page.inner_text("#clash") and page.is_disabled("#save")
    (tmp_path / "names.csv").write_text("topic,name\n1,Fees\n2,fees\n")
    with pytest.raises(InputError, match="topics 1 and 2 one name"):
        NamesFile(str(tmp_path / "names.csv")).apply(model)


def test_escape_cancels_a_rename(visit, report):
    page = visit(report, "#1")
    page.fill("#rename", "Kept")
    page.focus("#query")
    page.fill("#rename", "Dropped")
    page.keyboard.press("Escape")
    page.reload()
    assert page.input_value("#rename") == "Kept"


def test_the_opening_leads_with_what_was_found_in_plain_words(visit, report, model, corpus):
    page, themes = visit(report), analysis.theme_table(model, corpus).sort_values("share")
    assert page.inner_text("#lead").startswith(f"The largest themes are “{themes['name'].iloc[-1]}”")
    assert "no clear difference" in page.inner_text("#task") and not page.locator(".better, .worse").count()
    outside_methods = page.inner_text("body").replace(page.inner_text("#methods"), "")
    assert not re.search(r"(?i)bm25|\bprior|log p", outside_methods) and "BM25" in page.inner_text("#methods")


def test_weak_topics_are_counted_and_marked(visit, report, model):
    page, weak = visit(report), np.flatnonzero(model.topic_stability_ < 0.5)
    assert page.inner_text("#firmness").startswith(f"{len(weak)} of the 45 topics are weak")
    assert sorted(map(int, page.locator("#list .topic:has(em:text('weak')) b").all_text_contents())) == list(
        weak
    )


def test_the_list_goes_by_size_on_request(visit, report, model, corpus):
    page, table = visit(report), analysis.topic_table(model, corpus)
    page.check("#by-size")
    plain = table[table["mark"] == ""].sort_values("share", ascending=False)["topic"].tolist()
    assert list(map(int, page.locator("#list .topic:visible b").all_inner_texts()))[: len(plain)] == plain


def test_the_documents_map_follows_the_topic_and_the_search(visit, report, model):
    page = visit(report, "#3")

    def marked():
        return set(page.eval_on_selector_all("#dots .shown", "dots => dots.map((dot) => +dot.dataset.of)"))

    present = set(page.eval_on_selector_all("#dots [data-of]", "dots => dots.map((dot) => +dot.dataset.of)"))
    assert marked() == {3} & present
    searched(page, model.top_words(1)[max(present)][0])
    assert marked() == set(map(int, page.locator("#list b").all_inner_texts())) & present != set()


def test_a_typical_document_is_on_the_first_screen_and_can_be_read_to_its_end(visit):
    texts = [f"{words} " * 150 + f"end{n}" for n, words in enumerate(["cats purr", "rockets orbit"] * 3)]
    page = visit(LDA(2, random_state=0).fit(texts).report(texts))
    text = page.locator("#documents .text").first
    before = text.bounding_box()
    page.locator("#documents .more").first.click()
    assert before["y"] < 500 and text.bounding_box()["height"] > 3 * before["height"]
    assert text.inner_text() in texts


def test_back_returns_to_the_topic_that_was_read_and_the_focus_stays_in_the_window(visit, report, model):
    page = visit(report, viewport={"width": 1400, "height": 500})
    page.check("#by-size")
    page.locator("#list .topic").first.click()
    read = [chosen(page)]
    for _ in range(20):
        page.keyboard.press("ArrowDown")
        box = page.locator(":focus").bounding_box()
        assert -1 <= box["y"] <= 501 - box["height"]
    read.append(chosen(page))
    page.locator("#query").press_sequentially(model.top_words(1)[(read[1] + 1) % 45][0])
    assert chosen(page) != read[1]
    for topic in reversed(read):
        page.go_back()
        page.locator(f"#name:text-is('Topic {topic}')").wait_for()


def test_paper_has_every_topic(visit, report, model):
    pages = pytest.importorskip("pypdf").PdfReader(io.BytesIO(visit(report).pdf())).pages
    printed = " ".join(" ".join(page.extract_text() for page in pages).split())
    assert all(f"{number}: {name}" in printed for number, name in enumerate(model.topic_names_))


def test_search_finds_forms_that_the_texts_lack_and_prefers_the_exact_word(visit):
    texts = ["PIN app delivery delete", "AIDS virus clinic car", "aid budget foreign new"] * 8
    model = LDA(3, n_chains=4, random_state=0).fit(texts)
    page = visit(model.report(texts))
    for typed, term in {"PINs": "pin", "apps": "app", "deliveries": "delivery", "deleting": "delete"}.items():
        assert f"of “{term}”." in searched(page, typed)
    for typed, other in ("AIDS", "aid"), ("aid", "aids"):
        assert f"of “{typed.lower()}”." in searched(page, typed) and chosen(page) == model.predict([typed])[0]
        assert page.locator("#found .word").all_inner_texts() == [other]
        assert page.locator("#list .topic").count() == 1
    assert all("not among" in searched(page, typed) for typed in ("caring", "news"))


def test_search_shows_no_percentage_below_its_rule(visit, report, model):
    page = visit(report)
    for words in model.top_words(10)[:12]:
        searched(page, f"{words[0]} {words[-1]}")
        sizes = page.locator("#list .size").all_inner_texts()
        assert sizes and all(size == "word" or float(size[:-1]) >= 3 for size in sizes)


def test_shares_are_answered_in_words_with_their_intervals(visit):
    corpus = two_groups(200).corpus
    corpus.metadata = corpus.metadata.assign(coin=np.random.default_rng(0).choice(["heads", "tails"], 200))
    model = LDA(4, max_iter=40, random_state=0).fit(corpus)
    table = analysis.prevalence(model, corpus, "group")
    topic = table.groupby("topic")["share"].std().idxmax()
    page, own = visit(model.report(corpus, by=["group", "coin"]), f"#{topic}"), table[table["topic"] == topic]
    by_group, by_coin = page.locator(".answer").all_inner_texts()
    assert by_group.startswith(f"It is higher for {own.loc[own['share'].idxmax(), 'group']} (")
    assert by_coin.endswith("could be chance.") and "by coin could all be chance" in page.inner_text("#lead")
    printed = [f"({100 * row.low:.2f} to {100 * row.high:.2f})" for row in own.itertuples()]
    assert page.locator(".shares .range").all_text_contents()[:2] == printed


@pytest.mark.parametrize("n_groups", [2, 12, 60])
def test_gaps_in_noise_are_seldom_called_clear_and_a_planted_one_is(n_groups):
    rng, n_topics, size = np.random.default_rng(0), 20, 6

    def gaps(planted_gap, rise=0.0):
        values = rng.normal(0.3, 0.02, (n_topics, n_groups, size))
        values[0, 1] += planted_gap
        values[0] += rise * np.linspace(0, 1, n_groups)[:, None]
        share, se = values.mean(2).ravel(), stats.sem(values, axis=2).ravel()
        low, high = stats.t.interval(0.95, size - 1, share, se)
        topics = np.repeat(range(n_topics), n_groups)
        table = pd.DataFrame({"topic": topics, "share": share, "se": se, "low": low, "high": high})
        return clearest_gaps(
            table, np.arange(n_groups), list(map(str, range(n_groups))), is_trend=n_groups > 12
        )

    assert np.mean([any(gap["isClear"] for gap in gaps(0)) for _ in range(100)]) <= 0.08
    assert gaps(0.2)[0]["isClear"] and gaps(0.2)[0]["pair"][0][0] == "1"
    if n_groups > 12:  # a slow rise, which no two periods show
        assert gaps(0, rise=0.025)[0] == {"isClear": True, "pair": [("45 to 59", ANY), ("0 to 14", ANY)]}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "(torchtopics' list of function words for English)"),
        (
            {"stop_words": "english", "extra_stop_words": ["purr"]},
            "(the English list of scikit-learn, with 1 added)",
        ),
        ({"stop_words": ["purr"]}, "by a list of 1 that is stored with the model"),
    ],
)
def test_the_methods_name_the_stop_list(settings, named):
    corpus = Corpus.from_texts(["The cats purr", "rockets orbit the earth"] * 4, **settings)
    assert named in analysis.methods(LDA(2, max_iter=2).fit(corpus), corpus)
