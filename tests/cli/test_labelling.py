"""``task=transform`` on a source that streams, in one table or by shard."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_processes import QUIET, RUN, free_port
from tests.support import planted
from torchtopics import LDA, load

APPLY = "task=transform", "model_path=model.safetensors", "dataset.path=shards"
BY_SHARD = *APPLY, "doc_topics.by_shard=true", "output_dir=out"
SHARES = [f"topic_{k}" for k in range(4)]
N_SHARDS, N_ROWS = 6, 200


@pytest.fixture
def frame(command, monkeypatch):
    """Six shards, of which each has more of one topic than the one before."""
    corpus = planted(N_SHARDS * N_ROWS).corpus
    words, order = np.array(corpus.vocabulary), np.argsort(corpus.labels == 0, kind="stable")
    texts = [" ".join(words.repeat(row)) for row in corpus.counts.toarray()[order]]
    LDA(4, n_starts=1, random_state=0).fit(texts).save("model.safetensors")
    rows = np.arange(len(texts))
    frame = pd.DataFrame({"text": texts, "site": np.where(rows < 700, "old", "new"), "n": rows % 7})
    frame["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows * 7, "h")
    frame.loc[3, "text"], frame.loc[5, "site"] = "", "rare"
    Path("shards").mkdir()
    for number in range(N_SHARDS):
        frame[number * N_ROWS :][:N_ROWS].to_parquet(f"shards/part-{number}.parquet", index=False)
    monkeypatch.setattr("torchtopics.experiment.jobs.transform._HELD_WHOLE", 1000)
    monkeypatch.setattr("torchtopics.fitted.streaming._MOST_SHARES", 4 * 150)
    return frame


def assert_labelled(table, frame):
    np.testing.assert_allclose(table[SHARES], load("model.safetensors").transform(frame["text"]), atol=1e-4)
    assert list(table["site"]) == list(frame["site"]) and list(table["n"]) == list(frame["n"])


def tables(folder="out"):
    return pd.concat(map(pd.read_csv, sorted(Path(folder, "doc_topics").iterdir())))


def written(folder="out"):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder, "doc_topics").glob("[!.]*")}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_stream_gives_the_table_and_the_shares_of_the_whole(command, frame, suffix):
    keys = *APPLY, f"doc_topics.format={suffix}", "by=[site,date,n]", "period=quarter", "cluster=none"
    assert command(*keys, "task.sample=300", "output_dir=out").code == 0
    assert command(*keys, "task.sample=null", "output_dir=whole").code == 0
    table, whole = (getattr(pd, f"read_{suffix}")(f"{each}/doc_topics.{suffix}") for each in ("out", "whole"))
    assert_labelled(table, frame)
    pd.testing.assert_frame_equal(table, whole, check_dtype=False, atol=1e-4)
    metrics, expected = (json.loads(Path(each, "metrics.json").read_text()) for each in ("out", "whole"))
    assert metrics == expected | {"n_sampled": 300}
    topics, expected = (pd.read_csv(f"{each}/topics.csv")["share"] for each in ("out", "whole"))
    np.testing.assert_allclose(topics, expected, atol=1e-5)
    shares, expected = (pd.read_csv(f"{each}/prevalence.csv") for each in ("out", "whole"))
    assert shares[["topic", "by", "group", "n_documents"]].equals(
        expected[["topic", "by", "group", "n_documents"]]
    )
    common = shares["group"] != "rare"
    assert (shares["share"] - expected["share"])[common].abs().max() < 0.01 < shares["se"][common].median()
    assert "in 1,200 documents" in Path("out/report.html").read_text("utf-8")
    assert (
        "1,200 documents" in (methods := Path("out/methods.txt").read_text()) and "sample of 300" in methods
    )


def test_each_shard_gets_a_table_and_only_a_changed_one_is_labelled_again(command, frame):
    assert command(*BY_SHARD, "by=site").code == 0
    assert_labelled(tables(), frame)
    before = written()
    assert (
        sorted(before) == [f"part-{i}.csv" for i in range(6)]
        and tables()["id"].iloc[201] == "part-1.parquet:1"
    )
    frame[:50].to_parquet("shards/part-2.parquet", index=False)
    Path("out/doc_topics/part-4.csv").write_text("cut short")
    outcome = command(*BY_SHARD, "by=site")
    assert outcome.code == 0 and "4 of the 6 shards are finished already" in outcome.err
    assert {name for name, time in written().items() if time != before[name]} == {"part-2.csv", "part-4.csv"}
    assert json.loads(Path("out/metrics.json").read_text())["n_documents"] == len(tables()) == 1050


def test_a_damaged_shard_is_named_and_the_others_are_finished(command, frame):
    whole = {path: path.read_bytes() for path in (Path(f"shards/part-{i}.parquet") for i in (0, 3))}
    for path, content in whole.items():
        path.write_bytes(content[:-100])
    outcome = command(*BY_SHARD)
    assert (
        outcome.code == 1
        and "2 shard(s) are not labelled" in outcome.err
        and "part-3.parquet: " in outcome.err
    )
    assert len(written()) == 4 and "part-3.parquet" in Path("out/report.html").read_text("utf-8")
    for path, content in whole.items():
        path.write_bytes(content)
    assert command("resume=out").code == 0
    assert_labelled(tables(), frame)


def test_a_shard_that_fails_half_way_leaves_no_table(command, frame, monkeypatch):
    monkeypatch.setattr("torchtopics.io.files._SMALL_FILE", 0)
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 5000)
    for name in "a", "b", "c":
        frame.to_csv(f"{name}.csv.gz", index=False)
    Path("b.csv.gz").write_bytes(Path("b.csv.gz").read_bytes()[:-500])
    outcome = command(*BY_SHARD, "dataset.path=*.csv.gz")
    assert outcome.code == 1 and "b.csv.gz: " in outcome.err
    assert sorted(path.name for path in Path("out/doc_topics").iterdir()) == ["a.csv", "c.csv"]


def test_another_job_does_not_mix_with_finished_shards(command, frame):
    assert command(*BY_SHARD).code == 0
    Path("out/doc_topics/notes.csv").write_text("mine")
    before = written()
    for other in "doc_topics.top=2", "dataset.where={site:new}", "drop=[1]":
        assert "already holds" in command(*BY_SHARD, other).err
    assert "cannot be continued" in command("resume=out", "doc_topics.top=2").err and written() == before
    assert (
        "would replace" in command(*BY_SHARD, "dataset.path=out/doc_topics/part-1.csv", "overwrite=true").err
    )
    assert (
        command(*BY_SHARD, "dataset.where={site:new}", "doc_topics.format=parquet", "overwrite=true").code
        == 0
    )
    assert sorted(written()) == ["notes.csv", "part-3.parquet", "part-4.parquet", "part-5.parquet"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ((*BY_SHARD, "by=sight"), "no column 'sight'"),
        ((*APPLY, "by=sight", "output_dir=out"), "no column 'sight'"),
        ((*BY_SHARD, "dataset.where={sight:new}"), "where names 'sight'"),
        ((*BY_SHARD, "dataset.sample=5"), "does not go with"),
        (("dataset.path=shards", "doc_topics.by_shard=true"), "is for task=transform"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(command, frame, keys, message):
    outcome = command(*keys)
    assert outcome.code == 2 and message in outcome.err and not Path("out").exists()


def test_a_model_is_fitted_on_a_sample_of_some_rows(command, frame):
    keys = "dataset.path=shards", "dataset.sample=150", "dataset.where={site:new}", "n_topics=3", "n_starts=1"
    assert command(*keys, "output_dir=out").code == command("repeat=out", "output_dir=again").code == 0
    table = pd.read_csv("out/doc_topics.csv")
    assert (
        len(table) == 150
        and list(table["text"]) == list(frame["text"][table["id"]])
        and table["id"].min() >= 700
    )


def test_a_run_removes_the_empty_folders_that_a_killed_one_left(command, frame):
    assert command(*BY_SHARD).code == 0
    unlocked, locked = (Path(f"out/doc_topics/.part-{number}.csv.0123abcd.part") for number in (0, 1))
    unlocked.mkdir()
    locked.mkdir()
    (locked / ".writing").touch()
    assert command(*BY_SHARD).code == 0 and not unlocked.exists() and not locked.exists()


@pytest.mark.slow
def test_a_killed_run_resumes(command, frame):
    for number in range(N_SHARDS, 60):
        frame[:20].to_parquet(f"shards/rest-{number}.parquet", index=False)
    with subprocess.Popen([*RUN, *BY_SHARD], **QUIET) as process:
        while len(written()) < 3:
            assert process.poll() is None, process.communicate()[0]
            time.sleep(0.002)
        process.kill()
    finished = {
        name: time
        for name, time in written().items()
        if Path("out/.receipts", name).with_suffix(".npz").exists()
    }
    assert 0 < len(finished) < 60 and command(*BY_SHARD).code == 0 and finished.items() < written().items()
    assert_labelled(tables(), pd.concat([frame, *[frame[:20]] * 54]))


@pytest.mark.slow
def test_ranks_on_two_machines_divide_the_shards(command, frame):
    Path("shards/part-6.parquet").write_text("not Parquet")
    keys = *BY_SHARD, "by=site", "task.sample=300"
    launcher = (
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    )
    nodes = [
        subprocess.Popen([*launcher, f"--node-rank={node}", "-m", "torchtopics.run", *keys], **QUIET)
        for node in (0, 1)
    ]
    first, second = (node.communicate(timeout=300)[0] for node in nodes)
    assert nodes[0].returncode and "1 shard(s) are not labelled" in first and "Results are in" not in second
    assert 0 < first.count("200 documents.\n") < N_SHARDS
    assert_labelled(tables(), frame)
    assert command(*keys, "output_dir=alone").code == 1
    pd.testing.assert_frame_equal(
        pd.read_csv("out/prevalence.csv"), pd.read_csv("alone/prevalence.csv"), atol=1e-4
    )
