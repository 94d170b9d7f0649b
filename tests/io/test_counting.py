"""Tokenising in several processes."""

import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from torchtopics import Corpus, InputError, read_corpus
from torchtopics.corpus.text import counting

RNG = np.random.default_rng(0)
TEXTS = [" ".join(f"Word{n}" for n in RNG.zipf(1.3, RNG.integers(30))) + " the" for _ in range(400)]


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """Small batches and three cores. The list gets the number of workers of each pool."""
    pools, in_workers = [], counting._in_workers
    monkeypatch.setattr(counting, "_BATCH", 500)
    monkeypatch.setattr(counting, "cpu_count", lambda: 3)
    monkeypatch.setattr(counting, "_in_workers", lambda *given: pools.append(given[2]) or in_workers(*given))
    return pools


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_workers_count_as_scikit_learn_does(started, tmp_path):
    vectorizer = CountVectorizer(stop_words=["the"], min_df=2)
    expected = vectorizer.fit_transform(TEXTS)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    on_disk = read_corpus(tmp_path / "texts.txt", min_df=2, cache=tmp_path / "cache")
    for corpus in Corpus.from_texts(TEXTS, min_df=2), on_disk:
        assert corpus.vocabulary == vectorizer.get_feature_names_out().tolist()
        assert not (corpus.counts != expected).nnz
    assert started == [3, 3]


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(InputError, match="one is 7"):
        Corpus.from_texts([*TEXTS, 7])
    with pytest.raises(InputError, match="all are stop words"):
        Corpus.from_texts(["the and of"] * 400)


def test_a_users_tokenizer_stays_in_this_process(started):
    seen = []
    Corpus.from_texts(TEXTS, tokenizer=lambda text: seen.append(text) or text.split())
    assert seen == TEXTS and not started
