"""Files with a document or a query on each line."""

import logging
import re
from collections.abc import Iterable, Iterator

from torchtopics.errors import InputError
from torchtopics.io.records import Record

logger = logging.getLogger(__name__)

_WITH_ID = re.compile(r"\s*([A-Za-z_-]{0,10}\d[\w.-]*?)(?:[.):,;]?\s+|[:,;])(\S.*)", re.DOTALL)
_MALLET = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)


def read_lines(lines: Iterable[str], first_id: int = 0) -> Iterator[Record]:
    """A blank line between documents is an empty document, so that ids are line numbers."""
    done = first_id
    for number, line in enumerate(lines, first_id):
        if line.strip():
            yield from (Record(str(blank), "") for blank in range(done, number))
            yield Record(str(number), line.rstrip("\n"))
            done = number + 1


def read_query_lines(lines: Iterable[str], name: str) -> Iterator[Record]:
    """Such as "301 foreign minorities". If the lines have no ids, they are numbered from 1."""
    lines = list(lines)
    filled = [line.strip() for line in lines if line.strip()]
    found = [Record(match[1], match[2]) for line in filled if (match := _WITH_ID.fullmatch(line))]
    n_ids = len({record.id for record in found})  # queries that all start with covid-19 have none
    if n_ids == len(filled) > 1:
        logger.info(f"Each line of {name} starts with its query's id.")
        return iter(found)
    if n_ids > 1 and 2 * n_ids > len(filled) > 1:
        raise InputError(
            f"Most lines of {name} start with an id, but not all. Give each its own, or set "
            "query_format=lines to number them from 1."
        )
    return read_lines(lines, 1)


def read_mallet(lines: Iterable[str], name: str) -> Iterator[Record]:
    """An id, a label and the text. With tabs between them, the first two may hold spaces."""
    for number, line in enumerate(lines, 1):
        fields = line.rstrip("\n").split("\t", 2)
        if len(fields) < 3 and (match := _MALLET.fullmatch(line.rstrip("\n"))):
            fields = list(match.groups())
        if len(fields) == 3:
            yield Record(fields[0].strip(), fields[2], fields[1].strip())
        elif line.strip():
            raise InputError(
                f"Line {number} of {name} is not an id, a label and a text: {line.strip()!r:.60}."
            )
