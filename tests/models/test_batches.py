"""``transform_batches``, which must give what ``transform`` gives, and samples that are balanced by topic."""

import sqlite3
import threading
from itertools import count, cycle, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from tests.support import TEXTS, planted
from torchtopics import LDA, PLSA, SAM, Corpus, InputError, analysis
from torchtopics.fitted.applied import Applied

NEW = [*TEXTS[::-1], "", "unheard of"]
FRAME = pd.DataFrame({"note": "x", "body": NEW})


@pytest.fixture(scope="module")
def model():
    return LDA(3, max_iter=20, n_starts=1, random_state=0).fit(
        Corpus.from_texts(TEXTS, stem=True, phrases=True)
    )


def in_file(folder, name, write):
    write(FRAME, folder / name)
    return folder / name


def in_shards(folder):
    for first in range(0, len(FRAME), 9):
        FRAME[first : first + 9].to_parquet(folder / f"{first:03}.parquet")
    return str(folder / "*.parquet")


def of_hugging_face():
    return pytest.importorskip("datasets").Dataset.from_pandas(FRAME)


SOURCES = {
    "list": lambda _: NEW,
    "series": lambda _: FRAME["body"].set_axis(FRAME.index[::-1]),
    "frame": lambda _: FRAME,
    "arrow": lambda _: pa.table(FRAME),
    "dict": lambda _: dict(enumerate(NEW)),
    "corpus": lambda _: Corpus.from_texts(NEW),
    "generator": lambda _: (text for text in NEW),
    "rows": lambda _: iter(FRAME.to_dict("records")),
    "batches of texts": lambda _: (NEW[first : first + 5] for first in range(0, len(NEW), 5)),
    "batches of rows": lambda _: (FRAME[first : first + 5] for first in range(0, len(NEW), 5)),
    "record batches": lambda _: iter(pa.table(FRAME).to_batches(5)),
    "loader": lambda _: DataLoader(NEW, batch_size=7),
    "dataset": lambda _: of_hugging_face(),
    "iterable dataset": lambda _: of_hugging_face().to_iterable_dataset(2),
    "mapped dataset": lambda _: of_hugging_face().to_iterable_dataset().map(lambda row: row | {"n": 1}),
    "csv": lambda folder: in_file(folder, "a.csv", lambda frame, path: frame.to_csv(path, index=False)),
    "pattern": in_shards,
    "paths": lambda folder: in_shards(folder) and sorted(folder.iterdir()),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_source_gives_what_transform_gives(model, source, tmp_path):
    batches = list(model.transform_batches(SOURCES[source](tmp_path), batch_size=7))
    assert max(map(len, batches)) <= 7
    np.testing.assert_allclose(np.vstack(batches), model.transform(NEW), atol=1e-6)


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM])
def test_counts_in_any_form_do_too(kind, tmp_path):
    counts = planted(100).corpus.counts
    model, dense = kind(4, max_iter=5, n_starts=1).fit(counts), torch.tensor(counts.toarray())
    np.save(tmp_path / "a.npy", dense)
    for data in (
        counts,
        counts.tocoo(),
        dense,
        dense.to_sparse(),
        iter(dense),
        iter([counts[:9], counts[9:]]),
        tmp_path / "a.npy",
    ):
        np.testing.assert_allclose(
            np.vstack([*model.transform_batches(data, batch_size=30)]), model.transform(counts), atol=1e-5
        )
    assert isinstance(next(model.transform_batches(dense)), torch.Tensor)


def test_token_ids_stream_as_lists_or_as_rows():
    ids = np.random.default_rng(0).integers(0, 50, (40, 12)).tolist()
    model = LDA(3, max_iter=5, n_starts=1).fit(Corpus.from_token_ids(ids))
    for data in iter(ids), ({"input_ids": row} for row in ids):
        np.testing.assert_allclose(
            np.vstack([*model.transform_batches(data, batch_size=7)]), model.transform(ids), atol=1e-6
        )


def test_top_gives_the_largest_topics_and_none_to_an_empty_text(model):
    ((topics, shares),), whole = model.transform_batches(NEW, top=2), model.transform(NEW)
    assert (topics[:, 0] == model.predict(NEW)).all() and (topics[-2:] == -1).all()
    assert (shares == -np.sort(-whole)[:, :2]).all()


def test_an_endless_stream_is_read_one_batch_ahead_and_its_words_are_forgotten(model, monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.text.counting._MOST_REMEMBERED", 50)
    numbers = count()
    endless = (f"{text} zq{'x' * (number % 40)}" for text, number in zip(cycle(TEXTS), numbers, strict=False))
    batches = list(islice(model.transform_batches(endless, batch_size=len(TEXTS)), 5))
    assert next(numbers) == 6 * len(TEXTS)
    np.testing.assert_allclose(batches, [model.transform(TEXTS)] * 5, atol=1e-6)


def test_the_next_batch_is_read_during_the_work_on_this_one(model, monkeypatch):
    is_read, blocks = threading.Event(), Applied.blocks
    monkeypatch.setattr(Applied, "blocks", lambda self: is_read.wait(60) and blocks(self))

    def texts():
        yield TEXTS[0]
        is_read.set()
        yield TEXTS[1]

    assert len(list(model.transform_batches(texts(), batch_size=1))) == 2


def test_a_cursor_stays_on_its_thread_and_a_failure_loses_no_batch(model):
    database = sqlite3.connect(":memory:")
    rows = database.execute("select ? union all select ?", TEXTS[:2])

    def texts():
        yield from (text for (text,) in rows)
        raise ConnectionError

    batches = model.transform_batches(texts(), batch_size=1)
    np.testing.assert_allclose([next(batches)[0], next(batches)[0]], model.transform(TEXTS[:2]), atol=1e-6)
    with pytest.raises(ConnectionError):
        next(batches)
    database.close()


def test_the_first_batch_settles_the_column_of_texts(model):
    frames = [pd.DataFrame({"a": TEXTS[:5], "b": "x"}), pd.DataFrame({"a": "", "b": TEXTS[:5]})]
    assert [(each.topics < 0).all() for each in model.transform_batches(iter(frames), 1)] == [False, True]
    assert [
        (each.topics < 0).all() for each in model.transform_batches(iter(frames), 1, text_column="b")
    ] == [True, False]


def test_mistakes_are_refused_at_the_call(model, tmp_path):
    for data, options, message in [
        (NEW, {"top": 0}, "top must be"),
        (NEW, {"where": {"a": 1}}, "where would do nothing"),
        (tmp_path / "a.csv", {"stem": True}, "stem would do nothing"),
        (tmp_path / "a.csv", {}, "There is no file"),
    ]:
        with pytest.raises(InputError, match=message):
            model.transform_batches(data, **options)


@pytest.fixture(scope="module")
def skewed():
    """A model, and documents whose main topics come 5, 20, 40 and 60 times."""
    corpus = planted(600).corpus
    model = LDA(4, n_starts=1, random_state=0).fit(corpus)
    main = model.predict(corpus)
    return model, corpus[
        np.sort(np.concatenate([np.flatnonzero(main == k)[:n] for k, n in enumerate([5, 20, 40, 60])]))
    ]


def test_a_balanced_sample_has_the_proportions_that_were_asked_for(skewed):
    model, corpus = skewed
    for n, weights, expected in [
        (20, None, [5] * 4),
        (40, [0, 1, 1, 2], [0, 10, 10, 20]),
        (9, {model.topic_names_[2]: 2, 3: 1}, [0, 0, 6, 3]),
    ]:
        sample = analysis.balanced_sample(model, corpus, n, weights, random_state=0)
        assert np.bincount(model.predict(sample), minlength=4).tolist() == expected
        assert sample.ids == sorted(set(sample.ids), key=int)
    assert (
        len({tuple(analysis.balanced_sample(model, corpus, 8, random_state=seed).ids) for seed in (0, 0, 1)})
        == 2
    )


def test_a_topic_with_too_few_is_named_and_the_others_make_up_the_rest(skewed):
    model, corpus = skewed
    with pytest.warns(UserWarning, match=r"1 topic\(s\) have too few.*: 0 \(.*\) has 5 of 18"):
        assert np.bincount(model.predict(analysis.balanced_sample(model, corpus, 75))).tolist() == [
            5,
            20,
            25,
            25,
        ]
    with pytest.raises(InputError, match="only 25 documents"):
        analysis.balanced_sample(model, corpus, 26, [1, 1, 0, 0])
    with pytest.raises(InputError, match="a number for each of the 4 topics"):
        analysis.balanced_sample(model, corpus, 2, [1, -1, 1, 1])


@pytest.mark.filterwarnings("ignore:.*too few documents")
@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(1, 125), st.lists(st.floats(0.01, 10), min_size=4, max_size=4))
def test_a_balanced_sample_always_has_its_size(skewed, n, weights):
    assert len(set(analysis.balanced_sample(*skewed, n, weights).ids)) == n
