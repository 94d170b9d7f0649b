"""The documents nearest to others: by the mean of the cosines of their words and of their topics."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.matrices import row_blocks
from torchtopics.tasks.ranker.hits import Hits, best
from torchtopics.tasks.ranker.scoring import Scorer

_MOST_VALUES = 2**22  # similarities of a batch, or proportions of a block


def _unit_roots(proportions: np.ndarray, device: torch.device) -> Tensor:
    return torch.nn.functional.normalize(torch.tensor(proportions, device=device).sqrt())


def _nearest_in(
    words: sp.csr_matrix, topics: Tensor, own_words: sp.csr_matrix, own_topics: Tensor, depth: int
) -> Hits:
    """Among a block of documents, whose unit rows are the columns of ``words`` and the rows of ``topics``."""
    step, found = max(_MOST_VALUES // len(topics), 1), []
    for run in (slice(first, first + step) for first in range(0, len(own_topics), step)):
        by_words = torch.from_numpy((own_words[run] @ words).toarray()).to(topics)
        found.append(best(by_words.addmm_(own_topics[run], topics.T).div_(2), depth))
    return Hits(*map(np.vstack, zip(*found, strict=True)))


def nearest(
    scorer: Scorer,
    doc_topic: np.ndarray,
    has_topics: np.ndarray,
    counts: sp.csr_matrix,
    proportions: np.ndarray,
    depth: int,
) -> Iterator[Hits]:
    """Among the scorer's documents, whose proportions are ``doc_topic``, for each of these rows.

    Without ``has_topics``, a document's proportions are only the prior, and do not count.
    """
    device, done = scorer.runtime.device, 0
    docs, scores = np.zeros((len(proportions), 0), np.int64), np.zeros((len(proportions), 0), np.float32)
    with scorer.runtime.computing():
        own = unit_rows(counts, scorer.index.idf).astype(np.float32), _unit_roots(proportions, device)
        for block in row_blocks(scorer.index.corpus.counts, max_rows=_MOST_VALUES // proportions.shape[1]):
            rows = slice(done, done + block.shape[0])
            words = unit_rows(block, scorer.index.idf).astype(np.float32).T.tocsr()
            found = _nearest_in(
                words, _unit_roots(doc_topic[rows] * has_topics[rows, None], device), *own, depth
            )
            docs, scores = np.hstack([docs, found.docs + done]), np.hstack([scores, found.scores])
            kept = np.argsort(-scores, axis=1, kind="stable")[:, :depth]
            docs, scores, done = (
                np.take_along_axis(docs, kept, 1),
                np.take_along_axis(scores, kept, 1),
                rows.stop,
            )
    return map(Hits, docs, scores)
