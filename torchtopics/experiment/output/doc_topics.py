"""Each document's topics as a table, written a block at a time: CSV or Parquet, whole or its top topics."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from torchtopics.analysis.tables import metadata_columns
from torchtopics.analysis.typical import DocumentSummary
from torchtopics.corpus import Corpus
from torchtopics.experiment.config.settings import DocTopics
from torchtopics.fitted.words import top_columns
from torchtopics.io.decimals import decimal_rows
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import as_text, cells_of, open_sheet
from torchtopics.models import TopicModel

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMATTED_TOGETHER = 2**15  # numbers; they then stay in the cache


# Further columns, from a block's rows and its proportions.
Measures = Callable[[slice, np.ndarray], dict[str, np.ndarray]]


class _Block(NamedTuple):
    about: dict[str, list[Any]]  # the first columns, in which None is an empty cell
    names: list[str]  # of the columns of shares
    shares: np.ndarray
    after: dict[str, list[Any]]  # the last columns


def _blocks(
    corpus: Corpus,
    model: TopicModel,
    proportions: Iterable[np.ndarray],
    top: int | None,
    summary: DocumentSummary,
    measures: Measures | None,
) -> Iterator[_Block]:
    done, metadata = 0, dict(metadata_columns(corpus).items()) if corpus.has_metadata else {}
    topic_names = model.topic_names_
    for shares in proportions:
        rows = slice(done, done + len(shares))
        sizes = np.diff(corpus.counts.indptr[done : rows.stop + 1]) + model.reads_embeddings
        summary.add(shares)
        about: dict[str, list[Any]] = {"id": list(corpus.ids[rows])}
        if corpus.labels is not None:
            about["label"] = corpus.labels[rows].tolist()
        best = shares.argmax(axis=1)[:, None] if top is None else top_columns(shares, top)
        ranked = ["top_topic", *(f"top_topic_{rank}" for rank in range(2, best.shape[1] + 1))]
        for name, topics in zip(ranked, best.T.tolist(), strict=True):  # none for what is empty
            about[name] = [
                topic if size else None for topic, size in zip(topics, sizes.tolist(), strict=True)
            ]
        after: dict[str, list[Any]] = {
            "top_name": [None if k is None else topic_names[k] for k in about["top_topic"]]
        }
        after |= {name: cells_of(column.iloc[rows]) for name, column in metadata.items()}
        for name, values in (measures(rows, shares) if measures else {}).items():
            after[name] = np.where(np.isnan(values), np.array(None), values.round(4)).tolist()
        if top is None:
            yield _Block(about, [f"topic_{k}" for k in range(shares.shape[1])], shares, after)
        else:
            names = [name.replace("topic", "share") for name in ranked]
            yield _Block(about, names, np.take_along_axis(shares, best, axis=1), after)
        done = rows.stop


def _quoted(columns: dict[str, list[Any]]) -> list[str]:
    """A line of CSV for each row, with its ending."""
    lines: list[str] = []
    cells = zip(*(map(as_text, column) for column in columns.values()), strict=True)
    csv.writer(SimpleNamespace(write=lines.append)).writerows(cells)
    return lines


def _write_csv(path: Path, blocks: Iterator[_Block]) -> None:
    """The csv module quotes the texts. Numbers are quicker without it."""
    first = next(blocks)
    step = max(_FORMATTED_TOGETHER // len(first.names), 1)
    with open_sheet(path) as out:
        csv.writer(out).writerow([*first.about, *first.names, *map(as_text, first.after)])
        for about, _, shares, after in chain([first], blocks):
            numbers = (row for i in range(0, len(shares), step) for row in decimal_rows(shares[i : i + step]))
            parts = zip(_quoted(about), numbers, _quoted(after), strict=True)
            out.writelines(f"{start[:-2]}{row},{end}" for start, row, end in parts)


def _write_parquet(path: Path, blocks: Iterator[_Block], metadata: "DataFrame") -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(name: str, cells: list[Any]) -> Any:
        if name in metadata and metadata[name].dtype.kind in "biufM":
            return pa.array(cells).cast(pa.array(metadata[name].iloc[:0]).type)
        if name in metadata or name in ("id", "label", "top_name"):
            texts = [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
            return pa.array(texts, pa.string())
        return pa.array(cells, pa.int16() if name.startswith("top_topic") else pa.float64())

    def table(block: _Block) -> Any:
        about = {name: column(name, cells) for name, cells in block.about.items()}
        after = {name: column(name, cells) for name, cells in block.after.items()}
        return pa.table(
            about | dict(zip(block.names, np.ascontiguousarray(block.shares.T), strict=True)) | after
        )

    first = table(next(blocks))
    with replacing(path) as temporary, pq.ParquetWriter(temporary, first.schema, use_dictionary=False) as out:
        for each in chain([first], map(table, blocks)):
            out.write_table(each)


def write_doc_topics(
    folder: Path,
    corpus: Corpus,
    model: TopicModel,
    proportions: Iterable[np.ndarray],
    form: DocTopics,
    measures: Measures | None = None,
) -> DocumentSummary:
    summary, path = DocumentSummary(model, corpus), folder / f"doc_topics.{form.format}"
    blocks = _blocks(corpus, model, proportions, form.top, summary, measures)
    if form.format == "csv":
        _write_csv(path, blocks)
    else:
        _write_parquet(path, blocks, metadata_columns(corpus))
    return summary
