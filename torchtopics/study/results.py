"""A study's files: the tidy table, the figures, and a page of tables and verdicts."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.io.sheets import write_sheet
from torchtopics.report.metrics import shown
from torchtopics.study.definition import Part
from torchtopics.study.figures import distinct, draw, shown_metrics
from torchtopics.study.measuring import Rows
from torchtopics.study.verdicts import Verdict, judge, means_by, select

logger = logging.getLogger(__name__)

_HOW_TO_READ = (
    "A table of scores gives the mean ± the standard deviation over random seeds, and their range. Bands and "
    "ticks in the figures show that range. A table of findings gives the two means that are compared on each "
    "data set, or the standard deviations (sd), and whether that data set supports the finding."
)


def _markdown(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(re.sub(r"([|<\[])", r"\\\1", str(cell)) for cell in line) + " |" for line in lines
    )


def _summary(rows: Rows) -> str:
    values = list(means_by(rows, "seed").values())
    if len(values) < 2:
        return shown(round(values[0], 3 if values[0] < 10 else 0)) if values else ""
    if min(values) == max(values):  # such as a baseline that draws no random numbers
        return f"{values[0]:.3f}"
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f} ({min(values):.3f} to {max(values):.3f})"


def _table(part: Part, rows: Rows) -> str:
    datasets = distinct(rows, "dataset")
    kinds = [
        {"line": line, "metric": metric}
        for line in distinct(rows, "line")
        for metric in shown_metrics(part, rows)
    ]
    kinds += [{"metric": metric} for metric in part.baselines]
    body = [
        [
            kind.get("line", "baseline"),
            kind["metric"],
            *(_summary(select(rows, kind | {"dataset": each})) for each in datasets),
        ]
        for kind in kinds
    ]
    return _markdown(["", "metric", *datasets], body)


def write_results(folder: Path, parts: list[Part], rows: Rows, suffix: str) -> list[Verdict]:
    columns = [
        *dict.fromkeys(key for row in rows for key in row if key not in ("metric", "value")),
        "metric",
        "value",
    ]
    write_sheet(folder / "results.csv", columns, ([row.get(key, "") for key in columns] for row in rows))
    verdicts, page = [], ["# Results of the study", _HOW_TO_READ]
    for part in parts:
        own = select(rows, {"part": part.name})
        if not own:
            continue
        page.append(f"## {part.title or part.name}")
        if missing := [
            metric for metric in (*part.y, *part.baselines) if metric not in distinct(own, "metric")
        ]:
            logger.warning(
                f"{part.name} has no metric {missing[0]}. It has: {', '.join(distinct(own, 'metric'))}."
            )
        if part.measure != "statistics":
            draw(part, own).savefig(folder / f"{part.name}.{suffix}")
            page.append(f"![{part.name}]({part.name.replace(' ', '%20')}.{suffix})")
        if not part.x and part.measure != "proportions":
            page.append(_table(part, own))
        if judged := [judge(part, finding, own) for finding in part.findings]:
            page.append(
                _markdown(
                    ["Finding", "Verdict", "Metric", "On each data set"],
                    ([each.claim, f"**{each.verdict}**", each.metric, each.evidence] for each in judged),
                )
            )
            verdicts += judged
    (folder / "findings.md").write_text("\n\n".join(page) + "\n", "utf-8")
    write_sheet(folder / "verdicts.csv", Verdict._fields, verdicts)
    return verdicts
