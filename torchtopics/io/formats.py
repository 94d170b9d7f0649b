"""Settling a file's format, and handing it to its reader: by the user's word, its suffix, or its content."""

import codecs
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePosixPath

from torchtopics.errors import InputError
from torchtopics.io import counts, lines, office
from torchtopics.io.collections import smart, trec
from torchtopics.io.exports import refuse_exports
from torchtopics.io.files import File, Text, require_room, warn_of_encoding
from torchtopics.io.folders import read_folder
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Record
from torchtopics.io.tables import references, statistics, structured, workbooks
from torchtopics.io.tables.delimited import SEPARATORS, delimiter_of_header, is_tab_separated, read_delimited
from torchtopics.io.tables.documents import read_records
from torchtopics.io.tables.headers import find_header

logger = logging.getLogger(__name__)

Content = Iterator[Record] | counts.Counts

_BY_SUFFIX = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel", ".xls": "excel",
    ".dta": "stata", ".sav": "spss", ".zsav": "spss", ".rds": "r", ".rda": "r", ".rdata": "r",
    ".ris": "ris", ".nbib": "pubmed", ".ciw": "wos",
    ".mat": "matlab", ".npy": "numpy", ".npz": "numpy", ".mtx": "matrix_market", ".mm": "matrix_market",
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
_COUNT_READERS = {
    "uci": counts.read_uci,
    "ldac": counts.read_ldac,
    "matrix_market": counts.read_matrix_market,
}
_NAMED_READERS = {"trec_topics": trec.read_trec_topics, "mallet": lines.read_mallet}
_PLAIN_READERS = {"smart": smart.read_smart, "trec": trec.read_trec_documents}
_JSON = ("json", "jsonl", "beir")
_STATISTICS = {"stata": statistics.read_stata, "spss": statistics.read_spss, "r": statistics.read_r}
_BINARY = ("parquet", "excel", *_STATISTICS, "matlab", "numpy")
FORMATS = (
    "csv",
    "tsv",
    *_JSON,
    "lines",
    "folder",
    *references.FORMATS,
    *_PLAIN_READERS,
    *_NAMED_READERS,
    *_COUNT_READERS,
    *_BINARY,
)


def _matching(patterns: dict[str, str], head: list[str]) -> str | None:
    text = "".join(line.strip()[:5000] + "\n" for line in head if line.strip())
    return next((name for name, pattern in patterns.items() if re.match(pattern, text)), None)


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
    is_header = head and len(head[0].split()) <= 1 + sum(map(head[0].count, SEPARATORS))
    if is_header and (delimiter_of_header(head, options) or "?") in SEPARATORS:
        return "csv"
    refuse_exports(text, text.name, 1, f"as a document a line, set {option}=lines")
    return "lines"


def _read_binary(file: File, kind: str, options: ReadOptions) -> Content:
    name = file.name
    if kind == "parquet":
        options.allow(_COLUMN_OPTIONS, name, kind)
        return read_records(structured.read_parquet(file), options, name)
    if kind == "excel":
        options.allow((*_COLUMN_OPTIONS, "header", "sheet"), name, kind)
        return read_records(find_header(workbooks.read_excel(file, options), options, name), options, name)
    if kind in _STATISTICS:
        options.allow((*_COLUMN_OPTIONS, *["sheet"] * (kind == "r")), name, kind)
        return read_records(_STATISTICS[kind](file, options), options, name)
    options.allow((), name, kind)
    return counts.read_matlab(file) if kind == "matlab" else counts.read_numpy(file)


def read_file(file: File, options: ReadOptions) -> Content:
    name, by_suffix = file.name, _BY_SUFFIX.get(file.suffix)
    if options.format not in (None, *FORMATS):
        raise InputError(
            f"{options.prefix}format={options.format} is not known. Use one of: {', '.join(FORMATS)}."
        )
    if file.suffix == ".xls" and not file.start(4).startswith((workbooks.OLD_MARK, b"PK")):
        by_suffix = None  # many programs save text under this suffix
    if (kind := options.format or by_suffix) in _BINARY:
        return _read_binary(file, str(kind), options)
    text = file.text(options.encoding, options.stream)
    warn_of_encoding([name] * text.is_assumed, options.prefix)
    kind = options.format or _format_of(text, by_suffix, options)
    if kind in ("csv", "tsv"):
        options.allow((*_COLUMN_OPTIONS, "delimiter", "quote", "header"), name, kind)
        rows = read_delimited(text, options, tabs_expected=kind == "tsv")
        return read_records(find_header(rows, options, name)._replace(is_delimited=True), options, name)
    if kind in _JSON:
        options.allow((*_COLUMN_OPTIONS, "sheet"), name, kind)
        return read_records(structured.read_json(text, options), options, name)
    if kind in references.FORMATS:
        options.allow(_COLUMN_OPTIONS, name, kind)
        return read_records(references.read_references(text, kind), options, name)
    options.allow((), name, kind)
    if kind in _COUNT_READERS:
        return _COUNT_READERS[kind](text, name)
    if kind in _NAMED_READERS:
        return _NAMED_READERS[kind](text, name)
    if kind in _PLAIN_READERS:
        return _PLAIN_READERS[kind](text)
    if options.for_queries and not options.format:
        return lines.read_query_lines(text, name)
    return lines.read_lines(text, first_id=int(options.for_queries))


def read_texts(file: File, options: ReadOptions) -> Iterator[Record]:
    content = read_file(file, options)
    if isinstance(content, counts.Counts):
        raise InputError(f"{file.name} holds counts, where texts are needed.")
    return content


def _head(file: File) -> list[str]:
    return file.start(2**16).removeprefix(codecs.BOM_UTF8).decode("latin-1").splitlines()


def _format_of_folder(files: list[File]) -> str:
    """A collection may come in many files, as Web of Science gives 500 records at a time."""
    middle = files[len(files) // 2]  # not the first, which may be a README
    if (kind := _matching(_BY_CONTENT, head := _head(middle))) in ("trec", *references.FORMATS):
        return str(kind)
    tables = [file.name for file in files if file.suffix in _BY_SUFFIX]
    if 2 * len(tables) > len(files) or "\tTI\t" in "".join(head[:1]).replace("\0", ""):
        raise InputError(
            f"The folder holds data files, such as {[*tables, middle.name][0]}. "
            "Name one, or set format to read them all."
        )
    return "folder"


def read_files(files: list[File], options: ReadOptions) -> Content:
    """One file, a BEIR collection, the files of a TREC collection, or a file for each document."""
    beir = [file for file in files if PurePosixPath(file.name).name.lower().startswith("corpus.jsonl")]
    one_file = options.format != "folder" and (
        (len(files) == 1 and files[0].suffix not in office.SUFFIXES) or beir
    )
    if not options.stream:
        read = (beir or files)[:1] if one_file else files
        require_room(sum(file.size for file in read), read[0].name if one_file else "The folder")
    if one_file:
        return read_file((beir or files)[0], options)
    kind = options.format or _format_of_folder(files)
    if kind == "folder":
        options.allow((), "The folder", kind)
        return read_folder(files, options)
    if kind in (*_COUNT_READERS, "matlab", "numpy"):
        raise InputError(f"format={kind} takes one file, not a folder of {len(files)}.")

    def options_for(file: File) -> ReadOptions:
        """One search may have been exported from several databases."""
        own = _matching(_BY_CONTENT, _head(file)) if kind in references.FORMATS else None
        return replace(options, format=own if own in references.FORMATS else kind)

    return chain.from_iterable(read_texts(file, options_for(file)) for file in files)
