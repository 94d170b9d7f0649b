"""The clusters that are found unasked, and the intervals that rest on them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tests.support import matched_cosines, planted, two_groups
from torchtopics import LDA, Corpus, MovMF
from torchtopics.analysis import effects, plot_effects, plot_prevalence, prevalence
from torchtopics.analysis.clusters import ClusterChoice

SPEECH = np.arange(960) // 20
PRESIDENT, TOPICS = SPEECH // 4, planted(n_words=600, n_topics=4).topics
FRAME = pd.DataFrame(
    {
        "party": np.where(PRESIDENT % 2, "Left", "Right"),
        "president": [f"President {each}" for each in PRESIDENT],
        "date": pd.to_datetime([f"{1960 + each}-01-{10 + each % 9}" for each in SPEECH]),
        "year": 1960 + SPEECH,
        "speech": [f"speech {each}" for each in SPEECH],
        "initials": [f"P{each}" for each in PRESIDENT],
        "era": PRESIDENT // 6,
        "treated": np.arange(960) % 2,
        "serial": np.arange(960),
    }
)


def texts(means, frame=FRAME, seed=0):
    """Each row of ``means`` is a document's expected shares."""
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(15, np.array([rng.dirichlet(2 * each + 1e-3) for each in means]) @ TOPICS)
    return Corpus(sp.csr_matrix(counts), metadata=frame)


@pytest.fixture(scope="module")
def quick():
    """It has one draw on any of these corpora."""
    return MovMF(4, random_state=0).fit(texts(np.full((100, 4), 0.25), None, seed=9))


def found_for(model, formula, frame=FRAME, **options):
    table = effects(model, texts(np.full((960, 4), 0.25), frame), formula, **options)
    return {tuple(row) for row in table.query("term != 'Intercept'")[["cluster", "n_clusters"]].to_numpy()}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("party", {("president", 12)}),
        ("party + bs(date, df=4)", {("president", 12), ("speech", 48)}),
        ("treated", {("documents", 960)}),
        ("party:treated", {("president", 12)}),
        ("party * date", {("president", 12), ("speech", 48)}),
        ("president", {("speech", 48)}),  # the initials recode it
        ("speech", {("documents", 960)}),
        ("era", {("president", 12)}),
    ],
)
def test_a_term_gets_the_coarsest_column_that_holds_it_constant(quick, formula, expected):
    assert found_for(quick, formula) == expected


def test_recodings_and_columns_of_few_values_are_passed_over(quick):
    ages = pd.DataFrame({"age": 20 + SPEECH, "born": 2000 - SPEECH, "band": PRESIDENT // 3})
    assert found_for(quick, "age", ages) == found_for(quick, "I(age >= 44)", ages) == {("documents", 960)}
    days = pd.DataFrame({"date": pd.date_range("2001", periods=960, freq="5D")})
    corpus = texts(np.full((960, 4), 0.25), days.assign(year=days["date"].dt.year))
    assert set(prevalence(quick, corpus, "date", period="year")["cluster"]) == {"documents"}


def test_a_column_as_people_type_it_gives_the_same_clusters(quick):
    typed = FRAME["president"].where(FRAME["treated"] == 0, FRAME["president"].str.upper() + " ")
    assert found_for(quick, "party", FRAME[["party"]].assign(who=typed)) == {("who", 12)}


def test_a_miscoded_cell_or_a_change_of_party_leaves_the_clusters(quick):
    for odd in FRAME["serial"] == 7, SPEECH == 0:
        frame = FRAME.assign(party=FRAME["party"].mask(odd, "Left"))
        assert found_for(quick, "party", frame) == {("president", 12)}
    assert found_for(quick, "rare", FRAME.assign(rare=FRAME["serial"] % 41 == 0)) == {("documents", 960)}


def test_a_level_that_one_president_has_keeps_its_interval(quick):
    frame = FRAME.assign(party=FRAME["party"].where(PRESIDENT > 0, "Other"))
    assert found_for(quick, "party", frame) == {("speech", 48)}


@pytest.mark.parametrize(("cluster", "size"), [("speech", 48), (None, 960), ("none", 960)])
def test_the_user_may_name_a_column_or_none(quick, cluster, size):
    assert {each for _, each in found_for(quick, "party", cluster=cluster)} == {size}


def test_null_effects_of_presidents_are_seldom_significant():
    rng = np.random.default_rng(0)
    corpus = texts(rng.dirichlet(np.full(4, 4), 12)[PRESIDENT])
    deals = {f"deal{each}": rng.permutation(np.arange(12) % 2)[PRESIDENT] for each in range(12)}
    corpus.metadata = FRAME.assign(**deals)
    model = LDA(4, n_starts=2, random_state=0).fit(corpus)
    p = np.array([effects(model, corpus, deal).query("term != 'Intercept'")["p"] for deal in deals])
    assert (p < 0.05).mean() <= 0.09 and (p < 0.5).mean() > 0.3
    assert (effects(model, corpus, "deal0", None)["se"] < 0.6 * effects(model, corpus, "deal0")["se"]).all()


def test_a_year_with_one_speech_stays_a_year_and_its_band_holds_the_trend():
    rng, rise = np.random.default_rng(0), np.linspace(0.1, 0.4, 48)
    trend = np.column_stack([rise, 0.5 - rise, np.full((48, 2), 0.25)])
    corpus = texts(np.array([rng.dirichlet(30 * each) for each in trend])[SPEECH])
    model = LDA(4, n_starts=2, random_state=0).fit(corpus)
    table, order = prevalence(model, corpus, "date"), matched_cosines(TOPICS, model.components_)[1]
    assert {tuple(row) for row in table[["cluster", "band", "period"]].to_numpy()} == {
        ("speech", "trend", "year")
    }
    low, high = (table[name].to_numpy().reshape(4, 48)[order].T for name in ("low", "high"))
    assert 0.9 < ((low < trend) & (trend < high)).mean() < 0.995
    assert table["share"].equals(prevalence(model, corpus, "date", cluster=None)["share"])


def test_plots_name_terms_decades_and_clusters_in_words(quick):
    corpus = texts(np.full((960, 4), 0.25))
    table = effects(quick, corpus, "party * date")
    figure = plot_effects(table, title="Mine", labels={"date": "A year on"})
    titles = [each.get_title().replace("\n", " ") for each in figure.axes]
    assert (
        titles[:2] == ["Right, against Left, at the mean date", "A year on"]
        and figure.get_suptitle() == "Mine"
    )
    assert "president (12 clusters) or speech (48 clusters)" in figure.get_supxlabel()
    panel = plot_prevalence(prevalence(quick, corpus, "date", period="decade"), 0).axes[0]
    assert [each.get_text() for each in panel.get_xticklabels()] == [
        "1960s",
        "1970s",
        "1980s",
        "1990s",
        "2000s",
    ]


def test_a_plot_of_very_many_groups_shows_the_largest(quick):
    names = [f"group {each % 400}" for each in range(900)] + ["large"] * 60
    figure = plot_prevalence(prevalence(quick, texts(np.full((960, 4), 0.25), {"who": names}), "who"), 0)
    shown = [each.get_text() for each in figure.axes[0].get_yticklabels()]
    assert len(shown) == 40 and "large" in shown and "40 largest of 401" in figure.get_supxlabel()


def test_a_figure_says_when_it_has_left_topics_out():
    corpus = two_groups(100).corpus
    table = prevalence(LDA(14, max_iter=5, n_starts=1, random_state=0).fit(corpus), corpus, "group")
    assert "Of 14 topics, these are the 12" in plot_prevalence(table).get_supxlabel()
    assert "Of 14" not in plot_prevalence(table, topics=[0, 1]).get_supxlabel()


CODES = [
    "Late Flight", "Lost Luggage", "Rude Crew", "Booking", "Long Lines", "Refund", "Dirty Seat", "Cold Meal",
]  # fmt: skip


@pytest.mark.parametrize(
    ("heading", "is_blank_elsewhere", "spelling", "expected"),
    [
        ("code", True, None, "documents"),
        ("NegativeReason", False, None, "documents"),
        ("code", False, str.lower, "documents"),
        ("hotel", False, str.title, "hotel"),
        ("hotel", False, None, "hotel"),
    ],
)
def test_a_column_that_describes_the_texts_is_no_cluster(heading, is_blank_elsewhere, spelling, expected):
    own = np.arange(960) % 16
    values = np.array([*CODES, *([None] * 8 if is_blank_elsewhere else [f"{each}s" for each in CODES])])[own]
    said = [f"text{i} {spelling(value) if spelling else ''}" for i, value in enumerate(values)]
    corpus = Corpus.from_texts(said, min_df=1, metadata={"negative": own < 8, heading: values})
    chosen = next(ClusterChoice(corpus, np.arange(960), "auto").for_column("negative"))
    assert chosen.described["cluster"] == expected


def test_long_codes_of_real_messages_are_no_clusters_under_any_heading(data_dir):
    frame = pd.read_csv(next((data_dir / "banking77").glob("*.csv*")))
    corpus = Corpus.from_texts(frame["text"], metadata={"team": frame["category"]})
    assert ClusterChoice(corpus, np.arange(len(corpus)), "auto").for_holding_out().column is None


def test_shares_of_documents_are_labelled_so(quick):
    corpus = texts(np.full((960, 4), 0.25))
    assert "a share is one of documents" in plot_effects(effects(quick, corpus, "party")).get_supxlabel()
    assert "share_of" not in effects(LDA(4, max_iter=5).fit(corpus), corpus, "party")
