"""CSV and its relatives."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from torchtopics.errors import InputError
from torchtopics.io.tables import is_usual_name

_SAMPLE_LINES = 500
_ONE_COLUMN = "\x1f"


def _reader(lines: Iterable[str], delimiter: str, quoting: Any = csv.QUOTE_MINIMAL) -> Any:
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)


def _fit(lines: list[str], delimiter: str, quoting: Any) -> tuple[float, int]:
    """The share of rows with the usual number of fields, and that number; zeros if it is not a table."""
    rows: list[list[str]] = []
    reader = _reader(lines, delimiter, quoting)
    try:
        rows.extend(filter(any, reader))
    except csv.Error:
        cut_short = reader.line_num == len(lines) >= _SAMPLE_LINES  # the sample ended inside a field
        if delimiter == "\t" and not cut_short:
            return 0, 0
    counts = Counter(len(row) for row in rows if len(row) > 1)
    if not counts:
        return 0, 0
    usual = max(counts, key=lambda width: (counts[width], width))
    start = next(i for i, row in enumerate(rows) if len(row) > 1)
    # A lone cell is a title if names follow it. If prose does, it is the header of the only column.
    if start and not any(map(is_usual_name, rows[start])):
        prose = len(rows[start]) == usual and any(len(cell.split()) > 3 for cell in rows[start])
        if prose or is_usual_name(rows[0][0]):
            return 0, 0
    return counts[usual] / len(rows), usual


def is_tab_separated(lines: list[str]) -> bool:
    lines = [line.strip(" \n\t") + "\n" for line in lines]  # an indented line is not a row
    return max(_fit(lines, "\t", quoting)[0] for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)) > 0.7


def read_delimited(lines: Iterator[str], name: str) -> Iterator[list[str]]:
    """Rows of cells, as typed. The separator is the one that gives the most regular table.

    ``csv.Sniffer`` goes by character frequencies, which running text defeats.
    """
    csv.field_size_limit(2**31 - 1)
    sample = list(islice(lines, _SAMPLE_LINES))
    # Tab-separated files often leave their quotation marks unescaped.
    dialects = [
        ("\t", csv.QUOTE_MINIMAL),
        ("\t", csv.QUOTE_NONE),
        *((each, csv.QUOTE_MINIMAL) for each in ";,|"),
    ]
    fits = {dialect: _fit(sample, *dialect) for dialect in dialects}
    best = max(dialects, key=lambda dialect: fits[dialect][0])
    reader = _reader(
        chain(sample, lines), *(best if fits[best][0] > 0.3 else (_ONE_COLUMN, csv.QUOTE_MINIMAL))
    )
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The row at line {line} of {name} has a quotation mark that is not closed or not "
            f"doubled ({error})."
        ) from error
