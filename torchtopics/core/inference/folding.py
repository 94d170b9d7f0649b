"""Folding in: the proportions of any documents, by EM with the topics fixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics import checks
from torchtopics.core.matrices import over_own_words
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR, DocumentPass
from torchtopics.core.ops.transfers import on_device

NO_PRIOR = 1e-20  # enough to give an empty document equal proportions
_MOST_STEPS = 10**6
_FEW_ENTRIES = 2**16

# From a block of documents to a row for each, (1, D, W), on the device.
BlockFunction = Callable[[sp.csr_matrix], Tensor]
# The same for a model that knows more of each document than its words: a row of features, (D, F).
FeatureFunction = Callable[[sp.csr_matrix, np.ndarray], Tensor]


class Steps(NamedTuple):
    """Of EM, from equal proportions. Their number is fixed, so that a batch cannot change a result."""

    number: int
    momentum: float = 0.0


# For eight models of five corpora, held-out perplexity was at most 0.2% above that of 50 plain steps.
QUICK_STEPS = Steps(8, momentum=0.7)


def steps_for(fold_in_steps: int | None) -> Steps:
    """From the estimators' setting."""
    if fold_in_steps is None:
        return QUICK_STEPS
    return Steps(checks.whole("fold_in_steps", fold_in_steps, 1, _MOST_STEPS))


def background_offset(word_shares: np.ndarray, weight: float, device: torch.device) -> Tensor:
    """λ p_B + (1 - λ) θφ is (1 - λ)(θφ + this)."""
    return torch.from_numpy(word_shares * weight / (1 - weight)).float().to(device)


def document_pass(ops: Ops, n_chains: int, n_docs: int, n_entries: int, width: int) -> DocumentPass:
    return DocumentPass(
        doc_topic=ops.zeros((n_chains, n_docs, width)),
        ratio=ops.zeros((n_chains, n_entries)),
        log_likelihood=ops.zeros((n_chains, n_docs), torch.float64),
    )


def fold_in(
    ops: Ops, batch: Entries, word_topic: Tensor, offset: Tensor, priors: Tensor, n_topics: int, steps: Steps
) -> Tensor:
    """Θ (C, D, W), from equal proportions."""
    out = document_pass(ops, len(priors), batch.n_docs, len(batch.words), priors.shape[2])
    out.doc_topic[..., :n_topics] = 1 / n_topics
    ops.update_documents(
        batch, out.doc_topic, word_topic, offset, priors, n_topics, steps.number, out, steps.momentum
    )
    return out.doc_topic


class _WordTable:
    """The topics (K, V) as the kernels read them.

    A small first block gets only its own words' rows, so one text does not cost a copy of the model.
    """

    def __init__(self, ops: Ops, topics: np.ndarray, offset: Tensor) -> None:
        self._ops, self._topics, self._offset = ops, topics, offset
        self._whole: Tensor | None = None
        self._is_first = True

    def _rows(self, topics: np.ndarray) -> Tensor:
        table = self._ops.pad(on_device(topics, self._ops.device, np.float32).T[None])
        table[..., : len(topics)].clamp_(min=FLOOR)
        return table

    def for_block(self, block: sp.csr_matrix) -> tuple[Entries, Tensor, Tensor]:
        """The block, and the rows and offsets of its columns."""
        is_first, self._is_first = self._is_first, False
        if is_first and 0 < block.nnz < _FEW_ENTRIES:
            block, words = over_own_words(block)
            offset = self._offset[on_device(words, self._ops.device, np.int64)]
            return (
                self._ops.entries(block, index_words=False),
                self._rows(self._topics.take(words, 1)),
                offset,
            )
        if self._whole is None:
            self._whole = self._rows(self._topics)
        return self._ops.entries(block, index_words=False), self._whole, self._offset


def folder(
    ops: Ops,
    topics: np.ndarray,
    prior: np.ndarray | float,
    steps: Steps,
    background: tuple[np.ndarray, float] | None = None,
) -> BlockFunction:
    """A function that folds a block of documents into the topics (K, V)."""
    priors = ops.pad(torch.from_numpy(np.full(len(topics), prior))[None, None])
    shares, weight = background or (np.zeros(topics.shape[1]), 0.0)
    words = _WordTable(ops, topics, background_offset(shares, weight, ops.device))
    return lambda block: fold_in(ops, *words.for_block(block), priors, len(topics), steps)


def folder_with_priors(ops: Ops, topics: np.ndarray, steps: Steps) -> FeatureFunction:
    """The same for documents that each come with their own prior, (D, K)."""
    words = _WordTable(ops, topics, ops.zeros((topics.shape[1],)))

    def apply(block: sp.csr_matrix, priors: np.ndarray) -> Tensor:
        batch, word_topic, no_offset = words.for_block(block)
        batch = replace(batch, prior_rows=torch.arange(len(priors), dtype=torch.int32, device=ops.device))
        table = ops.pad(torch.from_numpy(priors)[None])
        return fold_in(ops, batch, word_topic, no_offset, table, len(topics), steps)

    return apply


def scorer(ops: Ops, topics: np.ndarray) -> FeatureFunction:
    """A function from a block of documents and their proportions to each one's log-likelihood, (1, D)."""
    words, no_prior = (
        _WordTable(ops, topics, ops.zeros((topics.shape[1],))),
        ops.pad(torch.full((1, 1, len(topics)), NO_PRIOR)),
    )

    def apply(block: sp.csr_matrix, proportions: np.ndarray) -> Tensor:
        batch, word_topic, no_offset = words.for_block(block)
        out = document_pass(ops, 1, batch.n_docs, len(batch.words), no_prior.shape[2])
        doc_topic = ops.pad(torch.tensor(proportions)[None])
        ops.update_documents(batch, doc_topic, word_topic, no_offset, no_prior, len(topics), 1, out)
        return out.log_likelihood

    return apply
