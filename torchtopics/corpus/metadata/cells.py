"""A table's cells as texts, and which of them say that there is no value."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.corpus.text.settings import is_missing

if TYPE_CHECKING:
    from pandas import Series

logger = logging.getLogger(__name__)

# What programs write for a missing value. Among numbers or dates, what people write counts too.
_BY_PROGRAMS = {"NA", "NaN", "nan", "NaT", "<NA>", "null", "NULL", "\\N"}
_BY_PROGRAMS |= {"#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"}  # a spreadsheet's errors
NO_VALUE = {each.lower() for each in _BY_PROGRAMS} | {
    "", "-", "--", "\u2013", "\u2014", ".", "?",
    "n/a", "n.a.", "n.d.", "none", "unknown", "missing", "undated",
}  # fmt: skip
_SAMPLE = 200  # cells
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Doubt(Exception):
    """Why a column has no certain reading. ``types`` are the statements that would settle it."""

    def __init__(self, reason: str, *types: str) -> None:
        super().__init__(reason)
        self.types = types

    def about(self, name: str) -> str:
        choices = " or ".join(f"column_types={{{name!r}:{each!r}}}" for each in self.types)
        return f"{self}. To settle it, set {choices}."


class Labelled(str):
    """A label in a statistics program's file. Its column is of groups, in the order of ``rank``."""

    rank: float
    number: str  # what it is if the column is said to hold numbers

    @classmethod
    def of(cls, label: str, rank: float, number: str) -> "Labelled":
        made = cls(label)
        made.rank, made.number = rank, number
        return made


def sample_of(cells: "Series") -> "Series":
    """Enough to tell what is worth trying on all."""
    return cells.iloc[:: len(cells) // _SAMPLE + 1]


def as_text(value: Any) -> str:
    """A text that was cut within an emoji has half of it, which neither pandas nor an encoder can hold."""
    if isinstance(value, str):
        return value if value.isascii() else _HALF_CHARACTER.sub("\ufffd", value)
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(map(as_text, value))
    if isinstance(value, set | frozenset):
        return " ".join(sorted(map(as_text, value)))
    if isinstance(value, dict) or is_missing(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def composed(text: str) -> str:
    """An accent may be stored with its letter or after it, which would make two groups that look the same."""
    return unicodedata.normalize("NFC", text)


def plain_decimal(number: str) -> str:
    """A true number, such as a workbook's 1.234, gets a further 0, since typed it could mean 1234."""
    return f"{number}0" if _LIKE_THOUSANDS.fullmatch(number) else number


def as_cell(value: Any) -> str:
    """``as_text`` for a source whose values have types."""
    return plain_decimal(as_text(value)) if isinstance(value, float) else as_text(value)


def missing_groups(name: str, groups: Iterable[str]) -> set[str]:
    """Those of a column's distinct texts that mean no value. Among codes such as EU, NA is a code too."""
    texts = {each for each in groups if each.strip()}
    found = {each for each in texts if each.strip() in _BY_PROGRAMS}
    if "NA" in found and found != texts and all(re.fullmatch("[A-Z]{2,5}", each) for each in texts - found):
        logger.warning(
            f"In the column {name!r}, NA is taken for a code like the others. If it means no value, empty "
            f"those cells. If not, set column_types={{{name!r}:'text'}}."
        )
        return found - {"NA"}
    if "NA" in found:
        logger.warning(f"In the column {name!r}, {Doubt('NA is taken for no value', 'text').about(name)}")
    return found
