"""CSV files that people open in a spreadsheet, and may send back."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from torchtopics.corpus.metadata.columns import Columns
from torchtopics.errors import InputError
from torchtopics.io.files import File
from torchtopics.io.model_file import replacing
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.delimited import read_delimited
from torchtopics.io.tables.headers import find_header
from torchtopics.io.tables.workbooks import read_excel

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_FORMULA = ("=", "+", "-", "@")


def inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a user's text as a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


@contextmanager
def open_sheet(path: Path) -> Iterator[IO[str]]:
    """Atomic, and with the byte-order mark that tells Excel it is UTF-8."""
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as out,
    ):
        yield out


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with open_sheet(path) as out:
        writer = csv.writer(out)
        writer.writerow(header)
        writer.writerows([inert(cell) for cell in row] for row in rows)


def cells_of(column: "Series") -> list[Any]:
    """For a sheet: None where a value is missing, and dates without their time if none has one."""
    values = column.astype(str) if column.dtype.kind == "M" else column
    return list(values.astype(object).where(column.notna(), None))


def sheet_rows(frame: "DataFrame") -> Iterator[list[Any]]:
    columns = [cells_of(column) for _, column in frame.items()]
    return (list(map(inert, row)) for row in zip(*columns, strict=True))


def write_frame(path: Path, frame: "DataFrame") -> None:
    rounded = frame.round({name: 6 for name, column in frame.items() if column.dtype.kind == "f"})
    write_sheet(path, list(map(inert, frame.columns)), sheet_rows(rounded))


def read_sheet(file: File, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows of a CSV or Excel sheet that must have these columns."""
    options = ReadOptions(columns=Columns(list(columns)))
    rows = (
        read_excel(file, options)
        if file.suffix in (".xlsx", ".xls")
        else read_delimited(file.text(), options)
    )
    table = find_header(rows, options, file.name)
    names = [name.lower().replace(" ", "_") for name in table.columns]
    if missing := [column for column in columns if column not in names]:
        raise InputError(
            f"{file.name} has no column {missing[0]!r}. Its columns are: {', '.join(table.columns)}."
        )
    names = [f"{name}_{place}" if name in names[:place] else name for place, name in enumerate(names)]
    found = []
    for row in table.rows:
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(
                f"A row of {file.name} has more cells than its header: {' | '.join(row)!r:.80}. "
                "Put quotes round a cell that holds the separator."
            )
        found.append(dict.fromkeys(names, "") | dict(zip(names, map(str.strip, row), strict=False)))
    return found
