"""Reading CSV and its relatives.

Arrow reads a stretch of the file on each thread. It would pass over a fault in silence, so the csv module
reads the first rows, and every stretch that is not plainly regular.
"""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.metadata.columns import Row
from torchtopics.corpus.strings import STRING, one_string
from torchtopics.errors import InputError
from torchtopics.io.options import NONE, ReadOptions
from torchtopics.io.tables.breaks import Breaks, Line
from torchtopics.io.tables.dialects import Dialect, find_dialect
from torchtopics.io.tables.headers import Body, find_header, shape
from torchtopics.io.tables.table import Part, Table, first_of, no_wider, parts_of
from torchtopics.io.text import Stretch, Text, lines_of

logger = logging.getLogger(__name__)


def _holds_rows(row: list[str], delimiter: str) -> bool:
    """Whether a quoted cell of several lines looks like rows that two stray quotation marks have joined."""
    for cell in row:
        if "\n" in cell and cell.count(delimiter) == cell.count("\n") * (len(row) - 1) > 0:
            start = cell.split("\n")[1].partition(delimiter)[0]
            if delimiter == "\t" or ("9" in shape(start) and shape(start) == shape(row[0])):
                return True
    return False


class _Rows:
    """Rows by the strict rules, but for a line whose only fault is its undoubled inner quotation marks."""

    def __init__(self, name: str, dialect: Dialect, options: ReadOptions) -> None:
        self._name, self._dialect, self._prefix = name, dialect, options.prefix
        self._last_line, self._width, self._mended = "", 0, list[int]()
        self._is_watching = options.quote is None
        self.n_lines, self.is_paused, self.has_ended = 0, False, False

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for self._last_line in lines:
            self.n_lines += 1
            yield self._last_line

    def _mend(self) -> list[str] | None:
        """The last line's cells, if it plainly has as many as the others."""
        line, (delimiter, quote, _) = self._last_line.strip(), self._dialect
        cells = line[1:-1].split(f"{quote}{delimiter}{quote}") if line[:1] == line[-1:] == quote else []
        if len(cells) != self._width and line.count(quote) % 2 == 0:
            cells = next(self._dialect.reader([line], strict=False))
        return cells if len(cells) == self._width else None

    def _watch(self, row: list[str], first_line: int, last_line: int) -> None:
        if self._is_watching and _holds_rows(row, self._dialect.delimiter):
            self._is_watching = False
            logger.warning(
                f"Lines {first_line} to {last_line} of {self._name} are read as one row, because of "
                f"quotation marks. If each line is a row, set {self._prefix}quote=none."
            )

    def read(self, lines: Iterable[str]) -> Iterator[Row]:
        """Until they end, or the reader is paused."""
        reader, (delimiter, quote, _) = self._dialect.reader(self._counted(lines)), self._dialect
        while not self.is_paused:
            first = self.n_lines + 1
            try:
                if (cells := next(reader, None)) is None:
                    self.has_ended = True
                    return
            except csv.Error as error:
                if "field limit" in str(error):
                    raise InputError(
                        f"A cell at line {first} of {self._name} would not fit in memory."
                    ) from error
                if self.n_lines > first or (cells := self._mend()) is None:
                    raise InputError(
                        f"The row at line {first} of {self._name} has a quotation mark that is not closed or "
                        f"not doubled ({error}). Mend it or, if no cell is in quotes, "
                        f"set {self._prefix}quote=none."
                    ) from error
                self._mended.append(first)
            row, line, self._width = Line(cells), self._last_line, max(self._width, len(cells))
            row.ends_in_quote = line.rstrip().endswith(quote)
            if self.n_lines > first:
                self._watch(cells, first, self.n_lines)
            elif len(row) > 1 and line.startswith(f"{row[0]}{delimiter} "):
                row.is_spaced = line.count(f"{delimiter} ") == len(row) - 1
            yield row

    def finish(self) -> None:
        if self._mended:
            logger.info(
                f"{len(self._mended):,} line(s) of {self._name} have single inner quotes; the first is "
                f"{self._mended[0]}."
            )


def read_rows(text: Text, options: ReadOptions) -> Iterator[Row]:
    """Rows of cells, as typed."""
    return _Rows(text.name, find_dialect(text, options), options).read(text)


class _Parsed(NamedTuple):
    stretch: Stretch
    is_well_quoted: bool  # and so ends where a row does
    part: Part | None = None  # unless it needs a closer look
    n_lines: int = 0
    spaced: Sequence[str] = ()  # the distinct first cells of the rows whose second begins with a space


def _trimmed(column: pa.Array, dialect: Dialect) -> pa.Array:
    """The csv module drops the spaces before a cell without quotes, which is one that needs none."""
    if (is_spaced := pc.starts_with(column, " ")).true_count:
        needs_quotes = pc.match_substring_regex(column, f"[{re.escape(dialect.delimiter + dialect.quote)}\n]")
        is_bare = is_spaced if dialect.quote == NONE else pc.and_not(is_spaced, needs_quotes)
        return pc.if_else(is_bare, pc.ascii_ltrim(column, " "), column)
    return column


def _parse(stretch: Stretch, dialect: Dialect, body: Body) -> _Parsed:
    data = np.frombuffer(stretch, np.uint8)
    has_quotes = dialect.quote != NONE and bool((data == ord(dialect.quote)).any())
    if has_quotes and not dialect.is_well_quoted(stretch):
        return _Parsed(stretch, False)
    whole = one_string(stretch)
    if (data == ord("\r")).any():
        whole = pc.replace_substring_regex(whole, "\r\n?", "\n")
        data = np.frombuffer(whole[0].as_buffer(), np.uint8)
    names = list(map(str, range(len(body.columns))))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, quote_char=has_quotes and dialect.quote, newlines_in_values=True
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, STRING)),
        )
    except (pa.ArrowException, OverflowError):  # rows of other widths, or no rows
        return _Parsed(stretch, True)
    part = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
    n_lines = int(np.count_nonzero(data == ord("\n")))
    if body.may_drop(part) or (
        has_quotes and n_lines > len(table) and _may_hold_rows(part, dialect.separator)
    ):
        return _Parsed(stretch, True)
    spaced = part[0].filter(pc.starts_with(part[1], " ")).unique().to_pylist() if len(part) > 1 else []
    is_spaced = any(pc.starts_with(column, " ").true_count for column in part)
    if is_spaced and not (has_quotes and dialect.is_well_quoted(stretch, allows_spaces=False)):
        part = [_trimmed(column, dialect) for column in part]
    return _Parsed(stretch, True, part, n_lines, spaced)


def _may_hold_rows(part: Part, delimiter: str) -> bool:
    """Whether ``_holds_rows`` is true of any."""
    if len(part) == 1 or not (
        delimiter == "\t" or pc.match_substring_regex(part[0][:1], "^.{0,60}[0-9]").true_count
    ):
        return False
    for column in part:
        n_breaks = np.asarray(pc.count_substring(column, "\n"))
        is_even = np.asarray(pc.count_substring(column, delimiter)) == n_breaks * (len(part) - 1)
        rows = zip(*(each.filter(is_even & (n_breaks > 0)).to_pylist() for each in part), strict=True)
        if any(_holds_rows(list(row), delimiter) for row in rows):
            return True
    return False


def read_delimited(text: Text, options: ReadOptions, tabs_expected: bool = False) -> Table:
    name, dialect = text.name, find_dialect(text, options, tabs_expected)
    reader = _Rows(name, dialect, options)
    body, rows = find_header(reader.read(text), options, name)
    sample, width = first_of(rows), len(body.columns)

    def read(text_at: list[int]) -> Iterator[Part]:
        breaks, n_rows = Breaks(table, text_at, options.prefix), 0

        def checked(rows: Iterable[Row]) -> Iterator[Part]:
            rows = no_wider(rows, width, name, options, n_rows + 1)
            return parts_of(rows if options.as_before_7 else breaks.checked(rows, n_rows + 1), width)

        def parts() -> Iterator[Part]:
            reader.is_paused = dialect.suits_arrow and not reader.has_ended
            yield from checked(chain(sample, rows))
            if not reader.is_paused:
                return
            reader.is_paused, stretches = False, text.stretches(reader.n_lines, dialect.quote)
            for each in (parsed := ordered_map(lambda each: _parse(each, dialect, body), stretches)):
                if each.part and not breaks.may_be_among(each.spaced):
                    reader.n_lines += each.n_lines
                    yield each.part
                    continue
                # After a doubtful quotation mark, no later stretch is sure to begin with a row.
                doubtful = chain([each], () if each.is_well_quoted else parsed)
                yield from checked(body.rows(reader.read(lines_of(one.stretch for one in doubtful))))

        for part in parts():
            n_rows += len(part[0])
            yield part
        for each in reader, body, breaks:
            each.finish()

    table = Table(name, body.columns, sample, read)
    return table
