"""What every reader of texts yields: blocks of documents, by column."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus import strings
from torchtopics.corpus.metadata.arrow import of_one_type
from torchtopics.corpus.strings import STRING, row_numbers, string_array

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

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(each.nbytes for each in (self.texts, *self.cells.values()))

    def map(self, function: Callable[[pa.Array], pa.Array]) -> "Block":
        texts, ids, labels = (None if each is None else function(each) for each in self[:-1])
        return Block(texts, ids, labels, {name: function(each) for name, each in self.cells.items()})

    def split(self, n_rows: int) -> tuple["Block", "Block"]:
        return self.map(lambda each: each[:n_rows]), self.map(lambda each: each[n_rows:])

    def only(self, is_kept: np.ndarray) -> "Block":
        """A copy of those rows. Arrow cannot filter the strings that Polars writes."""
        return self.map(
            lambda each: (each.cast(STRING) if each.type == pa.string_view() else each).filter(is_kept)
        )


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


def with_ids(blocks: Iterable[Block], prefix: str = "") -> Iterator[Block]:
    """Where there are none, they are the row numbers, after this prefix."""
    n_done, before, nothing = 0, pa.scalar(prefix, STRING), pa.scalar("", STRING)
    for block in blocks:
        if block.ids is None:
            numbers = row_numbers(n_done, len(block.texts))
            block = block._replace(ids=pc.binary_join_element_wise(before, numbers, nothing))
        n_done += len(block.texts)
        yield block


def records_of(blocks: Iterable[Block]) -> Iterator[Record]:
    for texts, ids, *_ in with_ids(blocks):
        yield from map(Record, cast(pa.Array, ids).to_pylist(), texts.to_pylist())


def whole_column(blocks: Sequence[Block], parts: Iterable[pa.Array | None]) -> pa.ChunkedArray:
    """From each block's part, which it may lack."""
    pairs = zip(blocks, parts, strict=True)
    return of_one_type([pa.nulls(len(block.texts)) if part is None else part for block, part in pairs])


def whole_cells(blocks: Sequence[Block]) -> dict[str, pa.ChunkedArray]:
    names = dict.fromkeys(name for block in blocks for name in block.cells)
    return {name: whole_column(blocks, (block.cells.get(name) for block in blocks)) for name in names}


def joined(blocks: Sequence[Block]) -> Block:
    texts, ids, labels = (
        None if all(part is None for part in parts) else whole_column(blocks, parts)
        for parts in zip(*(block[:-1] for block in blocks), strict=True)
    )
    return Block(texts, ids, labels, whole_cells(blocks)).map(pa.ChunkedArray.combine_chunks)


def write_block(block: Block, out: IO[bytes]) -> None:
    """As an Arrow stream of its own, since the next block's columns may differ."""
    own = (pa.nulls(len(block.texts)) if each is None else each for each in block[:-1])
    batch = pa.record_batch([*own, *block.cells.values()], [*Block._fields[:-1], *block.cells])
    with pa.ipc.new_stream(out, batch.schema) as stream:
        stream.write_batch(batch)


def stored_blocks(content: np.ndarray) -> Iterator[Block]:
    """From the bytes that ``write_block`` wrote, without a copy."""
    source = pa.BufferReader(content)
    while source.tell() < len(content):
        for batch in pa.ipc.open_stream(source):
            texts, ids, labels, *cells = batch.columns
            ids, labels = (None if each.type == pa.null() else each for each in (ids, labels))
            yield Block(texts, ids, labels, dict(zip(batch.schema.names[-len(cells) :], cells, strict=False)))
