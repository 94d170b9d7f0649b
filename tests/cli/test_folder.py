"""A run's folder: two runs at once, inputs that lie in it, and resuming from what it holds."""

import shutil
import signal
from copy import deepcopy
from pathlib import Path

import pytest

from tests.cli.test_run import FILE, JUDGED, metrics
from torchtopics import MovMF, load, read_corpus
from torchtopics.experiment.config import composition
from torchtopics.experiment.config.arguments import read_overrides
from torchtopics.experiment.config.settings import validate
from torchtopics.experiment.jobs.train import TrainingRun
from torchtopics.experiment.output import folder
from torchtopics.tasks import selection

SHORT = *FILE, "max_iter=3", "output_dir=out"


def stop_before_training(command, monkeypatch, *arguments):
    def fail(*given):
        raise OSError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(TrainingRun, "_fit", fail)
        assert "killed" in command(*arguments, "output_dir=out").err


@pytest.mark.parametrize("second", [SHORT, (*SHORT, "overwrite=true"), ("resume=out",)])
def test_a_second_run_on_the_same_folder_is_refused(command, monkeypatch, second):
    fit, outcomes = TrainingRun._fit, []

    def interleaved(run, *given):
        monkeypatch.setattr(TrainingRun, "_fit", fit)
        outcomes.append(command(*second, "seed=1"))
        return fit(run, *given)

    monkeypatch.setattr(TrainingRun, "_fit", interleaved)
    assert command(*SHORT).code == 0 and load("out/model.safetensors").random_state == 0
    assert outcomes[0].code == 2 and "Another run is using out" in outcomes[0].err


def test_a_run_that_finished_while_this_one_was_reading_is_not_replaced(command, monkeypatch):
    run = TrainingRun.run

    def overtaken(self, cautions):
        monkeypatch.setattr(TrainingRun, "run", run)
        assert command(*SHORT, "seed=1").code == 0
        return run(self, cautions)

    monkeypatch.setattr(TrainingRun, "run", overtaken)
    assert "already holds" in command(*SHORT).err and load("out/model.safetensors").random_state == 1


@pytest.mark.parametrize(
    ("key", "source", "name"),
    [
        ("path", "texts.csv", "topics.csv"),
        ("queries", "queries.tsv", "search.csv"),
        ("qrels", "qrels", "run.trec"),
    ],
)
def test_overwrite_never_destroys_an_input(command, key, source, name):
    Path("out").mkdir()
    shutil.copy(source, f"out/{name}")
    Path("link").symlink_to("out")
    outcome = command(*JUDGED, f"dataset.{key}=link/{name}", "output_dir=out", "overwrite=true")
    assert outcome.code == 2 and f"dataset.{key} reads out/{name}" in outcome.err
    assert Path("out", name).read_bytes() == Path(source).read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        "task=transform model_path=out drop=[0]",
        "task=transform model_path=out/model.safetensors n_themes=2",
        "task=extend model_path=out",
        "codebook=out/topics.csv",
        "dataset.extra_stop_words=out/methods.txt",
        "repeat=out seed=1",
    ],
)
def test_overwrite_never_destroys_what_an_earlier_run_gives_this_one(command, arguments):
    command(*SHORT, "n_topics=3")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    outcome = command(*FILE, *arguments.split(), "output_dir=out", "overwrite=true")
    assert outcome.code == 2 and "which the results would replace" in outcome.err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_study_never_destroys_an_input(command):
    shutil.copy("texts.csv", "results.csv")
    Path("mine.yaml").write_text("grid: {max_iter: 2}")
    arguments = (
        "study=mine.yaml",
        "dataset=file",
        "dataset.path=results.csv",
        "output_dir=.",
        "overwrite=true",
    )
    assert "dataset.path reads" in command(*arguments, module="torchtopics.study").err
    assert Path("results.csv").read_bytes() == Path("texts.csv").read_bytes()


def test_a_warm_start_in_place_keeps_the_model_that_it_read(command):
    command(*SHORT)
    before = Path("out/model.safetensors").read_bytes()
    assert command(*SHORT, "warm_start=out", "overwrite=true").code == 0
    assert (
        Path("out", folder.EARLIER_MODEL).read_bytes() == before != Path("out/model.safetensors").read_bytes()
    )


@pytest.mark.parametrize("lost", ["overrides.json", "config.yaml"])
def test_a_run_killed_between_its_two_files_of_settings_resumes(command, monkeypatch, lost):
    stop_before_training(
        command, monkeypatch, *FILE, "model=sam", "model.weighting=none", "max_iter=3", "seed=4"
    )
    Path("out", lost).unlink()
    outcome = command("resume=out")
    assert outcome.code == 0, outcome.err
    model = load("out/model.safetensors")
    assert (type(model).__name__, model.weighting, model.max_iter, model.random_state) == ("SAM", None, 3, 4)


@pytest.mark.parametrize("extra", [(), ("search.alpha=[0.1,0.5]",)])
def test_resume_keeps_the_stored_settings_when_the_defaults_change(command, monkeypatch, extra):
    arguments = *FILE, "max_iter=4", *extra
    command(*arguments, "output_dir=whole")
    stop_before_training(command, monkeypatch, *arguments)
    today = composition.defaults

    def later(choices):
        config = deepcopy(today(choices))
        config.seed, config.task.held_out, config.dataset.min_df, config.model.burn_in = 7, 0.5, 30, 1
        config.task.model_defaults = {"all": {"n_topics": 3, "n_chains": 2, "beta": 0.5}}
        return config

    monkeypatch.setattr(composition, "defaults", later)
    outcome = command("resume=out")
    assert outcome.code == 0, outcome.err
    assert load("out/model.safetensors").get_params() == load("whole/model.safetensors").get_params()
    assert metrics("out")["perplexity"] == metrics("whole")["perplexity"]
    assert "keeps its model=lda" in command("resume=out", "model=plsa").err


def test_words_in_a_list_are_taken_as_typed():
    typed = "seed_words=[[ #tag, c++ ,new york],[no, 007, ${x}]]"
    config, _ = composition.compose_run(read_overrides([typed]))
    assert validate(config).model["seed_words"] == [["#tag", "c++", "new york"], ["no", "007", "${x}"]]


@pytest.mark.parametrize("flags", [(), ("--config-dir", "mine"), ("--config-dir=mine", "model=own")])
@pytest.mark.parametrize("name", ["own", "plsa"])  # a copied file may keep its name
def test_a_run_from_ones_own_config_resumes_as_itself(command, monkeypatch, flags, name):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/own.yaml").write_text(
        f"name: {name}\n_target_: torchtopics.MovMF\nn_topics: ${{n_topics}}\nrandom_state: 7\nweighting: tf"
    )
    stop_before_training(command, monkeypatch, "--config-dir", "mine", "model=own", *FILE, "n_topics=3")
    outcome = command(*flags, "resume=out")
    assert outcome.code == 0, outcome.err
    expected = MovMF(3, weighting="tf", random_state=7).fit(read_corpus("texts.csv"))
    assert (load("out/model.safetensors").components_ == expected.components_).all()


def test_a_resumed_run_refuses_other_text_settings_and_what_is_no_model(command, monkeypatch):
    stop_before_training(command, monkeypatch, *FILE)
    assert "keeps its dataset.stem=False" in command("resume=out", "dataset.stem=true").err
    config = Path("out/config.yaml")
    config.write_text(config.read_text().replace("torchtopics.LDA", "pathlib.Path"))
    assert "not a subclass of TopicModel" in command("resume=out").err


@pytest.mark.parametrize(
    ("first", "then", "kept"),
    [
        (["model=lda_cvb0", "model.tol=0.01"], [], {"method": "cvb0", "tol": 0.01}),
        (["model=lda_cvb0"], ["model=lda"], {"method": "cvb0"}),
        (["model=lda_cvb0", "model.tol=0.01"], ["model.method=gibbs"], {"method": "gibbs", "tol": None}),
        (["model.n_samples=2"], [], {"method": "gibbs", "n_samples": 2}),
        (["model.n_samples=2"], ["model=lda_cvb0"], {"method": "cvb0", "n_samples": None}),
        (["model=sam", "model.weighting=tf"], ["model=sam_positive"], {"weighting": "tf", "positive": True}),
    ],
)
def test_a_warm_start_keeps_every_setting_that_the_command_does_not_give(command, first, then, kept):
    assert command(*SHORT, "n_topics=3", *first).code == 0
    outcome = command(*FILE, "warm_start=out", "output_dir=next", *then)
    assert outcome.code == 0, outcome.err
    assert kept.items() <= load("next/model.safetensors").get_params().items()


def test_resuming_is_advised_only_where_it_would_work(command, monkeypatch):
    command(*SHORT)
    assert "resume=" not in command(*SHORT).err
    applying = *FILE, "task=transform", "model_path=out", "output_dir=new"
    command(*applying)
    Path("new/report.html").unlink()  # as if it had been interrupted
    assert "already holds" in (refusal := command(*applying).err) and "resume=" not in refusal
    Path("out/report.html").unlink()
    assert "resume=out" in command(*SHORT).err and command("resume=out").code == 0


@pytest.mark.parametrize(("changed", "refitted"), [((), [4]), (("search.n_topics=[2,3,5]",), [2, 3, 5])])
def test_an_interrupted_search_resumes_with_the_candidates_that_are_left(
    command, monkeypatch, changed, refitted
):
    keys, fitted, fit_row = (*FILE, "max_iter=4", "search.n_topics=[2,3,4]"), [], selection._fit_row

    def watched(model, row, task):
        fitted.append(row[0]["n_topics"])
        if fitted == [2, 3, 4]:
            signal.raise_signal(signal.SIGTERM)
        return fit_row(model, row, task)

    monkeypatch.setattr(selection, "_fit_row", watched)
    stopped = command(*keys, "output_dir=cut")
    assert stopped.code == 128 + signal.SIGTERM and "resume=cut" in stopped.err
    assert command("resume=cut", *changed).code == 0 and fitted[3:] == refitted
    command(*keys, *changed, "output_dir=whole")
    assert Path("cut/search.csv").read_text() == Path("whole/search.csv").read_text()
    assert (
        metrics("cut")["perplexity"] == metrics("whole")["perplexity"]
        and not Path("cut/search.json").exists()
    )


def test_a_wrong_metric_for_a_search_replaces_nothing(command):
    command(*SHORT)
    refused = command(*FILE, "search.alpha=[0.1,1]", "search.metric=mpa", "output_dir=out", "overwrite=true")
    assert "no metric 'mpa'" in refused.err and Path("out/report.html").exists()


def test_a_failed_write_of_tensorboards_file_is_one_plain_error(command, monkeypatch):
    def full(writer, record):
        if b"train/" in record:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("tensorboard.summary.writer.record_writer.RecordWriter.write", full)
    outcome = command(*SHORT)
    assert (
        outcome.code == 1 and "Error: [Errno 28] No space" in outcome.err and "Traceback" not in outcome.err
    )
