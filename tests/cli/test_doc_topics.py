"""The forms of the table of documents."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_run import FILE, JUDGED, metrics, report_data
from torchtopics import analysis, load, read_corpus

RUN = *FILE, "n_topics=4", "max_iter=10", "task.held_out=0", "output_dir=out"


@pytest.mark.parametrize("top", [None, 2, 9])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_each_form_holds_the_models_proportions(command, kind, top):
    Path("texts.csv").write_text(Path("texts.csv").read_text() + "empty,the,0\n")
    outcome = command(*RUN, f"doc_topics.format={kind}", f"doc_topics.top={top or 'null'}")
    assert outcome.code == 0, outcome.err
    (path,) = Path("out").glob("doc_topics.*")
    table = pd.read_parquet(path) if kind == "parquet" else pd.read_csv(path, dtype={"id": str})
    theta = load("out/model.safetensors").transform(pd.read_csv("texts.csv")["text"])
    order = np.argsort(-theta, axis=1, kind="stable")[:, : top or 1]
    assert table["id"].tolist()[-2:] == ["119", "empty"]
    topics = table.filter(regex="^top_topic").to_numpy()
    assert np.array_equal(topics[:-1], order[:-1]) and (topics[-1] == -1).all()
    expected = np.take_along_axis(theta, order, 1) if top else theta
    assert table.filter(regex="^top_share|^topic_").to_numpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("setting", ["doc_topics.format=xlsx", "doc_topics.top=0"])
def test_an_unknown_form_is_refused_before_training(command, setting):
    outcome = command(*RUN, setting)
    assert outcome.code == 2 and setting.partition("=")[0] in outcome.err and not Path("out").exists()


def test_a_model_without_its_documents_still_gets_their_table(command):
    assert command(*RUN, "model.keep_documents=false").code == 0
    model, texts = load("out/model.safetensors"), pd.read_csv("texts.csv")["text"]
    written = pd.read_csv("out/doc_topics.csv").filter(regex="^topic_").to_numpy()
    assert not len(model.doc_topic_) and written == pytest.approx(model.transform(texts), rel=1e-4)


def test_python_the_files_and_the_report_have_the_same_tables(command):
    Path("texts.csv").write_text(Path("texts.csv").read_text() + "empty,the,0\n")
    assert command(*FILE, "n_topics=4", "n_chains=2", "output_dir=out").code == 0
    model, corpus = load("out/model.safetensors"), read_corpus("texts.csv")
    written, documents = pd.read_csv("out/doc_topics.csv"), analysis.document_table(model, corpus)
    assert list(written) == list(documents) and written["top_name"].equals(documents["top_name"])
    numbers = ["top_topic", "fit", "unknown_share", "topic_0", "topic_3"]
    found, expected = (each[numbers].astype(float).to_numpy() for each in (written, documents))
    assert found == pytest.approx(expected, abs=1e-5, nan_ok=True)

    written, topics = pd.read_csv("out/topics.csv"), analysis.topic_table(model, corpus)
    for column in "stability", "coherence":
        assert written[column].tolist() == pytest.approx(topics[column].tolist(), abs=1e-6)
    in_report = [topic["share"] for topic in report_data("out")["topics"]]
    for shares in written["share"], topics["share"], in_report:
        assert list(shares) == pytest.approx(model.transform(corpus)[:-1].mean(axis=0), abs=1e-4)
    of_training = analysis.topic_table(model)["share"].tolist()
    assert of_training == pytest.approx(model.doc_topic_[:-1].mean(axis=0), abs=1e-4)


@pytest.mark.parametrize("extra", ["n_topics=4", "search.n_topics=[2,4,30]"])
def test_the_delivered_model_is_trained_on_every_document(command, extra):
    outcome = command(*FILE, extra, "output_dir=out")
    model, found = load("out/model.safetensors"), metrics("out")
    assert model.topic_word_counts_.sum() == 120 * 20 and found["n_trained"] == found["n_documents"] == 120
    assert found["perplexity_from_separate_fit"] == 1 and "a separate fit with its" in outcome.out


def test_a_model_of_a_sample_says_so(command):
    outcome = command(*FILE, *JUDGED, "task=retrieval", "task.sample=50", "n_topics=4", "output_dir=out")
    assert metrics("out")["n_trained"] == 50 and "in 50 of the 120 documents" in outcome.out


def test_the_users_own_numbers_keep_every_digit(command):
    doses = np.arange(1, 121) * 1.2345678e-9
    pd.read_csv("texts.csv").assign(dose=doses).to_csv("texts.csv", index=False)
    assert command(*RUN).code == 0
    assert pd.read_csv("out/doc_topics.csv")["dose"].tolist() == pytest.approx(doses, rel=1e-7, abs=0)
