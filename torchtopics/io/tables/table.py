"""A table of any format: its first rows, from which its columns' roles are chosen, and then its columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple, Self, TypeVar

import pyarrow as pa

from torchtopics.corpus.metadata.arrow import cell_texts, holds_vectors
from torchtopics.corpus.metadata.columns import SAMPLE_ROWS, Row
from torchtopics.corpus.strings import STRING, string_array
from torchtopics.errors import InputError
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import in_runs

Part = list[pa.Array]  # some rows of each column
Sampled = TypeVar("Sampled", bound=Row)

SAMPLED_CHARACTERS, _FEWEST_SAMPLED = 2**22, 10


class Empty(InputError):
    """There are no rows. Among several files, such a one is passed over."""


def n_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def is_numbered(columns: list[str]) -> bool:
    """As those of a table without a header are."""
    return columns == [str(i + 1) for i in range(len(columns))]


def first_of(rows: Iterator[Sampled], n: int = SAMPLE_ROWS) -> list[Sampled]:
    """So many rows or lines, or fewer if they are very long."""
    first, size = list[Sampled](), 0
    for row in islice(rows, n):
        first.append(row)
        size += len(row) if isinstance(row, str) else sum(map(len, row))
        if size > SAMPLED_CHARACTERS and len(first) >= _FEWEST_SAMPLED:
            break
    return first


def parts_of(rows: Iterable[Row], width: int) -> Iterator[Part]:
    """Short rows are filled with empty cells."""
    for run in in_runs(rows):
        columns = islice(zip_longest([""] * width, *run, fillvalue=""), width)
        yield [string_array(column)[1:] for column in columns]


def no_wider(
    rows: Iterable[Row], width: int, name: str, options: ReadOptions, first: int = 1
) -> Iterator[Row]:
    for number, row in enumerate(rows, first):
        if len(row) > width and n_filled(row[width:]):
            prefix = options.prefix
            raise InputError(
                f"Row {number} of {name} has {len(row)} fields, but the table has {width}: "
                f"{' | '.join(row)!r:.100}. Put quotes round a text that holds the separator or a line "
                f"break, or set {prefix}delimiter, {prefix}quote or {prefix}header."
            )
        yield row


class Table(NamedTuple):
    name: str
    columns: list[str]
    sample: Sequence[Row]
    read: Callable[[list[int]], Iterable[Part]]  # once, given the places of the texts
    texts: tuple[str, ...] = ()  # the columns that hold them, if the format says

    @classmethod
    def of_rows(cls, name: str, columns: list[str], rows: Iterable[Row], options: ReadOptions) -> Self:
        rest = iter(rows)
        sample, width = first_of(rest), len(columns)
        parts = parts_of(no_wider(chain(sample, rest), width, name, options), width)
        return cls(name, columns, sample, lambda text_at: parts)

    @classmethod
    def of_parts(cls, name: str, columns: list[str], parts: Iterable[Part]) -> Self:
        rest, seen, sample = iter(parts), list[Part](), list[Row]()
        while len(sample) < SAMPLE_ROWS and (part := next(rest, None)):
            seen.append(part)
            first = (each[: SAMPLE_ROWS - len(sample)] for each in part)
            cells = (
                [""] * len(each) if holds_vectors(each.type) else cell_texts(each).to_pylist()
                for each in first
            )
            sample += zip(*cells, strict=True)
        return cls(name, columns, sample, lambda text_at: chain(seen, rest))

    def with_constants(self, values: Mapping[str, str]) -> Self:
        """With a further column for each of these names that it lacks."""
        added = {name: value for name, value in values.items() if name not in self.columns}
        if not added:
            return self

        def read(text_at: list[int]) -> Iterator[Part]:
            for part in self.read(text_at):
                yield [
                    *part,
                    *(pa.repeat(pa.scalar(value, STRING), len(part[0])) for value in added.values()),
                ]

        width = len(self.columns)
        sample = [[*row[:width], *[""] * (width - len(row)), *added.values()] for row in self.sample]
        return self._replace(columns=[*self.columns, *added], sample=sample, read=read)
