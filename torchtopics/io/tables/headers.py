"""Which row of a table is its header, if any. What the rows leave in doubt is said, with the option."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain, islice
from statistics import median

import numpy as np
import pyarrow.compute as pc

from torchtopics.corpus.metadata.arrow import is_blank
from torchtopics.corpus.metadata.columns import TEXT_NAMES, USUAL_NAMES, Row, name_key
from torchtopics.errors import InputError
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.table import Empty, Part, first_of, n_filled

logger = logging.getLogger(__name__)

_TITLE_ROWS, _COMPARED_ROWS = 30, 50
_LONGEST_NAME = 4  # words, unless it is a question
_QUALTRICS_ROW = '{"ImportId"'  # its exports have the names, the questions, and then a row of these


class Evidence(IntEnum):
    DATA = -2
    LIKELY_DATA = -1
    NONE = 0
    LIKELY_HEADER = 1
    HEADER = 2


def shape(cell: str) -> str:
    """One for all numbers, and one for all ids such as Q-1 and Q-22."""
    if re.fullmatch(r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*", cell):
        return "9"
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()[:60]))


def _column_evidence(top: str, below: list[str]) -> Evidence:
    usual, n_usual = Counter(map(shape, below)).most_common(1)[0]
    if "9" in usual and " a" not in usual and n_usual >= 0.8 * len(below):  # numbers, dates or ids
        return Evidence.DATA if shape(top) == usual else Evidence.HEADER
    if top in below:
        return Evidence.DATA
    n_words = len(top.split())
    if top.endswith(("?", ":")) and not any(cell.endswith(top[-1]) for cell in below):
        return Evidence.LIKELY_HEADER
    if n_words > _LONGEST_NAME:
        return Evidence.LIKELY_DATA
    is_short = 0 < 2 * n_words <= median(len(cell.split()) for cell in below)
    return Evidence.LIKELY_HEADER if is_short else Evidence.NONE


def _votes(row: Row, body: Sequence[Row]) -> set[Evidence]:
    votes, body = set(), [each for each in body[:_COMPARED_ROWS] if each != row or len(row) == 1]
    for place, top in enumerate(cell.strip() for cell in row):
        below = [cell for each in body if place < len(each) and (cell := each[place].strip())]
        is_index = place == 0 and len(set(below)) == len(body)  # it has no name; any other gap says nothing
        if below and (top or is_index):
            votes.add(_column_evidence(top, below))
    return votes


def evidence(row: Row, body: Sequence[Row]) -> Evidence:
    """Whether this row differs from those below it as a header would. Columns that disagree weaken it."""
    cells = [cell.strip() for cell in row]
    numbered = [str(number) for number in range(len(cells))]
    if len(cells) > 1 and cells in (numbered, ["", *numbered[:-1]]):  # pandas' default names
        return Evidence.HEADER
    votes = _votes(row, body)
    if {Evidence.HEADER, Evidence.DATA} <= votes:
        return Evidence.NONE
    order = Evidence.HEADER, Evidence.DATA, Evidence.LIKELY_DATA, Evidence.LIKELY_HEADER
    return next((each for each in order if each in votes), Evidence.NONE)


def _top_of_table(rows: list[Row], options: ReadOptions) -> tuple[int, bool]:
    """The first of these filled rows that is no title, and whether it holds a known name."""
    widths = [n_filled(row) for row in rows]
    counts = Counter(widths)
    usual = max(counts, key=lambda width: (counts[width], width))
    names = options.columns.names or TEXT_NAMES
    for i, row in enumerate(rows[:_TITLE_ROWS]):
        # Only narrower rows, or in one column a few lines, can be a title above the header.
        below_titles = i < 4 if usual == 1 else widths[i] > max(widths[:i], default=0)
        has_name = bool(names & set(map(name_key, row))) and all(len(cell) < 200 for cell in row)
        if below_titles and widths[i] >= min(usual, 2) and has_name:
            return i, True
    for i, row in enumerate(rows[:_TITLE_ROWS]):
        has_index = len(row) > 1 and not row[0].strip() and all(each[0].strip() for each in rows[i + 1 :])
        if widths[i] + has_index >= usual:
            is_named = names & set(map(name_key, row)) or USUAL_NAMES & set(map(name_key, row[:1]))
            return i, bool(is_named) and evidence(row, rows[i + 1 :]) != Evidence.DATA
    return 0, False


def _is_header(row: Row, body: Sequence[Row], name: str, options: ReadOptions) -> bool:
    found = evidence(row, body)
    is_header = found > 0 or (found == 0 and all(len(cell.split()) <= _LONGEST_NAME for cell in row))
    # Alone in its row, a short text could as well be a title or a document.
    is_lone = found == Evidence.LIKELY_HEADER and n_filled(row) == 1 and not row[0].strip().endswith("?")
    if options.header is not True and (is_lone or found in (Evidence.NONE, Evidence.LIKELY_DATA)):
        taken = "the header" if is_header else "a document"
        other = "false, or the header's row number" if is_header else "true"
        logger.warning(
            f"The row {' | '.join(row)!r:.70} of {name} is taken for {taken}. "
            f"If it is not, set {options.prefix}header={other}."
        )
    return is_header or options.header is True


def _n_further_header_rows(body: list[Row], name: str, options: ReadOptions) -> int:
    for i, row in enumerate(body[:2]):
        if row[0].startswith(_QUALTRICS_ROW):
            return i + 1
    votes = _votes(body[0], body[1:]) if len(body) > 5 and body[0][0].strip() else set()
    if Evidence.HEADER in votes and Evidence.DATA not in votes:
        logger.warning(
            f"The row {' | '.join(body[0])!r:.70} of {name} is taken for a document, but may be a second "
            f"header. If it is, set {options.prefix}header to its number."
        )
    return 0


def _not_blank(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """In a table of one column an empty cell is an empty document, and otherwise a blank row."""
    return (row for row in rows if any(map(str.strip, row)) or len(row) == width == 1)


class Body:
    """What stands under a header, without blank rows. Files that were joined end to end repeat the header."""

    def __init__(self, name: str, header: Row, may_repeat: bool = False) -> None:
        self.columns, self._name, self._n_repeats = [cell.strip() for cell in header], name, 0
        self._repeated = header if may_repeat and len(header) > 1 else None

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in _not_blank(rows, len(self.columns)):
            if row == self._repeated:
                self._n_repeats += 1
            else:
                yield row

    def may_drop(self, part: Part) -> bool:
        """Whether ``rows`` might leave one of these out."""
        rest = np.flatnonzero(is_blank(part[0]))
        for column in part[1:]:
            rest = rest[is_blank(column.take(rest))]
        is_repeated = self._repeated and pc.equal(part[-1], self._repeated[-1]).true_count
        return bool(len(part) > 1 and (len(rest) or is_repeated))

    def finishing(self, rows: Iterable[Row]) -> Iterator[Row]:
        yield from rows
        self.finish()

    def finish(self) -> None:
        if self._n_repeats:
            logger.warning(
                f"{self._name} repeats its header {self._n_repeats:,} time(s); those rows are left out."
            )


def find_header(all_rows: Iterable[Row], options: ReadOptions, name: str) -> tuple[Body, Iterator[Row]]:
    """Skip titles and blank rows. A table with no header has the columns 1, 2, ..."""
    if not isinstance(options.header, bool | None):
        rest = iter(all_rows)
        if not n_filled(header := next(islice(rest, options.header - 1, None), [])):
            raise InputError(
                f"Row {options.header} of {name} is empty or past its end, so it cannot be the header."
            )
        return (body := Body(name, header)), body.rows(rest)
    rest = _not_blank(all_rows, 1)
    sample = first_of(rest)
    places = [i for i, row in enumerate(sample) if n_filled(row)]
    filled = [sample[i] for i in places]
    if not filled:
        raise Empty(f"{name} is empty.")
    top, is_named = (0, False) if options.header is False else _top_of_table(filled, options)
    has_header = options.header is not False and (
        is_named or _is_header(filled[top], filled[top + 1 :], name, options)
    )
    if top:  # one cell above a header is a title, but anything else may be a row of the table
        is_plain = has_header and (is_named or all(n_filled(row) == 1 for row in filled[:top]))
        logger.log(
            logging.INFO if is_plain else logging.WARNING,
            f"Skipped {top} row(s) above the table in {name}, starting {filled[0][0]!r:.50}. "
            f"To keep them, set {options.prefix}header.",
        )
    if has_header:
        last = top + _n_further_header_rows(filled[top + 1 :], name, options)
        body, first = Body(name, filled[top], may_repeat=True), places[last] + 1
    else:
        body, first = Body(name, [str(i + 1) for i in range(max(map(len, filled[top:])))]), places[top]
    return body, body.rows(chain(sample[first:], rest))
