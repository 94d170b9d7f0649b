"""A table's cells: any value as text, and a column of texts as the numbers or dates that it spells."""

import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torchtopics.corpus.text.settings import is_missing

if TYPE_CHECKING:
    from pandas import Series

logger = logging.getLogger(__name__)

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "null", "NULL")  # among numbers or dates
_NUMBER = r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?"  # 007 and longer numbers are names
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|\d{{4}}-(?:0[1-9]|1[0-2])"
_YEAR_LAST = rf"(\d\d?)[-/.](\d\d?)(?:[-/.]\d{{4}}|[-/]\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_IN_WORDS = rf"(?i){_WEEKDAY}(?:(?:\d\d?\w?\w?[- ])?{_MONTH}.*\b\d{{4}}\b.*|\d\d?-{_MONTH}-\d\d)"


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, dict) or is_missing(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _all_match(pattern: str, values: Sequence[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, values))


def _order_of_day(name: str, values: Sequence[str], day_first: bool | None) -> bool | None:
    """Whether the day comes first; None, with a warning, if the column does not settle it."""
    parts = [(int(match[1]), int(match[2])) for each in values if (match := re.fullmatch(_YEAR_LAST, each))]
    months_last, months_first = (all(pair[i] <= 12 for pair in parts) for i in (1, 0))
    possible = [order for order, fits in ((True, months_last), (False, months_first)) if fits]
    if day_first in possible:
        return day_first
    if day_first is None and (len(possible) == 1 or (possible and all(a == b for a, b in parts))):
        return possible[0]
    if day_first is None and possible:
        problem = "could have the day or the month first. Set day_first=true or false"
    else:
        problem = "do not all have the day in the same place" + (
            f" as day_first={day_first}" if possible else ""
        )
    logger.warning(f"The column {name!r} stays text: its dates, such as {values[0]}, {problem}.")
    return None


def as_dates(name: str, texts: "Series", day_first: bool | None) -> "Series | None":
    """None unless every filled cell is a date. Times with an offset become UTC."""
    import pandas as pd

    texts = texts.astype(object).where(texts.notna(), "").str.strip()
    values = [each for each in texts.unique() if each not in _MISSING]
    if not values or not _all_match(f"{_IN_WORDS}|{_YEAR_LAST}|{_YEAR_FIRST}", values):
        return None
    year_last = [each for each in values if re.fullmatch(_YEAR_LAST, each)]
    order = _order_of_day(name, year_last, day_first) if year_last else False
    if order is None:
        return None
    others = [each for each in values if not re.fullmatch(_YEAR_LAST, each)]
    parts = [
        pd.to_datetime(pd.Series(part, part), format="mixed", dayfirst=day_leads, utc=True, errors="coerce")
        for part, day_leads in ((year_last, order), (others, False))
        if part
    ]
    dates = pd.concat(parts)
    if dates.isna().any():
        logger.warning(f"The column {name!r} stays text, since {dates.index[dates.isna()][0]} is no date.")
        return None
    return texts.map(dates.dt.tz_localize(None))


def _warn_if_nearly_numbers(name: str, values: list[str]) -> None:
    odd = [each for each in values if not re.fullmatch(rf"{_NUMBER}|\d+", each)]
    if odd and (2 * len(odd) < len(values) or _all_match(r"[-+]?\d*,\d+|[-+]?[\d,]+\.\d\d?", odd)):
        logger.warning(f"The column {name!r} stays text, since {odd[0]!r:.40} is not a plain number.")


def typed(name: str, cells: Sequence[str], day_first: bool | None) -> "Series":
    """Numbers or dates if all filled cells are; otherwise the texts as they were typed."""
    import pandas as pd

    texts = pd.Series(list(cells))
    values = [each for each in map(str.strip, texts.unique()) if each not in _MISSING]
    if values and _all_match(_NUMBER, values):
        return pd.to_numeric(texts.str.strip(), errors="coerce")
    dates = as_dates(name, texts, day_first)
    if dates is None:
        _warn_if_nearly_numbers(name, values)
    return texts if dates is None else dates
