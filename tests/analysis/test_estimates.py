"""Effects and shares, against what was planted."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tests.support import matched_cosines, two_groups
from torchtopics import LDA, PLSA, Corpus, InputError, read_corpus
from torchtopics.analysis import effects, plot_effects, plot_prevalence, prevalence

DATA = two_groups(1000, length=12)
TRUTH = np.array([-0.3, 0.3, 0, 0])


@pytest.fixture(scope="module")
def model():
    return LDA(4, covariates="group", n_chains=2, random_state=0).fit(DATA.corpus).name_topics({0: "$First$"})


def of_group(model, table):
    order = matched_cosines(DATA.topics, model.components_)[1]
    return table[table["term"] == "group[T.b]"].iloc[order]


def test_short_documents_give_the_whole_effect(model):
    with warnings.catch_warnings(action="error"):
        table = effects(model, DATA.corpus, "group")
    assert list(table) == ["topic", "name", "term", "estimate", "se", "low", "high"]
    found = of_group(model, table)
    assert (abs(found["estimate"] - TRUTH) < 2.5 * found["se"]).all() and found["se"].max() < 0.025
    assert table["name"][0] == "$First$" and table.equals(effects(model, DATA.corpus, "group"))
    exact = DATA.proportions.std(axis=0, ddof=1)[2:] * np.sqrt(4 / 1000)  # if the proportions were known
    assert (found["se"][2:] > exact).all()


def test_other_documents_have_their_own_effect(model):
    swapped = DATA.corpus[:600]
    swapped.metadata = {"group": ["b", "a"] * 300}
    found = of_group(model, effects(model, swapped, "group"))
    assert (abs(found["estimate"] + TRUTH) < 2.5 * found["se"]).all() and found["se"].max() < 0.03


def test_without_the_covariate_the_shrinkage_is_foretold():
    plain = LDA(4, alpha=0.5, random_state=0).fit(DATA.corpus)
    with pytest.warns(UserWarning, match=r"shrink by about (\d+)%") as caught:
        found = of_group(plain, effects(plain, DATA.corpus, "group"))["estimate"].to_numpy()
    foretold = int(str(caught[0].message).split("about ")[1].partition("%")[0]) / 100
    assert 1 - (found[1] - found[0]) / 0.6 == pytest.approx(foretold, abs=0.08)
    long = two_groups(100, length=300).corpus
    with warnings.catch_warnings(action="error"):
        effects(plain.fit(long), long, "group")


def test_copies_in_one_cluster_add_no_certainty():
    corpus = two_groups(60, length=200).corpus
    copies = corpus[np.repeat(np.arange(60), 9)]
    copies.metadata = copies.metadata.assign(source=np.repeat(np.arange(60), 9))
    model = PLSA(4, random_state=0, keep_documents=False).fit(corpus)  # so both are folded in
    once, clustered = effects(model, corpus, "group"), effects(model, copies, "group", cluster="source")
    assert clustered["high"].tolist() == pytest.approx(once["high"].tolist(), abs=1e-5)
    assert (effects(model, copies, "group")["se"] < 0.35 * once["se"]).all()


def test_shares_by_group_are_the_planted_means(model):
    table = prevalence(model, DATA.corpus, by="group")
    order = matched_cosines(DATA.topics, model.components_)[1]
    planted = pd.DataFrame(DATA.proportions).groupby(DATA.corpus.metadata["group"]).mean()
    assert table.pivot(index="group", columns="topic", values="share")[order].to_numpy() == pytest.approx(
        planted.to_numpy(), abs=0.03
    )
    assert (table["n_documents"] == 500).all() and (table["low"] < table["share"]).all()
    panel = plot_prevalence(table, "$First$").axes[0]
    assert panel.lines[0].get_xdata() == pytest.approx(100 * table["share"][:2].to_numpy())
    assert panel.get_title() == r"\$First\$ (0)"


def test_dates_become_periods_and_numbers_ranges():
    dates = pd.date_range("2019-01-01", periods=1000, freq="D")
    corpus = Corpus(DATA.corpus.counts, metadata=DATA.corpus.metadata.assign(date=dates))
    model = PLSA(4, max_iter=10, random_state=0).fit(corpus)
    by_year = prevalence(model, corpus, ["group", "date"], period="year").query("topic == 2")
    expected = pd.Series(model.doc_topic_[:, 2]).groupby([corpus.metadata["group"], dates.year]).mean()
    assert by_year["share"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
    assert [len(panel.lines) for panel in plot_prevalence(by_year).axes] == [2]
    assert prevalence(model, corpus, "date")["date"].nunique() == 33  # months
    assert prevalence(model, corpus, "noise")["n_documents"].tolist() == [100] * 40
    with pytest.warns(UserWarning, match="no interval"):
        assert prevalence(model, corpus[:3], "date", period="day")["low"].isna().all()
    for wrong in {"by": "group", "period": "year"}, {"by": []}, {"by": "date", "period": "era"}:
        with pytest.raises(InputError):
            prevalence(model, corpus, **wrong)


def test_the_plot_of_effects_shows_the_tables_values(model):
    table = effects(model, DATA.corpus, "group")
    (panel,) = plot_effects(table).axes
    expected = table[table["term"] == "group[T.b]"].sort_values("estimate")
    assert panel.lines[-1].get_xdata() == pytest.approx(100 * expected["estimate"].to_numpy())
    ends = np.array(panel.collections[0].get_segments())[..., 0]
    assert ends == pytest.approx(100 * expected[["low", "high"]].to_numpy())


def test_the_treatment_of_a_survey_experiment_raises_one_topic(data_dir):
    corpus = read_corpus(data_dir / "gadarian" / "gadarian.csv", stem=True, min_df=2)
    models = (LDA(3, covariates="treatment", random_state=seed).fit(corpus) for seed in range(5))
    tables = (effects(model, corpus, "treatment").query("term == 'treatment'") for model in models)
    largest = [each.loc[each["estimate"].idxmax()] for each in tables]
    # A structural topic model's interval is 0.18 to 0.32. Each of ours must overlap it, and be as narrow.
    assert all(0.18 < each["low"] < 0.32 and each["high"] - each["low"] < 0.25 for each in largest)
