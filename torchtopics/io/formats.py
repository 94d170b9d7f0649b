"""Settling a file's format, and handing it to its reader: by the user's word, its suffix, or its content."""

import codecs
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from torchtopics.errors import InputError
from torchtopics.io import counts, lines, office
from torchtopics.io.collections import smart, trec
from torchtopics.io.exports import refuse_exports
from torchtopics.io.files import File, warn_of_encoding
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Block, blocks_of
from torchtopics.io.tables import columnar, references, sheets, statistics, structured, workbooks
from torchtopics.io.tables.delimited import read_delimited
from torchtopics.io.tables.dialects import (
    SEPARATORS,
    delimiter_of_header,
    has_column_of_numbers,
    is_tab_separated,
)
from torchtopics.io.tables.documents import Shard, Sharded, read_table
from torchtopics.io.tables.table import Table
from torchtopics.io.text import Text

logger = logging.getLogger(__name__)

_BY_SUFFIX = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel", ".xls": "excel",
    ".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow", ".ipc": "arrow",
    ".dta": "stata", ".sav": "spss", ".zsav": "spss", ".rds": "r", ".rda": "r", ".rdata": "r",
    ".ris": "ris", ".nbib": "pubmed", ".ciw": "wos",
    ".mat": "matlab", ".npy": "numpy", ".npz": "numpy", ".mtx": "matrix_market", ".mm": "matrix_market",
    ".h5ad": "h5ad",
}  # fmt: skip
_HEAD_LINES, _LONGEST_LINE = 200, 2**20  # that a format is recognised from
_PREAMBLE = r"(?:<[^<>]*>\s*|[^<\n]*\n){0,8}?"
_BY_CONTENT = {
    "smart": r"(?im)\A(?:.*\n){0,3}?\.I[ \t]+\S+\s*^\.[A-Z]\s*$",
    "trec": rf"(?is)\A{_PREAMBLE}<doc[\s>].*?<docno>",
    "trec_topics": rf"(?is)\A{_PREAMBLE}(?:<top[\s>].*?<num|<(?:topic|query)[\s>])",
    "matrix_market": r"(?i)%%MatrixMarket",
    "uci": r"\d+\n\d+\n\d+\n\d+\s+\d+\s+\d+",
    "ldac": r"(?:0\n)*\d+\s+\d+:[\d.]+(?:\s+\d+:\d+|\n|$)",
    "ris": r"(?:.*\n){0,5}?TY  -",
    "wos": r"(?:FN .*\nVR .*\n)?PT [A-Z]\n[A-Z][A-Z0-9] ",
    "pubmed": r"PMID- ",
    "json": r'\[?\s*\{\s*"|\[\s*"(?:[^"\\\n]|\\.)*"\s*[,\]]',
}
# What would otherwise pass for a document a line.
_NOT_READ = {
    "XML or HTML": r"(?i)<\?xml|<!doctype|<html|<[A-Za-z][^<>]*>\n",
    "a file of tagged records, such as BibTeX or EndNote's": r"(?:.*\n){0,3}?(?:%0 |@[A-Za-z]+\{)",
    "an ARFF file": r"(?i)(?:%.*\n)*@relation\s",
    "counts in SVMlight's form": r"(?:#.*\n)*(?:\S+(?:[ \t]+[^\s:]+:[-\d.e]+)+(?:[ \t]+#.*)?\n){2}",
}
_COLUMN_OPTIONS = ("text_column", "id_column", "label_column")
_DIALECT = ("delimiter", "quote", "header")
_COUNT_READERS = {
    "uci": counts.read_uci,
    "ldac": counts.read_ldac,
    "matrix_market": counts.read_matrix_market,
}
_NAMED_READERS = {"trec_topics": trec.read_trec_topics, "mallet": lines.read_mallet}
_PLAIN_READERS = {"smart": smart.read_smart, "trec": trec.read_trec_documents}
_JSON = ("json", "jsonl", "beir")
_STATISTICS = {"stata": statistics.read_stata, "spss": statistics.read_spss, "r": statistics.read_r}
_COLUMNAR = {"parquet": columnar.read_parquet, "arrow": columnar.read_arrow}
_BY_MARK = {columnar.PARQUET_MARK: "parquet", columnar.ARROW_MARK: "arrow", columnar.STREAM_MARK: "arrow"}
_BINARY = (*_COLUMNAR, "excel", *_STATISTICS, "matlab", "numpy", "h5ad")
TABLES = ("csv", "tsv", *_JSON, *_COLUMNAR, "excel", *_STATISTICS, *references.FORMATS)
COUNTS = (*_COUNT_READERS, "matlab", "numpy", "h5ad")
COLLECTIONS = ("trec", *references.FORMATS)  # which often come in many files
FORMATS = (*TABLES, "lines", "folder", *_PLAIN_READERS, *_NAMED_READERS, *COUNTS)


def _matching(patterns: dict[str, str], head: list[str]) -> str | None:
    text = "".join(line.strip()[:5000] + "\n" for line in head if line.strip())
    return next((name for name, pattern in patterns.items() if re.match(pattern, text)), None)


def _has_header(head: list[str], options: ReadOptions) -> bool:
    """A first line of names between separators, one of which is known."""
    are_names = bool(head) and len(head[0].split()) <= 1 + sum(map(head[0].count, SEPARATORS))
    return are_names and (delimiter_of_header(head, options) or "?") in SEPARATORS


def _format_of(text: Text, by_suffix: str | None, options: ReadOptions) -> str:
    head = [line[:_LONGEST_LINE] for line in islice(text, _HEAD_LINES)]
    by_content, option = _matching(_BY_CONTENT, head), f"{options.prefix}format"
    if by_suffix:
        # A table cannot start with another format's own mark, so there the suffix is a slip.
        first = "".join(head).lstrip()[:1]
        if (
            by_content
            and by_suffix in ("csv", "tsv")
            and first in ".<%{[0123456789"
            and not options.table_options
        ):
            logger.warning(f"{text.name} is read as {option}={by_content}, despite its suffix.")
            return by_content
        return by_suffix
    if by_content:
        return by_content
    if options.table_options:
        return "csv"
    if kind := _matching(_NOT_READ, head):
        raise InputError(
            f"{text.name} is {kind}, not a document a line. Convert it to CSV or JSON Lines, "
            f"or set {option}=lines to read it so anyway."
        )
    if is_tab_separated(head):
        return "tsv"
    if _has_header(head, options) or (
        not (options.for_queries or options.as_before_7) and has_column_of_numbers(head)
    ):
        return "csv"
    refuse_exports(text, text.name, 1, f"as a document a line, set {option}=lines")
    return "lines"


def _binary_format(file: File) -> str | None:
    start = file.start(8)
    return next((kind for mark, kind in _BY_MARK.items() if start.startswith(mark)), None)


def data_format(file: File, by_content: bool = False) -> str | None:
    """Of a file in a folder, if it is no document. Only ``by_content`` is the file opened."""
    kind = _BY_SUFFIX.get(file.suffix)
    if not by_content or kind in _BINARY or file.suffix in office.SUFFIXES:
        return kind
    head = file.start(2**16).removeprefix(codecs.BOM_UTF8).decode("latin-1").replace("\0", "").splitlines()
    if (found := _matching(_BY_CONTENT, head)) in COLLECTIONS:
        return found
    if kind or "\tTI\t" in "".join(head[:1]):  # a table of Web of Science's
        return kind or "tsv"
    is_table = _has_header(head[:_HEAD_LINES], ReadOptions()) and len(head) > 2
    return _binary_format(file) or ("jsonl" if found == "json" else "csv" if is_table else None)


def keeps_types(file: File) -> bool:
    """Whether its columns' types are stated once, for all its rows."""
    return _BY_SUFFIX.get(file.suffix) in _COLUMNAR


def _tables(file: File, text: Text | None, kind: str, options: ReadOptions) -> list[Table]:
    usable = {"excel": ("header", "sheet"), "csv": _DIALECT, "tsv": _DIALECT}.get(kind, ())
    options.allow((*_COLUMN_OPTIONS, *usable, *["sheet"] * (kind in ("r", *_JSON))), file.name, kind)
    options = replace(options, stream=options.streams(file))
    if kind == "excel":
        return sheets.tables_of(file, options)
    if text is None:
        return [_COLUMNAR[kind](file) if kind in _COLUMNAR else _STATISTICS[kind](file, options)]
    if kind in references.FORMATS:
        return [references.read_references(text, kind, options)]
    return [
        structured.read_json(text, options) if kind in _JSON else read_delimited(text, options, kind == "tsv")
    ]


def _opened(file: File, options: ReadOptions) -> tuple[str, Text | None]:
    """Its format, and its text unless it is binary."""
    by_suffix = _BY_SUFFIX.get(file.suffix)
    if options.format not in (None, *FORMATS):
        raise InputError(
            f"{options.prefix}format={options.format} is not known. Use one of: {', '.join(FORMATS)}."
        )
    if file.suffix == ".xls" and not file.start(4).startswith((workbooks.OLD_MARK, b"PK")):
        by_suffix = None  # many programs save text under this suffix
    if (kind := options.format or by_suffix or _binary_format(file)) in _BINARY:
        return str(kind), None
    text = file.text(options.encoding, options.streams(file), options.as_before_7)
    warn_of_encoding([text], options.prefix)
    return options.format or _format_of(text, by_suffix, options), text


def format_of(file: File, options: ReadOptions) -> str:
    return _opened(file, options)[0]


def read_tables(file: File, options: ReadOptions) -> list[Table]:
    """Of a file whose format is one of ``TABLES``."""
    kind, text = _opened(file, options)
    return _tables(file, text, kind, options)


def read_file(file: File, options: ReadOptions) -> Iterator[Block] | counts.Counts:
    name, (kind, text) = file.name, _opened(file, options)
    if kind in TABLES:
        tables = _tables(file, text, kind, options)
        return (
            read_table(tables[0], options)
            if len(tables) == 1
            else iter(Sharded([Shard(lambda _: tables)], options))
        )
    if kind == "h5ad":
        options.allow(("label_column",), name, kind)
        return counts.read_h5ad(file, options.columns.label)
    options.allow((), name, kind)
    if text is None:
        return counts.read_matlab(file) if kind == "matlab" else counts.read_numpy(file)
    if kind in _COUNT_READERS:
        return _COUNT_READERS[kind](text, name)
    if kind in _NAMED_READERS:
        return blocks_of(_NAMED_READERS[kind](text, name))
    if kind in _PLAIN_READERS:
        return blocks_of(_PLAIN_READERS[kind](text))
    return (
        blocks_of(lines.read_query_lines(text, name, not options.format))
        if options.for_queries
        else lines.read_lines(text)
    )


def read_texts(file: File, options: ReadOptions) -> Iterator[Block]:
    content = read_file(file, options)
    if isinstance(content, counts.Counts):
        raise InputError(f"{file.name} holds counts, where texts are needed.")
    return content
