"""A batch's sparse matrix X times a dense table for each chain."""

import torch
from torch import Tensor

from torchtopics.ops.batch import Entries
from torchtopics.ops.em.reference import sparse_product, transposed_product


def project(batch: Entries, word_topic: Tensor) -> Tensor:
    """X times (C, V, K), which is (C, D, K)."""
    return torch.stack(
        [sparse_product(batch.indptr, batch.words, batch.values, chain) for chain in word_topic]
    )


def project_back(batch: Entries, doc_topic: Tensor) -> Tensor:
    """Xᵀ times (C, D, K), which is (C, V, K)."""
    values = batch.values[batch.by_word]
    return torch.stack([transposed_product(batch, values, chain) for chain in doc_topic])
