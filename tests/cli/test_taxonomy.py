"""From a path to a taxonomy, and back from the edited spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import planted
from torchtopics import LDA, load, read_corpus
from torchtopics.tasks import TopicQuality, search

SUBJECTS = [f"{first}{second}" for first in ("card", "loan", "bill") for second in "abcd"]


@pytest.fixture
def run(command):
    rng = np.random.default_rng(0)
    texts = [
        " ".join([subject[:4], *(f"{subject}{letter}" for letter in rng.choice(list("stuvwxyz"), 6))])
        for subject in SUBJECTS * 40
    ]
    pd.DataFrame({"text": [*texts, "=1+1 carda", ""], "week": np.arange(482) // 20}).to_csv(
        "a.csv", index=False
    )

    def run_it(*arguments):
        return command("dataset.path=a.csv", *arguments)

    return run_it


def test_a_path_gives_a_taxonomy_that_can_be_renamed_pruned_and_analysed(run):
    outcome = run("output_dir=out", "n_themes=3")
    assert outcome.code == 0 and "topics recur" in outcome.out and "model=embedding" in outcome.out
    topics, themes, documents = (
        pd.read_csv(f"out/{name}.csv") for name in ("topics", "themes", "doc_topics")
    )
    assert len(topics) == pytest.approx(12, abs=1) and Path("out/tree.png").exists()
    assert sorted(name[:4] for name in themes["name"]) == ["bill", "card", "loan"]
    assert list(documents.columns[:9]) == [
        "id", "week", "text", "top_topic", "top_name", "theme", "theme_name", "fit", "unknown_share",
    ]  # fmt: skip
    assert (documents["theme_name"].str[:4] == documents["text"].str[:4])[:480].all()
    assert documents["text"][480] == "'=1+1 carda" and documents["top_topic"][481] == -1

    row = topics.index[topics["theme"] == 1][-1]
    topics.loc[row, "theme_name"] = "Renamed"
    topics.to_csv("names.csv", index=False)
    again = "task=transform", "model_path=out", "names=names.csv"
    assert run(*again, "level=themes", "by=week", "doc_topics.text=false", "output_dir=named").code == 0
    assert load("named/model.safetensors").theme_names_[1] == "Renamed"
    assert pd.read_csv("named/prevalence.csv")["name"].unique().tolist()[1::2] == ["Renamed"]
    assert "text" not in pd.read_csv("named/doc_topics.csv")

    by_theme = pd.read_csv("named/topics.csv")
    assert by_theme["name"].tolist() == pd.read_csv("named/themes.csv")["name"].tolist()
    by_theme.assign(name=["A", "B", "C"]).to_csv("themes.csv", index=False)
    assert run(*again[:2], "names=themes.csv", "n_themes=3", "output_dir=abc").code == 0
    assert load("abc/model.safetensors").theme_names_ == ["A", "B", "C"]

    dropped = topics["topic"][topics["theme"] == 0].tolist()
    assert run(*again, f"drop={dropped}".replace(" ", ""), "output_dir=fewer").code == 0
    fewer = pd.read_csv("fewer/topics.csv")
    assert set(fewer["name"]) == set(topics["name"][topics["theme"] != 0]) and "Renamed" in set(
        fewer["theme_name"]
    )

    topics.loc[row, "theme"] = 2
    topics.to_csv("names.csv", index=False)
    assert "cannot be moved" in run(*again).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["drop=[1]"], "trained already"),
        (["level=words"], "themes"),
        (["model=sam", "n_topics=auto"], "n_topics"),
    ],
)
def test_what_would_do_nothing_is_refused(run, arguments, message):
    outcome = run(*arguments)
    assert outcome.code == 2 and message in outcome.err


def test_a_long_text_fits_a_spreadsheets_cell(command):
    Path("a.txt").write_text("owls hunt " * 5000 + "\nfoxes dig\n")
    assert command("dataset.path=a.txt", "max_iter=2", "output_dir=out").code == 0
    texts = pd.read_csv("out/doc_topics.csv")["text"]
    assert len(texts[0]) < 32_767 and texts[0].endswith("…") and texts[1] == "foxes dig"


def test_a_search_holds_out_whole_clusters_and_says_when_its_curve_is_flat(run):
    corpus = read_corpus("a.csv")
    task = TopicQuality(corpus, held_out=0.2, cluster="week")
    held_out = set(corpus.metadata["week"][task.scored])
    assert held_out.isdisjoint(task.train.metadata["week"]) and len(task.scored) == pytest.approx(96, abs=20)
    model = LDA(12, method="cvb0", n_starts=4, random_state=0)
    with pytest.warns(UserWarning) as heard:
        result = search(model, corpus, alpha=[0.01, 0.0101, 50], cluster="week")
    assert [each["alpha"] < 1 for each in result.ties] == [True]
    assert any("is flat" in str(each.message) for each in heard)


@pytest.mark.filterwarnings("ignore:The best", "ignore:The curve")
def test_a_value_that_a_search_repeats_is_tried_once():
    model, corpus = LDA(max_iter=4, random_state=0), planted().corpus
    repeated, plain = (
        search(model, corpus, n_topics=[2, 8], alpha=alpha) for alpha in ([0.1, 0.1, 1], [0.1, 1])
    )
    assert repeated.table == plain.table and len(plain.table) == 4
