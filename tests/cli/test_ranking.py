"""Retrieval's defaults and files, ``task=rank``, and the end of a sweep."""

import json
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from torchtopics import Ranker, load, read_corpus

FILE = "dataset=file", "dataset.path=texts.csv"
RETRIEVAL = *FILE, "dataset.queries=queries.tsv", "dataset.qrels=qrels", "task=retrieval", "n_topics=4"


def test_a_trained_model_ranks_new_queries_and_that_run_can_be_compared(command):
    assert command(*RETRIEVAL, "output_dir=out").code == 0
    model = load("out/model.safetensors")
    assert (model.n_chains, model.max_iter) == (8, 25) and len(list(Path("out").glob("run*.trec"))) == 5
    outcome = command(*FILE, "task=rank", "model_path=out", "dataset.queries=queries.tsv", "output_dir=mine")
    assert outcome.code == 0, outcome.err
    queries = pd.read_csv("queries.tsv", sep="\t", dtype=str).set_index("qid")["query"]
    expected = Ranker(model, read_corpus("texts.csv")).rank(queries)
    table = pd.read_csv("mine/ranking.csv", dtype={"id": str, "query": str})
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False, atol=1e-4)
    assert table["text"][0] == pd.read_csv("texts.csv")["text"][int(table["id"][0])]

    assert command(*RETRIEVAL, "task.runs=[mine/run.trec]", "max_iter=5", "output_dir=both").code == 0
    metrics = json.loads(Path("both/metrics.json").read_text())
    assert 0.3 < metrics["run_run_map"] <= 1 and load("both/model.safetensors").n_chains == 1
    assert (
        "would replace"
        in command(*RETRIEVAL, "task.runs=out/run.trec", "output_dir=out", "overwrite=true").err
    )
    assert "needs dataset.queries" in command(*FILE, "task=rank", "model_path=out").err


def test_a_sweep_names_its_runs_and_ends_with_a_table(command):
    outcome = command(
        "-m", *FILE, "task=clustering", "max_iter=5", "alpha=0.1,0.5", "dataset.min_df=1,3", "output_dir=out"
    )
    table = pd.read_csv("out/sweep.csv")
    assert table[["alpha", "dataset.min_df"]].to_numpy().tolist() == [[0.1, 1], [0.1, 3], [0.5, 1], [0.5, 3]]
    assert table["nmi"][3] == pytest.approx(json.loads(Path("out/3/metrics.json").read_text())["nmi"])
    assert "The sweep" in outcome.out
    contents = EventAccumulator("out/1/alpha=0.1,dataset.min_df=3").Reload().PluginTagToContent("hparams")
    hparams = HParamsPluginData.FromString(
        contents["_hparams_/session_start_info"]
    ).session_start_info.hparams
    assert hparams["dataset.min_df"].number_value == 3 and "task.consensus" in hparams
