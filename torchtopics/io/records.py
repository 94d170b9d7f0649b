"""What every reader of texts yields: blocks of documents, by column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import pyarrow as pa

from torchtopics.corpus import strings
from torchtopics.corpus.strings import row_numbers, string_array

Item = TypeVar("Item", bound=Sequence[str | None])


class Record(NamedTuple):
    """One document, of a format that is read a document at a time."""

    id: str
    text: str
    label: str | None = None


class Block(NamedTuple):
    texts: pa.Array
    ids: pa.Array | None = None  # unless they are the row numbers
    labels: pa.Array | None = None
    cells: Mapping[str, pa.Array] = {}  # a table's other columns, by name, each in its own type


def in_runs(rows: Iterable[Item]) -> Iterator[list[Item]]:
    """Rows of texts, about a batch of characters at a time."""
    run, size = list[Item](), 0
    for row in rows:
        run.append(row)
        size += 1 + sum(map(len, filter(None, row)))
        if size >= strings.BATCH:
            yield run
            run, size = [], 0
    if run:
        yield run


def blocks_of(records: Iterable[Record]) -> Iterator[Block]:
    for run in in_runs(records):
        ids, texts, labels = (string_array(column).fill_null("") for column in zip(*run, strict=True))
        yield Block(texts, ids, labels)


def records_of(blocks: Iterable[Block]) -> Iterator[Record]:
    n_done = 0
    for block in blocks:
        ids = row_numbers(n_done, len(block.texts)) if block.ids is None else block.ids
        yield from map(Record, ids.to_pylist(), block.texts.to_pylist())
        n_done += len(block.texts)
