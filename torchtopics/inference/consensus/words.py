"""The members of a vote on word distributions: short fits of CVB0, whatever the model.

They see the commonest words only and, in a large corpus, each its own sample of the documents. Every rank
makes the same members, on one batch of documents, so the vote does not depend on batches or ranks.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks
from torchtopics.inference.algorithm import Arrays, table_bytes
from torchtopics.inference.consensus import merging, voting
from torchtopics.inference.lda import cvb0
from torchtopics.inference.lda.settings import Settings
from torchtopics.inference.prior import DocumentPrior
from torchtopics.inference.shard import Shard
from torchtopics.inference.start import Start
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries

_FIRST_PASSES, _PASSES_A_ROUND, _LAST_PASSES = 16, 2, 5
_FLOOR = 0.7  # of the similarity at which one topic begins to represent another
_ALPHA, _BETA = 0.1, 0.01
_FEWEST_WORDS, _WORDS_A_TOPIC, _ENTRIES_A_WORD = 4000, 40, 128
_MOST_WORDS = 16_000  # that a corpus's size alone calls for
_FEWEST_ENTRIES, _ENTRIES_A_TOPIC = 2**19, 2**12  # of a sample
_BATCH_BYTES = 2**28


class _Members:
    """A batch of them, on the chain axis."""

    def __init__(self, sample: Corpus, ops: Ops, start: Start, seed_count: int) -> None:
        batch = Entries.from_matrix(sample.counts).to(ops.device)
        self._docs = Shard(
            [batch], sample.counts, 0, np.flatnonzero(sample.has_words), ops.device, lambda tensor: tensor
        )
        self._sample, self._ops, self._start, self._seed_count = sample, ops, start, seed_count

    def _algorithm(self, n_topics: int) -> cvb0.CVB0:
        prior = DocumentPrior.shared(np.full((self._start.n_chains, n_topics), _ALPHA), len(self._sample))
        settings, start = (
            Settings(prior, _BETA, seed_count=self._seed_count),
            replace(self._start, n_topics=n_topics),
        )
        return cvb0.CVB0(self._docs, self._ops, settings, start, self._sample)

    def _merge(self, saved: Arrays, n_wanted: int) -> Arrays:
        """One round of merges, from one exported state to another."""
        word_topic, sizes = saved.shared["word_topic"], saved.shared["sizes"]
        (doc_topic,), (remembered,), n_topics = saved.local["doc_topic"], saved.local["topic"], sizes.shape[1]
        numbers, n_left = merging.cheapest_pairs(
            merging.merge_costs(word_topic, doc_topic, sizes),
            merging.pairs_a_round(n_topics, n_wanted),
            len(self._start.seed_words),
        )
        shared = {
            "word_topic": merging.merged(word_topic, numbers, n_left),
            "sizes": merging.merged(sizes[:, None], numbers, n_left)[:, 0],
            "alpha": saved.shared["alpha"][..., :n_left],
        }
        local = saved.local | {
            "doc_topic": [merging.merged(doc_topic, numbers, n_left)],
            "topic": [numbers.to(remembered.dtype).gather(1, remembered.long())],
        }
        return Arrays(saved.shared | shared, local)

    def fit(self) -> Tensor:
        """Their word counts, (M, K, V)."""
        n_wanted = self._start.n_topics
        algorithm = self._algorithm(merging.first_size(n_wanted))
        state = algorithm.init()
        for iteration in range(1, _FIRST_PASSES + 1):
            state, _ = algorithm.step(state, iteration)
        while algorithm.start.n_topics > n_wanted:
            smaller = self._merge(algorithm.export(state), n_wanted)
            algorithm = self._algorithm(smaller.shared["sizes"].shape[1])
            state = algorithm.restore(smaller)
            for _ in range(_PASSES_A_ROUND + _LAST_PASSES * (algorithm.start.n_topics == n_wanted)):
                state, _ = algorithm.step(state, _FIRST_PASSES)
        return state.word_topic[..., :n_wanted].mT


def _common_words(corpus: Corpus, start: Start) -> np.ndarray:
    """The columns of the words that are in most documents, and of the seeds."""
    frequency = sum(
        np.bincount(block.indices, minlength=corpus.shape[1]) for block in row_blocks(corpus.counts)
    )
    n_words = max(
        _FEWEST_WORDS, _WORDS_A_TOPIC * start.n_topics, min(corpus.counts.nnz // _ENTRIES_A_WORD, _MOST_WORDS)
    )
    common = np.argsort(-frequency, kind="stable")[:n_words]
    return np.unique(np.concatenate([common, *start.seed_words]))


def _sample(corpus: Corpus, words: np.ndarray, n_docs: int, rng: np.random.Generator) -> Corpus:
    """Over these words. Fractional counts are scaled to a mean of 1, for which CVB0's settings are made."""
    usable = np.flatnonzero(corpus.has_words)
    counts: sp.csr_matrix = corpus.counts[np.sort(rng.permutation(usable)[:n_docs])][:, words]
    if not counts.nnz:  # by rare chance, none of these documents has a common word
        return _sample(corpus, words, 2 * n_docs, rng)
    return Corpus(counts / counts.data.mean() if counts.dtype.kind == "f" else counts)


def voted_topics(corpus: Corpus, seed_count: int, ops: Ops, start: Start) -> np.ndarray:
    """Word distributions (C, K, V) to start from. Each chain has a vote of its own."""
    words, n_topics, n_members = _common_words(corpus, start), start.n_topics, start.n_members
    seed_words = [np.searchsorted(words, each).tolist() for each in start.seed_words]
    n_entries = min(max(_FEWEST_ENTRIES, _ENTRIES_A_TOPIC * n_topics), corpus.counts.nnz)
    n_docs = math.ceil(corpus.has_words.sum() * n_entries / corpus.counts.nnz)
    member_bytes = 3 * table_bytes(1, merging.first_size(n_topics)) * (len(words) + n_docs) + 32 * n_entries
    n_batches = min(math.ceil(n_members * member_bytes / _BATCH_BYTES), n_members)
    if n_entries < corpus.counts.nnz:  # members that share a sample would all vote for its accidents
        n_batches = n_members

    topics = np.zeros((start.n_chains, n_topics, corpus.shape[1]), np.float32)
    for chain in range(start.n_chains):
        rng, pool = start.generator(chain), []
        for batch in np.array_split(range(n_members), n_batches):
            sample = _sample(corpus, words, n_docs, rng)
            own = Start(int(rng.integers(2**62)), len(batch), n_topics, seed_words)
            own_seed_count = round(seed_count * sample.lengths.sum() / corpus.lengths.sum())
            pool.append(_Members(sample, ops, own, own_seed_count).fit())
        counts = voting.elect(torch.cat(pool), _FLOOR, len(seed_words)).cpu().numpy() + _BETA
        topics[chain][:, words] = counts / counts.sum(axis=1, keepdims=True)
    ops.forget()
    return topics
