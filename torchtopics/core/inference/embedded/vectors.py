"""Embeddings as the models see them: less the training documents' mean, and of length 1."""

from collections.abc import Mapping

import numpy as np

from torchtopics.errors import InputError

_BLOCK = 2**12  # rows


def centre_of(embeddings: np.ndarray, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
    """Their mean. A fit that continues an ``earlier`` one keeps the mean that its directions start from."""
    if earlier:
        return earlier["embedding_mean_"]
    if (embeddings[-1] == embeddings[0]).all() and (embeddings == embeddings[0]).all():
        raise InputError("Every document has the same embedding, so there is nothing to learn from.")
    return np.asarray(embeddings.mean(axis=0, dtype=np.float64), np.float32)


def inverse_lengths(embeddings: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Of the centred rows; 0 for one that is the mean."""
    blocks = (embeddings[first : first + _BLOCK] - mean for first in range(0, len(embeddings), _BLOCK))
    lengths = np.sqrt(np.concatenate([np.einsum("df,df->d", block, block) for block in blocks]))
    return np.asarray((lengths > 0) / np.maximum(lengths, 1e-30), np.float32)


def centred(embeddings: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.asarray((embeddings - mean) * inverse_lengths(embeddings, mean)[:, None])
