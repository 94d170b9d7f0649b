"""Embeddings on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torchtopics import load

FILE = "dataset=file", "dataset.path=texts.csv", "dataset.embeddings=vectors.npy"
JUDGED = "dataset.queries=queries.tsv", "dataset.qrels=qrels"


@pytest.fixture
def labels(command):
    Path("texts.csv").write_text(Path("texts.csv").read_text() + "empty,the,0\n")
    labels = pd.read_csv("texts.csv")["label"].to_numpy()
    np.save("vectors.npy", np.eye(8)[labels] + 0.1 * np.random.default_rng(0).normal(size=(121, 8)))
    return labels


@pytest.mark.parametrize(
    ("model", "task"), [("embedding", "topics"), ("sam", "clustering"), ("movmf", "retrieval")]
)
def test_every_document_gets_a_topic_and_a_fit(command, labels, model, task):
    judged = JUDGED if task == "retrieval" else ()
    outcome = command(*FILE, *judged, f"model={model}", f"task={task}", "n_topics=4", "output_dir=out")
    assert outcome.code == 0, outcome.err
    assert command(*FILE, "task=transform", "model_path=out", "output_dir=again").code == 0
    trained, applied = (pd.read_csv(f"{folder}/doc_topics.csv") for folder in ("out", "again"))
    assert trained["top_topic"].iloc[-1] == trained["top_topic"][labels == 0].mode()[0]
    assert trained["fit"].tolist() == pytest.approx(applied["fit"].tolist(), abs=0.01)
    assert trained["fit"].median() > 0.8 and load("out/model.safetensors").encoder is None


def test_embeddings_that_cannot_be_used_are_refused(command, labels):
    assert "would do nothing" in command(*FILE, "model=lda").err
    assert "numpy.save" in command(*FILE, "model=embedding", "dataset.embeddings=texts.csv").err
    np.save("vectors.npy", np.ones((3, 8)))
    assert "121 documents, but 3 rows" in command(*FILE, "model=embedding").err
    assert not Path("outputs").exists()


def test_repeat_refuses_changed_embeddings(command, labels):
    command(*FILE, "model=embedding", "n_topics=4", "output_dir=out")
    np.save("vectors.npy", np.load("vectors.npy")[::-1])
    assert "SHA-256 of its dataset.embeddings" in command("repeat=out").err
