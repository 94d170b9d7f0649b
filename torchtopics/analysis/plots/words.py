"""The words that set groups apart within a topic, and each group's commonest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.groups import group_names, period_of
from torchtopics.analysis.plots import parts
from torchtopics.analysis.plots.parts import Labels, Topics, plain, renamed
from torchtopics.analysis.regression import DISCOVERY

if TYPE_CHECKING:
    from pandas import DataFrame

_N_WORDS, _MOST_LISTS = 10, 4


def most_distinct(table: "DataFrame", n: int) -> "DataFrame":
    """Of a table of ``wording``: for each topic, the surest rows in which a group favours a word."""
    favoured = table[table["log_ratio"] >= 0].sort_values(["p", "log_ratio"], ascending=[True, False])
    return favoured.groupby("topic").head(n)


def plot_wording(
    table: "DataFrame",
    topics: Topics = None,
    *,
    title: str | None = None,
    xlabel: str = "Log ratio to the other groups, 95% interval",
    labels: Labels = None,
) -> Any:
    """For each topic, the ten words that a group most surely favours. Those that could be chance are grey.

    By default it shows the 12 topics with the surest words. ``labels`` gives groups your own names.
    """
    parts.require_table(table, "log_ratio", "wording")
    shown = most_distinct(table, _N_WORDS)
    numbers = parts.chosen(
        shown, topics, -np.log(shown["p"]).groupby(shown["topic"]).sum(), parts.MOST_PANELS
    )
    figure, panels = new_figure(len(numbers), 3, (4.6, 3.0))
    for panel, topic in zip(panels, numbers, strict=True):
        rows = shown[shown["topic"] == topic].sort_values([table.columns[3], "p"])
        groups, is_found = group_names(rows.iloc[:, 3], period_of(table)), (rows["q"] < DISCOVERY).to_numpy()
        for kept, colour in (is_found, parts.COLOURS[0]), (~is_found, "0.7"):
            panel.hlines(np.flatnonzero(kept), rows["low"][kept], rows["high"][kept], color=colour)
            panel.plot(rows["log_ratio"][kept], np.flatnonzero(kept), "o", color=colour, markersize=4.5)
        names = [
            f"{renamed(group, labels):.18}: {word:.22}"
            for group, word in zip(groups, rows["word"], strict=True)
        ]
        panel.set_yticks(range(len(rows)), list(map(plain, names)))
        panel.axvline(0, color="0.4", linewidth=0.8)
        panel.set(ylim=(_N_WORDS - 0.5, -0.5))
        panel.set_xlabel(plain(xlabel, 30), fontsize=9)
        panel.set_title(parts.topic_title(rows), fontsize=11)
    note = f"Blue words pass a false discovery rate of {DISCOVERY:.0%}. Grey ones could be chance."
    choice = parts.choice_in_words(table, topics, numbers, "whose wording differs most clearly")
    return parts.finish(figure, table, title, [note, choice])


def plot_top_words(
    table: "DataFrame", topics: Topics = None, *, title: str | None = None, labels: Labels = None
) -> Any:
    """A line of words for each group, or for 40 that are evenly spaced. By default for four topics."""
    parts.require_table(table, "words", "top_words")
    numbers = parts.chosen(table, topics, -table.groupby("topic")["topic"].first(), _MOST_LISTS)
    all_groups = int(table["topic"].value_counts()[numbers].max())
    n_groups = min(all_groups, parts.MOST_ROWS)
    figure, panels = new_figure(len(numbers), 1, (9, 0.24 * n_groups + 0.5))
    for panel, topic in zip(panels, numbers, strict=True):
        rows = table[table["topic"] == topic]
        rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, n_groups).round().astype(int))]
        for place, words in enumerate(rows["words"]):
            panel.text(0.01, place, plain(", ".join(words), 105, 1), va="center", fontsize=9, clip_on=True)
        groups = group_names(rows.iloc[:, 2], period_of(table))
        panel.set_yticks(range(len(rows)), [plain(renamed(each, labels), 24, 1) for each in groups])
        panel.set(xticks=[], ylim=(n_groups - 0.5, -0.5), title=parts.topic_title(rows))
        panel.grid(False)
        panel.spines["bottom"].set_visible(False)
    notes = [f"{n_groups} of {all_groups:,} groups are shown, evenly spaced."] * (n_groups < all_groups)
    notes.append(parts.choice_in_words(table, topics, numbers, "with the lowest numbers"))
    return parts.finish(figure, table, title, notes)
