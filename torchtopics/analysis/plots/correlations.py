"""Topics' correlations, as a coloured matrix."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.plots import parts
from torchtopics.analysis.plots.parts import Topics, plain
from torchtopics.analysis.questions.correlations import both_ways
from torchtopics.analysis.regression import DISCOVERY

if TYPE_CHECKING:
    from pandas import DataFrame


def plot_correlations(table: "DataFrame", topics: Topics = None, *, title: str | None = None) -> Any:
    """With topics that come together side by side. By default it has the 40 with the largest correlations."""
    parts.require_table(table, "correlation", "correlations")
    pairs = both_ways(table)
    merit = pairs["correlation"].abs().groupby(pairs["topic"]).max()
    numbers = np.unique(parts.chosen(pairs, topics, merit, parts.MOST_ROWS))

    def matrix(column: str) -> np.ndarray:
        whole = pairs.pivot(index="topic", columns="other", values=column)
        return np.asarray(whole.reindex(index=numbers, columns=numbers))

    if len(numbers) > 2:
        distances = 1 - np.nan_to_num(matrix("correlation"))[np.triu_indices(len(numbers), 1)]
        numbers = numbers[leaves_list(linkage(distances, "average", optimal_ordering=True))]
    values, side = matrix("correlation"), 0.24 * len(numbers) + 1
    figure, (panel,) = new_figure(size=(side + 4.5, side))
    limit = max(abs(np.nan_to_num(values)).max(), 0.1)
    figure.colorbar(
        panel.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit), label="Correlation", shrink=0.7
    )
    panel.plot(*np.nonzero(matrix("q") < DISCOVERY), ".", color="black", markersize=4)
    names = pairs.groupby("topic")["name"].first()
    panel.set_yticks(range(len(numbers)), [plain(f"{names[each]:.50} ({each})", 60) for each in numbers])
    panel.set_xticks(range(len(numbers)), numbers, fontsize=8)
    panel.grid(False)
    note = f"Beyond what summing to one explains. A dot passes a false discovery rate of {DISCOVERY:.0%}."
    choice = parts.choice_in_words(pairs, topics, numbers.tolist(), "with the largest correlations")
    return parts.finish(figure, table, title, [note, choice])
