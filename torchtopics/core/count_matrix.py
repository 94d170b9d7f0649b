"""A whole collection's counts on the host, from which training cuts its batches."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from torchtopics.core.matrices import document_frequencies, first_equal, map_blocks, row_blocks, row_hashes
from torchtopics.core.threads import ordered_map

FEWEST_WORDS = 6  # different ones, from which equal documents are copies; shorter ones often agree by chance


def _as_hashed(block: sp.csr_matrix) -> list[np.ndarray]:
    parts = (block.indptr, "<i8"), (block.indices, "<i4"), (block.data, "<f4")
    return [np.ascontiguousarray(values, dtype) for values, dtype in parts]


def _listed(words: list[str] | None) -> str:
    """``repr``, which takes five times as long."""
    letters = "".join(words or ())
    is_plain = letters.isprintable() and "'" not in letters and "\\" not in letters
    return "['" + "', '".join(words) + "']" if words and is_plain else repr(words)


class CountMatrix:
    """``counts`` is (D, V), with sorted, distinct and non-zero entries. Each total is made once."""

    vocabulary: list[str] | None = None

    def __init__(self, counts: sp.csr_matrix) -> None:
        self.counts = counts

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.counts.shape[1])

    @property
    def folder(self) -> Path | None:
        """Where the arrays are mapped from, if they are on disk."""
        return None

    @property
    def has_words(self) -> np.ndarray:
        return np.asarray(np.diff(self.counts.indptr) > 0)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Tokens in each document."""
        return np.concatenate([*map_blocks(lambda block: np.asarray(block.sum(axis=1)).ravel(), self.counts)])

    @cached_property
    def word_totals(self) -> np.ndarray:
        """Occurrences of each word."""
        n_words = self.counts.shape[1]
        return np.asarray(
            sum(map_blocks(lambda part: np.bincount(part.indices, part.data, n_words), self.counts))
        )

    @cached_property
    def document_frequencies(self) -> np.ndarray:
        """Documents that hold each word."""
        return document_frequencies(self.counts)

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of the counts and the vocabulary."""
        digest = hashlib.sha256(f"({self.counts.shape}, {_listed(self.vocabulary)})".encode())
        for parts in ordered_map(_as_hashed, row_blocks(self.counts)):
            for part in parts:
                digest.update(part.data)
        return digest.hexdigest()

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """An integer for each document, the same for equal counts. Model files hold its last bits."""
        return row_hashes(self.counts)

    @cached_property
    def first_equals(self) -> np.ndarray:
        """For each document, the first that has the same counts. An empty one stands alone."""
        return np.where(self.has_words, first_equal(self.row_hashes), np.arange(len(self)))

    @property
    def is_short(self) -> np.ndarray:
        return np.asarray(np.diff(self.counts.indptr) < FEWEST_WORDS)

    @property
    def different_rows(self) -> np.ndarray:
        """The documents that are no copy of an earlier one."""
        return np.flatnonzero(self.is_short | (self.first_equals == np.arange(len(self))))
