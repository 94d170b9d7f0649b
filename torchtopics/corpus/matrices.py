"""Checked conversion of users' matrices to canonical CSR, and passes over it in bounded memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils import check_array

from torchtopics.corpus.memory import allocate
from torchtopics.errors import InputError


def _from_tensor(tensor: torch.Tensor) -> Any:
    tensor = tensor.detach().cpu()
    tensor = tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor
    if tensor.layout == torch.strided:
        return tensor.numpy()
    if tensor.dim() != 2:
        raise InputError(f"A tensor of documents needs two dimensions, not {tensor.dim()}.")
    if tensor.layout == torch.sparse_csr:  # torch does not check these indices
        parts = tensor.values().numpy(), tensor.col_indices().numpy(), tensor.crow_indices().numpy()
        return sp.csr_matrix(parts, shape=tuple(tensor.shape))
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.coo_matrix((tensor.values().numpy(), tensor.indices().numpy()), shape=tuple(tensor.shape))


def to_csr(data: Any) -> sp.csr_matrix:
    """A copy with sorted, distinct, finite and non-zero entries; integers if all are whole."""
    try:
        data = _from_tensor(data) if isinstance(data, torch.Tensor) else data
        matrix = sp.csr_matrix(check_array(data, accept_sparse="csr", input_name="X"), copy=True)
        matrix.check_format(full_check=True)  # the kernels do not check bounds
    except ValueError as error:
        first, *more = str(error).splitlines()  # the others may print the whole array
        raise InputError(" ".join([first, *(line for line in more if line.startswith("Reshape"))])) from error
    if matrix.dtype.itemsize < 4:
        matrix = matrix.astype(np.float32 if matrix.dtype.kind == "f" else np.int32)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    values = matrix.data
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest > 1e18:
        raise InputError(f"The matrix holds a value of size {largest:.3g}; the limit is 1e18.")
    if largest < 2**31 and (values.dtype.kind != "f" or (values == np.rint(values)).all()):
        matrix.data = values.astype(np.int32, copy=False)
    return matrix


def row_ranges(ends: np.ndarray, size: int, max_rows: int = 2**62) -> Iterator[tuple[int, int]]:
    """Runs of rows of about ``size`` elements; ``ends`` is cumulative, like ``indptr``."""
    start = 0
    while start < len(ends) - 1:
        stop = int(np.searchsorted(ends, min(int(ends[start]) + size, int(ends[-1])), side="right")) - 1
        stop = min(max(stop, start + 1), start + max_rows)
        yield start, stop
        start = stop


def rows(matrix: sp.csr_matrix, start: int, stop: int) -> sp.csr_matrix:
    """A run of rows that shares the matrix's memory."""
    if stop - start == matrix.shape[0]:  # SciPy's constructor takes as long as a small batch's work
        return copy(matrix)
    part = sp.csr_matrix((stop - start, matrix.shape[1]), dtype=matrix.dtype)
    entries = slice(matrix.indptr[start], matrix.indptr[stop])
    # Assigned, because SciPy's constructor copies a small view of a large array.
    part.data, part.indices = matrix.data[entries], matrix.indices[entries]
    indptr = matrix.indptr[start : stop + 1] - matrix.indptr[start]
    part.indptr = indptr.astype(part.indices.dtype) if indptr[-1] < 2**31 else indptr
    return part


def row_blocks(matrix: sp.csr_matrix, size: int = 2**22, max_rows: int = 2**62) -> Iterator[sp.csr_matrix]:
    return (rows(matrix, *bounds) for bounds in row_ranges(matrix.indptr, size, max_rows))


def map_blocks(
    function: Callable[[sp.csr_matrix], np.ndarray], matrix: sp.csr_matrix
) -> Iterator[np.ndarray]:
    """The function of each run of rows, in order, on as many threads as torch has."""
    blocks = list(row_blocks(matrix, 2**21))  # the temporaries of larger ones would be fresh pages each time
    if len(blocks) == 1:
        yield function(blocks[0])
        return
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield from pool.map(function, blocks)


def over_own_words(matrix: sp.csr_matrix, n_spare: int = 0) -> tuple[sp.csr_matrix, np.ndarray]:
    """The columns that hold anything, followed by so many empty ones; and their numbers."""
    is_used, places = np.zeros(matrix.shape[1], bool), np.empty(matrix.shape[1], matrix.indices.dtype)
    is_used[matrix.indices] = True
    words = np.flatnonzero(is_used)
    places[words] = np.arange(len(words))
    shape = matrix.shape[0], len(words) + n_spare
    return sp.csr_matrix((matrix.data, places[matrix.indices], matrix.indptr), shape), words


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
    out = sp.csr_matrix((len(chosen), matrix.shape[1]), dtype=matrix.dtype)
    out.indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    out.data, out.indices = (
        allocate((indptr[-1],), each.dtype, folder) for each in (matrix.data, matrix.indices)
    )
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
