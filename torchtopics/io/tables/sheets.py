"""Which sheets of a workbook hold its documents."""

import logging
from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

from torchtopics.corpus.metadata.columns import SAMPLE_ROWS, TEXT_NAMES, Row, name_key
from torchtopics.errors import InputError
from torchtopics.io.files import File, quietly
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.headers import find_header
from torchtopics.io.tables.table import Empty, Table, is_numbered
from torchtopics.io.tables.workbooks import Sheet, chosen_sheet, sheets_of

logger = logging.getLogger(__name__)

_MINOR = 1 / 3  # a sheet with under this share of another's text is a cover or a note


class _Look(NamedTuple):
    """At a sheet's first rows."""

    is_named: bool  # it has the text column that was asked for, or one with a usual name
    size: int  # characters in its cells of several words
    title: str
    names: set[str]  # none without a header
    rows: set[tuple[str, ...]]

    def is_like(self, other: "_Look") -> bool:
        return self is other or 2 * len(self.names & other.names) >= len(self.names | other.names) > 0


def _look(title: str, sheet: Sheet, options: ReadOptions) -> _Look:
    try:
        with quietly():
            body, rows = find_header(sheet.rows(), options, title)
    except InputError:  # it ends above the row that was named as the header
        return _Look(False, 0, title, set(), set())
    sample = list(islice(rows, SAMPLE_ROWS))
    names = set() if is_numbered(body.columns) else set(map(name_key, filter(None, body.columns)))
    size = sum(len(cell) for row in sample for cell in row if " " in cell or not cell.isascii())
    is_named = bool(sample and names & (options.columns.names or TEXT_NAMES))
    return _Look(is_named, size + len(sample), title, names, set(map(tuple, sample)))


def _with_documents(sheets: dict[str, Sheet], name: str, options: ReadOptions) -> list[str]:
    """The sheet with the most text, and those with a header like its own."""
    looks = [_look(title, sheet, options) for title, sheet in sheets.items()]
    largest = max(look.size for look in looks)
    best = max(looks, key=lambda look: (look.is_named and look.size > _MINOR**2 * largest, look.size))
    alike, others = (
        [look for look in looks if best.is_like(look)],
        [look for look in looks if not best.is_like(look)],
    )
    rivals = [look for look in others if look.is_named >= best.is_named and look.size > _MINOR * best.size]
    copies = [two for one, two in combinations(alike, 2) if 2 * len(one.rows & two.rows) > len(two.rows) > 0]
    if rivals or copies:
        raise InputError(
            f"Which sheets of {name} hold the documents? Set {options.prefix}sheet to one, or a list, of: "
            f"{', '.join(sheets)}."
        )
    chosen = [look.title for look in alike if look.rows or look is best]
    logger.log(
        logging.WARNING if others else logging.INFO,
        f"{name} has the sheets {', '.join(sheets)}; {'only ' * bool(others)}"
        f"{' and '.join(map(repr, chosen))} {'is' if len(chosen) == 1 else 'are'} read. "
        f"Set {options.prefix}sheet to choose.",
    )
    return chosen


def _chosen(file: File, options: ReadOptions) -> dict[str, Sheet]:
    sheets, given = sheets_of(file), options.sheet
    if given is not None:
        wanted = given if isinstance(given, list | tuple) else [given]
        titles = [chosen_sheet(list(sheets), each, file.name, options.prefix) for each in wanted]
        return {title: sheets[title] for title in titles}
    filled = {title: sheet for title, sheet in sheets.items() if any(sheet.rows())}
    if not filled:
        raise Empty(f"{file.name} is empty.")
    if options.as_before_7:
        return dict(islice(filled.items(), 1))
    shown = {title: sheet for title, sheet in filled.items() if not sheet.is_hidden} or filled
    if hidden := [title for title in filled if title not in shown]:
        logger.warning(
            f"The hidden sheet {hidden[0]!r} of {file.name} is left out. See {options.prefix}sheet."
        )
    return {
        title: shown[title]
        for title in (_with_documents(shown, file.name, options) if len(shown) > 1 else shown)
    }


def first_rows(file: File, options: ReadOptions) -> Iterator[Row]:
    """Those of the first sheet that is chosen."""
    return next(iter(_chosen(file, options).values())).rows()


def tables_of(file: File, options: ReadOptions) -> list[Table]:
    """Several get the column "sheet"."""
    sheets, tables = _chosen(file, options), []
    for title, sheet in sheets.items():
        name = file.name if len(sheets) == 1 else f"the sheet {title!r} of {file.name}"
        body, rows = find_header(sheet.rows(), options, name)
        table = Table.of_rows(name, body.columns, body.finishing(rows), options)
        tables.append(table.with_constants({"sheet": title} if len(sheets) > 1 else {}))
    return [table for table in tables if table.sample] or tables[:1]
