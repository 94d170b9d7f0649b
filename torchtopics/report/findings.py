"""Shares, effects, predictions, wording and correlations, in the form that the page draws."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.analysis.clusters import caption_of
from torchtopics.analysis.groups import group_names, period_of, trend_column
from torchtopics.analysis.plots.shares import borrowed_in_words
from torchtopics.analysis.plots.words import most_distinct
from torchtopics.analysis.questions.correlations import both_ways
from torchtopics.analysis.questions.effects import has_changing_gap
from torchtopics.analysis.questions.survey import Findings
from torchtopics.analysis.regression import DISCOVERY
from torchtopics.analysis.terms import plain_terms
from torchtopics.corpus.metadata.variables import as_numbers
from torchtopics.report.gaps import clearest_gaps

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_GROUPS, _MOST_POINTS, _MOST_CURVES = 40, 400, 4
_MOST_WORDS, _MOST_LISTS, _MOST_PARTNERS = 12, 12, 6


def _bounded(table: "DataFrame", estimate: str, unit: float = 100) -> np.ndarray:
    """For each row, the estimate and its interval; None where one is missing."""
    bounds = ["gap_low", "gap_high"] if estimate == "gap" else ["low", "high"]
    values = unit * table[[estimate, *bounds]].to_numpy()
    return np.where(np.isnan(values), np.array(None), values.round(2))


def _by_topic(table: "DataFrame", estimate: str, rows: np.ndarray) -> list[Any]:
    """Of a table in which every topic has the same rows."""
    return list(_bounded(table, estimate).reshape(table["topic"].nunique(), -1, 3)[:, rows].tolist())


def _shares(column: str, table: "DataFrame") -> dict[str, Any]:
    first = table[table["topic"] == 0]
    groups, is_trend = first.iloc[:, 2], trend_column(first.iloc[:, 2:3]) is not None
    largest = np.argsort(-first["n_documents"].to_numpy(), kind="stable")
    rows = np.sort(largest[: _MOST_POINTS if is_trend else _MOST_GROUPS])
    omitted = f"The {len(groups) - len(rows):,} smallest groups are not shown." * (len(rows) < len(groups))
    labels = group_names(groups.iloc[rows], period_of(table))
    return {
        "by": column,
        "period": period_of(table),
        "labels": labels,
        "x": as_numbers(groups)[rows].tolist() if is_trend else None,
        "sizes": first["n_documents"].iloc[rows].tolist(),
        "values": _by_topic(table, "share", rows),
        "gaps": clearest_gaps(table, rows, labels, is_trend),
        "note": " ".join([caption_of(table), borrowed_in_words(table), omitted]),
    }


def _effects(table: "DataFrame") -> dict[str, Any] | None:
    first = table[table["topic"] == 0]
    rows = np.flatnonzero(first["term"].isin(plain_terms(list(first["term"]))))[:_MOST_GROUPS]
    if not len(rows):
        return None
    return {
        "labels": first["label"].iloc[rows].tolist(),
        "values": _by_topic(table, "estimate", rows),
        "note": caption_of(first.iloc[rows]),
    }


def _predictions(over: str, table: "DataFrame") -> dict[str, Any]:
    first, has_groups = table[table["topic"] == 0], "gap" in table
    names = np.array(group_names(first.iloc[:, 2], None) if has_groups else [""] * len(first))
    places, curves = as_numbers(first.iloc[:, 2 + has_groups]).round(3), list[dict[str, Any]]()
    gap_changes = has_changing_gap(table)
    for name in list(dict.fromkeys(names))[:_MOST_CURVES]:
        rows = np.flatnonzero(names == name)
        curve = {"name": str(name), "x": places[rows].tolist(), "values": _by_topic(table, "share", rows)}
        curves.append(curve | {"gaps": _by_topic(table, "gap", rows) if gap_changes and curves else None})
    omitted = f" The first {_MOST_CURVES} groups are shown." * (len(set(names)) > _MOST_CURVES)
    # Groups with under two points in common say nothing of what the formula allows.
    overlap = has_groups and first["gap"].notna().groupby(names).sum().max() > 1
    return {
        "over": over,
        "curves": curves,
        "areParallel": bool(overlap and not gap_changes),
        "note": caption_of(table) + omitted,
    }


def _lists(table: "DataFrame", n_topics: int, items: list[Any]) -> list[list[Any]]:
    """For each topic, the items of its rows."""
    lists: list[list[Any]] = [[] for _ in range(n_topics)]
    for topic, item in zip(table["topic"], items, strict=True):
        lists[topic].append(item)
    return lists


def _wording(column: str, table: "DataFrame", top: "DataFrame", n_topics: int) -> dict[str, Any]:
    found = most_distinct(table[table["q"] < DISCOVERY], _MOST_WORDS).sort_values([table.columns[3], "p"])
    groups, values = group_names(found.iloc[:, 3], period_of(table)), _bounded(found, "log_ratio", 1).tolist()
    words = [
        [f"{group}: {word}", value] for group, word, value in zip(groups, found["word"], values, strict=True)
    ]
    top = top.groupby("topic").head(_MOST_LISTS)
    lists = zip(group_names(top.iloc[:, 2], period_of(table)), top["words"], top["typical_text"], strict=True)
    return {
        "by": column,
        "found": _lists(found, n_topics, words),
        "top": _lists(top, n_topics, list(lists)),
        "omitted": max(table.iloc[:, 3].nunique() - _MOST_LISTS, 0),
        "note": caption_of(table),
    }


def _correlations(table: "DataFrame", n_topics: int) -> dict[str, Any]:
    closest = (
        both_ways(table).sort_values("correlation", ascending=False).groupby("topic").head(_MOST_PARTNERS)
    )
    partners = zip(closest["other"].tolist(), _bounded(closest, "correlation", 1).tolist(), strict=True)
    return {"partners": _lists(closest, n_topics, list(partners)), "note": caption_of(table)}


def findings_data(findings: Findings, n_topics: int) -> dict[str, Any]:
    return {
        "shares": [_shares(*each) for each in findings.shares.items()],
        "effects": None if findings.effects is None else _effects(findings.effects),
        "predictions": [_predictions(*each) for each in findings.predictions.items()],
        "wording": [
            _wording(by, each, findings.top_words[by], n_topics) for by, each in findings.wording.items()
        ],
        "correlations": None
        if findings.correlations is None
        else _correlations(findings.correlations, n_topics),
    }
