"""Documents divided by columns: into their groups, into periods, or into ranges of their numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.variables import kind_of, variable
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

PERIODS = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365, "decade": 3652}  # in days
_MOST_POINTS = 100  # of a trend, unless the user names the period
FEW_PERIODS = 12  # where each needs many documents
_FEWEST_DOCUMENTS = 10  # in an average period
_N_RANGES, MOST_GROUPS = 10, 2000
_LARGEST_EXACT = 2**53  # integer, as a float
# The tables' own columns. One of the metadata that has such a name gets an underscore.
_TAKEN = {
    "topic", "name", "share", "se", "low", "high", "n_documents", "period", "band", "cluster", "n_clusters",
    "word", "words", "count", "rate", "log_ratio", "p", "q", "gap", "gap_low", "gap_high", "against",
    "typical_id", "typical_text", "term", "correlation",
}  # fmt: skip


def heading(column: str) -> str:
    return f"{column}_" if column in _TAKEN else column


def period_starts(dates: "Series", period: str) -> "Series":
    """The first day of each date's period."""
    import pandas as pd

    if period == "decade":
        return pd.to_datetime(pd.DataFrame({"year": dates.dt.year // 10 * 10, "month": 1, "day": 1}))
    return dates.dt.to_period(period[0].upper()).dt.start_time


def _usual_period(dates: "Series", most_points: int) -> str:
    """The shortest that gives neither too many points nor too few documents for each."""
    most, days = min(most_points, max(len(dates) // _FEWEST_DOCUMENTS, 2)), (dates.max() - dates.min()).days
    short_enough = [period for period, length in PERIODS.items() if days / length <= _MOST_POINTS]
    period = next(
        (period for period in short_enough if period_starts(dates, period).nunique() <= most), "decade"
    )
    starts = period_starts(dates, period)  # dates that are all the first of January are years, and not months
    return next(each for each in reversed(PERIODS) if (period_starts(dates, each) == starts).all())


def _in_ranges(values: "Series") -> "Series":
    """The mean of each one's range. A value that would fill a range, such as 0 likes, is one of its own."""
    counts = values.value_counts()
    common = counts.index[counts >= len(values) / _N_RANGES].sort_values()
    others = values[~values.isin(common)]
    quantiles = (others.rank(method="min") - 1) * max(_N_RANGES - len(common), 2) // len(others)
    ranges = others.groupby([quantiles, common.searchsorted(others)])
    if values.abs().max() > _LARGEST_EXACT:  # their means could be equal
        return values.mask(~values.isin(common), ranges.transform("min").reindex(values.index, fill_value=0))
    return ranges.transform("mean").astype(float).reindex(values.index).fillna(values.astype(float))


def group_names(values: "Series", period: str | None) -> list[str]:
    """As people write them, such as "1990s" or "2021 Q3"."""
    if kind_of(values) != "dates":
        return [f"{each:g}" if isinstance(each, float) else str(each) for each in values]
    if period == "quarter":
        return [f"{each.year} Q{each.quarter}" for each in values]
    forms = {"decade": "%Ys", "year": "%Y", "month": "%Y-%m"}
    return list(values.dt.strftime(forms.get(period or "", "%Y-%m-%d")))


def period_of(table: "DataFrame") -> str | None:
    return str(table["period"].iloc[0]) if "period" in table and len(table) else None


def trend_column(groups: "DataFrame") -> str | None:
    """The last column that holds more than two dates or numbers."""
    found = [name for name, values in groups.items() if kind_of(values) != "groups" and values.nunique() > 2]
    return found[-1] if found else None


class Groups:
    """Of these ``rows`` of a corpus. A period goes by its first day, and a range of numbers by its mean.

    Attributes
    ----------
    table : a row for each group, in order, with ``n_documents``
    numbers : each row's group
    period : the one in force, if a column holds dates
    """

    def __init__(
        self,
        corpus: Corpus,
        rows: np.ndarray,
        by: str | Sequence[str],
        period: str | None,
        most_points: int = _MOST_POINTS,
    ) -> None:
        import pandas as pd

        self.columns = [by] if isinstance(by, str) else list(by) if np.iterable(by) else []
        if not self.columns or not all(isinstance(each, str) for each in self.columns):
            raise InputError(f"by must name a column of the metadata, or list several; not {by!r:.60}.")
        checks.one_of("period", period, (None, *PERIODS))
        self.period, self.about = period, " + ".join(self.columns)
        divided = {heading(name): self._divided(variable(corpus, name), most_points) for name in self.columns}
        if period is not None and not any(kind_of(values) == "dates" for values in divided.values()):
            raise InputError(f"period={period} would do nothing, since {self.about} holds no dates.")
        groups = pd.DataFrame(divided).iloc[rows].groupby(list(divided), observed=True)
        if groups.ngroups > MOST_GROUPS:
            raise InputError(
                f"{self.about} makes {groups.ngroups:,} groups, and the limit is {MOST_GROUPS:,}."
            )
        self.table = groups.size().rename("n_documents").reset_index()
        self.numbers: np.ndarray = groups.ngroup().to_numpy()

    def _divided(self, values: "Series", most_points: int) -> "Series":
        if kind_of(values) == "dates":
            self.period = self.period or _usual_period(values, most_points)
            return period_starts(values, self.period)
        if kind_of(values) == "numbers" and values.nunique() > most_points:
            return _in_ranges(values)
        return values

    def __len__(self) -> int:
        return len(self.table)

    @property
    def described(self) -> dict[str, object]:
        """As columns of a table."""
        return {"period": self.period} if self.period else {}

    def members(self) -> list[np.ndarray]:
        """Places among the rows, for each group."""
        ends = np.cumsum(self.table["n_documents"].to_numpy())
        return np.split(np.argsort(self.numbers, kind="stable"), ends[:-1])
