"""How often a topic's top words occur together."""

import numpy as np
import scipy.sparse as sp

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.matrices import row_blocks
from torchtopics.core.threads import ordered_map

_BLOCK = 2**24  # top words times documents
_BITS = 64


def _together(top_words: np.ndarray, counts: sp.csr_matrix) -> np.ndarray:
    """The number of documents that hold each pair of a topic's top words, (K, n, n)."""
    words, places = np.unique(top_words, return_inverse=True)
    rows = np.full(counts.shape[1], len(words), np.int32)  # all other words share a last row
    rows[words] = np.arange(len(words))

    def in_block(block: sp.csr_matrix) -> np.ndarray:
        occurs = np.zeros((len(words) + 1, -(-block.shape[0] // _BITS) * _BITS), bool)
        occurs[rows.take(block.indices), np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))] = True
        bits = np.packbits(occurs, axis=1).view(np.uint64)[places.reshape(top_words.shape)]  # one a document
        return np.stack(
            [np.bitwise_count(bits & own[:, None]).sum(axis=2) for own in bits.swapaxes(0, 1)], axis=1
        )

    return np.asarray(
        sum(ordered_map(in_block, row_blocks(counts, 2**20, max(_BLOCK // top_words.size, _BITS))))
    )


def npmi(top_words: np.ndarray, counts: sp.csr_matrix) -> np.ndarray:
    """Each topic's mean NPMI over pairs of its top words (K, n), by co-occurrence in documents.

    A pair that never occurs together scores -1, and one that is in every document 0.
    """
    n_topics, n_top = top_words.shape
    if n_top < 2:
        return np.zeros(n_topics)
    together = _together(top_words, counts)
    first, second = np.triu_indices(n_top, 1)
    shares = together / counts.shape[0]
    joint, apart = shares[:, first, second], shares[:, first, first] * shares[:, second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint / apart) / -np.log(joint)
    return np.asarray(np.where(joint == 0, -1, np.where(joint == 1, 0, scores)).mean(axis=1))


def absent(top_words: np.ndarray, corpus: CountMatrix) -> np.ndarray:
    """Which top words (K, n) no document holds. Each pair with one has the lowest NPMI."""
    return np.asarray(corpus.word_totals[top_words] == 0)
