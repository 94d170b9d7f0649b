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

from torchtopics import LDA, PLSA, SAM, EmbeddingTopics, load, read_corpus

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


@pytest.mark.parametrize("name", [name for name in STORED["runs"] if name != "own"])
def test_a_stopped_run_continues_to_the_released_result(command, mixtures, name):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    then, folder = STORED["runs"][name], Path("runs", name)
    outcome = command(f"resume={folder}", "dataset.path=docs.csv", *MOVED_INPUTS.get(name, ()))
    assert outcome.code == 0, outcome.err
    model, metrics = load(folder / "model.safetensors"), json.loads((folder / "metrics.json").read_text())
    assert model.vocabulary_ == then["vocabulary"]
    assert model.components_ == pytest.approx(np.array(then["components"]), abs=1e-4)
    assert {key: metrics[key] for key in then["metrics"]} == pytest.approx(then["metrics"], rel=1e-3)
