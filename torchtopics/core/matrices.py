"""Passes over a SciPy CSR matrix on the host, in bounded memory."""

from collections.abc import Callable, Iterator
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from torchtopics.core.memory import allocate
from torchtopics.core.threads import ordered_map

_SPARE_AXES = 10  # with which a randomised SVD finds the wanted ones more exactly
_MOST_INT32 = 2**31 - 1


def index_type(n_entries: int) -> type[np.integer]:
    return np.int32 if n_entries <= _MOST_INT32 else np.int64


def csr_around(values: np.ndarray, columns: np.ndarray, indptr: np.ndarray, n_columns: int) -> sp.csr_matrix:
    """Without the copies and checks of SciPy's constructor.

    Both arrays of indices get one type, or else SciPy would copy all the columns to read any row.
    """
    index = np.promote_types(columns.dtype, index_type(indptr[-1]))
    matrix = sp.csr_matrix((len(indptr) - 1, n_columns), dtype=values.dtype)
    matrix.data, matrix.indices, matrix.indptr = (
        values,
        columns.astype(index, copy=False),
        indptr.astype(index),
    )
    return matrix


def row_ranges(ends: np.ndarray, size: int, max_rows: int = 2**62) -> Iterator[tuple[int, int]]:
    """Runs of rows of about ``size`` elements; ``ends`` is cumulative, like ``indptr``."""
    start = 0
    while start < len(ends) - 1:
        last = ends.dtype.type(min(int(ends[start]) + size, int(ends[-1])))  # any other type copies `ends`
        stop = int(np.searchsorted(ends, last, side="right")) - 1
        stop = min(max(stop, start + 1), start + max_rows)
        yield start, stop
        start = stop


def rows(matrix: sp.csr_matrix, start: int, stop: int) -> sp.csr_matrix:
    """A run of rows that shares the matrix's memory."""
    if stop - start == matrix.shape[0]:  # SciPy's constructor takes as long as a small batch's work
        return copy(matrix)
    entries, indptr = slice(matrix.indptr[start], matrix.indptr[stop]), matrix.indptr[start : stop + 1]
    return csr_around(matrix.data[entries], matrix.indices[entries], indptr - indptr[0], matrix.shape[1])


def row_blocks(matrix: sp.csr_matrix, size: int = 2**22, max_rows: int = 2**62) -> Iterator[sp.csr_matrix]:
    return (rows(matrix, *bounds) for bounds in row_ranges(matrix.indptr, size, max_rows))


def map_blocks(function: Callable[[sp.csr_matrix], Any], matrix: sp.csr_matrix) -> Iterator[Any]:
    """The function of each run of rows, in order, on as many threads as torch has."""
    # The temporaries of larger ones would be fresh pages each time.
    return ordered_map(function, row_blocks(matrix, 2**21))


def has_negatives(matrix: sp.csr_matrix) -> bool:
    return any(map_blocks(lambda block: block.data.min(initial=0) < 0, matrix))


def distinct(values: np.ndarray) -> np.ndarray:
    """``np.unique``. Unless it is asked for counts it hashes, which for many values takes far longer."""
    return np.asarray(np.unique(values, return_counts=True)[0])


def used_columns(columns: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones in order, and each one's place among those."""
    is_used, places = np.zeros(n_columns, bool), np.empty(n_columns, columns.dtype)
    is_used[columns] = True
    used = np.flatnonzero(is_used)
    places[used] = np.arange(len(used))
    return used, places[columns]


def document_frequencies(matrix: sp.csr_matrix) -> np.ndarray:
    """The number of documents that hold each word."""
    return np.asarray(
        sum(map_blocks(lambda part: np.bincount(part.indices, minlength=matrix.shape[1]), matrix))
    )


def take_rows(matrix: sp.csr_matrix, chosen: np.ndarray, folder: Path | None) -> sp.csr_matrix:
    """``matrix[chosen]``; with a folder, copied a block at a time into files there."""
    if folder is None:
        return matrix[chosen]
    indptr = np.concatenate([[0], np.cumsum(np.diff(matrix.indptr)[chosen], dtype=np.int64)])
    values, columns = (
        allocate((indptr[-1],), each, folder) for each in (matrix.dtype, index_type(indptr[-1]))
    )
    out = csr_around(values, columns, indptr, matrix.shape[1])
    for start, stop in row_ranges(indptr, 2**22):
        wanted, entries = chosen[start:stop], slice(indptr[start], indptr[stop])
        shifts = np.repeat(matrix.indptr[wanted] - indptr[start:stop], np.diff(indptr[start : stop + 1]))
        places = np.arange(entries.start, entries.stop) + shifts
        out.data[entries], out.indices[entries] = matrix.data[places], matrix.indices[places]
    return out


def row_hashes(matrix: sp.csr_matrix) -> np.ndarray:
    """Each row's product with a fixed, scrambled 32-bit weight for each column. It is exact for counts."""
    weights = np.arange(1, matrix.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    weights = (weights ^ weights >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)
    factors = weights.astype(np.float64)
    products = np.concatenate([*map_blocks(lambda block: block @ factors, matrix)])
    return np.fmod(products, 2.0**62).astype(np.int64)


def membership(owners: np.ndarray, n: int) -> sp.csr_matrix:
    """(n, D) ones, by which a product sums the documents of each cluster. The owner -1 is none."""
    rows = np.flatnonzero(owners >= 0)
    return sp.csr_matrix((np.ones(len(rows), np.float32), (owners[rows], rows)), (n, len(owners)))


def first_equal(*keys: np.ndarray) -> np.ndarray:
    """For each place, the first that has the same keys."""
    order = np.lexsort(keys)
    begins = np.append(True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
    firsts = np.empty_like(order)
    firsts[order] = order[begins][begins.cumsum() - 1]
    return firsts


def leading_axes(matrix: Any, n_axes: int, n_rounds: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as rows (Halko, Martinsson and Tropp, 2011)."""
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    basis = np.random.RandomState(seed).normal(size=(tall.shape[1], n_axes + _SPARE_AXES)).astype(tall.dtype)
    for factor in (tall, tall.T) * n_rounds:
        basis = scipy.linalg.lu(factor @ basis, permute_l=True, check_finite=False)[0]
    basis = scipy.linalg.qr(tall @ basis, mode="economic", check_finite=False)[0]
    left, values, right = scipy.linalg.svd(basis.T @ tall, full_matrices=False)
    return values[:n_axes], ((basis @ left).T if is_wide else right)[:n_axes]
