"""JSON and JSON Lines, as tables."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.metadata.cells import as_text, plain_decimal
from torchtopics.corpus.metadata.columns import SAMPLE_ROWS, TEXT_NAMES, Columns
from torchtopics.corpus.strings import STRING, string_array
from torchtopics.errors import InputError
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.columnar import flat
from torchtopics.io.tables.table import Empty, Part, Table
from torchtopics.io.text import Stretch, Text, lines_of

logger = logging.getLogger(__name__)

_DEEPEST, _MOST_PATHS = 6, 50  # of the nested values that become columns without being asked for
_TOGETHER = 2**12  # objects
_decode = json.JSONDecoder(
    parse_int=str, parse_float=plain_decimal, strict=False
).decode  # numbers stay texts


def _fields(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"text": item}
    return item if "".join(item).islower() else {key.lower(): value for key, value in item.items()}


def _paths(fields: dict[str, Any], depth: int = 1) -> Iterator[str]:
    """Of the values in nested objects, such as "user.name"."""
    for key, value in fields.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            yield from (f"{key}.{path}" for path in _paths(_fields(value), depth + 1))
        elif depth > 1:
            yield key


def _at(value: Any, path: list[str]) -> Any:
    """In a list, a step is a position from 0, or else is taken in every element."""
    for depth, step in enumerate(path):
        if isinstance(value, list) and not step.isdecimal():
            return [_at(each, path[depth:]) for each in value]
        if isinstance(value, list):
            value = value[int(step)] if int(step) < len(value) else None
        elif isinstance(value, dict):
            value = value[step] if step in value else _fields(value).get(step)
        else:
            return None
    return value


def _nested_columns(items: Iterable[Any], sample: list[dict[str, Any]], wanted: Columns) -> list[str]:
    """The paths that are asked for, if any object has them, and the commonest in the sample."""
    given = [str(each).lower() for each in (*wanted.texts, wanted.id, wanted.label) if "." in str(each)]
    asked = [path for path in given if any(_at(item, path.split(".")) not in (None, []) for item in items)]
    met = Counter(path for row in sample for path in _paths(row))
    return [*asked, *(path for path, _ in met.most_common(_MOST_PATHS))]


class _Objects:
    """Objects as columns. The first say which nested values are columns, and any later key is one too."""

    def __init__(self, items: Iterable[Any], options: ReadOptions) -> None:
        sample = list(map(_fields, islice(items, SAMPLE_ROWS)))
        self._known = dict.fromkeys(chain.from_iterable(sample))
        nested = _nested_columns(items, sample, options.columns)
        self._paths = {path: path.split(".") for path in nested if path not in self._known}
        parents = {steps[0] for steps in self._paths.values()}
        self._keys = [
            key for key in self._known if key not in parents or any(as_text(row.get(key)) for row in sample)
        ]
        self.columns = [*self._keys, *self._paths]

    def by_name(self, items: Iterable[Any]) -> Iterator[dict[str, pa.Array]]:
        rows = map(_fields, items)
        while run := list(islice(rows, _TOGETHER)):
            late = (key for key in dict.fromkeys(chain.from_iterable(run)) if key not in self._known)
            values = {key: [row.get(key) for row in run] for key in self._keys}
            values |= {path: [_at(row, steps) for row in run] for path, steps in self._paths.items()}
            values |= {key: [row.get(key) for row in run] for key in late}
            yield {as_text(name): string_array(list(map(as_text, own))) for name, own in values.items()}


def _as_written(number: str) -> float:
    if repr(float(number)) != number:  # such as the version 2.10
        raise ValueError(number)
    return float(number)


def _schema(text: Text, columns: list[str]) -> pa.Schema | None:
    """That of the first lines, if Arrow would give all these columns."""
    try:
        first = [
            json.loads(line, parse_float=_as_written) for line in islice(filter(str.strip, text), SAMPLE_ROWS)
        ]
        schema = pa.schema(
            field.with_type(STRING) if field.type in (pa.null(), pa.string()) else field
            for field in pa.array(first).type
        )
    except (ValueError, TypeError, OverflowError):
        return None
    names = [name.lower() for name in flat(schema.empty_table()).column_names]
    return schema if all(names.count(column) == 1 for column in columns) else None


def _lines_by_name(text: Text, objects: _Objects) -> Iterator[dict[str, pa.Array]]:
    """Arrow reads a stretch on each thread. One that holds anything unforeseen is read here."""
    schema, n_lines = _schema(text, objects.columns), 0

    def parse(stretch: Stretch) -> tuple[Stretch, int, dict[str, pa.Array] | None]:
        n_ends = int(np.count_nonzero(np.frombuffer(stretch, np.uint8) == ord("\n")))
        if schema is None:
            return stretch, n_ends, None
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(stretch) + 1)
        strictly = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        try:
            table = flat(arrow_json.read_json(pa.BufferReader(stretch), reading, strictly))
            table.validate(full=True)
        except (pa.ArrowException, OverflowError):
            return stretch, n_ends, None
        table = table.rename_columns([name.lower() for name in table.column_names])
        return stretch, n_ends, {name: table[name].combine_chunks() for name in objects.columns}

    for stretch, n_ends, columns in ordered_map(parse, text.stretches()):
        yield from (
            [columns]
            if columns
            else objects.by_name(_parsed_lines(lines_of([stretch]), text.name, n_lines + 1))
        )
        n_lines += n_ends


def _table(items: Iterable[Any], text: Text, options: ReadOptions) -> Table:
    """Every key of any object is a column, however late it comes. A stream is read twice for that."""
    objects = _Objects(items, options)

    def read() -> Iterator[dict[str, pa.Array]]:
        return _lines_by_name(text, objects) if isinstance(items, _JsonLines) else objects.by_name(items)

    held = None if options.stream else list(read())
    columns = list(dict.fromkeys(chain.from_iterable(read() if held is None else held)))

    def part(found: dict[str, pa.Array]) -> Part:
        absent = pa.nulls(len(next(iter(found.values()))))
        return [found.get(name, absent) for name in columns]

    return Table.of_parts(text.name, columns, map(part, filter(None, read() if held is None else held)))


def _parse(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1} of {name} is not valid JSON: {error.msg}."
        ) from error


def _parsed_lines(lines: Iterable[str], name: str, first: int) -> Iterator[Any]:
    return (_parse(line.rstrip(), name, number) for number, line in enumerate(lines, first) if line.strip())


@dataclass(frozen=True)
class _JsonLines:
    text: Text

    def __iter__(self) -> Iterator[Any]:
        return _parsed_lines(self.text, self.text.name, 1)


def _lists_of_objects(value: dict[str, Any], depth: int = 1) -> dict[str, list[Any]]:
    """By key. Those in objects further down count if there are none here."""
    found = {
        key: each
        for key, each in value.items()
        if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    inner = [each for each in value.values() if isinstance(each, dict)]
    if not found and len(inner) == 1 and depth < _DEEPEST:
        return _lists_of_objects(inner[0], depth + 1)
    return found


def _items(value: Any, name: str, options: ReadOptions) -> Iterable[Any]:
    """Of an object that holds the list, the columns, or the rows by id."""
    if not isinstance(value, dict):
        return [value]
    lists = _lists_of_objects(value)
    if options.sheet is not None:
        if str(options.sheet) not in lists:
            raise InputError(
                f"{options.prefix}sheet: the lists of objects in {name} are: {', '.join(lists) or 'none'}."
            )
        return lists[str(options.sheet)]
    if len(lists) == 1:
        return next(iter(lists.values()))
    if value and all(isinstance(each, list) for each in value.values()) and len(lists) < len(value):
        if len({len(each) for each in value.values()}) > 1:
            raise InputError(
                f"The lists in {name} differ in length, so they are not columns. Save a list of objects."
            )
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if value and all(isinstance(each, dict) for each in value.values()):
        keys = list(next(iter(value.values())))
        if all(key.isdigit() for key in keys):  # pandas' default: column, then row number
            return [{column: cells.get(key) for column, cells in value.items()} for key in keys]
        return [{"id": key} | each for key, each in value.items()]
    if any(key.lower() == "text" for key in value):
        return [value]
    if lists:
        raise InputError(
            f"{name} holds several lists. Set {options.prefix}sheet to one of: {', '.join(lists)}."
        )
    return [{"id": key, "text": text} for key, text in value.items()]


def _first_list(item: Any, path: list[str]) -> list[str]:
    """The part of a path that leads to its first list of objects, unless its next step picks one."""
    for depth in range(1, len(path)):
        if isinstance(found := _at(item, path[:depth]), list):
            return (
                path[:depth] if found and isinstance(found[0], dict) and not path[depth].isdecimal() else []
            )
    return []


def _with_element(item: dict[str, Any], path: list[str], element: Any) -> dict[str, Any]:
    """With one element in place of the list at the path."""
    fields = _fields(item)
    return fields | {path[0]: _with_element(fields[path[0]], path[1:], element) if path[1:] else element}


@dataclass(frozen=True)
class _Results:
    """Each result on some pages of an API, with the page's other values."""

    pages: Iterable[Any]
    path: list[str]

    def __iter__(self) -> Iterator[Any]:
        for page in self.pages:
            if found := _at(page, self.path):
                elements = found if isinstance(found, list) else [found]
                yield from (_with_element(page, self.path, element) for element in elements)


def _unpaged(items: Iterable[Any], name: str, options: ReadOptions) -> Iterable[Any]:
    """The objects of the list that holds the texts are the documents, unless what holds it has an id."""
    sample = [_fields(item) for item in islice(items, SAMPLE_ROWS)]
    paths = [text.lower().split(".") for text in options.columns.texts]
    if options.sheet is not None:
        paths = [[*str(options.sheet).lower().split("."), ""]]
    elif not paths and not any(TEXT_NAMES & item.keys() for item in sample):
        keys = {key for item in sample for key in item if _first_list(item, [key, ""])}
        paths = [[*keys, ""]] if len(keys) == 1 else []
    path = next(filter(None, (_first_list(item, each) for each in paths for item in sample)), None)
    if path is None:
        return items
    key, outer_id = ".".join(path), str(options.columns.id or "id").lower()
    if options.sheet is None and any(outer_id in item for item in sample):
        if options.columns.id is None:
            logger.warning(
                f"Each object of {name} has an id, so all the texts in its list {key!r} are one document. "
                f"For a document each, set {options.prefix}sheet={key}."
            )
        return items
    return _Results(items, path)


def _values(text: Text, options: ReadOptions) -> Iterable[Any]:
    """One value a line, or one in all."""
    head = list(islice(filter(str.strip, text), 2))
    if not head:
        raise Empty(f"{text.name} is empty.")
    try:
        _decode(head[0])
    except ValueError:
        one_a_line = False
    else:
        one_a_line = len(head) == 2
    if one_a_line:
        return _unpaged(_JsonLines(text), text.name, options)
    whole = _parse("".join(text), text.name)
    is_paged = any(_first_list(whole, each.lower().split(".")) for each in options.columns.texts)
    if isinstance(whole, list) or (is_paged and options.sheet is None):
        return _unpaged(whole if isinstance(whole, list) else [whole], text.name, options)
    return _items(whole, text.name, options)


def read_json(text: Text, options: ReadOptions) -> Table:
    try:
        return _table(_values(text, options), text, options)
    except RecursionError:
        raise InputError(f"{text.name} is nested too deeply.") from None
