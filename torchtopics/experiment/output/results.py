"""From a model and its documents to a run's tables, report and printed summary."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pandas import DataFrame

from torchtopics.analysis.maps import mapped
from torchtopics.analysis.paragraph import paragraph
from torchtopics.analysis.plots.maps import plot_document_map
from torchtopics.analysis.plots.themes import plot_tree
from torchtopics.analysis.questions.survey import Findings
from torchtopics.analysis.removed import removed_table
from torchtopics.analysis.tables import document_rows, theme_rows, topic_rows
from torchtopics.analysis.totals import Totals
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.output import doc_topics
from torchtopics.experiment.output.console import show_results
from torchtopics.experiment.output.findings import write_findings
from torchtopics.experiment.output.folder import METHODS, REPORT
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import write_frame
from torchtopics.report.opening import opening
from torchtopics.report.page import make_report
from torchtopics.tasks.selection import Choice
from torchtopics.taxonomy.topics import taxonomy_of
from torchtopics.taxonomy.typical import DocumentSummary

_N_WORDS, _DOTS_AN_INCH = 20, 130


def write_metrics(folder: Path, metrics: dict[str, float]) -> None:
    with replacing(folder / "metrics.json") as temporary:
        temporary.write_text(json.dumps(metrics, indent=2) + "\n")


def _write_topics(folder: Path, topics: DataFrame) -> None:
    """By number, with the marked ones last."""
    joined = {
        column: topics[column].str.join(" ") for column in ("words", "negative_words") if column in topics
    }
    sheet = topics.assign(**joined).drop(columns="weights").rename(columns={"words": "top_words"})
    sheet = sheet.sort_values("mark", key=lambda marks: marks != "", kind="stable")
    write_frame(folder / "topics.csv", sheet.dropna(axis="columns", how="all"))
    if "theme" in topics:
        themes = theme_rows(topics)
        numbers = [" ".join(map(str, each)) for each in themes["topics"]]
        write_frame(
            folder / "themes.csv",
            themes.assign(topics=numbers, topic_names=themes["topic_names"].str.join(" | ")),
        )


def write_results(
    folder: Path,
    applied: Applied,
    name: str,
    settings: Settings,
    findings: Findings,
    metrics: dict[str, float],
    cautions: list[str],
    choice: Choice | None = None,
    with_tree: FittedModel | None = None,
    totals: Totals | None = None,
) -> None:
    """With ``totals``, the documents are a sample of those, whose table is written already."""
    form = settings.doc_topics
    write_findings(folder, findings)
    methods = paragraph(applied, findings.tables, totals.n_documents if totals else None)
    (folder / METHODS).write_text(methods + "\n", "utf-8")
    if applied.corpus.origin.settings and applied.corpus.origin.texts is not None:
        write_frame(folder / "removed.csv", removed_table(applied.corpus))
    summary = DocumentSummary(applied)
    has_tree = with_tree and taxonomy_of(with_tree).has_tree and with_tree.n_topics_ > 2
    tree = plot_tree(with_tree) if with_tree and has_tree else None
    with ThreadPoolExecutor(1) as beside:  # drawing holds the GIL, which writing the table seldom needs
        drawn = tree and beside.submit(tree.savefig, folder / "tree.png", dpi=_DOTS_AN_INCH)
        if totals:
            summary.gather().stand_for(totals.shares, totals.counts)
        else:
            rows = document_rows(applied, form.top, summary.add, form.text, form.reject)
            doc_topics.write(folder / f"doc_topics.{form.format}", rows, len(applied.corpus))
    if drawn:
        drawn.result()

    topics = topic_rows(applied.model, summary, _N_WORDS)
    _write_topics(folder, topics)

    points = mapped(applied, seed=settings.seed) if settings.map and applied.has_topics.any() else None
    if points is not None:
        plot_document_map(points).savefig(folder / "documents.png", dpi=_DOTS_AN_INCH)

    drawing = io.StringIO()
    if choice:
        choice.plot().savefig(drawing, format="svg")
    report = make_report(
        summary,
        topics,
        findings,
        name=name,
        methods=methods,
        metrics=metrics,
        cautions=cautions,
        points=points,
        search_svg=drawing.getvalue() or None,
    )
    report.save(folder / REPORT)
    show_results(topics, metrics, opening(applied.model, applied.corpus, name, metrics, topics), folder)
