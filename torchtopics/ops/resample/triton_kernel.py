"""Resampling on the GPU: which kernel takes which documents."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torchtopics.ops.batch import Tokens
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.resample.triton_dense import chances_kernel, long_kernel, short_kernel
from torchtopics.ops.resample.triton_sparse import from_prior_kernel, prior_table_kernel, sparse_kernel
from torchtopics.ops.tiles import WARP, grid, table_tile, token_tile, topic_tile

SPARSE_FROM = 256  # topics; with fewer, a document's part of a row of Φ is most of it
_SPARSE_LENGTHS = (1024, 512, 256, 128, 64, 32)  # a kernel is built for each


def _dense(docs: Tensor, batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor) -> None:
    n_chains, n_words, width = topics.weights.shape
    n_items, chances = len(docs) * n_chains, torch.empty_like(z, dtype=torch.float32)
    sizes, tile = (n_items, n_chains, z.shape[1]), token_tile(n_items, z.is_cuda)
    chances_kernel[grid(n_items, tile)](docs, batch.indptr, keys, chances, *sizes, batch.first_doc, **tile)

    corpus, tile = (docs, batch.indptr, batch.words, z, chances), topic_tile(width, n_items, z.is_cuda)
    model = *topics, priors * topics.scale[:, None], batch.prior_rows
    shape = n_words * width, priors.shape[1], width
    short_kernel[grid(n_items, tile)](*corpus, *model, *sizes, *shape, **tile)


def _by_length(lengths: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each kernel's longest document and its run of the documents, which come longest first."""
    bounds = [*np.searchsorted(-lengths, -np.array(_SPARSE_LENGTHS)).tolist(), len(lengths)]
    for longest, first, end in zip(_SPARSE_LENGTHS, bounds, bounds[1:], strict=False):
        if first < end:
            yield longest, slice(first, end)


def _sparse(first: int, batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor) -> None:
    """For the short documents from the ``first`` on."""
    n_chains, n_words, width = topics.weights.shape
    phi, docs = torch.empty_like(topics.weights), batch.short[first:]
    table = torch.empty_like(phi, dtype=torch.int32), phi.new_empty((n_chains, n_words))
    n_rows, (_, tile) = n_chains * n_words, table_tile(phi.shape, phi.is_cuda)
    prior_table_kernel[grid(n_rows, tile)](*topics, priors, phi, *table, n_rows, n_words, width, **tile)
    chances, masses = torch.empty_like(z, dtype=torch.float32), torch.empty_like(z, dtype=torch.float32)
    prepared, sizes = (chances, torch.empty_like(z), masses), (n_chains, z.shape[1])

    n_items, corpus = len(docs) * n_chains, (docs, batch.indptr, batch.words)
    tile = token_tile(n_items, z.is_cuda) | {"STEPS": (width - 1).bit_length()}
    from_prior_kernel[grid(n_items, tile)](
        *corpus, keys, *table, *prepared, n_items, *sizes, n_words, width, batch.first_doc, **tile
    )
    for longest, run in _by_length(batch.short_lengths[first:]):
        n_items = len(docs[run]) * n_chains
        tile = token_tile(n_items, z.is_cuda) | {"BLOCKS": longest // WARP}
        part = docs[run], batch.indptr, batch.words, z
        sparse_kernel[grid(n_items, tile)](
            *part, *prepared, phi, n_items, *sizes, n_words * width, width, **tile
        )


def resample_short(batch: Tokens, z: Tensor, topics: Topics, priors: Tensor, keys: Tensor) -> None:
    _, n_priors, width = priors.shape
    # The sparse path's table is for one prior. It gains nothing on a document with more tokens than topics.
    longest_sparse = min(width, _SPARSE_LENGTHS[0]) if width >= SPARSE_FROM and n_priors == 1 else 0
    n_dense = int(np.searchsorted(-batch.short_lengths, -longest_sparse))
    if n_dense:
        _dense(batch.short[:n_dense], batch, z, topics, priors, keys)
    if n_dense < len(batch.short):
        _sparse(n_dense, batch, z, topics, priors, keys)


def resample_long(batch: Tokens, z: Tensor, topics: Topics, theta: Tensor, keys: Tensor) -> None:
    n_chains, n_words, width = topics.weights.shape
    n_items = len(batch.long_tokens) * n_chains
    corpus = batch.long, batch.long_tokens, batch.long_rows, batch.indptr, batch.words, z
    model, tile = (topics.weights, theta * topics.scale[:, None], keys), topic_tile(width, n_items, z.is_cuda)
    sizes = n_items, n_chains, z.shape[1], n_words, len(batch.long), width, batch.first_doc
    long_kernel[grid(n_items, tile)](*corpus, *model, *sizes, **tile)
