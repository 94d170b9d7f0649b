"""Effects and shares, against what was planted."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

from tests.support import matched_cosines, planted, two_groups
from torchtopics import LDA, PLSA, Corpus, InputError, MovMF, read_corpus
from torchtopics.analysis import (
    correlations,
    effects,
    plot_correlations,
    plot_effects,
    plot_predictions,
    plot_prevalence,
    predictions,
    prevalence,
)
from torchtopics.models.scikit import NMF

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
    assert list(table)[:7] == ["topic", "name", "term", "estimate", "se", "low", "high"]
    found = of_group(model, table)
    assert (abs(found["estimate"] - TRUTH) < 2.5 * found["se"]).all() and found["se"].max() < 0.025
    assert table["name"][0] == "$First$" and table.equals(effects(model, DATA.corpus, "group"))
    assert found["chains_agreeing"][:2].tolist() == [2, 2] and (found["n_chains"] == 2).all()
    assert found["q"].to_numpy() == pytest.approx(stats.false_discovery_control(found["p"]))
    assert found["p"].to_numpy() == pytest.approx(
        2 * stats.t.sf(abs(found["estimate"]) / found["se"], found["df"])
    )
    exact = DATA.proportions.std(axis=0, ddof=1)[2:] * np.sqrt(4 / 1000)  # if the proportions were known
    assert (found["se"][2:] > exact).all()


def test_other_documents_have_their_own_effect(model):
    swapped = DATA.corpus[:600]
    swapped.metadata = {"group": ["b", "a"] * 300}
    found = of_group(model, effects(model, swapped, "group"))
    assert (abs(found["estimate"] + TRUTH) < 2.5 * found["se"]).all() and found["se"].max() < 0.03


@pytest.mark.parametrize("plain", [LDA(4, alpha=0.5), LDA(4, method="cvb0"), PLSA(4)], ids=repr)
def test_a_model_without_the_covariate_gives_the_whole_effect_too(plain):
    plain = clone(plain).set_params(random_state=0).fit(DATA.corpus)
    means = pd.DataFrame(DATA.proportions).groupby(DATA.corpus.metadata["group"]).mean().diff().iloc[1]
    found = of_group(plain, effects(plain, DATA.corpus, "group"))["estimate"].to_numpy()
    assert found[1] - found[0] == pytest.approx(means[1] - means[0], rel=0.06)
    shares = prevalence(plain, DATA.corpus, "group").pivot(index="group", columns="topic", values="share")
    assert shares.diff().iloc[1].abs().sum() == pytest.approx(abs(found).sum(), abs=0.03)


def test_resampling_adds_the_uncertainty_of_the_topics_to_that_of_the_documents():
    corpus = two_groups(150, length=10).corpus
    model = MovMF(4, random_state=0).fit(corpus)
    found = effects(model, corpus, "group").query("term != 'Intercept'")
    by_group = pd.DataFrame(model.doc_topic_).groupby(corpus.metadata["group"])
    assert found["estimate"].to_numpy() == pytest.approx(by_group.mean().diff().iloc[1], abs=0.05)
    assert found["se"].sum() > 1.02 * np.sqrt(by_group.var().sum() / 75).sum()


def test_a_model_that_cannot_be_resampled_gives_estimates_and_no_intervals(caplog):
    found = effects(NMF(4, random_state=0).fit(DATA.corpus), DATA.corpus, "group")
    assert found[["low", "high", "p", "q"]].isna().all(axis=None) and found["estimate"].abs().max() > 0.2
    assert "no intervals" in caplog.text


def test_weights_give_the_effect_in_the_population(model):
    """Half of the documents have their groups swapped, and count a ninth as much."""
    corpus, is_swapped = DATA.corpus[:], np.arange(1000) >= 500
    groups = np.where(is_swapped, ["b", "a"] * 500, ["a", "b"] * 500)
    corpus.metadata = {"group": groups, "weight": np.where(is_swapped, 1, 9), "minus": np.arange(1000) - 1}
    found = of_group(model, effects(model, corpus, "group", weights="weight"))
    assert (abs(found["estimate"] - 0.8 * TRUTH) < 2.5 * found["se"]).all()
    shares = prevalence(model, corpus, "group", weights="weight").pivot(
        index="group", columns="topic", values="share"
    )
    assert shares.diff().iloc[1][found["topic"]].to_numpy() == pytest.approx(found["estimate"], abs=0.03)
    with pytest.raises(InputError, match="none of them negative"):
        effects(model, corpus, "group", weights="minus")


def test_predictions_are_the_regressions_line_averaged_over_the_other_covariates(model):
    corpus, rng = DATA.corpus[:], np.random.default_rng(0)
    corpus.metadata = corpus.metadata.assign(age=rng.integers(20, 60, 1000))
    formula = "group * age + I(noise > 1)"
    weights = effects(model, corpus, formula).query("topic == 1").set_index("term")["estimate"]
    table = predictions(model, corpus, formula, "age", "group")
    rows = table.query("topic == 1 and group == 'b'")
    gap = weights["group[T.b]"] + weights["group[T.b]:age"] * rows["age"]
    rest = weights["Intercept"] + weights["I(noise > 1)"] * (corpus.metadata["noise"] > 1).mean()
    assert rows["gap"].tolist() == pytest.approx(gap.tolist()) and set(rows["against"]) == {"a"}
    assert rows["share"].tolist() == pytest.approx(
        (rest + weights["age"] * rows["age"] + gap).tolist(), abs=1e-3
    )
    widths = (rows["gap_high"] - rows["gap_low"]).to_numpy()
    assert widths[20] < 0.7 * min(widths[0], widths[-1])
    assert plot_predictions(table, 1, gap=True).axes[0].lines[0].get_ydata() == pytest.approx(100 * gap)
    for wrong in {"over": "group"}, {"over": "height"}, {"over": "age", "by": "noise"}:
        with pytest.raises(InputError):
            predictions(model, corpus, formula, **wrong)


def test_correlations_are_zero_for_a_dirichlet_and_find_a_planted_pair():
    rng, topics = np.random.default_rng(0), planted(n_words=300, n_topics=6).topics
    gammas = rng.standard_gamma(0.4, (1500, 6))
    for spread in 0, 1.5:
        gammas[:, :2] *= rng.lognormal(0, spread, (1500, 1))
        counts = rng.multinomial(60, gammas / gammas.sum(axis=1, keepdims=True) @ topics)
        model = LDA(6, n_starts=4, random_state=0).fit(counts)
        table, pair = correlations(model, counts), matched_cosines(topics, model.components_)[1][:2]
        assert len(table) == 15 and (table["q"] < 0.05).any() == bool(spread)
        assert abs(table["correlation"].mean()) < 0.02  # that of the plain correlations is -0.2
    best = table.loc[table["correlation"].idxmax()]
    assert {best["topic"], best["other"]} == set(pair) and best["low"] > 0
    assert plot_correlations(table).axes[0].images[0].get_array().max() == best["correlation"]


def test_copies_in_one_cluster_add_no_certainty():
    corpus = two_groups(60, length=200).corpus
    copies = corpus[np.repeat(np.arange(60), 9)]
    copies.metadata = copies.metadata.assign(source=np.repeat(np.arange(60), 9))
    model = MovMF(4, random_state=0).fit(two_groups(100, length=200).corpus)  # so its topics stay fixed
    once, clustered = effects(model, corpus, "group", None), effects(model, copies, "group", cluster="source")
    assert clustered["high"].tolist() == pytest.approx(once["high"].tolist(), abs=1e-5)
    assert (effects(model, copies, "group", cluster=None)["se"] < 0.35 * once["se"]).all()


def test_shares_by_group_are_the_planted_means(model):
    table = prevalence(model, DATA.corpus, by="group")
    order = matched_cosines(DATA.topics, model.components_)[1]
    means = pd.DataFrame(DATA.proportions).groupby(DATA.corpus.metadata["group"]).mean()
    assert table.pivot(index="group", columns="topic", values="share")[order].to_numpy() == pytest.approx(
        means.to_numpy(), abs=0.03
    )
    assert (table["n_documents"] == 500).all() and (table["low"] < table["share"]).all()
    panel = plot_prevalence(table, "$First$").axes[0]
    assert panel.lines[0].get_xdata() == pytest.approx(100 * table["share"][:2].to_numpy())
    assert panel.get_title() == r"\$First\$ (0)"


def test_dates_become_periods_and_numbers_ranges():
    dates = pd.date_range("2019-01-01", periods=1000, freq="D")
    corpus = Corpus(DATA.corpus.counts, metadata=DATA.corpus.metadata.assign(date=dates))
    model = MovMF(4, max_iter=10, random_state=0).fit(corpus[::2])  # so its one draw is what transform gives
    by_year = prevalence(model, corpus, ["group", "date"], period="year").query("topic == 2")
    expected = pd.Series(model.transform(corpus)[:, 2]).groupby([corpus.metadata["group"], dates.year]).mean()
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
    assert all(each["low"] > 0.1 and each["high"] - each["low"] < 0.25 for each in largest)
    # A structural topic model's interval is 0.18 to 0.32. The topics vary by seed, hence the median.
    assert 0.18 < np.median([each["low"] for each in largest]) < 0.32


def test_the_parties_shares_agree_with_the_documents_own(data_dir):
    corpus = read_corpus(data_dir / "sotu" / "passages.csv.gz")
    model = LDA(27, random_state=0).fit(corpus)
    found = prevalence(model, corpus, "party").pivot(index="party", columns="topic", values="share")
    means = pd.DataFrame(model.doc_topic_).groupby(corpus.metadata["party"].to_numpy()).mean()
    assert abs(found.to_numpy() - means.to_numpy()).max() < 0.01
