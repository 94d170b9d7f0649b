"""The map of the documents."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.analysis.plots.parts import plain, require_table

if TYPE_CHECKING:
    from pandas import DataFrame

_REACH = 0.02  # of the pointer, as a share of the map's side


def _show_on_hover(figure: Any, panel: Any, table: "DataFrame") -> None:
    points = table[["x", "y"]].to_numpy()
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6"}
    note = panel.annotate(
        "", (0, 0), (0, 10), textcoords="offset points", bbox=box, fontsize=8, visible=False
    )
    note.set_in_layout(False)

    def follow(event: Any) -> None:
        pointer = (event.xdata, event.ydata) if event.inaxes is panel else (np.inf, np.inf)
        distances = np.linalg.norm(points - pointer, axis=1)
        row = table.iloc[distances.argmin()]
        note.xy = row["x"], row["y"]
        note.set(
            text=f"{plain(row['name'], 60, 1)}\n{plain(row['text'], 60, 4)}", visible=distances.min() < _REACH
        )
        note.set(horizontalalignment="right" if row["x"] > 0.5 else "left")
        figure.canvas.draw_idle()

    figure.canvas.mpl_connect("motion_notify_event", follow)


def plot_document_map(table: "DataFrame", *, title: str | None = None, ax: Any = None) -> Any:
    """The documents of ``document_map``, coloured by theme, or by topic if there are no themes.

    Given the ``ax`` of a window, such as ``plt.gca()``, it draws there, and the pointer shows a text.
    """
    from matplotlib import colormaps

    require_table(table, "x", "document_map")
    number, name = ("theme", "theme_name") if "theme" in table else ("topic", "name")
    panel = ax or new_figure(1, 1, (10.5, 6.7))[1][0]
    figure = panel.figure
    pairs = [tuple(each[:3]) for each in colormaps["tab20"](range(20))]
    colours = [each for each in (*pairs[::2], *pairs[1::2]) if len(set(each)) > 1]  # without the greys
    largest = table[number].value_counts().index[: len(colours)]
    for group, colour in zip(largest, colours, strict=False):
        own = table[table[number] == group]
        panel.scatter(
            own["x"], own["y"], 12, [colour], linewidths=0, label=" " + plain(own[name].iloc[0], 40, 1)
        )
    if len(others := table[~table[number].isin(largest)]):
        panel.scatter(others["x"], others["y"], 12, "0.75", linewidths=0, label=f" Other {number}s", zorder=0)
    panel.set_axis_off()
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=2.2, handletextpad=0)
    figure.supxlabel(
        f"Each of the {len(table):,} dots is a document, and similar ones lie near each other.", fontsize=9
    )
    if title:
        figure.suptitle(plain(title, 90))
    _show_on_hover(figure, panel, table)
    return figure
