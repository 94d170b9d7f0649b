"""A sparse matrix of documents by words, as plain tensors on any device."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class Counts(NamedTuple):
    """The three tensors of a CSR matrix. Unlike torch's sparse tensors, they can be compiled and exported.

    Document d has the entries from ``indptr[d]`` up to ``indptr[d + 1]``, each for another word.
    """

    indptr: Tensor  # (D + 1,)
    words: Tensor  # (E,)
    values: Tensor  # (E,)

    @classmethod
    def of(cls, matrix: Tensor | sp.csr_matrix) -> Self:
        """From a dense or sparse tensor, on its device and with its gradient; or from a SciPy CSR matrix."""
        if not isinstance(matrix, Tensor):
            parts = matrix.indptr, matrix.indices, matrix.data
            return cls(*(torch.from_numpy(np.require(each, requirements=["C", "W"])) for each in parts))
        if matrix.layout == torch.sparse_csr:
            with torch._C._DisableFuncTorch():  # which cannot wrap this layout, not even as a constant
                return cls(matrix.crow_indices(), matrix.col_indices(), matrix.values())
        if matrix.layout == torch.strided:
            docs, words = matrix.nonzero(as_tuple=True)
            values = matrix[docs, words]
        else:
            entries = (matrix if matrix.is_sparse else matrix.to_sparse_coo()).coalesce()
            (docs, words), values = entries.indices(), entries.values()
        starts = torch.arange(matrix.shape[0] + 1, device=matrix.device)
        return cls(torch.searchsorted(docs.contiguous(), starts), words, values)
