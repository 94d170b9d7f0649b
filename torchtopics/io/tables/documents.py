"""From a table of any format to its documents or queries."""

import logging
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from torchtopics.corpus.metadata.columns import (
    SAMPLE_ROWS,
    Columns,
    Roles,
    Row,
    Sample,
    choose_roles,
    joined,
    warn_of_ids,
)
from torchtopics.errors import InputError
from torchtopics.io.files import require_room
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Record
from torchtopics.io.tables.headers import Table, n_filled

logger = logging.getLogger(__name__)

_QUERY_ID_NAMES = ("id", "qid", "queryid", "topicid", "num", "number", "no", "topic")
_WOS_TAGS, _WOS_TEXTS = {"PT", "TI", "AB", "UT"}, ("TI", "AB")  # columns of Web of Science's tables
_CHECK_EVERY = 2**20  # characters
_TOTALS = ("total", "totals", "grand total", "sum")


def _is_numbered(columns: list[str]) -> bool:
    return columns == [str(i + 1) for i in range(len(columns))]


def _query_roles(sample: Sample, wanted: Columns) -> Roles:
    """Queries are matched with judgments by id, so none is made up while a column might hold it."""
    if wanted.id is None and len(sample.columns) > 1:
        id_at = 0 if _is_numbered(sample.columns) else sample.named(_QUERY_ID_NAMES)
        if id_at is not None and all(len(cell.split()) <= 1 for cell in sample.cells(id_at)):
            wanted = replace(wanted, id=sample.columns[id_at])
    roles = choose_roles(sample, wanted)
    if roles.id is not None:
        return roles
    possible = [place for place in roles.others.values() if sample.could_be_ids(place)]
    if len(possible) == 1:
        logger.warning(
            f"The ids in {sample.name} are taken from {sample.columns[possible[0]]!r}. "
            "Set query_id_column to settle it."
        )
        return roles._replace(id=possible[0])
    if roles.others:
        raise InputError(
            f"Which column of {sample.name} holds the ids? Set query_id_column to one of: "
            f"{', '.join(sample.columns)}."
        )
    logger.warning(f"{sample.name} has no ids, so its queries are numbered from 0.")
    return roles


def _check_uneven_rows(sample: Sample, is_text_known: bool) -> None:
    """Without a header, nothing else says how many fields a row should have."""
    usual, prefix = Counter(map(len, sample.rows)).most_common(1)[0][0], sample.prefix
    if not (wider := [number for number, row in enumerate(sample.rows, 1) if n_filled(row[usual:])]):
        return
    problem = (
        f"{len(wider):,} row(s) of {sample.name} have more than the usual {usual} fields; the first is "
        f"row {wider[0]}. A text that holds the separator would be cut there. Put quotes round such texts, "
        f"or check {prefix}delimiter and {prefix}quote."
    )
    if not is_text_known:
        raise InputError(f"{problem} If the rows are right as they are, set {prefix}text_column.")
    logger.warning(problem)


def _within_memory(rows: Iterable[Row], name: str) -> Iterator[Row]:
    """A workbook or a Parquet file stores a repeated text once, so its own size says too little."""
    size, checked = 0, 0
    for row in rows:
        size += sum(map(len, row))
        if size > checked + _CHECK_EVERY:
            require_room(checked := size, name)
        yield row


def _without_total(rows: Iterator[Row], text_at: Sequence[int], name: str) -> Iterator[Row]:
    """A last row that is called a total, and has no text, is not a document."""
    last = next(rows)
    for row in rows:
        yield last
        last = row
    has_text = any(last[i].strip() for i in text_at if i < len(last))
    if last and last[0].strip().lower() in _TOTALS and not has_text:
        logger.info(f"The last row of {name} is a total, and is left out.")
    else:
        yield last


def _checked_for_breaks(
    rows: Iterable[Row], sample: Sample, text_at: Sequence[int], is_text_known: bool
) -> Iterator[Row]:
    """A line break in a text without quotation marks leaves rows with too few fields."""
    name, prefix, width = sample.name, sample.prefix, n_filled(sample.columns)
    first_cells = (row[0] for row in sample.rows if len(row) >= width)
    most_words = max((len(cell.split()) for cell in first_cells), default=math.inf)
    may_refuse = not is_text_known and 0 not in text_at
    short = []
    for number, row in enumerate(rows, 1):
        if len(row) < width:
            if may_refuse and len(row[0].split()) > max(most_words, 1):
                raise InputError(
                    f"Row {number} of {name} has too few fields, and seems to continue the text above it: "
                    f"{row[0]!r:.60}. Put quotes round a text that holds a line break. If the row is a note, "
                    f"delete it. If the rows are right as they are, set {prefix}text_column."
                )
            if len(row) <= max(text_at) + 1:
                short.append(number)
        yield row
    if short:
        logger.warning(
            f"{len(short):,} row(s) of {name} have too few fields; the first is row {short[0]}. A text that "
            f"holds a line break needs quotes round it. Otherwise, check {prefix}delimiter and {prefix}quote."
        )


def read_records(table: Table, options: ReadOptions, name: str) -> Iterator[Record]:
    columns, prefix = table.columns, options.prefix
    rows = iter(table.rows) if options.stream else _within_memory(table.rows, name)
    wanted = options.columns
    if usual := table.texts or (_WOS_TEXTS if set(columns) >= _WOS_TAGS else None):
        wanted = replace(wanted, text=wanted.text or usual)
    sample = Sample(columns, list(islice(rows, SAMPLE_ROWS)), name, prefix)
    if not sample.rows:
        raise InputError(f"{name} has a header, but no rows.")
    if _is_numbered(columns):
        _check_uneven_rows(sample, bool(wanted.text))
    text_at, id_at, label_at, others = (_query_roles if options.for_queries else choose_roles)(sample, wanted)
    rows = _without_total(chain(sample.rows, rows), text_at, name)
    if table.is_delimited:
        rows = _checked_for_breaks(rows, sample, text_at, bool(wanted.text))
    width, id_hashes = len(columns), array("q")
    for number, row in enumerate(rows):
        if len(row) > width and n_filled(row[width:]):
            raise InputError(
                f"Row {number + 1} of {name} has {len(row)} fields, but the table has {width}: "
                f"{' | '.join(row)!r:.100}. Put quotes round a text that holds the separator, "
                f"or set {prefix}delimiter, {prefix}quote or {prefix}header."
            )
        if len(row) < width:
            row = [*row, *[""] * width]
        own_id = str(number) if id_at is None else row[id_at].strip()
        id_hashes.append(hash(own_id))
        yield Record(
            own_id,
            row[text_at[0]] if len(text_at) == 1 else joined([row[i] for i in text_at]),
            None if label_at is None else row[label_at].strip(),
            {column: row[i] for column, i in others.items()} if others else None,
        )
    if id_at is not None and not options.for_queries:
        warn_of_ids(id_hashes, columns[id_at], name)
