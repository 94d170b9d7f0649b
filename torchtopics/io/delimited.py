"""CSV and its relatives."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from torchtopics.errors import InputError

_SAMPLE_LINES = 500
_ONE_COLUMN = "\x1f"


def _reader(lines: Iterable[str], delimiter: str, quoting: Any = csv.QUOTE_MINIMAL) -> Any:
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)


def _fit(lines: list[str], delimiter: str, quoting: Any) -> tuple[float, int]:
    """The share of rows with the usual number of fields, and that number; zeros if it is not a table."""
    widths: list[int] = []
    reader = _reader(lines, delimiter, quoting)
    try:
        widths.extend(len(row) for row in reader if any(row))
    except csv.Error:
        if reader.line_num < len(lines) and delimiter == "\t":  # not just the end of the sample
            return 0, 0
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0, 0
    usual = max(counts, key=lambda width: (counts[width], width))
    start = next(i for i, width in enumerate(widths) if width > 1)
    # A header is short names. Below a header of one name, commas belong to the text.
    header = next(islice((row for row in _reader(lines, delimiter, quoting) if any(row)), start, None))
    if start and any(len(cell.split()) > 3 for cell in header) and widths[start] == usual:
        return 0, 0
    return counts[usual] / len(widths), usual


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
