"""The tree of topics, coloured by theme."""

from typing import Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.plots.parts import COLOURS, plain
from torchtopics.fitted.applied import require_model
from torchtopics.fitted.model import FittedModel
from torchtopics.taxonomy.topics import taxonomy_of

_MOST_LEAVES, _ROW_INCHES = 100, 0.2


def _leaves(model: FittedModel, n: int) -> dict[int, str]:
    """The labels of ``n`` branches, by their lowest topics, from top to bottom."""
    taxonomy, shares, labels = taxonomy_of(model), model.fit_.shares(), {}
    for group, name in zip(taxonomy.tree.groups(n), taxonomy.theme_names(n), strict=True):
        about = f"{len(group)} topics" if len(group) > 1 else f"{group[0]}"
        mark = f", {taxonomy.marks[group[0]]}" if len(group) == 1 and taxonomy.marks[group[0]] else ""
        labels[group[0]] = f"{plain(name, 44, 1)} ({about}{mark})  {shares[group].sum():.1%}"
    return {topic: labels[topic] for topic in taxonomy.tree.leaves if topic in labels}


def plot_tree(model: FittedModel, *, title: str | None = None) -> Any:
    """How the topics join into themes, with their shares of the training documents.

    A model of over 100 topics is shown as 100 branches.
    """
    tree, themes = taxonomy_of(require_model(model)).tree, model.topic_themes_
    n_leaves = min(model.n_topics_, max(_MOST_LEAVES, tree.n_themes))
    leaves = _leaves(model, n_leaves)
    figure, (panel,) = new_figure(1, 1, (11, _ROW_INCHES * n_leaves + 0.9))
    colours = [COLOURS[place % len(COLOURS)] for place in range(tree.n_themes)]
    colour_of = dict(zip(dict.fromkeys(themes[list(leaves)]), colours, strict=True))

    tips = {topic: (float(n_leaves), float(row)) for row, topic in enumerate(leaves)}
    for n_left, (low, high) in zip(
        range(n_leaves - 1, 0, -1), tree.joins[model.n_topics_ - n_leaves :], strict=True
    ):
        (x_low, y_low), (x_high, y_high), x = tips[low], tips.pop(high), n_left + 0.5
        colour = colour_of[themes[low]] if n_left >= tree.n_themes else "0.6"
        panel.plot([x_low, x, x, x_high], [y_low, y_low, y_high, y_high], color=colour, linewidth=1.3)
        tips[low] = x, (y_low + y_high) / 2

    panel.set_yticks(range(n_leaves), list(leaves.values()), fontsize=9)
    panel.yaxis.tick_right()
    for label, topic in zip(panel.get_yticklabels(), leaves, strict=True):
        label.set_color(colour_of[themes[topic]])
    left, shares = panel.secondary_yaxis("left"), np.bincount(themes, model.fit_.shares())
    middles = [np.flatnonzero(themes[list(leaves)] == theme).mean() for theme in range(tree.n_themes)]
    names = [
        f"{plain(name, 34, 1)}  {share:.0%}" for name, share in zip(model.theme_names_, shares, strict=True)
    ]
    left.set_ticks(middles, names, fontsize=10, fontweight="bold")
    for theme, label in enumerate(left.get_yticklabels()):
        label.set_color(colour_of[theme])

    ticks = sorted({tree.n_themes, *(each for each in (2, 5, 20, 50) if each < n_leaves)})
    panel.set(
        xscale="log", xlim=(1.3, max(n_leaves, 2)), ylim=(n_leaves - 0.4, -0.6), xlabel="Number of themes"
    )
    panel.set_xticks(ticks, list(map(str, ticks)))
    panel.axvline(tree.n_themes, color="0.3", linewidth=0.8, linestyle=":")
    panel.minorticks_off()
    panel.grid(False)
    panel.spines["left"].set_visible(False)
    left.spines["left"].set_visible(False)
    for axes in panel, left:
        axes.tick_params(axis="y", length=0)
    if title:
        figure.suptitle(plain(title, 90))
    return figure
