"""The separator and the quotation marks of CSV and its relatives."""

import csv
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pyarrow.compute as pc

from torchtopics.core.memory import host_memory
from torchtopics.core.threads import ordered_map
from torchtopics.corpus.metadata.columns import USUAL_NAMES, name_key
from torchtopics.corpus.strings import one_string
from torchtopics.io.options import NONE, ReadOptions
from torchtopics.io.tables.headers import Evidence, evidence, shape
from torchtopics.io.tables.table import SAMPLED_CHARACTERS, Empty, first_of
from torchtopics.io.text import Stretch, Text

logger = logging.getLogger(__name__)

SEPARATORS = "\t;,|"
_NO_DELIMITER = "\x1f"  # which no text holds
_SAMPLE_LINES, _SNIFFED_CHARACTERS, _TITLE_LINES = 200, 20_000, 10
_BYTES_A_CHARACTER = 20  # that reading one cell may take
_REGULAR = 0.7  # the share of rows that a table has of its usual width


class Dialect(NamedTuple):
    delimiter: str
    quote: str = '"'
    escape: str | None = None

    @property
    def separator(self) -> str:
        return _NO_DELIMITER if self.delimiter == NONE else self.delimiter

    @property
    def suits_arrow(self) -> bool:
        return not self.escape and self.separator != " " and (self.separator + self.quote).isascii()

    def is_well_quoted(self, stretch: Stretch, allows_spaces: bool = True) -> bool:
        """By the standard, and so that all readers agree. ``allows_spaces`` before a cell without quotes."""
        quote, ends = f"\\x{ord(self.quote):02x}", f"\\x{ord(self.separator):02x}\\r\\n"
        bare = f"{' *' * allows_spaces}(?:[^{quote}{ends} ][^{ends}]*)?"
        cell = f"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|{bare})"
        return bool(
            pc.match_substring_regex(one_string(stretch), rf"\A(?:{cell}[{ends}])*{cell}\z").true_count
        )

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=None if self.quote == NONE else self.quote,
            quoting=csv.QUOTE_NONE if self.quote == NONE else csv.QUOTE_MINIMAL,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def rows(self, lines: Iterable[str]) -> list[list[str]]:
        """The filled ones, as far as the first fault."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(filter(any, self.reader(lines)))
        return rows


def _regularity(rows: list[list[str]]) -> float:
    """The share of rows with the usual number of fields, if that is more than one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def is_tab_separated(lines: list[str]) -> bool:
    lines = [line.strip(" \n\t") + "\n" for line in lines]  # an indented line is not a row
    quoted, plain = (Dialect("\t", quote).rows(lines) for quote in ('"', NONE))
    return _regularity(plain) > _REGULAR or (len(quoted) > 1 and _regularity(quoted) > _REGULAR)


def has_column_of_numbers(lines: list[str]) -> bool:
    """Whether some separator divides nearly all the lines alike, with ids or dates at one end."""
    for delimiter in SEPARATORS:
        rows = Dialect(delimiter).rows(lines)
        if len(rows) > 2 and _regularity(rows) >= (1 if delimiter == "," else _REGULAR):
            shapes = ({shape(row[place]) for row in rows[1:]} for place in (0, -1))
            if any(len(own) == 1 and "9" in (only := own.pop()) and " a a" not in only for own in shapes):
                return True
    return False


def _is_title(lines: list[str], number: int, names: set[str]) -> bool:
    """Whether this line, which is one name, stands above a wider table or is part of one."""
    for dialect in map(Dialect, SEPARATORS):
        below = dialect.rows(lines[number + 1 :])
        if number and _regularity(dialect.rows(lines)) == 1:
            return True
        if _regularity(below) > _REGULAR and len(below[0]) > 1:
            has_names = names & set(map(name_key, below[0]))
            if has_names or evidence(below[0], below[1:]) == Evidence.HEADER:
                return True
    return False


def delimiter_of_header(lines: list[str], options: ReadOptions) -> str | None:
    """The one that brings out a known column name, if a line at the top has such a name."""
    names = USUAL_NAMES | options.columns.names
    for number, line in enumerate(lines[:_TITLE_LINES]):
        if name_key(line.strip().strip('"')) in names and not _is_title(lines, number, names):
            return NONE
        for delimiter in SEPARATORS:
            cells = [cell.strip().strip("\"'") for cell in line.split(delimiter)]
            if len(cells) > 1 and names & set(map(name_key, cells)):
                rows = Dialect(delimiter).rows(lines[number:])
                as_wide = [row for row in rows if 1 < len(row) <= len(rows[0])]
                if 2 * len(as_wide) >= len(rows) > 0:
                    return delimiter
    return None


def _sniffed(lines: list[str], delimiters: str) -> Dialect | None:
    import clevercsv

    sample = "".join(lines)[:_SNIFFED_CHARACTERS]
    sample = sample[: sample.rfind("\n") + 1 or None] if len(sample) == _SNIFFED_CHARACTERS else sample
    found = clevercsv.Detector().detect(sample, list(delimiters))
    if found is None or not found.delimiter or found.delimiter not in delimiters:
        return None
    quote = found.quotechar if found.quotechar == "'" else '"'
    return Dialect(found.delimiter, quote, "\\" if found.escapechar == "\\" else None)


def _is_one_column(rows: list[list[str]], name: str, options: ReadOptions) -> bool:
    """A lone cell at the top is a title if a header follows it, and otherwise the only column's name."""
    if _regularity(rows) <= 0.3:
        return True
    first_wide = next(i for i, row in enumerate(rows) if len(row) > 1)
    if first_wide == 0 or evidence(rows[first_wide], rows[first_wide + 1 :]) >= Evidence.LIKELY_HEADER:
        if n_lone := sum(len(row) == 1 for row in rows[first_wide:]):
            logger.warning(
                f"{name} is read as several columns, but {n_lone:,} of its first rows have only one. "
                f"If each row is one text, set {options.prefix}delimiter=none."
            )
        return False
    if _regularity(rows[first_wide:]) == 1:
        logger.warning(
            f"{name} is read as one column, under {rows[0][0]!r:.50}. If that is a title above a wider "
            f"table, set {options.prefix}delimiter."
        )
    return True


def _find_delimiter(lines: list[str], name: str, options: ReadOptions, tabs_expected: bool) -> str:
    if lines[0].strip('"').lower().startswith("sep=") and len(lines[0].strip('"\n')) == len("sep=,"):
        return lines[0].strip('"\n')[-1]  # Excel's hint
    if tabs_expected and any("\t" in line for line in lines[:_TITLE_LINES]):
        return "\t"
    if delimiter := delimiter_of_header(lines, options):
        return delimiter
    present = "".join(each for each in SEPARATORS if _regularity(Dialect(each).rows(lines)) > 0.3)
    found = _sniffed(lines, present) if len(present) > 1 else None
    delimiter = found.delimiter if found else present[:1]
    if not delimiter or _is_one_column(Dialect(delimiter).rows(lines), name, options):
        return NONE
    rivals = [each for each in present if each != delimiter and _regularity(Dialect(each).rows(lines)) == 1]
    if delimiter != "\t" and rivals:
        logger.warning(
            f"{name} is split at {delimiter!r}, but {rivals[0]!r} gives a table too. "
            f"Set {options.prefix}delimiter to settle it."
        )
    return delimiter


def _is_well_formed(dialect: Dialect, lines: Iterable[str], is_cut: bool = False) -> bool:
    try:
        for _ in dialect.reader(lines):
            pass
    except csv.Error as error:
        return is_cut and "unexpected end" in str(error)
    return True


def _find_quoting(text: Text, lines: list[str], delimiter: str) -> Dialect:
    """The standard's, unless the file breaks it and keeps to another."""
    standard, is_cut = (
        Dialect(delimiter),
        len(lines) >= _SAMPLE_LINES or sum(map(len, lines)) > SAMPLED_CHARACTERS,
    )
    if delimiter == "\t":  # many programs write tabs with no quoting at all, which any row may show
        is_plain = all(ordered_map(standard.is_well_quoted, text.stretches(0, standard.quote)))
        return standard if is_plain or _is_well_formed(standard, text) else Dialect(delimiter, NONE)
    regularity = _regularity(standard.rows(lines)) if _is_well_formed(standard, lines, is_cut) else 0
    has_other_marks = any(f"{delimiter}'" in line or line.startswith("'") or "\\" in line for line in lines)
    if delimiter == NONE or regularity == 1 or not has_other_marks:
        return standard
    other = _sniffed(lines, delimiter)
    if other and _is_well_formed(other, lines, is_cut) and _regularity(other.rows(lines)) > regularity:
        return other
    return standard


def find_dialect(text: Text, options: ReadOptions, tabs_expected: bool = False) -> Dialect:
    csv.field_size_limit(min(host_memory() // _BYTES_A_CHARACTER, 2**31 - 1))
    first_row = options.header or 1
    lines = first_of((line for line in islice(text, first_row - 1, None) if line.strip()), _SAMPLE_LINES)
    if not lines:
        raise Empty(f"{text.name} is empty{f' from row {first_row}' if first_row > 1 else ''}.")
    delimiter = options.delimiter or _find_delimiter(lines, text.name, options, tabs_expected)
    return Dialect(delimiter, options.quote) if options.quote else _find_quoting(text, lines, delimiter)
