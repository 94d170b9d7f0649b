"""The first topics of LDA and PLSA: the collection's word distribution plus a random document each.

From a uniform start, a rare word's own count dominates its row of Φ and its tokens hardly move.
One document a topic gave a higher likelihood on 20 Newsgroups than the mean of 3, 10 or 30.
A seeded topic takes the mean of the documents that hold its seed words.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.seeds import NO_SEEDS, Seeds
from torchtopics.core.inference.shard import Shard
from torchtopics.core.matrices import row_blocks
from torchtopics.core.ops.backends import Ops

_UNIT = 2**30  # documents are added in fixed point, so that any number of ranks gives the same sum


@dataclass(frozen=True)
class Start:
    seed: int
    n_chains: int
    n_topics: int
    seeds: Seeds = NO_SEEDS
    topics: np.ndarray | None = None  # (C, K, V) to start from
    earlier_counts: np.ndarray | None = None  # (C, V, K), of other documents, which the topics also explain
    elected: bool = False  # `topics` come from a vote, and not from an earlier fit

    def generator(self, chain: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, chain])

    @property
    def seed_words(self) -> list[list[int]]:
        """The columns of the seeds, for each of the first topics."""
        return self.seeds.words


def seed_hits(docs: Shard[Any], words: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """This rank's documents that hold seed words, and their shares, which sum to 1 over all ranks."""
    parts = []
    for block in row_blocks(docs.counts):
        seeds, lengths = abs(block[:, words]), np.asarray(abs(block).sum(axis=1)).ravel()
        density = np.ceil(100 * np.asarray(seeds.sum(axis=1)).ravel() / np.maximum(lengths, 1e-30))
        # Two different seeds say far more than one. Whole numbers sum the same on any ranks.
        parts.append((np.minimum(np.diff(seeds.indptr), 10) ** 2 * density).astype(np.int64) ** 2)
    weights = np.concatenate(parts)
    total = int(docs.total(torch.tensor(weights.sum())))
    rows = np.flatnonzero(weights)
    return rows, weights[rows] / max(total, 1)


def starting_pool(docs: Shard[Any], start: Start) -> np.ndarray:
    """The documents that free topics start from: not those with seed words, or they would be rivals."""
    if not start.seed_words:
        return docs.usable
    seeded = torch.zeros(int(docs.usable[-1]) + 1, dtype=torch.int32)
    seeded[seed_hits(docs, sorted(set().union(*start.seed_words)))[0] + docs.first_doc] = 1
    pool = docs.usable[docs.total(seeded).numpy()[docs.usable] == 0]
    return pool if len(pool) >= start.n_topics else docs.usable


def _first_documents(docs: Shard[Any], start: Start, pool: np.ndarray, chain: int) -> sp.coo_matrix:
    """This rank's part of each topic's document, (K, V), in fixed point."""
    picks = start.generator(chain).choice(pool, start.n_topics, replace=start.n_topics > len(pool))
    picks = picks - docs.first_doc
    own = np.flatnonzero(
        (picks >= 0) & (picks < docs.counts.shape[0]) & (np.arange(start.n_topics) >= len(start.seed_words))
    )
    parts = [(own, picks[own], np.ones(len(own)))]
    for topic, words in enumerate(start.seed_words):
        rows, shares = seed_hits(docs, words)
        parts.append((np.full(len(rows), topic), rows, shares))
    topics, rows, shares = map(np.concatenate, zip(*parts, strict=True))
    chosen = docs.counts[rows].tocoo()
    lengths = np.bincount(chosen.row, chosen.data, len(rows))
    values = (chosen.data * (_UNIT * shares[chosen.row] / lengths[chosen.row])).astype(np.int32)
    return sp.csr_matrix((values, (topics[chosen.row], chosen.col)), (start.n_topics, docs.n_words)).tocoo()


def first_topics(
    docs: Shard[Any], ops: Ops, start: Start, word_totals: np.ndarray, out: Tensor, common: float = 1.0
) -> None:
    """Fill ``out`` (C, V, W) with positive weights.

    A fresh topic is its document plus ``common`` times the collection; an earlier one sums to about 1.
    """
    background = torch.from_numpy((word_totals + 0.01) / (word_totals + 0.01).sum()).float().to(ops.device)
    topics = out[..., : start.n_topics]
    if start.topics is not None:  # a word that the earlier fit lacks starts equally likely in all
        topics.copy_(torch.tensor(start.topics).transpose(1, 2))
        topics += torch.where(topics.amax(2, keepdim=True) > 0, 1e-3, 1.0) * background[:, None]
        return
    sums, pool = out.zero_().view(torch.int32), starting_pool(docs, start)
    for chain in range(start.n_chains):
        part = _first_documents(docs, start, pool, chain)
        words, ks, values = (
            torch.from_numpy(each).to(ops.device) for each in (part.col, part.row, part.data)
        )
        sums[chain, words, ks] = values
    docs.total(sums)
    for block, words in zip(topics.split(1024, 1), (common * background).split(1024), strict=True):
        block.copy_(torch.add(words[:, None], block.view(torch.int32), alpha=1 / _UNIT))
