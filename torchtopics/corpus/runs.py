"""Documents as runs of numbers, which is how every source of tokens reaches the one builder of counts."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from torchtopics.core.matrices import csr_around, index_type
from torchtopics.core.memory import allocate
from torchtopics.core.ops.cpu.simd import kernel
from torchtopics.core.threads import ordered_map


class Run(NamedTuple):
    """A number for each token of some documents."""

    numbers: np.ndarray  # int32
    ends: np.ndarray  # int64: where each document ends, after a leading 0


@kernel
def _expand(
    numbers: np.ndarray,
    ends: np.ndarray,
    parts: np.ndarray,
    part_ends: np.ndarray,
    out: np.ndarray,
    out_ends: np.ndarray,
) -> None:
    size = np.uint64(0)
    for doc in range(len(ends) - 1):
        for number in numbers[ends[doc] : ends[doc + 1]]:
            for at in range(part_ends[np.uint32(number)], part_ends[np.uint32(number + 1)]):
                out[size] = parts[np.uint64(at)]
                size += np.uint64(1)
        out_ends[doc + 1] = size


def expanded(run: Run, parts: Run) -> Run:
    """With each number replaced by the document of ``parts`` that has it, which may be empty."""
    size = np.diff(parts.ends).astype(np.int32).take(run.numbers).sum()
    out = Run(np.empty(size, np.int32), np.zeros_like(run.ends))
    _expand(*run, *parts, *out)
    return out


@kernel
def _keep_terms(
    numbers: np.ndarray,
    ends: np.ndarray,
    out: np.ndarray,
    out_ends: np.ndarray,
    frequency: np.ndarray,
    last_doc: np.ndarray,
) -> None:
    size = np.uint64(0)
    for doc in range(len(ends) - 1):
        for number in numbers[ends[doc] : ends[doc + 1]]:
            out[size] = number
            size += np.uint64(number >= 0)
        out_ends[doc + 1] = size
        for term in out[out_ends[doc] : out_ends[doc + 1]]:
            frequency[np.uint32(term)] += last_doc[np.uint32(term)] != doc + 1
            last_doc[np.uint32(term)] = doc + 1


def terms_of(run: Run, n_terms: int) -> tuple[Run, np.ndarray]:
    """The run without its negative numbers, and the number of documents that hold each term."""
    numbers, ends = np.empty(len(run.numbers) + 1, np.int32), np.zeros_like(run.ends)
    frequency, last_doc = np.zeros((2, n_terms), np.int32)
    _keep_terms(*run, numbers, ends, frequency, last_doc)
    return Run(numbers[: ends[-1]], ends), frequency


@kernel
def _count(
    numbers: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
    bounds: np.ndarray,
    docs: np.ndarray,
    indptr: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Two counting sorts, by column and then by document. Slot 0 of ``bounds`` is for dropped tokens."""
    for number in numbers:
        bounds[np.uint32(places[np.uint32(number)] + 2)] += 1
    for slot in range(1, len(bounds)):
        bounds[slot] += bounds[slot - 1]
    for doc in range(len(ends) - 1):
        for number in numbers[ends[doc] : ends[doc + 1]]:
            own = np.uint32(places[np.uint32(number)] + 1)
            docs[np.uint64(bounds[own])] = doc
            bounds[own] += 1
    # Until the last step, a document's entries stand where its tokens did, and `indptr` has their end.
    for doc in range(len(ends) - 1):
        indptr[doc + 1] = ends[doc]
    for column in range(len(bounds) - 2):
        last = -1
        for doc in docs[bounds[column] : bounds[column + 1]]:
            is_new, last = doc != last, doc
            indptr[np.uint32(doc + 1)] += is_new
            entry = np.uint64(indptr[np.uint32(doc + 1)] - 1)
            columns[entry], counts[entry] = column, 1 if is_new else counts[entry] + 1
    for doc in range(len(ends) - 1):
        size = indptr[doc]
        for at in range(ends[doc], indptr[doc + 1]):
            columns[size], counts[size] = columns[at], counts[at]
            size += 1
        indptr[doc + 1] = size


def counts_of(run: Run, places: np.ndarray, n_columns: int) -> sp.csr_matrix:
    """Documents by columns, with sorted rows. Number j counts in column ``places[j]``, unless that is -1."""
    docs, columns, counts = (np.empty(len(run.numbers), np.int32) for _ in range(3))
    bounds, indptr = np.zeros(n_columns + 2, np.int64), np.zeros_like(run.ends)
    _count(*run, places, bounds, docs, indptr, columns, counts)
    return csr_around(counts[: indptr[-1]], columns[: indptr[-1]], indptr, n_columns)


def stacked(
    blocks: Iterable[sp.csr_matrix],
    most_entries: int,
    dtype: DTypeLike = np.int32,
    folder: Path | None = None,
) -> sp.csr_matrix:
    """``scipy.sparse.vstack``, on threads. No block is kept, since fresh pages are slow.

    With a folder, the result is mapped from temporary files there.
    """
    index, n_columns = index_type(most_entries) if folder else np.int32, 0
    counts, columns = (allocate((most_entries,), each, folder) for each in (dtype, index))

    def placed() -> Iterator[tuple[int, sp.csr_matrix]]:
        nonlocal n_columns
        first = 0
        for block in blocks:
            yield first, block
            first, n_columns = first + block.nnz, block.shape[1]

    def put(place: tuple[int, sp.csr_matrix]) -> np.ndarray:
        first, block = place
        counts[first : first + block.nnz], columns[first : first + block.nnz] = block.data, block.indices
        return np.asarray(block.indptr[1:].astype(np.int64) + first)

    indptr = np.concatenate([[0], *ordered_map(put, placed())])
    return csr_around(counts[: indptr[-1]], columns[: indptr[-1]], indptr, n_columns)
