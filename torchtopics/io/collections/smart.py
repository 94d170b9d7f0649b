"""The SMART format of Cranfield, MED and CACM: ``.I id``, then fields such as ``.T`` and ``.W``."""

import re
from collections.abc import Iterable, Iterator

from torchtopics.corpus.metadata.columns import with_title
from torchtopics.io.records import Record

START = re.compile(r"\.I[ \t]+(\S+)\s*$", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r"\.([A-Za-z])\s*$")


def _record(name: str, fields: dict[str, list[str]]) -> Record:
    title, words = ("".join(fields.get(field, ())).strip() for field in "TW")
    return Record(name, with_title(title, words))


def read_smart(lines: Iterable[str]) -> Iterator[Record]:
    """Titles and abstracts; authors, index terms, citations and notes are not content."""
    name, field = None, ""
    fields: dict[str, list[str]] = {}
    for line in lines:
        if match := START.match(line):
            if name is not None:
                yield _record(name, fields)
            name, field, fields = match[1], "", {}
        elif match := _FIELD.match(line):
            # A marker that comes again is a line of the abstract that happened to look like one.
            field = "W" if match[1].upper() in fields else match[1].upper()
            fields.setdefault(field, [])
        else:
            fields.setdefault(field, []).append(line)
    if name is not None and (name != "0" or any(fields)):  # some files end in a stray ".I 0"
        yield _record(name, fields)
