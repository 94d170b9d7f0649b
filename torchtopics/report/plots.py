"""Line plots. They use matplotlib's object interface, which needs no display and no global state."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def new_figure(
    n_panels: int = 1, n_columns: int = 4, size: tuple[float, float] = (4.2, 3.3)
) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    figure = Figure(
        figsize=(max(size[0] * n_columns, 6), size[1] * n_rows + 0.5), dpi=100, layout="constrained"
    )
    panels = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, panels


def mark_values(panel: Any, values: Sequence[float]) -> None:
    """Ticks at the values tried, on a logarithmic axis if they span a factor of ten."""
    values = sorted(set(values))
    if values[0] > 0 and values[-1] >= 10 * values[0]:
        panel.set_xscale("log")
        panel.minorticks_off()
    panel.set_xticks(values, [f"{value:g}" for value in values])


def search_figure(table: list[dict[str, Any]], metric: str, best: dict[str, Any]) -> Any:
    figure, (panel,) = new_figure()
    along, *others = sorted(best, key=lambda name: len({row[name] for row in table}) == 1)
    for line in dict.fromkeys(tuple(row[name] for name in others) for row in table):
        points = sorted(
            (row[along], row[metric]) for row in table if tuple(row[name] for name in others) == line
        )
        panel.plot(
            *np.transpose(points),
            "o-",
            label=", ".join(f"{name}={value}" for name, value in zip(others, line, strict=True)),
        )
    winner = next(row for row in table if best.items() <= row.items())
    panel.plot(
        winner[along], winner[metric], "o", markersize=14, fillstyle="none", color="black", label="chosen"
    )
    mark_values(panel, [row[along] for row in table])
    panel.set(xlabel=along, ylabel=f"{metric} on validation data")
    panel.legend(frameon=False)
    return figure
