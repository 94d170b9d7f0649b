"""Cells as numbers, with either decimal mark, thousands marks, and a currency or percent sign."""

import re
from typing import TYPE_CHECKING

from torchtopics.corpus.metadata.cells import Doubt, sample_of

if TYPE_CHECKING:
    from pandas import Series

POINT, COMMA = "number", "decimal_comma"
_UNIT = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺%]|USD|EUR|GBP|CHF)"
_GAPS = " '\u2019"  # between thousands


def _pattern(decimal: str, thousands: str) -> str:
    """007 and numbers of over 15 digits are names. Indian numbers have groups of two."""
    whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:,\d\d(?=,))*(?:[{thousands}{_GAPS}]\d{{3}}){{1,4}}"
    return rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d+)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_MARKS = {POINT: (".", ","), COMMA: (",", ".")}  # the decimal one, and that of thousands


def _bare(cells: "Series") -> "Series":
    if not re.search(f"{_UNIT}|\u2212", "".join(cells)):
        return cells
    return cells.str.replace(rf"^(-?){_UNIT}\s*|\s*{_UNIT}$", r"\1", regex=True).str.replace("\u2212", "-")


def _plain(bare: "Series", kind: str) -> "Series":
    """As Python writes numbers; missing where a cell is none."""
    decimal, thousands = _MARKS[kind]
    numbers = bare[bare.str.fullmatch(_pattern(decimal, thousands))]
    return numbers.str.translate(str.maketrans(decimal, ".", thousands + _GAPS)).reindex(bare.index)


def stated_numbers(cells: "Series", kind: str) -> "Series":
    """NaN where a cell is no number. Leading zeros do no harm here."""
    import pandas as pd

    return pd.to_numeric(_plain(_bare(cells).str.replace(r"^0+(?=\d)", "", regex=True), kind))


def _require_differences_kept(cells: "Series", plain: "Series") -> None:
    """2 and 2.0 are one number, but 2.1 and 2.10 may be two versions."""
    spellings = plain[plain.str.contains(r"\.\d*[1-9]\d*$")].drop_duplicates()
    values = spellings.astype(float)
    if len(alike := cells[values.index[values.duplicated(keep=False)]].sort_values()):
        raise Doubt(f"{alike.iloc[0]} and {alike.iloc[1]} would be one number", "text", POINT)


def _require_no_lists(bare: "Series") -> None:
    """A survey writes the choices 1 and 3 as 1,3."""
    pairs = [cell.split(",") for cell in bare if "," in cell]
    are_choices = all(len(first) == len(second) == 1 and "0" < first < second for first, second in pairs)
    if are_choices and len(pairs) < len(bare) and any(second != "5" for _, second in pairs):
        raise Doubt(f"{','.join(pairs[0])} could be a number or a list", COMMA, "text")


def _either_mark(cells: "Series", bare: "Series", language: str | None) -> tuple[str, Doubt | None]:
    """For cells such as 1.200, whose only mark stands before three digits."""
    example = cells[bare.str.contains("[.,]")].iloc[0]
    if re.search(_UNIT, example) and "%" not in example:  # $1,200 and 1.200 € are usual, but $3.599 is fuel
        if "," in example and not example.lstrip("-")[0].isdigit():
            return POINT, None
        if "." in example and (example.lstrip("-")[0].isdigit() or "€" in example):
            return COMMA, None
    doubt = Doubt(f"the mark in {example} could be that of decimals or of thousands", POINT, COMMA)
    if "," in example or language not in (None, "english") or bare.str.fullmatch(r"-?\d{2,3}").any():
        raise doubt
    return POINT, doubt


def as_numbers(cells: "Series", language: str | None) -> "tuple[Series, Doubt | None] | None":
    """The numbers of distinct, filled cells, with any doubt that remains; None if most are no numbers."""
    import pandas as pd

    if not _bare(sample_of(cells)).str.fullmatch(r"[-+\d.,eE\s'\u2019]+").any():
        return None
    bare = _bare(cells)
    readings = {kind: _plain(bare, kind) for kind in _MARKS}
    kind, doubt = max(readings, key=lambda each: readings[each].count()), None
    if len(odd := cells[readings[kind].isna()]):
        odd = odd[~odd.str.fullmatch(r"\d+")]  # names, such as 007
        n_numbers = readings[POINT].fillna(readings[COMMA]).count()
        if len(odd) and 2 * n_numbers > len(cells):
            raise Doubt(f"{odd.iloc[0]!r:.40} is not a number like the others", kind, "text")
        return None
    units = set(cells.str.extract(f"({_UNIT})")[0].fillna("")) if (bare != cells).any() else {""}
    if len(units - {""}) > 1 or {"%", ""} <= units:
        raise Doubt("its numbers have different units", kind, "text")
    if readings[COMMA].notna().all() and not readings[COMMA].equals(readings[POINT]):
        if kind == POINT:
            kind, doubt = _either_mark(cells, bare, language)
        elif units == {""} and not any(re.search(r"[.\s]", cell) for cell in bare):
            _require_no_lists(bare)
    if units == {""}:
        _require_differences_kept(cells, readings[kind])
    return pd.to_numeric(readings[kind]), doubt
