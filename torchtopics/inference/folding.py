"""Folding in: the proportions of any documents, by EM with the topics fixed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries
from torchtopics.ops.em import FLOOR, DocumentPass

NO_PRIOR = 1e-20  # enough to give an empty document equal proportions
N_STEPS = 50

# From a block of documents to a row for each, (1, D, W), on the device.
BlockFunction = Callable[[sp.csr_matrix], Tensor]
# The same for a model that knows more of each document than its words: a row of features, (D, F).
FeatureFunction = Callable[[sp.csr_matrix, np.ndarray], Tensor]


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
    ops: Ops, batch: Entries, word_topic: Tensor, offset: Tensor, priors: Tensor, n_topics: int, n_steps: int
) -> Tensor:
    """Θ (C, D, W), from equal proportions."""
    out = document_pass(ops, len(priors), batch.n_docs, len(batch.words), priors.shape[2])
    out.doc_topic[..., :n_topics] = 1 / n_topics
    ops.update_documents(batch, out.doc_topic, word_topic, offset, priors, n_topics, n_steps, out)
    return out.doc_topic


def folder(
    ops: Ops,
    topics: np.ndarray,
    prior: np.ndarray | float,
    background: tuple[np.ndarray, float] | None = None,
) -> BlockFunction:
    """A function that folds a block of documents into the topics (K, V)."""
    word_topic = ops.pad(torch.from_numpy(np.maximum(topics, FLOOR)).T[None])
    priors = ops.pad(torch.from_numpy(np.full(len(topics), prior))[None, None])
    shares, weight = background or (np.zeros(topics.shape[1]), 0.0)
    offset = background_offset(shares, weight, ops.device)

    def apply(block: sp.csr_matrix) -> Tensor:
        batch = ops.entries(block, index_words=False)
        return fold_in(ops, batch, word_topic, offset, priors, len(topics), N_STEPS)

    return apply


def folder_with_priors(ops: Ops, topics: np.ndarray) -> FeatureFunction:
    """The same for documents that each come with their own prior, (D, K)."""
    word_topic = ops.pad(torch.from_numpy(np.maximum(topics, FLOOR)).T[None])
    no_offset = ops.zeros((topics.shape[1],))

    def apply(block: sp.csr_matrix, priors: np.ndarray) -> Tensor:
        own_rows = torch.arange(len(priors), dtype=torch.int32, device=ops.device)
        batch = replace(ops.entries(block, index_words=False), prior_rows=own_rows)
        table = ops.pad(torch.from_numpy(priors)[None])
        return fold_in(ops, batch, word_topic, no_offset, table, len(topics), N_STEPS)

    return apply
