"""Excel's workbooks, as rows of texts."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

from torchtopics.corpus.metadata.cells import as_cell
from torchtopics.errors import InputError
from torchtopics.io.files import File, import_extra, parsing

Rows = Iterator[list[str]]


class Sheet(NamedTuple):
    read: Callable[[], Rows]
    is_hidden: bool

    def rows(self) -> Rows:
        return (row if any(row) else [] for row in self.read())


Sheets = dict[str, Sheet]  # by title

OLD_MARK = b"\xd0\xcf\x11\xe0"  # starts an .xls file
_MOST_COLUMNS = 2000
_MOST_BLANKS = 2**24  # cells beyond the rows' ends, which take time though they hold nothing
_BLANKS_A_ROW = 8  # that an empty row counts as
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # a control character, such as a line break's _x000D_


def _padded(value: Any, number_format: str) -> str:
    """An id such as 007 is a number with the format 000."""
    text = as_cell(value)
    return text.zfill(len(number_format)) if text.isdecimal() and set(number_format) == {"0"} else text


def _shown(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":
        return ""
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), cell.value)
    return _padded(cell.value, cell.number_format)


def _require_value(cell: Any, as_written: Any, name: str) -> None:
    if as_written.data_type == "f" and cell.value is None and cell.data_type != "str":
        raise InputError(
            f"Cell {as_written.coordinate} of {name} has a formula, but not its result. Open the workbook in "
            "Excel or LibreOffice and save it, which stores the results."
        )


def _rows(sheet: Any, with_formulas: Any, name: str) -> Rows:
    """``with_formulas`` is the same sheet as it was written, or None if it has none."""
    for each in filter(None, (sheet, with_formulas)):
        each.reset_dimensions()  # some programs record a wrong size
    written: Iterable[Any] = repeat(()) if with_formulas is None else with_formulas.iter_rows()
    n_blanks = 0
    with parsing(name, "an .xlsx workbook"):
        for number, (row, formulas) in enumerate(zip(sheet.iter_rows(), written, strict=False), 1):
            for cell, as_written in zip(row, formulas, strict=False):
                _require_value(cell, as_written, name)
            width = next((end for end in range(len(row), 0, -1) if row[end - 1].value is not None), 0)
            n_blanks += max(len(row) - _MOST_COLUMNS, 0) + _BLANKS_A_ROW * (not width)
            if width > _MOST_COLUMNS or n_blanks > _MOST_BLANKS:
                raise InputError(
                    f"Row {number:,} of {name} reaches column {len(row):,}. A sheet may have "
                    f"{_MOST_COLUMNS:,} columns and Excel's million rows: delete those beyond the table."
                )
            yield list(map(_shown, row[: max(width, min(len(row), _MOST_COLUMNS))])) if width else []


def _xlsx_sheets(file: File) -> Sheets:
    openpyxl = import_extra("openpyxl", "excel")
    with parsing(file.name, "an .xlsx workbook"):
        content = file.zipped()
        archive = zipfile.ZipFile(content)
        parts = (archive.read(each) for each in archive.namelist() if "worksheets/" in each)
        has_formulas = any(re.search(rb"<(?:\w+:)?f[ >]", part) for part in parts)
        values = openpyxl.load_workbook(content, read_only=True, data_only=True)
        written = openpyxl.load_workbook(content, read_only=True) if has_formulas else None

    def rows_of(sheet: Any) -> Callable[[], Rows]:
        return lambda: _rows(sheet, written and written[sheet.title], file.name)

    return {sheet.title: Sheet(rows_of(sheet), sheet.sheet_state != "visible") for sheet in values.worksheets}


def _xls_sheets(file: File) -> Sheets:
    xlrd = import_extra("xlrd", "excel")
    with parsing(file.name, "an .xls workbook"):
        book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, logfile=io.StringIO())

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            form = book.format_map[book.xf_list[cell.xf_index].format_key]
            return _padded(cell.value, form.format_str or "")
        return {xlrd.XL_CELL_ERROR: "", xlrd.XL_CELL_BOOLEAN: str(bool(cell.value))}.get(
            cell.ctype, cell.value
        )

    def rows_of(sheet: Any) -> Callable[[], Rows]:
        return lambda: (list(map(shown, row)) for row in sheet.get_rows())

    return {sheet.name: Sheet(rows_of(sheet), bool(sheet.visibility)) for sheet in book.sheets()}


def chosen_sheet(titles: list[str], given: object, name: str, prefix: str) -> str:
    wanted = str(given)
    for title in titles:
        if title.strip().casefold() == wanted.strip().casefold():
            return title
    if wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    raise InputError(
        f"{prefix}sheet: {name} has no sheet {wanted!r}. "
        f"Give a number from 1, or one of: {', '.join(titles)}."
    )


def sheets_of(file: File) -> Sheets:
    return _xls_sheets(file) if file.start(len(OLD_MARK)) == OLD_MARK else _xlsx_sheets(file)
