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

from torchtopics.core.counts import Counts
from torchtopics.core.ops.transfers import HOST, moved, on_device, on_host

CHUNK = 512  # entries of a word that one program takes
LONG_ENTRIES = 512  # a document with more gets a larger program
PIECE = 64  # tokens of a long document that one program takes
LONGEST_SHORT = 2**14  # tokens, on any back end; counts and lengths of short documents fit in 16 bits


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
        changed: dict[str, Any] = {name: move(value) for name, value in self.tensors().items()}
        return replace(self, **changed)

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: moved(tensor, device))


@dataclass(frozen=True)
class Entries(Batch):
    """A sparse matrix by document and by word, so that neither pass needs atomic additions."""

    values: Tensor  # (E,) float32
    long: Tensor  # (L,) int32: the documents with more than `LONG_ENTRIES` entries
    docs_by_word: Tensor  # (E,) int32: the document of each entry of `by_word`
    # A GPU gives a program a chunk of one word's entries, or the commonest word would set the time.
    chunk_indptr: Tensor  # (chunks + 1,) int64: where each chunk starts in `by_word`
    chunk_words: Tensor  # (chunks,) int32
    word_chunks: Tensor  # (V + 1,) int64: each word's first chunk

    @property
    def rows(self) -> dict[str, Any]:
        """A kernel's arguments for a pass by document."""
        return {"indptr": self.indptr, "words": self.words, "values": self.values}

    @property
    def postings(self) -> dict[str, Any]:
        """Those for a pass by word."""
        return {"word_indptr": self.word_indptr, "by_word": self.by_word, "docs_by_word": self.docs_by_word}

    def sum_chunks(self, parts: Tensor) -> Tensor:
        """A row for each word, (V, ...), from a row for each chunk."""
        return torch.segment_reduce(parts, "sum", offsets=self.word_chunks, unsafe=True)

    @classmethod
    def from_matrix(
        cls, matrix: sp.csr_matrix, first_doc: int = 0, index_words: bool = True, device: torch.device = HOST
    ) -> Self:
        """Without ``index_words`` it serves only passes over the documents."""
        return cls.from_counts(Counts.of(matrix), matrix.shape[1], first_doc, index_words, device)

    @classmethod
    def from_counts(
        cls, counts: Counts, n_words: int, first_doc: int, index_words: bool, device: torch.device
    ) -> Self:
        """If ``counts.indptr`` is on the host, that need not wait for the device."""
        indptr, words, values = _placed(counts, torch.float32, device)
        if index_words:
            word_indptr, by_word, docs_by_word = _group_by_word(words, indptr, n_words)
            chunk_indptr, chunk_words, word_chunks = _cut_into_chunks(word_indptr)
        else:
            word_indptr = chunk_indptr = word_chunks = indptr[:0]
            by_word = docs_by_word = chunk_words = words[:0]
        return cls(
            first_doc=first_doc,
            indptr=indptr,
            words=words,
            word_indptr=word_indptr,
            by_word=by_word,
            prior_rows=words.new_zeros(len(indptr) - 1),
            values=values,
            long=moved(_places(counts.indptr.diff() > LONG_ENTRIES).int(), device),
            docs_by_word=docs_by_word,
            chunk_indptr=chunk_indptr,
            chunk_words=chunk_words,
            word_chunks=word_chunks,
        )


@dataclass(frozen=True)
class Tokens(Batch):
    """One element for each token, with the documents divided into short and long ones."""

    short: Tensor  # int32 non-empty short documents, longest first
    long: Tensor  # (L,) int32 long documents
    # A span is a run of one document's tokens: a whole short document, or a piece of a long one.
    # Its columns are the document, its first token, its length, and its row in a table of counts.
    # That is the document again if it is short, and otherwise its index into `long`.
    spans: Tensor  # (S, 4) int32, with the short documents first
    short_lengths: np.ndarray = field(repr=False)  # on the host, which plans the launches of all but Triton
    n_long_tokens: int

    @property
    def rows(self) -> dict[str, Any]:
        """A kernel's arguments for a pass by document."""
        return {"indptr": self.indptr, "words": self.words, "first_doc": self.first_doc}

    @property
    def short_spans(self) -> Tensor:
        return self.spans[: len(self.short)]

    @property
    def long_spans(self) -> Tensor:
        return self.spans[len(self.short) :]

    def long_tokens(self) -> tuple[Tensor, Tensor]:
        """The position of each token of the long documents, and its document's index into `long`."""
        _, starts, lengths, rows = self.long_spans.T
        span = torch.repeat_interleave(lengths, output_size=self.n_long_tokens)
        skipped = starts + lengths - lengths.cumsum(0)  # the short documents' tokens before each span
        return torch.arange(len(span), device=span.device) + skipped[span], rows[span]

    def long_priors(self, priors: Tensor) -> Tensor:
        """The long documents' rows of the table, (C, L, W)."""
        return priors.index_select(1, self.prior_rows[self.long])

    @classmethod
    def from_counts(
        cls,
        counts: Counts,
        n_words: int,
        first_doc: int,
        longest_short: int,
        backend: str,
        device: torch.device,
    ) -> Self:
        """The documents are divided where ``counts.indptr`` is."""
        entry_indptr, entry_words, repeats = _placed(counts, torch.int32, device)
        indptr = torch.nn.functional.pad(repeats.cumsum(0), (1, 0))[entry_indptr]
        ends = indptr.to(counts.indptr.device)
        words, lengths = entry_words.repeat_interleave(repeats, output_size=int(ends[-1])), ends.diff()
        short, long = _places((lengths <= longest_short) & (lengths > 0)), _places(lengths > longest_short)
        short = short[(-lengths[short]).short().argsort(stable=True)]
        whole = torch.stack([short, ends[short], lengths[short], short], dim=1)
        word_indptr, by_word = indptr[:0], words[:0]
        if backend == "numba":
            word_indptr, by_word, _ = _group_by_word(words, indptr, n_words)
        return cls(
            first_doc=first_doc,
            indptr=indptr,
            words=words,
            word_indptr=word_indptr,
            by_word=by_word,
            prior_rows=words.new_zeros(len(lengths)),
            short=moved(short.int(), device),
            long=moved(long.int(), device),
            spans=moved(torch.cat([whole, _pieces(long, ends)]).int(), device),
            short_lengths=np.zeros(0) if backend == "triton" and ends.is_cuda else on_host(lengths[short]),
            n_long_tokens=int(lengths[long].sum()),
        )


def _placed(counts: Counts, value_type: torch.dtype, device: torch.device) -> Counts:
    """In the kernels' types."""
    types = torch.int64, torch.int32, value_type
    return Counts(
        *(moved(each, device).to(kind).contiguous() for each, kind in zip(counts, types, strict=True))
    )


def _places(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def _pieces(long: Tensor, ends: Tensor) -> Tensor:
    """The spans of these documents."""
    n_pieces = -((ends[long] - ends[long + 1]) // PIECE)
    rows = torch.repeat_interleave(n_pieces)
    docs, first_pieces = long[rows], (n_pieces.cumsum(0) - n_pieces)[rows]
    starts = ends[docs] + PIECE * (torch.arange(len(rows), device=rows.device) - first_pieces)
    return torch.stack([docs, starts, (ends[docs + 1] - starts).clamp(max=PIECE), rows], dim=1)


def _group_by_word(words: Tensor, indptr: Tensor, n_words: int) -> tuple[Tensor, Tensor, Tensor]:
    """Where each word starts, and the position and document of each element, in the order of the words."""
    if words.is_cpu:  # SciPy's transpose is a counting sort
        parts = np.arange(len(words), dtype=np.int32), words.numpy(), indptr.numpy()
        flipped = sp.csr_matrix(parts, shape=(len(indptr) - 1, n_words)).tocsc()
        starts = on_device(flipped.indptr, HOST, np.int64)
        return starts, on_device(flipped.data, HOST), on_device(flipped.indices, HOST)
    in_order, positions = words.sort(stable=True)
    starts = torch.searchsorted(in_order, torch.arange(n_words + 1, dtype=words.dtype, device=words.device))
    docs = torch.repeat_interleave(indptr.diff().int(), output_size=len(words))
    return starts, positions.int(), docs[positions]


def _cut_into_chunks(word_indptr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Those three fields of ``Entries``."""
    sizes = (word_indptr.diff() + (CHUNK - 1)) // CHUNK
    firsts = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    words = torch.repeat_interleave(sizes, output_size=int(firsts[-1]))
    starts = word_indptr[words] + CHUNK * (torch.arange(len(words), device=words.device) - firsts[words])
    return torch.cat([starts, word_indptr[-1:]]), words.int(), firsts
