"""DataFrames, dicts and DataLoaders; numbers and dates in the metadata."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from tests.support import TEXTS
from torchtopics import LDA, Corpus, InputError, read_corpus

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


def column(tmp_path, cells, **options):
    pd.DataFrame({"text": "owl", "x": cells}).to_csv(tmp_path / "a.csv", index=False)
    return read_corpus(tmp_path / "a.csv", **options)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %B %Y", "%b %d, %Y",
     "%d-%b-%y", "%Y-%m-%dT%H:%M:%SZ", "%a %b %d %H:%M:%S +0000 %Y", "%a, %d %b %Y %H:%M:%S GMT"],
)  # fmt: skip
def test_dates_in_their_usual_spellings(spelling, tmp_path):
    dates = [pd.Timestamp(2024, 2, 1), pd.Timestamp(2023, 12, 25)]
    corpus = column(tmp_path, [*(date.strftime(spelling) for date in dates), ""])
    assert corpus.metadata["x"].tolist() == [*dates, pd.NaT]
    assert column(tmp_path, [date.strftime(spelling) for date in dates])[:1].metadata["x"][0] == dates[0]


@pytest.mark.parametrize("cached", [False, True])
def test_an_ambiguous_day_and_month_is_reported(cached, tmp_path, caplog):
    cells, options = ["01/02/2024", "03/04/2024"], {"cache": tmp_path / "cache"} if cached else {}
    assert column(tmp_path, cells, **options).metadata["x"].tolist() == cells and "day_first" in caplog.text
    for day_first, months in (True, [2, 4]), (False, [1, 3]):
        assert (
            column(tmp_path, cells, day_first=day_first, **options).metadata["x"].dt.month.tolist() == months
        )


def test_numbers_become_numbers_and_names_stay(tmp_path):
    assert column(tmp_path, ["3", "-1.5", "NA"]).metadata["x"].tolist()[:2] == [3, -1.5]
    for cells in ["007", "8"], ["1234567890123456789", "1"], ["1.2.10", "1.3.11"], ["May", "June"]:
        assert column(tmp_path, cells).metadata["x"].tolist() == cells


@pytest.mark.parametrize(("cells", "odd"), [(["1", "2", "about 3"], "about 3"), (["1,5", "2,25"], "1,5")])
def test_numbers_that_stay_text_are_reported(cells, odd, tmp_path, caplog):
    assert (
        column(tmp_path, cells).metadata["x"].tolist() == cells and f"'{odd}' is not a plain" in caplog.text
    )
