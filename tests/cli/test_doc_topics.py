"""The forms of the table of documents."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_run import FILE
from tests.support import planted
from torchtopics import LDA, load
from torchtopics.experiment.output import results

RUN = *FILE, "n_topics=4", "max_iter=10", "task.held_out=0", "output_dir=out"


@pytest.mark.parametrize("top", [None, 2, 9])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_each_form_holds_the_models_proportions(command, kind, top):
    Path("texts.csv").write_text(Path("texts.csv").read_text() + "empty,the,0\n")
    outcome = command(*RUN, f"doc_topics.format={kind}", f"doc_topics.top={top or 'null'}")
    assert outcome.code == 0, outcome.err
    (path,) = Path("out").glob("doc_topics.*")
    table = pd.read_parquet(path) if kind == "parquet" else pd.read_csv(path, dtype={"id": str})
    theta = load("out/model.safetensors").doc_topic_
    order = np.argsort(-theta, axis=1, kind="stable")[:, : top or 1]
    assert table["id"].tolist()[-2:] == ["119", "empty"]
    topics = table.filter(regex="^top_topic").to_numpy()
    assert np.array_equal(topics[:-1], order[:-1]) and np.isnan(topics[-1]).all()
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


def test_held_out_documents_are_folded_in_among_the_fitted_rows(monkeypatch):
    monkeypatch.setattr(results, "_BLOCK_VALUES", 3 * 7)
    corpus, held_out = planted(30).corpus, np.array([0, 6, 7, 8, 20, 29])
    model = LDA(3, max_iter=5).fit(corpus[np.delete(np.arange(30), held_out)])
    found = np.concatenate(list(results.proportions_in_blocks(model, corpus, held_out)))
    assert np.array_equal(np.delete(found, held_out, axis=0), model.doc_topic_)
    assert np.array_equal(found[held_out], model.transform(corpus[held_out]))
