"""One table in several files or sheets."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.cli.conftest import command  # noqa: F401
from torchtopics import InputError, read_corpus

NOTES = ["the ferry left an hour late", "warm cabins and thin walls", "breakfast was worth the wait"]
FRAME = pd.DataFrame({"text": [f"{NOTES[n % 3]} trip{n}" for n in range(12)], "deck": range(12)})
TEXTS = FRAME["text"].tolist()


def as_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(str(path), table.schema) as out:
        out.write(table)


def as_lines(frame):
    return frame.to_json(orient="records", lines=True).encode() if len(frame) else b""


WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".jsonl": lambda frame, path: path.write_bytes(as_lines(frame)),
    ".jsonl.gz": lambda frame, path: path.write_bytes(gzip.compress(as_lines(frame))),
    ".jsonl.zst": lambda frame, path: path.write_bytes(  # in two frames
        b"".join(pa.compress(as_lines(part), "zstd", asbytes=True) for part in (frame[:1], frame[1:]))
    ),
    ".snappy.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    ".feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    ".arrow": as_stream,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(parts, suffix):
    for name, frame in parts.items():
        (path := Path(f"data/{name}{suffix}")).parent.mkdir(parents=True, exist_ok=True)
        WRITERS[suffix](frame, path)


@pytest.mark.parametrize("cache", [None, "cache"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_a_list_and_a_pattern_give_every_row_once(suffix, cache):
    write({"part-0": FRAME[:0], "part-1": FRAME[:5], "part-2": FRAME[5:6], "part-3": FRAME[6:]}, suffix)
    for extra in "_SUCCESS", "README.md", "state.json", ".part-1.crc":
        Path("data", extra).write_text("{}")
    for source in (
        "data",
        "data/part-*",
        sorted(Path("data").glob("part*")),
        ["data/part-[01]*", "data/part-*"],
    ):
        corpus = read_corpus(source, cache=cache, n_jobs=2)
        assert corpus.origin.texts == TEXTS and list(corpus.ids) == list(map(str, range(12)))
        assert corpus.metadata["deck"].tolist() == list(range(12))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".snappy.parquet"])
def test_shards_without_a_suffix_are_no_documents(suffix):
    write({"part-0": FRAME[:6], "part-1": FRAME[6:]}, suffix)
    for path in list(Path("data").iterdir()):
        path.rename(str(path).removesuffix(suffix))
    assert read_corpus("data").origin.texts == TEXTS


def test_folders_names_are_columns_as_pandas_reads_them():
    FRAME.assign(year=[2020] * 6 + [2021] * 6, town="a/b c").to_parquet(
        "data", partition_cols=["year", "town"]
    )
    for source in "data", "data/*/*/*.parquet":
        found, expected = read_corpus(source).metadata, pd.read_parquet("data")
        assert found[["year", "town"]].to_numpy().tolist() == expected[["year", "town"]].to_numpy().tolist()


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_every_shard_has_the_same_text_column(names):
    frame = pd.DataFrame({"subject": "ferry", "details": TEXTS})
    write(
        dict(zip(names, [frame, frame[:2].assign(subject="lamp on bridge", details="")], strict=True)), ".csv"
    )
    assert sorted(read_corpus("data").origin.texts) == sorted([*TEXTS, "", ""])


def test_files_that_are_no_shards_of_one_table_are_refused_unless_the_format_is_named():
    write({"a": FRAME[:6], "b": FRAME[6:].rename(columns={"deck": "fare"})}, ".csv")
    with pytest.raises(InputError, match=r"a\.csv and b\.csv have different columns"):
        read_corpus("data")
    assert read_corpus("data", format="csv").metadata.count().to_dict() == {"deck": 6, "fare": 6}
    write({"c": FRAME.rename(columns={"text": "other"})}, ".csv")
    with pytest.raises(InputError, match=r"c\.csv has no column 'text'"):
        read_corpus("data", format="csv")
    with pytest.raises(InputError, match="none matches"):
        read_corpus("data/*.tsv")


def test_several_collections_are_named_and_an_unpacked_copy_counts_once():
    write({"a/corpus": FRAME[:6], "b/corpus": FRAME[6:], "b/queries": FRAME}, ".jsonl")
    write({"b/corpus": FRAME[6:]}, ".jsonl.gz")
    with pytest.raises(InputError, match=r"a/corpus\.jsonl, b/corpus\.jsonl\."):
        read_corpus("data")
    assert read_corpus("data", format="jsonl").origin.texts == TEXTS


def test_a_table_among_documents_is_left_out_aloud(caplog):
    write({"index": FRAME[:1]}, ".csv")
    for number, text in enumerate(TEXTS):
        Path(f"data/{number:02}.txt").write_text(text)
    assert read_corpus("data").origin.texts == TEXTS and "left out: index.csv" in caplog.text


@pytest.mark.parametrize("suffix", [".jsonl.zst", ".feather", ".arrow", ".snappy.parquet"])
def test_a_shard_that_is_cut_short_is_named(suffix):
    write({"a": FRAME, "b": FRAME}, suffix)
    (path := Path(f"data/b{suffix}")).write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=path.name):
        read_corpus("data")


@pytest.mark.parametrize("top", ["", "export/", "export/2024/"])
@pytest.mark.parametrize("groups", [[""], ["pos/", "neg/"]])
def test_the_folders_that_hold_everything_are_no_labels(top, groups):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for number, text in enumerate(TEXTS):
            archive.writestr(f"{top}{groups[number % len(groups)]}{number}.txt", text)
    labels = read_corpus("a.zip").labels
    assert labels is None if groups == [""] else set(labels) == {"pos", "neg"}


def test_the_command_takes_a_list_and_repeats_it(command):  # noqa: F811
    write({"a": FRAME[:6], "b": FRAME[6:], "c": FRAME}, ".csv")
    assert (
        command("dataset.path=[data/a.csv,data/b.csv]", "n_topics=2", "max_iter=2", "output_dir=out").code
        == 0
    )
    assert command("repeat=out", "output_dir=again").code == 0
    assert pd.read_csv("again/doc_topics.csv")["text"].tolist() == TEXTS


def workbook(sheets, hidden=()):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("a.xlsx", engine="openpyxl") as out:
        for title, frame in sheets.items():
            frame.to_excel(out, sheet_name=title, index=False)
            out.sheets[title].sheet_state = "hidden" if title in hidden else "visible"
    return "a.xlsx"


COVER = pd.DataFrame({"Ferry survey": ["Collected on board in May", "Do not share"]})


@pytest.mark.parametrize("name", ["text", "What did you think?"])
def test_sheets_with_one_header_are_one_table_and_a_cover_or_hidden_one_is_not(name):
    frame = FRAME.rename(columns={"text": name})
    path = workbook(
        {"About": COVER, "Old": frame, "May": frame[:5], "June": frame[5:].assign(more=1)}, ["Old"]
    )
    corpus = read_corpus(path)
    assert corpus.origin.texts == TEXTS and corpus.metadata["sheet"].tolist() == ["May"] * 5 + ["June"] * 7
    assert read_corpus(path, sheet=["june", 3]).origin.texts == TEXTS[5:] + TEXTS[:5]


@pytest.mark.parametrize("other", [FRAME, pd.DataFrame({"comment": TEXTS[::-1], "who": "x"})])
def test_a_copy_or_a_rival_sheet_must_be_chosen(other):
    with pytest.raises(InputError, match=r"Which sheets .* One, Two"):
        read_corpus(workbook({"One": FRAME, "Two": other}))


def test_a_matrix_with_a_row_for_each_word_is_transposed():
    counts = np.arange(12).reshape(3, 4)
    np.save("a.npy", counts.T)
    Path("words.txt").write_text("owl\nfox\nelk\nbat\n")
    assert read_corpus("a.npy", vocabulary="words.txt").counts.toarray().tolist() == counts.tolist()


@pytest.mark.parametrize("delimiter", "|;")
def test_lines_of_ids_dates_and_texts_are_a_table(delimiter):
    lines = (delimiter.join([f"7001{n}", f"Mon Mar {n + 10} 2021", text]) for n, text in enumerate(TEXTS))
    Path("a.txt").write_text("\n".join(lines))
    assert read_corpus("a.txt").origin.texts == TEXTS


def test_shards_that_are_begun_on_one_thread_are_finished_on_others(tmp_path):
    """Each has many groups of rows, whose reading the look at its first rows has started."""
    frame = pd.DataFrame({"text": [f"some words {number}" for number in range(5000)]})
    for number in range(3):
        frame.to_parquet(tmp_path / f"{number}.parquet", row_group_size=500)
    assert list(read_corpus(tmp_path, n_jobs=2).origin.texts) == list(frame["text"]) * 3
