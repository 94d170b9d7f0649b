"""Which columns of a table hold the texts, the ids and the labels. The user's choice wins."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus.metadata.cells import NO_VALUE
from torchtopics.corpus.strings import string_array
from torchtopics.corpus.text.tokenizer import fold, split_words
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

Column = str | int  # a name, or a number from 1
Row = Sequence[str]
SAMPLE_ROWS = 1000
TEXT_NAMES = {
    "text", "texts", "body", "content", "contents", "review", "reviews", "reviewtext", "comment", "comments",
    "abstract", "message", "document", "article", "description", "query", "tweet", "feedback", "response",
}  # fmt: skip
_ID_NAMES = ("id", "docid", "docno", "documentid", "qid", "queryid")
_LABEL_NAMES = ("label", "labels", "class", "category")
USUAL_NAMES = {*TEXT_NAMES, *_ID_NAMES, *_LABEL_NAMES}
_NUMBER, _FRACTION = re.compile(r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"), re.compile(r"[.,]0*[1-9]|[eE]-")
_FAR_MORE = 3  # times the words


def name_key(name: Column) -> str:
    """One spelling for "Review text" and "review_text"."""
    return re.sub(r"[\s_-]+", "", fold(str(name)))


def with_title(title: str, body: str) -> str:
    """Some collections repeat the title at the start of the body."""
    words = title.split()
    return (
        body
        if " ".join(body.split(maxsplit=len(words))[: len(words)]).startswith(" ".join(words))
        else f"{title}\n{body}"
    )


def joined_columns(columns: Sequence[pa.Array]) -> pa.Array:
    """One text from each row of several columns."""
    texts = columns[-1]
    for titles in reversed(columns[:-1]):
        texts = string_array(list(map(with_title, titles.to_pylist(), texts.to_pylist())))
    return texts


@dataclass(frozen=True)
class Columns:
    """The user's choice of columns; those that are None are looked for."""

    text: Column | Sequence[Column] | None = None
    id: Column | None = None
    label: Column | None = None

    @property
    def texts(self) -> list[str]:
        if isinstance(self.text, list | tuple):
            return [str(each) for each in self.text]
        return [] if self.text is None else [str(self.text)]

    @property
    def names(self) -> set[str]:
        """The keys of those that are chosen by name."""
        given = [*self.texts, *(str(each) for each in (self.id, self.label) if each is not None)]
        return {name_key(each) for each in given if not each.isdigit()}


class Roles(NamedTuple):
    """Places of columns."""

    text: list[int]
    id: int | None
    label: int | None
    others: dict[str, int]


@dataclass(frozen=True)
class Sample:
    """A table's first rows. Messages call it ``name``, and put ``prefix`` before the names of options."""

    columns: list[str]
    rows: Sequence[Row]
    name: str
    prefix: str = ""

    def cells(self, place: int) -> list[str]:
        return [row[place] if place < len(row) else "" for row in self.rows]

    def find(self, wanted: Column, option: str) -> int:
        columns, wanted = self.columns, str(wanted)
        found = [i for i, column in enumerate(columns) if column == wanted]
        found = found or [i for i, column in enumerate(columns) if name_key(column) == name_key(wanted)]
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
            return int(wanted) - 1
        if len(found) != 1:
            problem = "has more than one column" if found else "has no column"
            raise InputError(
                f"{self.prefix}{option}: {self.name} {problem} {wanted!r}. Its columns are: "
                f"{', '.join(columns):.2000}. Give a name, or a number from 1."
            )
        return found[0]

    def named(self, usual: Sequence[str], parent: str = "") -> int | None:
        keys = [name_key(column) for column in self.columns]
        return next((keys.index(key) for name in usual if (key := name_key(parent + name)) in keys), None)

    def could_be_ids(self, place: int) -> bool:
        cells = [cell.strip() for cell in self.cells(place)]
        return len(set(cells)) == len(cells) and all(len(cell.split()) == 1 for cell in cells)


def _n_words(cells: Sequence[str]) -> int:
    words = list(chain.from_iterable(split_words(cell[:2000]) for cell in cells))
    return len(words) - sum(map(str.isdigit, words))


def _text_column(sample: Sample, taken: set[int | None]) -> int:
    """The one with a usual name, or with far more words than any other. A likely rival is named."""
    columns, option = sample.columns, f"{sample.prefix}text_column"
    words = {i: _n_words(sample.cells(i)) for i in range(len(columns)) if i not in taken}
    keys = {i: name_key(columns[i]) for i in words}
    most = max(words.values(), default=0)
    usual = [i for i in words if keys[i].rpartition(".")[2] in TEXT_NAMES]
    plausible = [i for i in usual if _FAR_MORE * words[i] >= most]
    candidates = [i for i in words if keys[i] == "text"]
    candidates = candidates or [i for i in plausible if keys[i] in TEXT_NAMES] or plausible
    candidates = candidates or [i for i in words if words[i] and _FAR_MORE * words[i] > most]
    if len(candidates) != 1:
        raise InputError(
            f"Which column of {sample.name} holds the text? "
            f"Set {option} to one of: {', '.join(columns):.2000}."
        )
    (chosen,) = candidates
    rivals = [
        i
        for i in words
        if words[i] > _FAR_MORE * words[chosen]
        or (words[i] > words[chosen] and (i in usual or keys[i].endswith("text")))
        or (words[i] and i in usual and chosen not in usual)
    ]
    if rivals:
        logger.warning(
            f"The texts of {sample.name} are taken from {columns[chosen]!r}, but they could be in "
            f"{columns[max(rivals, key=words.__getitem__)]!r}. Set {option} to settle it."
        )
    elif chosen not in usual and len(columns) > 2 and sample.could_be_ids(chosen):
        logger.warning(
            f"The texts of {sample.name} are taken from {columns[chosen]!r}, which looks like ids. "
            f"Set {option} or, if the other columns are word counts, pass them alone as a matrix."
        )
    return chosen


def other_columns(columns: list[str], used: set[int | None]) -> dict[str, int]:
    """Their places, by name. One whose name is blank or taken gets its number, from 1, as well."""
    others: dict[str, int] = {}
    for i, column in enumerate(columns):
        if i not in used:
            others[column if column and column not in others else f"{column}_{i + 1}"] = i
    return others


def _are_fractions(cells: Sequence[str]) -> bool:
    """Such as scores, which are no groups."""
    filled = [cell.strip() for cell in cells if cell.strip().lower() not in NO_VALUE]
    return all(map(_NUMBER.fullmatch, filled)) and any(map(_FRACTION.search, filled))


def choose_roles(sample: Sample, wanted: Columns, any_labels: bool = False) -> Roles:
    columns = sample.columns
    text_at = [sample.find(each, "text_column") for each in wanted.texts]
    id_at = sample.named(_ID_NAMES) if wanted.id is None else sample.find(wanted.id, "id_column")
    label_at = (
        sample.named(_LABEL_NAMES) if wanted.label is None else sample.find(wanted.label, "label_column")
    )
    scores_at = None
    if (
        label_at is not None
        and wanted.label is None
        and not any_labels
        and _are_fractions(sample.cells(label_at))
    ):
        logger.info(
            f"{columns[label_at]!r} holds fractions, so it is metadata. For groups, set label_column."
        )
        label_at, scores_at = None, label_at
    if id_at is None and columns == ["1", "2"] and 0 not in (*text_at, label_at) and sample.could_be_ids(0):
        id_at = 0
    if not text_at:
        text_at = [_text_column(sample, {id_at, label_at, scores_at})]
        if {"_id", "title", "text"} <= {column.lower() for column in columns}:  # BEIR
            text_at.insert(0, sample.find("title", "text_column"))
    if id_at is None and "." in columns[text_at[0]]:  # in nested JSON, beside the text
        id_at = sample.named(_ID_NAMES, columns[text_at[0]].rpartition(".")[0] + ".")
    roles: dict[str, Sequence[int | None]] = {"text": text_at, "ids": [id_at], "labels": [label_at]}
    used = [
        f"{role} from {' and '.join(repr(columns[i]) for i in at if i is not None)}"
        for role, at in roles.items()
        if at != [None]
    ]
    logger.info(f"Columns of {sample.name}: {', '.join(used)}.")
    return Roles(text_at, id_at, label_at, other_columns(columns, {*text_at, id_at, label_at}))


def warn_of_ids(ids: pa.ChunkedArray, column: str, name: str) -> None:
    n_blank = pc.sum(pc.equal(ids, "")).as_py()
    n_distinct = len(ids.combine_chunks().unique())  # many chunks would take several times as long
    faults = {"blank": n_blank, "repeated": len(ids) - n_distinct - max(n_blank - 1, 0)}
    if any(faults.values()):
        found = " and ".join(f"{n:,} are {fault}" for fault, n in faults.items() if n)
        logger.warning(f"Of the ids in the column {column!r} of {name}, {found}. Set id_column to another.")
