"""A user's matrix, array or tensor as checked, canonical CSR."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils import check_array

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
