"""Checkpoints and stopped runs of earlier releases end as they would have ended then.

The fixtures stand for what users have stored, and are never written again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.release.conftest import comparable
from torchtopics import LDA, PLSA, SAM, Corpus, InputError, MovMF, load, read_corpus
from torchtopics.tasks import TopicQuality

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
MODELS = [
    LDA(3, alpha="auto", beta="auto", seed_words=[["rocket"]]),
    PLSA(3, background=0.3, tol=0),
    SAM(3, learn=["alpha"], tol=0),
    MovMF(3, tol=0),
]
INPUTS = {
    "retrieval": ["dataset.path=docs.csv", "dataset.queries=queries.tsv", "dataset.qrels=qrels.txt"],
    "french": ["dataset.path=avis.csv"],
}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_checkpoint_continues_to_the_released_result(model):
    name, corpus = type(model).__name__, read_corpus(FIXTURES / "stopped" / "docs.csv")
    expected = json.loads((FIXTURES / "checkpoints" / "expected.json").read_text())[name]
    model.set_params(max_iter=20, n_chains=2, random_state=0, device="cpu")
    model.fit(corpus, resume=FIXTURES / "checkpoints" / f"{name}.safetensors")
    found = model.fit_.arrays["components_"]  # that release gave each chain's topics in their own order
    if name == "LDA":  # and its seed's one prior count among the words
        size = model.fit_.arrays["topic_word_counts_"][:, 0].sum(1) + model.fit_.arrays["beta_"] * len(
            found.T
        )
        counts = found[:, 0] * size[:, None] + (np.array(model.vocabulary_) == "rocket")
        found = np.concatenate([(counts / (size[:, None] + 1))[:, None], found[:, 1:]], axis=1)
    assert found == pytest.approx(np.array(expected), abs=2e-3 if name == "SAM" else 1e-5)


@pytest.mark.parametrize("name", INPUTS)
def test_a_stopped_run_continues_to_the_released_result(command, name):
    shutil.copytree(FIXTURES / "stopped", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_text("utf-8"))[name]
    outcome = command(f"resume={name}", *INPUTS[name])  # the inputs have moved since
    assert outcome.code == 0, outcome.err
    model, metrics = load(f"{name}/model.safetensors"), json.loads(Path(name, "metrics.json").read_text())
    assert model.vocabulary_ == expected["vocabulary"]
    assert model.components_ == pytest.approx(np.array(expected["components"]), abs=1e-5)
    assert comparable(metrics, expected["metrics"]) == pytest.approx(
        comparable(expected["metrics"]), rel=1e-4
    )


def test_a_checkpoint_of_the_sampler_is_not_continued_by_another_method():
    model = LDA(3, method="cvb0", alpha="auto", beta="auto", seed_words=[["rocket"]], max_iter=20, n_chains=2)
    corpus = read_corpus(FIXTURES / "stopped" / "docs.csv")
    with pytest.raises(InputError, match="method='gibbs', not 'cvb0'"):
        model.set_params(random_state=0).fit(corpus, resume=FIXTURES / "checkpoints" / "LDA.safetensors")


@pytest.mark.parametrize("method", ["gibbs", "cvb0"])
def test_a_checkpoint_of_format_2_continues_to_its_result(method):
    folder, corpus = FIXTURES.with_name("format-2"), read_corpus(FIXTURES / "stopped" / "docs.csv")
    path, expected = folder / f"{method}.safetensors", json.loads((folder / "expected.json").read_text())
    assert load(path).n_iter_ == 13
    assert load(path).fit(corpus, resume=path).components_ == pytest.approx(
        np.array(expected[method]), abs=1e-4
    )


def test_a_released_checkpoint_has_its_texts_read_again_by_its_own_tokenizer():
    folder = FIXTURES / "stopped"
    path, corpus = (
        folder / "french" / "checkpoint.safetensors",
        read_corpus(folder / "avis.csv", language="fr", stem=True),
    )
    model = load(path).fit(TopicQuality(corpus).train, resume=path)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))["french"]
    assert model.vocabulary_ == expected["vocabulary"] != corpus.vocabulary
    assert model.components_ == pytest.approx(np.array(expected["components"]), abs=1e-5)


@pytest.mark.parametrize("name", ["covariates", "embeddings"])
def test_a_model_of_format_5_gives_its_stored_proportions(name):
    folder = FIXTURES.with_name("format-5")
    then, model = json.loads((folder / "expected.json").read_text()), load(folder / f"{name}.safetensors")
    corpus = Corpus.from_texts(then["texts"], metadata=then["metadata"])
    corpus.embeddings = then["vectors"]
    assert model.transform(corpus) == pytest.approx(np.array(then[name]), abs=1e-4)
    assert model.topic_names_[0] == "First"
