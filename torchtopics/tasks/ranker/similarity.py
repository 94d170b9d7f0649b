"""The documents nearest to others: by the mean of the cosines of their words and of their topics."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.corpus.matrices import row_blocks
from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.tasks.ranker.hits import Hits, best
from torchtopics.tasks.ranker.scoring import Scorer

_MOST_VALUES = 2**24  # similarities of a batch, or proportions of a block


def _unit_roots(proportions: np.ndarray, device: torch.device) -> Tensor:
    return torch.nn.functional.normalize(torch.tensor(proportions, device=device).sqrt())


def _similarities(
    scorer: Scorer,
    doc_topic: np.ndarray,
    has_topics: np.ndarray,
    counts: sp.csr_matrix,
    proportions: np.ndarray,
) -> Tensor:
    """(B, D). Without ``has_topics``, a document's proportions are only the prior, and do not count."""
    device, parts, done = scorer.runtime.device, [], 0
    words, topics = unit_rows(counts, scorer.idf).T.tocsr(), _unit_roots(proportions, device)
    for block in row_blocks(scorer.corpus.counts, max_rows=_MOST_VALUES // proportions.shape[1]):
        by_words = torch.from_numpy((unit_rows(block, scorer.idf) @ words).T.toarray()).to(topics)
        own = slice(done, done + block.shape[0])
        by_topics = topics @ _unit_roots(doc_topic[own] * has_topics[own, None], device).T
        parts.append((by_words + by_topics) / 2)
        done += block.shape[0]
    return torch.cat(parts, dim=1)


def nearest(
    scorer: Scorer,
    doc_topic: np.ndarray,
    has_topics: np.ndarray,
    counts: sp.csr_matrix,
    proportions: np.ndarray,
    depth: int,
) -> Iterator[Hits]:
    """Among the scorer's documents, whose proportions are ``doc_topic``, for each of these rows."""
    step = max(_MOST_VALUES // len(doc_topic), 1)
    for run in (slice(first, first + step) for first in range(0, len(proportions), step)):
        with scorer.runtime.computing():
            found = best(_similarities(scorer, doc_topic, has_topics, counts[run], proportions[run]), depth)
        yield from map(Hits, *found)
