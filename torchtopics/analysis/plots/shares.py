"""Shares, as found or as predicted, with a panel for each topic."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.groups import group_names, period_of, trend_column
from torchtopics.analysis.plots import parts
from torchtopics.analysis.plots.parts import COLOURS, Labels, Topics, plain, renamed
from torchtopics.corpus.metadata.variables import kind_of
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_SHARE, _BOUNDED = "Share (%), 95% interval", ["share", "low", "high"]
_MOST_DECADES = 6  # that are labelled
_BORROWED = {
    "trend": "Where a period has under five clusters, the interval's width comes from nearby periods.",
    "other groups": "Where a group has one cluster, the interval's width comes from the other groups.",
}


def borrowed_in_words(table: "DataFrame") -> str:
    return " ".join(note for band, note in _BORROWED.items() if band in set(table.get("band", ())))


def _draw_trend(panel: Any, x: np.ndarray, values: "DataFrame", style: int, **marks: Any) -> None:
    """No line crosses a gap in the data."""
    colour, (share, low, high), steps = COLOURS[style % len(COLOURS)], 100 * values.to_numpy().T, np.diff(x)
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1 if len(x) > 8 else np.zeros(0, int)
    for run in np.split(np.arange(len(x)), gaps):
        panel.plot(x[run], share[run], color=colour, linewidth=1.2, markersize=2.5, **marks)
        band = x[run], low[run], high[run]
        if len(run) == 1 or np.isnan(low[run]).any():  # a band needs two intervals side by side
            panel.vlines(*band, color=colour, alpha=0.4)
        panel.fill_between(*band, color=colour, alpha=0.2, linewidth=0)


def _mark_dates(panel: Any, dates: "Series", period: str | None) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if period == "decade":
        starts = dates.drop_duplicates().sort_values()
        starts = starts.iloc[:: -(-len(starts) // _MOST_DECADES)]
        panel.set_xticks(starts, group_names(starts, period))
    elif kind_of(dates) == "dates":
        ticks = AutoDateLocator(minticks=3, maxticks=8)
        panel.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks))


def _series(table: "DataFrame", columns: list[str], labels: Labels) -> "Series":
    """The name of each row's series."""
    import pandas as pd

    names, period = [], period_of(table)
    for column in columns:
        names.append([renamed(each, labels) for each in group_names(table[column], period)])
    joined = [", ".join(row) for row in zip(*names, strict=True)]
    return pd.Series(joined if columns else "", table.index)


def _largest(table: "DataFrame", keys: "Series", most: int, what: str, notes: list[str]) -> "DataFrame":
    """The rows of the keys that have the most documents. If any is left out, ``notes`` gets a line."""
    sizes = table["n_documents"].groupby(keys, observed=True).sum()
    if len(sizes) > most:
        notes.append(f"The {most} largest of {len(sizes):,} {what} are shown.")
    return table[keys.isin(sizes.nlargest(most).index)]


def plot_prevalence(
    table: "DataFrame",
    topics: Topics = None,
    *,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Labels = None,
) -> Any:
    """Shares with their intervals, as a matplotlib figure with a panel for each topic.

    Dates and numbers make a trend, and groups make rows, of which the 40 largest are shown. Further
    columns make a series each, up to seven.

    Parameters
    ----------
    topics : numbers or names, optional
        By default all, or the 12 whose shares vary most.
    labels : dict, optional
        Your own name for each group.
    """
    parts.require_table(table, "n_documents", "prevalence")
    table, period, notes = table.reset_index(drop=True), period_of(table), [borrowed_in_words(table)]
    by = list(table.columns[2 : list(table.columns).index("n_documents")])
    trend = trend_column(table[by])
    along = trend or by[-1]
    others = [name for name in by if name != along]
    numbers = parts.chosen(table, topics, table.groupby("topic")["share"].std(ddof=0), parts.MOST_PANELS)
    notes.append(parts.choice_in_words(table, topics, numbers, "whose shares vary most"))
    table = table[table["topic"].isin(numbers)]
    series = _series(table, others, labels)
    table = _largest(table, series, len(COLOURS), "series", notes)
    table = table if trend else _largest(table, table[along], parts.MOST_ROWS, "groups", notes)
    levels, styles = table[along].drop_duplicates().sort_values(), series[table.index].unique()
    about = f"{along}, by {period}" if period and kind_of(levels) == "dates" else along

    figure, panels = new_figure(len(numbers), 3, (4.2, 2.7 if trend else 0.22 * len(levels) + 1.1))
    for panel, topic in zip(panels, numbers, strict=True):
        own = table[table["topic"] == topic].sort_values(along)
        for style, label in enumerate(styles):
            rows, name = own[series[own.index] == label], plain(label, 20)
            if trend:
                x = rows[along].to_numpy()
                _draw_trend(panel, x, rows[_BOUNDED], style, marker=parts.MARKERS[style], label=name)
            else:
                places = np.flatnonzero(levels.isin(rows[along])) + 0.6 * ((style + 0.5) / len(styles) - 0.5)
                parts.draw_points(panel, 100 * rows[_BOUNDED], places, style, label=name)
        panel.set_title(parts.topic_title(own), fontsize=11)
        if trend:
            panel.set(xlabel=plain(xlabel or about), ylabel=plain(ylabel or _SHARE), ylim=(0, None))
            _mark_dates(panel, levels, period if kind_of(levels) == "dates" else None)
        else:
            panel.set_yticks(
                range(len(levels)), [plain(renamed(each, labels), 30) for each in group_names(levels, period)]
            )
            panel.set(xlabel=plain(xlabel or _SHARE), xlim=(0, None), ylim=(len(levels) - 0.5, -0.5))
            panel.set_ylabel(plain(ylabel or ("" if kind_of(levels) == "groups" else about)))
    if others:
        parts.add_legend(figure, panels)
    return parts.finish(figure, table, title, notes)


def plot_predictions(
    table: "DataFrame",
    topics: Topics = None,
    *,
    gap: bool = False,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Labels = None,
) -> Any:
    """Each group's curve with its band or, with ``gap``, its difference from the first group's.

    The other arguments are those of ``plot_prevalence``. The first seven groups are shown.
    """
    parts.require_table(table, "share", "predictions")
    *by, over = table.columns[2 : list(table.columns).index("share")]
    if gap and not by:
        raise InputError("A gap is between groups. Give predictions a column as by.")
    table, columns = table.reset_index(drop=True), ["gap", "gap_low", "gap_high"] if gap else _BOUNDED
    series = _series(table, by, labels)
    styles, against = series.unique(), f", against {_series(table, ['against'], labels)[0]}" if gap else ""
    notes = [f"The first {len(COLOURS)} of {len(styles)} groups are shown."] * (len(styles) > len(COLOURS))
    numbers = parts.chosen(table, topics, table.groupby("topic")[columns[0]].std(ddof=0), parts.MOST_PANELS)
    notes.append(parts.choice_in_words(table, topics, numbers, "whose curves vary most"))
    figure, panels = new_figure(len(numbers), 3, (4.2, 2.7))
    for panel, topic in zip(panels, numbers, strict=True):
        own = table[table["topic"] == topic]
        for style, label in enumerate(styles[: len(COLOURS)]):
            if len(rows := own[series[own.index] == label].dropna(subset=columns[0])):
                _draw_trend(
                    panel, rows[over].to_numpy(), rows[columns], style, label=plain(label + against, 20, 3)
                )
        usual = "Gap (points), 95% interval" if gap else "Predicted share (%)"
        panel.set(
            xlabel=plain(xlabel or over), ylabel=plain(ylabel or usual), ylim=(None if gap else 0, None)
        )
        panel.set_title(parts.topic_title(own), fontsize=11)
        panel.axhline(0, color="0.4", linewidth=0.8)
        _mark_dates(panel, table[over], None)
    if by:
        parts.add_legend(figure, panels)
    return parts.finish(figure, table, title, notes)
