"""Files with a document or a query on each line."""

import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.metadata.arrow import is_blank
from torchtopics.corpus.strings import STRING, Bytes, one_string
from torchtopics.errors import InputError
from torchtopics.io.records import Block, Record
from torchtopics.io.text import Stretch, Text

logger = logging.getLogger(__name__)

_WITH_ID = re.compile(r"\s*([A-Za-z_-]{0,10}\d[\w.-]*?)(?:[.):,;]?\s+|[:,;])(\S.*)", re.DOTALL)
_MALLET = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)


def _split(stretch: Stretch) -> pa.Array:
    lines = (
        pc.split_pattern_regex(one_string(stretch), "\r\n?|\n")
        if b"\r" in stretch.tobytes()
        else pc.split_pattern(one_string(stretch), "\n")
    )
    lines = lines.values[: -1 if stretch[-1:] in (b"\n", b"\r") else None]
    return pc.if_else(blank, "", lines) if (blank := is_blank(lines)).any() else lines


def read_lines(text: Text) -> Iterator[Block]:
    """A blank line between documents is an empty document, so that ids are line numbers."""
    next(iter(text), None)  # which refuses what is no text
    n_blank = 0  # since the last document
    for lines in ordered_map(_split, text.stretches()):
        end = np.flatnonzero(np.diff(Bytes.of(lines).ends)).max(initial=-1) + 1
        if end:
            yield from [Block(pa.repeat(pa.scalar("", STRING), n_blank))] * bool(n_blank)
            yield Block(lines[:end])
        n_blank = len(lines) - end + (0 if end else n_blank)


def read_query_lines(lines: Iterable[str], name: str, may_have_ids: bool) -> Iterable[Record]:
    """Such as "301 foreign minorities". If the lines have no ids, they are numbered from 1."""
    lines = list(lines)
    filled = [line.strip() for line in lines if line.strip()]
    found = [Record(match[1], match[2]) for line in filled if (match := _WITH_ID.fullmatch(line))]
    n_ids = len({record.id for record in found}) * may_have_ids  # covid-19 in every line is none
    if n_ids == len(filled) > 1:
        logger.info(f"Each line of {name} starts with its query's id.")
        return found
    if n_ids > 1 and 2 * n_ids > len(filled) > 1:
        raise InputError(
            f"Most lines of {name} start with an id, but not all. Give each its own, or set "
            "query_format=lines to number them from 1."
        )
    last = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    return [
        Record(str(number), line.rstrip("\n") if line.strip() else "")
        for number, line in enumerate(lines[:last], 1)
    ]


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
