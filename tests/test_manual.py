"""The manual's examples run, and its reference is whole."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import torchtopics
import torchtopics.functional
from tests.cli.conftest import command  # noqa: F401
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF
from torchtopics.models import TopicModel

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
WITH_PYTHON = (
    "README analysis codebook data internals labelling models "
    "report scale search serving short-texts switching tasks taxonomy"
)
THEMES = ["health care doctors insurance", "taxes small businesses budget", "card new payment bank"]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for own, code in found if own == language]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Those that the examples name, and a quick stand-in for the encoder."""
    rng, themes = np.random.default_rng(0), np.arange(120) % 3
    texts = [" ".join(rng.choice(THEMES[theme].split(), 8)) for theme in themes]
    dates = pd.date_range("2001", periods=120, freq="MS")
    table = pd.DataFrame({"text": texts, "label": themes, "party": ["Left", "Right"] * 60, "date": dates})
    for name in "speeches", "questions", "abstracts", "reviews", "new":
        table.assign(speech=np.arange(120) // 4, body=texts).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "shards").mkdir()
    for number in range(3):
        shard = table.assign(lang=["en", "en", "en", "en", "de"] * 24, source=table["party"])
        shard[number * 40 : number * 40 + 40].to_parquet(tmp_path / "shards" / f"{number}.parquet")
    (tmp_path / "codebook.csv").write_text("name,example\nHealth,doctors and insurance\n")
    (tmp_path / "queries.txt").write_text("taxes on businesses\nhealth insurance\n")
    for module in "shared.embedded", "embedding_topics":
        monkeypatch.setattr(
            f"torchtopics.models.{module}.encode_texts",
            lambda encoder, prompt, corpus, runtime, remember=False: np.array(
                [[text.count(each) for each in "aeiou"] for text in corpus.origin.texts]
            ),
        )
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", WITH_PYTHON.split())
def test_a_pages_first_example_runs(page, files):
    names = {}
    exec(blocks(page, "python")[page == "README"], names)  # whose first is of tensors
    models = [each for each in names.values() if isinstance(each, TopicModel)]
    for model in models:  # each of the files' themes, or the page's own, is in a topic's first words
        themes = THEMES if "health" in model.vocabulary_ else ["cats", "rockets"]
        first_words = {word for words in model.top_words(3) for word in words}
        assert all(first_words & set(theme.split()) for theme in themes)
    corpora = [getattr(each, "corpus", each) for each in names.values()]
    assert models or any(isinstance(each, Corpus) and each.lengths.all() for each in corpora)


@pytest.mark.filterwarnings("ignore:.*too few documents")
def test_every_example_of_labelling_runs(files):
    names = {}
    exec("".join(blocks("labelling", "python")), names)
    assert len(names["both"]) == 96 + 50


def test_every_example_with_tensors_runs():
    names = {}
    exec("".join(blocks("tensors", "python")), names)
    assert torch.equal(names["learned"].argmax(dim=0).cpu(), names["topics"].argmax(dim=0))
    exec(blocks("README", "python")[0], names)
    assert torch.allclose(names["proportions"].sum(dim=1).cpu(), torch.ones(1000), atol=1e-4)


@pytest.mark.parametrize("page", ["README", "codebook", "command-line", "labelling", "search"])
def test_a_pages_commands_on_files_run(page, files, command):  # noqa: F811
    lines = [line for block in blocks(page, "") for line in block.splitlines() if "dataset.path=" in line]
    for line in lines:
        arguments = shlex.split(line)[3:]
        outcome = command(*arguments, *["overwrite=true"] * ("output_dir=out" in arguments))
        assert outcome.code == 0, f"{line}\n{outcome.err}"
    assert len(list(Path().rglob("metrics.json"))) >= 2


def test_links_lead_to_files_and_headings():
    for page in PAGES.values():
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if heading else [""]
            assert heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles], (
                page.name
            )


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF, EmbeddingTopics])
def test_help_describes_every_setting_and_no_other(kind):
    section = inspect.getdoc(kind).partition("Parameters\n")[2].partition("\n\nAttributes")[0]
    assert sorted(re.findall(r"^(\w+) :", section, re.MULTILINE)) == sorted(kind().get_params())


def test_the_reference_builds_and_has_every_exported_name(tmp_path):
    pytest.importorskip("sphinx.application")
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", ROOT / "docs" / "reference", tmp_path], check=True)
    page = (tmp_path / "index.html").read_text("utf-8")
    for module in torchtopics, torchtopics.analysis, torchtopics.tasks, torchtopics.functional:
        assert [name for name in module.__all__ if f"{module.__name__}.{name}" not in page] == []
    assert "TopicModel.merge_topics" in page and "word_weight" in page
