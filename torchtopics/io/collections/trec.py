"""TREC documents and topics. They are SGML with optional closing tags, which no XML parser takes."""

import html
import re
from collections.abc import Iterable, Iterator

from torchtopics.corpus.metadata.columns import with_title
from torchtopics.errors import InputError
from torchtopics.io.records import Record

_TAG = re.compile(r"</?[A-Za-z!?][^<>]*>")
_NOT_CONTENT = re.compile(
    r"<(docno|docid|dochdr|docoldno|author|bib|date|length|title)>.*?</\1>", re.IGNORECASE | re.DOTALL
)
_PREFIX = re.compile(r"^\s*(number|topic|description|narrative)\s*:", re.IGNORECASE)
_NEXT_TAG = r"</?[A-Za-z][\w-]*(?:\s[^<>]*)?>"
_ID_TAGS = ("num", "number", "id", "qid", "identifier")
_ID_ATTRIBUTE = re.compile(r"""\b(?:number|num|q?id|topic_id)\s*=\s*["']?\s*([^"'\s>]+)""", re.IGNORECASE)
_QUERY_TAGS = ("title", "query", "text", "summary", "desc", "description", "question")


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
    """Its text, up to the next tag."""
    match = re.search(rf"<(?:{tag})(?:\s[^<>]*)?>(.*?)(?={_NEXT_TAG}|\Z)", element, re.IGNORECASE | re.DOTALL)
    return html.unescape(match[1]).strip() if match else ""


def read_trec_documents(lines: Iterable[str]) -> Iterator[Record]:
    for element in _elements(lines, "doc"):
        name = _field(element, "docno")
        if not name:
            raise InputError(f"A <DOC> has no <DOCNO>: {element.strip()!r:.80}.")
        body = html.unescape(_TAG.sub(" ", _NOT_CONTENT.sub(" ", element))).strip()
        yield Record(name, with_title(_field(element, "title"), body))


def _topic_field(element: str, tags: Iterable[str]) -> str:
    """The first of these that has any text."""
    texts = (" ".join(_PREFIX.sub("", _field(element, rf"(?:\w+-)?{tag}")).split()) for tag in tags)
    return next(filter(None, texts), "")


def read_trec_topics(lines: Iterable[str], name: str) -> Iterator[Record]:
    """In SGML or XML. The query is the title, as in the paper, or else what comes nearest to one."""
    text = re.sub(
        r"<!\[CDATA\[(.*?)\]\]>", lambda match: html.escape(match[1]), "".join(lines), flags=re.DOTALL
    )
    text = re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL)
    first = re.search(r"<(top|topic|query)[\s>]", text, re.IGNORECASE)
    if first is None:
        raise InputError(f"{name} has no <top>, <topic> or <query>.")
    parts = re.split(rf"<{first[1]}(\s[^<>]*)?>", text, flags=re.IGNORECASE)
    for attributes, rest in zip(parts[1::2], parts[2::2], strict=True):
        element, *after = re.split(f"</{first[1]}>", rest, flags=re.IGNORECASE)
        if not after:
            raise InputError(f"A <{first[1]}> of {name} is not closed. Is the file truncated?")
        in_tag = _ID_ATTRIBUTE.search(attributes or "")
        number = _topic_field(element, _ID_TAGS) or (in_tag[1] if in_tag else "")
        others = re.sub(rf"<({'|'.join(_ID_TAGS)})\b[^<]*", " ", element, flags=re.IGNORECASE)
        query = _topic_field(element, _QUERY_TAGS) or " ".join(html.unescape(_TAG.sub(" ", others)).split())
        if not number:
            raise InputError(f"A <{first[1]}> of {name} has no number or id: {element.strip()!r:.80}.")
        yield Record(number, query)
