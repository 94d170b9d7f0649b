"""The members of a vote on word distributions: quick fits of LDA, whatever the model.

They see the commonest words only and, in a large corpus, each its own sample of the documents, in
which equal ones count once. Every rank makes the same members, whatever the batches and ranks.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.counts import Counts
from torchtopics.core.inference.consensus import census, merging, spectrum, stability
from torchtopics.core.inference.consensus.budget import (
    FIRST_PASSES,
    LAST_PASSES,
    PASSES_A_ROUND,
    SMALL_SAMPLE,
    member_size,
)
from torchtopics.core.inference.consensus.election import Elected, Pause
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start, first_topics
from torchtopics.core.matrices import distinct
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.members import BETA, WIDEST_NARROW, Members
from torchtopics.core.ops.transfers import on_device

# With many topics of a large corpus, each member has little of each, and their versions of it are less alike.
_FLOOR = 0.7  # the cosine from which two versions are of one topic
_FLOOR_IF_THIN = 0.6
_FEW_TOPICS = 32  # with more topics than this, and more entries than the next, members are thin
_FEW_ENTRIES = 2**19
_COMMON = 10.0  # the collection's weight in a first topic, beside its document's 1
_NOISE = 0.1  # topics that start equal would stay so
_SAMPLES_KEPT = 8  # the members draw from so many samples' worth of the corpus
_BYTES_A_COUNT = {"cpu": 8, "cuda": 24}  # these two are of a member, with its copies
_BYTES_AN_ENTRY = {"cpu": 32, "cuda": 64}
_MOST_ENTRIES = 2**30  # of a batch of members

# From a sample of documents, the elected counts and a seed, to what training should start from.
Race = Callable[[Ops, sp.csr_matrix, Tensor, int, Pause], Elected]


class WordVoters:
    calibration, clearly, census_sample = stability.OF_WORDS, 1.0, 2500

    def __init__(
        self,
        corpus: CountMatrix,
        ops: Ops,
        start: Start,
        entries_a_topic: int = SMALL_SAMPLE,
        race: Race | None = None,
    ) -> None:
        self._race = race
        self._ops, self._n_topics, self._corpus, self._start = ops, start.n_topics, corpus, start
        is_thin = corpus.counts.nnz > _FEW_ENTRIES and start.n_topics > _FEW_TOPICS
        self.floor = _FLOOR_IF_THIN if is_thin else _FLOOR
        n_docs, n_words = member_size(corpus, start.n_topics, entries_a_topic)
        different = corpus.different_rows
        usable = np.random.default_rng(start.seed).permutation(different[corpus.has_words[different]])
        self._rows = np.sort(usable[: _SAMPLES_KEPT * n_docs])
        kept = corpus.counts[self._rows]
        frequency = np.bincount(kept.indices, minlength=corpus.shape[1])
        self._words = np.sort(np.argsort(-frequency, kind="stable")[:n_words])
        self.n_things = len(self._words)
        counts = kept[:, self._words].astype(np.float32)
        self._counts = counts[np.diff(counts.indptr) > 0]
        self._n_docs = min(n_docs, self._counts.shape[0])
        share = self._n_docs / self._counts.shape[0]

        # The priors are made for whole counts, so fractional ones are scaled to a mean of 1.
        unit = float(counts.data.mean()) if corpus.counts.dtype.kind == "f" else 1.0
        self._counts.data /= unit
        totals = np.bincount(self._counts.indices, self._counts.data, len(self._words))
        self._mean_length, self._shares = totals.sum() / self._counts.shape[0], totals / totals.sum()

        n_counts = (len(self._words) + self._n_docs) * ops.width(merging.first_size(start.n_topics))
        n_entries, kind = share * counts.nnz, ops.device.type
        member_bytes = _BYTES_A_COUNT[kind] * n_counts + _BYTES_AN_ENTRY[kind] * n_entries
        self.at_once = max(
            2 ** math.floor(math.log2(min(ops.spare_bytes / member_bytes, _MOST_ENTRIES / n_entries))), 2
        )
        self._entries = ops.entries(self._counts, index_words=False)

    def seeded_topics(self) -> np.ndarray:
        """The word distributions of the documents that hold their seeds, plus the collection's."""
        corpus, ops, n_seeded = self._corpus, self._ops, len(self._start.seed_words)
        docs = Shard[Entries]([], corpus.counts, 0, np.arange(len(corpus)), ops.device, lambda total: total)
        out = ops.zeros((1, corpus.shape[1], n_seeded))
        start = replace(self._start, n_chains=1, n_topics=n_seeded)
        first_topics(docs, ops, start, corpus.word_totals, out, _COMMON)
        return (out[0] / out[0].sum(0)).T.cpu().numpy()

    def _first_members(
        self, samples: np.ndarray, rngs: Sequence[np.random.Generator], n_topics: int
    ) -> Members:
        """Each topic is a document plus the collection, and all have one size. Documents start empty."""
        ops, n_words = self._ops, len(self._words)
        table, real = ops.zeros((len(rngs), n_words, ops.width(n_topics))), ops.pad(torch.ones(n_topics))
        size = self._mean_length * samples.shape[1] / n_topics
        first = torch.from_numpy(_COMMON * self._shares).to(real)[:, None] * real
        table.copy_(first * (size / (1 + _COMMON)))

        places, values = [], []
        for member, (sample, rng) in enumerate(zip(samples, rngs, strict=True)):
            docs = self._counts[rng.choice(sample, n_topics, replace=n_topics > len(sample))].tocoo()
            noisy = docs.data * rng.uniform(1 - _NOISE, 1 + _NOISE, docs.nnz)
            values.append(noisy / np.bincount(docs.row, docs.data)[docs.row] * size / (1 + _COMMON))
            places.append((member * n_words + docs.col.astype(np.int64)) * len(real) + docs.row)
        where, added = (torch.from_numpy(np.concatenate(each)).to(ops.device) for each in (places, values))
        table.view(-1)[where] += added.float()
        doc_topic = ops.zeros((*samples.shape, len(real)))
        return Members(table, doc_topic, (size * real).repeat(len(rngs), 1), n_topics)

    def _block_diagonal(self, samples: np.ndarray, n_topics: int) -> Entries:
        """Of each member's rows, (M, D). It is put together on the device."""
        ends, device, n_words = self._counts.indptr, self._ops.device, len(self._words)
        indptr = np.append(0, np.cumsum(np.diff(ends)[samples.ravel()], dtype=np.int64))
        docs = torch.repeat_interleave(on_device(np.diff(indptr), device), output_size=int(indptr[-1]))
        places = on_device(ends[samples.ravel()] - indptr[:-1], device).index_select(0, docs)
        places += torch.arange(len(docs), dtype=torch.int32, device=device)
        words = self._entries.words.index_select(0, places).add_(docs // samples.shape[1], alpha=n_words)
        values = self._entries.values.index_select(0, places)
        index_words = self._ops.name != "numba" or n_topics > WIDEST_NARROW
        counts = Counts(torch.from_numpy(indptr), words, values)
        return Entries.from_counts(counts, len(samples) * n_words, 0, index_words, device)

    def _begun(
        self, samples: np.ndarray, rngs: Sequence[np.random.Generator], n_topics: int
    ) -> tuple[Entries, Members]:
        """A member's documents are a row of ``samples``."""
        batch, members = self._block_diagonal(samples, n_topics), self._first_members(samples, rngs, n_topics)
        self._ops.member_passes(batch, members, FIRST_PASSES, True)
        return batch, members

    def _merged(self, members: Members, n_pairs: int) -> Members:
        costs = merging.merge_costs(self._ops, members)
        numbers, n_left = merging.cheapest_pairs(costs, n_pairs, self._ops.replay), members.n_topics - n_pairs
        word_topic, doc_topic, sizes = (
            self._ops.merge_topics(
                table, numbers, self._ops.zeros((*table.shape[:2], self._ops.width(n_left)))
            )
            for table in (members.word_topic, members.doc_topic, members.sizes[:, None])
        )
        return Members(word_topic, doc_topic, sizes[:, 0], n_left)

    def fit(self, rngs: Sequence[np.random.Generator], pause: Pause) -> Tensor:
        ops = self._ops
        samples = np.sort([rng.choice(self._counts.shape[0], self._n_docs, replace=False) for rng in rngs])
        batch, members = self._begun(samples, rngs, merging.first_size(self._n_topics))
        while members.n_topics > self._n_topics:
            pause()
            members = self._merged(members, merging.pairs_a_round(members.n_topics, self._n_topics))
            ops.member_passes(batch, members, PASSES_A_ROUND, False)
        ops.member_passes(batch, members, LAST_PASSES, False)
        return members.word_topic[..., : self._n_topics].mT.contiguous()

    @property
    def n_documents(self) -> int:
        return int(self._counts.shape[0])

    def plain_number(self, rng: np.random.Generator) -> int | None:
        return spectrum.plain_number(self._counts, rng) if self._corpus.counts.dtype.kind == "i" else None

    def descend(self, samples: np.ndarray, first_size: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """A topic's first word counts only as much as its second: in short texts any common word recurs."""
        batch, members = self._begun(samples, rng.spawn(len(samples)), first_size)
        while True:
            members = self._merged(members, census.pairs_a_step(members.n_topics))
            self._ops.member_passes(batch, members, PASSES_A_ROUND, False)
            topics = members.word_topic[..., : members.n_topics].mT.contiguous()
            yield topics.clamp(max=topics.topk(min(2, topics.shape[2])).values[..., -1:])

    def raced(self, elected: Tensor, rng: np.random.Generator, pause: Pause) -> Elected | None:
        """On a member's number of documents, with all their words, since the rare ones can decide it."""
        if self._race is None or self._start.seed_words:
            return None
        sample = self._corpus.counts[np.sort(rng.choice(self._rows, self._n_docs, replace=False))]
        words = distinct(np.append(sample.indices, self._words))
        places = on_device(np.searchsorted(words, self._words), elected.device, np.int64)
        widened = elected.new_zeros((len(elected), len(words))).index_copy_(1, places, elected)
        winner = self._race(self._ops, sample[:, words], widened, int(rng.integers(2**62)), pause)
        return winner._replace(counts=winner.counts[:, places])

    def first_topics(self, elected: np.ndarray) -> np.ndarray:
        topics = np.zeros((len(elected), self._corpus.shape[1]), np.float32)
        topics[:, self._words] = (elected + BETA) / (elected + BETA).sum(axis=1, keepdims=True)
        if self._start.seed_words:  # as faint as the seeded topics, which sharp ones would crowd out
            totals = self._corpus.word_totals
            topics[:] = (topics + _COMMON * totals / totals.sum()) / (1 + _COMMON)
        return topics
