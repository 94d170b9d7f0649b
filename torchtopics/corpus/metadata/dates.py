"""Cells as dates. A time keeps the clock on which it was written, whatever its zone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchtopics.corpus.metadata.cells import Doubt, sample_of
from torchtopics.corpus.text.languages import language_code
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import Series

DATE, UNIX, EXCEL = "date", "unix", "excel"


def _with_any_separator(*formats: str) -> list[str]:
    return [each.replace(" ", separator) for each in formats for separator in "-/. "]


# Formats that cannot be taken for each other, so that a column may mix them.
_CLEAR = [
    *_with_any_separator("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *_with_any_separator("%b %Y", "%Y %b", "%Y %m", "%m %Y"),
    *("%b-%y", "%b/%y", "%d%b%Y", "%d%b%y", "%b%Y", "%Y%b"),
]
# Of these, a column has one kind.
_DAY_FIRST = _with_any_separator("%d %m %Y", "%d %m %y")
_MONTH_FIRST = _with_any_separator("%m %d %Y", "%m %d %y")
_YEAR_FIRST = _with_any_separator("%y %m %d")

_TIME = re.compile(
    r"(?:(?<=\d)T|(?<!\d))(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r"(?:\s*(?P<half>[AaPp])\.?\s?[Mm]\b\.?)?"
    r"(?:\s*(?:Z|UTC|MSK|(?!OCT|SEPT)[A-Z]{1,4}T)\b)?(?:\s*[-+]\d\d?(?::?\d\d)?\b)?(?:\s*[(\[].*[)\]])?"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_FILLERS = "st nd rd th of the at er le à de del di um den uhr г года".split()  # noqa: SIM905
_DATE_WORDS = {"date", "datetime", "pubdate", "datum", "fecha", "timestamp"}
_TIME_WORDS = _DATE_WORDS | {
    "time", "created", "updated", "modified", "published", "posted", "day", "month", "utc", "epoch", "ts",
}  # fmt: skip
_YEARS = (1400, 2200)  # beyond these, four digits are something else
_LONGEST = 80  # characters of a date
_YEARS_AHEAD = 10  # that a year of two digits may lie
_UNIX_SECONDS = (1e8, 4e9)  # 1973 to 2096
_UNIX_SECONDS_IF_VAGUE = (9e8, 2.2e9)  # 1998 to 2039, under a name such as watch_time
_EXCEL_DAYS, _EXCEL_ORIGIN = (29_221, 60_000), "1899-12-30"  # from 1980; earlier ones may be R's or Stata's


class Dates(NamedTuple):
    values: "Series"
    doubt: Doubt | None = None


def _words_of_name(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def is_named_as_date(name: str) -> bool:
    return bool(_words_of_name(name) & _DATE_WORDS)


def are_dotted_months(name: str, cells: "Series") -> bool:
    """Such as 10.2019 or 2019.10 under a name that speaks of time. They look like numbers."""
    pattern = r"(?:0?[1-9]|1[0-2])\.(?:19|20)\d\d|(?:19|20)\d\d\.(?:0[1-9]|1[0-2])"
    return bool(_words_of_name(name) & _TIME_WORDS) and bool(cells.str.fullmatch(pattern).all())


@cache
def _calendar(language: str | None) -> tuple[re.Pattern[str], dict[str, str]]:
    """The words in a date, and what stands for each: a month's short English name, or a space."""
    from babel import Locale

    locales = [Locale("en"), Locale(language_code(language or "english"))]
    words = dict.fromkeys(_FILLERS, " ")
    for kind in "days", "months":  # the Spanish mar is both
        for contexts in (getattr(locale, kind).values() for locale in locales):
            for names in (widths[width] for widths in contexts for width in ("wide", "abbreviated")):
                for number, name in names.items():
                    words[name.lower().rstrip(".")] = _MONTHS[number - 1] if kind == "months" else " "
    words |= {"sept": "Sep", "mrz": "Mar"} | {f"q{n + 1}": _MONTHS[3 * n] for n in range(4)}
    words = {word: short for word, short in words.items() if not word[0].isdigit()}
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(rf"(?<![^\W\d])(?:{choices})(?![^\W\d])"), words


def _normalised(day: str, language: str | None) -> str:
    pattern, words = _calendar(language)
    day = pattern.sub(lambda match: words[match[0]], day.lower())
    day = re.sub(r"\s*[-'年月日년월일]\s*", "-", day)
    return re.sub(r"[.,]*[\s,][\s,.]*", " ", day).strip(" .-")


def _day_and_seconds(cell: str) -> tuple[str, float]:
    if not (clock := _TIME.search(cell)):
        return cell, 0.0
    hour, minute, second, half = clock.groups()
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return f"{cell[: clock.start()]} {cell[clock.end() :]}", 3600 * hours + 60 * int(minute) + float(
        second or 0
    )


def _days_and_times(cells: "Series") -> tuple["Series", "Series"]:
    """Each cell without its time, and that time."""
    import pandas as pd

    days, seconds = zip(*map(_day_and_seconds, cells), strict=True)
    times = (1e6 * np.array(seconds)).round().astype(np.int64).astype("m8[us]")
    return pd.Series(days, cells.index, object), pd.Series(times, cells.index)


def _in_its_century(dates: "Series") -> Dates:
    """Years of two digits lie in the past, unless the column only reaches a few years ahead."""
    import pandas as pd

    ahead = dates.dt.year - date.today().year
    if (ahead > _YEARS_AHEAD).any():
        return Dates(dates.mask(ahead > 0, dates - pd.DateOffset(years=100)))
    if (ahead > 1).any():
        year = dates.max().year
        return Dates(
            dates, Doubt(f"{year % 100} is taken for {year}, unless you write all four digits", DATE)
        )
    return Dates(dates)


def _read(days: "Series", formats: Sequence[str]) -> Dates:
    """Each by the first format that fits it."""
    import pandas as pd

    dates, has_century = pd.Series(pd.NaT, days.index, "M8[us]"), pd.Series(True, days.index)
    for each in formats:
        if not len(left := days[dates.isna()]):
            break
        found = pd.to_datetime(left, format=each, errors="coerce")
        if len(found := found[found.dt.year.between(*_YEARS)]):
            dates[found.index], has_century[found.index] = found, "%Y" in each
    placed = _in_its_century(dates[~has_century])
    return Dates(dates.where(has_century, placed.values), placed.doubt)


def _best_reading(days: "Series", day_first: bool | None) -> Dates:
    """The one that reads the most cells. Raises if another does as well, and differs."""
    orders = {True: [_DAY_FIRST], False: [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}[day_first]
    readings = [_read(days, [*_CLEAR, *order]) for order in orders]
    best = max(readings, key=lambda each: each.values.count())
    for other in readings:
        if other.values.count() == best.values.count() and not other.values.equals(best.values):
            example = days[other.values.notna() & (other.values != best.values)].iloc[0]
            raise Doubt(
                f"{example} could have the day or the month first (day_first)", "%d/%m/%Y", "%m/%d/%Y"
            )
    if day_first is not None:
        return best
    # 14.11.19 could be in 2014. That is likely only if it brings the column's dates closer together.
    by_year = _read(days, [*_CLEAR, *_YEAR_FIRST])
    if by_year.values.count() > best.values.count():
        return by_year if by_year.values.notna().all() else best
    is_rival = by_year.values.notna().all() and not days.str.contains(".", regex=False).any()
    if is_rival and by_year.values.max() - by_year.values.min() < (best.values.max() - best.values.min()) / 4:
        raise Doubt(f"{days.iloc[0]} could have the year first or last", "%y/%m/%d", "%d/%m/%y")
    return best


def _require_no_lookalikes(name: str, cells: "Series") -> None:
    """Seasons and version numbers."""
    years = cells.str.extract(r"^\d\d(\d\d)[-/](\d\d)$").astype(float)
    if ((years[0] + 1) % 100 == years[1]).all():
        raise Doubt(f"{cells.iloc[0]} could be a month or two years", "text", "%Y-%m")
    may_be_versions = cells.str.fullmatch(r"[1-9]\d?\.[1-9]\d?\.[1-9]\d").all() and cells.str.len().min() < 8
    if may_be_versions and not is_named_as_date(name):
        raise Doubt(f"{cells.iloc[0]} could be a date or a version", "text", "%d.%m.%y")


def _distinct_days(days: "Series", language: str | None) -> tuple["Series", np.ndarray]:
    """Normalised, and each cell's place among them."""
    import pandas as pd

    places, distinct = days.factorize()
    return pd.Series([_normalised(day, language) for day in distinct], dtype=object), places


def read_dates(cells: "Series", language: str | None, day_first: bool | None) -> Dates:
    """NaT where a cell is no date."""
    days, times = _days_and_times(cells)
    distinct, places = _distinct_days(days, language)
    by_day, doubt = _best_reading(distinct, day_first)
    return Dates(by_day.iloc[places].set_axis(cells.index) + times, doubt)


def _are_mostly_dates(cells: "Series", language: str | None) -> bool:
    sample = sample_of(cells)
    short = sample[sample.str.contains(r"\d\d") & (sample.str.len() <= _LONGEST)]
    if 2 * len(short) < len(sample):
        return False
    days, places = _distinct_days(_days_and_times(short)[0], language)
    found = _read(days, [*_CLEAR, *_DAY_FIRST, *_MONTH_FIRST, *_YEAR_FIRST]).values
    return bool(2 * found.iloc[places].count() >= len(sample))


def as_dates(name: str, cells: "Series", language: str | None, day_first: bool | None) -> Dates | None:
    """Of distinct, filled cells; None if most are no dates."""
    if not _are_mostly_dates(cells, language):
        return None
    _require_no_lookalikes(name, sample_of(cells))
    found = read_dates(cells, language, day_first)
    if len(odd := cells[found.values.isna()]):
        order = "" if day_first is None else f", with day_first={day_first}"
        raise Doubt(f"{odd.iloc[0]!r:.40} is not a date like the others{order}", DATE, "text")
    return found


def by_format(cells: "Series", stated: str, language: str | None) -> "Series":
    """NaT where it does not fit. It need not have the time, the very separators or the year's length."""
    import pandas as pd

    stated, weekday = stated.replace("%-", "%"), ""
    if re.search("%[UWV]", stated) and not re.search("%[aAwu]", stated):  # a week counts from its first day
        stated, weekday = f"{stated} %w", " 0" if "%U" in stated else " 1"
    try:
        datetime.strptime(datetime.now(UTC).strftime(stated), stated)
    except (ValueError, re.error) as error:
        raise InputError(f"column_types has {stated!r}, which is no format of dates ({error}).") from None

    def whole(cell: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.strptime(cell + weekday, stated).replace(tzinfo=None)
        return None

    days, times = _days_and_times(cells)
    order = re.sub(r"[-/., ]+", " ", stated.replace("%B", "%b"))
    formats = _with_any_separator(order.replace("%y", "%Y"), order.replace("%Y", "%y"))
    dates = pd.to_datetime(cells.map(whole))
    dates = _in_its_century(dates).values if "%y" in stated else dates
    if dates.isna().any() and not re.search("%[zZUWV]", stated):
        dates = dates.fillna(_read(days.map(lambda day: _normalised(day, language)), formats).values + times)
    return dates


def from_count(numbers: "Series", kind: str) -> "Series":
    """Of Excel's days, or of Unix's seconds or thousandths of them. Those are in UTC."""
    import pandas as pd

    numbers = numbers.astype(float)
    if kind == EXCEL:
        return pd.to_datetime(numbers, unit="D", origin=_EXCEL_ORIGIN, errors="coerce").dt.round("s")
    while numbers.median() > _UNIX_SECONDS[1]:
        numbers = numbers / 1000
    return pd.to_datetime(numbers, unit="s", errors="coerce").dt.round("ms")


def from_numbers(name: str, numbers: "Series") -> Dates | None:
    """For a column whose name speaks of time: 20190131, 201901, a Unix time, or Excel's count of days."""
    import pandas as pd

    known = numbers.dropna().astype(float)
    if not len(known) or known.abs().max() == float("inf") or not _words_of_name(name) & _TIME_WORDS:
        return None
    digits = {14: "%Y%m%d%H%M%S", 12: "%Y%m%d%H%M", 8: "%Y%m%d", 6: "%Y%m"}.get(len(f"{known.min():.0f}"))
    if digits and (known % 1 == 0).all():
        dates = pd.to_datetime(known.map("{:.0f}".format), format=digits, errors="coerce")
        if dates.dt.year.between(*_YEARS).all():
            return Dates(dates.reindex(numbers.index))
    seconds = _UNIX_SECONDS if is_named_as_date(name) else _UNIX_SECONDS_IF_VAGUE
    if any((known / unit).between(*seconds).all() for unit in (1, 1e3, 1e6, 1e9)):
        return Dates(from_count(numbers, UNIX))
    if not is_named_as_date(name) or known.max() <= _YEARS[1]:
        return None
    if known.between(*_EXCEL_DAYS).all():
        return Dates(from_count(numbers, EXCEL))
    raise Doubt(f"{known.max():.0f} may stand for a date", "number", "%Y%m%d", UNIX, EXCEL)
