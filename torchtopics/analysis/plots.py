"""Figures of the tables that ``effects`` and ``prevalence`` return."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.corpus.metadata.design import INTERCEPT
from torchtopics.corpus.metadata.variables import kind_of
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

Topics = int | str | Sequence[int | str] | None
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX"
_MOST_PANELS, _MOST_ROWS = 12, 40


def _plain(text: object, width: int = 42) -> str:
    """matplotlib would read a text between dollar signs as mathematics."""
    return "\n".join(textwrap.wrap(str(text), width, max_lines=2, placeholder="…")).replace("$", r"\$")


def _require_table(table: Any, column: str, source: str) -> None:
    if column not in getattr(table, "columns", ()) or table.empty:
        raise InputError(f"plot_{source} takes rows of the table that {source} returns.")


def _chosen(table: "DataFrame", topics: Topics, merit: Any, most: int) -> list[int]:
    """The numbers of the topics that are named, or else of the ``most`` with the largest merit."""
    if topics is None:
        return sorted(merit.nlargest(most).index)
    numbers = []
    for wanted in [topics] if np.isscalar(topics) else topics:  # type: ignore[union-attr]
        found = table["topic"][table["name" if isinstance(wanted, str) else "topic"] == wanted]
        if found.empty:
            raise InputError(f"The table has no topic {wanted!r}.")
        numbers += found.unique().tolist()
    if not numbers:
        raise InputError("topics lists no topic.")
    return numbers


def _points(panel: Any, values: Any, rows: "DataFrame", places: Any, style: int = 0, **options: Any) -> None:
    colour = _COLOURS[style % len(_COLOURS)]
    panel.hlines(places, 100 * rows["low"], 100 * rows["high"], color=colour, linewidth=1.4)
    panel.plot(100 * values, places, _MARKERS[style % len(_MARKERS)], color=colour, markersize=4.5, **options)


def plain_terms(terms: list[str]) -> list[str]:
    """Without the intercept and the parts of curves, which mean little alone."""
    return [each for each in terms if each != INTERCEPT and "bs(" not in each and "poly(" not in each]


def plot_effects(table: "DataFrame", term: str | None = None, topics: Topics = None) -> Any:
    """Estimates with their intervals, as a matplotlib figure with a panel for each term.

    Parameters
    ----------
    term : str, optional
        By default all but the intercept and the parts of curves, which ``plot_prevalence`` shows better.
    topics : numbers or names, optional
        By default all, or the 40 with the largest effects.
    """
    _require_table(table, "term", "effects")
    known = list(table["term"].unique())
    terms = [term] if term else (plain_terms(known) or known[1:] or known)[:_MOST_PANELS]
    if terms[0] not in known:
        raise InputError(f"The table has no term {term!r}. Its terms are: {', '.join(known)}.")
    first = table[table["term"] == terms[0]].set_index("topic")
    order = (
        first.loc[_chosen(table, topics, first["estimate"].abs(), _MOST_ROWS)].sort_values("estimate").index
    )
    figure, panels = new_figure(len(terms), 3, (3.6, 0.24 * len(order) + 0.8))
    figure.set_figwidth(3.6 * min(len(terms), 3) + 3)
    for place, (panel, name) in enumerate(zip(panels, terms, strict=True)):
        rows = table[table["term"] == name].set_index("topic").loc[order]
        panel.axvline(0, color="0.4", linewidth=0.8)
        _points(panel, rows["estimate"], rows, range(len(rows)))
        labels = [_plain(f"{each:.50} ({k})", 60) for k, each in rows["name"].items()]
        panel.set_yticks(range(len(rows)), labels if place % 3 == 0 else [""] * len(rows))
        panel.set(
            title=_plain(name), xlabel="Change in share (points), 95% interval", ylim=(-0.7, len(rows) - 0.3)
        )
    return figure


def _draw_trend(panel: Any, rows: "DataFrame", along: str, style: int, label: str) -> None:
    colour = _COLOURS[style % len(_COLOURS)]
    x, share, low, high = (rows[name].to_numpy() for name in (along, "share", "low", "high"))
    steps = np.diff(x)
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1 if len(x) > 8 else np.zeros(0, int)
    # No line crosses a gap in the data.
    for number, run in enumerate(np.split(np.arange(len(x)), gaps)):
        marks = {"marker": _MARKERS[style % len(_MARKERS)], "markersize": 2.5, "linewidth": 1.2}
        panel.plot(x[run], 100 * share[run], color=colour, label=None if number else label, **marks)
        band = x[run], 100 * low[run], 100 * high[run]
        if len(run) == 1 or np.isnan(low[run]).any():  # a band needs two intervals side by side
            panel.vlines(*band, color=colour, alpha=0.4)
        panel.fill_between(*band, color=colour, alpha=0.2, linewidth=0)


def plot_prevalence(table: "DataFrame", topics: Topics = None) -> Any:
    """Shares with their intervals, as a matplotlib figure with a panel for each topic.

    Dates and numbers make a trend, and groups make rows. Further columns make a series each.

    Parameters
    ----------
    topics : numbers or names, optional
        By default all, or the 12 whose shares vary most.
    """
    _require_table(table, "n_documents", "prevalence")
    by = list(table.columns[2 : list(table.columns).index("n_documents")])
    continuous = [name for name in by if kind_of(table[name]) != "groups" and table[name].nunique() > 2]
    along = (continuous or by)[-1]
    others = [name for name in by if name != along]
    series = table[others].astype(str).agg(", ".join, axis=1) if others else table["name"].str[:0]
    levels = table[along].drop_duplicates().sort_values().tolist()
    numbers = _chosen(table, topics, table.groupby("topic")["share"].std(ddof=0), _MOST_PANELS)
    figure, panels = new_figure(len(numbers), 3, (4.2, 2.7 if continuous else 0.22 * len(levels) + 1.1))
    for panel, topic in zip(panels, numbers, strict=True):
        own = table[table["topic"] == topic].sort_values(along)
        for style, label in enumerate(labels := series.unique()):
            rows = own[series[own.index] == label]
            if continuous:
                _draw_trend(panel, rows, along, style, _plain(label))
            else:
                places = np.array([levels.index(each) for each in rows[along]]) + 0.6 * (
                    (style + 0.5) / len(labels) - 0.5
                )
                _points(panel, rows["share"], rows, places, style, label=_plain(label))
        panel.set_title(_plain(f"{own['name'].iloc[0]} ({topic})"), fontsize=11)
        if continuous:
            panel.set(xlabel=_plain(along), ylabel="Share (%), 95% interval", ylim=(0, None))
            if kind_of(table[along]) == "dates":
                _mark_dates(panel)
        else:
            panel.set_yticks(range(len(levels)), [_plain(each, 30) for each in levels])
            panel.set(xlabel="Share (%), 95% interval", xlim=(0, None), ylim=(len(levels) - 0.5, -0.5))
            if kind_of(table[along]) != "groups":
                panel.set_ylabel(_plain(along))
    if others:
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
        )
    return figure


def _mark_dates(panel: Any) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    ticks = AutoDateLocator(minticks=3, maxticks=8)
    panel.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks))
