"""The three products of a matrix of documents by words with tables of topics, for autograd.

With the entries' values x, a row a_d for each document and a row b_w for each word, they are the three
partial derivatives of Σ x_dw (a_d · b_w). So each one's gradients are the other two, to any order.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.core.ops.em.reference import sparse_product

_AT_ENTRIES, _BY_DOCUMENT, _BY_WORD = range(3)  # the factor that a product leaves out


class _Index(NamedTuple):
    indptr: Tensor
    words: Tensor
    docs: Tensor  # of each entry
    word_indptr: Tensor  # where each word starts in `by_word`
    by_word: Tensor  # the entries in the order of their words


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(left_out: int, index: _Index, values: Any, doc_rows: Any, word_rows: Any) -> Tensor:
        if left_out == _BY_DOCUMENT:
            return sparse_product(index.indptr, index.words, values, word_rows)
        if left_out == _BY_WORD:
            return sparse_product(
                index.word_indptr, index.docs[index.by_word], values[index.by_word], doc_rows
            )
        # This is torch's one sampled product for plain tensors. It makes no table of entries by topics.
        return torch.ops.aten._embedding_bag_per_sample_weights_backward(
            doc_rows.contiguous(), word_rows.contiguous(), index.words, index.indptr[:-1], index.docs, 0
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.left_out, index, *factors = inputs
        ctx.save_for_backward(*factors, *index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factors, index = list(ctx.saved_tensors[:3]), _Index(*ctx.saved_tensors[3:])
        factors[ctx.left_out] = gradient

        def without(place: int) -> Tensor:
            return _Product.apply(place, index, *factors[:place], None, *factors[place + 1 :])

        return (
            None,
            None,
            *(without(i) if is_due else None for i, is_due in enumerate(ctx.needs_input_grad[2:])),
        )


class SparseProducts:
    """Values are (E,). Without ``index_words`` there is no ``by_word``, nor a gradient by word."""

    def __init__(self, counts: Counts, n_words: int, index_words: bool) -> None:
        indptr, self.words = counts.indptr.long().contiguous(), counts.words.long().contiguous()
        self.docs = torch.repeat_interleave(indptr.diff(), output_size=len(self.words))
        in_order, by_word = self.words[: None if index_words else 0].sort(stable=True)
        word_indptr = torch.searchsorted(in_order, torch.arange(n_words + 1, device=indptr.device))
        self._index = _Index(indptr, self.words, self.docs, word_indptr, by_word)

    def n_documents(self, values: Tensor) -> int:
        return len(self._index.indptr) - 1

    def at_entries(self, doc_rows: Tensor, word_rows: Tensor) -> Tensor:
        return _Product.apply(_AT_ENTRIES, self._index, None, doc_rows, word_rows)

    def by_document(self, values: Tensor, word_rows: Tensor) -> Tensor:
        return _Product.apply(_BY_DOCUMENT, self._index, values, None, word_rows)

    def by_word(self, values: Tensor, doc_rows: Tensor) -> Tensor:
        return _Product.apply(_BY_WORD, self._index, values, doc_rows, None)

    def of_words(self, vector: Tensor) -> Tensor:
        """Each entry's element of a vector (V,)."""
        return vector[self.words]

    def row_sums(self, values: Tensor) -> Tensor:
        return self.by_document(values, values.new_ones((len(self._index.word_indptr) - 1, 1)))[:, 0]


class DenseProducts:
    """Values are (D, V), so that a count of zero has a gradient too."""

    def n_documents(self, values: Tensor) -> int:
        return len(values)

    def at_entries(self, doc_rows: Tensor, word_rows: Tensor) -> Tensor:
        return doc_rows @ word_rows.T

    def by_document(self, values: Tensor, word_rows: Tensor) -> Tensor:
        return values @ word_rows

    def by_word(self, values: Tensor, doc_rows: Tensor) -> Tensor:
        return values.T @ doc_rows

    def of_words(self, vector: Tensor) -> Tensor:
        return vector

    def row_sums(self, values: Tensor) -> Tensor:
        return values.sum(1)


Products = SparseProducts | DenseProducts
