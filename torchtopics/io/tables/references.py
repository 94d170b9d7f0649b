"""The tagged exports of bibliographic databases: RIS, Web of Science and PubMed."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from torchtopics.errors import InputError
from torchtopics.io.files import import_extra
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.table import Table
from torchtopics.io.text import Text

FORMATS = ("ris", "wos", "pubmed")
# For each column, its tags in those formats. A record's first of them counts.
_TAGS = {
    "id": ("", "UT", "PMID"),
    "title": ("TI T1", "TI", "TI BTI"),
    "abstract": ("AB N2", "AB", "AB OAB"),
    "year": ("PY Y1 DA", "PY EA", "DP"),
    "journal": ("JF T2 JO JA", "SO", "JT TA"),
    "authors": ("AU A1", "AU", "FAU AU"),
    "keywords": ("KW", "DE ID", "OT MH"),
    "type": ("TY", "DT PT", "PT"),
    "doi": ("DO", "DI", ""),
}
_LISTS = ("authors", "keywords", "type")
_END = "ER  - "
_FIRST_OR_LAST = re.compile(r"TY  -|PT [A-Z]$|ER(?:  -.*|\s*)$")


def _parser(kind: str) -> Any:
    rispy = import_extra("rispy", "references")

    class PubMedParser(rispy.RisParser):  # type: ignore[name-defined]
        START_TAG, END_TAG = "PMID", ""

        def parse_line(self, line: str) -> tuple[str | None, str]:
            return line[:4].strip(), line[6:].strip()

    return {"ris": rispy.RisParser, "wos": rispy.WokParser, "pubmed": PubMedParser}[kind]


def _mended(lines: Iterable[str], kind: str) -> Iterator[str]:
    """With wrapped values on one line, and an end to each record, whether or not the file has it."""
    whole = ""
    for line in lines:
        if kind != "ris" and line.startswith(" ") and line.strip() and not whole.startswith("AU "):
            whole = f"{whole.rstrip()} {line.strip()}"
            continue
        yield whole
        if line.startswith({"ris": "TY  -", "wos": "PT "}.get(kind, ())):
            yield _END
        whole = line
    yield from (whole, "" if kind == "pubmed" else _END)


def _cell(record: dict[str, Any], column: str, tags: list[str], separator: str) -> str:
    lines = next((record[tag] for tag in tags if tag in record), "")
    text = lines if isinstance(lines, str) else separator.join(filter(None, lines))
    return "".join(re.findall(r"\d{4}", text)[:1]) if column == "year" else text


def _require_end(text: Text) -> None:
    """Where records end with ER, a last one without it was cut short."""
    marks = [line[:2] for line in text if _FIRST_OR_LAST.match(line)]
    if "ER" in marks and marks[-1] != "ER":
        raise InputError(
            f"{text.name} is cut short: its last record has no ER line. Export it again, or delete that one."
        )


def read_references(lines: Text, kind: str, options: ReadOptions) -> Table:
    """A document is a record's title and abstract."""
    if not options.as_before_7:
        _require_end(lines)
    tags = {column: own for column, each in _TAGS.items() if (own := each[FORMATS.index(kind)].split())}
    wanted, parser = list(chain.from_iterable(tags.values())), _parser(kind)
    records = parser(
        mapping={tag: tag for tag in wanted},
        list_tags=[tag for tag in wanted if tag != parser.START_TAG],
        delimiter_tags_mapping={},
        skip_unknown_tags=True,
    ).parse_lines(_mended(lines, kind))
    rows = (
        [_cell(record, name, own, "; " if name in _LISTS else " ") for name, own in tags.items()]
        for record in records
    )
    return Table.of_rows(lines.name, list(tags), rows, options)._replace(texts=("title", "abstract"))
