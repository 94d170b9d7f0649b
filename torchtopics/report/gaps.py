"""Whether a topic's share differs between groups or periods by more than chance would give.

The two whose intervals lie furthest apart are compared by Welch's test. Its p is multiplied by the number of
pairs, and then judged by the false discovery rate among the topics. Single periods are too noisy to show
a slow change, so a long trend is also tested in four eras, with each period as one observation.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special, stats

from torchtopics.analysis.regression import DISCOVERY, LEVEL, q_values, satterthwaite

if TYPE_CHECKING:
    from pandas import DataFrame

_UPPER = (1 + LEVEL) / 2
_MOST_FREEDOM = 1e4  # degrees, from which an interval is as good as a normal one
_N_ERAS, _FEWEST_PERIODS = 4, 3  # in an era


class _Groups(NamedTuple):
    """Each array is (K, G). A group without an interval has NaN."""

    labels: list[str]
    share: np.ndarray
    se: np.ndarray
    df: np.ndarray


def _of_table(table: "DataFrame", rows: np.ndarray, labels: list[str]) -> _Groups:
    """The degrees of freedom come from an interval's longer side, since the other may be cut at 0 or 1."""
    share, se, low, high = (
        table[name].to_numpy(float).reshape(table["topic"].nunique(), -1)[:, rows]
        for name in ("share", "se", "low", "high")
    )
    margins = np.maximum(high - share, share - low) / se.clip(1e-30)
    return _Groups(
        labels, share, se, special.stdtridf(_UPPER, margins.clip(stats.t.ppf(_UPPER, _MOST_FREEDOM)))
    )


def _eras(periods: _Groups) -> _Groups:
    eras = np.array_split(np.arange(len(periods.labels)), _N_ERAS)
    share = np.column_stack([periods.share[:, era].mean(axis=1) for era in eras])
    se = np.column_stack([stats.sem(periods.share[:, era], axis=1) for era in eras])
    labels = [f"{periods.labels[era[0]]} to {periods.labels[era[-1]]}" for era in eras]
    return _Groups(labels, share, se, np.broadcast_to([len(era) - 1.0 for era in eras], se.shape))


def _clearest(groups: _Groups) -> tuple[np.ndarray, list[list[tuple[str, float]]]]:
    """Each topic's p, and its two groups with their percentages, the higher first."""
    margins, topics = groups.se * stats.t.ppf(_UPPER, groups.df), np.arange(len(groups.share))
    one = np.nan_to_num(groups.share - margins, nan=-np.inf).argmax(axis=1)
    highs = np.nan_to_num(groups.share + margins, nan=np.inf)
    highs[topics, one] = np.inf
    pairs = np.column_stack([one, highs.argmin(axis=1)])
    share, se, df = (np.take_along_axis(each, pairs, axis=1).T for each in groups[1:])
    variance, freedom = satterthwaite(*zip(se**2, df, strict=True))
    n_known = np.isfinite(margins).sum(axis=1)
    p = 2 * stats.t.sf(abs(share[0] - share[1]) / np.sqrt(variance), freedom) * n_known * (n_known - 1) / 2
    named = [
        [(groups.labels[g], round(100 * float(groups.share[k, g]), 2)) for g in pairs[k]] for k in topics
    ]
    return np.where(n_known > 1, p, np.nan), [sorted(pair, key=lambda each: -each[1]) for pair in named]


def clearest_gaps(
    table: "DataFrame", rows: np.ndarray, labels: list[str], is_trend: bool
) -> list[dict[str, Any] | None]:
    """For each topic of a table of shares, among these of its rows. With under two intervals it is None."""
    groups = _of_table(table, rows, labels)
    has_eras = is_trend and len(labels) >= _N_ERAS * _FEWEST_PERIODS
    tests = [_clearest(groups), *([_clearest(_eras(groups))] if has_eras else [])]
    by_test = np.array([p for p, _ in tests])
    p, clearer = (
        (len(tests) * np.fmin.reduce(by_test)).clip(max=1),
        np.nan_to_num(by_test, nan=np.inf).argmin(axis=0),
    )
    q = p if np.isnan(p).all() else q_values(p)
    return [
        None if np.isnan(q[k]) else {"pair": tests[test][1][k], "isClear": bool(q[k] < DISCOVERY)}
        for k, test in enumerate(clearer)
    ]
