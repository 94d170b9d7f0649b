"""A run's findings, as tables and plots."""

import logging
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchtopics import analysis
from torchtopics.analysis.clusters import caption_of
from torchtopics.analysis.questions.effects import has_changing_gap
from torchtopics.analysis.questions.survey import Findings
from torchtopics.io.sheets import cells_of, write_frame

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_DOTS_AN_INCH, _LONGEST_NAME = 150, 60


def _file_names(columns: Iterable[str]) -> dict[str, str]:
    """They differ even on a disk that ignores case."""
    names: dict[str, str] = {}
    for column in columns:
        name = re.sub(r"\W", "_", column)[:_LONGEST_NAME]
        while name.casefold() in map(str.casefold, names.values()):
            name += "_2"
        names[column] = name
    return names


def _stacked(tables: dict[str, "DataFrame"], place: int) -> "DataFrame":
    """The column at ``place`` has each table's groups. It becomes ``by`` and ``group``."""
    import pandas as pd

    parts = []
    for column, table in tables.items():
        groups = pd.DataFrame({"by": column, "group": cells_of(table.iloc[:, place])}, dtype=object)
        parts.append(pd.concat([table.iloc[:, :place], groups, table.iloc[:, place + 1 :]], axis=1))
    return pd.concat(parts)


def write_findings(folder: Path, findings: Findings) -> None:
    sheets: dict[str, DataFrame] = {}
    plots: dict[str, Callable[[], Any]] = {}
    if findings.effects is not None:
        sheets["effects"], plots["effects"] = (
            findings.effects,
            partial(analysis.plot_effects, findings.effects),
        )
    for column, name in _file_names(findings.predictions).items():
        table = sheets[f"predictions_over_{name}"] = findings.predictions[column]
        plots[f"predictions_over_{name}"] = partial(analysis.plot_predictions, table)
        if has_changing_gap(table):
            plots[f"gaps_over_{name}"] = partial(analysis.plot_predictions, table, gap=True)
    for column, name in _file_names(findings.shares).items():
        plots[f"prevalence_by_{name}"] = partial(analysis.plot_prevalence, findings.shares[column])
        if column in findings.wording:
            plots[f"wording_by_{name}"] = partial(analysis.plot_wording, findings.wording[column])
    if findings.shares:
        sheets["prevalence"] = _stacked(findings.shares, 2)
    if findings.wording:
        top = _stacked(findings.top_words, 2)
        sheets |= {
            "wording": _stacked(findings.wording, 3),
            "top_words": top.assign(words=top["words"].str.join(" ")),
        }
    if findings.correlations is not None:
        sheets["correlations"] = findings.correlations
        plots["correlations"] = partial(analysis.plot_correlations, findings.correlations)

    for name, table in sheets.items():
        write_frame(folder / f"{name}.csv", table)
    for name, plot in plots.items():
        plot().savefig(folder / f"{name}.png", dpi=_DOTS_AN_INCH)
    for caption in dict.fromkeys(filter(None, map(caption_of, findings.tables))):
        logger.info(caption)
    if sheets:
        logger.info(f"The findings are in {folder}: {', '.join(f'{name}.csv' for name in sheets)}.")
