"""A vector for each document, checked."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.corpus.documents import in_usual_form
from torchtopics.errors import InputError

_CHECKED_TOGETHER = 2**14  # rows
_MOST_RATIO = 50  # between a row's length and the median one


def to_embeddings(given: Any, n_docs: int) -> np.ndarray:
    """``as_vectors``, if every row can stand for a document."""
    vectors = as_vectors(given, n_docs)
    _require_like_lengths(vectors)
    return vectors


def as_vectors(given: Any, n_docs: int) -> np.ndarray:
    """(D, F) float32. An array that is one already, in memory or mapped from disk, is not copied."""
    if isinstance(given, torch.Tensor):
        given = given.detach().float().cpu()
    given = in_usual_form(given)
    try:
        is_column = getattr(given, "ndim", 2) == 1 and given.dtype == object  # of vectors
        given = list(given) if is_column else given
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
    return vectors


def _require_like_lengths(vectors: np.ndarray) -> None:
    """A huge row would move the mean that all are measured from, and tiny ones would all look alike."""
    blocks = np.split(vectors, range(_CHECKED_TOGETHER, len(vectors), _CHECKED_TOGETHER))
    lengths = np.sqrt(np.concatenate([np.einsum("df,df->d", each, each, dtype=float) for each in blocks]))
    usual = np.median(lengths) if len(lengths) else 0
    faults = {
        "holds NaN or infinity": ~np.isfinite(lengths),
        "is all zeros": lengths == 0,
        f"is over {_MOST_RATIO} times as long as the median row": lengths > _MOST_RATIO * usual,
        f"is over {_MOST_RATIO} times as short as the median row": lengths < usual / _MOST_RATIO,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(
                f"Row {rows.argmax():,} of the embeddings {fault} ({rows.sum():,} such in all). "
                "Encode those documents again, or leave them out. Only if the lengths mean nothing, "
                "scale every row to length 1."
            )
