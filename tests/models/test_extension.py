"""The example of docs/adding-a-model.md, and files of classes from outside the package."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from tests.support import TEXTS, planted
from torchtopics import LDA, Checkpoint, InputError, load
from torchtopics.models.storage import registry
from torchtopics.tasks import Retrieval, TopicQuality

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-model.md"


@pytest.fixture
def example(tmp_path, monkeypatch):
    (tmp_path / "my_mixture.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_mixture", raising=False)
    return import_module("my_mixture")


def test_the_manuals_model_trains_saves_loads_and_is_scored(example):
    opened = load("mixture.safetensors")
    assert example.metrics["nmi"] == 1 and type(opened) is example.WordMixture and opened.smoothing == 0.1
    assert (opened.transform(["cats"]) == example.model.transform(["cats"])).all()
    expected = np.sort(np.array([20.1] * 3 + [0.1] * 3) / 60.6)  # each topic has three of the six words
    assert np.sort(opened.components_) == pytest.approx(np.array([expected] * 2), abs=1e-4)

    corpus, model = planted().corpus, example.WordMixture(4, random_state=0)
    quality = TopicQuality(corpus).run(model)
    assert quality["perplexity"] < quality["unigram_perplexity"]
    assert Retrieval(example.corpus, {"q": "cats"}, {"q": {"0": 1}}).run(model)["map"] == 1
    whole = model.fit(corpus).components_
    model.set_params(callbacks=[Checkpoint("stopped", 0), lambda progress: progress.iteration == 2]).fit(
        corpus
    )
    assert (model.set_params(callbacks=None).fit(corpus, resume="stopped").components_ == whole).all()


def test_it_runs_on_the_command_line(example):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/mixture.yaml").write_text(
        "name: mixture\n_target_: my_mixture.WordMixture\nn_topics: ${n_topics}"
    )
    Path("texts.txt").write_text("\n".join(TEXTS))
    arguments = (
        "--config-dir mine model=mixture n_topics=2 dataset=file dataset.path=texts.txt output_dir=out"
    )
    done = subprocess.run(
        [sys.executable, "-m", "torchtopics.run", *arguments.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert type(load("out/model.safetensors")) is example.WordMixture


def test_a_file_whose_class_is_not_imported_says_so(example, monkeypatch):
    for name in [each for each in registry._CLASSES if each.endswith(".WordMixture")]:  # other tests' too
        monkeypatch.delitem(registry._CLASSES, name)
    with pytest.raises(InputError, match=r"WordMixture, a class that was defined in my_mixture\. Import"):
        load("mixture.safetensors")


def test_a_subclass_of_ours_opens_as_itself_or_as_its_parent_and_never_takes_its_place(tmp_path, monkeypatch):
    namesake = type("LDA", (LDA,), {"__module__": "elsewhere"})
    for kind, name in (namesake, "theirs"), (LDA, "ours"):
        kind(2, max_iter=1).fit(TEXTS).save(tmp_path / name)
        assert type(load(tmp_path / name)) is kind
    monkeypatch.delitem(registry._CLASSES, "elsewhere.LDA")
    with pytest.warns(UserWarning, match="opens as a plain LDA"):
        assert type(load(tmp_path / "theirs")) is LDA
