"""Finding a line break in a text that has no quotation marks round it, which splits a row in two."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from torchtopics.corpus.metadata.cells import NO_VALUE
from torchtopics.corpus.metadata.columns import Row
from torchtopics.errors import InputError
from torchtopics.io.tables.table import Table, is_numbered, n_filled

logger = logging.getLogger(__name__)

TOTALS = ("total", "totals", "grand total", "sum")
_MOSTLY = 0.8


class Line(list[str]):
    """A row of a delimited file, with what its cells do not show."""

    ends_in_quote = False
    is_spaced = False  # a space follows each of its separators, as in a sentence


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


class Breaks:
    """Around a row with too few fields, each row must begin as the table's rows do.

    Where the first column has no form to tell that by, the short row must have closed its text with a
    separator or a quotation mark. A full row is the rest of a text if it reads as a sentence and begins
    otherwise.
    """

    def __init__(self, table: Table, text_at: Sequence[int], prefix: str) -> None:
        self._name, self._prefix, self._text_end = table.name, prefix, max(text_at) + 1
        widths = Counter(map(len, table.sample))
        self._width = (
            max(widths, key=widths.__getitem__) if is_numbered(table.columns) else n_filled(table.columns)
        )
        rows = [row for row in table.sample if len(row) >= self._width] or table.sample
        firsts = Counter(row[0].strip() for row in rows if 0 not in text_at)
        self._are_numbers = sum(n for cell, n in firsts.items() if _has_digit(cell)) >= _MOSTLY * len(rows)
        self._most_words = int(np.quantile([len(row[0].split()) for row in rows], _MOSTLY))
        groups = {cell for cell, n in firsts.items() if n > 1}
        self._groups = groups if sum(map(firsts.__getitem__, groups)) >= _MOSTLY * len(rows) else set()
        self._are_spaced = 2 * sum(getattr(row, "is_spaced", False) for row in rows) > len(rows)
        self._short: list[int] = []
        self._open: Row | None = None  # the last row, if it was short and no quotation mark ended it
        self._was_quoted = True

    def _begins_row(self, row: Row) -> bool | None:
        """None if the first column has no form."""
        cell = row[0].strip()
        if cell in self._groups or cell.lower() in (*NO_VALUE, *TOTALS):
            return True
        if self._are_numbers:
            return _has_digit(cell) and len(cell.split()) <= max(self._most_words, 1)
        return False if self._groups else None

    def _continues(self, row: Line) -> bool:
        is_short, is_sentence = len(row) < self._width, row.is_spaced and not self._are_spaced
        if not (is_short or is_sentence or self._open) or (begins := self._begins_row(row)):
            return False
        if self._open and len(self._open) + len(row) - 1 <= self._width:
            return begins is False or len(self._open) <= self._text_end
        if is_short:
            return (begins is False and not self._groups) or len(row) < self._text_end
        return is_sentence and begins is False and not self._was_quoted

    def may_be_among(self, spaced: Sequence[str]) -> bool:
        """For rows that have all their fields, given the first cells of those that may be sentences."""
        is_odd = not self._are_spaced and any(self._begins_row([cell]) is False for cell in spaced)
        return is_odd or bool(self._open)

    def checked(self, rows: Iterable[Row], first: int) -> Iterator[Row]:
        for number, row in enumerate(rows, first):
            assert isinstance(row, Line)
            if self._continues(row):
                raise InputError(
                    f"Row {number} of {self._name} seems to continue the text above it: "
                    f"{row[0]!r:.60}. Put quotes round a text that holds a line break. If the row is a note, "
                    "delete it. If the rows are right, give each of them all its separators."
                )
            if len(row) < self._width and len(row) <= self._text_end:
                self._short.append(number)
            self._open = row if len(row) < self._width and not row.ends_in_quote else None
            self._was_quoted = row.ends_in_quote
            yield row

    def finish(self) -> None:
        if self._short:
            logger.warning(
                f"{len(self._short):,} row(s) of {self._name} have too few fields; the first is row "
                f"{self._short[0]}. A text that holds a line break needs quotes round it. Otherwise, check "
                f"{self._prefix}delimiter and {self._prefix}quote."
            )
