"""Each document's topics as a table, written a block at a time: CSV or Parquet, whole or its top topics."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from torchtopics.analysis.typical import DocumentSummary
from torchtopics.corpus import Corpus
from torchtopics.experiment.settings import DocTopics
from torchtopics.io.decimals import decimal_rows
from torchtopics.io.model_file import replacing
from torchtopics.io.sheets import as_text, open_sheet
from torchtopics.models.words import top_columns

_FORMATTED_TOGETHER = 2**15  # numbers; they then stay in the cache


class _Block(NamedTuple):
    about: dict[str, list[Any]]  # the first columns, in which None is an empty cell
    names: list[str]  # of the other columns
    shares: np.ndarray


def _blocks(
    corpus: Corpus, proportions: Iterable[np.ndarray], top: int | None, summary: DocumentSummary
) -> Iterator[_Block]:
    done = 0
    for shares in proportions:
        rows = slice(done, done + len(shares))
        sizes = np.diff(corpus.counts.indptr[done : rows.stop + 1])
        summary.add(shares)
        about: dict[str, list[Any]] = {"id": list(corpus.ids[rows])}
        if corpus.labels is not None:
            about["label"] = corpus.labels[rows].tolist()
        best = shares.argmax(axis=1)[:, None] if top is None else top_columns(shares, top)
        ranked = ["top_topic", *(f"top_topic_{rank}" for rank in range(2, best.shape[1] + 1))]
        for name, topics in zip(ranked, best.T.tolist(), strict=True):  # an empty document has none
            about[name] = [
                topic if size else None for topic, size in zip(topics, sizes.tolist(), strict=True)
            ]
        if top is None:
            yield _Block(about, [f"topic_{k}" for k in range(shares.shape[1])], shares)
        else:
            names = [name.replace("topic", "share") for name in ranked]
            yield _Block(about, names, np.take_along_axis(shares, best, axis=1))
        done = rows.stop


def _write_csv(path: Path, blocks: Iterator[_Block]) -> None:
    first = next(blocks)
    starts: list[str] = []  # the csv module quotes the texts; numbers are quicker without it
    quoting, step = (
        csv.writer(SimpleNamespace(write=starts.append)),
        max(_FORMATTED_TOGETHER // len(first.names), 1),
    )
    with open_sheet(path) as out:
        csv.writer(out).writerow([*first.about, *first.names])
        for about, _, shares in chain([first], blocks):
            quoting.writerows(zip(*(map(as_text, column) for column in about.values()), strict=True))
            numbers = (row for i in range(0, len(shares), step) for row in decimal_rows(shares[i : i + step]))
            out.writelines(f"{start[:-2]}{row}\r\n" for start, row in zip(starts, numbers, strict=True))
            starts.clear()


def _write_parquet(path: Path, blocks: Iterator[_Block]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(name: str, cells: list[Any]) -> Any:
        if name in ("id", "label"):
            return pa.array([str(cell).encode(errors="replace") for cell in cells], pa.string())
        return pa.array(cells, pa.int16())

    def table(block: _Block) -> Any:
        about = {name: column(name, cells) for name, cells in block.about.items()}
        return pa.table(about | dict(zip(block.names, np.ascontiguousarray(block.shares.T), strict=True)))

    first = table(next(blocks))
    with replacing(path) as temporary, pq.ParquetWriter(temporary, first.schema, use_dictionary=False) as out:
        for each in chain([first], map(table, blocks)):
            out.write_table(each)


def write_doc_topics(
    folder: Path, corpus: Corpus, n_topics: int, proportions: Iterable[np.ndarray], form: DocTopics
) -> DocumentSummary:
    summary, write = DocumentSummary(corpus, n_topics), _write_csv if form.format == "csv" else _write_parquet
    write(folder / f"doc_topics.{form.format}", _blocks(corpus, proportions, form.top, summary))
    return summary
