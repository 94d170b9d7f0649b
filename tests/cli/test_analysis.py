"""Covariates, shares by group and names on the command line."""

import hashlib
from pathlib import Path

import pandas as pd
import pytest
import yaml

import torchtopics
from torchtopics import load, read_corpus
from torchtopics.analysis import document_table, effects, predictions, wording

FILE = "dataset=file", "dataset.path=speeches.csv"
TRAIN = *FILE, "n_topics=4", "max_iter=20", "output_dir=out"
APPLY = *FILE, "task=transform", "model_path=out", "output_dir=named", "overwrite=true"


@pytest.fixture
def speeches(command):
    frame = pd.read_csv("texts.csv", dtype=str).drop(columns="label")
    dates = pd.date_range("2001-01-01", periods=120, freq="MS")
    frame = frame.assign(party=["=Left", "Right"] * 60, date=dates, mood=[-1.5, None, 2] * 40)
    frame.to_csv("speeches.csv", index=False)
    return frame


def test_a_run_writes_effects_shares_and_metadata(command, speeches):
    formula = "party + bs(date, df=4)"
    assert command(*TRAIN, f"covariates={formula}", "by=[party,date]", "period=year").code == 0
    model, corpus = load("out/model.safetensors"), read_corpus("speeches.csv")
    written, expected = pd.read_csv("out/effects.csv"), effects(model, corpus, formula)
    pd.testing.assert_frame_equal(written, expected, atol=1e-5, check_dtype=False)
    words = pd.read_csv("out/wording.csv").query("by == 'party'")["log_ratio"]
    assert words.tolist() == pytest.approx(wording(model, corpus, "party")["log_ratio"].tolist(), abs=1e-5)
    curves, fitted = (
        pd.read_csv("out/predictions_over_date.csv"),
        predictions(model, corpus, formula, "date", "party"),
    )
    assert curves["high"].tolist() == pytest.approx(fitted["high"].tolist(), abs=1e-5)
    shares = pd.read_csv("out/prevalence.csv").query("topic == 0")
    assert shares["group"].tolist()[:3] == ["'=Left", "Right", "2001-01-01"] and len(shares) == 12
    documents = pd.read_csv("out/doc_topics.csv", parse_dates=["date"])
    assert documents["mood"].equals(speeches["mood"]) and (documents["date"] == speeches["date"]).all()
    assert documents["party"][0] == "'=Left" and len(list(Path("out").glob("*.png"))) == 7

    assert command(*APPLY, "doc_topics.format=parquet").code == 0
    found, expected = pd.read_parquet("named/doc_topics.parquet"), document_table(model, corpus)
    pd.testing.assert_frame_equal(found[list(expected)], expected, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["covariates=mood"], "'mood' has no value for 40"),
        (["covariates=party", "cluster=speach"], "no column 'speach'"),
        (["by=[Party]"], "Did you mean 'party'"),
        (["by=party", "period=year"], "holds no dates"),
        (["model=plsa", "covariates=party"], "model=plsa has no covariates"),
        (["cluster=party"], "neither is set"),
        (["by=party", "weights=party"], "column of numbers"),
        (["covariates=party + s(date)"], "bs(date, df=5)"),
        (["repeat=nowhere"], "not the output_dir"),
        (["covariates=C(date)", "task.held_out=0"], "120 terms"),
        (["names=topics.csv"], "trained already"),
    ],
)
def test_a_mistake_is_refused_before_training(command, speeches, arguments, message):
    outcome = command(*TRAIN, *arguments)
    assert outcome.code == 2 and message in outcome.err and not Path("out").exists()


def test_names_come_from_an_edited_table(command, speeches):
    command(*TRAIN)
    topics = pd.read_csv("out/topics.csv")
    expected = ["Économie; taxes", "=1+1", *topics["name"][2:]]
    edited = topics.assign(name=[expected[0], "'=1+1", "", expected[3]])[::-1].rename(columns=str.title)
    Path("edited.csv").write_text("My topics\n\n" + edited.to_csv(sep=";", index=False) + ";;;\n")
    assert "Économie; taxes" in command(*APPLY, "names=edited.csv", "by=party").out
    assert load("named/model.safetensors").topic_names_ == expected
    for file, column in ("topics", "name"), ("prevalence", "name"), ("doc_topics", "top_name"):
        assert {expected[0], "'=1+1"} <= set(pd.read_csv(f"named/{file}.csv")[column])
    topics.assign(topic=[1, 2, 3, 0]).to_csv("other.csv", index=False)
    assert "is of another model" in command(*APPLY, "names=other.csv").err
    assert "would replace" in command(*APPLY, "names=named/topics.csv").err


def test_columns_with_nearly_one_name_have_their_own_plots(command, speeches):
    speeches.assign(**{"a b": ["x", "y", "z"] * 40, "a_b": ["u", "v"] * 60}).to_csv(
        "speeches.csv", index=False
    )
    assert command(*TRAIN, "by=[a b,a_b]", "correlations=true", "model=movmf").code == 0
    assert len({path.read_bytes() for path in Path("out").glob("prevalence_by_*.png")}) == 2
    assert len(pd.read_csv("out/correlations.csv")) == 6


def test_a_run_says_what_it_did_and_can_be_repeated_on_its_own_data_alone(command, speeches):
    speeches.assign(speaker=[f"n{each % 10}" for each in range(120)]).to_csv("speeches.csv", index=False)
    assert command(*FILE, "n_topics=4", "seed=5", "covariates=party", "output_dir=out").code == 0
    config, model = yaml.safe_load(Path("out/config.yaml").read_text()), load("out/model.safetensors")
    assert (config["dataset"]["min_df"], config["dataset"]["stop_words"]) == (1, True)
    record, paragraph = config["record"], Path("out/methods.txt").read_text("utf-8")
    assert record["file_sha256"] == hashlib.sha256(Path("speeches.csv").read_bytes()).hexdigest()
    assert (record["version"], record["n_starts"]) == (torchtopics.__version__, model.n_starts_)
    for fact in (
        "120 documents",
        "4 topics",
        "seed 5",
        f"{model.n_starts_} short fits",
        "speaker (10 clusters)",
    ):
        assert fact in paragraph

    Path("speeches.csv").rename("moved.csv")
    assert command("repeat=out", "dataset.path=moved.csv", "output_dir=again").code == 0
    for name in "topics.csv", "doc_topics.csv", "effects.csv", "methods.txt":
        assert Path("again", name).read_bytes() == Path("out", name).read_bytes()
    Path("speeches.csv").write_text(Path("moved.csv").read_text().replace("Right", "=Left", 1))
    assert "had other data" in command("repeat=out").err
