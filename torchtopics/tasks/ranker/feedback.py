"""Feedback: a second query, made of the words and the embeddings of the first one's best documents."""

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.fitted.words import largest
from torchtopics.tasks.ranker.hits import Hits
from torchtopics.tasks.ranker.parts import Index
from torchtopics.tasks.ranker.queries import Asked
from torchtopics.tasks.ranker.settings import Feedback


def _heaviest(weights: sp.csr_matrix, n_words: int) -> sp.csr_matrix:
    """Each row with only its largest values, which then sum to 1."""
    weights.sort_indices()
    sizes = np.diff(weights.indptr)
    padded = np.zeros((len(sizes), max(sizes.max(), 1)), np.float32)
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = weights.data
    slots = largest(torch.from_numpy(padded), n_words).numpy()
    values = np.take_along_axis(padded, slots, axis=1)
    shares, is_kept = values / values.sum(axis=1, keepdims=True).clip(1e-30), values > 0
    words = weights.indices[(weights.indptr[:-1, None] + slots)[is_kept]]
    return sp.csr_matrix((shares[is_kept], (is_kept.nonzero()[0], words)), weights.shape)


def added_queries(index: Index, first: Hits, rules: list[Feedback]) -> dict[Feedback, Asked]:
    """From each query's best documents by standardised score. One that is below the mean does not count.

    A document gives its (1 + ln tf) idf row, of length 1. A word that no other document holds is left out.
    """
    docs, places = np.unique(first.docs, return_inverse=True)
    rows = index.corpus.counts[docs].astype(np.float32)
    rows.data = np.where(rows.data > 1, 1 + np.log(rows.data.clip(1)), rows.data)
    rows = unit_rows(rows, index.idf)
    rows.data *= index.corpus.document_frequencies[rows.indices] > 1
    n_queries, depth = first.docs.shape
    added = {}
    for rule in rules:
        ranks = np.arange(1.0, depth + 1)
        merits = ranks**-rule.decay * (ranks <= rule.n_docs) * (first.scores > 0)
        by_doc = sp.csr_matrix(
            (merits.ravel(), places.ravel(), depth * np.arange(n_queries + 1)), (n_queries, len(docs))
        )
        vectors = None if index.embeddings is None else by_doc @ index.embeddings[docs]
        added[rule] = Asked(_heaviest(by_doc @ rows, rule.n_words), vectors)
    return added
