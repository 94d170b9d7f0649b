"""What the two spherical models share: unit rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.products import project_back
from torchtopics.core.inference.shard import Shard
from torchtopics.core.ops.batch import Entries


def unit(vectors: Tensor, fallback: Tensor | float = 0.0) -> Tensor:
    norm = vectors.norm(dim=-1, keepdim=True)
    return torch.where(norm > 0, vectors / norm, fallback)


def unit_rows(matrix: sp.csr_matrix, weights: np.ndarray) -> sp.csr_matrix:
    """Scale the columns by ``weights``, then each non-zero row to length 1."""
    values = matrix.data * weights[matrix.indices]
    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    norms = np.sqrt(np.bincount(owners, values**2, matrix.shape[0]))
    return sp.csr_matrix((values / norms[owners], matrix.indices, matrix.indptr), matrix.shape)


def present(batch: Entries) -> Tensor:
    """(D,) False for an all-zero row, which is not on the sphere and takes no part in a fit."""
    return batch.indptr.diff() > 0


def by_word(topics: Tensor) -> Tensor:
    """Topics (C, T, V) as (C, V, T), which ``project`` reads."""
    return topics.transpose(1, 2).contiguous()


def mean_direction(docs: Shard[Entries]) -> Tensor:
    total = torch.zeros(docs.n_words, device=docs.device)
    for (batch,) in docs.stream():
        total += project_back(batch, total.new_ones(1, batch.n_docs, 1))[0, :, 0]
    return unit(docs.total(total), docs.n_words**-0.5)


def weighted_documents(
    docs: Shard[Any], weights: np.ndarray, rows: np.ndarray, mixture: sp.spmatrix
) -> Tensor:
    """``mixture`` times this rank's unit ``rows``, summed over the ranks."""
    mixed = (mixture @ unit_rows(docs.counts[rows], weights)).astype(np.float32).toarray(order="C")
    return docs.total(torch.from_numpy(mixed).to(docs.device))


def random_documents(
    docs: Shard[Any], weights: np.ndarray, pool: np.ndarray, n: int, rng: np.random.Generator
) -> Tensor:
    """``n`` distinct unit documents of the pool, (n, V); noise if there are too few."""
    if n > len(pool):
        return unit(torch.from_numpy(rng.random((n, docs.n_words), np.float32))).to(docs.device)
    rows = rng.choice(pool, n, replace=False) - docs.first_doc
    own = (rows >= 0) & (rows < docs.counts.shape[0])
    return weighted_documents(docs, weights, rows[own], sp.identity(n, format="csc")[:, np.flatnonzero(own)])
