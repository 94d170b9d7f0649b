"""Shares by group and effects, in the form that the page draws."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.plots import plain_terms
from torchtopics.analysis.questions import Findings
from torchtopics.corpus.metadata.variables import in_years, kind_of

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_MOST_GROUPS, _MOST_POINTS = 40, 400


def _by_topic(table: "DataFrame", estimate: str, rows: np.ndarray) -> list[Any]:
    """For each topic and each of its ``rows``: the estimate and its interval, in percent."""
    values = (
        100 * table[[estimate, "low", "high"]].to_numpy().reshape(table["topic"].nunique(), -1, 3)[:, rows]
    )
    return list(np.where(np.isnan(values), np.array(None), values.round(2)).tolist())


def _date_labels(dates: "Series") -> "Series":
    if (dates.dt.day != 1).any():
        return dates.astype(str)
    return dates.astype(str).str[: 4 if (dates.dt.month == 1).all() else 7]


def _shares(column: str, table: "DataFrame") -> dict[str, Any]:
    first = table[table["topic"] == 0]
    groups, kind = first.iloc[:, 2], kind_of(first.iloc[:, 2])
    is_trend = kind != "groups" and len(groups) > 2
    largest = np.argsort(-first["n_documents"].to_numpy(), kind="stable")
    rows = np.sort(largest[: _MOST_POINTS if is_trend else _MOST_GROUPS])
    labels = (
        _date_labels(groups)
        if kind == "dates"
        else groups.map(lambda each: f"{each:g}" if isinstance(each, float) else str(each))
    )
    return {
        "by": column,
        "labels": labels.iloc[rows].tolist(),
        "x": (in_years(groups) if kind == "dates" else groups).iloc[rows].tolist() if is_trend else None,
        "sizes": first["n_documents"].iloc[rows].tolist(),
        "omitted": len(groups) - len(rows),
        "values": _by_topic(table, "share", rows),
    }


def findings_data(findings: Findings) -> dict[str, Any]:
    effects = None
    if findings.effects is not None:
        terms = list(findings.effects["term"].unique())
        if shown := plain_terms(terms)[:_MOST_GROUPS]:
            rows = np.array([terms.index(term) for term in shown])
            effects = {"labels": shown, "values": _by_topic(findings.effects, "estimate", rows)}
    return {"shares": [_shares(*each) for each in findings.shares.items()], "effects": effects}
