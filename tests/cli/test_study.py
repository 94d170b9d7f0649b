from pathlib import Path

import pytest

from tests.cli.test_run import FILE, rows
from torchtopics import LDA, PLSA, read_corpus
from torchtopics.study.definition import Finding, Part, read_study
from torchtopics.study.planning import Planner, by_fit
from torchtopics.study.verdicts import judge
from torchtopics.tasks import Clustering

STUDY = "torchtopics.study"
MINE = """
parts:
  alpha:
    grid: {task: clustering, seed: [0, 1], max_iter: 10}
    lines: {LDA: {model: lda, alpha: [0.1, 50]}, PLSA: {model: plsa}}
    x: alpha
    y: nmi
    findings: [{claim: small alpha wins, a: {alpha: 0.1}, b: {alpha: 50}}]
  curve:
    grid: {task: clustering, model: plsa, seed: [0, 1]}
    iterations: [2, 10]
    x: iteration
    y: nmi
"""


def test_a_study_shares_fits_survives_a_failure_and_resumes(command, monkeypatch):
    Path("mine.yaml").write_text(MINE)
    fitted, fit = [], LDA.fit

    def counted(model, corpus):
        fitted.append(model)
        if len(fitted) == 2:
            raise MemoryError("too big")
        return fit(model, corpus)

    for kind in LDA, PLSA:
        monkeypatch.setattr(kind, "fit", counted)
    arguments = "study=mine.yaml", *FILE, "output_dir=out"
    outcome = command(*arguments, module=STUDY)
    assert outcome.code == 1 and "MemoryError: too big" in outcome.err and len(fitted) == 6, outcome.err
    assert command(*arguments, "figures=svg", module=STUDY).code == 0 and len(fitted) == 7
    table = [
        row
        for row in rows("out/results.csv")
        if (row["metric"], row["model"], row["seed"]) == ("nmi", "plsa", "1")
    ]
    task = Clustering(read_corpus("texts.csv"))
    assert [float(row["value"]) for row in table] == [
        task.run(PLSA(4, max_iter=n, random_state=1))["nmi"] for n in (10, 2, 10)
    ]
    assert Path("out/mine-curve.svg").exists() and "small alpha wins" in Path("out/findings.md").read_text()
    assert "another study" in command("study=quick", *FILE, "output_dir=out", module=STUDY).err


def test_a_built_in_study_runs_on_a_users_file_and_skips_what_it_cannot(command):
    outcome = command(
        "study=alpha", *FILE, "seed=0", "max_iter=3", "task.repeats=1", "output_dir=out", module=STUDY
    )
    assert outcome.code == 0 and "Skipping alpha-retrieval" in outcome.err, outcome.err
    assert {row["part"] for row in rows("out/results.csv")} == {
        "alpha-clustering",
        "alpha-classification",
        "alpha-topics",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {alpha: [1, -1]}", "alpha must be"),
        ("grid: {model: [lda, plsa], alpha: 1}", "has no alpha"),
        ("grid: {alpah: 1}", "no setting alpah"),
        ("gird: {}", "unknown key 'gird'"),
        ("grid: {alpha: 1}\nx: beta", "not a key"),
        ("grid: [", "not valid YAML"),
        ("x: alpha", "lacks a key"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(command, text, message):
    Path("bad.yaml").write_text(text)
    outcome = command("study=bad.yaml", *FILE, module=STUDY)
    assert outcome.code == 2 and message in outcome.err and not Path("outputs").exists()


def test_the_papers_studies_are_valid_and_share_fits(data_dir):
    parts = read_study("all")
    cells = Planner([f"data_dir={data_dir}", "seed=0"]).plan(parts)
    assert {cell.part.name for cell in cells} == {part.name for part in parts} and len(
        by_fit(cells)
    ) < 0.8 * len(cells)


@pytest.mark.parametrize(
    ("metric", "gains", "settings", "verdict"),
    [
        ("nmi", [[0.1, 0.11, 0.12]], {}, "holds"),
        ("error", [[0.1, 0.11, 0.12]], {}, "does not hold"),
        ("nmi", [[0.1, -0.1, 0.1]], {}, "inconclusive"),
        ("nmi", [[0.1, 0.11], [-0.1, -0.11]], {}, "holds on 1, does not hold on 1 of 2"),
        ("nmi", [[0.1, 0.11], [0.3, -0.1]], {}, "holds on 1 of 2"),
        ("nmi", [[0.1, 0.11], [0.2, 0.21]], {}, "holds"),
        ("nmi", [[0.1]], {}, "inconclusive"),
        ("nmi", [[0.001, -0.001, 0]], {"expect": "level"}, "holds"),
        ("nmi", [[0.1, 0.11, 0.12]], {"expect": "level"}, "does not hold"),
        ("nmi", [[0.01 * i for i in range(1, 8)]], {"wilcoxon": True}, "holds"),
        ("nmi", [[0.2, -0.2, 0.1]], {"expect": "more_variable"}, "holds"),
    ],
)
def test_verdicts(metric, gains, settings, verdict):
    table = [
        {
            "dataset": str(dataset),
            "seed": seed,
            "line": line,
            "metric": metric,
            "value": 0.5 + seed / 1e3 + gain * (line == "a"),
        }
        for dataset, each in enumerate(gains)
        for seed, gain in enumerate(each)
        for line in "ab"
    ]
    assert (
        judge(Part("p", {}, y=[metric]), Finding("", {"line": "a"}, {"line": "b"}, **settings), table).verdict
        == verdict
    )


def test_a_verdict_names_the_metrics_that_it_compares():
    table = [
        {"dataset": "d", "seed": seed, "metric": metric, "value": value + seed / 100}
        for seed in range(3)
        for metric, value in {"error": 0.1, "unigram_error": 0.3}.items()
    ]
    judged = judge(Part("p", {}, y=["error"]), Finding("", {}, {"metric": "unigram_error"}), table)
    assert (judged.metric, judged.evidence) == ("error vs unigram_error", "d 0.110 vs 0.310 (yes)")
