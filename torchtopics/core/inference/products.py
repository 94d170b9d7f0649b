"""Products for each chain: a batch's sparse matrix X with a dense table, and of two dense tables."""

import torch
from torch import Tensor

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em.reference import sparse_product, transposed_product


def product(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right``, in float64 on the way.

    A GPU may round a float32 product's inputs to TF32, even against torch's setting. That noise is
    larger than a step's gain, and would stop SAM early.
    """
    return (left.double() @ right.double()).to(left.dtype)


def gram(rows: Tensor) -> Tensor:
    """The same for ``rows @ rows.mT``, with one copy."""
    precise = rows.double()
    return (precise @ precise.mT).to(rows.dtype)


def project(batch: Entries, word_topic: Tensor) -> Tensor:
    """X times (C, V, K), which is (C, D, K)."""
    return torch.stack(
        [sparse_product(batch.indptr, batch.words, batch.values, chain) for chain in word_topic]
    )


def project_back(batch: Entries, doc_topic: Tensor) -> Tensor:
    """Xᵀ times (C, D, K), which is (C, V, K)."""
    values = batch.values.index_select(0, batch.by_word)
    return torch.stack([transposed_product(batch, values, chain) for chain in doc_topic])
