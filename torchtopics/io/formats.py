"""Recognising a format, and handing the file to its reader."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from torchtopics.errors import InputError
from torchtopics.io import counts, smart, structured, trec
from torchtopics.io.delimited import is_tab_separated, read_delimited
from torchtopics.io.files import File, require_room
from torchtopics.io.records import Record
from torchtopics.io.tables import Columns, find_header, read_records

_BY_SUFFIX = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel", ".xls": "excel",
    ".mat": "matlab", ".npy": "numpy", ".npz": "numpy", ".mtx": "matrix_market", ".mm": "matrix_market",
}  # fmt: skip
_BY_CONTENT = {
    "smart": r"(?im)\A(?:.*\n){0,3}?\.I[ \t]+\S+\s*^\.[A-Z]\s*$",
    "trec": r"(?is)\A(?:<[^<>]*>\s*|[^<\n]*\n){0,5}?<doc[\s>].*?<docno>",
    "trec_topics": r"(?is)\A(?:<[^<>]*>\s*|[^<\n]*\n){0,5}?<top>.*?<num>",
    "matrix_market": r"(?i)%%MatrixMarket",
    "uci": r"\d+\n\d+\n\d+\n\d+\s+\d+\s+\d+",
    "ldac": r"(?:0\n)*\d+\s+\d+:\d+(?:\s+\d+:\d+|\n|$)",
    "json": r'\[?\s*\{\s*"',
}
_TEXT_READERS = {
    "smart": smart.read_smart,
    "trec": trec.read_trec_documents,
    "trec_topics": trec.read_trec_topics,
}
_COUNT_READERS = {
    "uci": counts.read_uci,
    "ldac": counts.read_ldac,
    "matrix_market": counts.read_matrix_market,
}
_TABLES = ("csv", "tsv", "json", "jsonl", "beir", "parquet", "excel")
FORMATS = (*_TABLES, "lines", "folder", *_TEXT_READERS, *_COUNT_READERS, "matlab", "numpy")


def _format_by_content(head: list[str]) -> str | None:
    text = "".join(line.strip()[:5000] + "\n" for line in head if line.strip())
    return next((name for name, pattern in _BY_CONTENT.items() if re.match(pattern, text)), None)


def _read_lines(lines: Iterator[str]) -> Iterator[Record]:
    """A blank line between documents is an empty document, so that ids are line numbers."""
    done = 0
    for number, line in enumerate(lines):
        if line.strip():
            yield from (Record(str(blank), "") for blank in range(done, number))
            yield Record(str(number), line.rstrip("\n"))
            done = number + 1


def _refuse_columns(columns: Columns, name: str, kind: str) -> None:
    if columns != Columns():
        raise InputError(f"{name} is read as format={kind}, which has no columns to choose.")


def read_file(
    file: File,
    kind: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    stream: bool = False,
) -> Iterator[Record] | counts.Counts:
    columns, name = columns or Columns(), file.name
    by_suffix = _BY_SUFFIX.get(file.suffix)
    if (kind or by_suffix) == "parquet":
        return read_records(structured.read_parquet(file), columns, name)
    if (kind or by_suffix) == "excel":
        return read_records(find_header(structured.read_excel(file), columns, name), columns, name)
    if (kind or by_suffix) in ("matlab", "numpy"):
        _refuse_columns(columns, name, kind or str(by_suffix))
        return counts.read_matlab(file) if (kind or by_suffix) == "matlab" else counts.read_numpy(file)

    lines = file.lines(encoding, stream)
    head = list(islice(lines, 200))
    lines = chain(head, lines)
    kind = kind or _format_by_content(head) or by_suffix
    kind = kind or ("csv" if columns != Columns() or is_tab_separated(head) else "lines")
    if kind in ("csv", "tsv"):
        return read_records(find_header(read_delimited(lines, name), columns, name), columns, name)
    if kind in _TABLES:
        return read_records(structured.read_json(lines, name), columns, name)
    _refuse_columns(columns, name, kind)
    if kind in _COUNT_READERS:
        return _COUNT_READERS[kind](lines, name)
    return _TEXT_READERS.get(kind, _read_lines)(lines)


def read_texts(file: File, **options: Any) -> Iterator[Record]:
    content = read_file(file, **options)
    if isinstance(content, counts.Counts):
        raise InputError(f"{file.name} holds counts, where texts are needed.")
    return content


def _read_folder(files: list[File], encoding: str | None) -> Iterator[Record]:
    paths = [PurePosixPath(file.name) for file in files]
    shared = len({path.parts[0] for path in paths}) == 1  # an archive's own top folder is no label
    for file, path in zip(files, paths, strict=True):
        folders = path.parts[shared:-1]
        yield Record(file.name, "".join(file.lines(encoding)), folders[0] if folders else None)


def read_files(
    files: list[File], kind: str | None, columns: Columns, encoding: str | None, stream: bool
) -> Iterator[Record] | counts.Counts:
    """One file, a BEIR collection, the files of a TREC collection, or a file for each document."""
    if kind is not None and kind not in FORMATS:
        raise InputError(f"format={kind} is not known. Use one of: {', '.join(FORMATS)}.")
    beir = [file for file in files if PurePosixPath(file.name).name.lower().startswith("corpus.jsonl")]
    one_file = kind != "folder" and (len(files) == 1 or beir)
    if not stream:
        read = (beir or files)[:1] if one_file else files
        require_room(sum(file.size for file in read), read[0].name if one_file else "The folder")
    if one_file:
        return read_file((beir or files)[0], kind, columns, encoding, stream)
    if kind is None:
        tables = [file.name for file in files if file.suffix in _BY_SUFFIX]
        if 2 * len(tables) > len(files):
            raise InputError(
                f"The folder holds data files, such as {tables[0]}. Name one, or set format to read them all."
            )
        middle = files[len(files) // 2]  # not the first, which may be a README
        kind = (
            "trec" if _format_by_content(list(islice(middle.lines("latin-1"), 200))) == "trec" else "folder"
        )
    if kind == "folder":
        _refuse_columns(columns, "The folder", kind)
        return _read_folder(files, encoding)
    if kind in (*_COUNT_READERS, "matlab", "numpy"):
        raise InputError(f"format={kind} takes one file, not a folder of {len(files)}.")
    return chain.from_iterable(
        read_texts(file, kind=kind, columns=columns, encoding=encoding, stream=stream) for file in files
    )
