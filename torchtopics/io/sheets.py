"""CSV files that people open in a spreadsheet, and may send back."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Number
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from torchtopics.corpus.metadata.columns import Columns
from torchtopics.corpus.strings import STRING, string_array
from torchtopics.errors import InputError
from torchtopics.io.files import File
from torchtopics.io.model_file import replacing
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.delimited import read_rows
from torchtopics.io.tables.headers import find_header
from torchtopics.io.tables.sheets import first_rows

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_FORMULA = r"^(?:[\s\v\x1c-\x1f\x85\p{Z}]*[-=+@]|[\t\r])"


def _inert(texts: pa.Array) -> pa.Array:
    """A leading apostrophe stops a spreadsheet from running a user's text as a formula."""
    is_risky = pc.match_substring_regex(texts, _FORMULA)
    return (
        pc.if_else(is_risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if is_risky.true_count else texts
    )


def inert(text: str) -> str:
    """As a sheet holds it."""
    return str(_inert(string_array([text]))[0].as_py())


def cells_of(column: "Series") -> list[Any]:
    """For a sheet: None where a value is missing, and dates without their time if none has one."""
    values = column.astype(str) if column.dtype.kind == "M" else column
    return list(values.astype(object).where(column.notna(), None))


def arrow_column(column: "Series") -> pa.Array:
    """Whatever is no number, truth value or time becomes a text."""
    if column.dtype.kind in "biufM":
        return pa.table([column], [""])[0].combine_chunks()
    if getattr(column.dtype, "storage", None) == "pyarrow" and column.dtype == "string":
        return pa.chunked_array(column).combine_chunks().cast(STRING)
    return string_array([None if cell is None else str(cell) for cell in cells_of(column)])


def _sheet_column(column: "Series") -> pa.Array:
    if column.dtype.kind in "iuf":
        return arrow_column(column)
    cells = arrow_column(column.astype(str).where(column.notna()) if column.dtype.kind in "bM" else column)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)  # which Arrow would put in quotes
    if column.dtype != object:
        return _inert(cells)
    return pc.if_else([isinstance(cell, Number) for cell in column], cells, _inert(cells))


def sheet_columns(frame: "DataFrame") -> list[pa.Array]:
    return [_sheet_column(column) for _, column in frame.items()]


def csv_lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    out, table = pa.BufferOutputStream(), pa.table(list(columns), [""] * len(columns))
    arrow_csv.write_csv(table, out, arrow_csv.WriteOptions(include_header=False))
    return out.getvalue()


@contextmanager
def open_sheet(path: Path, header: Sequence[Any]) -> Iterator[IO[bytes]]:
    """Atomic, and with the byte-order mark that tells Excel it is UTF-8."""
    names = io.StringIO()
    csv.writer(names, lineterminator="\n").writerow(_inert(string_array(list(map(str, header)))).to_pylist())
    with replacing(path) as temporary, temporary.open("wb") as out:
        out.write(names.getvalue().encode("utf-8-sig"))
        yield out


def _write(path: Path, frame: "DataFrame") -> None:
    with open_sheet(path, list(frame.columns)) as out:
        out.write(csv_lines(sheet_columns(frame)))


def write_frame(path: Path, frame: "DataFrame") -> None:
    """With six decimals, for people to read."""
    _write(path, frame.round({name: 6 for name, column in frame.items() if column.dtype.kind == "f"}))


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """With every digit."""
    import pandas as pd

    _write(path, pd.DataFrame(list(rows), columns=list(header), dtype=object).infer_objects())


def read_sheet(file: File, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV or Excel sheet that must have these columns."""
    options = ReadOptions(columns=Columns(list(columns)))
    rows = first_rows(file, options) if file.suffix in (".xlsx", ".xls") else read_rows(file.text(), options)
    table, rows = find_header(rows, options, file.name)
    names = [name.lower().replace(" ", "_") for name in table.columns]
    if missing := [column for column in columns if column not in names]:
        raise InputError(
            f"{file.name} has no column {missing[0]!r}. Its columns are: {', '.join(table.columns)}."
        )
    names = [f"{name}_{place}" if name in names[:place] else name for place, name in enumerate(names)]
    found = []
    for row in table.finishing(rows):
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(
                f"A row of {file.name} has more cells than its header: {' | '.join(row)!r:.80}. "
                "Put quotes round a cell that holds the separator."
            )
        found.append(dict.fromkeys(names, "") | dict(zip(names, map(str.strip, row), strict=False)))
    return found
