"""A part's figure: a panel for each data set, and the range over seeds."""

from typing import Any

import numpy as np

from torchtopics.analysis.figures import new_figure
from torchtopics.report.plots import mark_values
from torchtopics.study.definition import Part
from torchtopics.study.measuring import Rows
from torchtopics.study.verdicts import means_by, select

_DASHES = ("-", "--", ":")


def distinct(rows: Rows, key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows if key in row))


def spread(rows: Rows) -> tuple[float, float, float]:
    """The mean, least and greatest over seeds."""
    values = list(means_by(rows, "seed").values())
    return float(np.mean(values)), min(values), max(values)


def _series(part: Part, rows: Rows, metrics: list[str]) -> list[tuple[str, int, int, Rows]]:
    """Each line's label, colour, dash and rows."""
    key, names = "line", list(map(str, part.lines))
    if part.measure == "grid":
        key = "lambda" if part.x == "mu" else "mu"
        names = distinct(rows, key)
    series = []
    for colour, name in enumerate(names):
        for dash, metric in enumerate(metrics):
            label = ", ".join(
                filter(None, [name if key == "line" else f"{key}={name:g}", metric * (len(metrics) > 1)])
            )
            if chosen := select(rows, {key: name, "metric": metric}):
                series.append((label or metric, colour, dash, chosen))
    return series


def _draw_curves(panel: Any, part: Part, rows: Rows, metrics: list[str]) -> None:
    along = str(part.x)
    ticks = distinct(rows, along)
    numeric = any(isinstance(tick, int | float) for tick in ticks)
    ticks = [tick for tick in ticks if isinstance(tick, int | float) or not numeric]
    for label, colour, dash, chosen in _series(part, rows, metrics):
        style = {"color": f"C{colour}", "linestyle": _DASHES[dash % 3], "label": label}
        if not (
            values := [value for value in distinct(chosen, along) if value in ticks]
        ):  # PLSA, or alpha=auto
            mean, least, greatest = spread(chosen)
            panel.axhline(mean, **style)
            panel.axhspan(least, greatest, color=f"C{colour}", alpha=0.12, linewidth=0)
            continue
        values = sorted(values) if numeric else values
        mean, least, greatest = np.transpose([spread(select(chosen, {along: [value]})) for value in values])
        places = values if numeric else list(map(str, values))
        panel.plot(places, mean, marker="o", markersize=3.5, **style)
        panel.fill_between(places, least, greatest, color=f"C{colour}", alpha=0.15, linewidth=0)
    if numeric and ticks:
        mark_values(panel, ticks)
    panel.set(xlabel=along.removeprefix("task."), ylabel=metrics[0])


def _draw_points(panel: Any, part: Part, rows: Rows, metrics: list[str]) -> None:
    names = distinct(rows, "line")
    for _, colour, dash, chosen in _series(part, rows, metrics):
        values, place = list(means_by(chosen, "seed").values()), names.index(chosen[0]["line"]) + 0.25 * dash
        panel.plot(values, [place] * len(values), "|", color=f"C{colour}", markersize=9)
        panel.plot(
            np.mean(values), place, "os^"[dash % 3], color=f"C{colour}", fillstyle="none" if dash else "full"
        )
    for dash, metric in enumerate(metrics if len(metrics) > 1 else ()):
        panel.plot([], [], "os^"[dash % 3], color="black", fillstyle="none" if dash else "full", label=metric)
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel=metrics[0], ylim=(len(names) - 0.4, -0.6))
    panel.locator_params(axis="x", nbins=5)


def _draw_baselines(panel: Any, part: Part, rows: Rows) -> None:
    for metric, dashes in zip(part.baselines, ("--", ":", "-."), strict=False):
        chosen = select(rows, {"metric": metric})
        style = {"color": "0.35", "linestyle": dashes, "label": metric}
        if part.x and part.x.startswith(("task.", "dataset.", "classes")) and distinct(chosen, part.x):
            means = sorted(
                (key[0], value) for key, value in means_by(chosen, part.x).items() if key[0] is not None
            )
            panel.plot(*zip(*means, strict=True), **style)
        elif chosen:
            (panel.axhline if part.x else panel.axvline)(spread(chosen)[0], **style)
    panel.autoscale_view()  # or a baseline may lie on the axis


def _draw_proportions(part: Part, rows: Rows) -> Any:
    rows = select(rows, {"metric": "proportion", "seed": rows[0]["seed"]})
    places = [(dataset, line) for dataset in distinct(rows, "dataset") for line in distinct(rows, "line")]
    figure, panels = new_figure(len(places), size=(3.2, 2.6))
    for panel, (dataset, line) in zip(panels, places, strict=True):
        points = select(rows, {"dataset": dataset, "line": line})
        panel.scatter(
            range(len(points)),
            [row["value"] for row in points],
            s=7,
            c=[f"C{row['class'] % 10}" for row in points],
        )
        panel.set(
            title=f"{dataset}: {line}",
            xlabel="document (colour: class)",
            ylabel="P(topic)",
            ylim=(-0.04, 1.04),
        )
    return figure


def shown_metrics(part: Part, rows: Rows) -> list[str]:
    return (
        distinct(rows, "metric") if part.measure == "statistics" else part.y or distinct(rows, "metric")[:1]
    )


def draw(part: Part, rows: Rows) -> Any:
    if part.measure == "proportions":
        figure = _draw_proportions(part, rows)
    else:
        datasets, metrics = distinct(rows, "dataset"), shown_metrics(part, rows)
        figure, panels = new_figure(
            len(datasets), 3 if len(datasets) in (5, 6) else 4, (4.4 if len(datasets) < 4 else 3.5, 3.2)
        )
        for panel, dataset in zip(panels, datasets, strict=True):
            own = select(rows, {"dataset": dataset})
            (_draw_curves if part.x else _draw_points)(panel, part, own, metrics)
            _draw_baselines(panel, part, own)
            panel.set_title(dataset)
        handles, labels = panels[0].get_legend_handles_labels()
        if labels:
            figure.legend(
                handles,
                labels,
                loc="outside lower center",
                ncols=min(len(labels), max(3, 2 * len(datasets))),
                frameon=False,
            )
    figure.suptitle(part.title or part.name, wrap=True)
    return figure
