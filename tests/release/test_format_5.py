"""What the release of format 5 stored opens and resumes, with the calls that made it.

The fixtures stand for what users have stored, and are never written again.
"""

import json
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from tests.release.conftest import comparable
from torchtopics import LDA, PLSA, SAM, Checkpoint, Corpus, EmbeddingTopics, InputError, load, read_corpus
from torchtopics.corpus.metadata.design import Design
from torchtopics.tasks import Clustering, TopicQuality

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures" / "format-5"
STORED = json.loads((FIXTURES / "stored.json").read_text())
TEXTS = [line.split(",")[1] for line in (FIXTURES / "docs.csv").read_text().splitlines()[1:]]
VECTORS = np.load(FIXTURES / "vectors.npy")
CHECKPOINTED = {
    "gibbs": (LDA(3), {}),
    "cvb0": (LDA(3, method="cvb0"), {}),
    "covariates": (LDA(3, covariates="group"), {}),
    "phrases": (LDA(3), {"phrases": True, "min_df": 2}),
    "plsa": (PLSA(3), {}),
    "sam": (SAM(3), {}),
    "embeddings": (EmbeddingTopics(3), {}),
}
MOVED_INPUTS = {
    "retrieval": ["dataset.queries=queries.tsv", "dataset.qrels=qrels.txt"],
    "embedding": ["dataset.embeddings=vectors.npy"],
    "warm": ["warm_start=models/cvb0.safetensors"],
}


@pytest.mark.parametrize("name", STORED["models"])
def test_a_model_opens_whole_and_stays_so_when_it_is_saved_again(name, tmp_path):
    then, first = STORED["models"][name], load(FIXTURES / "models" / f"{name}.safetensors")
    first.save(tmp_path / "again")
    for model in first, load(tmp_path / "again"):
        if "embeddings" in name:
            found = model.transform(TEXTS[30:34], embeddings=VECTORS[30:34])
        else:
            found = model.transform([*TEXTS[30:34], "Ada Quill wrote to the credit union"])
        assert found == pytest.approx(np.array(then["transform"]), abs=1e-3)
        chains = np.array([chain.components_[:, :4] for chain in model.chains_])
        assert chains == pytest.approx(np.array(then["chains"]), abs=1e-6)
        assert model.doc_topic_[:3].ravel() == pytest.approx(np.ravel(then["doc_topic"]), abs=1e-6)
        assert model.topic_names_ == then["names"]


@pytest.mark.parametrize("cached", [False, True], ids=["in memory", "on disk"])
@pytest.mark.parametrize("name", CHECKPOINTED)
def test_a_checkpoint_continues_to_the_released_result(name, cached, tmp_path):
    (model, reading), then = CHECKPOINTED[name], STORED["checkpoints"][name]
    corpus = read_corpus(FIXTURES / "docs.csv", **reading, cache=tmp_path if cached else None)
    model = type(model)(**model.get_params() | {"max_iter": 20, "random_state": 0, "device": "cpu"})
    given = {"embeddings": VECTORS} if name == "embeddings" else {}
    model.fit(corpus, resume=FIXTURES / "checkpoints" / f"{name}.safetensors", **given)
    assert model.vocabulary_ == then["vocabulary"]
    assert model.components_ == pytest.approx(np.array(then["components"]), abs=2e-3)


@pytest.fixture
def mixtures(monkeypatch):
    """The module of the run with a model of one's own, which is the manual's."""
    module = ModuleType("mixtures")
    monkeypatch.setitem(sys.modules, "mixtures", module)
    page = (ROOT / "docs" / "adding-a-model.md").read_text("utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]:
        exec(block, vars(module))


@pytest.mark.parametrize("name", STORED["runs"])
def test_a_stopped_run_continues_to_the_released_result(command, mixtures, name):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    then, folder = STORED["runs"][name], Path("runs", name)
    outcome = command(f"resume={folder}", "dataset.path=docs.csv", *MOVED_INPUTS.get(name, ()))
    assert outcome.code == 0, outcome.err
    model, metrics = load(folder / "model.safetensors"), json.loads((folder / "metrics.json").read_text())
    assert model.vocabulary_ == then["vocabulary"]
    assert model.components_ == pytest.approx(np.array(then["components"]), abs=1e-4)
    assert comparable(metrics, then["metrics"]) == pytest.approx(comparable(then["metrics"]), rel=1e-3)


def test_a_checkpoint_that_is_stopped_again_still_resumes_with_the_first_call(tmp_path):
    corpus, path = read_corpus(FIXTURES / "docs.csv"), tmp_path / "again"
    stopping = [Checkpoint(path, 0), lambda progress: progress.iteration == 9]
    LDA(3, max_iter=20, random_state=0, callbacks=stopping).fit(
        corpus, resume=FIXTURES / "checkpoints" / "gibbs.safetensors"
    )
    model = LDA(3, max_iter=20, random_state=0).fit(corpus, resume=path)
    assert model.components_ == pytest.approx(
        np.array(STORED["checkpoints"]["gibbs"]["components"]), abs=2e-3
    )
    assert (model.alpha, model.beta) == (0.1, 0.01) and "bill" not in model.vocabulary_


def test_only_a_default_gives_way_to_a_checkpoints_setting():
    corpus, path = read_corpus(FIXTURES / "docs.csv"), FIXTURES / "checkpoints" / "gibbs.safetensors"
    with pytest.raises(InputError, match=r"alpha=0\.1, not 0\.5"):
        LDA(3, alpha=0.5, max_iter=20, random_state=0).fit(corpus, resume=path)
    others = (read_corpus(FIXTURES / "docs.csv", **each) for each in ({"stem": True}, {"stop_words": False}))
    for other in corpus[::-1], *others:
        with pytest.raises(InputError, match="another corpus, or with other text settings"):
            LDA(3, max_iter=20, random_state=0).fit(other, resume=path)


@pytest.mark.parametrize("name", ["clustering", "retrieval", "warm"])
def test_a_run_without_a_checkpoint_starts_again_with_the_defaults_of_its_time(command, name, monkeypatch):
    # With the sampler's start of that time too, the same settings give the same digits.
    monkeypatch.setattr("torchtopics.core.inference.lda.head_start._SWEEPS_A_PASS", 5)
    monkeypatch.setattr("torchtopics.core.inference.lda.cvb0._SHAKEN", range(0, 0, 4))
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    Path("runs", name, "checkpoint.safetensors").unlink()
    outcome = command(f"resume=runs/{name}", "dataset.path=docs.csv", *MOVED_INPUTS.get(name, ()))
    assert outcome.code == 0, outcome.err
    found = load(f"runs/{name}/model.safetensors").components_
    assert found == pytest.approx(np.array(STORED["runs"][name]["components"]), abs=1e-4)


def test_a_stored_model_is_scored_on_a_corpus_that_is_read_with_todays_defaults():
    model = load(FIXTURES / "checkpoints" / "plsa.safetensors")
    corpus = read_corpus(FIXTURES / "docs.csv")
    assert corpus.vocabulary != model.vocabulary_
    assert (Clustering(corpus).clusters(model) == model.doc_topic_.argmax(axis=1)).all()


def test_a_checkpoint_on_a_tasks_training_part_resumes_though_other_documents_are_now_held_out():
    path, corpus = (
        FIXTURES / "checkpoints" / "held_out.safetensors",
        Corpus.from_texts([*TEXTS[:60], *["top bill"] * 20]),
    )
    model = LDA(3, max_iter=20, random_state=0).fit(TopicQuality(corpus).train, resume=path)
    assert model.components_ == pytest.approx(np.load(path.with_suffix(".npy")), abs=2e-3)


def test_a_stored_design_keeps_the_dates_and_groups_that_it_learned_from():
    cells = {"day": ["25/12/58 23:00 -0500", "13/01/60 01:00 +0200"], "month": ["Jan-19", "Feb-19"]}
    kinds, levels = {"day": "dates", "month": "groups"}, {"month": ["Feb-19", "Jan-19"]}
    stored = Design("day + month", ["Intercept", "day", "month[T.Jan-19]"], kinds, levels, {}, [0] * 3, {}, 1)
    matrix = stored.matrix(Corpus.from_texts(["owl", "fox"], metadata=cells))
    assert matrix[:, 1] == pytest.approx([2058 + (359 + 4 / 24) / 365, 2060 + (11 + 23 / 24) / 366], abs=1e-9)
    assert matrix[:, 2].tolist() == [1, 0]


def test_a_checkpoint_that_read_german_texts_as_english_continues_so():
    folder = FIXTURES / "german"
    corpus, expected = read_corpus(folder / "texts.txt"), json.loads((folder / "expected.json").read_text())
    model = PLSA(2, random_state=0, max_iter=8, tol=0).fit(corpus, resume=folder / "checkpoint.safetensors")
    assert model.vocabulary_ == expected["vocabulary"] and "und" in {*model.vocabulary_} - {
        *corpus.vocabulary
    }
    assert model.components_ == pytest.approx(np.array(expected["components"]), abs=1e-4)
