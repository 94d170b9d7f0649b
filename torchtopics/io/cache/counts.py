"""A matrix of counts in the cache, and the corpus of a file that holds one."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.matrices import csr_around, index_type, row_blocks
from torchtopics.core.threads import ordered_map
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import Origin, unchecked
from torchtopics.io.cache.entries import Entry, Facts


def _with_totals(counts: sp.csr_matrix) -> CountMatrix:
    chunk = CountMatrix(counts)
    chunk.lengths, chunk.word_totals  # noqa: B018 (so that this thread makes them)
    return chunk


def write_counts(blocks: Iterable[sp.csr_matrix], most_entries: int, folder: Path) -> Facts:
    index, totals = np.dtype(index_type(most_entries)), np.zeros(1)
    with ExitStack() as stack:
        files = [
            stack.enter_context((folder / name).open("wb"))
            for name in ("indices", "data", "sizes", "lengths")
        ]
        for chunk in ordered_map(_with_totals, blocks):
            counts, totals = chunk.counts, totals + chunk.word_totals
            sizes = np.diff(counts.indptr).astype(np.int32)
            parts = counts.indices.astype(index, copy=False), counts.data, sizes, chunk.lengths
            for out, values in zip(files, parts, strict=True):
                out.write(np.ascontiguousarray(values).data)
    types = {"indices": index, "data": counts.dtype, "lengths": chunk.lengths.dtype}
    return {"types": {name: each.str for name, each in types.items()}, "word_totals": totals.tolist()}


def open_counts(entry: Entry, facts: Facts, origin: Origin) -> Corpus:
    indices, data, lengths = (entry.mapped(name, dtype) for name, dtype in facts["types"].items())
    indptr = np.append(0, np.cumsum(entry.mapped("sizes", np.int32), dtype=np.int64))
    corpus = unchecked(
        csr_around(data, indices, indptr, len(facts["word_totals"])), facts["vocabulary"], origin
    )
    corpus.lengths, corpus.word_totals = np.array(lengths), np.array(facts["word_totals"])
    return corpus


def write_corpus(corpus: Corpus, folder: Path) -> Facts:
    """One that has no texts."""
    import pandas as pd

    labels = {} if corpus.labels is None else {"label": corpus.labels}
    pd.DataFrame({"id": corpus.ids, **labels}).to_feather(folder / "documents")
    if corpus.has_metadata:
        corpus.metadata.to_feather(folder / "metadata")
    return write_counts(row_blocks(corpus.counts), corpus.counts.nnz, folder) | {
        "vocabulary": corpus.vocabulary
    }


def open_corpus(entry: Entry, facts: Facts) -> Corpus:
    import pandas as pd

    corpus = open_counts(entry, facts, Origin(folder=entry.folder))
    documents = pd.read_feather(entry.folder / "documents")
    corpus.given_ids = documents["id"].tolist()
    corpus.labels = np.array(documents["label"].tolist()) if "label" in documents else None
    if "metadata" in facts["sizes"]:
        corpus.metadata = pd.read_feather(entry.folder / "metadata")
    return corpus
