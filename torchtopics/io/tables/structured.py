"""JSON, JSON Lines and Parquet, as tables of strings."""

import json
import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from torchtopics.corpus.metadata.cells import as_cell, as_text, plain_decimal
from torchtopics.corpus.metadata.columns import SAMPLE_ROWS, TEXT_NAMES, Columns
from torchtopics.errors import InputError
from torchtopics.io.files import File, Text, import_extra
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.headers import Table

logger = logging.getLogger(__name__)

_DEEPEST, _MOST_PATHS = 6, 50  # of the nested values that become columns without being asked for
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


def _objects(items: Iterable[Any], options: ReadOptions) -> Table:
    """Every key of any object is a column, however late it comes. ``items`` is gone through several times."""
    sample = list(map(_fields, islice(items, SAMPLE_ROWS)))
    known = dict.fromkeys(chain.from_iterable(sample))
    nested = _nested_columns(items, sample, options.columns)
    paths = {path: path.split(".") for path in nested if path not in known}
    parents = {steps[0] for steps in paths.values()}
    keys = [key for key in known if key not in parents or any(as_text(row.get(key)) for row in sample)]
    late_keys: list[str] = []

    def cells(item: Any) -> tuple[str, ...]:
        row = _fields(item)
        if not row.keys() <= known.keys():
            late_keys.extend(key for key in row if key not in known)
            known.update(dict.fromkeys(row))
        values = list(map(row.get, keys))
        if paths or late_keys:
            values += [*(_at(row, steps) for steps in paths.values()), *map(row.get, late_keys)]
        return tuple(map(as_text, values))

    if options.stream:
        deque(map(cells, items), maxlen=0)  # only to learn the keys
    rows = map(cells, items) if options.stream else list(map(cells, items))
    return Table(list(map(as_text, [*keys, *paths, *late_keys])), rows)


def _parse(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1} of {name} is not valid JSON: {error.msg}."
        ) from error


@dataclass(frozen=True)
class _JsonLines:
    text: Text

    def __iter__(self) -> Iterator[Any]:
        name = self.text.name
        return (
            _parse(line.rstrip(), name, number) for number, line in enumerate(self.text, 1) if line.strip()
        )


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
        raise InputError(f"{text.name} is empty.")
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
        return _objects(_values(text, options), options)
    except RecursionError:
        raise InputError(f"{text.name} is nested too deeply.") from None


def read_parquet(file: File) -> Table:
    """The fields of a struct are columns such as "user.name"."""
    arrow, parquet = (import_extra(module, "parquet") for module in ("pyarrow", "pyarrow.parquet"))

    def flat(table: Any) -> Any:
        return flat(table.flatten()) if any(map(arrow.types.is_struct, table.schema.types)) else table

    def rows() -> Iterator[list[str]]:
        with file.open() as stream:
            try:
                source = parquet.ParquetFile(stream)
                yield flat(source.schema_arrow.empty_table()).column_names
                for batch in source.iter_batches(4096):
                    columns = flat(arrow.Table.from_batches([batch])).columns
                    yield from map(
                        list, zip(*(map(as_cell, each.to_pylist()) for each in columns), strict=True)
                    )
            except ValueError as error:
                raise InputError(f"{file.name} is not a Parquet file: {error}") from error

    table = rows()
    return Table(next(table), table)
