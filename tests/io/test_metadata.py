import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from tests.support import TEXTS
from torchtopics import Corpus, InputError, read_corpus
from torchtopics.tasks import Classification, Clustering, TopicQuality


def assert_rows_match(corpus):
    assert corpus.metadata.index.tolist() == list(range(len(corpus)))
    assert corpus.metadata["mark"].tolist() == [f"m{name}" for name in corpus.ids]


@pytest.fixture(params=["frame", "dict", "file", "cache"])
def corpus(request, tmp_path):
    numbers = np.arange(len(TEXTS))
    frame = pd.DataFrame({"id": numbers, "text": TEXTS, "label": numbers // 2 % 2}, index=numbers[::-1])
    frame["mark"], frame["side"] = "m" + frame["id"].astype(str), np.where(frame["label"], "ice", "sky")
    if request.param in ("frame", "dict"):
        metadata = frame[["mark", "side"]] if request.param == "frame" else dict(frame[["mark", "side"]])
        return Corpus.from_texts(TEXTS, labels=frame["label"], metadata=metadata)
    frame.to_csv(tmp_path / "a.csv", index=False)
    return read_corpus(tmp_path / "a.csv", cache=tmp_path / "cache" if request.param == "cache" else None)


def test_metadata_stays_with_its_rows(corpus):
    parts = [corpus[3:30][[5, 0, 5]], corpus[corpus.labels == corpus.labels[2]], TopicQuality(corpus).train]
    parts += [*train_test_split(corpus, random_state=0), pickle.loads(pickle.dumps(corpus[::3])), corpus]
    for part in parts:
        assert list(part.metadata) == ["mark", "side"]
        assert_rows_match(part)
    corpus.metadata["row"] = range(len(corpus))
    assert corpus[[7, 2]].metadata["row"].tolist() == [7, 2]


@pytest.mark.parametrize("task", [Classification, Clustering])
def test_a_tasks_training_documents_hold_no_labels_under_any_name(corpus, task):
    train = task(corpus).train
    assert train.labels is None and list(train.metadata) == ["mark"]
    assert corpus.labels is not None and list(corpus.metadata) == ["mark", "side"]
    assert_rows_match(train)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (pd.DataFrame({"a": [1]}), "2 documents, but metadata has 1 rows"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "3 rows"),
        ({"a": "xy"}, "one for all"),
        ([1, 2], "DataFrame or a dict"),
    ],
)
def test_metadata_that_does_not_match_is_refused(metadata, message):
    with pytest.raises(InputError, match=message):
        Corpus(np.eye(2), metadata=metadata)
