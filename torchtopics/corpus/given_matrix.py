"""A user's matrix, array or tensor as checked, canonical CSR."""

import logging
import mmap
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils import assert_all_finite, check_array

from torchtopics.core.matrices import index_type, map_blocks, rows
from torchtopics.core.threads import ordered_map
from torchtopics.corpus.runs import stacked
from torchtopics.errors import InputError

logger = logging.getLogger(__name__)

_CELLS_TOGETHER = 2**24  # of a matrix on disk, with its zeros


class _Fractions(Exception):
    """Some values are not whole."""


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


def _canonical(block: sp.csr_matrix) -> sp.csr_matrix:
    """The block itself, if it is so already."""
    if block.nnz and not 0 <= block.indices.min() <= block.indices.max() < block.shape[1]:
        raise ValueError(
            f"The matrix's column indices must be from 0 and < {block.shape[1]}."
        )  # for the kernels
    if block.dtype.itemsize < 4:
        block = block.astype(np.float32 if block.dtype.kind == "f" else np.int32)
    if not (block.has_canonical_format and block.data.all()):
        block = block.copy()
        block.sum_duplicates()
        block.eliminate_zeros()
    if (values := block.data).dtype == np.int32:
        return block
    assert_all_finite(values, input_name="X")
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest > 1e18:
        raise ValueError(f"The matrix holds a value of size {largest:.3g}; the limit is 1e18.")
    if largest < 2**31 and (values.dtype.kind != "f" or (values == np.rint(values)).all()):
        block = copy(block)
        block.data = values.astype(np.int32)
    return block


def to_csr(data: Any, may_share: bool = False) -> sp.csr_matrix:
    """With sorted, distinct, finite and non-zero entries; integers if all are whole.

    It is a copy, unless it ``may_share`` the memory of a matrix that is so already.
    """
    try:
        data = _from_tensor(data) if isinstance(data, torch.Tensor) else data
        is_sparse = sp.issparse(data)
        given = sp.csr_matrix(
            check_array(data, accept_sparse="csr", input_name="X", ensure_all_finite=not is_sparse)
        )
        if (np.diff(given.indptr) < 0).any():
            raise ValueError("The matrix's index pointer values must form a non-decreasing sequence.")
        blocks = list(map_blocks(_canonical, given))
    except ValueError as error:
        first, *more = str(error).splitlines()  # the others may print the whole array
        raise InputError(" ".join([first, *(line for line in more if line.startswith("Reshape"))])) from error
    if (
        may_share
        and given.indices.dtype == index_type(given.nnz)
        and all(np.may_share_memory(each.data, given.data) for each in blocks)
    ):
        return given
    kinds = {block.dtype for block in blocks} - {np.dtype(np.int32)}
    return stacked(blocks, sum(block.nnz for block in blocks), kinds.pop() if kinds else np.int32)


def is_on_disk(data: Any) -> bool:
    """A mapped array, a CSR matrix of such, or a data set of h5py's or of AnnData's."""
    array = data.data if sp.issparse(data) and data.format == "csr" else data
    while isinstance(array, np.ndarray):
        array = array.base
    library = type(data).__module__.partition(".")[0]
    return (isinstance(array, mmap.mmap) or library in ("h5py", "anndata")) and len(data.shape) == 2


def _blocks_on_disk(data: Any) -> Iterator[sp.csr_matrix]:
    n_docs, step = data.shape[0], max(_CELLS_TOGETHER // max(data.shape[1], 1), 1)
    for start in range(0, max(n_docs, 1), step):
        stop = min(start + step, n_docs)
        yield rows(data, start, stop) if sp.issparse(data) else data[start:stop]


def mapped_csr(data: Any, folder: Path) -> sp.csr_matrix:
    """``to_csr`` for counts on disk, a block at a time. The result is mapped from temporary files."""
    if getattr(data, "format", None) == "csc":
        logger.warning(
            "These counts are stored by column, so they are read whole. Save them as CSR to avoid that."
        )
        return to_csr(data.to_memory())
    stored = data.group["data"] if hasattr(data, "group") else data  # SciPy's size is that of its entries
    most_entries = int(stored.size)

    def whole(block: Any) -> sp.csr_matrix:
        if (counts := to_csr(block, may_share=True)).dtype != np.int32:
            raise _Fractions
        return counts

    try:
        return stacked(ordered_map(whole, _blocks_on_disk(data)), most_entries, np.int32, folder)
    except _Fractions:
        return stacked(ordered_map(to_csr, _blocks_on_disk(data)), most_entries, np.float32, folder)
