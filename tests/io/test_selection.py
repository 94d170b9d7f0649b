"""Keeping some rows of a source, and joining corpora."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from tests.support import TEXTS, planted
from torchtopics import LDA, Corpus, InputError, analysis, join_corpora, read_corpus
from torchtopics.experiment.config.arguments import as_dictionary, parse, read_overrides
from torchtopics.io.records import Block
from torchtopics.io.selection import Reservoir

N = 300
FRAME = pd.DataFrame(
    {
        "text": [TEXTS[i % len(TEXTS)] for i in range(N)],
        "Lang": np.resize(["en", " EN", "de", "fr", "en"], N),
        "year": np.resize([2020, 2021, 2022], N),
    }
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.fixture(params=WRITERS)
def shards(request, tmp_path):
    for number, (first, last) in enumerate([(0, 20), (20, 220), (220, N)]):
        WRITERS[request.param](FRAME[first:last], tmp_path / f"{number}.{request.param}")
    return str(tmp_path / f"*.{request.param}")


@pytest.mark.parametrize("is_cached", [False, True])
def test_where_keeps_what_pandas_keeps_with_the_rows_own_numbers(shards, tmp_path, is_cached):
    corpus = read_corpus(
        shards, where={"lang": ["en", "de"], "year": 2021}, cache=tmp_path / "c" if is_cached else None
    )
    expected = FRAME[(FRAME["Lang"] != "fr") & (FRAME["year"] == 2021)]
    assert list(corpus.ids) == list(map(str, expected.index)) and set(corpus.metadata["year"]) == {2021}
    assert corpus.fingerprint == Corpus.from_texts(expected["text"]).fingerprint


def test_a_slip_in_where_is_named(shards, caplog):
    with pytest.raises(InputError, match=r"leaves no documents. No row has lang = 'english'.*en, de, fr"):
        read_corpus(shards, where={"lang": "english"})
    with pytest.raises(InputError, match=r"where names 'language', but the columns are: id, [Ll]ang, year"):
        read_corpus(shards, where={"language": "en"})
    read_corpus(shards, where={"lang": ["en", "ger"]})
    assert "No row has lang = 'ger'" in caplog.text


@pytest.mark.parametrize(
    "typed",
    [["{lang:[en,de],year:2020}"], ["lang:[en", "de]", "year:2020"], ["lang=[en, 'de'], year=2020"]],
    ids=["whole", "split by a shell", "with signs of equality"],
)
def test_where_as_it_is_typed(typed):
    (override,) = parse(read_overrides([f"dataset.where={each}" for each in typed]))
    assert as_dictionary("where", override.value()) == {"lang": ["en", "de"], "year": "2020"}


def test_a_sample_is_rows_of_the_source_whatever_its_shards(shards, tmp_path):
    corpus = read_corpus(shards, sample=50, random_state=3)
    rows = list(map(int, corpus.ids))
    assert (
        len(rows) == 50
        and rows == sorted(set(rows))
        and list(corpus.origin.texts) == list(FRAME["text"][rows])
    )
    FRAME.to_csv(tmp_path / "whole.txt", index=False)
    assert read_corpus(tmp_path / "whole.txt", sample=50, random_state=3).ids == corpus.ids
    assert read_corpus(shards, sample=50).ids != corpus.ids and len(read_corpus(shards, sample=10**6)) == N


def numbered(first, n):
    return Block(pa.array(map(str, range(first, first + n)), pa.large_string()))


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(1, 30), st.integers(0, 99))
def test_the_reservoir_holds_the_smallest_keys(sizes, size, seed):
    reservoir = Reservoir(size, seed)
    for first, n in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        reservoir.add(numbered(first, n))
    expected = np.sort(np.random.default_rng(seed).random(sum(sizes)).argsort()[:size])
    assert reservoir.rows()[0].texts.to_pylist() == list(map(str, expected))


def test_samples_of_unequal_parts_join_to_a_uniform_one():
    drawn = np.zeros(100)
    for seed in range(300):
        whole = Reservoir(10)
        for first, n in (0, 10), (10, 90):
            part = Reservoir(6, [seed, first])
            part.add(numbered(first, n))
            block, keys = part.rows()
            whole.limit = min(whole.limit, part.limit)
            whole.add(block, keys)
        drawn[list(map(int, whole.rows()[0].texts.to_pylist()))] += 1
    assert chisquare(drawn).pvalue > 0.01


def test_a_source_beyond_memory_can_be_sampled(shards, monkeypatch):
    monkeypatch.setattr("torchtopics.io.files.host_memory", lambda: 8 * 10_000)
    monkeypatch.setattr("torchtopics.io.files._SMALL_FILE", 0)
    monkeypatch.setattr("torchtopics.io.files._WORTH_MAPPING", 0)
    monkeypatch.setattr("torchtopics.io.tables.columnar._SMALL_GROUP", 0)
    with pytest.raises(InputError, match="would not fit in memory"):
        read_corpus(shards)
    assert len(read_corpus(shards, sample=5)) == 5


def test_joined_texts_are_counted_as_one_corpus():
    train = Corpus.from_texts(TEXTS[:20], metadata={"year": range(20)}, labels=["a"] * 20, stem=True)
    both = join_corpora({"train": train, "test": TEXTS[20:30]}, "split")
    assert both.fingerprint == Corpus.from_texts(TEXTS[:30], stem=True).fingerprint
    assert list(both.metadata["split"]) == ["train"] * 20 + ["test"] * 10 and both.ids[20] == "test:0"
    assert both.metadata["year"].isna().sum() == 10 and list(both.labels[19:21]) == ["a", ""]
    with pytest.raises(InputError, match="has a column 'year' already"):
        join_corpora({"train": train}, "year")


def test_joined_counts_are_aligned_by_their_words():
    both = join_corpora({"a": Corpus([[1, 2]], ["x", "y"]), "b": Corpus([[3, 4]], ["z", "x"])})
    assert both.vocabulary == ["x", "y", "z"] and both.counts.toarray().tolist() == [[1, 2, 0], [4, 0, 3]]
    with pytest.raises(InputError, match="must all have words, or all have the same columns"):
        join_corpora({"a": Corpus([[1, 2]]), "b": Corpus([[1, 2, 3]])})


def test_prevalence_tells_a_shifted_test_set_from_one_that_is_alike():
    corpus = planted(900).corpus
    model = LDA(4, random_state=0, n_starts=1).fit(corpus[:300])
    shifted = corpus[600:][corpus.labels[600:] != 0]
    table = analysis.prevalence(
        model, join_corpora({"train": corpus[:300], "alike": corpus[300:600], "shifted": shifted}), "source"
    )
    shares, errors = (table.pivot(index="topic", columns="source", values=each) for each in ("share", "se"))
    gaps = shares.sub(shares["train"], axis=0).abs() / np.hypot(errors, errors[["train"]].to_numpy())
    assert gaps["alike"].max() < 3 < 6 < gaps["shifted"].max()
