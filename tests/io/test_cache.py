"""A corpus cache that is damaged, or on a disk that cannot be written."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import TEXTS
from torchtopics import read_corpus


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
