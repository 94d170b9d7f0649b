"""Empty figures. They use matplotlib's object interface, which needs no display and no global state."""

from typing import Any


def new_figure(
    n_panels: int = 1, n_columns: int = 4, size: tuple[float, float] = (4.2, 3.3)
) -> tuple[Any, list[Any]]:
    from torchtopics.analysis.shown import ShownFigure

    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    figure = ShownFigure(
        figsize=(max(size[0] * n_columns, 6), size[1] * n_rows + 0.5), dpi=100, layout="constrained"
    )
    panels = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, panels
