"""Covariates, shares by group and names on the command line."""

from pathlib import Path

import pandas as pd
import pytest

from torchtopics import load, read_corpus
from torchtopics.analysis import document_table, effects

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
    shares = pd.read_csv("out/prevalence.csv").query("topic == 0")
    assert shares["group"].tolist()[:3] == ["'=Left", "Right", "2001-01-01"] and len(shares) == 12
    documents = pd.read_csv("out/doc_topics.csv", parse_dates=["date"])
    assert documents["mood"].equals(speeches["mood"]) and (documents["date"] == speeches["date"]).all()
    assert documents["party"][0] == "'=Left" and len(list(Path("out").glob("*.png"))) == 3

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
