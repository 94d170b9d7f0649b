"""The public retrieval collections."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from torchtopics.datasets.dataset import Texts
from torchtopics.datasets.download import Source, fetch
from torchtopics.errors import InputError
from torchtopics.io.collections.qrels import read_qrels
from torchtopics.io.files import File, import_extra
from torchtopics.io.formats import read_texts
from torchtopics.io.options import ReadOptions
from torchtopics.io.paths import files_in
from torchtopics.io.reading import read_queries
from torchtopics.io.records import Record, records_of

SETTINGS = {"stem": True}
_GLASGOW = "http://ir.dcs.gla.ac.uk/resources/test_collections"
_TERRIER = "https://raw.githubusercontent.com/terrier-org/pyterrier/master/tests/fixtures/vaswani_npl"
_BEIR = "https://public.ukp.informatik.tu-darmstadt.de/thakur/BEIR/datasets"


def members(path: Path, *names: str) -> list[File]:
    files = {PurePosixPath(file.name).name: file for file in files_in(path)}
    if missing := set(names) - set(files):
        raise InputError(f"{path} lacks {', '.join(sorted(missing))}. Delete it to download it again.")
    return [files[name] for name in names]


def _collection(files: Iterable[File], encoding: str = "latin-1") -> Texts:
    documents, queries, qrels = files
    judgments = read_qrels(qrels.lines(encoding), qrels.name)
    options = ReadOptions(encoding=encoding)
    return Texts(
        records_of(read_texts(documents, options)), SETTINGS, read_queries(queries, options), judgments
    )


def cranfield(folder: Path) -> Texts:
    source = Source(
        "cranfield/cran.tar.gz", f"{_GLASGOW}/cran/cran.tar.gz", "md5:1730f7be572d95a5a4b56c59a7b900a5"
    )
    return _collection(members(fetch(source, folder), "cran.all.1400", "cran.qry", "cranqrel"))


def med(folder: Path) -> Texts:
    source = Source("med/med.tar.gz", f"{_GLASGOW}/medl/med.tar.gz")
    return _collection(members(fetch(source, folder), "MED.ALL", "MED.QRY", "MED.REL"))


def cacm(folder: Path) -> Texts:
    source = Source("cacm/cacm.tar.gz", f"{_GLASGOW}/cacm/cacm.tar.gz")
    return _collection(members(fetch(source, folder), "cacm.all", "query.text", "qrels.text"))


def vaswani(folder: Path) -> Texts:
    remote = "corpus/doc-text.trec", "query-text.trec", "qrels"
    sources = (Source(f"vaswani/{PurePosixPath(name).name}", f"{_TERRIER}/{name}") for name in remote)
    return _collection(File.at(fetch(source, folder)) for source in sources)


def scifact(folder: Path) -> Texts:
    source = Source("scifact/scifact.zip", f"{_BEIR}/scifact.zip", "md5:5f7d1de60b170fc8027bb7898e2efca1")
    return _collection(
        members(fetch(source, folder), "corpus.jsonl", "queries.jsonl", "test.tsv"), encoding="utf-8"
    )


def _text_of(record: Any) -> str:
    """Its default text, or all its text fields if the collection defines none."""
    if hasattr(record, "default_text"):
        return str(record.default_text())
    fields = (value for name, value in record._asdict().items() if not name.endswith(("_id", "url")))
    return " ".join(value for value in fields if isinstance(value, str))


def _query_text(query: Any) -> str:
    """The title of a TREC topic, as papers use it. Elsewhere a title is only a part of the query."""
    is_topic = hasattr(query, "description") or hasattr(query, "narrative")
    return (is_topic and getattr(query, "title", "")) or _text_of(query)


def from_ir_datasets(name: str | None) -> Texts:
    """Any collection of the ir_datasets package, which finds or fetches the files itself."""
    ir_datasets = import_extra("ir_datasets", "ir_datasets")
    if not name:
        raise InputError("dataset=ir_datasets needs dataset.id, such as dataset.id=disks45/nocr/trec8.")
    try:
        source = ir_datasets.load(name)
    except KeyError:
        raise InputError(f"ir_datasets has no collection {name!r}.") from None
    if not source.has_docs():
        raise InputError(f"The ir_datasets collection {name!r} has no documents.")
    try:
        records = [Record(doc.doc_id, _text_of(doc)) for doc in source.docs_iter()]
        if not (source.has_queries() and source.has_qrels()):
            return Texts(records, SETTINGS)
        queries = {query.query_id: _query_text(query) for query in source.queries_iter()}
        return Texts(records, SETTINGS, queries, source.qrels_dict())
    except (OSError, RuntimeError) as error:
        raise InputError(f"ir_datasets could not open {name!r}: {error}") from error
