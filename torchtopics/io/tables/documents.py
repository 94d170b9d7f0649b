"""From a table of any format to its documents or queries."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.core.threads import chained
from torchtopics.corpus.metadata.arrow import cell_texts, is_blank
from torchtopics.corpus.metadata.columns import (
    SAMPLE_ROWS,
    Columns,
    Roles,
    Sample,
    choose_roles,
    joined_columns,
    name_key,
    other_columns,
    warn_of_ids,
)
from torchtopics.errors import InputError
from torchtopics.io.options import ReadOptions
from torchtopics.io.records import Block
from torchtopics.io.tables.breaks import TOTALS
from torchtopics.io.tables.table import Empty, Part, Table, is_numbered, n_filled

logger = logging.getLogger(__name__)

_QUERY_ID_NAMES = ("id", "qid", "queryid", "topicid", "num", "number", "no", "topic")
_WOS_TAGS, _WOS_TEXTS = {"PT", "TI", "AB", "UT"}, ("TI", "AB")  # columns of Web of Science's tables
_MOST_IDS, _MOST_STREAMED_IDS = 2**22, 2**17  # that are compared with each other


def _query_roles(sample: Sample, wanted: Columns) -> Roles:
    """Queries are matched with judgments by id, so none is made up while a column might hold it."""
    if wanted.id is None and len(sample.columns) > 1:
        id_at = 0 if is_numbered(sample.columns) else sample.named(_QUERY_ID_NAMES)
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


def _wanted(table: Table, options: ReadOptions) -> Columns:
    usual = table.texts or (_WOS_TEXTS if set(table.columns) >= _WOS_TAGS else None)
    return replace(options.columns, text=options.columns.text or usual)


def _roles(table: Table, options: ReadOptions) -> Roles:
    sample, wanted = Sample(table.columns, table.sample, table.name, options.prefix), _wanted(table, options)
    if not sample.rows:
        raise Empty(f"{table.name} has a header, but no rows.")
    if is_numbered(table.columns):
        _check_uneven_rows(sample, bool(wanted.text))
    return (
        _query_roles(sample, wanted)
        if options.for_queries
        else choose_roles(sample, wanted, options.as_before_7)
    )


def _without_total(parts: Iterable[Part], text_at: Sequence[int], name: str) -> Iterator[Part]:
    """A last row that is called a total, and has no text, is not a document."""
    rest = (part for part in parts if len(part[0]))
    if (last := next(rest, None)) is None:
        return
    for part in rest:
        yield last
        last = part
    first_cell = cell_texts(last[0][-1:])[0].as_py()
    if first_cell.strip().lower() in TOTALS and all(is_blank(last[i][-1:])[0] for i in text_at):
        logger.info(f"The last row of {name} is a total, and is left out.")
        last = [column[:-1] for column in last]
    yield last


def _blocks(table: Table, roles: Roles) -> Iterator[Block]:
    def block(part: Part) -> Block:
        texts = [cell_texts(part[place]) for place in roles.text]
        ids, labels = (
            None if at is None else pc.utf8_trim_whitespace(cell_texts(part[at])) for at in roles[1:3]
        )
        return Block(
            joined_columns(texts), ids, labels, {name: part[at] for name, at in roles.others.items()}
        )

    return map(block, _without_total(table.read(roles.text), roles.text, table.name))


def _reviewed(
    blocks: Iterable[Block], id_column: str | None, name: str, options: ReadOptions
) -> Iterator[Block]:
    ids, most_ids = list[pa.Array](), _MOST_STREAMED_IDS if options.stream else _MOST_IDS
    for block in blocks:
        if block.ids is not None and not options.for_queries and sum(map(len, ids)) < most_ids:
            ids.append(block.ids)
        yield block
    if ids:
        warn_of_ids(pa.chunked_array(ids), str(id_column), name)


def _names(table: Table, roles: Roles) -> Columns:
    id_column, label_column = (None if at is None else table.columns[at] for at in roles[1:3])
    return Columns([table.columns[at] for at in roles.text], id_column, label_column)


def read_table(table: Table, options: ReadOptions) -> Iterator[Block]:
    roles = _roles(table, options)
    yield from _reviewed(_blocks(table, roles), str(_names(table, roles).id), table.name, options)


class Shard(NamedTuple):
    """A file or a sheet that holds some of a table's rows."""

    tables: Callable[[ReadOptions], list[Table]]
    is_small: Callable[[], bool] = lambda: False  # so that a thread may read it whole

    def filled(self, options: ReadOptions) -> list[Table]:
        try:
            return [table for table in self.tables(options) if table.sample]
        except Empty:
            return []


def _as_first(table: Table, first: Table, names: Columns, must_agree: bool) -> Roles:
    """The roles of the columns with these names. A shard may lack the ids or the labels."""
    own, usual = ({name_key(name) for name in each.columns} for each in (table, first))
    if must_agree and own != usual:
        raise InputError(
            f"{first.name} and {table.name} have different columns, such as {min(own ^ usual)!r}. "
            "Name one of them, or a pattern, or set format to read them all."
        )
    sample = Sample(table.columns, table.sample, table.name)
    text_at = [sample.find(name, "text_column") for name in names.texts]
    id_at, label_at = (sample.named([str(name)]) if name else None for name in (names.id, names.label))
    return Roles(text_at, id_at, label_at, other_columns(table.columns, {*text_at, id_at, label_at}))


def _first_looks(shards: list[Shard], options: ReadOptions) -> tuple[dict[int, list[Table]], ReadOptions]:
    """The tables of the first shard with rows, the middle one and the last. A damaged one fails when read."""
    opened, errors = dict[int, list[Table]](), list[InputError]()

    def look(number: int) -> bool:
        try:
            opened[number] = shards[number].filled(options)
        except InputError as error:
            errors.append(error)
        return bool(opened.get(number))

    if not any(map(look, range(len(shards)))):
        raise errors[0] if errors else Empty(f"None of the {len(shards):,} files has any rows.")
    if options.header is None and is_numbered(opened[max(opened)][0].columns):
        options = replace(options, header=False)
    for number in {len(shards) // 2, len(shards) - 1} - set(opened):
        look(number)
    return opened, options


class Sharded:
    """One table in several shards. Its columns' roles are chosen once, from rows of three of them."""

    def __init__(self, shards: list[Shard], options: ReadOptions, must_agree: bool = False) -> None:
        self._shards, self._must_agree = shards, must_agree
        self._opened, options = _first_looks(shards, options)
        tables = [table for number in sorted(self._opened) for table in self._opened[number]]
        alike = [table for table in tables if table.columns == tables[0].columns]
        rows = [row for table in alike for row in table.sample[: SAMPLE_ROWS // len(alike)]]
        self._first = Table(tables[0].name, tables[0].columns, rows, lambda _: (), tables[0].texts)
        self.names = _names(self._first, _roles(self._first, options))
        # By the names of its texts, a short shard's header is recognised.
        is_named = not is_numbered(self._first.columns)
        self._options = replace(options, columns=Columns(self.names.text)) if is_named else options

    def read(self, number: int) -> Iterator[Block]:
        names = self.names
        for table in self._opened.pop(number, None) or self._shards[number].filled(self._options):
            own = replace(names, id=names.id or "id") if table.texts else names
            yield from _blocks(table, _as_first(table, self._first, own, self._must_agree))

    def __iter__(self) -> Iterator[Block]:
        blocks = chained((partial(self.read, at), shard.is_small()) for at, shard in enumerate(self._shards))
        return _reviewed(blocks, str(self.names.id), f"{self._first.name} and the others", self._options)
