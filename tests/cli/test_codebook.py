"""A codebook, a partly filled column and ``task=extend`` on the command line."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.models.test_extending import LATER, OLD
from torchtopics import load

RUN = "dataset.path=old.csv n_topics=5 n_starts=2 output_dir=out"
CLEAN = 'name,example,words\nFirst,aa0 aa1,\nFirst,aa2 aa3,\nThird,,"cc0, cc1"\n'
AS_SAVED = {
    "clean": CLEAN,
    "semicolons, a title and case": "Our codes\n\nName;Example;Words\nFirst;aa0 aa1;\n\n"
    "first ;aa2 aa3;\nThird;;cc0,cc1\n",
    "merged cells": "name\tdescription\tkeywords\nFirst\taa0 aa1\t\n\taa2 aa3\t\nThird\t\tcc0; cc1\n",
    "a name above its rows": "name,Example text,Seed words (with commas)\nFirst,,\n,aa0 aa1,\n,aa2 aa3,\n"
    'Third,,"cc0,cc1"\n',
    "namesakes": "name,example,example,words,words\nFirst,aa0 aa1,aa2 aa3,,\nThird,,,cc0,cc1\n",
    "wide": "name,Example 1,Example 2,word 1,word 2,notes\nFirst,aa0 aa1,aa2 aa3,,,x\nThird,,,cc0,cc1,y\n",
}


@pytest.fixture(autouse=True)
def files(command):
    codes = [["First", "", "Third", "", ""][label] * (row < 25) for row, label in enumerate(OLD.labels)]
    pd.DataFrame({"text": OLD.origin.texts, "code": codes, "label": codes}).to_csv("old.csv", index=False)
    pd.DataFrame({"text": LATER.origin.texts}).to_csv("new.csv", index=False)
    Path("codes.csv").write_text(CLEAN)


def assert_named_rightly():
    names = pd.read_csv("out/doc_topics.csv")["top_name"]
    assert ((names == "First") == (OLD.labels == 0)).all() and ((names == "Third") == (OLD.labels == 2)).all()


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_codebook_as_it_is_saved(command, form):
    Path("codes.csv").write_text(AS_SAVED[form])
    assert command(*RUN.split(), "codebook=codes.csv").code == 0
    seeding = [
        (each.name, list(each.frequencies), each.n_examples)
        for each in load("out/model.safetensors").seeding_
    ]
    assert seeding == [("Third", ["cc0", "cc1"], 0), ("First", [], 2)]
    assert_named_rightly()


@pytest.mark.parametrize("column", ["Code", "label"])
def test_a_partly_filled_column_steers_and_repeats(command, column):
    assert command(*RUN.split(), f"codebook_column={column}").code == 0
    assert_named_rightly()
    assert OLD.origin.texts[0] not in Path("out/config.yaml").read_text()
    assert command("repeat=out", "output_dir=again").code == 0
    assert Path("again/topics.csv").read_bytes() == Path("out/topics.csv").read_bytes()


def test_a_model_is_rejected_from_and_then_extended(command):
    command(*RUN.split(), "codebook=codes.csv")
    assert command("repeat=out", "output_dir=again").code == 0
    later = ["dataset.path=new.csv", "model_path=again", "doc_topics.reject=true"]
    assert command(*later, "task=transform", "output_dir=same").code == 0
    outcome = command(*later, "task=extend", "output_dir=next")
    assert (
        "2 new subjects" in outcome.out
        and json.loads(Path("next/metrics.json").read_text())["n_new_topics"] == 2
    )
    before, after = (
        pd.read_csv(f"{name}/doc_topics.csv")["top_topic"][LATER.labels >= 5] for name in ("same", "next")
    )
    assert (before == -1).all() and (after >= 5).mean() > 0.9
    assert load("next/model.safetensors").topic_names_[:2] == ["Third", "First"]


@pytest.mark.parametrize(
    ("arguments", "sheet", "message"),
    [
        ("codebook=codes.csv", "name,notes\nFirst,aa0\n", "nothing for 'First'"),
        ("codebook=codes.csv", "code,example\nFirst,aa0\n", "'name'"),
        ("codebook=codes.csv model=plsa", CLEAN, "takes no examples"),
        ("codebook=codes.csv", "name,words\nFirst,aa0,aa1\n", "more cells than its header"),
        ("codebook_column=kode", CLEAN, "no column 'kode'"),
        ("codebook_column=label task=classification", CLEAN, "is scored on 'label'"),
    ],
)
def test_a_wrong_codebook_is_refused(command, arguments, sheet, message):
    Path("codes.csv").write_text(sheet)
    outcome = command(*RUN.split(), *arguments.split())
    assert outcome.code == 2 and message in outcome.err


def test_repeat_refuses_a_changed_codebook(command):
    command(*RUN.split(), "codebook=codes.csv")
    Path("codes.csv").write_text(Path("codes.csv").read_text().replace("Third", "Fourth"))
    assert "SHA-256 of its codebook" in command("repeat=out").err
