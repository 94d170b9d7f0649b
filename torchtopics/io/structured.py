"""JSON, JSON Lines, Parquet and Excel, as tables of strings."""

import importlib
import io
import json
import logging
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from torchtopics.errors import InputError
from torchtopics.io.files import File
from torchtopics.io.tables import SAMPLE_ROWS, Table

logger = logging.getLogger(__name__)

_decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode  # numbers stay as typed


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra: in the checkout, run pip install '.[{extra}]'."
        ) from error


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value or isinstance(value, dict):
        return ""
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _objects(items: Iterable[Any]) -> Table:
    def fields(item: Any) -> dict[str, Any]:
        return (
            {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {"text": item}
        )

    rows = map(fields, items)
    sample = list(islice(rows, SAMPLE_ROWS))
    columns = list(dict.fromkeys(chain.from_iterable(sample)))
    return Table(columns, ([_cell(row.get(column)) for column in columns] for row in chain(sample, rows)))


def _parse(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1} of {name} is not valid JSON: {error.msg}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply.") from error


def read_json(lines: Iterator[str], name: str) -> Table:
    """One value a line, a list of objects or strings, or an object that holds the list or the columns."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = list(islice(numbered, 2))
    if not head:
        raise InputError(f"{name} is empty.")
    try:
        _decode(head[0][1])
    except (ValueError, RecursionError):
        one_a_line = False
    else:
        one_a_line = len(head) == 2
    if one_a_line:
        return _objects(_parse(line.rstrip(), name, number) for number, line in chain(head, numbered))
    value = _parse("".join(line for _, line in chain(head, numbered)), name, head[0][0])
    if not isinstance(value, dict):
        return _objects(value if isinstance(value, list) else [value])
    lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if len(lists) == 1:
        return _objects(lists[0])
    if value and all(isinstance(each, list) for each in value.values()):
        if len({len(each) for each in value.values()}) > 1:
            raise InputError(
                f"The lists in {name} differ in length, so they are not columns. Save a list of objects."
            )
        return _objects(dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True))
    if value and all(isinstance(each, dict) for each in value.values()):
        keys = list(next(iter(value.values())))
        if all(key.isdigit() for key in keys):  # pandas' default: column, then row number
            return _objects({column: cells.get(key) for column, cells in value.items()} for key in keys)
        return _objects({"id": key} | each for key, each in value.items())
    if any(key.lower() == "text" for key in value):
        return _objects([value])
    return _objects({"id": key, "text": text} for key, text in value.items())


def read_parquet(file: File) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet")

    def rows() -> Iterator[list[str]]:
        with file.open() as stream:
            try:
                source = parquet.ParquetFile(stream)
                yield source.schema_arrow.names
                for batch in source.iter_batches(4096):
                    yield from map(
                        list, zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True)
                    )
            except ValueError as error:
                raise InputError(f"{file.name} is not a Parquet file: {error}") from error

    table = rows()
    return Table(next(table), table)


def read_excel(file: File) -> Iterator[list[str]]:
    """The rows of the first sheet that has any."""
    openpyxl = import_extra("openpyxl", "excel")

    def shown(cell: Any) -> str:
        zeros = cell.number_format if isinstance(cell.value, int) and set(cell.number_format) == {"0"} else ""
        return _cell(cell.value).zfill(len(zeros))  # an id such as 007 is a number with the format 000

    try:
        book = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{file.name} is not an .xlsx workbook. Save it as .xlsx or CSV.") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        rows = filter(any, ([shown(cell) for cell in row] for row in sheet.iter_rows()))
        if first := next(rows, None):
            if len(book.worksheets) > 1:
                logger.warning(
                    f"{file.name} has {len(book.worksheets)} sheets; only {sheet.title!r} is read."
                )
            yield first
            yield from rows
            return
