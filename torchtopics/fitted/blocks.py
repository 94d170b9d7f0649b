"""Applying a fitted model to many documents, a bounded block at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from torchtopics.corpus.matrices import row_blocks
from torchtopics.ops.backends import Ops
from torchtopics.training.runtime import Runtime

_BLOCK_ENTRIES = 2**22  # of the documents that are transformed together
_BLOCK_VALUES = 2**22  # and of their proportions or features

# Readies a model for a back end. Its result takes a block of counts and any features, and gives (1, D, W).
Prepare = Callable[[Ops], Callable[..., Tensor]]


def apply_in_blocks(
    runtime: Runtime, n_topics: int, prepare: Prepare, counts: sp.csr_matrix, features: np.ndarray | None
) -> Iterator[np.ndarray]:
    with runtime.computing():
        apply = prepare(runtime.ops(n_topics))
    widest, done = max(n_topics, 0 if features is None else features.shape[1]), 0
    for block in row_blocks(counts, runtime.batch_size or _BLOCK_ENTRIES, max(_BLOCK_VALUES // widest, 1)):
        given = () if features is None else (features[done : done + block.shape[0]],)
        with runtime.computing():
            values = apply(block, *given)[0, :, :n_topics].cpu().numpy()
        done += len(values)
        yield values


def split(rows: np.ndarray) -> Iterator[np.ndarray]:
    step = max(_BLOCK_VALUES // rows.shape[1], 1)
    return (rows[first : first + step] for first in range(0, len(rows), step))


def numbered(blocks: Iterator[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Each with the rows that it has in the whole."""
    done = 0
    for values in blocks:
        yield slice(done, done + len(values)), values
        done += len(values)


def joined(blocks: Iterator[np.ndarray], n_docs: int, n_topics: int) -> np.ndarray:
    out = np.empty((n_docs, n_topics), np.float32)
    for rows, values in numbered(blocks):
        out[rows] = values
    return out
