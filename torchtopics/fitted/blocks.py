"""Applying a fitted model to many documents, a bounded block at a time."""

from collections.abc import Callable, Iterator
from itertools import starmap

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from torchtopics.core import matrices
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.transfers import fetched
from torchtopics.core.training.runtime import Runtime

_BLOCK, _GPU_BLOCK = 2**22, 2**24  # entries of the documents that are transformed together, and their values

# Readies a model for a back end. Its result takes a block of counts and any features, and gives (1, D, W).
Prepare = Callable[[Ops], Callable[..., Tensor]]


def apply_in_blocks(
    runtime: Runtime, n_topics: int, prepare: Prepare, counts: sp.csr_matrix, features: np.ndarray | None
) -> Iterator[np.ndarray]:
    with runtime.computing():
        apply = prepare(runtime.ops(n_topics))
    widest = max(n_topics, 0 if features is None else features.shape[1])
    most = _GPU_BLOCK if runtime.device.type == "cuda" else _BLOCK
    ranges = matrices.row_ranges(counts.indptr, runtime.batch_size or most, max(most // widest, 1))

    def of_block(start: int, stop: int) -> Tensor:
        given = () if features is None else (features[start:stop],)
        with runtime.computing():
            return apply(matrices.rows(counts, start, stop), *given)[0, :, :n_topics]

    for values in fetched(starmap(of_block, ranges)):
        yield values.numpy()


def split(rows: np.ndarray) -> Iterator[np.ndarray]:
    step = max(_BLOCK // rows.shape[1], 1)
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
