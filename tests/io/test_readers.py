import bz2
import csv
import gzip
import io
import json
import lzma
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from tests.support import TEXTS
from torchtopics import LDA, SAM, InputError, read_corpus

ROWS = [
    ["007", 'Café crème, "très" bon;\nencore', "fr"],
    ["8", "NA", "en"],
    ["9", "", "en"],
    ["10", "Plain words about rockets", "en"],
]
HEADER = ["id", "text", "label"]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


def columns(corpus):
    return [list(row) for row in zip(corpus.ids, corpus.origin.texts, corpus.labels, strict=True)]


FILES = {
    "plain.csv": delimited(lineterminator="\n").encode(),
    "bom.CSV": delimited().encode("utf-8-sig"),
    "excel.csv": delimited(delimiter=";").encode("cp1252"),
    "hint.csv": ("sep=;\r\n" + delimited(delimiter=";")).encode(),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "titled.csv": delimited(
        [["Survey of 2026", "", ""], [], [" ID", "Text ", "LABEL"], ROWS[0], ["", "", ""], [], *ROWS[1:]]
    ).encode(),
    "spaces.csv": (delimited() + "   \r\n").encode(),
    "a.tsv.gz": gzip.compress(delimited(delimiter="\t").encode()),
    "a.csv.bz2": bz2.compress(delimited().encode()),
    "a.jsonl.xz": lzma.compress("\n\n".join(map(json.dumps, OBJECTS)).encode()),
    "list.json": json.dumps(OBJECTS, indent=1).encode(),
    "wrapped.json": json.dumps({"count": 4, "data": OBJECTS}).encode(),
    "pandas.json": pd.DataFrame(OBJECTS).to_json().encode(),
    "a.parquet": pd.DataFrame(OBJECTS).to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_table_reads_the_same_however_it_was_saved(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    assert columns(read_corpus(tmp_path / name)) == ROWS


def test_excel_keeps_ids_as_shown(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Survey"], [], HEADER, *([int(name), *rest] for name, *rest in ROWS)]:
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert columns(read_corpus(tmp_path / "a.xlsx")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "options", "texts"),
    [
        (
            "a.csv",
            "n,Remarks\n1,far more words here\n2,and here too\n",
            {},
            ["far more words here", "and here too"],
        ),
        (
            "a.csv",
            "pros,cons\ngood price,bad box\n",
            {"text_column": ["PROS", "cons"]},
            ["good price\nbad box"],
        ),
        ("a.csv", "text\ncheap, and good\nslow, but fine\n", {}, ["cheap, and good", "slow, but fine"]),
        (
            "a.csv",
            "1,this file has no header at all\n2,second text\n",
            {},
            ["this file has no header at all", "second text"],
        ),
        ("a.csv", f"id,text\n1,{'long ' * 50_000}\n", {}, ["long " * 50_000]),
        ("a.tsv", 'id\ttext\n1\t"open quote\n2\tsaid "this" word\n', {}, ['"open quote', 'said "this" word']),
        ("a.txt", "first, line\r\n\r\nthird, line\r\n\r\n", {}, ["first, line", "", "third, line"]),
        ("a.json", '["one text", null]', {}, ["one text", ""]),
        (
            "any",
            '{"_id": "a", "title": "Top", "text": "body"}\n{"_id": "b", "title": "", "text": "more"}\n',
            {},
            ["Top\nbody", "more"],
        ),
        ("a.csv", ".I 1\n.T\ntop\n.A\nme\n.W\ntop body\n.A\nstray\n.X\n1 2\n.I 0\n", {}, ["top body\nstray"]),
        (
            "a.txt",
            "<DOC>\n<DOCNO> x </DOCNO>one &amp; <P>two</P></DOC><doc><docno>y</docno>cats</doc>",
            {},
            ["one &  two", "cats"],
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_texts_are_found(name, content, options, texts, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read_corpus(tmp_path / name, **options).origin.texts == texts


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", b"pros,cons\ngood price,bad box\n", {}, "text_column to one of: pros, cons"),
        ("a.csv", b"id,text\n1,word\n", {"text_column": "body"}, "Its columns are: id, text"),
        ("a.csv", b"id,text\n1,one\n2,two\n3,unquoted, comma\n", {}, "Row 3 .* has 3 fields"),
        ("a.csv", b'id,text\n1,one\n2,"open\n3,lost\n', {}, "line 3 .* quotation mark"),
        ("a.csv", b"id,text\n", {}, "no rows"),
        ("a.csv", b"", {}, "empty"),
        ("a.csv", bytes(range(256)) * 9, {}, "binary data"),
        ("a.csv", b"text\ncaf\xe9\n", {"encoding": "utf-8"}, "not text in utf-8"),
        ("a.csv", b"text\nword\n", {"encoding": "nope"}, "not known"),
        ("a.jsonl", b'{"text": "one"}\n{"text": \n', {}, "Line 2 .* not valid JSON"),
        ("a.csv.gz", gzip.compress(b"text\nword\n", mtime=0)[:-9], {}, "Could not read"),
        ("a.xlsx", b"junk", {}, "not an .xlsx"),
        ("a.parquet", b"junk", {}, "not a Parquet"),
        ("a.mat", b"junk", {}, "not a MATLAB"),
        ("a.npz", b"junk", {}, "not a NumPy"),
        ("a.trec", b"<DOC><DOCNO>1</DOCNO>cut off", {}, "truncated"),
        ("docword.txt", b"2\n2\n3\n1 1 1\n", {}, "truncated"),
        ("docword.txt", b"1\n1\n1\n1 5 1\n", {}, "not a UCI"),
        ("docword.txt", b"9000000000000\n2\n1\n1 1 1\n", {}, "would need about"),
        ("a.dat", b"1 0:1\n3 0:1\n", {}, "Line 2"),
        (
            "a.mtx",
            b"%%MatrixMarket matrix coordinate real general\n9000000000000 2 1\n1 1 1\n",
            {},
            "would need about",
        ),
        ("a.dat", b"1 0:1\n", {"min_df": 2}, "would do nothing"),
        ("a.txt", b"word\n", {"format": "doc"}, "not known"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(name, content, options, message, tmp_path):
    if name.endswith(".xlsx"):
        pytest.importorskip("openpyxl")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_corpus(tmp_path / name, **options)


def test_a_named_encoding_is_used(tmp_path):
    (tmp_path / "a.csv").write_bytes("text\nхороший товар\n".encode("cp1251"))
    assert read_corpus(tmp_path / "a.csv", encoding="cp1251").vocabulary == ["товар", "хороший"]


def test_subfolders_are_labels_in_a_folder_or_an_archive(tmp_path):
    for name, text in {
        "cats/a.txt": "purr",
        "dogs/a.txt": "bark",
        "dogs/.DS_Store": "junk",
        "dogs/b.txt": "",
    }.items():
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "pets" / name).write_text(text)
    for path in (
        tmp_path / "pets",
        *(shutil.make_archive(tmp_path / "all", kind, tmp_path, "pets") for kind in ("zip", "gztar")),
    ):
        corpus = read_corpus(path)
        assert corpus.origin.texts == ["purr", "bark", ""] and list(corpus.labels) == ["cats", "dogs", "dogs"]


def test_every_count_format_gives_the_same_matrix(tmp_path):
    counts = np.array([[2, 0, 1], [0, 0, 0], [0, 5, 3]])
    (tmp_path / "docword.x.txt").write_text("3\n3\n4\n1 1 2\n1 3 1\n3 2 5\n3 3 3\n")
    (tmp_path / "x.dat").write_text("2 2:1 0:2\r\n0\r\n2 1:5 2:3")
    scipy.io.mmwrite(tmp_path / "x.mtx", sp.coo_matrix(counts))
    scipy.io.savemat(tmp_path / "x.mat", {"fea": sp.csc_matrix(counts.astype(float)), "gnd": [[1], [2], [1]]})
    sp.save_npz(tmp_path / "sparse.npz", sp.csr_matrix(counts))
    np.savez(tmp_path / "named.npz", counts=counts)
    np.save(tmp_path / "x.npy", counts)
    paths = list(tmp_path.iterdir())
    (tmp_path / "vocab.txt").write_text("a\nb\nc\n")
    for path in paths:
        corpus = read_corpus(path)
        assert (corpus.counts.toarray() == counts).all() and corpus.vocabulary == ["a", "b", "c"], path
    assert list(read_corpus(tmp_path / "x.mat").labels) == [1, 2, 1]


def test_a_corpus_on_disk_equals_one_in_memory_and_is_reused(tmp_path, monkeypatch):
    monkeypatch.setattr("torchtopics.corpus.strings.BATCH", 500)
    path, options = tmp_path / "a.csv", {"stem": True, "min_df": 11}
    path.write_text(
        delimited([HEADER, *([f"é{i}", text, i % 2] for i, text in enumerate(["", *TEXTS]))]), "utf-8"
    )
    memory, mapped = read_corpus(path, **options), read_corpus(path, cache=tmp_path / "cache", **options)
    assert (
        columns(mapped) == columns(memory)
        and mapped.fingerprint == memory.fingerprint
        and not mapped.counts.data.flags.owndata
    )
    assert mapped[5:30].fingerprint == memory[5:30].fingerprint
    for kind in LDA, SAM:
        first, second = (
            kind(2, max_iter=5, batch_size=30, random_state=0).fit(corpus) for corpus in (memory, mapped)
        )
        assert (first.doc_topic_ == second.doc_topic_).all()
    path.write_text("text\n" + "fresh words\n" * 11)
    assert read_corpus(path, cache=tmp_path / "cache", **options).vocabulary == ["fresh", "word"]
    monkeypatch.setattr("torchtopics.io.reading.tokenised", None)
    assert len(read_corpus(path, cache=tmp_path / "cache", **options)) == 11
