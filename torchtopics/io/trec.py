"""TREC documents and topics. They are SGML with optional closing tags, which no XML parser takes."""

import html
import re
from collections.abc import Iterable, Iterator

from torchtopics.errors import InputError
from torchtopics.io.records import Record, with_title

_TAG = re.compile(r"</?[A-Za-z!?][^<>]*>")
_NOT_CONTENT = re.compile(
    r"<(docno|docid|dochdr|docoldno|author|bib|date|length|title)>.*?</\1>", re.IGNORECASE | re.DOTALL
)
_PREFIX = re.compile(r"^\s*(number|topic|description|narrative)\s*:", re.IGNORECASE)


def _elements(lines: Iterable[str], tag: str) -> Iterator[str]:
    opening = re.compile(rf"<{tag}(?:\s[^<>]*)?>", re.IGNORECASE)
    closing = re.compile(f"</{tag}>", re.IGNORECASE)
    pending: list[str] = []
    for line in lines:
        *ends, rest = closing.split(line) if "</" in line else [line]
        for end in ends:
            _, *bodies = opening.split("".join([*pending, end]))
            yield from bodies
            pending = []
        pending.append(rest)
    if opening.search("".join(pending)):
        raise InputError(f"The last <{tag}> is not closed: the file is truncated.")


def _field(element: str, tag: str) -> str:
    match = re.search(rf"<{tag}>(.*?)(?=</?[A-Za-z]+>|\Z)", element, re.IGNORECASE | re.DOTALL)
    return html.unescape(match[1]).strip() if match else ""


def read_trec_documents(lines: Iterable[str]) -> Iterator[Record]:
    for element in _elements(lines, "doc"):
        name = _field(element, "docno")
        if not name:
            raise InputError(f"A <DOC> has no <DOCNO>: {element.strip()!r:.80}.")
        body = html.unescape(_TAG.sub(" ", _NOT_CONTENT.sub(" ", element))).strip()
        yield Record(name, with_title(_field(element, "title"), body))


def read_trec_topics(lines: Iterable[str]) -> Iterator[Record]:
    """The query is the title, as in the paper; the description if there is no title."""
    for element in _elements(lines, "top"):
        number, title, description = (
            " ".join(_PREFIX.sub("", _field(element, tag)).split()) for tag in ("num", "title", "desc")
        )
        yield Record(number, title or description)
