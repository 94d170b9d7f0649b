"""What release 0.3.0, of format 6, stored opens and resumes with the calls that made it.

The fixtures stand for what users have stored, and are never written again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import matched_cosines
from torchtopics import LDA, PLSA, SAM, EmbeddingTopics, MovMF, load, read_corpus

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-6"
STORED = json.loads((FIXTURES / "stored.json").read_text("utf-8"))
VECTORS = np.load(FIXTURES / "vectors.npy")
OWN_TEXTS = ("spanish", "chinese", "tweets")
CHECKPOINTED = {
    "gibbs": LDA(3),
    "single": LDA(3, n_starts=1),
    "auto": LDA("auto"),
    "cvb0": LDA(3, method="cvb0"),
    "covariates": LDA(3, covariates="group"),
    "plsa": PLSA(3, tol=0, max_iter=50),
    "sam": SAM(3, tol=0, max_iter=20),
    "movmf": MovMF(3, tol=0, max_iter=20),
    "embeddings": EmbeddingTopics(3, tol=0, max_iter=20),
} | {name: LDA(3) for name in OWN_TEXTS}


def resumed(model, name):
    corpus = read_corpus(FIXTURES / f"{name if name in OWN_TEXTS else 'docs'}.csv")
    given = {"embeddings": VECTORS} if name == "embeddings" else {}
    model.set_params(random_state=0, device="cpu")
    return model.fit(corpus, resume=FIXTURES / "checkpoints" / f"{name}.safetensors", **given)


@pytest.mark.filterwarnings("ignore:These documents have no metadata")
@pytest.mark.parametrize("name", STORED["models"])
def test_a_model_opens_whole_and_stays_so_when_it_is_saved_again(name, tmp_path):
    then, first = STORED["models"][name], load(FIXTURES / "models" / f"{name}.safetensors")
    given = {"embeddings": VECTORS[30:34]} if name == "embeddings" else {}
    first.save(tmp_path / "again")
    for model in first, load(tmp_path / "again"):
        assert model.transform(then["texts"], **given) == pytest.approx(np.array(then["transform"]), abs=1e-4)
        chains = np.array([chain.components_[:, :4] for chain in model.chains_])
        assert chains == pytest.approx(np.array(then["chains"]), abs=1e-6)
        assert model.doc_topic_[:3].ravel() == pytest.approx(np.ravel(then["doc_topic"]), abs=1e-6)
        assert (model.topic_names_, list(model.topic_themes_)) == (then["names"], then["themes"])
        assert model.n_starts_ == then["n_starts"]
        assert model.topic_stability_ == pytest.approx(then["stability"], abs=1e-6, nan_ok=True)
        assert (model.census_ and [model.census_.n_topics, model.census_.firmness]) == then["census"]


@pytest.mark.parametrize("name", CHECKPOINTED)
def test_a_checkpoint_continues_to_the_released_result(name):
    then, model = STORED["checkpoints"][name], resumed(CHECKPOINTED[name], name)
    assert (model.vocabulary_, model.n_iter_) == (then["vocabulary"], then["n_iter"])
    assert model.components_ == pytest.approx(np.array(then["components"]), abs=2e-3)


def test_a_checkpoint_from_within_the_vote_continues_to_the_released_topics():
    then, model = STORED["checkpoints"]["voting"], resumed(LDA(3, n_starts=4), "voting")
    assert (model.vocabulary_, model.n_starts_) == (then["vocabulary"], 4)
    assert matched_cosines(np.array(then["components"]), model.components_)[0].min() > 0.99


@pytest.mark.parametrize("name", STORED["runs"])
def test_a_stopped_run_continues_to_the_released_result(command, name):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    then, folder = STORED["runs"][name], Path("runs", name)
    outcome = command(f"resume={folder}", "device=cpu", *then["inputs"])  # the inputs have moved since
    assert outcome.code == 0, outcome.err
    model, metrics = load(folder / "model.safetensors"), json.loads((folder / "metrics.json").read_text())
    assert model.vocabulary_ == then["vocabulary"]
    assert model.components_ == pytest.approx(np.array(then["components"]), abs=1e-4)
    assert {key: metrics[key] for key in then["metrics"]} == pytest.approx(then["metrics"], rel=1e-3)


def test_earlier_work_keeps_its_fifty_steps_of_folding_in(command):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    Path("runs", "spanish", "checkpoint.safetensors").unlink()  # so the run starts again
    assert command("resume=runs/spanish", "dataset.path=spanish.csv").code == 0
    models = (
        load("runs/spanish/model.safetensors"),
        load("models/gibbs.safetensors"),
        resumed(LDA(3), "gibbs"),
    )
    assert [model.fold_in_steps for model in models] == [50] * 3


@pytest.mark.parametrize("kind", ["sheets", "collections"])
def test_stopped_work_resumes_on_the_rows_that_its_release_read(kind, command):
    """It read only the first sheet, and the first of several collections."""
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    docs, path, keys = pd.read_csv("docs.csv"), Path("a.xlsx" if kind == "sheets" else "data"), {}
    more = docs[:9].assign(text=[f"owls hunt mice in wood{n}" for n in range(9)], id=list("rstuvwxyz"))
    if kind == "sheets":
        with pd.ExcelWriter(path) as out:
            for title, frame in ("a", docs), ("b", more):
                frame.to_excel(out, sheet_name=title, index=False)
    else:
        for name, frame in ("a", docs), ("b", more):
            (path / name).mkdir(parents=True)
            frame.to_json(path / name / "corpus.jsonl", orient="records", lines=True)
        keys = {"format": "jsonl"}
    corpus = read_corpus(path, **keys)
    model = LDA(3, random_state=0, device="cpu").fit(corpus, resume="checkpoints/gibbs.safetensors")
    assert len(corpus) == len(docs) + 9 and len(model.doc_topic_) == len(docs)
    assert model.components_ == pytest.approx(
        np.array(STORED["checkpoints"]["gibbs"]["components"]), abs=2e-3
    )
    name = next(name for name, run in STORED["runs"].items() if len(run["inputs"]) == 1)
    outcome = command(f"resume=runs/{name}", "device=cpu", f"dataset.path={path}")
    assert outcome.code == 0, outcome.err
    assert load(f"runs/{name}/model.safetensors").vocabulary_ == STORED["runs"][name]["vocabulary"]
