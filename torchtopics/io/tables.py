"""Tables of any format: finding the header, and the columns of texts, ids and labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from torchtopics.corpus.tokenizer import fold, split_words
from torchtopics.errors import InputError
from torchtopics.io.records import Record, with_title

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 1000
_TEXT_NAMES = {
    "text", "texts", "body", "content", "contents", "review", "reviews", "reviewtext", "comment", "comments",
    "abstract", "message", "document", "article", "description", "query", "tweet", "feedback", "response",
}  # fmt: skip
_ID_NAMES = ("id", "docid", "docno", "documentid", "qid", "queryid")
_LABEL_NAMES = ("label", "labels", "class", "category")


class Table(NamedTuple):
    columns: list[str]
    rows: Iterable[Sequence[str]]


@dataclass(frozen=True)
class Columns:
    """The user's choice of columns; those that are None are looked for."""

    text: str | Sequence[str] | None = None
    id: str | None = None
    label: str | None = None

    @property
    def texts(self) -> list[str]:
        if isinstance(self.text, list | tuple):
            return [str(each) for each in self.text]
        return [] if self.text is None else [str(self.text)]


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", fold(str(name)))


def is_usual_name(cell: str) -> bool:
    return _key(cell) in {*_TEXT_NAMES, *_ID_NAMES, *_LABEL_NAMES}


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Iterable[Sequence[str]], wanted: Columns, name: str) -> Table:
    """Skip titles and blank rows. A table with no header has the columns 1, 2, ..."""
    rows = (row for row in rows if _filled(row) or len(row) == 1)
    sample = list(islice(rows, SAMPLE_ROWS))
    filled = [i for i, row in enumerate(sample) if _filled(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    widths = Counter(_filled(sample[i]) for i in filled)
    usual = max(widths, key=lambda width: (widths[width], width))
    names = set(map(_key, wanted.texts)) or _TEXT_NAMES
    wide = [i for i in filled[:30] if _filled(sample[i]) >= min(usual, 2)]
    named = [
        i for i in wide if names & set(map(_key, sample[i])) and all(len(cell) < 200 for cell in sample[i])
    ]
    # Only narrower rows, or in one column a few lines, can be a title above the header.
    named = [
        i
        for i in named
        if (i in filled[:4] if usual == 1 else all(_filled(sample[j]) < _filled(sample[i]) for j in range(i)))
    ]
    at = named[0] if named else next((i for i in filled[:30] if _filled(sample[i]) >= usual), filled[0])
    header = [cell.strip() for cell in sample[at]]
    # In a table of one column, an empty cell is an empty document rather than a blank row.
    body = (row for row in chain(sample[at + 1 :], rows) if _filled(row) or len(header) == 1)
    if at > filled[0]:
        logger.info(
            f"Skipped {filled.index(at)} row(s) above the table in {name}, "
            f"starting {sample[filled[0]][0]!r:.50}."
        )
    if not named and (any(len(cell.split()) > 4 for cell in header) or re.fullmatch(r"[\d.]+", header[0])):
        logger.info(f"{name} seems to have no header, so its columns are called 1, 2, ...")
        return Table([str(i + 1) for i in range(max(map(len, sample)))], chain([sample[at]], body))
    return Table(header, body)


def _find(columns: list[str], wanted: str, option: str, name: str) -> int:
    found = [i for i, column in enumerate(columns) if column == wanted] or [
        i for i, column in enumerate(columns) if _key(column) == _key(wanted)
    ]
    if len(found) != 1:
        problem = "has more than one column" if found else "has no column"
        raise InputError(f"{option}: {name} {problem} {wanted!r}. Its columns are: {', '.join(columns)}.")
    return found[0]


def _text_column(columns: list[str], sample: list[Sequence[str]], taken: set[int | None], name: str) -> int:
    """The one with a usual name, or with far more words than any other."""

    def n_words(i: int) -> int:
        return sum(
            sum(not word.isdigit() for word in split_words(row[i][:2000])) for row in sample if i < len(row)
        )

    words = {i: n_words(i) for i in range(len(columns)) if i not in taken}
    most = max(words.values(), default=0)
    candidates = [i for i in words if _key(columns[i]) == "text"]
    candidates = candidates or [i for i in words if _key(columns[i]) in _TEXT_NAMES and 3 * words[i] >= most]
    candidates = candidates or [i for i in words if words[i] and 3 * words[i] > most]
    if len(candidates) != 1:
        raise InputError(
            f"Which column of {name} holds the text? Set text_column to one of: {', '.join(columns)}."
        )
    return candidates[0]


def _other_columns(columns: list[str], used: set[int | None]) -> dict[str, int]:
    """Their places, by name. One whose name is blank or taken gets its number, from 1, as well."""
    others: dict[str, int] = {}
    for i, column in enumerate(columns):
        if i not in used:
            others[column if column and column not in others else f"{column}_{i + 1}"] = i
    return others


def read_records(table: Table, wanted: Columns, name: str) -> Iterator[Record]:
    columns, rows = table.columns, iter(table.rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} has a header, but no rows.")

    def optional(choice: str | None, usual: Sequence[str], option: str) -> int | None:
        if choice is not None:
            return _find(columns, str(choice), option, name)
        return next((i for each in usual for i, column in enumerate(columns) if _key(column) == each), None)

    id_at = optional(wanted.id, _ID_NAMES, "id_column")
    label_at = optional(wanted.label, _LABEL_NAMES, "label_column")
    if id_at is None and columns == ["1", "2"]:  # id and text, as in query files
        firsts = [row[0].strip() for row in sample]
        id_at = (
            0 if len(set(firsts)) == len(firsts) and all(len(each.split()) == 1 for each in firsts) else None
        )
    text_at = [_find(columns, each, "text_column", name) for each in wanted.texts]
    if not text_at:
        text_at = [_text_column(columns, sample, {id_at, label_at}, name)]
        if {"_id", "title", "text"} <= {column.lower() for column in columns}:  # BEIR
            text_at.insert(0, _find(columns, "title", "text_column", name))
    roles: dict[str, Sequence[int | None]] = {"text": text_at, "ids": [id_at], "labels": [label_at]}
    used = [
        f"{role} from {' and '.join(repr(columns[i]) for i in at if i is not None)}"
        for role, at in roles.items()
        if at != [None]
    ]
    logger.info(f"Columns of {name}: {', '.join(used)}.")

    others = _other_columns(columns, {*text_at, id_at, label_at})
    width, short = len(columns), []
    for number, row in enumerate(chain(sample, rows)):
        if len(row) > width and _filled(row[width:]):
            raise InputError(
                f"Row {number + 1} of {name} has {len(row)} fields, but the header has {width}. "
                f"Put quotes round a text that holds the separator: {' | '.join(row)!r:.100}."
            )
        if len(row) <= max(text_at):
            short.append(number + 1)
        cells = row if len(row) >= width else [*row, *[""] * width]
        text = cells[text_at[-1]]
        for i in reversed(text_at[:-1]):
            text = with_title(cells[i], text)
        yield Record(
            str(number) if id_at is None else cells[id_at].strip(),
            text,
            None if label_at is None else cells[label_at].strip(),
            {column: cells[i] for column, i in others.items()} if others else None,
        )
    if short:
        logger.warning(f"{len(short):,} row(s) of {name} end before their text; the first is row {short[0]}.")
