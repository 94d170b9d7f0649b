import hashlib
import threading
from collections import Counter, namedtuple
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from torchtopics import InputError
from torchtopics.datasets import download, load_dataset, retrieval
from torchtopics.datasets.download import Source, fetch
from torchtopics.io.collections.qrels import match_judgments, read_qrels
from torchtopics.io.files import File
from torchtopics.io.reading import read_queries


@pytest.mark.parametrize(
    "text",
    [
        "1 0 a 1\n1 0 b 1\n2 0 7 1",
        "01 a 0 0\r\n01 b  0 0\r\n\r\n02 007 0 0\r\n",
        "query-id\tcorpus-id\tscore\n1\ta\t1\n1\tb\t1\n2\t7\t1\n",
        "Judgments\nDocument;Grade;Query\na;1;1\nB;1;1\n;;\n7;1;2\n",
        "1 a\n1 b\n2 7\n",
        "1.0,a,1.0\n1.0,b,1E0\n2.0,7.0,1.0\n",
    ],
)
def test_every_layout_gives_the_same_judgments(text):
    texts, qrels = match_judgments(
        {"1": "x", "2": "y", "3": "z"}, read_qrels(text.splitlines(), "qrels"), ["a", "b", "7"]
    )
    assert {texts[query]: judged for query, judged in qrels.items()} == {"x": {"a": 1, "b": 1}, "y": {"7": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 a 0\n1 0 b -2", "no document as relevant"),
        ("1 0 z 1", "among the documents"),
        ("9 0 a 1\n8 0 a 1", "among the queries"),
        ("1 0 a yes", "grade"),
        ("1 a\n1 0 a 1", "Line 1"),
        ("", "no judgments"),
    ],
)
def test_useless_judgments_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        match_judgments({"1": "x"}, read_qrels(text.splitlines(), "qrels"), ["a", "b"])


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "a.txt").write_bytes(b"content")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_downloads_are_verified_and_local_files_are_trusted(server, tmp_path, monkeypatch):
    folder, checksum = tmp_path / "data", f"md5:{hashlib.md5(b'content').hexdigest()}"
    for source, message in (
        (Source("x/a", f"{server}/a.txt", "md5:" + "0" * 32), "checksum"),
        (Source("x/a", f"{server}/gone"), f"{server}/gone and save it as {folder}"),
    ):
        with pytest.raises(InputError, match=message):
            fetch(source, folder)
        assert not (folder / "x" / "a").exists()
    source = Source("x/a", f"{server}/a.txt", checksum)
    assert fetch(source, folder).read_bytes() == b"content"
    (folder / "x" / "a").write_bytes(b"repacked")
    assert fetch(source, folder).read_bytes() == b"repacked"
    monkeypatch.setattr(download, "_user_cache", lambda: tmp_path / "cache")
    (tmp_path / "read-only").mkdir(0o555)
    assert fetch(source, tmp_path / "read-only") == tmp_path / "cache" / "x" / "a"


def test_a_local_ir_datasets_collection_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("IR_DATASETS_HOME", str(tmp_path))
    ir_datasets = pytest.importorskip("ir_datasets")

    files = {
        "docs_tsv": "d1\trockets fly\nd2\tcats purr\n",
        "queries_tsv": "q\trocket\n",
        "qrels_trec": "q 0 d1 2\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    ir_datasets.registry.register(
        "local-test", ir_datasets.create_dataset(**{name: str(tmp_path / name) for name in files})
    )
    data = load_dataset("ir_datasets", id="local-test")
    assert (data.corpus.ids, data.queries, data.qrels) == (["d1", "d2"], {"q": "rocket"}, {"q": {"d1": 2}})
    with pytest.raises(InputError, match="no collection"):
        load_dataset("ir_datasets", id="nothing/here")


def test_the_default_data_set_has_labels_and_queries():
    data = load_dataset("scipy_docs")
    assert len(data.corpus) > 1000 and len(set(data.corpus.labels)) == 11 and len(data.queries) > 150
    assert "linalg.eigh" in data.qrels["linalg.eig"] and "eigenvalue" in data.queries["linalg.eig"]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cranfield", (1400, 225, 1612)),
        ("med", (1033, 30, 696)),
        ("cacm", (3204, 52, 796)),
        ("vaswani", (11429, 93, 2083)),
        ("scifact", (5183, 300, 339)),
    ],
)
def test_retrieval_collections_have_their_published_sizes(data_dir, name, sizes):
    data = load_dataset(name, data_dir)
    relevant = [doc for judged in data.qrels.values() for doc, grade in judged.items() if grade > 0]
    assert (len(data.corpus), len(data.queries), len(relevant)) == sizes and set(relevant) <= set(
        data.corpus.ids
    )


def test_cranfield_is_the_same_in_smart_and_in_trec_form(data_dir):
    smart, folder = load_dataset("cranfield", data_dir), data_dir / "cranfield" / "trec-xml"
    trec = load_dataset(
        "file",
        path=folder / "cran.all.1400.xml.gz",
        queries=folder / "cran.qry.xml.gz",
        qrels=folder / "cranqrel.trec.txt.gz",
        stem=True,
        stop_words="english",
        min_df=1,
    )
    assert [text.split() for text in smart.queries.values()] == [
        text.split() for text in trec.queries.values()
    ]
    assert (abs(smart.corpus.lengths - trec.corpus.lengths) > 0).sum() < 10
    assert Counter(grade for judged in smart.qrels.values() for grade in judged.values()) == {
        4: 128,
        3: 387,
        2: 734,
        1: 363,
        0: 225,
    }


def test_trec_topics_and_judgments(data_dir):
    topics = {
        name: read_queries(File.at(data_dir / "trec-topics" / f"topics.{name}.gz"))
        for name in ("51-100", "101-150", "301-350", "351-400", "401-450")
    }
    assert all(
        len(each) == 50 and all(text and "<" not in text and "Topic:" not in text for text in each.values())
        for each in topics.values()
    )
    assert topics["51-100"]["051"] == "Airbus Subsidies"
    qrels = read_qrels(File.at(data_dir / "trec-topics" / "qrels.401-450.gz").lines(), "qrels")
    assert Counter(grade for judged in qrels.values() for grade in judged.values()) == {
        1: 4728,
        0: 86830 - 4728,
    }


@pytest.mark.parametrize(
    ("name", "n_docs", "n_words", "n_classes"),
    [
        ("reuters", 8246, 9588, 10),
        ("tdt2", 7456, 33947, 10),
        ("20newsgroups", 18807, 28766, 20),
        ("news_different", 2776, 12315, 3),
        ("news_similar", 2674, 12327, 3),
        ("news_same", 2936, 11483, 3),
        ("principe", 278, 1779, 4),
        ("scenes", 2600, 50, 13),
        ("kos", 3430, 6906, 0),
        ("ap", 2246, 10473, 0),
    ],
)
def test_other_data_sets_have_their_published_sizes(data_dir, name, n_docs, n_words, n_classes):
    corpus = load_dataset(name, data_dir).corpus
    assert corpus.shape == (n_docs, n_words) and corpus.lengths.min() > 0
    assert (0 if corpus.labels is None else len(set(corpus.labels))) == n_classes
    assert not {"blah", "einaudi"} & set(corpus.vocabulary if name in ("reuters", "principe") else ())


def test_every_ir_datasets_record_gives_its_whole_text():
    pytest.importorskip("ir_datasets")
    from ir_datasets.datasets.car import CarQuery
    from ir_datasets.formats import TrecQuery

    assert retrieval._query_text(TrecQuery("1", "owls", "Where do owls nest?", "")) == "owls"
    assert retrieval._query_text(CarQuery("1", "Owl Diet", "Owl", ("Diet",))) == "Owl Diet"
    plain = namedtuple("Plain", "doc_id url title body year")("d1", "http://a", "Owls", "They hunt.", 2001)
    assert retrieval._text_of(plain) == "Owls They hunt."
