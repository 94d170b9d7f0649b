"""Input that would not fit in memory is refused before it is read."""

import csv
import gzip

import pytest

from torchtopics import InputError, read_corpus
from torchtopics.io import files

LINES = b"cats purr and dogs bark\n" * 100


@pytest.fixture(autouse=True)
def room_for_1000_bytes(monkeypatch):
    monkeypatch.setattr(files, "host_memory", lambda: 8000)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize(
    "name", ["a.txt", "a.csv", "a.parquet", "a.xlsx", "a.npy", "a.zip", "a.tgz", "folder"]
)
def test_a_large_input_is_refused_unopened(tmp_path, monkeypatch, name, encoding):
    if name == "folder":
        (tmp_path / name).mkdir()
        for number in range(3):
            (tmp_path / name / f"{number}.txt").write_bytes(LINES[:400])
    else:
        (tmp_path / name).write_bytes(LINES)
    monkeypatch.setattr(files.File, "open", None)
    with pytest.raises(InputError, match="would not fit in memory"):
        read_corpus(tmp_path / name, encoding=encoding)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_a_compressed_file_is_judged_by_its_content_and_a_cache_lifts_the_limit(tmp_path, encoding):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(LINES))
    with pytest.raises(InputError, match="cache=<folder>"):
        read_corpus(tmp_path / "a.txt.gz", encoding=encoding)
    assert len(read_corpus(tmp_path / "a.txt.gz", encoding=encoding, cache=tmp_path / "cache")) == 100


def test_a_huge_cell_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("torchtopics.io.tables.dialects.host_memory", lambda: 8000)
    (tmp_path / "a.csv").write_text(f"id,text\n1,{'owl ' * 200}\n")
    with pytest.raises(InputError, match=r"line 2 of a\.csv would not fit"):
        read_corpus(tmp_path / "a.csv")
    csv.field_size_limit(2**31 - 1)
