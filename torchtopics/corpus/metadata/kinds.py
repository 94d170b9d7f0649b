"""The one path by which a column of any source becomes numbers, dates or texts.

A conversion is made only if it reads every filled cell, and in one way.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from torchtopics.corpus.metadata import dates, numbers
from torchtopics.corpus.metadata.cells import (
    NO_VALUE,
    Doubt,
    Labelled,
    as_cell,
    as_text,
    composed,
    missing_groups,
    sample_of,
)
from torchtopics.corpus.metadata.columns import name_key
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import Series

logger = logging.getLogger(__name__)

TEXT = "text"
TYPES = (TEXT, numbers.POINT, numbers.COMMA, dates.DATE, dates.UNIX, dates.EXCEL)
LABEL = "label"  # the name under which a corpus's labels can be used


@dataclass(frozen=True)
class Hints:
    """What the user says about the columns."""

    column_types: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.day_first, bool | None):
            raise InputError(f"day_first must be true or false, not {self.day_first!r}.")
        if not isinstance(self.column_types, Mapping):
            raise InputError("column_types must map names to types, such as {'session': 'text'}.")
        for name, stated in self.column_types.items():
            if not isinstance(stated, str) or not ("%" in stated or stated.lower() in TYPES):
                raise InputError(
                    f"column_types has {stated!r} for {name!r}. Use a date's format, such as '%d.%m.%y', "
                    f"or one of: {', '.join(TYPES)}."
                )

    def stated(self, name: Any) -> str | None:
        found = [each for key, each in self.column_types.items() if name_key(key) == name_key(name)]
        return next((each if "%" in each else each.lower() for each in found), None)


def _as_stated(name: str, cells: "Series", stated: str, hints: Hints) -> "Series":
    """A cell that does not fit is missing."""
    if stated in (numbers.POINT, numbers.COMMA):
        values = numbers.stated_numbers(cells, stated)
    elif stated in (dates.UNIX, dates.EXCEL):
        values = dates.from_count(numbers.stated_numbers(cells, numbers.POINT), stated)
    elif stated != dates.DATE:
        values = dates.by_format(cells, stated, hints.language)
    else:
        try:
            counted = numbers.stated_numbers(cells, numbers.POINT)
            found = dates.from_numbers(dates.DATE, counted) if 2 * counted.count() > len(cells) else None
            values = (found or dates.read_dates(cells, hints.language, hints.day_first)).values
        except Doubt as doubt:
            raise InputError(f"In the column {name!r}, {doubt.about(name)}") from None
    if len(odd := cells[values.isna()]):
        problem = f"In the column {name!r}, {len(odd):,} distinct value(s) do not fit the type {stated!r}"
        if 2 * len(odd) > len(cells):
            raise InputError(f"{problem}, such as {odd.iloc[0]!r:.40}. Check column_types.")
        logger.warning(f"{problem}, and count as missing. The first is {odd.iloc[0]!r:.40}.")
    return values


def _as_they_look(name: str, cells: "Series", hints: Hints, may_count: bool) -> "Series | None":
    """None if they stay text."""
    if sample_of(cells).str.contains(r"\d").mean() < 0.5:
        return None
    try:
        may_count = may_count and not dates.are_dotted_months(name, cells)
        found = numbers.as_numbers(cells, hints.language) if may_count else None
        values, doubt = found or dates.as_dates(name, cells, hints.language, hints.day_first) or (None, None)
        if values is None and may_count and dates.is_named_as_date(name):
            raise Doubt(f"{cells.iloc[0]!r:.40} is in no known format of dates", "%d.%m.%y", TEXT)
    except Doubt as error:
        logger.warning(f"The column {name!r} stays text: {error.about(name)}")
        return None
    if doubt:
        logger.warning(f"The column {name!r} is read in the usual way, but {doubt.about(name)}")
    return values


def _dated_by_name(name: str, values: "Series") -> "Series":
    try:
        found = dates.from_numbers(name, values)
    except Doubt as doubt:
        logger.warning(f"The column {name!r} stays numbers: {doubt.about(name)}")
        return values
    return found.values if found else values


def _from_texts(name: str, values: "Series", hints: Hints, may_count: bool) -> "Series":
    import pandas as pd

    stated = hints.stated(name)
    places, distinct = pd.Series([as_cell(each) for each in values], dtype=object).factorize()
    texts = pd.Series(distinct, dtype=object).str.strip()
    if stated == TEXT:
        return pd.Series([composed(as_text(each)) for each in values]).where((texts != "").to_numpy()[places])
    cells, found = texts[~texts.str.lower().isin(NO_VALUE)].str.normalize("NFKC"), None
    if len(cells):
        found = (
            _as_stated(name, cells, stated, hints) if stated else _as_they_look(name, cells, hints, may_count)
        )
    if found is None:
        is_missing = texts.isin({"", *missing_groups(name, texts)}).to_numpy()[places]
        if isinstance(values.dtype, pd.CategoricalDtype):
            return values.mask(is_missing)
        return pd.Series(
            [composed(each).strip() if isinstance(each, str) else each for each in values.mask(is_missing)]
        )
    if found.dtype.kind != "M" and not stated:
        found = _dated_by_name(name, found)
    return found.reindex(places).reset_index(drop=True)


def _from_labels(name: str, values: "Series", stated: str | None) -> "Series":
    import pandas as pd

    if stated in (numbers.POINT, numbers.COMMA):
        return pd.Series([getattr(each, "number", each) for each in values], dtype=object)
    labels = sorted({each for each in values if isinstance(each, Labelled)}, key=lambda each: each.rank)
    if not stated and 0 < sum(each == each.number for each in labels) < len(labels):
        doubt = Doubt("only some of its values have labels", numbers.POINT, TEXT)
        logger.warning(f"The column {name!r} is read as groups: {doubt.about(name)}")
    plain = [str(each) if each else None for each in values]
    return pd.Series(pd.Categorical(plain, list(map(str, filter(None, labels)))))


def typed(name: str, values: "Series", hints: Hints, may_count: bool = True) -> "Series":
    """``values`` are numbered from 0. A categorical's texts never become numbers, nor do those of labels."""
    import pandas as pd

    stated = hints.stated(name)
    if values.dtype == object and Labelled in set(map(type, values)):
        values = _from_labels(name, values, stated)
    values = values.infer_objects()
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if values.dtype.kind == "M" and stated != TEXT:
        return values.dt.tz_localize(None)
    if values.dtype.kind in "iuf" and stated in (None, numbers.POINT, numbers.COMMA):
        return values if stated else _dated_by_name(name, values)
    if values.dtype.kind in "bm" and not stated:
        return values
    return _from_texts(name, values, hints, may_count and not isinstance(values.dtype, pd.CategoricalDtype))
