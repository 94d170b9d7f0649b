"""From a fitted model to a run's tables, report and printed summary."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from torchtopics.datasets import Dataset
from torchtopics.experiment import outputs
from torchtopics.experiment.console import show_results
from torchtopics.experiment.doc_topics import write_doc_topics
from torchtopics.experiment.folder import REPORT
from torchtopics.experiment.settings import DocTopics
from torchtopics.models import TopicModel
from torchtopics.report.page import write_report
from torchtopics.tasks.search import Choice

_BLOCK_VALUES = 2**21


def in_blocks(proportions: np.ndarray) -> Iterator[np.ndarray]:
    rows = max(_BLOCK_VALUES // proportions.shape[1], 1)
    return (proportions[start : start + rows] for start in range(0, len(proportions), rows))


def present(
    folder: Path,
    model: TopicModel,
    dataset: Dataset,
    blocks: Iterator[np.ndarray],
    form: DocTopics,
    metrics: dict[str, float],
    choice: Choice | None = None,
) -> None:
    corpus, n_topics = dataset.corpus, len(model.components_)
    summary = write_doc_topics(folder, corpus, n_topics, blocks, form)
    outputs.write_topics(folder, model, summary.shares)
    drawing = io.StringIO()
    if choice:
        choice.plot().savefig(drawing, format="svg")
    facts = [
        type(model).__name__,
        f"{n_topics:,} topics",
        f"{len(corpus):,} documents",
        f"{corpus.shape[1]:,} words",
        f"{model.n_iter_:,} iterations",
    ]
    if "train_seconds" in metrics:
        facts.append(f"trained in {metrics['train_seconds']:,.1f} s ({model.backend_})")
    title = f"Topics of {dataset.name}"
    write_report(
        folder / REPORT,
        model,
        corpus,
        summary,
        title=title,
        facts=facts,
        metrics=metrics,
        search_svg=drawing.getvalue() or None,
    )
    show_results(model, summary.shares, metrics, folder)
