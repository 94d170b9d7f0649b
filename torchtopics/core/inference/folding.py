"""Folding in: the proportions of any documents, by EM with the topics fixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from torchtopics import checks
from torchtopics.core.counts import Counts
from torchtopics.core.matrices import used_columns
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR, DocumentPass
from torchtopics.core.ops.transfers import moved

NO_PRIOR = 1e-20  # enough to give an empty document equal proportions
_MOST_STEPS = 10**6
_FEW_ENTRIES = 2**16

# From a CSR block of documents, and any covariates or embeddings (D, F), to a row for each: (1, D, W).
BlockFunction = Callable[..., Tensor]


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


def background_offset(word_shares: Tensor, weight: float) -> Tensor:
    """λ p_B + (1 - λ) θφ is (1 - λ)(θφ + this)."""
    return (word_shares * weight / (1 - weight)).float()


def document_pass(ops: Ops, n_chains: int, n_docs: int, n_entries: int, width: int) -> DocumentPass:
    return DocumentPass(
        doc_topic=ops.zeros((n_chains, n_docs, width)),
        ratio=ops.zeros((n_chains, n_entries)),
        log_likelihood=ops.zeros((n_chains, n_docs), torch.float64),
    )


def one_step(
    ops: Ops, batch: Entries, doc_topic: Tensor, word_topic: Tensor, offset: Tensor, n_topics: int
) -> DocumentPass:
    """Of one chain, without a prior."""
    out = document_pass(ops, 1, batch.n_docs, len(batch.words), doc_topic.shape[2])
    no_prior = ops.pad(torch.full((1, 1, n_topics), NO_PRIOR, device=ops.device))
    ops.update_documents(batch, doc_topic, word_topic, offset, no_prior, n_topics, 1, out)
    return out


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


def word_table(ops: Ops, topics: Tensor) -> Tensor:
    """The topics (K, V) as the kernels read them, (1, V, W)."""
    table = ops.pad(moved(topics, ops.device).T[None])
    table[..., : len(topics)].clamp_(min=FLOOR)
    return table


class FixedTopics:
    """Topics (K, V) that blocks of documents are read by. ``offset`` (V,) is from ``background_offset``.

    A small first block gets only its own words' rows, so one text does not cost a copy of the model.
    """

    def __init__(self, ops: Ops, topics: Tensor, offset: Tensor | None = None) -> None:
        self._ops, self._topics = ops, topics
        self._offset = ops.zeros(topics.shape[1:]) if offset is None else moved(offset.float(), ops.device)
        self._whole: Tensor | None = None
        self._is_first = True

    def _for_block(self, counts: Counts) -> tuple[Entries, Tensor, Tensor]:
        """The block, and the rows and offsets of its columns."""
        ops, is_first, self._is_first = self._ops, self._is_first, False
        if is_first and 0 < len(counts.words) < _FEW_ENTRIES and counts.words.is_cpu and self._topics.is_cpu:
            words, places = map(torch.from_numpy, used_columns(counts.words.numpy(), self._topics.shape[1]))
            counts, offset = counts._replace(words=places), self._offset[moved(words, ops.device)]
            table = word_table(ops, torch.from_numpy(self._topics.numpy().take(words.numpy(), 1)))
        else:
            self._whole = word_table(ops, self._topics) if self._whole is None else self._whole
            table, offset = self._whole, self._offset
        return Entries.from_counts(counts, len(offset), 0, False, ops.device), table, offset

    def proportions(self, counts: Counts, priors: Tensor, steps: Steps) -> Tensor:
        """(1, D, W). ``priors`` is (K,), or has a row for each document."""
        batch, word_topic, offset = self._for_block(counts)
        if priors.dim() == 2:
            rows = torch.arange(batch.n_docs, dtype=torch.int32, device=self._ops.device)
            batch = replace(batch, prior_rows=rows)
        table = self._ops.pad(moved(priors, self._ops.device).reshape(1, -1, len(self._topics)))
        return fold_in(self._ops, batch, word_topic, offset, table, len(self._topics), steps)

    def log_likelihoods(self, counts: Counts, proportions: Tensor) -> Tensor:
        """(D,) in float64, from the documents' proportions (D, K)."""
        batch, word_topic, offset = self._for_block(counts)
        return one_step(
            self._ops, batch, self._ops.pad(proportions[None]), word_topic, offset, len(self._topics)
        ).log_likelihood[0]
