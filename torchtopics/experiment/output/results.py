"""From a fitted model to a run's tables, report and printed summary."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from torchtopics.analysis.questions import Findings
from torchtopics.corpus import Corpus
from torchtopics.datasets import Dataset
from torchtopics.experiment import outputs
from torchtopics.experiment.config.settings import DocTopics
from torchtopics.experiment.output.console import show_results
from torchtopics.experiment.output.doc_topics import Measures, write_doc_topics
from torchtopics.experiment.output.folder import REPORT
from torchtopics.models import TopicModel
from torchtopics.report.opening import opening
from torchtopics.report.page import make_report
from torchtopics.tasks.selection import Choice

_BLOCK_VALUES = 2**21


def proportions_in_blocks(model: TopicModel, corpus: Corpus, held_out: np.ndarray) -> Iterator[np.ndarray]:
    """The fit's own, if it has all but the sorted rows ``held_out``. The others are folded in."""
    fitted = model.doc_topic_
    if len(fitted) + len(held_out) != len(corpus):
        yield from model.blocks_of(corpus)
        return
    folded = model.proportions_of(corpus[held_out]) if len(held_out) else fitted[:0]
    step = max(_BLOCK_VALUES // fitted.shape[1], 1)
    for start in range(0, len(corpus), step):
        first, last = np.searchsorted(held_out, [start, start + step])
        before = held_out[first:last] - start - np.arange(last - first)
        yield np.insert(fitted[start - first : start + step - last], before, folded[first:last], axis=0)


def present(
    folder: Path,
    model: TopicModel,
    dataset: Dataset,
    blocks: Iterator[np.ndarray],
    form: DocTopics,
    metrics: dict[str, float],
    findings: Findings,
    choice: Choice | None = None,
    measures: Measures | None = None,
) -> None:
    corpus = dataset.corpus
    summary = write_doc_topics(folder, corpus, model, blocks, form, measures)
    outputs.write_topics(folder, model, summary.shares)
    drawing = io.StringIO()
    if choice:
        choice.plot().savefig(drawing, format="svg")
    report = make_report(
        model,
        corpus,
        summary,
        findings,
        name=dataset.name,
        metrics=metrics,
        search_svg=drawing.getvalue() or None,
    )
    report.save(folder / REPORT)
    show_results(model, summary.shares, metrics, opening(model, corpus, dataset.name, metrics), folder)
