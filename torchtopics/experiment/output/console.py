"""The results that a run prints."""

import sys
from pathlib import Path
from typing import Any

from pandas import DataFrame
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torchtopics.analysis.tables import shows_themes, theme_rows
from torchtopics.report.metrics import verdict_rows
from torchtopics.report.opening import FIRM, Opening

_N_TOPICS_SHOWN = 15


def print_table(title: str, header: list[str], rows: list[list[Any]]) -> None:
    table = Table(
        *header, title=Text(title, "bold"), title_justify="left", title_style="bold", box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 120)
    console.print()
    console.print(table)


def _size(row: Any) -> str:
    return f"{row.share:.1%}" + (f" ({row.documents:,})" if hasattr(row, "documents") else "")


def _show_topics(topics: DataFrame) -> None:
    """The themes, if there are enough topics to need them, and the largest topics that have no mark."""
    size = "share (texts)" if "documents" in topics else "share"
    if shows_themes(topics):
        themes = theme_rows(topics).nlargest(_N_TOPICS_SHOWN, "share").itertuples()
        rows = [
            [row.theme, row.name, _size(row), " ".join(map(str, row.topics[:_N_TOPICS_SHOWN]))]
            for row in themes
        ]
        print_table("Themes", ["theme", "name", size, "topics"], rows)
    plain = topics[topics["mark"] == ""]
    largest = (plain if len(plain) else topics).nlargest(_N_TOPICS_SHOWN, "share")
    title = "Topics" if len(largest) == len(topics) else f"The {len(largest)} largest of {len(topics)} topics"
    if 0 < len(plain) < len(topics):
        title += ", apart from those that are marked as no subject"
    print_table(
        title,
        ["topic", "name", size, "top words"],
        [
            [row.topic, row.name + " (weak)" * (row.stability < FIRM), _size(row), " ".join(row.words[:10])]
            for row in largest.itertuples()
        ],
    )


def show_results(topics: DataFrame, metrics: dict[str, float], opening: Opening, folder: Path) -> None:
    _show_topics(topics)
    print("", *filter(None, opening._replace(verdict="")), sep="\n")
    if rows := verdict_rows(metrics):
        styles = {True: "bold green", False: "bold red", None: ""}
        cells = [[row.title, Text(row.value, styles[row.better]), row.baselines] for row in rows]
        print_table("Scores", ["measure", "with topics", "baselines"], cells)
    print("", opening.verdict, "", sep="\n")
    if rows:
        print("The other scores are in the report and in metrics.json.")
    print(f"Results are in {folder}; open {folder / 'report.html'}")
