"""Tables of other libraries are read as pandas' are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from torchtopics import LDA, Corpus, InputError, read_corpus

TEXTS = [
    "the ferry left an hour late",
    "warm cabins and thin walls",
    None,
    "breakfast was worth the wait",
] * 3
FRAME = pd.DataFrame({"id": list("abcdefghijkl"), "text": TEXTS, "label": ["x", "y"] * 6, "deck": range(12)})
VECTORS = np.random.default_rng(0).normal(size=(12, 8)).astype(np.float32)
KINDS = {
    "arrow": pa.table,
    "batch": pa.record_batch,
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(frame),
    "lazy": lambda frame: pytest.importorskip("polars").from_pandas(frame).lazy(),
    "hugging face": lambda frame: pytest.importorskip("datasets").Dataset.from_pandas(frame),
    "dicts": lambda frame: frame.to_dict("records"),
}


def topics_of(data):
    return LDA(2, max_iter=3, random_state=0).fit(data)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_what_the_pandas_frame_gives(kind):
    table = KINDS[kind](FRAME.assign(embedding=list(VECTORS)))
    found, expected = Corpus.from_frame(table), Corpus.from_frame(FRAME)
    assert (found.fingerprint, found.ids) == (expected.fingerprint, list("abcdefghijkl"))
    assert found.metadata.equals(expected.metadata) and (found.labels == expected.labels).all()
    np.testing.assert_array_equal(found.embeddings, VECTORS)
    np.testing.assert_array_equal(topics_of(table).transform(table), topics_of(FRAME).transform(FRAME))


@pytest.mark.parametrize("kind", ["arrow", "batch", "polars", "hugging face"])
def test_a_column_is_its_texts_or_its_vectors(kind):
    table, corpus = KINDS[kind](FRAME.assign(embedding=list(VECTORS))), Corpus.from_texts(TEXTS)
    np.testing.assert_array_equal(topics_of(table["text"]).components_, topics_of(TEXTS).components_)
    np.testing.assert_array_equal(corpus.with_embeddings(table["embedding"]).embeddings, VECTORS)


def test_hugging_faces_class_labels_selections_and_splits():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_pandas(FRAME).class_encode_column("label").select([3, 0])
    corpus = Corpus.from_frame(data)
    assert corpus.ids == ["d", "a"] and corpus.labels.tolist() == ["y", "x"]
    with pytest.raises(InputError, match="splits: train"):
        topics_of(datasets.DatasetDict(train=data))


@pytest.mark.parametrize("cache", [None, "cache"])
@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_files_column_of_vectors_gives_the_embeddings(name, cache, tmp_path):
    frame, path = FRAME.assign(embedding=list(VECTORS)), tmp_path / name
    frame.to_parquet(path) if name == "a.parquet" else frame.to_json(path, orient="records", lines=True)
    corpus = read_corpus(path, cache=cache and tmp_path / cache)
    np.testing.assert_allclose(corpus.embeddings, VECTORS, atol=1e-6)
    np.testing.assert_array_equal(corpus.with_embeddings(frame["embedding"]).embeddings, VECTORS)
    assert list(corpus.metadata) == ["deck"]


def test_a_label_of_fractions_is_a_number_and_no_group(tmp_path):
    frame = FRAME.assign(label=np.linspace(0, 1, 12).round(2))
    frame.to_csv(tmp_path / "a.csv", index=False)
    for corpus in read_corpus(tmp_path / "a.csv"), Corpus.from_frame(frame):
        assert corpus.labels is None and corpus.metadata["label"].equals(frame["label"])
    assert len(set(read_corpus(tmp_path / "a.csv", label_column="label").labels)) == 12
    assert Corpus.from_frame(FRAME.assign(label=[0.0, 1.0] * 6)).labels is not None


def test_lists_that_are_no_tokens_and_columns_that_are_no_words():
    texts = FRAME[["text"]].dropna()
    assert topics_of(texts.to_numpy().tolist()).vocabulary_ == topics_of(texts["text"]).vocabulary_
    with pytest.raises(InputError, match="from_gensim"):
        topics_of([[(0, 2), (1, 1)], [(1, 3)]])
    for name in "Unnamed: 0", "doc_id":
        assert topics_of(pd.DataFrame({name: range(4), "owl": 1, "fox": 2})).vocabulary_ == ["owl", "fox"]
