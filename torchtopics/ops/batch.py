"""Consecutive documents, laid out for the kernels.

Shapes use C chains, D documents, V words, N tokens, E non-zero entries and W, the number of
topics padded to the back end's vector width. Padding topics have weight zero.

The documents' Dirichlet priors are a table ``priors`` (C, R, W), of which each document uses the
row that ``prior_rows`` names. A real topic's prior may be zero, as long as its row's sum is not.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

CHUNK = 512  # entries


@dataclass(frozen=True)
class Batch:
    first_doc: int  # index of the first document in the whole corpus
    indptr: Tensor  # (D + 1,) int64: where each document starts in `words`
    words: Tensor  # (N,) or (E,) int32
    word_indptr: Tensor  # (V + 1,) int64: where each word starts in `by_word`
    by_word: Tensor  # int32 positions in `words`, grouped by word
    prior_rows: Tensor  # (D,) int32

    @property
    def n_docs(self) -> int:
        return len(self.indptr) - 1

    def owners(self) -> Tensor:
        """The document of each token or entry."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.words))

    def tensors(self) -> dict[str, Tensor]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Tensor)}

    def map(self, move: Callable[[Tensor], Tensor]) -> Self:
        moved: dict[str, Any] = {name: move(value) for name, value in self.tensors().items()}
        return replace(self, **moved)

    def to(self, device: torch.device) -> Self:
        """The host does not wait for a copy to a GPU, which has read the tensor when the call returns."""
        return self.map(lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"))


@dataclass(frozen=True)
class Entries(Batch):
    """A sparse matrix by document and by word, so that neither pass needs atomic additions."""

    values: Tensor  # (E,) float32
    docs_by_word: Tensor  # (E,) int32: the document of each entry of `by_word`
    # A GPU gives a program a chunk of one word's entries, or the commonest word would set the time.
    chunk_indptr: Tensor  # (chunks + 1,) int64: where each chunk starts in `by_word`
    chunk_words: Tensor  # (chunks,) int32
    word_chunks: Tensor  # (V + 1,) int64: each word's first chunk

    def sum_chunks(self, parts: Tensor) -> Tensor:
        """A row for each word, (V, ...), from a row for each chunk."""
        return torch.segment_reduce(parts, "sum", offsets=self.word_chunks, unsafe=True)

    @classmethod
    def from_matrix(cls, matrix: sp.csr_matrix, first_doc: int = 0, index_words: bool = True) -> Self:
        indexed = matrix if index_words else matrix[:0]
        word_indptr, by_word, docs = _group_by_word(indexed.indices, indexed.indptr, matrix.shape[1])
        indptr, words = _tensor(matrix.indptr, np.int64), _tensor(matrix.indices)
        values = _tensor(matrix.data, np.float32)
        chunks = _cut_into_chunks(word_indptr.numpy())
        return cls(first_doc, indptr, words, word_indptr, by_word, _first_row(matrix), values, docs, *chunks)


@dataclass(frozen=True)
class Tokens(Batch):
    """One element for each token, with the documents divided into short and long ones."""

    short: Tensor  # int32 non-empty short documents, longest first
    long: Tensor  # (L,) int32 long documents
    long_tokens: Tensor  # int32 positions of their tokens in `words`
    long_rows: Tensor  # int32 index into `long` for each of those
    short_lengths: np.ndarray = field(repr=False)  # on the host, which plans launches from it

    @classmethod
    def from_matrix(
        cls, counts: sp.csr_matrix, first_doc: int = 0, *, longest_short: int, index_words: bool
    ) -> Self:
        repeats = counts.data.astype(np.int64)
        words = np.repeat(counts.indices.astype(np.int32, copy=False), repeats)
        indptr = np.concatenate([[0], np.cumsum(repeats)])[counts.indptr]
        lengths = np.diff(indptr)
        is_long = lengths > longest_short
        short = np.flatnonzero(~is_long & (lengths > 0))
        short = short[np.argsort(-lengths[short], kind="stable")]
        long = np.flatnonzero(is_long)
        word_indptr, by_word = torch.zeros(0, dtype=torch.int64), torch.zeros(0, dtype=torch.int32)
        if index_words:
            word_indptr, by_word, _ = _group_by_word(words, indptr, counts.shape[1])
        return cls(
            first_doc,
            _tensor(indptr, np.int64),
            _tensor(words),
            word_indptr,
            by_word,
            _first_row(counts),
            _tensor(short),
            _tensor(long),
            _tensor(np.flatnonzero(np.repeat(is_long, lengths))),
            _tensor(np.repeat(np.arange(len(long)), lengths[long])),
            lengths[short],
        )


def _tensor(array: np.ndarray, dtype: type = np.int32) -> Tensor:
    return torch.from_numpy(np.require(array, dtype, ["C", "W"]))


def _first_row(matrix: sp.csr_matrix) -> Tensor:
    return _tensor(np.zeros(matrix.shape[0], np.int32))


def _group_by_word(words: np.ndarray, indptr: np.ndarray, n_words: int) -> tuple[Tensor, ...]:
    """A counting sort, by way of SciPy's transpose."""
    positions = np.arange(len(words), dtype=np.int32)
    by_word = sp.csr_matrix((positions, words, indptr), shape=(len(indptr) - 1, n_words)).tocsc()
    return _tensor(by_word.indptr, np.int64), _tensor(by_word.data), _tensor(by_word.indices)


def _cut_into_chunks(word_indptr: np.ndarray) -> tuple[Tensor, ...]:
    """The last three fields of ``Entries``."""
    sizes = -(-np.diff(word_indptr) // CHUNK)
    words, firsts = np.repeat(np.arange(len(sizes)), sizes), np.concatenate([[0], np.cumsum(sizes)])
    starts = word_indptr[words] + CHUNK * (np.arange(len(words)) - firsts[words])
    return _tensor(np.append(starts, word_indptr[-1]), np.int64), _tensor(words), _tensor(firsts, np.int64)
