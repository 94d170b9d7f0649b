"""A vector for each document, checked."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.errors import InputError

_CHECKED_TOGETHER = 2**14  # rows


def to_embeddings(given: Any, n_docs: int) -> np.ndarray:
    """(D, F) float32. An array that is one already, in memory or mapped from disk, is not copied."""
    if isinstance(given, torch.Tensor):
        given = given.detach().float().cpu()
    try:
        vectors = np.ascontiguousarray(given.toarray() if sp.issparse(given) else given, np.float32)
    except (TypeError, ValueError):
        raise InputError("embeddings must be numbers, with a row of one length for each document.") from None
    if vectors.ndim != 2 or vectors.shape[1] < 2:
        raise InputError(
            f"embeddings must have the shape (documents, dimensions), with at least two dimensions; "
            f"not {vectors.shape}."
        )
    if len(vectors) != n_docs:
        raise InputError(
            f"There are {n_docs:,} documents, but {len(vectors):,} rows of embeddings. Encode every "
            "document, the empty ones too, in the corpus's order."
        )
    for first in range(0, n_docs, _CHECKED_TOGETHER):
        bad = np.flatnonzero(~np.isfinite(vectors[first : first + _CHECKED_TOGETHER]).all(axis=1))
        if len(bad):
            raise InputError(
                f"Row {first + bad[0]:,} of the embeddings holds NaN or infinity. Encode that document "
                "again, or leave it out."
            )
    return vectors
