"""Documents divided by a column: into its groups, into periods, or into ranges of its numbers."""

from typing import TYPE_CHECKING

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.variables import kind_of, variable

if TYPE_CHECKING:
    from pandas import Series

PERIODS = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365, "decade": 3652}  # in days
_MOST_POINTS = 100  # of a trend, unless the user names the period
_FEWEST_DOCUMENTS, _FEWEST_CLUSTERS = 10, 5  # in an average period
_N_RANGES = 10


def _starts(dates: "Series", period: str) -> "Series":
    """The first day of each date's period."""
    import pandas as pd

    if period == "decade":
        return pd.to_datetime(pd.DataFrame({"year": dates.dt.year // 10 * 10, "month": 1, "day": 1}))
    return dates.dt.to_period(period[0].upper()).dt.start_time


def _usual_periods(dates: "Series", n_clusters: int) -> "Series":
    """By the shortest period that gives neither too many points nor too few documents for each."""
    most = min(_MOST_POINTS, max(min(len(dates) // _FEWEST_DOCUMENTS, n_clusters // _FEWEST_CLUSTERS), 2))
    candidates = [_starts(dates, period) for period in PERIODS]
    days = (dates.max() - dates.min()).days
    fitting = (
        starts
        for starts, length in zip(candidates, PERIODS.values(), strict=True)
        if starts.nunique() <= most and days / length <= _MOST_POINTS
    )
    return next(fitting, candidates[-1])


def grouping(corpus: Corpus, column: str, period: str | None, n_clusters: int) -> "Series":
    """Each document's group. A period goes by its first day, and a range of numbers by its mean."""
    import pandas as pd

    checks.one_of("period", period, (None, *PERIODS))
    values = variable(corpus, column)
    if kind_of(values) == "dates":
        return _usual_periods(values, n_clusters) if period is None else _starts(values, period)
    if kind_of(values) == "numbers" and values.nunique() > _MOST_POINTS:
        return values.groupby(pd.qcut(values, _N_RANGES, labels=False, duplicates="drop")).transform("mean")
    return values
