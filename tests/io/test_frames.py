"""DataFrames, dicts and DataLoaders."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from tests.support import TEXTS
from torchtopics import LDA, Corpus, InputError

EXPECTED = Corpus.from_texts(TEXTS)
FRAME = pd.DataFrame({"year": range(len(TEXTS)), "speech": TEXTS})
FORMS = {
    "frame": FRAME,
    "columns": FRAME.to_dict("list"),
    "by id": {f"d{i}": text for i, text in enumerate(TEXTS)},
    "loader": DataLoader(TEXTS, batch_size=7),
    "loader with labels": DataLoader([(text, 1) for text in TEXTS], batch_size=7),
    "loader with named labels": DataLoader([(text, "x") for text in TEXTS], batch_size=7),
    "loader of dicts": DataLoader([{"text": text, "label": 1} for text in TEXTS], batch_size=7),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_texts(form):
    assert Corpus.from_texts(FORMS[form]).fingerprint == EXPECTED.fingerprint
    model = LDA(2, max_iter=3, random_state=0).fit(FORMS[form])
    assert model.vocabulary_ == EXPECTED.vocabulary
    assert np.array_equal(model.transform(FORMS[form]), model.transform(TEXTS))


def test_a_loader_of_counts_is_one_matrix():
    loader = DataLoader(TensorDataset(torch.tensor(EXPECTED.counts.toarray())), batch_size=7)
    first, second = (LDA(2, max_iter=3, random_state=0).fit(data) for data in (loader, EXPECTED.counts))
    assert np.array_equal(first.components_, second.components_)


def test_a_frames_other_columns_are_its_metadata():
    columns = {"Title": ["Owls", None], "Body": ["They hunt", "Tides"], "side": [1, 2], "key": [7, 9]}
    frame = pd.DataFrame(columns | {"day": ["2024-02-01", None]}, index=[5, 3])
    corpus = Corpus.from_frame(frame, ["title", 2], id_column="key", label_column="side", stem=True)
    assert corpus.vocabulary == ["hunt", "owl", "tide"]
    assert (corpus.ids, corpus.labels.tolist(), list(corpus.metadata)) == (["7", "9"], [1, 2], ["day"])
    assert corpus.metadata["day"].tolist() == [pd.Timestamp(2024, 2, 1), pd.NaT]
    assert Corpus.from_texts({"a": "owl", "b": None}).ids == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"pros": ["good price"], "cons": ["bad box"]}), "text_column to one of: pros, cons"),
        ({"a": ["owl", "fox"], "b": ["cod", "eel"]}, "from_tokens"),
        ({"a": 1}, "ids to texts"),
    ],
)
def test_an_unclear_form_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        LDA(2).fit(data)
