"""Line plots of a metric against settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtopics.analysis.figures import new_figure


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
