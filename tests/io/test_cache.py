"""A corpus cache that is damaged, or on a disk that cannot be written."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from filelock import FileLock

from tests.support import TEXTS, planted
from torchtopics import LDA, PLSA, SAM, Corpus, read_corpus
from torchtopics.corpus.given_matrix import is_on_disk
from torchtopics.io.tables.documents import Sharded


def contents(corpus):
    about = corpus.ids, corpus.origin.texts, corpus.labels, corpus.lengths, corpus.metadata["year"]
    return corpus.fingerprint, [list(each) for each in about]


@pytest.fixture
def source(tmp_path):
    rows = (f"d{i},{text},{i % 2},{1990 + i}\n" for i, text in enumerate(TEXTS))
    (tmp_path / "a.csv").write_text("id,text,label,year\n" + "".join(rows))
    return tmp_path / "a.csv"


@pytest.mark.parametrize("kept", [0, -8, -3, None], ids=["empty", "whole values", "part of one", "missing"])
def test_a_damaged_file_is_noticed_and_the_corpus_built_again(source, tmp_path, caplog, kept):
    expected = contents(read_corpus(source))
    files = sorted(read_corpus(source, cache=tmp_path / "cache").origin.folder.iterdir())
    assert len(files) == 7
    for path in files:
        whole = path.read_bytes()
        path.unlink()
        if kept is not None:
            path.write_bytes(whole[:kept])
        caplog.clear()
        assert contents(read_corpus(source, cache=tmp_path / "cache")) == expected, path.name
        assert "is damaged, so the corpus is built again" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="takes away the right to write")
def test_a_finished_cache_on_a_read_only_disk_opens_and_trains(source, tmp_path):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere")
    cache = tmp_path / "cache"
    read_corpus(source, cache=cache)
    for path in cache, *cache.rglob("*"):
        path.chmod(0o555)
    script = """
import os, sys, torchtopics as t
assert not os.access(sys.argv[2], os.W_OK)
print(t.SAM(2, max_iter=2).fit(t.read_corpus(sys.argv[1], cache=sys.argv[2])[:30]).doc_topic_.shape)
t.read_corpus(sys.argv[1], cache=sys.argv[2], stem=True)
"""
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    done = subprocess.run(
        [*as_a_user, sys.executable, "-c", script, source, cache], capture_output=True, text=True
    )
    assert (
        done.stdout.strip() == "(30, 2)" and "has not been built, and that disk is read-only" in done.stderr
    )


@pytest.fixture
def shards(tmp_path):
    (tmp_path / "shards").mkdir()
    for number in range(4):
        rows = (f"{text} Straße{'s' * number} WORDS,{1990 + number}\n" for text in TEXTS[number::4])
        (tmp_path / f"shards/{number}.csv").write_text("text,year\n" + "".join(rows), "utf-8")
    return tmp_path / "shards"


@pytest.fixture
def shards_read(monkeypatch):
    numbers, read = [], Sharded.read
    monkeypatch.setattr(Sharded, "read", lambda self, number: numbers.append(number) or read(self, number))
    return numbers


@pytest.mark.parametrize(
    "options", [{}, {"stem": True, "phrases": True}, {"tokenizer": "whitespace"}], ids=str
)
def test_only_a_changed_shard_is_read_again(shards, tmp_path, shards_read, options):
    read_corpus(shards, cache=tmp_path / "cache", **options)
    with (shards / "1.csv").open("a") as file:
        file.write("a wholly novel remark,2000\n")
    shards_read.clear()
    cached = read_corpus(shards, cache=tmp_path / "cache", **options)
    assert set(shards_read) == {1} and "novel" in cached.vocabulary
    fresh = read_corpus(shards, **options)
    assert cached.fingerprint == fresh.fingerprint and cached.origin.settings == fresh.origin.settings
    assert list(cached.ids) == fresh.ids and cached.metadata.equals(fresh.metadata)


def test_a_new_shard_with_new_junk_is_cleaned_as_without_a_cache(shards, tmp_path):
    read_corpus(shards, cache=tmp_path / "cache")
    (shards / "4.csv").write_text("text,year\n" + "".join(f"<div>remark {i}</div>,2000\n" for i in range(9)))
    cached = read_corpus(shards, cache=tmp_path / "cache")
    assert cached.fingerprint == read_corpus(shards).fingerprint and "div" not in cached.vocabulary


def test_a_shard_that_another_process_is_at_is_left_to_it(shards, tmp_path, shards_read):
    options = {"cache": tmp_path / "cache", "language": "en", "clean": False}
    folder = read_corpus(shards, **options).folder
    entries = sorted(each for each in (tmp_path / "cache/shards").iterdir() if each.is_dir())
    for each in folder, *entries[1:]:
        shutil.rmtree(each)
    entries[0].rename(tmp_path / "aside")
    shards_read.clear()
    with ThreadPoolExecutor(1) as beside, FileLock(f"{entries[0]}.lock"):
        corpus = beside.submit(read_corpus, shards, **options)
        while not entries[-1].exists() and not corpus.done():
            time.sleep(0.01)
        (tmp_path / "aside").rename(entries[0])
    assert shards_read == [1, 2, 3] and len(corpus.result()) == len(TEXTS)


@pytest.mark.parametrize("scale", [1, 0.5], ids=["whole", "fractions"])
def test_counts_on_disk_stay_there(tmp_path, monkeypatch, scale):
    monkeypatch.setattr("torchtopics.corpus.given_matrix._CELLS_TOGETHER", 500)
    monkeypatch.setattr("torchtopics.io.files._SMALL_FILE", 0)
    counts = planted(100).corpus.counts.astype(np.float32)
    counts.data[-1] *= scale * 3
    np.save(tmp_path / "a.npy", counts.toarray())
    np.save(tmp_path / "values.npy", counts.data)
    sp.save_npz(tmp_path / "a.npz", counts)
    mapped = sp.csr_matrix((np.load(tmp_path / "values.npy", "r"), counts.indices, counts.indptr))
    corpora = [Corpus(mapped), Corpus(np.load(tmp_path / "a.npy", "r")), read_corpus(tmp_path / "a.npy")]
    corpora += [
        read_corpus(tmp_path / name, cache=tmp_path / "cache") for name in ("a.npy", "a.npz", "a.npz")
    ]
    for corpus in *corpora, Corpus(mapped, max_features=60):
        assert is_on_disk(corpus.counts) and (corpus.counts != counts).nnz == 0
        assert (
            corpus.counts.dtype == Corpus(counts).counts.dtype and (corpus.lengths == counts.sum(1).A1).all()
        )


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM])
def test_indices_past_32_bits_have_one_type_and_give_the_same_fit(source, tmp_path, monkeypatch, kind):
    def fitted(corpus):
        return kind(2, max_iter=5, n_starts=3, random_state=0).fit(corpus).transform(corpus)

    expected = fitted(read_corpus(source)[1:])
    monkeypatch.setattr("torchtopics.core.matrices._MOST_INT32", 50)
    whole = read_corpus(source, cache=tmp_path / "cache")
    for counts in whole.counts, whole[1:].counts:
        assert counts.indices.dtype == counts.indptr.dtype == np.int64 and is_on_disk(counts)
    np.testing.assert_allclose(fitted(whole[1:]), expected, atol=1e-6)
