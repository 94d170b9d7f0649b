"""A run's metrics and tables, as files."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import as_text, open_sheet, write_sheet
from torchtopics.models import TopicModel
from torchtopics.report.summary import DocumentSummary

_N_WORDS = 20


def write_metrics(folder: Path, metrics: dict[str, float]) -> None:
    with replacing(folder / "metrics.json") as temporary:
        temporary.write_text(json.dumps(metrics, indent=2) + "\n")


def write_doc_topics(
    folder: Path, corpus: Corpus, n_topics: int, blocks: Iterable[np.ndarray]
) -> DocumentSummary:
    """A row for each document, a block at a time. An empty document has no top topic."""
    summary, done = DocumentSummary(n_topics), 0
    numbers, labelled = ",%.5g" * n_topics + "\r\n", corpus.labels is not None
    with open_sheet(folder / "doc_topics.csv") as out:
        csv.writer(out).writerow(
            ["id", *["label"] * labelled, "top_topic", *(f"topic_{k}" for k in range(n_topics))]
        )
        pending: list[str] = []  # the csv module quotes the texts; numbers are quicker without it
        names = csv.writer(SimpleNamespace(write=pending.append))
        for block in blocks:
            rows = slice(done, done + len(block))
            sizes = np.diff(corpus.counts.indptr[done : rows.stop + 1])
            summary.add(done, block, sizes)
            tops = [
                top if size else ""
                for top, size in zip(block.argmax(axis=1).tolist(), sizes.tolist(), strict=True)
            ]
            labels = [] if corpus.labels is None else [map(as_text, corpus.labels[rows].tolist())]
            names.writerows(zip(map(as_text, corpus.ids[rows]), *labels, tops, strict=True))
            out.writelines(
                start[:-2] + numbers % tuple(row) for start, row in zip(pending, block.tolist(), strict=True)
            )
            pending.clear()
            done = rows.stop
    return summary


def write_topics(folder: Path, model: TopicModel, shares: np.ndarray) -> None:
    columns: dict[str, Any] = {"topic": range(len(shares)), "share": shares.round(6).tolist()}
    if model.topic_stability_ is not None:
        columns["stability"] = model.topic_stability_.astype(float).round(4).tolist()
    columns["top_words"] = map(" ".join, model.top_words(_N_WORDS))
    if model.components_.min() < 0:
        columns["negative_words"] = map(" ".join, model.top_words(_N_WORDS, negative=True))
    write_sheet(folder / "topics.csv", list(columns), zip(*columns.values(), strict=True))
