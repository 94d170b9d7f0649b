"""The report: one offline page, which a script draws from embedded JSON.

Users' text reaches the page only inside that JSON and through text nodes, so it stays text.
"""

import hashlib
import html
import json
import os
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from torchtopics.analysis.maps import mapped
from torchtopics.analysis.paragraph import paragraph
from torchtopics.analysis.questions.survey import Asked, Findings, Survey
from torchtopics.analysis.tables import topic_rows
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel
from torchtopics.io.model_file import replacing
from torchtopics.report.findings import findings_data
from torchtopics.report.metrics import metric_rows
from torchtopics.report.opening import FIRM, UNFINISHED, opening
from torchtopics.report.topics import topics_data
from torchtopics.report.verdicts import judged
from torchtopics.taxonomy.typical import DocumentSummary

if TYPE_CHECKING:
    from pandas import DataFrame

_SCRIPTS = (
    "elements.js",
    "search.js",
    "charts.js",
    "findings.js",
    "names.js",
    "themes.js",
    "documents.js",
    "list.js",
    "opening.js",
    "page.js",
)
_MOST_CURVES = 20


@dataclass(frozen=True)
class Report:
    """A page that needs no network. A notebook shows it, and ``save`` writes it."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path).expanduser()) as temporary:
            temporary.write_text(self.html, "utf-8", errors="replace")

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:850px;border:0"'
        return f'<iframe title="Report on the topics" {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _points(points: "DataFrame") -> list[list[Any]]:
    return [[round(row.x, 3), round(row.y, 3), row.topic, row.id, row.text] for row in points.itertuples()]


def _behind_the_page(model: FittedModel, metrics: dict[str, float]) -> list[str]:
    """The names in the literature of what the page calls by plain words."""
    keywords = "Keyword search is BM25, and its feedback adds words from the first results to the query."
    return [
        f"The training curve shows the objective, {model.inference().objective_label}.",
        *[keywords] * ("map" in metrics),
    ]


def make_report(
    summary: DocumentSummary,
    table: "DataFrame",
    findings: Findings,
    *,
    name: str | None,
    methods: str,
    metrics: dict[str, float],
    cautions: list[str],
    points: "DataFrame | None",
    search_svg: str | None = None,
) -> Report:
    """``points`` are those of the documents' map, if there is one."""
    model, corpus = summary.applied.model, summary.applied.corpus
    with model.runtime().computing():
        data = topics_data(summary, table, findings.columns) | findings_data(findings, len(table))
    said = opening(model, corpus, name, metrics, table)
    data |= said._asdict() | {
        "metrics": [row._asdict() for row in metric_rows(metrics)],
        "firm": FIRM,
        "hasTask": bool(judged(metrics).helped.keys() - {"perplexity"}),
        "isUnfinished": said.training.startswith(UNFINISHED),
        "curves": [
            [float(f"{value:.7g}") for value in curve]
            for curve in model.fit_.arrays["history_"][:_MOST_CURVES]
        ],
        "iterations": model.history_iter_.tolist(),
        "search": search_svg,
        "methods": " ".join([methods, *_behind_the_page(model, metrics)]),
        "cautions": cautions,
        "points": [] if points is None else _points(points),
    }
    # Under this key a browser keeps the reader's names. It outlasts a new report on the same topics.
    identity = json.dumps([model.topic_names_, model.top_words(10)])
    data["key"] = hashlib.sha256(identity.encode()).hexdigest()[:24]
    page = Template(_asset("page.html")).substitute(
        title=html.escape(f"Topics of {name}" if name else "Topics"),
        css=_asset("page.css"),
        js="\n".join(map(_asset, _SCRIPTS)),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return Report(page)


def report_on(
    applied: Applied, asked: Asked, metrics: dict[str, float], cautions: list[str], has_map: bool
) -> Report:
    corpus, design = applied.corpus, applied.model.fit_.design
    has_columns = corpus.has_metadata or corpus.labels is not None
    if asked.formula is None and design and applied.is_training_corpus and has_columns:
        asked = replace(asked, formula=design.formula)
    asked.check()
    findings = Survey(corpus, applied.has_topics, asked, 0).answer(applied)
    summary = DocumentSummary(applied).gather()
    table, methods = topic_rows(applied.model, summary), paragraph(applied, findings.tables)
    points = mapped(applied) if has_map else None
    return make_report(
        summary,
        table,
        findings,
        name=None,
        methods=methods,
        metrics=metrics,
        cautions=cautions,
        points=points,
    )
