"""Reading and text settings on the command line."""

import io
import sys
from pathlib import Path

import pytest
import yaml

from tests.cli.test_run import metrics, rows
from torchtopics import load

QUICK = "dataset=file", "n_topics=2", "max_iter=3"


def test_options_reach_the_reader_and_transform_repeats_them(command):
    Path("a.txt").write_text("x;'<b>Solar energy</b>; the energy bill rises, sir'\n" * 20)
    Path("mine.txt").write_text("solar energy\n")
    reading = "dataset.delimiter=;", "dataset.quote='", "dataset.header=false", "dataset.text_column=2"
    text = (
        "dataset.clean=true",
        "dataset.stem=true",
        "dataset.phrases=mine.txt",
        "dataset.extra_stop_words=[sir]",
    )
    outcome = command(*QUICK, "dataset.path=a.txt", *reading, *text, "output_dir=out")
    assert outcome.code == 0, outcome.err
    assert load("out/model.safetensors").vocabulary_ == ["bill", "energi", "rise", "solar_energi"]
    shown = {"bill", "energy", "rises", "solar_energy"}
    assert set(rows("out/topics.csv")[0]["top_words"].split()) == shown <= set(outcome.out.split())
    assert '["solar_energy",' in Path("out/report.html").read_text()

    Path("new.txt").write_text("<i>solar energy</i> and the wind\nbills rise, sir\n")
    outcome = command(
        "task=transform", "model_path=out", "dataset=file", "dataset.path=new.txt", "output_dir=new"
    )
    assert metrics("new")["unknown_share"] == pytest.approx(1 / 4) and "25.0% of the tokens" in outcome.err


def test_a_released_run_that_starts_again_keeps_its_stop_list(command):
    Path("a.txt").write_text("the interest of owls\n" * 20)
    assert command(*QUICK, "dataset.path=a.txt", "output_dir=out").code == 0
    assert load("out/model.safetensors").vocabulary_ == ["interest", "owls"]
    config = yaml.safe_load(Path("out/config.yaml").read_text())
    del config["format_version"], config["record"]
    config["dataset"]["stop_words"] = None  # as the releases wrote it
    Path("old").mkdir()
    Path("old/config.yaml").write_text(yaml.safe_dump(config))
    assert command("resume=old").code == 0 and load("old/model.safetensors").vocabulary_ == ["owls"]


def test_printing_survives_a_terminal_that_lacks_the_letters(command, monkeypatch):
    Path("a.txt").write_text("море шумит\n" * 20, "utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert command(*QUICK, "dataset.path=a.txt").code == 0
    assert b"????" in terminal.buffer.getvalue()
