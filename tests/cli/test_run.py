import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from torchtopics import load, read_corpus
from torchtopics.datasets import DATASETS
from torchtopics.experiment.config.arguments import options
from torchtopics.experiment.devices import own_device
from torchtopics.tasks import TopicQuality

FILE = "dataset=file", "dataset.path=texts.csv"
JUDGED = *FILE, "dataset.queries=queries.tsv", "dataset.qrels=qrels"
HEADLINES = {"retrieval": "map", "clustering": "nmi", "classification": "error", "topics": "npmi"}


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def report_data(folder):
    return json.loads(
        re.search(r'id="data">(.*?)</script>', Path(folder, "report.html").read_text(), re.DOTALL)[1]
    )


def test_the_headline_command(command):
    outcome = command("model=lda", "task=retrieval", "alpha=0.5", "eval_every=10")
    (folder,) = Path("outputs").iterdir()
    scores, verdict = outcome.out.split("Scores")[1].split("\n\n")[:2]
    assert len(scores.strip().splitlines()) <= 3 and verdict == report_data(folder)["verdict"]
    assert outcome.code == 0 and "tokens/s" in outcome.err and "keyword search" in outcome.out, outcome
    assert "Topics hurt" not in verdict
    found, model, config = (
        metrics(folder),
        load(folder / "model.safetensors"),
        yaml.safe_load((folder / "config.yaml").read_text()),
    )
    assert found["map"] > found["baseline_map"] and (config["alpha"], config["n_topics"], model.alpha) == (
        0.5,
        100,
        0.5,
    )
    written = {int(row["topic"]): row["top_words"].split() for row in rows(folder / "topics.csv")}
    assert written == dict(enumerate(model.readable_words(20)))
    assert list(written) == sorted(written, key=lambda topic: (bool(model.topic_marks_[topic]), topic))
    assert (
        len({line.split()[0] for line in (folder / "run.trec").read_text().splitlines()})
        > 0.95 * found["n_queries"]
    )
    events = EventAccumulator(str(folder)).Reload()
    assert [event.step for event in events.Scalars("eval/map")] == [10, 20, 25]
    assert events.Scalars("eval/map")[-1].value == pytest.approx(found["map"])
    best = np.max([chain.history_ for chain in model.chains_], axis=0)
    shown = {event.step: event.value for event in events.Scalars("train/log_likelihood")}
    history = dict(zip(model.history_iter_.tolist(), best, strict=True))
    assert shown == pytest.approx({step: history[step] for step in {10, 20, 25, *shown}})  # a GPU skips some
    assert (
        events.Scalars("train/tokens_per_second")[-1].value > 0
        and events.PluginTagToContent("hparams")
        and events.PluginTagToContent("text")
    )


@pytest.mark.parametrize("task", HEADLINES)
@pytest.mark.parametrize("model", options("model"))
def test_every_model_runs_every_task(command, model, task):
    np.save("vectors.npy", np.random.default_rng(0).normal(size=(120, 5)))
    outcome = command(
        f"model={model}",
        f"task={task}",
        *JUDGED,
        "n_topics=4",
        "max_iter=6",
        "output_dir=out",
        *["task.repeats=1"] * (task == "classification"),
        *["dataset.embeddings=vectors.npy"] * (model == "embedding"),
    )
    assert outcome.code == 0, outcome.err
    assert -1 <= metrics("out")[HEADLINES[task]] <= 1 and len(report_data("out")["topics"]) == 4
    written = rows("out/doc_topics.csv")
    assert [row["id"] for row in written] == [f"{i:03}" for i in range(120)]
    assert [sum(float(row[f"topic_{k}"]) for k in range(4)) for row in written] == pytest.approx(
        [1] * 120, abs=1e-3
    )


def test_every_data_set_has_a_config():
    assert options("dataset") == sorted(DATASETS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("alpah=0.5", "Did you mean alpha?"),
        ("+alpah=0.5", "no setting alpah"),
        ("kappa=5 model=sam", "model.kappa"),
        ("model=plsa alpha=0.5", "has no alpha"),
        ("alpha=-1", "alpha must be a positive"),
        ("model=bert", "lda, lda_cvb0"),
        ("alpha=1,2", "Add -m"),
        ("-m alpha=1,-1", "alpha must be"),
        ("task=retrieval dataset=file dataset.path=texts.csv", "needs queries"),
        ("dataset=file dataset.path=gone.csv", "no file or folder"),
        ("dataset=scenes task=clustering data_dir=.", "is missing"),
        ("dataset=file", "needs dataset.path"),
        ("device=cuda:99", "GPU"),
        ("task=transform", "needs model_path"),
        ("task=transform model_path=texts.csv", "not a torchtopics model"),
        ("resume=.", "not the output_dir"),
        ("task=transform model_path=x n_topics=3", "would do nothing"),
        ("texts.csv", "not a setting"),
        ("output_dir=texts.csv/x", "cannot be written"),
        ("task=clustering task.consensus=true", "several chains"),
        ("search.n_topics=[2,0]", "n_topics must be"),
        ("seed=x", "seed must be"),
        ("dataset=file dataset.path=texts.csv seed_words=[[zebra]]", "None of the seed words"),
    ],
)
def test_a_mistake_gives_one_message_before_training(command, arguments, message):
    outcome = command(*arguments.split())
    assert (
        outcome.code == 2
        and message in outcome.err
        and outcome.err.count("Error:") == 1
        and "Traceback" not in outcome.err
    )
    assert not Path("outputs").exists()


@pytest.mark.parametrize("name", ["données (1), v2.csv", "it's ${x} [a]=b.csv", "no"])
def test_paths_and_language_codes_work_as_typed(command, name):
    shutil.copy("texts.csv", name)
    outcome = command(
        "dataset=file",
        f"dataset.path={name}",
        "dataset.format=CSV",
        "dataset.language=no",
        "max_iter=2",
        f"output_dir=out {name}",
    )
    assert outcome.code == 0, outcome.err
    assert load(f"out {name}/model.safetensors").text_settings_.language == "norwegian"


def test_a_sweep_gives_each_job_a_folder(command):
    assert command("-m", *FILE, "alpha=0.1,2", "seed=0,1", "max_iter=2", "output_dir=sweep").code == 0
    models = [load(path) for path in sorted(Path("sweep").glob("*/model.safetensors"))]
    assert [(model.alpha, model.random_state) for model in models] == [(0.1, 0), (0.1, 1), (2, 0), (2, 1)]


def test_results_are_never_overwritten_silently(command):
    arguments = *FILE, "max_iter=2", "output_dir=out"
    command(*arguments)
    before = Path("out/model.safetensors").read_bytes()
    assert "already holds" in command(*arguments, "seed=1").err and "is finished" in command("resume=out").err
    assert Path("out/model.safetensors").read_bytes() == before
    assert (
        command(*arguments, "seed=1", "overwrite=true").code == 0
        and load("out/model.safetensors").random_state == 1
    )


def test_the_model_is_saved_before_evaluation(command, monkeypatch):
    def fail(task, model):
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(TopicQuality, "evaluate", fail)
        assert command(*FILE, "max_iter=3", "output_dir=out").code == 1
    saved = load("out/model.safetensors")
    assert command("resume=out").code == 0 and "npmi" in metrics("out")
    assert (load("out/model.safetensors").components_ == saved.components_).all()


def test_transform_uses_the_models_own_text_settings(command):
    Path("train.txt").write_text("rockets launching\ncats purring\n" * 10)
    Path("new.txt").write_text("The Rocket launched\nzebra\n")
    command(
        "dataset=file",
        "dataset.path=train.txt",
        "dataset.stem=true",
        "n_topics=2",
        "seed_words=[[Rockets]]",
        "model.seed_weight=0.5",
        "alpha=0.1",
        "output_dir=out",
    )
    outcome = command(
        "task=transform",
        "model_path=out/model.safetensors",
        "dataset=file",
        "dataset.path=new.txt",
        "output_dir=new",
    )
    assert outcome.code == 0, outcome.err
    known, unknown = rows("new/doc_topics.csv")
    assert float(known["topic_0"]) > 0.9 and (
        known["top_topic"],
        unknown["top_topic"],
        unknown["topic_0"],
    ) == ("0", "-1", "0.5")


def test_search_then_warm_start(command):
    outcome = command(*FILE, "task.held_out=0.3", "search.n_topics=[1,4]", "n_chains=2", "output_dir=first")
    assert outcome.code == 0, outcome.err
    first = load("first/model.safetensors")
    assert (
        first.n_topics == 4
        and len(rows("first/search.csv")) == 2
        and "<svg" in report_data("first")["search"]
    )
    assert [topic["stability"] for topic in report_data("first")["topics"]] == pytest.approx(
        first.topic_stability_, abs=1e-3
    )
    outcome = command(*FILE, "warm_start=first", "max_iter=5", "seed=9", "output_dir=second")
    assert outcome.code == 0, outcome.err
    second = load("second/model.safetensors")
    assert second.n_iter_ == 5 and list((first.components_ @ second.components_.T).argmax(1)) == [0, 1, 2, 3]


def test_users_text_stays_text(command):
    attack = "</script><img src=x onerror=alert(1)> $title <!--"
    with open("bad.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["id", "text", "label"], *([f"=cmd{i}", f"{attack} =sum()", "@x"] for i in range(5))]
        )
    assert (
        command(
            "dataset=file",
            "dataset.path=bad.csv",
            "dataset.tokenizer=whitespace",
            "n_topics=2",
            "output_dir=out",
        ).code
        == 0
    )
    page = Path("out/report.html").read_text()
    assert "<img" not in page and page.count("</script>") == 2 and not re.search(r'(src|href)="http', page)
    assert attack in report_data("out")["topics"][0]["documents"][0]["text"]
    assert not any(
        cell.startswith(("=", "@", "+", "-")) and not re.fullmatch(r"-[\d.e-]+", cell)
        for name in ("topics", "doc_topics")
        for row in rows(f"out/{name}.csv")
        for cell in row.values()
    )


def test_the_report_agrees_with_the_model(command):
    command(*FILE, "task=clustering", "output_dir=out")
    model, data = load("out/model.safetensors"), report_data("out")
    theta = model.transform(read_corpus("texts.csv"))
    lift = model.components_ / (model.doc_topic_.mean(0) @ model.components_)
    for k, topic in enumerate(data["topics"]):
        distinctive, *_, frequent = (
            [topic["words"][place][0] for place in ranking] for ranking in topic["rankings"]
        )
        assert frequent[:3] == model.top_words(3)[k] and lift[
            k, model.vocabulary_.index(distinctive[0])
        ] == pytest.approx(lift[k].max(), rel=1e-4)
        assert topic["share"] == pytest.approx(theta[:, k].mean(), abs=1e-3)
        assert all(theta[int(doc["id"]), k] > np.quantile(theta[:, k], 0.75) for doc in topic["documents"])


def test_jobs_that_run_together_get_a_gpu_each(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with own_device("auto", "auto") as first:
        with own_device("auto", "auto") as second, own_device("auto", "auto") as third:
            assert (first, second, third) == ("cuda:0", "cuda:1", "cuda:0")
        with own_device("cuda", "auto") as again, own_device("cpu", "auto") as named:
            assert (again, named) == ("cuda:1", "cpu")


@pytest.mark.parametrize(("argument", "said"), [("--help", "n_topics"), ("alhpa=1", "Did you mean alpha")])
def test_help_and_a_mistyped_key_import_no_torch(argument, said, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "torchtopics.run", argument]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert said in done.stdout + done.stderr and "hydra" in imported
    assert imported.isdisjoint({"torch", "sklearn", "pandas", "scipy"})


def test_the_page_has_the_warnings_about_its_findings_and_on_request_a_map(command):
    Path("texts.csv").write_text(Path("texts.csv").read_text() + "999,the,0\n")
    outcome = command(*FILE, "max_iter=4", "search.n_topics=[1,2]", "map=true", "output_dir=out")
    page = report_data("out")
    assert any("1 of 121 documents have no known words" in line for line in page["cautions"])
    assert any("edge of the grid" in line for line in page["cautions"])
    assert all(line in outcome.err for line in page["cautions"])
    assert len(page["points"]) == 120 and Path("out/documents.png").stat().st_size > 10_000


def test_documents_without_known_words_get_their_report_and_no_map(command):
    command(*FILE, "n_topics=2", "max_iter=2", "output_dir=out")
    Path("new.csv").write_text("text\nzebra quagga\nokapi\n")
    assert (
        command("dataset.path=new.csv", "task=transform", "model_path=out", "map=true", "output_dir=new").code
        == 0
    )
    page = report_data("new")
    assert page["points"] == [] and "2 of 2 documents have no known words" in " ".join(page["cautions"])


def test_a_readers_advice_works_as_it_is_typed(command):
    texts = [
        f"<p>{text}</p> https://example.com/page" for text in ["cats purr softly", "rockets orbit fast"] * 20
    ]
    Path("pages.txt").write_text("\n".join(texts))
    advised = re.search(r"(\S+=\S+) keeps them", command("dataset.path=pages.txt", "n_topics=2").err)[1]
    assert command("path=pages.txt", "n_topics=2", advised, "output_dir=out").code == 0
    assert "https" in load("out/model.safetensors").vocabulary_
    assert (
        "Did you mean dataset.sample" in command("dataset.path=pages.txt", "sample=5").err
    )  # a task has one too
